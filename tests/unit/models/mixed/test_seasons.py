"""The structure `seasons` against a dense oracle, in which next season is further environments."""

from dataclasses import replace

import numpy as np
import pytest

import gxeflow
from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.posterior import MixedModelPosterior
from gxeflow.models.mixed.seasons.terms import equalise_years
from gxeflow.models.mixed.seasons.trend import SLOPE
from gxeflow.trial import Records
from gxeflow.trial.tables import EnvironmentTable
from model_states import get_state, replace_state
from programmes import simulate_programme


def fit_small_programme(has_markers):
    """Three years at two locations under two treatments, of which one trial is missing."""
    programme = simulate_programme(1, year_count=3, new_count=16, retested_fraction=0.3)
    records = programme.records.query("not (year == 2016 and location == 'SiteA')")
    records = records.assign(
        treatment=np.where(records["location"].isin(["SiteA", "SiteB"]), "low", "high"),
        location=np.where(records["location"].isin(["SiteA", "SiteC"]), "North", "South"),
    )
    columns = {name: name for name in ("line", "location", "year", "treatment")}
    markers = {"markers": programme.markers} if has_markers else {}
    trial = gxeflow.load(phenotypes=records, columns=columns, **markers)
    return gxeflow.fit(trial, model="ak", structure="seasons", layers=1)


def solve_oracle(fit, slope_sd=None):
    """Return the values and error covariances of two targets, and the restricted log-likelihood.

    The targets are the mean over sites in an average year, and in one new year. Only the variances
    and the scales are taken from `fit`.
    """
    state, table = get_state(fit), fit.trial.environment_table
    seasons, trend, m = state.seasons, state.trend, len(table.years)
    kernel = state.kernel.build_kernel(fit._saved.panel).matrix
    n, sites = len(kernel), np.unique(table.sites, return_index=True)[1]
    is_site = table.sites[sites, None] == table.sites
    term_scales = {
        name: np.append(scales, is_site @ scales / is_site.sum(axis=1))
        for name, scales in zip(seasons.terms.names, seasons.terms.term_scales, strict=True)
    }
    products = {name: np.outer(scales, scales) for name, scales in term_scales.items()}
    location, treatment = (np.append(f, f[sites]) for f in (table.locations, table.treatments))
    year = np.append(table.years, np.full(len(sites), 2030))
    same_location, same_treatment, same_year = (
        f[:, None] == f for f in (location, treatment, year)
    )
    persistent_patterns = {
        "main": 1,
        "location": same_location,
        "treatment": same_treatment,
        "site": same_location & same_treatment,
    }
    patterns = persistent_patterns | {
        "year": same_year,
        "location_year": same_location & same_year,
        "environment": np.eye(len(year)),
    }
    assert sorted(seasons.terms.names) == sorted(patterns)
    variances = dict(zip(seasons.terms.names, seasons.variances.T.copy(), strict=True))
    variances["environment"][1] = seasons.trial_line_variance
    genetic, persistent = (
        sum(
            np.kron(pattern * products[name], a * kernel + c * np.eye(n))
            for name, pattern in selected.items()
            for a, c in [variances[name]]
        )
        for selected in (patterns, persistent_patterns)
    )
    first_years = fit.trial.line_table.first_years[:, None]
    cohorts = np.unique(first_years)
    design = [first_years, first_years == cohorts]
    if (relative_variances := state.kernel.relative_variances) is not None:
        # The gain is the integral over the years of an exponentially declining SD.
        sds = np.sqrt(relative_variances)
        design[0] = sds[:, None] / np.polyfit(first_years.ravel(), np.log(sds), 1)[0]
    prior_sds = np.where(
        trend.kinds == SLOPE, slope_sd or trend.standard_deviations, trend.standard_deviations
    )
    design = (np.hstack(design) - np.hstack(design).mean(axis=0)) * prior_sds
    link_design = trend.link_errors
    trend_covariance = np.kron(products["main"], design @ design.T)

    observed = np.flatnonzero(state.records.observed)
    y, x = state.records.values.ravel()[observed], np.eye(m)[observed // n]
    covariance = np.kron(state.covariances.genetic, kernel) + np.kron(
        state.covariances.residual, np.eye(n)
    )
    covariance = (covariance + trend_covariance[: m * n, : m * n])[np.ix_(observed, observed)]
    precision = np.linalg.inv(covariance)
    projection = precision - precision @ x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision)
    log_determinant = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(x.T @ precision @ x)[1]
    log_likelihood = -((len(y) - m) * np.log(2 * np.pi) + log_determinant + y @ projection @ y) / 2
    averaging = np.kron(np.append(np.zeros(m), np.full(len(sites), 1 / len(sites))), np.eye(n))
    cross = averaging @ (genetic + trend_covariance)[:, observed]
    # A new year's variance is forecast from these three years, and two at 0.35 of the main effects.
    a, c = 0.4 * (0.35 * variances["main"] - variances["year"])
    genetic = genetic + np.kron(same_year * products["year"], a * kernel + c * np.eye(n))
    link_covariance = term_scales["main"][m:].mean() ** 2 * link_design @ link_design.T
    errors = [
        averaging @ (prior + trend_covariance) @ averaging.T
        + link_covariance
        - cross @ projection @ cross.T
        for prior in (persistent, genetic)
    ]
    return state.scale * cross @ projection @ y, state.scale**2 * np.array(errors), log_likelihood


