"""Errors of predicting the last years from those before, without estimating A and B again."""

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.base import Solver
from gxeflow.models.mixed.solvers.dispatch import choose_solver_for_refits, create_solver
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Array, Mask, Records

MIN_TRAINING_YEARS, MAX_TEST_YEARS = 2, 2


def list_test_years(years: Array) -> Array:
    """Return the last of the (m,) `years` that have enough years before them."""
    return np.unique(years[~np.isnan(years)])[MIN_TRAINING_YEARS:][-MAX_TEST_YEARS:]


def compute_forward_errors(
    solver: Solver, years: Array, season_covariances: Array, covariances: Array
) -> Array:
    """Return (s, N) errors of s structures: one per line and test year, in SDs of a record.

    `covariances` is (s, 2, m, m), with each structure's A and B. `season_covariances` is
    (2, m, m), under `seasons`, by which a test year is regressed on the years before.
    """
    return np.hstack(
        [
            _compute_year_errors(
                solver, years < year, years == year, season_covariances, covariances
            )
            for year in list_test_years(years)
        ]
    )


def _compute_year_errors(
    solver: Solver, is_training: Mask, is_test: Mask, season_covariances: Array, covariances: Array
) -> Array:
    """Return the (s, k) errors of the k lines in the test environments, averaged over those."""
    records, kernel, trend = solver.records, solver.kernel, solver.trend
    values = np.where(records.observed, solver.responses[0], np.nan)  # less the loci's values
    training_records = Records(values[is_training], records.noise[is_training])
    solver_name = choose_solver_for_refits(training_records, kernel, False)
    training_solver = create_solver(training_records, kernel, solver_name, "estimation")
    training_solver = training_solver.add_trend(trend and trend.select_environments(is_training))
    lines = Lines(rows=np.flatnonzero(records.observed[is_test].any(axis=0)))
    scales = records.compute_standard_deviations()
    weights = np.outer(scales[is_test], is_training[is_training] / scales[is_training].sum())
    coefficients = season_covariances[:, is_test][..., is_training] @ np.linalg.pinv(
        season_covariances[:, is_training][..., is_training], 1e-11, hermitian=True
    )
    errors = []
    for matrices in covariances[:, :, is_training][..., is_training]:
        targets = Targets(
            weights, weights, *(coefficients @ matrices), *np.zeros((2, len(weights)))
        )
        predictions = Solution(training_solver, *matrices).predict_deviations(lines, targets)
        differences = (values[is_test][:, lines.rows] - predictions) / scales[is_test, None]
        differences -= np.nanmean(differences, axis=1, keepdims=True)
        errors.append(
            np.nansum(differences, axis=0) / np.sqrt(np.isfinite(differences).sum(axis=0))
        )
    return np.array(errors)
