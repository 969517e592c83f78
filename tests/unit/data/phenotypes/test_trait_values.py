"""Percent signs and other text among a trait's numbers."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

import gxeflow
from gxeflow.errors import GxeflowError

INDEX = pd.MultiIndex.from_product(
    [["Ames", "Boone"], [f"L{index:02}" for index in range(30)]], names=["environment", "line"]
)
VALUES = np.floor(np.random.default_rng(0).exponential(15, len(INDEX)))


def build_table(cells, replacements=()):
    table = pd.DataFrame({"rust": [str(cell) for cell in cells]}, INDEX).reset_index()
    for row, text in dict(replacements).items():
        table.loc[row, "rust"] = text
    return table


def load_values(phenotypes, **keys):
    trial = gxeflow.load(phenotypes=phenotypes, traits=["rust"], **keys)
    return trial.traits["rust"].means.ravel()


def get_error_message(phenotypes):
    with pytest.raises(GxeflowError) as error:
        load_values(phenotypes)
    return str(error.value)


def parse_keys(text):
    return yaml.safe_load("\n".join(re.findall(r"`(\w+: .*?)`", text)))


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.parametrize("is_wide", [False, True])
def test_percent_signs_give_the_result_of_plain_numbers(step, is_wide):
    table = build_table(VALUES, {row: f"{VALUES[row]:g} %" for row in range(0, 60, step)})
    if is_wide:
        table = table.pivot(index="line", columns="environment", values="rust").reset_index()
    assert load_values(table) == pytest.approx(VALUES)


@pytest.mark.parametrize("is_split", [False, True])
def test_percent_signs_beside_proportions_are_refused(is_split):
    table = build_table(VALUES / 100, {row: f"{VALUES[row]:g}%" for row in range(30)})
    message = get_error_message([table[:30], table[30:]] if is_split else table)
    assert re.search(r"look like proportions: 0\.\d+ could mean", message)


def test_all_text_is_counted_in_one_question_whose_answers_work():
    table = build_table(VALUES, {3: "TR", 9: "TR", 12: "<5", 40: "10-20", 41: "lost", 42: "40%"})
    message = get_error_message(table)
    assert "2 × 'TR', 1 × '<5', 1 × '10-20', 1 × 'lost'." in message
    first_answer, second_answer = map(parse_keys, message.split("If it all"))
    expected = VALUES.copy()
    expected[[3, 9, 12, 40, 41, 42]] = 0.5, 0.5, 2.5, 15, np.nan, 40
    assert load_values(table, **first_answer) == pytest.approx(expected, nan_ok=True)
    expected[[3, 9, 12, 40]] = np.nan
    assert load_values(table, **second_answer) == pytest.approx(expected, nan_ok=True)


def test_the_text_of_every_file_is_named_in_one_pass():
    table = build_table(VALUES, {3: "TR", 40: "<5"})
    message = get_error_message([table[:30], table[30:]])
    assert message.endswith("recode: {rust: {TR: 0.5, <5: 2.5}}")


def test_mistyped_yes_and_no_are_offered_their_digits():
    words = np.where(VALUES > 10, "yes", "no")
    table = build_table(words, {0: "yse", 1: "noo", 2: "yess", 3: "yse"})
    message = get_error_message(table)
    assert "'yse' is not yes or no" in message
    keys = parse_keys(message.split("If it all")[0])
    assert load_values(table, **keys).tolist() == [1, 0, 1, 1, *(VALUES[4:] > 10)]
