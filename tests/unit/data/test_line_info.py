"""Which cells of `line_info` are missing, and which are text that is spelt the same."""

import numpy as np
import pytest

from gxeflow.data.line_info import _read_attributes
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.text import read_text_table

DECISIONS = "line,decision,parent,comment\n"


def read_last_column(directory, text):
    (path := directory / "lines.csv").write_text(text)
    *_, labels = _read_attributes(Columns.from_table(read_text_table(path)), 0).values()
    return np.asarray(labels.by_row).tolist()


@pytest.mark.parametrize("text", ["NA", "None", "null", "-", ".", "n/a"])
@pytest.mark.parametrize("other", ["", "late", "5"])
def test_a_typed_comment_is_text(tmp_path, text, other):
    rows = f"{DECISIONS}A,keep,,{text}\nB,drop,,{other}\n"
    assert read_last_column(tmp_path, rows) == [text, other]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{DECISIONS}A,keep,yes,'NA\nB,keep,yes,''NA\n", ["NA", "'NA"]),
        (f"{DECISIONS}A,keep,yes,NA\nB,drop,,NA\n", ["", ""]),
        (f"{DECISIONS}A,keep,NA,NA\nB,drop,yes,late\n", ["", "late"]),
        ("line,class\nA,NA\nB,soft\nC,#N/A\n", ["", "soft", ""]),
        ("line,class\nA,.\nB,soft\n", ["", "soft"]),
        ("line,class\nA,NULL\nB,soft\n", ["", "soft"]),
        ("line,region\nA,NA\nB,EU\n", ["NA", "EU"]),
        ("line,region\nA,NA\nB,Asia\nC,\n", ["NA", "Asia", ""]),
        ("line,height,region\nA,90,NA\nB,NA,EU\nC,80,\n", ["", "EU", ""]),
        ("line,awns\nA,None\nB,long\n", ["None", "long"]),
        ("line,height,gene\nA,90,-\nB,-,+\n", ["-", "+"]),
        ("line,height\nA,90\nB,None\nC,-\nD,\nE,NA\n", ["90", "", "", "", ""]),
    ],
)
def test_missing_codes_follow_from_the_table(tmp_path, text, expected):
    assert read_last_column(tmp_path, text) == expected
