"""Errors of records left out without refitting, against fits that really leave them out."""

import numpy as np
import pytest

import gxeflow
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Task
from gxeflow.models.mixed.leave_out import compute_holdout_errors, select_scored_lines
from gxeflow.models.mixed.likelihood import compute_covariance_errors, fit_covariances
from gxeflow.models.mixed.settings import MixedModelSettings
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.dispatch import create_solver
from gxeflow.models.mixed.structures import build_structure
from gxeflow.trial import Records
from helpers import draw_trial

GENETIC = 0.3 + 0.2 * np.eye(3)
RESIDUAL = 0.2 + np.diag([0.3, 0.4, 0.5])
TASK = Task("auto", MixedModelSettings(factors=1), 0)


def make_problem(lines, seed=0, named=()):
    genotypes = gxeflow.load(simulate={"lines": lines, "markers": 200, "missing_calls": 0})
    rng = np.random.default_rng(seed)
    trial = draw_trial(genotypes, GENETIC, RESIDUAL, ("ak", 2), rng, 0.2, 0.1)[0]
    panel = Panel(trial.markers.calls, fixed_marker_indices=np.array(named, dtype=int))
    return trial.traits["yield"].build_records().standardise_values()[0], Kernel(panel, "ak", 2)


def refit_holdout_errors(records, kernel, holdout_mask, get_covariances):
    training_records = Records(np.where(holdout_mask, np.nan, records.values), records.noise)
    solver = create_solver(training_records, kernel, "dense")
    lines = Lines(rows=np.arange(holdout_mask.shape[1]))
    solution = Solution(solver, *get_covariances(solver))
    predicted = solution.predict_values(lines, solution.build_targets(np.eye(len(holdout_mask))))
    predicted += solution.predict_residuals(lines, holdout_mask)
    return ((records.values - predicted) / records.compute_standard_deviations()[:, None])[
        holdout_mask
    ]


def iter_holdout_masks(records, rows, by_line):
    for row in rows:
        line = records.observed & (np.arange(records.values.shape[1]) == row)
        cells = (line & (np.arange(3) == e)[:, None] for e in np.flatnonzero(line[:, row]))
        yield from [line] if by_line else cells


@pytest.mark.parametrize("by_line", [False, True])
@pytest.mark.parametrize("solver", ["dense", "grid", "narrow", "iterative"])
def test_errors_equal_those_of_leaving_out(solver, by_line):
    records, kernel = make_problem(40, named=[3])
    rows = select_scored_lines(records, None, 0)[:8]
    solution = Solution(create_solver(records, kernel, solver), GENETIC, RESIDUAL)
    errors, optimism = compute_holdout_errors(solution, rows, by_line, np.zeros((0, 2, 3, 3)))
    expected = [
        refit_holdout_errors(records, kernel, holdout_mask, lambda _: (GENETIC, RESIDUAL))
        for holdout_mask in iter_holdout_masks(records, rows, by_line)
    ]
    np.testing.assert_allclose(errors, np.concatenate(expected), atol=2e-3)
    assert optimism == 0


@pytest.mark.parametrize("by_line", [False, True])
def test_the_optimism_matches_refitting(by_line):
    estimated_optimism = actual_optimism = 0
    for seed in range(3):
        records, kernel = make_problem(60, seed)
        structure = build_structure("unstructured", records, TASK)
        rows = select_scored_lines(records, None, 0)
        optimum, solution = fit_covariances(
            create_solver(records, kernel), structure, structure.start, 1e-6
        )
        errors, optimism = compute_holdout_errors(
            solution, rows, by_line, compute_covariance_errors(structure, optimum)
        )

        def refit_covariances(solver, structure=structure, start=optimum.parameters):
            return structure.compute_covariances(
                fit_covariances(solver, structure, start, 1e-3)[0].parameters
            )

        refitted = [
            refit_holdout_errors(records, kernel, mask, refit_covariances)
            for mask in iter_holdout_masks(records, rows, by_line)
        ]
        estimated_optimism += optimism
        actual_optimism += (np.concatenate(refitted) ** 2).sum() - errors @ errors
    assert 0.5 < estimated_optimism / actual_optimism < 1.6


def test_lines_with_a_near_duplicate_are_not_scored():
    records, _ = make_problem(40)
    tested = np.flatnonzero(records.observed.any(axis=0))
    duplicate_groups = np.arange(40)
    duplicate_groups[tested[1]] = tested[0]
    assert set(select_scored_lines(records, duplicate_groups, 0)) == set(tested[2:])


@pytest.mark.parametrize("name", ["gxe", "diagonal", "unstructured"])
def test_match_parameters_inverts_the_parameterisation(name):
    structure = build_structure(name, make_problem(40)[0], TASK)
    parameters = structure.start * np.linspace(0.8, 1.2, len(structure.start))
    np.testing.assert_allclose(
        structure.match_parameters(*structure.compute_unfloored_covariances(parameters)), parameters
    )
