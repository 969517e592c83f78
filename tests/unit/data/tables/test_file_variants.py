"""OpenDocument sheets, and R files from other packages, locales and time zones."""

import time
from compression import zstd

import pandas as pd
import pytest

import writers
from gxeflow import GxeflowError
from gxeflow.config.files import FileEntry
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.text import read_text_table

PLOTS = pd.DataFrame({"line": ["a", "b"], "environment": ["E1", "COVERED"], "yield": [1.5, 2.5]})


@pytest.fixture
def set_time_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()


def read_rows(path):
    return [cells for _, cells in open_table(FileEntry(path)).rows]


@pytest.mark.parametrize("compress", [bytes, zstd.compress])
@pytest.mark.parametrize("encoding", ["UTF-8", "ANSI_X3.4-1968"])
def test_arrow_vectors_in_any_locale_and_compression(tmp_path, encoding, compress):
    (path := tmp_path / "a.rds").write_bytes(compress(writers.serialize_arrow_frame(encoding)))
    expected = [[f"L{i + 1}", "Obregón", f"{i}.5"] for i in range(12)]
    assert [cells[:3] for cells in read_rows(path)] == expected


@pytest.mark.parametrize(
    ("zone", "expected"), [("CEST-2", "2024-05-01"), ("UTC", "2024-04-30 22:00:00")]
)
def test_times_without_a_zone_are_local(tmp_path, set_time_zone, zone, expected):
    (path := tmp_path / "a.rds").write_bytes(writers.serialize_arrow_frame())
    set_time_zone(zone)
    assert read_rows(path)[0][3] == expected


def test_ods_merged_label_applies_to_each_row(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    merged_cell = cell.format("E1").replace(" ", ' table:number-rows-spanned="2" ')
    content = writers.format_ods_content(PLOTS).replace(cell.format("E1"), merged_cell)
    content = content.replace(cell.format("COVERED"), "<table:covered-table-cell/>")
    writers.write_ods(path := tmp_path / "a.ods", content)
    assert read_rows(path) == [["a", "E1", "1.5"], ["b", "E1", "2.5"]]


def test_ods_formula_without_a_result_is_refused(tmp_path):
    content = writers.format_ods_content(PLOTS).replace(
        'office:value-type="float" office:value="2.5"', 'table:formula="of:=1+1"'
    )
    writers.write_ods(path := tmp_path / "a.ods", content)
    with pytest.raises(GxeflowError, match="formulas in 'C3' were saved without"):
        read_rows(path)


@pytest.mark.parametrize(
    ("text", "expected_header"),
    [
        (",M1,M2\nL1,AA,CT\nL2,GG,CC\nL3,AG,TT\n", ["", "M1", "M2"]),
        (",female,male\nH1,A,B\n", ["", "female", "male"]),
        (",north,south\nSorte,Ertrag,Höhe\nL1,4,5\nL2,5,6\n", ["Sorte", "Ertrag", "Höhe"]),
        (",plate1,plate1\nline,M1,M2\nL1,AA,CT\nL2,GG,CC\n", ["line", "M1", "M2"]),
    ],
)
def test_a_header_may_have_an_empty_first_heading_above_text(tmp_path, text, expected_header):
    (tmp_path / "table.csv").write_text(text)
    assert read_text_table(tmp_path / "table.csv").header == expected_header
