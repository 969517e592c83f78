import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.cli import main
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import read_markers
from gxeflow.data.tables import text as text_tables
from gxeflow.kernels.panel import Panel
from gxeflow.partitions.folds import read_folds
from helpers import list_qc_rows, make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables(lines=30, markers=25)


@pytest.mark.parametrize("name", writers.FORMATS)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 10**6),
    line_count=st.integers(9, 60),
    missing_rate=st.sampled_from([0, 0.1]),
)
def test_every_format_gives_the_same_calls_and_kernel(
    tmp_path_factory, name, seed, line_count, missing_rate
):
    directory = tmp_path_factory.mktemp("formats")
    phenotypes, calls = make_small_tables(line_count, 30, seed=seed)
    calls = calls.where(np.random.default_rng(seed).random(calls.shape) >= missing_rate).astype(
        float
    )
    writers.FORMATS[name](directory / name, calls)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_tables, "CHUNK_CELL_COUNT", 200)
        trial = gxeflow.load(
            **write_files(directory, phenotypes=phenotypes),
            markers=directory / name,
            qc={"min_maf": 0},
        )
    polymorphic = calls.loc[:, calls.std() > 0]
    np.testing.assert_array_equal(trial.markers.dosages, polymorphic)
    standardised = polymorphic.fillna(polymorphic.mean())
    standardised = (standardised - standardised.mean()) / standardised.std()
    np.testing.assert_allclose(
        Panel.from_trial(trial).relationship,
        standardised @ standardised.T / standardised.shape[1],
        atol=1e-12,
    )


def test_fractional_dosages_are_kept_in_any_coding(tmp_path):
    dosages = (0.9 * CALLS + 0.0625).round(4)
    for coded in dosages, dosages - 1, dosages / 2:
        trial = gxeflow.load(**write_files(tmp_path, phenotypes=PHENOTYPES, markers=coded))
        np.testing.assert_allclose(trial.markers.dosages, dosages, atol=1e-12)


def get_reasons(calls):
    return {
        finding.name: finding.reason
        for finding in list_qc_rows(calls.findings)
        if finding.kind != "file"
    }


def test_irregular_vcf_sites_each_have_a_rule_and_a_count(tmp_path):
    path = tmp_path / "calls.vcf"
    sites = [
        "1 1 a A G . . . GT 0/. ./1 0/1",
        "1 2 b A G,T . . . GT 0/2 1/1 0/0",
        "1 3 c A . . . . GT 0/0 0/0 0/0",
        "2 4 . C T . . . GT 0 1 .",
        "2 5 e C T . . . GT 0/0/0/1 0/1/1/1 0/0/./1",
        "2 6 f C T . . . DS 0.25 2 .",
    ]
    header = '##fileformat=VCFv4.2\n##FORMAT=<ID=DS,Number=1,Type=Float,Description="">\n'
    body = "\n".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT x y z", *sites])
    path.write_text(header + body.replace(" ", "\t") + "\n")
    calls = read_markers(FileEntry(path))
    assert list(calls.markers.names) == ["a", "c", "2_4", "e", "f"]
    nan = np.nan
    expected = [[nan, nan, 1], [0, 0, 0], [0, 2, nan], [0.5, 1.5, nan], [0.25, 2, nan]]
    np.testing.assert_array_equal(calls.markers.dosages.T, expected)
    assert get_reasons(calls) == {
        "3 half calls": "one allele unknown",
        "b": "more than two alleles",
        "1 without an ID": "by chromosome and position",
    }
    assert list(calls.markers.alleles[:3]) == ["A/G", "A/.", "C/T"]
    assert list(calls.markers.positions) == [1, 3, 4, 5, 6]


def test_irregular_hapmap_sites(tmp_path):
    path = tmp_path / "calls.txt"
    writers.write_hapmap(
        path, pd.DataFrame({"a": [0, 1, 2], "b": [0, 0, 2], "c": [2, 2, 1]}, list("xyz"))
    )
    path.write_text(path.read_text().replace("AA\tGA", "AN\t--").replace("AA\tAA", "AA\tTT"))
    calls = read_markers(FileEntry(path))
    np.testing.assert_array_equal(calls.markers.dosages.T, [[np.nan, np.nan, 2], [2, 2, 1]])
    assert get_reasons(calls) == {
        "1 half calls": "one allele unknown",
        "b": "more than two alleles",
    }


def test_a_hapmap_site_that_lists_one_allele_counts_no_other(tmp_path):
    writers.write_hapmap(
        path := tmp_path / "calls.txt", pd.DataFrame({"a": [0, 0, 0]}, list("xyz"))
    )
    path.write_text(path.read_text().replace("A/G", "A/"))
    assert not read_markers(FileEntry(path)).markers.dosages.any()


