"""Faults in trials whose environments differ much in mean and little in SD."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.findings.questions import QuestionError
from helpers import load_trial_files, make_small_tables, write_files

MEANS = {"E1": 2, "E2": 2.6, "E3": 3, "E4": 8, "E5": 11}
TABLE, CALLS = make_small_tables(lines=80, environments=5)
GROUPS = TABLE.groupby("environment")["yield"]
Z_SCORES = (TABLE["yield"] - GROUPS.transform("mean")) / GROUPS.transform("std")
ROW_MEANS = TABLE["environment"].map(MEANS)
TABLE["yield"] = (ROW_MEANS + Z_SCORES * (ROW_MEANS / 5) ** 0.1).abs().round(2)


def replace_yields(mask, values, table=TABLE):
    return table.assign(**{"yield": table["yield"].mask(mask, values)})


def get_codes(trial):
    return [finding.code for finding in trial.findings]


def test_the_clean_trial_has_no_note(tmp_path):
    assert not load_trial_files(tmp_path, TABLE, CALLS).notes


@pytest.mark.parametrize("factor", [100, 10, 0.01])
@pytest.mark.parametrize("name", MEANS)
def test_an_environment_in_other_units_is_offered_its_factor(tmp_path, name, factor):
    table = replace_yields(TABLE["environment"] == name, TABLE["yield"] * factor)
    with pytest.raises(QuestionError) as raised:
        load_trial_files(tmp_path, table, CALLS)
    assert raised.value.questions[0].values["answers"][0] == {"units": {name: 1 / factor}}


def test_an_environment_of_noise_is_flagged_despite_a_high_mean(tmp_path):
    truth = Z_SCORES.groupby(TABLE["line"]).mean()
    noise = 10 + 5 * np.random.default_rng(1).normal(size=80)
    noisy = pd.concat([TABLE, TABLE[:80].assign(environment="E6", **{"yield": noise})])
    trials = [load_trial_files(tmp_path, table, CALLS) for table in (noisy, TABLE)]
    assert "environment_is_noisy" in get_codes(trials[0])
    with_noise, without = (
        gxeflow.fit(trial).rank().set_index("line")["genomic"].corr(truth) for trial in trials
    )
    assert with_noise > without - 0.01


@pytest.mark.parametrize(("usual_yield", "is_kept"), [(73, False), (50, False), (5, True)])
def test_a_yield_near_zero_is_kept_only_if_its_line_fails_elsewhere(tmp_path, usual_yield, is_kept):
    table = TABLE.assign(**{"yield": (73 + 10 * Z_SCORES).round(1)})
    table = replace_yields(table["line"] == "L5", usual_yield, table)
    trial = load_trial_files(tmp_path, replace_yields(table.index == 84, 0.11, table), CALLS)
    assert trial.traits["yield"].observed[1, 4] == is_kept


@pytest.mark.parametrize("traits", [["yield"], ["yield", "height"]])
@pytest.mark.parametrize("has_design", [False, True])
@pytest.mark.parametrize("genotypes", [{}, {"markers": CALLS}], ids=["no markers", "markers"])
def test_an_environment_emptied_by_missing_is_named(tmp_path, genotypes, has_design, traits):
    table = replace_yields(TABLE["environment"] == "E2", 0).assign(height=90 + 5 * Z_SCORES)
    if has_design:
        table = pd.concat([table.assign(rep=1), table.assign(rep=2)])
        table["yield"] *= np.random.default_rng(0).uniform(0.9, 1.1, len(table))
    files = write_files(tmp_path, phenotypes=table, **genotypes)
    trial = gxeflow.load(**files, traits=traits, missing=[0])
    assert get_codes(trial).count("environment_is_empty") == 1
    assert any("E2 (every value of yield is blank or in [0])" in note for note in trial.notes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("genotypes", [{}, {"markers": CALLS}], ids=["no markers", "markers"])
def test_a_trait_of_one_environment_does_not_depend_on_other_traits(tmp_path, genotypes):
    table = pd.concat([TABLE.assign(rep=1), TABLE.assign(rep=2)], ignore_index=True)
    errors = np.random.default_rng(0).normal(size=(2, len(table)))
    table["drought"] = (80 + 6 * table["yield"] + 3 * errors[0]).where(table["environment"] == "E1")
    table["yield"] += 0.3 * errors[1]
    files = write_files(tmp_path, phenotypes=table, **genotypes)
    single_trait, both_traits = (
        gxeflow.fit(gxeflow.load(**files, traits=traits), "drought").rank()
        for traits in (["drought"], ["drought", "yield"])
    )
    columns = ["line", "genomic", "sd", "reliability"]
    pd.testing.assert_frame_equal(single_trait[columns], both_traits[columns])
    assert single_trait["reliability"].mean() > 0.5
