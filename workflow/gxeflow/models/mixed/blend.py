"""`auto`: a weighted mean of several structures' A and B.

Each structure is cross-validated on the training records, holding out whole lines or single cells
to match the prediction task, or the last years if that task is a coming season. The weights are
the posterior mean of the stacking weights of those predictions.
"""

from contextlib import suppress

import numpy as np

from gxeflow.models.interface import CannotFitError
from gxeflow.models.mixed.leave_out import compute_holdout_errors, select_scored_lines
from gxeflow.models.mixed.likelihood import compute_covariance_errors
from gxeflow.models.mixed.parameterisation import Structure
from gxeflow.models.mixed.seasons.estimation import has_several_years
from gxeflow.models.mixed.seasons.forward import compute_forward_errors, list_test_years
from gxeflow.models.mixed.settings import MixedModelTask
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.base import Solver
from gxeflow.models.mixed.structures import (
    MANY_ENVIRONMENTS_THRESHOLD,
    MAX_ENVIRONMENTS,
    build_structure,
)
from gxeflow.reml.newton import Optimum
from gxeflow.trial import Array, Records

# `gxe` has `main` as a special case, and `diagonal` is `single` with one kernel for all.
SIMPLE_STRUCTURES = ("covariates", "gxe", "diagonal")
FEW_ENVIRONMENT_STRUCTURES = ("unstructured", "factor")
MANY_ENVIRONMENT_STRUCTURES = ("factor", "two_factors", "unstructured")
MAX_NESTED_ENVIRONMENTS = 80  # with more, `two_factors` is fitted only in place of `factor`
# With many environments, parameters can outnumber what the records determine. Below this mean
# record count, no structure with environment-specific parameters is fitted.
MIN_RECORDS_PER_ENVIRONMENT, MIN_RECORDS_PER_PARAMETER = 16, 4
SPARSE_TRIAL_STRUCTURES = ("covariates", "gxe")
# From this many records, and this median number of lines common to two environments, the simple
# structures get no weight and these two about half each, so cross-validation is skipped.
LARGE_TRIAL_RECORDS, LARGE_TRIAL_OVERLAP = 10_000, 200
LARGE_TRIAL_STRUCTURES = ("factor", "unstructured")
MAX_ERROR_DIRECTIONS = 24
# Tempers the likelihood, because the optimisms are estimates and a line's errors are correlated.
TEMPERING_EXPONENT = 0.5
DIRICHLET_CONCENTRATION = 3  # favours equal weights among supported structures
WEIGHT_SAMPLE_COUNT = 20_000
MIN_AKAIKE_WEIGHT, MAX_AIC_DEFICIT = 0.01, 30


def build_candidate_structures(records: Records, task: MixedModelTask) -> dict[str, Structure]:
    """Return the structures that `records` support. The kernel is chosen under the first."""
    structures = {}
    environment_count, record_count = len(records.values), records.observed.sum()
    has_many_environments = environment_count >= MANY_ENVIRONMENTS_THRESHOLD
    names: tuple[str, ...] = (
        *(MANY_ENVIRONMENT_STRUCTURES if has_many_environments else FEW_ENVIRONMENT_STRUCTURES),
        *SIMPLE_STRUCTURES,
    )
    if has_many_environments and record_count < MIN_RECORDS_PER_ENVIRONMENT * environment_count:
        names = SPARSE_TRIAL_STRUCTURES
    elif _is_large_trial(records, task):
        names = tuple(name for name in names if name in LARGE_TRIAL_STRUCTURES)
    if has_several_years(records, task):  # `seasons` has `gxe` as a special case
        names = ("seasons", *(name for name in names if name != "gxe"))
        if _is_large_trial(records, task):  # `seasons` already regularises `unstructured`
            names = tuple(name for name in names if name != "factor")
        if environment_count > MAX_ENVIRONMENTS["factor"]:  # `seasons` already has loadings
            names = tuple(name for name in names if name != "two_factors")
    for name in names:
        if (
            "factor" in structures
            and name == "two_factors"
            and environment_count > MAX_NESTED_ENVIRONMENTS
        ):
            continue
        with suppress(CannotFitError):
            structure = build_structure(name, records, task)
            if (
                not has_many_environments
                or name in ("seasons", *SPARSE_TRIAL_STRUCTURES)
                or record_count >= MIN_RECORDS_PER_PARAMETER * len(structure.start)
            ):
                structures[name] = structure
    return structures