@pytest.mark.parametrize(
    ("alleles", "cells"),
    [
        ("A/-", "A 0 - N"),
        ("-/T", "- 0 T N"),
        ("+/-", "+ 0 - N"),
        ("A/-", "AA A- -- NN"),
        ("I/D", "II DI DD NN"),
    ],
)
def test_a_hapmap_indel_has_heterozygotes(tmp_path, alleles, cells):
    path, (*symbols, missing) = tmp_path / "calls.txt", cells.split()
    dosages = pd.DataFrame({"a": [0, 1, 2, np.nan], "b": [1, 1, 2, 2]}, list("wxyz"))
    writers.write_hapmap(path, dosages, symbols, missing)
    path.write_text(path.read_text().replace("A/G", alleles))
    calls = read_markers(FileEntry(path))
    np.testing.assert_array_equal(calls.markers.dosages, dosages)
    assert set(calls.markers.alleles) == {alleles}


@pytest.mark.parametrize(
    "name", ["calls.vcf.gz", "calls.bcf", "calls.bed", "calls.xlsx", "calls.rds", "centred.csv.gz"]
)
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    writers.FORMATS[name](
        path, make_small_tables(200, 300)[1].astype(float) if "gz" in name else CALLS
    )
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(GxeflowError, match=name):
        read_markers(FileEntry(path))


def test_new_lines_with_swapped_alleles_are_aligned(tmp_path):
    path = tmp_path / "calls.vcf"
    writers.write_vcf(path, CALLS)
    fit = gxeflow.fit(gxeflow.load(**write_files(tmp_path, phenotypes=PHENOTYPES), markers=path))
    writers.write_vcf(path, 2 - CALLS)
    path.write_text(path.read_text().replace("\tA\tG\t", "\tG\tA\t"))
    np.testing.assert_allclose(fit.predict(markers=path)["genomic"], fit.predict()["genomic"])


@pytest.mark.parametrize(
    "kind", ["phenotypes", "wide", "markers", "hapmap", "dart", "kinship", "folds"]
)
def test_damaged_files_give_only_clear_errors(tmp_path, kind):
    keys = write_files(tmp_path, phenotypes=PHENOTYPES, markers=CALLS)
    trial, path, rng = gxeflow.load(**keys), tmp_path / "damaged.csv", random.Random(kind)
    {
        "phenotypes": lambda: PHENOTYPES.assign(se=0.1).to_csv(path, index=False),
        "wide": lambda: PHENOTYPES.pivot(
            index="line", columns="environment", values="yield"
        ).to_csv(path),
        "markers": lambda: CALLS.to_csv(path),
        "hapmap": lambda: writers.write_hapmap(path, CALLS),
        "dart": lambda: writers.write_dart(path, CALLS),
        "kinship": lambda: CALLS.T.cov().round(3).to_csv(path),
        "folds": lambda: PHENOTYPES.assign(partition=1).to_csv(path, index=False),
    }[kind]()
    role = {"wide": "phenotypes", "hapmap": "markers", "dart": "markers"}.get(kind, kind)
    if role == "kinship":
        del keys["markers"]
    valid_bytes, rejection_count = path.read_bytes(), 0
    mutation_tokens = [
        b"",
        b",",
        b";",
        b"\t",
        b"\n",
        b'"',
        b"NA",
        b"-",
        b"1e400",
        b"9e200",
        b"\xff",
        b"\0",
        b" ",
        b"*",
    ]
    for _ in range(150):
        data = valid_bytes
        for _ in range(rng.randint(1, 3)):
            offset = int(len(data) * rng.random() ** 3)
            data = (
                data[:offset]
                + rng.choice(mutation_tokens)
                + data[offset + rng.choice([0, 1, 1, 5, 60, 10**6]) :]
            )
        path.write_bytes(data)
        try:
            read_folds(path, trial) if role == "folds" else gxeflow.load(**keys | {role: path})
        except GxeflowError as error:
            rejection_count += "damaged.csv" in str(error)
    assert rejection_count > 30


def test_check_shows_how_files_were_read(tmp_path, capsys):
    keys = write_files(
        tmp_path, phenotypes=PHENOTYPES.assign(rep=1), markers=CALLS.drop("L3").assign(flat=1)
    )
    config = tmp_path / "study.yaml"
    config.write_text(f"datasets: {{mine: {keys}}}")
    assert main(["check", str(config)]) == 0
    output = capsys.readouterr().out
    for part in (
        "comma-separated table; long; line: 'line'; environment: 'environment'",
        "traits: 'yield'; not used: 'rep'",
        "lines in rows; coded 0 to 2; 29 samples, 26 markers",
        "NOTE: Kept 1 line without markers (not genotyped): L3.",
        "dropped, 1 × marker (constant): 'flat'",
        "compares models in 23 fits",
    ):
        assert part in output
    config.write_text("datasets: [")
    assert main(["check", str(config)]) == 1
    assert "not valid YAML" in capsys.readouterr().err
