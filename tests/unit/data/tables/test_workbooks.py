import datetime
import random
import shutil
from contextlib import suppress
from zipfile import ZipFile

import openpyxl
import pytest

import gxeflow
from gxeflow import GxeflowError
from gxeflow.data.tables.workbooks import read_sheet
from helpers import ROOT, make_small_tables, write_files

XLS_PATH = ROOT / "tests/fixtures/workbooks/old.xls"
HEADER = ["line", "env", "yield"]
PLOTS = [HEADER, ["L1", "E1", 5.1], ["L2", "E1", "=1+1"]]
FORMULA = b'<c r="C3"><f>1+1</f><v /></c>'


def write_workbook(directory, rows, merged_ranges=(), notes_state=None):
    """Write the sheet Plots. If `notes_state` is given, a sheet Notes precedes it."""
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.title = "Plots"
    for row in rows:
        sheet.append(row)
    for cells in merged_ranges:
        sheet.merge_cells(cells)
    if notes_state:
        notes_sheet = workbook.create_sheet("Notes", 0)
        notes_sheet.append(["a", "b"])
        notes_sheet.append([1, 2])
        notes_sheet.sheet_state, workbook.active = notes_state, 1
    workbook.save(directory / "trial.xlsx")
    return directory / "trial.xlsx"


