"""`gxeflow.select_lines`. tests/workflow/test_saved_selection.py compares it with the workflow."""

import base64
import io
import re

import numpy as np
import pandas as pd
import pytest

import gxeflow
from breeding import simulate_hybrid_trial
from helpers import make_small_tables

PHENOTYPES, CALLS = make_small_tables()
PHENOTYPES["height"] = np.random.default_rng(0).normal(90 + 4 * PHENOTYPES["yield"], 3)
GBLUP = {"model": "gblup", "structure": "gxe"}


@pytest.fixture(scope="module")
def trial():
    return gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS)


def test_the_default_is_ak_with_auto_and_no_crosses(trial):
    result = gxeflow.select_lines(trial)
    expected = gxeflow.fit(trial, "yield", "ak", "auto").rank()
    pd.testing.assert_frame_equal(result.rankings["yield"], expected)
    assert result.selection["line"].equals(expected["line"])
    assert (result.crosses, result.response, result.combining_ability) == (None, None, None)


@pytest.mark.parametrize(
    ("load_keys", "ranking"), [({"traits": ["height", "yield"]}, {}), ({}, {"trait": "height"})]
)
def test_the_leading_trait_orders_the_selection(load_keys, ranking):
    trial = gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS, **load_keys)
    result = gxeflow.select_lines(trial, ranking=GBLUP | ranking)
    assert result.selection["genomic"].equals(result.rankings["height"]["genomic"])
    assert list(result.selection.filter(regex="^genomic_")) == ["genomic_yield"]


def test_a_model_can_be_defined_in_settings(trial):
    settings = {"deep": {"model": "ak", "layers": 4}}
    ranking = {"model": "deep", "structure": "gxe"}
    result = gxeflow.select_lines(trial, ranking=ranking, settings=settings)
    expected = gxeflow.fit(trial, "yield", "ak", layers=4).rank()
    pd.testing.assert_frame_equal(result.rankings["yield"], expected)


def test_hybrids_have_combining_abilities_and_no_crosses(tmp_path):
    trial = gxeflow.load(**simulate_hybrid_trial(0, (6, 5), 24, loci=120)[0])
    result = gxeflow.select_lines(trial, ranking=GBLUP)
    pd.testing.assert_frame_equal(result.combining_ability, gxeflow.fit(trial).combining_ability())
    result.write_report(tmp_path / "report.html")
    assert "general combining ability" in (tmp_path / "report.html").read_text()
    with pytest.raises(gxeflow.GxeflowError, match="trial of hybrids"):
        gxeflow.select_lines(trial, crosses=True)


def test_the_report_has_the_decision_and_every_line_with_names_escaped(trial, tmp_path):
    candidates = CALLS[:1].set_axis(pd.Index(["<b>new</b>"], name="line"))
    ranking = GBLUP | {"index": {"yield": 2, "height": 1}}
    result = gxeflow.select_lines(trial, ranking=ranking, crosses=True, candidates=candidates)
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"The best lines for the index are {', '.join(result.selection['line'][:5])}." in page
    assert "best crosses are {} × {},".format(*result.crosses.iloc[0, :2]) in page
    assert "<b>new" not in page
    content = re.search(r'<script type="text/plain" data-file="selection.csv">(.*?)<', page)[1]
    embedded = pd.read_csv(io.BytesIO(base64.b64decode(content)), compression="gzip")
    assert embedded["line"].tolist() == result.selection["line"].tolist()


def test_writers_refuse_an_input_file_and_a_wrong_suffix(tmp_path):
    PHENOTYPES.to_excel(path := tmp_path / "trial.xlsx", index=False)
    content, result = path.read_bytes(), gxeflow.select_lines(gxeflow.load(phenotypes=path))
    for write_file in result.write_workbook, result.write_report:
        with pytest.raises(gxeflow.GxeflowError, match="would overwrite the input"):
            write_file(path)
        with pytest.raises(gxeflow.GxeflowError, match="must end in"):
            write_file(tmp_path / "other.csv")
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"trial": PHENOTYPES}, "gxeflow.load"),
        ({"ranking": False}, "'ranking' is False"),
        ({"ranking": {"index": {"yeild": 1}}}, "Did you mean 'yield'"),
        ({"ranking": {"checks": ["l7"]}}, "Did you mean 'L7'"),
        ({"crosses": 5}, "'crosses' is 5"),
        ({"crosses": {"cuont": 5}}, "Did you mean 'count'"),
        ({"candidates": "absent.csv"}, "there is no file"),
        ({"seed": -1}, "0 or more"),
    ],
)
def test_invalid_arguments_are_named(trial, keys, message):
    with pytest.raises(gxeflow.GxeflowError, match=message):
        gxeflow.select_lines(**{"trial": trial} | keys)
