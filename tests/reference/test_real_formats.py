"""Files from TASSEL, PLINK and DArT, against counts made with plain string operations."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import open_matrix, read_markers
from gxeflow.data.genotypes.kinship import read_kinship
from gxeflow.data.phenotypes.reading import read_phenotypes
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.opening import open_table
from helpers import list_qc_rows


@pytest.fixture
def formats_directory(real_data):
    if not (real_data / "formats").is_dir():
        pytest.skip("GXEFLOW_DATA has no directory `formats`")
    return real_data / "formats"


def read_rows(path, separator="\t"):
    return [line.split(separator) for line in path.read_text().splitlines()]


def test_plink_equals_its_own_export(formats_directory):
    raw = pd.read_csv(formats_directory / "chr1.raw", sep=" ", dtype={"IID": str})
    for name in "chr1.bed", "chr1.raw":
        calls = read_markers(FileEntry(formats_directory / name))
        assert calls.lines == list(raw["IID"])
        np.testing.assert_array_equal(calls.markers.dosages, raw.iloc[:, 6:])
    markers = read_markers(FileEntry(formats_directory / "chr1.bed")).markers
    counted_alleles = [
        f"{name}_{alleles[-1]}"
        for name, alleles in zip(markers.names, markers.alleles, strict=True)
    ]
    assert counted_alleles == list(raw.columns[6:])


def test_vcf(formats_directory):
    path = formats_directory / "maize_chr9_10thin40000.recode.vcf"
    sites = [row for row in read_rows(path) if row[0][0] != "#"]
    expected = [[np.nan if "." in c[:3] else c[:3].count("1") for c in row[9:]] for row in sites]
    np.testing.assert_array_equal(read_markers(FileEntry(path)).markers.dosages.T, expected)


def test_hapmap(formats_directory):
    header, *sites = read_rows(formats_directory / "mdp_genotype.hmp.txt")
    sites = [row for row in sites if len(set("".join(row[11:])) - {"N"}) <= 2]
    calls = read_markers(FileEntry(formats_directory / "mdp_genotype.hmp.txt"))
    expected = []
    for row, alleles in zip(sites, calls.markers.alleles, strict=True):
        # At a few sites the calls contradict the alleles column, and then the calls decide.
        called_alleles = set("".join(row[11:])) - {"N"}
        assert alleles == (
            row[1] if called_alleles <= set(row[1]) else "/".join(sorted(called_alleles))
        )
        expected.append([np.nan if "N" in c else c.count(alleles[-1]) for c in row[11:]])
    assert calls.lines == header[11:]
    np.testing.assert_array_equal(calls.markers.dosages.T, expected)


def test_dart(formats_directory):
    body = [row[18:] for row in read_rows(formats_directory / "testset_SNPs_2Row.csv", ",")[4:]]
    pairs = Counter(
        a + b
        for ref, snp in zip(body[::2], body[1::2], strict=True)
        for a, b in zip(ref, snp, strict=True)
    )
    dosages = read_markers(FileEntry(formats_directory / "testset_SNPs_2Row.csv")).markers.dosages
    assert dosages.size == pairs.total()
    assert [(dosages == value).sum() for value in (0, 1, 2)] == [
        pairs["10"],
        pairs["11"],
        pairs["01"],
    ]


def test_dartag_doses(formats_directory):
    table = read_rows(formats_directory / "iris_DArT_Allele_Dose_Report.csv", ",")
    calls = read_markers(FileEntry(formats_directory / "iris_DArT_Allele_Dose_Report.csv"))
    assert calls.lines == table[6][5:]
    expected = [[2 - int(dose) for dose in row[5:]] for row in table[8:]]
    np.testing.assert_array_equal(calls.markers.dosages.T, expected)


def test_the_vcf_specifications_examples(formats_directory):
    paths = sorted((formats_directory / "vcf_spec").glob("*.vcf"))
    assert paths
    for path in paths:
        sites = [row for row in read_rows(path) if row[0][:1] not in ("", "#")]
        if not any(len(row) > 9 and "GT" in row[8] for row in sites):
            with pytest.raises(gxeflow.GxeflowError, match=r"holds no calls|no GT or DS calls"):
                read_markers(FileEntry(path))
            continue
        calls = read_markers(FileEntry(path))
        dropped = sum(finding.action == "dropped" for finding in list_qc_rows(calls.findings))
        assert len(calls.markers.names) + dropped == len(sites)


def test_tassel_kinship(formats_directory):
    expected = pd.read_csv(
        formats_directory / "mdp_kinship.txt", sep="\t", skiprows=1, header=None, index_col=0
    )
    matrix = open_matrix(FileEntry(formats_directory / "mdp_kinship.txt"), "kinship")
    lines, kinship, findings = read_kinship(matrix)
    order = expected.index.get_indexer(lines)
    # The file is slightly indefinite, so it becomes the nearest matrix that is not.
    assert list_qc_rows(findings)[-1].action == "repaired"
    values, vectors = np.linalg.eigh(expected.to_numpy()[np.ix_(order, order)])
    np.testing.assert_allclose(kinship, vectors * np.maximum(values, 0) @ vectors.T, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "options", "traits"),
    [
        ("mdp_traits.txt", {"sep": "\t", "na_values": -999}, ["EarHT", "dpoll", "EarDia"]),
        ("mdp_phenotype.txt", {"sep": "\t", "skiprows": 2}, ["EarHT", "dpoll", "EarDia"]),
        ("pheno.txt", {"sep": " "}, ["FT10"]),
    ],
)
def test_phenotypes(formats_directory, name, options, traits):
    plots = read_phenotypes(
        Columns.from_table(open_table(FileEntry(formats_directory / name))), DatasetConfig()
    )
    assert list(plots.values) == traits
    np.testing.assert_array_equal(
        pd.DataFrame(plots.values), pd.read_csv(formats_directory / name, **options)[traits]
    )


def test_tassels_tutorial_fits(formats_directory):
    files = {
        "phenotypes": formats_directory / "mdp_phenotype.txt",
        "markers": formats_directory / "mdp_genotype.hmp.txt",
    }
    trial = gxeflow.load(**files)
    assert trial.environments == ("A", "B")
    assert gxeflow.fit(trial, "EarHT").details.loc[0, "heritability"] > 0.3
