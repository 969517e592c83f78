"""Reads files written by R, with `tests/fixtures/r_files/make.R`."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest

import gxeflow
from gxeflow import GxeflowError
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import read_markers
from gxeflow.data.tables.opening import open_table
from helpers import ROOT, make_small_tables, write_files

FIXTURE_DIRECTORY = ROOT / "tests/fixtures/r_files"
PLOTS = [["line", "env", "yield"], ["a", "E1", "1.5"], ["Obregón?", "E1", ""], ["c d", "E1", "3"]]


def make_entry(name):
    return FileEntry(FIXTURE_DIRECTORY / "objects.rds", object=name)


def read_cells(file_entry):
    table = open_table(file_entry)
    return [table.header, *(row for _, row in table.rows)]


@pytest.mark.parametrize(
    "name", ["data_table", "tibble", "latin1", "factors", "reordered", "native"]
)
def test_data_frames_of_every_kind(name):
    assert read_cells(FileEntry(FIXTURE_DIRECTORY / f"{name}.rds")) == PLOTS


@pytest.mark.parametrize("name", ["workspace.RData", "ascii.RData"])
def test_a_table_is_found_among_functions_and_other_objects(name):
    assert read_cells(FileEntry(FIXTURE_DIRECTORY / name)) == PLOTS


def test_a_list_of_tables_is_not_a_cross():
    assert read_cells(FileEntry(FIXTURE_DIRECTORY / "pheno_and_geno.rds", object="pheno")) == PLOTS


def test_columns_read_as_r_prints_them():
    assert {
        name: values for name, *values in zip(*read_cells(make_entry("columns")), strict=True)
    } == {
        "text": ["100000", "2500000", ""],
        "level": ["100000", "12", ""],
        "down": ["3", "2", "1"],
        "sorted": ["0.5", "1.5", "2.5"],
        "check": ["True", "", "False"],
        "count": ["7", "", "100000"],
        "sown": ["2020-03-12", "", "1969-12-31"],
        "cut": ["2020-03-12", "2020-07-01 09:30:00", ""],
        "scaled": ["-1", "0", "1"],
        "pc.x": ["1", "2", "3"],
        "pc.y": ["4", "5", "6"],
        "inner.z": ["p", "q", "r"],
        "listed": ["1.5", "", "<2 values>"],
        "gid": [str(2**53 + 1), "", "5"],
    }


def test_a_repeated_column_is_refused(tmp_path):
    assert read_cells(make_entry("repeated_column"))[:2] == [["line", "E1", "E1"], ["a", "1", "3"]]
    markers = write_files(tmp_path, markers=make_small_tables()[1])
    entry = {"file": FIXTURE_DIRECTORY / "objects.rds", "object": "repeated_column"}
    with pytest.raises(GxeflowError, match="'E1'"):
        gxeflow.load(phenotypes=entry, **markers)


def test_a_repeated_sample_is_kept_for_quality_control():
    calls = read_markers(make_entry("repeated_sample"), ["a", "b"])
    assert calls.lines == ["a", "b", "a"]
    np.testing.assert_array_equal(calls.markers.calls, [[0, 1], [2, 1], [1, 2]])


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("matrix", ["100000", "7", "8"]),
        ("text_matrix", ["100000", "7", "8"]),
        ("numeric_row_names", ["101", "102", "103"]),
        ("one_to_three", ["1", "2", "3"]),
    ],
)
def test_numbers_as_row_names_are_names(name, lines):
    calls = read_markers(make_entry(name), lines)
    assert calls.lines == lines
    np.testing.assert_array_equal(calls.markers.calls, [[0, 2], [1, -128], [2, 0]])


def test_row_numbers_are_not_names():
    assert read_cells(make_entry("subset")) == [["linea", "E1"], ["102", "2.5"], ["104", "4.5"]]
    with pytest.raises(GxeflowError, match="no line names"):
        read_markers(make_entry("unnamed"), ["1", "2", "3"])


@pytest.mark.parametrize(
    ("file", "name", "message"),
    [
        ("workspace.RData", "compiled", "neither a data frame nor a matrix. Name another"),
        ("workspace.RData", "s4", "as.matrix"),
        ("workspace.RData", "plot", "Did you mean 'plots'"),
        ("objects.rds", "empty", "'empty' is empty"),
        ("objects.rds", None, "not evident which"),
    ],
)
def test_objects_that_are_not_tables(file, name, message):
    with pytest.raises(GxeflowError, match=message):
        open_table(FileEntry(FIXTURE_DIRECTORY / file, object=name))


def test_damaged_files_get_a_message(tmp_path):
    content, rng = (
        gzip.decompress((FIXTURE_DIRECTORY / "objects.rds").read_bytes()),
        random.Random(0),
    )
    for name, data, cause in ("cut", content[:-9], "is truncated"), ("text", b"a,b", "saveRDS"):
        (path := tmp_path / f"{name}.rds").write_bytes(data)
        with pytest.raises(GxeflowError, match=f"{name}.rds: .*{cause}"):
            open_table(FileEntry(path))
    for index in range(200):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] = rng.randrange(256)
        (path := tmp_path / f"{index}.rds").write_bytes(damaged)
        with suppress(GxeflowError):
            read_cells(FileEntry(path, object="columns"))
