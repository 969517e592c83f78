"""Genotypes written as letters."""

import numpy as np
import pandas as pd
import pytest
import rdata

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.alleles import merge_calls
from gxeflow.data.genotypes.formats import read_markers
from gxeflow.selection.alignment import read_candidates
from helpers import load_trial_files, make_small_tables, write_files

PHENOTYPES, COMPLETE_CALLS = make_small_tables(lines=30, markers=20)
CALLS = COMPLETE_CALLS.mask(np.random.default_rng(1).random(COMPLETE_CALLS.shape) < 0.05)
CALLS.iloc[-2], CALLS.iloc[-1] = 0, 2  # with H calls, only homozygotes identify the alleles
KASP = writers.format_letter_calls(CALLS)


def read_calls(directory, table):
    return read_markers(FileEntry(write_files(directory, calls=table)["calls"]), CALLS.index)


def assert_expected_calls(calls):
    assert calls.lines == list(CALLS.index)
    assert calls.markers.names.tolist() == list(CALLS)
    np.testing.assert_array_equal(calls.markers.dosages, CALLS)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(
    ("genotypes", "missing", "alleles"),
    [
        (("A:A", "G:A", "G:G"), "Uncallable", "A/G"),
        (("C:C", "C:T", "T:T"), "?", "C/T"),
        (("A:A", "A:G", "G:G"), "-:-", "A/G"),
        (("X:X", "Y:X", "Y:Y"), "Unused", "X/Y"),
        (("-:-", "ATT:-", "ATT:ATT"), "?", "-/ATT"),
        (("AA", "AG", "GG"), "--", "A/G"),
        (("a/a", "a|t", "t/t"), "./.", "A/T"),
        ("CYT", "N", "C/T"),
        ("AHG", "", "A/G"),
        ("AHB", "-", "A/B"),
        ("AHB", "C", "A/B"),
        (("AA", "AB", "BB"), "NC", "A/B"),
    ],
)
def test_notations_give_the_same_dosages(tmp_path, genotypes, missing, alleles, transpose):
    table = writers.format_letter_calls(CALLS, genotypes, missing)
    calls = read_calls(tmp_path, table.T.rename_axis("marker") if transpose else table)
    assert_expected_calls(calls)
    assert set(calls.markers.alleles) == {alleles}


@pytest.mark.parametrize(
    "text",
    [
        KASP.rename_axis(None).to_csv(),
        KASP.to_csv(index_label=False, sep="\t"),
        "Order 17\n\n" + KASP.rename_axis(None).to_csv(),
    ],
    ids=["empty first heading", "no first heading", "title"],
)
def test_header_without_a_first_heading(tmp_path, text):
    assert_expected_calls(read_calls(tmp_path, text))


def test_r_files_and_data_frames(tmp_path):
    rdata.write_rds(tmp_path / "calls.rds", writers.convert_for_r(KASP.reset_index()))
    assert_expected_calls(read_markers(FileEntry(tmp_path / "calls.rds")))
    trial = gxeflow.load(phenotypes=PHENOTYPES, markers=KASP, qc={"min_maf": 0})
    np.testing.assert_array_equal(trial.markers.dosages, CALLS)


def test_map_and_allele_columns_are_not_lines(tmp_path):
    columns = {"chr": 1, "Position (cM)": np.arange(20.0), "Allele X": "A", "Allele Y": "G"}
    calls = read_calls(tmp_path, KASP.T.assign(**columns).rename_axis("SNP"))
    assert_expected_calls(calls)
    assert (calls.markers.positions.tolist(), calls.markers.map_unit) == (list(range(20)), "cM")


@pytest.mark.parametrize("calls", [("G:G", "T:T"), ("2", "0")])
def test_side_columns_do_not_decide_the_format_of_one_line(tmp_path, calls):
    text = "marker,chr,pos,alleles,ref,alt,L1\nM1,1,5,A/G,A,G,{}\nM2,1,9,T/C,T,C,{}\n"
    assert read_calls(tmp_path, text.format(*calls)).markers.dosages.tolist() == [[2, 0]]


def test_half_calls_and_third_alleles_are_reported(tmp_path):
    calls = read_calls(tmp_path, "line,M1,M2\nL1,A:?,A:A\nL2,A:G,C:C\nL3,G:G,T:T\n")
    np.testing.assert_array_equal(calls.markers.dosages, [[np.nan], [1], [2]])
    assert {"half_calls", "marker_is_multiallelic"} <= {finding.code for finding in calls.findings}


@pytest.mark.parametrize("cell", ["2", "A;G", "AAGG"])
def test_invalid_call_is_located(tmp_path, cell):
    table = KASP.copy()
    table.loc["L3", "M2"] = cell
    with pytest.raises(GxeflowError, match=f"row 4, column 'M2': '{cell}' is not a diploid letter"):
        read_calls(tmp_path, table)


@pytest.mark.parametrize("line_count", [1, 3])
@pytest.mark.parametrize("genotypes", [("AA", "GA", "GG"), "ARG", ("T:T", "T:C", "C:C")])
def test_candidates_are_matched_by_allele(tmp_path, genotypes, line_count):
    """Most markers are monomorphic in so few lines. The last notation is of the other strand."""
    trained = load_trial_files(tmp_path, PHENOTYPES, KASP, qc={"min_maf": 0}).markers
    expected = CALLS[:line_count]
    table = writers.format_letter_calls(expected, genotypes).iloc[:, ::-1]
    candidates = read_candidates(FileEntry(write_files(tmp_path, new=table)["new"]), trained)
    np.testing.assert_array_equal(
        np.where(candidates.calls < 0, np.nan, candidates.calls), expected
    )


def test_letters_and_bare_dosages_are_not_matched(tmp_path):
    for trained, candidates in (KASP, CALLS), (CALLS, KASP):
        fit = gxeflow.fit(load_trial_files(tmp_path, PHENOTYPES, trained), model="gblup")
        fit.save(model_path := tmp_path / f"{trained is KASP}.npz")
        with pytest.raises(GxeflowError, match="letter calls and the other has dosages"):
            gxeflow.predict(model_path, candidates.add_prefix("new", axis=0))


def test_two_files_fixed_for_different_alleles(tmp_path):
    females = read_calls(tmp_path, "line,M1,M2,M3\nL1,A:A,G:G,C:C\nL2,A:A,G:G,C:C\n")
    males = read_calls(tmp_path, "line,M1,M2,M3\nL3,G:G,A:A,C:C\nL4,G:G,G:G,C:C\n")
    markers = merge_calls(females, males).markers
    counted = pd.Series(markers.alleles).str[-1].to_numpy()
    letters = np.array([list(row) for row in ("AGC", "AGC", "GAC", "GGC")])
    np.testing.assert_array_equal(markers.dosages, 2 * (letters == counted))
