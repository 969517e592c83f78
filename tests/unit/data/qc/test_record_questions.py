"""Cleaning raises all its questions together, and each answer works when pasted."""

import numpy as np
import pytest
import yaml

from gxeflow.errors import format_yaml
from gxeflow.findings.questions import QuestionError
from gxeflow.findings.rendering import merge_keys
from helpers import load_trial_files, make_small_tables

TABLE, CALLS = make_small_tables(lines=80, environments=4)
TABLE["yield"] += 3
TABLE["height"] = (10 * TABLE["yield"] + np.random.default_rng(0).normal(0, 9, len(TABLE))).round(1)
IN_E2, IN_E3 = (TABLE["environment"] == name for name in ("E2", "E3"))
YIELD, HEIGHT, IS_MISSING = TABLE["yield"], TABLE["height"], TABLE.index % 9 == 0
DATES = 1 + TABLE.index % 28 + np.where(TABLE.index % 3, 0.05, 0.06)
FAULTS = {
    "suspected_missing_codes": {"yield": YIELD.mask(IS_MISSING, 0)},
    "records_are_dates": {"yield": YIELD.mask(IN_E2, DATES)},
    "environment_in_two_units": {"yield": YIELD.mask(IN_E2 & (TABLE.index % 2), YIELD * 1000)},
    "line_in_other_units": {"yield": YIELD.mask(TABLE["line"].isin(["L5", "L9"]), YIELD * 1000)},
    "environment_in_other_units": {"yield": YIELD.mask(IN_E2, YIELD * 1000)},
    "standard_errors_in_other_units": {"yield_se": 300},
}


def collect_questions(directory, table, keys):
    with pytest.raises(QuestionError) as raised:
        load_trial_files(directory, table, CALLS, **keys)
    return raised.value.questions


def paste_answers(keys, *answers):
    for answer in answers:
        keys = merge_keys(keys, yaml.safe_load(format_yaml(answer)))
    return keys


@pytest.mark.parametrize("traits", [["yield"], ["yield", "height"]])
@pytest.mark.parametrize("code", FAULTS)
def test_every_answer_resolves_its_question(tmp_path, code, traits):
    table, keys = TABLE.assign(**FAULTS[code]), {"traits": traits}
    (question,) = collect_questions(tmp_path, table, keys)
    assert (question.code, question.trait) == (code, "yield")
    for answer in question.values["answers"]:
        trial = load_trial_files(tmp_path, table, CALLS, **paste_answers(keys, answer))
        assert trial.traits["yield"].observed.mean() > 0.85


def test_all_traits_are_asked_about_at_once_and_a_shared_list_is_preserved(tmp_path):
    table = TABLE.assign(
        **{"yield": YIELD.mask(IN_E2, YIELD * 1000).mask(IS_MISSING, 0)},
        height=HEIGHT.mask(IN_E3, HEIGHT / 100).mask(IS_MISSING, -9),
        protein=(HEIGHT + 5 * YIELD).astype(object).mask(TABLE.index == 1, "n.d."),
    )
    keys = {"traits": ["yield", "height", "protein"], "missing": ["n.d."]}
    questions = collect_questions(tmp_path, table, keys)
    assert [question.trait for question in questions] == ["yield", "yield", "height", "height"]
    keys = paste_answers(keys, *(question.values["answers"][0] for question in questions))
    traits = load_trial_files(tmp_path, table, CALLS, **keys).traits
    for name in "yield", "height":
        np.testing.assert_allclose(traits[name].means.ravel(), TABLE[name].mask(IS_MISSING))
    assert np.flatnonzero(~traits["protein"].observed).tolist() == [1]


def test_a_code_in_a_converted_environment_is_offered_as_typed(tmp_path):
    table = TABLE.assign(**{"yield": YIELD.mask(IN_E2, YIELD * 1000).mask(IS_MISSING & IN_E2, -9)})
    (question,) = collect_questions(tmp_path, table, {"traits": ["yield"], "units": {"E2": 0.001}})
    assert question.values["answers"][0] == {"missing": [-9]}