def edit_workbook(path, transform):
    """Apply `transform` to the XML of each archive member."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, transform(content.replace(b"<v></v>", b"<v />")))
    return path


def convert_to_strict(content):
    transitional_prefix, strict_prefix = b"schemas.openxmlformats.org/", b"purl.oclc.org/ooxml/"
    for part in b"spreadsheetml/", b"officeDocument/":
        content = content.replace(transitional_prefix + part + b"2006/", strict_prefix + part)
    return content


def read_rows(path, sheet=None):
    return dict(read_sheet(path, sheet).rows)


def test_cells_read_as_typed_and_keep_their_row_numbers(tmp_path):
    day, time = datetime.datetime(2020, 3, 12), datetime.datetime(2020, 3, 12, 9, 30)
    table = [HEADER, [100000, day, 1], [], ["007", time, True], [2.0, None, 0.1]]
    assert read_rows(
        write_workbook(tmp_path, [[], [], *([None, None, *row] for row in table)])
    ) == {
        4: ["100000", "2020-03-12", "1"],
        6: ["007", "2020-03-12 09:30:00", "True"],
        7: ["2", "", "0.1"],
    }


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    path = write_workbook(tmp_path, PLOTS[:2], notes_state="hidden")
    assert read_rows(path) == {2: ["L1", "E1", "5.1"]}
    assert read_rows(path, "Notes") == {2: ["1", "2"]}
    with pytest.raises(GxeflowError, match="Did you mean 'Plots'"):
        read_rows(path, "Plot")
    with pytest.raises(GxeflowError, match="visible sheets are empty"):
        read_rows(write_workbook(tmp_path, [], notes_state="hidden"))


def test_strict_open_xml(tmp_path):
    assert read_rows(edit_workbook(write_workbook(tmp_path, PLOTS[:2]), convert_to_strict)) == {
        2: ["L1", "E1", "5.1"]
    }
    with pytest.raises(GxeflowError, match="'C3'"):
        read_rows(edit_workbook(write_workbook(tmp_path, PLOTS), convert_to_strict))


def test_xls_is_detected_with_any_suffix(tmp_path):
    for path in XLS_PATH, shutil.copyfile(XLS_PATH, tmp_path / "renamed.xlsx"):
        assert read_rows(path) == {
            3: ["100000", "Obregón", "5.1", "2020-03-12"],
            4: ["007", "Obregón", "#DIV/0!", ""],
            5: ["L3", "Obregón", "#N/A", ""],
        }


def write_formula_workbook(directory, cell):
    path = write_workbook(directory, PLOTS, notes_state="visible")
    return edit_workbook(path, lambda content: content.replace(FORMULA, cell))


@pytest.mark.parametrize(
    "cell",
    [
        FORMULA,
        b'<c r="C3" t="str"><f>1+1</f></c>',
        b'<c r="C3"><f>1+1</f><v>0</v></c>',
        b'<c t="n" r="C3">\n <f t="shared" si="0"/>\n <v/>\n</c>',
    ],
    ids=["openpyxl", "openxlsx", "XlsxWriter", "shared"],
)
def test_a_formula_without_its_result_is_named(tmp_path, cell):
    path = write_formula_workbook(tmp_path, cell)
    with pytest.raises(GxeflowError, match=r"trial.xlsx, sheet 'Plots': the formulas in 'C3' were"):
        read_rows(path, "Plots")
    assert read_rows(path, "Notes") == {2: ["1", "2"]}


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (b'<c r="C3"><f>1+1</f><v>2</v></c>', "2"),
        (b'<c r="C3"><f>1-1</f><v>0</v></c>', "0"),
        (b'<c r="C3"><f t="shared" si="0"/><v>2</v></c>', "2"),
        (b'<c r="C3" t="str"><f>""</f><v/></c>', ""),
        (b'<c r="C3" t="e"><f>1/0</f><v>#DIV/0!</v></c>', "#DIV/0!"),
    ],
)
def test_a_calculated_formula_gives_its_result(tmp_path, cell, text):
    path = write_formula_workbook(tmp_path, cell)
    edit_workbook(path, lambda content: content.replace(b'fullCalcOnLoad="1"', b""))
    assert read_rows(path, "Plots")[3] == ["L2", "E1", text]


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NULL!", "#N/A"])
def test_error_cells_are_missing_except_a_broken_reference(tmp_path, error):
    phenotypes, calls = make_small_tables()
    table = [list(phenotypes), *phenotypes.to_numpy().tolist()]
    table[1][2] = error
    keys = {"phenotypes": write_workbook(tmp_path, table), **write_files(tmp_path, markers=calls)}
    if error != "#REF!":
        assert gxeflow.load(**keys).traits["yield"].observed.sum() == len(phenotypes) - 1
    else:
        with pytest.raises(GxeflowError, match=f"row 2, column 'yield'.*{error}"):
            gxeflow.load(**keys)


def test_labels_merged_down_belong_to_each_row_and_measurements_to_one(tmp_path):
    table = [
        ["Yield trial"],
        ["site", "year", "line", "yield"],
        ["North", 2020, "L1", 5.5],
        [None, None, "L1"],
        [],
        [None, None, "L2", 4],
        [None, 2021, "L1", 3],
    ]
    assert read_rows(write_workbook(tmp_path, table, ["A1:D1", "A3:A6", "B3:B6", "D3:D4"])) == {
        3: ["North", "2020", "L1", "5.5"],
        4: ["North", "2020", "L1", ""],
        6: ["North", "2020", "L2", "4"],
        7: ["", "2021", "L1", "3"],
    }


def test_a_header_of_two_rows(tmp_path):
    table = [["line", "Yield"], [None, "E1", "E2", "E3"], ["L1", 1, 2, 3], ["L2", 4, 5, 6]]
    path = write_workbook(tmp_path, table, ["A1:A2", "B1:D1"])
    assert read_sheet(path, None).header == ["line", "E1", "E2", "E3"]


def test_damaged_workbooks_get_a_message(tmp_path):
    path, rng = tmp_path / "trial.xls", random.Random(0)
    for content in b"", b"<html><table></table></html>", XLS_PATH.read_bytes()[:700]:
        path.write_bytes(content)
        with pytest.raises(GxeflowError, match=r"trial.xls: cannot read this workbook"):
            read_rows(path)
    for _ in range(300):
        damaged = bytearray(XLS_PATH.read_bytes())
        damaged[rng.randrange(2000)] = rng.randrange(256)
        path.write_bytes(damaged)
        with suppress(GxeflowError):
            read_rows(path)


def test_a_panic_in_calamine_gets_a_message(tmp_path):
    damaged = bytearray(XLS_PATH.read_bytes())
    damaged[1584] = 0  # calamine 0.12 then reads past the end of a record
    (tmp_path / "trial.xls").write_bytes(damaged)
    with pytest.raises(GxeflowError, match="cannot read this workbook"):
        read_rows(tmp_path / "trial.xls")
