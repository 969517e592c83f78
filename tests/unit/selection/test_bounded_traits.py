"""Lists, limits, crosses and saved models of bounded traits, and environments' shares."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.errors import GxeflowError
from liabilities import BOUNDS, KINDS, simulate_disease

LOW = {"lower_is_better": ["disease"]}


def load_trial(simulation, **keys):
    return gxeflow.load(phenotypes=simulation.records, markers=simulation.markers, **keys)


def get_finding(table, code):
    return next(finding for finding in table.attrs["findings"] if finding["code"] == code)


@pytest.fixture(scope="module")
def simulation():
    return simulate_disease("percent", 0, line_count=80, environment_count=5)


@pytest.fixture(scope="module")
def fit(simulation):
    return gxeflow.fit(load_trial(simulation), model="ak", structure="auto")


@pytest.mark.parametrize("kind", KINDS)
def test_values_stay_within_the_bounds_and_follow_the_truth(kind):
    simulation = simulate_disease(kind, 1, line_count=80, environment_count=4)
    fit = gxeflow.fit(load_trial(simulation), model="gblup", structure="auto")
    ranking, (minimum, maximum) = fit.rank(**LOW).set_index("line"), BOUNDS[kind]
    values = ranking.filter(regex="^(genomic|lower|upper|high_pressure)")
    assert values.stack().between(minimum, maximum).all()
    assert fit.predict()["predicted"].between(minimum, maximum).all()
    assert ranking["genomic"].between(ranking["lower"], ranking["upper"]).all()
    assert ranking["genomic"].is_unique
    assert ranking["genomic"].corr(simulation.truth.mean(axis=1)) > 0.65


def test_predictions_have_each_environments_mean_record(simulation, fit):
    predicted = fit.predict().groupby("environment")["genomic"].mean()
    observed = simulation.records.groupby("environment")["disease"].mean()[predicted.index]
    assert predicted.to_numpy() == pytest.approx(observed.to_numpy(), rel=0.05, abs=0.1)


def test_the_note_on_large_loci_names_its_trait(fit):
    (note,) = (note for note in fit.rank().attrs["notes"] if "arge loci" in note)
    assert note.startswith("For disease: ")


def test_a_limit_can_use_the_value_under_high_pressure(simulation, fit):
    ranking, epidemic = fit.rank(**LOW).set_index("line"), simulation.truth.iloc[:, -1]
    assert ranking["high_pressure"].corr(epidemic) > 0.8
    assert ranking["high_pressure"].mean() == pytest.approx(epidemic.mean(), rel=0.1)
    limited = fit.rank(**LOW, limits={"disease": {"max": 50, "pressure": "high"}}).set_index("line")
    is_culled = limited["culled"] == "disease over 50 under high pressure"
    assert is_culled.equals(limited["high_pressure"] > 50)
    assert is_culled.any()
    assert (limited["genomic"] < 50).all()


def test_new_bounds_keep_a_saved_limits_pressure(fit, tmp_path):
    fit.save(tmp_path / "model.npz", **LOW, limits={"disease": {"max": 30, "pressure": "high"}})
    ranking = gxeflow.load_model(tmp_path / "model.npz").rank(limits={"disease": {"max": 50}})
    assert (ranking["culled"] != "").equals(ranking["high_pressure"] > 50)


@pytest.mark.parametrize("slip", [0, 11, 12, 55])
def test_one_mistyped_score_is_set_aside(slip):
    simulation = simulate_disease("score", 2, line_count=80, environment_count=4)
    simulation.records.loc[300, "disease"] = slip
    trial = load_trial(simulation)
    assert set(trial.quality["scale"]) == {"1 to 9"}
    assert [f.values["value"] for f in trial.findings if f.code == "record_outside_scale"] == [slip]
    assert any("1 plot outside the trait's scale" in note for note in trial.notes)


def test_a_selection_names_its_bounded_traits_in_one_note(simulation):
    records = simulation.records.assign(lodging=100 - simulation.records["disease"])
    trial = gxeflow.load(phenotypes=records, traits=["disease", "lodging"])
    result = gxeflow.select_lines(trial, ranking={"model": "gblup"})
    (note,) = (note for note in result.notes if "as bounded" in note)
    assert "2 traits as bounded: disease (percent); lodging (percent)" in note


def test_the_defaults_values_in_an_epidemic_are_calibrated():
    slopes = []
    for seed in range(4):
        simulation = simulate_disease("percent", seed, line_count=100, replicate_count=3)
        ranking = gxeflow.fit(load_trial(simulation), model="ak", structure="auto").rank(**LOW)
        truth = simulation.truth.iloc[:, -1][ranking["line"]]
        slopes.append(np.polyfit(ranking["high_pressure"], truth, 1)[0])
    assert np.mean(slopes) == pytest.approx(1, abs=0.1)


def test_high_pressure_is_the_low_end_of_a_health_score(simulation):
    records = simulation.records.assign(disease=100 - simulation.records["disease"])
    trial = load_trial(simulation._replace(records=records))
    ranking = gxeflow.fit(trial, model="gblup", structure="auto").rank()
    assert ranking["high_pressure"].mean() == pytest.approx(
        100 - simulation.truth.iloc[:, -1].mean(), rel=0.1
    )


def test_the_papers_structures_transform_only_when_asked(simulation):
    rankings = [
        gxeflow.fit(load_trial(simulation, **keys), model="gblup", structure="gxe").rank()
        for keys in ({}, {"scales": {"disease": "linear"}}, {"scales": {"disease": "percent"}})
    ]
    assert ["lower" in ranking for ranking in rankings] == [False, False, True]
    inferred, linear = (
        gxeflow.fit(
            load_trial(simulation, scales={"*": scale}), "disease", "gblup", "gxe"
        ).predict()
        for scale in ("auto", "linear")
    )
    pd.testing.assert_frame_equal(inferred, linear)


def test_high_pressure_needs_a_bounded_fit(simulation):
    fit = gxeflow.fit(load_trial(simulation), model="gblup", structure="gxe")
    with pytest.raises(GxeflowError, match="was not fitted as a bounded trait"):
        fit.rank(limits={"disease": {"max": 50, "pressure": "high"}})


def test_a_saved_model_keeps_the_scale(simulation, fit, tmp_path):
    fit.save(tmp_path / "model.npz")
    saved = gxeflow.load_model(tmp_path / "model.npz")
    candidates = simulation.markers.iloc[:9].rename(index="new {}".format)
    pd.testing.assert_frame_equal(saved.rank(candidates, **LOW), fit.rank(candidates, **LOW))
    assert "high_pressure" in saved.rank()


def test_crosses_are_on_the_traits_own_scale(simulation):
    names = simulation.markers.columns
    positions = {"marker": names, "chromosome": 1, "position_cM": 5.0 * np.arange(len(names))}
    trial = load_trial(simulation, map=pd.DataFrame(positions))
    fit = gxeflow.fit(trial, model="gblup", structure="auto")
    values = fit.rank(**LOW).set_index("line")["genomic"]
    crosses = gxeflow.crosses(fit, parents=12, selected=0.001, **LOW)
    parent_means = (
        values[crosses["parent1"]].to_numpy() + values[crosses["parent2"]].to_numpy()
    ) / 2
    assert crosses["mean"].to_numpy() == pytest.approx(parent_means, rel=0.15)
    assert crosses["usefulness"].between(0, crosses["mean"], "left").all()
    assert (crosses["mean"] - 3.37 * crosses["sd"]).min() < 0  # as a linear scale would have it


def test_adjusted_plots_stay_within_the_bounds(simulation):
    records = pd.concat([simulation.records.assign(block=block) for block in (1, 2)])
    noise = np.random.default_rng(0).uniform(0.7, 1.3, len(records))
    records["disease"] = (records["disease"] * noise * records["block"]).round().clip(0, 100)
    plots = load_trial(simulation._replace(records=records)).plots
    assert plots["adjusted"].between(0, 100).all()
    block_means = plots.groupby("block")[["observed", "adjusted"]].mean()
    assert abs(block_means.diff().iloc[1, 1]) < 0.2 * block_means.diff().iloc[1, 0]


def test_an_environment_counts_by_how_well_it_separates_the_lines():
    rng = np.random.default_rng(5)
    loadings = {"a": 1, "b": 1, "c": 1, "d": 1, "wide": 5, "flat": 0, "noisy": 1}
    error_sds = {"wide": 2, "flat": 0.1, "noisy": 8}
    line_values = rng.normal(size=60)
    records = pd.DataFrame(
        {
            name: 100 + loading * line_values + rng.normal(0, error_sds.get(name, 0.8), 60)
            for name, loading in loadings.items()
        },
        pd.Index([f"L{index}" for index in range(60)], name="line"),
    )
    records = records.reset_index().melt("line", var_name="environment", value_name="yield")
    trial = gxeflow.load(phenotypes=records, units=dict.fromkeys(loadings, 1))
    ranking = gxeflow.fit(trial, model="ak", structure="auto").rank()
    shares = get_finding(ranking, "environments_count_less")["values"]["shares"]
    assert shares.keys() == {"flat", "noisy"}
    assert shares["noisy"] < 0.1
    assert shares["flat"] < 0.3
    assert any("less than an equal share: " in note for note in ranking.attrs["notes"])


def simulate_weak_trial(weak_kind, seed=3):
    """Three trials with disease, and `SiteA`, whose records barely show the lines' differences."""
    simulation = simulate_disease("percent", seed, line_count=80, environment_count=7)
    records = simulation.records.query("environment in ['SiteA', 'SiteE', 'SiteF', 'SiteG']").copy()
    truth, rng = simulation.truth[records["environment"].unique()], np.random.default_rng(seed)
    values, level = {
        "traces": (1.0 * (rng.random(80) < 0.1), 0.1),
        "saturated": (100.0 - (rng.random(80) < 0.1), 99.9),
        "noise": (1.0 * rng.integers(20, 81, 80), 50),
    }[weak_kind]
    records.loc[records["environment"] == "SiteA", "disease"] = values
    simulation = simulation._replace(records=records, truth=truth.assign(SiteA=level))
    keys = {"real": [0, 1, 99, 100], "units": dict.fromkeys(truth.columns, 1)}
    return simulation, load_trial(simulation, scales={"disease": "percent"}, **keys)


