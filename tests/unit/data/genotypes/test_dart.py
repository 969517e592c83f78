"""DArT reports, as supplied and after editing in a spreadsheet."""

import numpy as np
import pytest

from gxeflow import GxeflowError
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import read_markers

DOSAGES = [[0, 1, 2, np.nan], [2, 2, 1, 0]]
ONE_ROW = ["0,2,1,-", "1,1,2,0"]
TWO_ROWS = ["1,1,0,-", "0,1,1,-", "0,0,1,1", "1,1,1,0"]
SEQ_NAMES = ["71|F|0--5:A>T", "71|F|0-5:A>T-5:A>T", "71|F|0--9:C>G", "71|F|0-9:C>G-9:C>G"]


def read_report(
    directory, headings, row_prefixes, scores, stars=True, order=None, samples="w,x,y,z", **keys
):
    rows = [
        f"{metadata_cells},{row}" for metadata_cells, row in zip(row_prefixes, scores, strict=True)
    ]
    sample_metadata = stars if isinstance(stars, str) else "p,p,p,p"
    preamble = ["*," * len(headings.split(",")) + sample_metadata] * bool(stars)
    rows = [*preamble, f"{headings},{samples}", *(rows[i] for i in order or range(len(rows)))]
    (directory / "report.csv").write_text("\n".join(rows))
    return read_markers(FileEntry(directory / "report.csv"), **keys)


@pytest.mark.parametrize(
    ("headings", "metadata_cells", "stars"),
    [
        ("MarkerName,AlleleSequenceRef,AlleleSequenceAlt,Variant,CallRate", ",AA,AT,-:A>T,1", True),
        ("MarkerName,AlleleSequenceRef,Variant,CallRate", ",AA,-:A>T,1", False),
        ("MarkerName,CallRate", ",1", True),
        ("MarkerName", "", True),
        ("MarkerID,Variant", ",-:A>T", True),
        ("AlleleID,SNP,CallRate", ",5:A>T,1", False),
        ("clone id,repavg", ",1", False),
        ("name,my note,CallRate", ",good,1", True),
    ],
)
def test_in_one_row_2_is_the_heterozygote(tmp_path, headings, metadata_cells, stars):
    calls = read_report(
        tmp_path, headings, [f"m{metadata_cells}", f"n{metadata_cells}"], ONE_ROW, stars
    )
    assert (calls.lines, calls.markers.names.tolist()) == (list("wxyz"), ["m", "n"])
    assert set(calls.markers.alleles) == {"A/T" if ">" in metadata_cells else ""}
    np.testing.assert_array_equal(calls.markers.dosages.T, DOSAGES)


@pytest.mark.parametrize("order", [None, [1, 0, 3, 2], [2, 0, 1, 3]], ids=str)
@pytest.mark.parametrize(
    ("headings", "row_prefixes", "names"),
    [
        ("AlleleID,Variant", ["m|Ref,", "m|Alt,-:A>T", "n|Ref,", "n|Alt,-:C>G"], ["m", "n"]),
        ("MarkerName,Variant", ["m,-", "m,-:A>T", "n,-", "n,-:C>G"], ["m", "n"]),
        ("AlleleID", ["m|Ref_0001", "m|Alt_0002", "n|Ref_0001", "n|Alt_0002"], ["m", "n"]),
        ("AlleleID", SEQ_NAMES, SEQ_NAMES[1::2]),
    ],
)
def test_two_rows_are_one_marker_in_any_order(tmp_path, headings, row_prefixes, names, order):
    calls = read_report(tmp_path, headings, row_prefixes, TWO_ROWS, order=order)
    assert calls.markers.names.tolist() == names
    np.testing.assert_array_equal(calls.markers.dosages.T, DOSAGES)


def test_two_rows_with_only_a_name_in_common(tmp_path):
    calls = read_report(tmp_path, "CloneID", "mmnn", TWO_ROWS)
    np.testing.assert_array_equal(calls.markers.dosages.T, DOSAGES)


def test_a_marker_that_lost_one_of_its_rows(tmp_path):
    row_prefixes = ["m|Ref", "m|Alt", "n|Ref", "n|Alt"]
    with pytest.raises(GxeflowError, match=r"'n\|Alt' have no second row"):
        read_report(tmp_path, "AlleleID", row_prefixes, TWO_ROWS, order=[0, 1, 3])


@pytest.mark.parametrize(
    ("headings", "metadata_cells", "stars"),
    [("MarkerName,CallRate", ",1", False), ("snp,ChromPos", ",7", False), ("marker", "", True)],
)
def test_a_table_that_may_hold_scores_or_dosages_is_refused(
    tmp_path, headings, metadata_cells, stars
):
    with pytest.raises(GxeflowError, match="like a DArT report, where 2 is a heterozygote"):
        read_report(
            tmp_path, headings, [f"m{metadata_cells}", f"n{metadata_cells}"], ONE_ROW, stars
        )


def test_read_counts_are_refused(tmp_path):
    with pytest.raises(GxeflowError, match=r"row 3, column 'x': '31'.*not its read counts"):
        read_report(tmp_path, "AlleleID", ["m|Ref", "m|Alt"], ["0,31,2,9", "8,0,0,4"])


DOSES = "MarkerID,AvgCountRef,AvgCountSnp,Chrom,ChromPos", ["m,9,8,2B,70", "n,9,8,2B,90"]


@pytest.mark.parametrize("first_heading", ["MarkerID", "marker"])
@pytest.mark.parametrize(
    ("doses", "coding"),
    [
        (["2,1,0,-", "0,0,1,2"], None),
        (["4,2,0,-", "0,0,2,4"], None),
        (["6,3,0,NA", "0,0,3,6"], None),
        (["10,5,0,", "0,0,5,10"], [0, 10]),
    ],
)
def test_a_dose_counts_the_reference_allele(tmp_path, first_heading, doses, coding):
    calls = read_report(
        tmp_path, DOSES[0].replace("MarkerID", first_heading), DOSES[1], doses, coding=coding
    )
    np.testing.assert_array_equal(calls.markers.dosages.T, DOSAGES)
    assert calls.markers.chromosomes.tolist() == ["2B", "2B"]
    assert calls.markers.positions.tolist() == [70, 90]


def test_a_dose_reports_samples_have_names_and_numbers(tmp_path):
    report = {"scores": ["2,1,0,-", "0,0,1,2"], "stars": "w,x,y,z", "samples": "71,72,73,74"}
    assert read_report(tmp_path, *DOSES, **report).lines == list("wxyz")
    assert read_report(tmp_path, *DOSES, **report, lines=["72", "73"]).lines == [
        "71",
        "72",
        "73",
        "74",
    ]
