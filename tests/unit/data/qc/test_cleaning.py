"""Erroneous records are removed or queried, and extreme but valid ones are retained."""

import numpy as np
import pandas as pd
import pytest

import damage
import gxeflow
from gxeflow import GxeflowError
from helpers import assert_same_trial, load_trial_files, make_small_tables

LONG, CALLS = make_small_tables(lines=80, environments=4)
LONG["yield"] += 3
IN_E2 = LONG["environment"] == "E2"
RNG = np.random.default_rng(0)
SCORES = LONG.assign(**{"yield": np.clip(LONG["yield"].round() - 7, 1, 5)})


def replace_yields(rows, values, table=LONG):
    return table.assign(**{"yield": table["yield"].mask(rows, values)})


@pytest.mark.parametrize(
    ("table", "value"),
    [(LONG, 912), (LONG, 0.91), (LONG, -9.1), (LONG.drop(range(92, 160)), 91), (SCORES, 99)],
)
def test_a_gross_error_is_removed_and_reported_with_the_ranking(tmp_path, table, value):
    damaged = replace_yields(table.index == 84, value, table)
    trial = load_trial_files(tmp_path, damaged, CALLS)
    assert_same_trial(trial, load_trial_files(tmp_path, table.drop(84), CALLS))
    gxeflow.fit(trial).save(tmp_path / "model.npz")
    notes = gxeflow.load_model(tmp_path / "model.npz").rank().attrs["notes"]
    assert f"L5 in E2 (yield of {value:g}" in notes[-1]
    for keys in {"real": [value]}, {"qc": {"keep_outliers": True}}:
        assert (
            load_trial_files(tmp_path, damaged, CALLS, **keys).traits["yield"].means[1, 4] == value
        )


@pytest.mark.parametrize(("environments", "advantage"), [(4, 5), (4, 12), (2, 8), (1, 6)])
def test_a_line_that_is_extreme_in_all_environments_is_retained(tmp_path, environments, advantage):
    table = replace_yields(LONG["line"] == "L5", LONG["yield"] + advantage)[: 80 * environments]
    trial = load_trial_files(tmp_path, table, CALLS)
    assert trial.traits["yield"].observed.all()
    assert gxeflow.fit(trial, model="ak", structure="auto").rank()["line"][0] == "L5"


def test_a_line_in_other_units_is_asked_about(tmp_path):
    with pytest.raises(GxeflowError, match=r"L5 in E1 is .* as if in other units"):
        load_trial_files(
            tmp_path, replace_yields(LONG["line"] == "L5", LONG["yield"] * 1000), CALLS
        )


@pytest.mark.parametrize(("table", "codes"), [(LONG, [0]), (LONG, [-9, 0]), (SCORES, [9])])
def test_missing_codes_are_asked_about(tmp_path, table, codes):
    is_missing = RNG.random(len(table)) < 0.2
    damaged = replace_yields(is_missing, RNG.choice(codes, len(table)), table)
    with pytest.raises(GxeflowError, match=rf"`missing: \[{codes[0]}.*`missing: \[\]`"):
        load_trial_files(tmp_path, damaged, CALLS)
    expected = load_trial_files(tmp_path, table[~is_missing], CALLS)
    for missing in codes, {"yield": codes}:
        assert_same_trial(load_trial_files(tmp_path, damaged, CALLS, missing=missing), expected)
    assert load_trial_files(tmp_path, damaged, CALLS, missing=[]).traits["yield"].observed.all()


def test_a_listed_text_code_does_not_suppress_the_question_about_another(tmp_path):
    damaged = replace_yields(LONG.index % 9 == 0, 0).astype(str)
    damaged.loc[1, "yield"] = "n.d."
    with pytest.raises(GxeflowError, match=r"`missing: \[n.d., 0\]`.*`real: \[0\]`"):
        load_trial_files(tmp_path, damaged, CALLS, missing=["n.d."])
    trial = load_trial_files(tmp_path, damaged, CALLS, missing=["n.d."], real=[0])
    assert np.flatnonzero(~trial.traits["yield"].observed).tolist() == [1]


def test_zeros_that_are_contiguous_with_the_other_values_are_real(tmp_path):
    severity = LONG.assign(**{"yield": np.maximum(10 * (LONG["yield"] - 9.5), 0).round()})
    trial = load_trial_files(tmp_path, severity, CALLS)
    assert trial.traits["yield"].observed.all()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (replace_yields(IN_E2, 0), "constant"),
        (replace_yields(IN_E2, 7.5), "constant"),
        (LONG.drop(range(81, 160)), "a single line"),
        (replace_yields(IN_E2, RNG.exponential(0.05, len(LONG))), "dead"),
    ],
)
def test_an_empty_environment_is_dropped_and_reported(tmp_path, table, cause):
    trial = load_trial_files(tmp_path, table, CALLS)
    assert_same_trial(trial, load_trial_files(tmp_path, LONG[~IN_E2], CALLS))
    fit = gxeflow.fit(trial)
    ranking = fit.rank(weights={"E1": 1, "E2": 5})
    assert f"Left out 1 environment ({cause}): E2" in ranking.attrs["notes"][-1]
    pd.testing.assert_frame_equal(ranking, fit.rank(weights={"E1": 1}))


