"""A simulated programme has cohorts, retested lines, checks, genetic gain and interactions."""

import numpy as np
import pytest

import gxeflow
from gxeflow import GxeflowError
from gxeflow.config.dataset import SimulationConfig
from gxeflow.data.sources.simulate import simulate


def test_one_year_keeps_its_released_numbers():
    simulation = simulate(SimulationConfig(lines=20, markers=50, trend=0.5), seed=1)
    assert simulation.phenotypes["yield"].sum() == pytest.approx(969.3548)
    assert np.nansum(simulation.markers.iloc[:, 3:]) == 848


def test_cohorts_are_bred_from_the_best_earlier_lines():
    simulation = simulate(SimulationConfig(lines=303, markers=200, years=3, missing_cells=0), 1)
    records, truth = simulation.phenotypes, simulation.truth.groupby("line")
    assert records.groupby("year")["line"].nunique().tolist() == [103, 118, 118]
    checks = records[records["entry_type"] == "check"]
    assert checks.groupby("line").size().to_dict() == {"Check1": 12, "Check2": 12, "Check3": 12}
    first_years, values = truth["first_year"].first(), truth["expected"].mean()
    assert first_years.equals(records.groupby("line")["year"].min().rename("first_year"))
    assert (values.groupby(first_years).mean().diff().dropna() > 0.1).all()
    is_retested = records.groupby("line")["year"].nunique() > 1
    assert values[is_retested & (first_years == 2021)].mean() > 0.2


def test_interactions_have_the_stated_variances():
    design = SimulationConfig(lines=600, markers=50, years=6, environments=10, correlation=0.4)
    truths = [simulate(design, seed).truth.query("first_year == 2021") for seed in range(5)]
    tables = [truth.pivot_table("genetic", "line", ["location", "year"]) for truth in truths]
    values = tables[0]
    locations, years = (values.columns.get_level_values(level).to_numpy() for level in (0, 1))
    correlations = np.mean([table.corr() for table in tables], axis=0)
    is_same_location, is_same_year = locations[:, None] == locations, years[:, None] == years
    for mask, expected in [
        (~is_same_location & ~is_same_year, 0.4),
        (is_same_location & ~is_same_year, 0.58),
        (~is_same_location & is_same_year, 0.58),
    ]:
        assert correlations[mask].mean() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("keys", [{}, {"trend": 0.6}], ids=["means", "plots"])
def test_a_programme_loads_and_its_list_predicts_next_season(keys):
    design = {"lines": 120, "markers": 300, "environments": 3, "years": 3, **keys}
    trial, truth = (
        gxeflow.load(simulate=design, seed=1),
        simulate(SimulationConfig(**design), 1).truth,
    )
    assert set(trial.environments) == set(truth["environment"])
    ranking = gxeflow.fit(trial, model="gblup", structure="gxe", loci=0).rank().set_index("line")
    values = truth.groupby("line")["next_season"].mean()
    assert -ranking["rank"].corr(values) > 0.5


def test_a_cohort_needs_enough_lines():
    with pytest.raises(GxeflowError, match="20 `lines` for 3 `years`"):
        gxeflow.load(simulate={"lines": 20, "years": 3})
