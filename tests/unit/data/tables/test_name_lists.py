"""Files with a single column of names."""

import pytest

import gxeflow
from gxeflow.data.tables.text import read_text_table
from helpers import make_small_tables


@pytest.mark.parametrize("names", [["L1", "L2"], ["Norin 10", "Pavon 76", "L3"], ["7"]])
def test_one_column_of_names_is_a_table(tmp_path, names):
    (path := tmp_path / "names.csv").write_text("\n".join(["Line", *names, ""]))
    table = read_text_table(path)
    assert table.header == ["Line"]
    assert [cells for _, cells in table.rows] == [[name] for name in names]


@pytest.mark.parametrize("key", ["phenotypes", "markers", "map", "pedigree", "aliases", "parents"])
def test_a_file_that_needs_more_columns_is_refused(tmp_path, key):
    phenotypes, calls = make_small_tables()
    (path := tmp_path / "names.csv").write_text("\n".join(["line", *calls.index]))
    with pytest.raises(gxeflow.GxeflowError, match=r"names\.csv"):
        gxeflow.load(**{"phenotypes": phenotypes, "markers": calls, key: path})
