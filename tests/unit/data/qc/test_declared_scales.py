"""The key `scales`, and records that lie off a scale."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.errors import GxeflowError
from liabilities import simulate_disease
from questions import get_question, list_answers

SCORES = simulate_disease("score", 0, 60, 4).records
RNG = np.random.default_rng(0)
TABLE = SCORES.assign(height=RNG.normal(70, 6, 240).round(1), lodged=RNG.integers(0, 2, 240))
TRAITS = ["disease", "height", "lodged"]


def load_labels(table=TABLE, **keys):
    traits = gxeflow.load(phenotypes=table, traits=TRAITS, **keys).traits
    return [traits[name].scale.label if traits[name].scale else "linear" for name in TRAITS]


def replace_scores(*values):
    rows = TABLE.index[-len(values) :]
    return TABLE.assign(disease=pd.Series(values, rows).combine_first(TABLE["disease"]))


@pytest.mark.parametrize(
    ("scales", "expected"),
    [
        ({}, ["1 to 9", "linear", "binary"]),
        ({"disease": "auto", "lodged": "binary"}, ["1 to 9", "linear", "binary"]),
        ({"disease": "count", "height": "percent"}, ["count", "percent", "binary"]),
        ({"disease": {"min": 0, "max": 10}, "lodged": "linear"}, ["0 to 10", "linear", "linear"]),
        ({"*": "linear"}, ["linear"] * 3),
        ({"*": "linear", "disease": "auto"}, ["1 to 9", "linear", "linear"]),
    ],
)
def test_each_form_of_scales(scales, expected):
    assert load_labels(scales=scales) == expected


@pytest.mark.parametrize(
    ("scales", "message"),
    [
        ({"disease": "percentage"}, "percent"),
        ({"disease": [1, 9]}, "min: 1, max: 9"),
        ({"disease": {"min": 1}}, "max"),
        ({"disease": {"min": 9, "max": 1}}, "`min` below its `max`"),
        ({"desease": "count"}, "'disease'"),
        ("percent", "rust: percent"),
    ],
)
def test_bad_scales_are_refused(scales, message):
    with pytest.raises(GxeflowError, match=message):
        load_labels(scales=scales)


def test_one_stray_score_is_set_aside_and_named():
    trial = gxeflow.load(phenotypes=replace_scores(55), traits=["disease"])
    assert trial.traits["disease"].scale.label == "1 to 9"
    assert [f.values["value"] for f in trial.findings if f.code == "record_outside_scale"] == [55]


@pytest.mark.parametrize("keys", [{"real": [55]}, {"qc": {"keep_outliers": True}}])
def test_a_kept_record_is_not_clipped_to_an_inferred_bound(keys):
    trial = gxeflow.load(phenotypes=replace_scores(55), traits=["disease"], **keys)
    assert np.nanmax(trial.traits["disease"].means) == 55


@pytest.mark.parametrize(
    ("table", "scales", "code"),
    [
        (replace_scores(11, 12, 12), {"disease": {"min": 1, "max": 9}}, "records_off_scale"),
        (TABLE, {"height": {"min": 1, "max": 9}, "disease": "count"}, "scale_excludes_records"),
        (TABLE, {"*": "binary", "height": "linear"}, "scale_excludes_records"),
        (TABLE.assign(lodged=TABLE["lodged"] + 1), {"lodged": "binary"}, "binary_has_other_codes"),
    ],
)
def test_records_off_a_declared_scale_get_short_answers_that_work(table, scales, code):
    keys = {"phenotypes": table, "traits": TRAITS, "scales": scales}
    error = get_question(**keys)
    assert [question.code for question in error.questions] == [code]
    answers = list_answers(error)
    assert answers
    for answer in answers:
        assert len(str(answer)) < 80
        assert answer.get("scales", scales).keys() >= scales.keys()
        assert set(gxeflow.load(**keys | answer).traits) == set(TRAITS)
