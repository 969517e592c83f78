"""PLINK's files, and which of a sample's two IDs names its line."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import read_markers
from helpers import list_qc_rows, make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables(lines=20, markers=60)
LINES = list(CALLS.index)


def write_raw(path, calls, families):
    ids = pd.DataFrame({"FID": families, "IID": calls.index, "PAT": 0, "MAT": 0, "SEX": 0})
    table = ids.assign(PHENOTYPE=-9).join(calls.reset_index(drop=True))
    table.to_csv(path, sep=" ", index=False)


WRITERS = {"calls.bed": writers.write_plink, "calls.raw": write_raw}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("duplicate_count", [1, 20])
def test_samples_with_one_iid_merge(tmp_path, name, duplicate_count):
    # The FIDs count the samples and the lines have numbers for names, so both match the phenotypes.
    numbers = {line: str(20 - i) for i, line in enumerate(LINES)}
    calls = CALLS.rename(numbers)
    samples = pd.concat([calls, calls[:duplicate_count]])
    WRITERS[name](tmp_path / name, samples, [str(i + 1) for i in range(len(samples))])
    files = write_files(tmp_path, phenotypes=PHENOTYPES.replace(numbers))
    trial = gxeflow.load(**files, markers=tmp_path / name, qc={"min_maf": 0})
    np.testing.assert_array_equal(trial.markers.dosages, calls.loc[list(trial.lines)])
    assert len(trial.lines) == 20
    assert (
        sum(finding.action == "merged" for finding in list_qc_rows(trial.findings))
        == duplicate_count
    )


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("expected", [LINES, ()], ids=["training", "candidates"])
@pytest.mark.parametrize("plants", [["1"] * 20, ["1", "2", "3", "1"] * 5])
def test_fids_name_the_lines_where_iids_cannot(tmp_path, name, expected, plants):
    WRITERS[name](tmp_path / name, CALLS.set_axis(plants), LINES)
    calls = read_markers(FileEntry(tmp_path / name), expected)
    assert calls.lines == LINES
    assert "lines are the FIDs" in list_qc_rows(calls.findings)[0].reason


def test_iids_that_number_a_lines_samples(tmp_path):
    samples = pd.concat([CALLS, CALLS[:3]])
    plants = samples.set_axis(["1"] * 20 + ["2"] * 3)
    writers.write_plink(tmp_path / "calls.bed", plants, list(samples.index))
    assert read_markers(FileEntry(tmp_path / "calls.bed"), LINES).lines == list(samples.index)


def test_an_iid_on_two_different_samples_is_refused(tmp_path):
    path, families = tmp_path / "calls.bed", [f"F{i}" for i in range(20)]
    writers.write_plink(path, CALLS.rename({"L2": "L1"}), families)
    with pytest.raises(GxeflowError, match=r"calls\.fam: the IIDs 'L1' .* copy them into the IID"):
        read_markers(FileEntry(path))
    with pytest.raises(GxeflowError, match="line 'L1' appears more than once"):
        gxeflow.load(**write_files(tmp_path, phenotypes=PHENOTYPES), markers=path)
    assert read_markers(FileEntry(path), families).lines == families


def test_dominance_columns_are_excluded(tmp_path):
    columns = {"s_1_A": [0, 1, 2], "s_1_HET": [0, 1, 0], "t_G": [1, 2, 0], "t_HET": [1, 0, 0]}
    table = pd.DataFrame(columns | {"ZEA_HET": [2, 0, 0]}, list("xyz"))
    write_raw(tmp_path / "calls.raw", table, "F")
    calls = read_markers(FileEntry(tmp_path / "calls.raw"))
    assert calls.markers.names.tolist() == ["s_1_A", "t_G", "ZEA_HET"]
    np.testing.assert_array_equal(calls.markers.dosages.T, [[0, 1, 2], [1, 2, 0], [2, 0, 0]])
    assert {f.name for f in list_qc_rows(calls.findings) if "dominance" in f.reason} == {
        "s_1_HET",
        "t_HET",
    }


@pytest.mark.parametrize(
    ("joined_ids", "lines"),
    [("f_a g_b", ["a", "b"]), ("a_1_a_1 b_b", ["a_1", "b"]), ("0_a_1 0_b", ["a_1", "b"])],
)
def test_a_traw_files_lines_are_its_iids(tmp_path, joined_ids, lines):
    path = tmp_path / "calls.traw"
    text = f"CHR SNP (C)M POS COUNTED ALT {joined_ids}\n3 m 0 70 T C 0 1\n3 n 0 80 A G NA 1\n"
    path.write_text(text.replace(" ", "\t"))
    calls = read_markers(FileEntry(path))
    assert (calls.lines, calls.markers.alleles.tolist()) == (lines, ["C/T", "G/A"])
    assert calls.markers.positions.tolist() == [70, 80]
    np.testing.assert_array_equal(calls.markers.dosages.T, [[0, 1], [np.nan, 1]])


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        ("panel.pgen", b"\x6c\x1b\x10\0\0\0", "plink2 --pfile"),
        ("panel.pvar", b"#CHROM\tPOS\tID\tREF\tALT\n1\t1\tm\tA\tG\n", "plink2 --pfile"),
        ("panel.ped", b"f a 0 0 0 -9 A A C T\nf b 0 0 0 -9 A G T T\n", "plink --file"),
        ("panel.ped", b"1 a 0 0 0 0 1 1 1 2\n1 b 0 0 0 0 1 2 2 2\n", "plink --file"),
        ("panel.tped", b"1 m 0 1 A A A G\n1 n 0 2 C C T T\n", "plink --tfile"),
    ],
)
def test_other_formats_get_the_command_that_converts_them(tmp_path, name, content, command):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GxeflowError, match=f"{command} .*panel .*--make-bed.*panel.bed"):
        read_markers(FileEntry(tmp_path / name))


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".fam", b"L3 ", b"L 3 ", "calls.fam, line 3: it has 7 columns"),
        (".bim", b"1\tM2\t0\t2\tG\tA\n", b"", "calls.bed has 303 bytes.* 59 markers .* need 298"),
        (".bed", b"\x6c\x1b\x01", b"chr", "calls.bed: this is not a PLINK .bed"),
    ],
)
def test_inconsistent_files_are_rejected(tmp_path, suffix, old, new, message):
    writers.write_plink(path := tmp_path / "calls.bed", CALLS)
    path.with_suffix(suffix).write_bytes(path.with_suffix(suffix).read_bytes().replace(old, new, 1))
    with pytest.raises(GxeflowError, match=message):
        read_markers(FileEntry(path))
