"""Traits that are typed as yes and no."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.errors import GxeflowError

RNG = np.random.default_rng(0)
EXPECTED = RNG.integers(0, 2, (3, 30))
INDEX = pd.MultiIndex.from_product(
    [["Ames", "Boone", "Cedar"], [f"L{index:02}" for index in range(30)]],
    names=["environment", "line"],
)
TABLE = pd.DataFrame(
    {"lodged": EXPECTED.ravel() == 1, "yield": RNG.normal(6, 1, 90).round(2)}, INDEX
).reset_index()


def spell_records(yes="yes", no="no"):
    return TABLE.assign(lodged=np.where(TABLE["lodged"], yes, no))


def assert_is_read(phenotypes, expected=EXPECTED, **keys):
    trait = gxeflow.load(phenotypes=phenotypes, **keys).traits["lodged"]
    np.testing.assert_array_equal(trait.means, expected)
    assert trait.scale.kind == "binary"


@pytest.mark.parametrize(
    "words", [("yes", "no"), ("Y", "n"), ("TRUE", "False"), (" Present", "absent "), ("ja", "0")]
)
@pytest.mark.parametrize("layout", ["long", "wide", "observations"])
def test_words_are_read_in_each_layout(tmp_path, words, layout):
    table = spell_records(*words)
    if layout == "wide":
        table = table.pivot(index="line", columns="environment", values="lodged").reset_index()
    elif layout == "observations":
        table = table.melt(["environment", "line"], var_name="trait")
    table.to_csv(path := tmp_path / "records.csv", index=False)
    assert_is_read(path, traits=["lodged"])


def test_booleans_are_read_from_frames_and_workbooks(tmp_path):
    table, expected = TABLE.astype({"lodged": "boolean"}), EXPECTED.astype(float)
    table.loc[0, "lodged"], expected[0, 0] = pd.NA, np.nan
    table.to_excel(path := tmp_path / "records.xlsx", index=False)
    assert_is_read(table, expected, traits=["lodged"])
    assert_is_read(path, expected, scales={"lodged": "binary"})


def test_a_column_that_is_not_named_is_no_trait():
    assert list(gxeflow.load(phenotypes=spell_records()).traits) == ["yield"]


def test_a_flag_in_a_wide_table_of_measurements_is_no_environment():
    table = TABLE.pivot(index="line", columns="environment", values="yield").reset_index()
    table["released"] = np.where(EXPECTED[0], "yes", "no")
    assert len(gxeflow.load(phenotypes=table, traits=["yield"]).environments) == 3


def test_a_missing_code_of_zero_does_not_remove_the_noes():
    assert_is_read(spell_records(), traits=["yield", "lodged"], missing=[0])


@pytest.mark.parametrize(
    ("trait", "word", "expected"),
    [("yield", "absent", "a number"), ("lodged", "maybe", "yes or no")],
)
def test_a_stray_word_is_refused(trait, word, expected):
    table = spell_records().astype(str)
    table.loc[5, trait] = word
    with pytest.raises(GxeflowError, match=f"'{word}' is not {expected}"):
        gxeflow.load(phenotypes=table, traits=[trait])