@pytest.mark.parametrize("has_markers", [True, False])
@pytest.mark.parametrize(
    ("solver", "tolerance"), [("dense", 1e-8), ("grid", 1e-8), ("iterative", 2e-3)]
)
def test_next_season_equals_the_dense_oracle(has_markers, solver, tolerance):
    fit = fit_small_programme(has_markers)
    seasons = get_state(fit).seasons
    replace_state(fit, solver_name=solver, seasons=replace(seasons, errors=seasons.errors[:0]))
    values, errors, log_likelihood = solve_oracle(fit)
    table = fit.rank().set_index("line").loc[list(fit.trial.lines)]
    differences = table["genomic"] - values
    np.testing.assert_allclose(differences, differences.mean(), rtol=0, atol=tolerance)
    expected_sds = np.sqrt(np.diagonal(errors, axis1=1, axis2=2))
    np.testing.assert_allclose(
        table[["sd", "sd_season"]].T,
        expected_sds,
        rtol=0,
        atol=10 * tolerance if solver == "iterative" else tolerance,
    )
    posterior = MixedModelPosterior(get_state(fit), fit._saved.panel)
    if solver != "iterative":
        assert posterior.solution.log_likelihood == pytest.approx(log_likelihood, abs=1e-8)
        sites = np.unique(fit.trial.environment_table.sites, return_inverse=True)[1]
        covariance = posterior.next_season.compute_error_covariance(
            [Lines(rows=np.arange(len(values)))], 1 / 4 / np.bincount(sites)[sites]
        )
        np.testing.assert_allclose(covariance, errors[0], rtol=0, atol=1e-8)


@pytest.mark.parametrize("has_markers", [True, False])
def test_gain_and_its_error_equal_the_dense_oracle(has_markers):
    fit = fit_small_programme(has_markers)
    values, errors, _ = solve_oracle(fit, slope_sd=3)
    years = fit.trial.line_table.first_years - fit.trial.line_table.first_years.mean()
    contrast, gain = years / (years @ years), fit.estimate_gain()
    assert gain.attrs["per_year"] == pytest.approx(contrast @ values, abs=1e-8)
    assert gain.attrs["se"] == pytest.approx(np.sqrt(contrast @ errors[0] @ contrast), abs=1e-8)
    assert gain["line_count"].tolist() == [19, 16, 16]


def test_estimation_errors_are_derivatives_of_the_values():
    fit = fit_small_programme(True)
    state = get_state(fit)
    seasons, lines = state.seasons, Lines(rows=np.arange(len(fit.trial.lines)))
    weights, direction = np.full(len(state.means), 1 / len(state.means)), seasons.errors[-1]

    def appraise_shifted(step, errors):
        changes = np.tensordot(
            step * direction, seasons.terms.build_patterns(seasons.terms.levels), 1
        )
        covariances = replace(
            state.covariances,
            genetic=state.covariances.genetic + changes[0],
            residual=state.covariances.residual + changes[1],
            line_effects=state.covariances.line_effects + changes[1],
        )
        shifted = replace(seasons, variances=seasons.variances + step * direction, errors=errors)
        posterior = MixedModelPosterior(
            replace(state, covariances=covariances, seasons=shifted), fit._saved.panel
        )
        return posterior.next_season.appraise_target(lines, weights)

    no_errors = seasons.errors[:0]
    forward, backward = (
        weights @ appraise_shifted(step, no_errors).genomic for step in (1e-5, -1e-5)
    )
    added = appraise_shifted(0, direction[None]).errors - appraise_shifted(0, no_errors).errors
    derivatives = (forward - backward) / 2e-5
    assert np.corrcoef(added, derivatives**2)[0, 1] > 0.95
    assert added.mean() == pytest.approx(2 * np.var(derivatives), rel=0.2)


@pytest.mark.parametrize("has_same_lines", [False, True])
@pytest.mark.parametrize("residual_sd", [1, 0.5])
def test_only_shared_lines_give_a_year_a_lower_scale(has_same_lines, residual_sd):
    rng, years = np.random.default_rng(0), np.repeat([2020.0, 2021.0], 4)
    line_values = rng.normal(size=(2, 400))[[0, 0 if has_same_lines else 1]] * [[1.5], [0.5]]
    residuals = rng.normal(size=(8, 400)) * np.repeat([[1], [residual_sd]], 4, axis=0)
    values = np.repeat(line_values, 4, axis=0) + residuals
    if not has_same_lines:
        values = np.hstack([np.where(years[:, None] == y, values, np.nan) for y in (2020, 2021)])
    records = Records(values, np.zeros(values.shape)).standardise_values()[0]
    table = EnvironmentTable(np.full(8, ""), years, np.full(8, ""))
    first, second = equalise_years(records, table).genetic_scales.reshape(2, 4).mean(axis=1)
    assert first / second == pytest.approx(3 if has_same_lines else 1, rel=0.25)


def test_a_candidate_shares_the_gains_error_with_its_relatives():
    programme = simulate_programme(2, year_count=3, new_count=32, location_count=2)
    trial = gxeflow.load(phenotypes=programme.records, markers=programme.markers)
    fit = gxeflow.fit(trial, model="gblup", structure="seasons")
    copies = programme.markers[-8:].add_prefix("copy of ", axis=0)
    table = fit.rank(candidates=copies).set_index("line")
    assert table["chance_top"].notna().all()
    originals = table.loc[programme.markers.index[-8:], "sd"]
    assert table.loc[copies.index, "sd"].mean() == pytest.approx(originals.mean(), rel=0.05)