def _is_large_trial(records: Records, task: MixedModelTask) -> bool:
    observed = 1.0 * records.observed
    if task.similarity is not None or len(observed) > MAX_ENVIRONMENTS["unstructured"]:
        return False
    return bool(
        observed.sum() >= LARGE_TRIAL_RECORDS
        and np.median(observed @ observed.T) >= LARGE_TRIAL_OVERLAP
    )


def is_whole_line_prediction(task: MixedModelTask) -> bool:
    """Whether whole lines are to be predicted, and not single cells."""
    question = task.settings.question
    return task.untested if question == "auto" else question == "untested"


class Blend:
    """Collects the structures' fits, and gives their weights."""

    def __init__(self, records: Records, task: MixedModelTask, structure_count: int) -> None:
        self.by_line = is_whole_line_prediction(task)
        self.years = np.zeros(0)
        if task.for_next_season and task.environment_table:
            self.years = task.environment_table.years[: len(records.values)]
        self.is_forward = bool(len(list_test_years(self.years)))
        self.has_equal_weights = structure_count == 1 or (
            _is_large_trial(records, task) and not self.is_forward
        )
        self.rows = select_scored_lines(records, task.duplicate_indices, task.seed)
        self.fits: list[tuple[Structure, Optimum]] = []
        self.scores: dict[int, tuple[Array, float]] = {}

    def add_fit(self, structure: Structure, optimum: Optimum, solution: Solution) -> None:
        """Record a structure's fit, and cross-validate it unless the likelihood rejects it."""
        self.fits.append((structure, optimum))
        # The likelihood measures how well single cells are predicted, but not whole lines.
        is_rejected = (
            not structure.is_penalised and _compute_akaike_scores(self.fits)[-1] < -MAX_AIC_DEFICIT
        )
        if not (self.has_equal_weights or self.is_forward) and (self.by_line or not is_rejected):
            errors = compute_covariance_errors(structure, optimum, MAX_ERROR_DIRECTIONS)
            self.scores[len(self.fits) - 1] = compute_holdout_errors(
                solution, self.rows, self.by_line, errors
            )

    def compute_weights(self, solver: Solver) -> Array:
        """Return the fits' weights. `solver` is theirs, conditioned on any loci."""
        if self.has_equal_weights:
            return np.full(len(self.fits), 1 / len(self.fits))
        if self.is_forward:
            covariances = np.array(
                [structure.compute_covariances(fit.parameters) for structure, fit in self.fits]
            )
            errors = compute_forward_errors(solver, self.years, covariances[0], covariances)
            concentrations = _compute_concentrations(self.fits)
            return compute_stacking_weights(errors, concentrations, np.zeros(len(errors)))
        errors, optimisms = map(np.array, zip(*self.scores.values(), strict=True))
        weights, scored = np.zeros(len(self.fits)), list(self.scores)
        weights[scored] = compute_stacking_weights(
            errors, _compute_concentrations(self.fits)[scored], optimisms
        )
        return weights


def _compute_akaike_scores(fits: list[tuple[Structure, Optimum]]) -> Array:
    """Return each fit's log-likelihood minus its parameter count, relative to the best."""
    scores = np.array([optimum.log_likelihood - len(optimum.parameters) for _, optimum in fits])
    return scores - scores.max()


def _compute_concentrations(fits: list[tuple[Structure, Optimum]]) -> Array:
    """Return the Dirichlet prior's parameters, reduced for simple structures with a poor AIC.

    The likelihood distinguishes genomic values from a line's residuals, which holdout errors
    cannot.
    """
    support = np.maximum(np.exp(_compute_akaike_scores(fits)), MIN_AKAIKE_WEIGHT)
    return (
        np.where([structure.is_penalised for structure, _ in fits], 1, support)
        * DIRICHLET_CONCENTRATION
    )


def compute_stacking_weights(errors: Array, concentrations: Array, optimisms: Array) -> Array:
    """Return the posterior mean of s weights that sum to 1, from s predictors' (s, N) `errors`.

    `concentrations` are the Dirichlet prior's parameters. `optimisms` are the downward biases of
    the sums of squared errors, from estimating A and B on the same records.
    """
    weight_samples = np.random.default_rng(0).dirichlet(concentrations, WEIGHT_SAMPLE_COUNT)
    losses = (weight_samples @ (errors @ errors.T) * weight_samples).sum(axis=1)
    losses += weight_samples @ optimisms + 1e-12
    likelihoods = (losses / losses.min()) ** (-TEMPERING_EXPONENT * errors.shape[1] / 2)
    return likelihoods @ weight_samples / likelihoods.sum()