def test_an_environment_may_be_constant_in_one_trait_only(tmp_path):
    trial = load_trial_files(
        tmp_path, replace_yields(IN_E2, 0).assign(height=LONG["yield"] * 10), CALLS
    )
    assert trial.traits["height"].observed.all()
    expected = gxeflow.fit(load_trial_files(tmp_path, LONG[~IN_E2], CALLS)).rank()
    np.testing.assert_allclose(gxeflow.fit(trial, "yield").rank()["genomic"], expected["genomic"])
    assert not gxeflow.fit(trial, "height").rank().attrs["data_notes"]


@pytest.mark.parametrize("factor", [1000, 10, 0.01])
def test_other_units_are_asked_about(tmp_path, factor):
    table = replace_yields(IN_E2, LONG["yield"] * factor)
    with pytest.raises(GxeflowError, match=f"other units.*`units: {{E2: {1 / factor:g}"):
        load_trial_files(tmp_path, table, CALLS)
    converted = load_trial_files(tmp_path, table, CALLS, units={"E2": 1 / factor})
    np.testing.assert_allclose(converted.traits["yield"].means.ravel(), LONG["yield"])
    unconverted = load_trial_files(tmp_path, table, CALLS, units={"yield": {"E2": 1}})
    np.testing.assert_allclose(unconverted.traits["yield"].means.ravel(), table["yield"])


@pytest.mark.parametrize(("model", "structure"), [("ak", "auto"), ("gblup", "gxe"), ("brr", "gxe")])
def test_a_noisy_environment_is_flagged_and_does_not_reduce_accuracy(tmp_path, model, structure):
    truth = LONG.groupby("line")["yield"].mean()
    noisy = replace_yields(
        IN_E2, LONG["yield"] + 7 * np.random.default_rng(1).normal(size=len(LONG))
    )
    with_noise, without_noise = (
        gxeflow.fit(load_trial_files(tmp_path, table, CALLS), "yield", model, structure)
        .rank()
        .set_index("line")
        for table in (noisy, LONG[~IN_E2])
    )
    assert with_noise["genomic"].corr(truth) > without_noise["genomic"].corr(truth) - 0.01
    assert "to be noisy" in with_noise.attrs["notes"][-1]


def test_an_environment_with_large_specific_genetic_effects_keeps_its_weight(tmp_path):
    long, calls = make_small_tables(lines=200, markers=30, environments=3)
    specific_effects = np.tile((calls - calls.mean()) @ np.random.default_rng(1).normal(size=30), 3)
    trial = load_trial_files(
        tmp_path,
        replace_yields(long["environment"] == "E2", long["yield"] + specific_effects, long),
        calls,
    )
    assert "with equal weights on 3" in gxeflow.fit(trial).rank().attrs["notes"][0]


@pytest.mark.parametrize("form", ["%d.%m", "%j"])
def test_dates_typed_as_numbers_are_asked_about(tmp_path, form):
    dates = pd.Timestamp("2023-12-05") + pd.to_timedelta((3 * LONG["yield"]).round(), "D")
    with pytest.raises(GxeflowError, match="a later date may be a smaller number"):
        load_trial_files(tmp_path, LONG.assign(**{"yield": dates.dt.strftime(form)}), CALLS)


def test_standard_errors_in_other_units_are_refused(tmp_path):
    with pytest.raises(GxeflowError, match="same units"):
        load_trial_files(tmp_path, LONG.assign(yield_se=300), CALLS)
    trial = load_trial_files(
        tmp_path, LONG.assign(yield_se=300), CALLS, columns={"ignore": "yield_se"}
    )
    assert not trial.traits["yield"].variances.any()


def test_a_reversed_scale_is_flagged(tmp_path):
    (note,) = load_trial_files(tmp_path, replace_yields(IN_E2, 20 - LONG["yield"]), CALLS).notes
    assert "the other way round: E2" in note


def compute_accuracy_change(directory, fault, seed):
    rng = np.random.default_rng([seed, len(fault)])
    inject_fault, min_environment_count = damage.FAULTS[fault]
    case = damage.simulate_clean_case(rng, "normal", min_environment_count, 160)
    damaged, intact = inject_fault(case, rng)
    try:
        trial = damaged.load(directory)
    except GxeflowError as question:
        return 0 if "`" in str(question) else -1  # the message must name a config key
    return damaged.compute_accuracy(trial) - intact.compute_accuracy(intact.load(directory))


@pytest.mark.parametrize("fault", damage.FAULTS)
def test_a_fault_gives_an_accurate_ranking_or_a_question(tmp_path, fault):
    assert min(compute_accuracy_change(tmp_path, fault, seed) for seed in range(1000, 1004)) > -0.02


@pytest.mark.parametrize("kind", damage.KINDS)
def test_clean_trials_raise_no_question_and_keep_their_records(tmp_path, kind):
    record_count = retained_count = 0
    for seed in range(1000, 1034):
        case = damage.simulate_clean_case(np.random.default_rng([seed, len(kind)]), kind)
        (trait,) = (case.wide if seed % 3 == 0 else case).load(tmp_path).traits.values()
        record_count, retained_count = (
            record_count + len(case.table),
            retained_count + trait.plots.sum(),
        )
    assert retained_count > 0.998 * record_count