@pytest.mark.parametrize("weak_kind", ["traces", "saturated", "noise"])
def test_a_weak_trial_counts_fully_in_the_level_and_less_in_the_order(weak_kind):
    simulation, trial = simulate_weak_trial(weak_kind)
    fit = gxeflow.fit(trial, model="ak", structure="auto")
    ranking = fit.rank(**LOW).set_index("line")
    shares = get_finding(ranking, "environments_count_less")["values"]["shares"]
    assert shares["SiteA"] < 0.6
    assert ranking["genomic"].mean() == pytest.approx(simulation.records["disease"].mean(), abs=0.3)
    assert ranking["genomic"].between(ranking["lower"], ranking["upper"]).all()
    truth = simulation.truth.mean(axis=1)[ranking.index]
    assert truth.between(ranking["lower"], ranking["upper"]).mean() > 0.85
    weighted = fit.rank(**LOW, weights=dict.fromkeys(trial.environments, 1.0) | shares)
    assert weighted["line"].tolist() == ranking.index.tolist()


@pytest.mark.parametrize("scale", ["percent", "linear"])
def test_crosses_and_checks_have_the_level_of_a_list_with_a_weak_trial(scale):
    simulation = simulate_weak_trial("traces")[0]
    records = simulation.records
    keys = {"real": [0, 1], "units": dict.fromkeys(records["environment"], 1)}
    trial = load_trial(simulation, scales={"disease": scale}, **keys)
    fit = gxeflow.fit(trial, model="gblup", structure="auto")
    ranking = fit.rank(checks=["L001"]).set_index("line")
    assert get_finding(ranking, "environments_count_less")["values"]["shares"]["SiteA"] < 0.7
    assert ranking.loc["L001", "vs_L001"] == pytest.approx(0)
    crosses = gxeflow.crosses(fit, parents=ranking.index[38:42].tolist())
    assert crosses["mean"].mean() == pytest.approx(ranking["genomic"][38:42].mean(), abs=1)
    assert ranking["genomic"].mean() == pytest.approx(records["disease"].mean(), abs=0.3)
