"""Alternates between fitting large loci at given A and B, and re-estimating A and B given them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gxeflow.kernels.lines import Lines
from gxeflow.kernels.linkage import impute_markers
from gxeflow.models.mixed.loci.effects import Loci
from gxeflow.models.mixed.loci.screening import (
    compute_marker_scores,
    estimate_log_bayes_factors,
    select_markers,
)
from gxeflow.models.mixed.loci.single_effects import (
    PREDICTION_INCLUSION_PRIOR,
    REPORTING_INCLUSION_PRIOR,
    Posterior,
    Prior,
    fit_single_effects,
)
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.base import Solver, flatten_stack
from gxeflow.progress import report_progress
from gxeflow.trial import Array


class LociSearchLimits(NamedTuple):
    max_loci: int
    max_markers: int  # evaluated exactly in the first round; later rounds add a third as many
    max_directions: int  # of effects across environments; the first is equal effects
    # A and B are refitted if the loci's values change by this fraction of the remaining variance.
    refit_threshold: float


# Large trials can detect more loci, and their predictions barely depend on refitting A.
DEFAULT_LIMITS = LociSearchLimits(10, 40, 5, 0.01)
LARGE_TRIAL_LIMITS = LociSearchLimits(20, 80, 8, 0.15)
LARGE_TRIAL_RECORDS, MAX_ROUNDS = 15_000, 6
# The prior on a locus's variance, as a fraction of the records', is a geometric grid from
# `MIN_SIGNAL_TO_NOISE` times its sampling variance to `MAX_LOCUS_VARIANCE`, with decaying weights.
MAX_LOCUS_VARIANCE = 0.4
MIN_SIGNAL_TO_NOISE = 6
VARIANCE_GRID_RATIO = 3
VARIANCE_PRIOR_DECAY = 0.8
MIN_INFORMATION_CORRECTION = 0.6  # of the approximate information; lower values overshoot
# Thresholds for proposing a locus that A has absorbed: its variance, and the inclusion probability
# above which the first locus needs no proposal.
MIN_ABSORBED_VARIANCE, CONFIDENT_PROBABILITY = 0.15, 0.9
CONTRAST_VARIANCE = 0.03  # of a nearly common effect between environments, relative to its mean's
# Below these inclusion probabilities, a marker is dropped and the search returns no loci.
MIN_MARKER_PROBABILITY, MIN_TOTAL_PROBABILITY = 0.002, 0.03


def find_loci(
    solution: Solution, refit: Callable[[Loci | None], Solution], has_common_effects: bool = False
) -> Loci | None:
    """Return the large loci, or None if there are none.

    `refit` re-estimates A and B given loci. Its last call gets approximately the returned loci.
    `has_common_effects` gives a locus the same standardised effect in every environment.
    """
    search, loci = _LociSearch(solution, has_common_effects), None
    panel = solution.solver.kernel.panel
    tested = Lines(rows=np.flatnonzero(solution.solver.records.observed.any(axis=0)))
    previous_values = 0
    for _ in range(MAX_ROUNDS):
        if (loci := search.update_loci(solution)) is None:
            if solution.solver.loci:
                refit(None)
            return None
        report_progress(f"large loci: about {loci.inclusion_probabilities.sum():.1f}")
        values = loci.truncate_errors(0).compute_values(panel, tested)[0]
        if (
            np.var(values - previous_values, axis=1).mean()
            < search.limits.refit_threshold * np.diag(solution.genetic + solution.residual).mean()
        ):
            break
        solution, previous_values = refit(loci), values
    return loci


class _LociSearch:
    def __init__(self, solution: Solution, has_common_effects: bool) -> None:
        self.panel = solution.solver.kernel.panel
        is_large_trial = solution.solver.records.observed.sum() > LARGE_TRIAL_RECORDS
        self.limits = LARGE_TRIAL_LIMITS if is_large_trial else DEFAULT_LIMITS
        self.environment_basis, self.patterns = _build_effect_basis(
            solution, 1 if has_common_effects else self.limits.max_directions
        )
        self.markers, self.multiplicities = np.zeros(0, np.intp), np.zeros(0)
        self.means = np.zeros((self.limits.max_loci, 0, self.environment_basis.shape[1]))

    def _compute_scores(self, weights: Array) -> Array:
        return compute_marker_scores(self.panel, self.environment_basis.T @ weights)

    def update_loci(self, solution: Solution) -> Loci | None:
        """Run one round. `solution` must be conditioned on the previous round's loci, if any."""
        solver = solution.solver
        weights = solver.transform_from_basis(solution.solved[0])
        genome_scores = self._compute_scores(weights)
        # At the REML estimates, the covariance of the scores approximates their mean information.
        mean_information = genome_scores.T @ genome_scores / len(genome_scores)
        scaled_basis = self.environment_basis
        prior = _build_prior(self.patterns, np.trace(mean_information))
        if not solver.is_exact:  # calibrate the approximate Π against the exact scores
            approximate_scores = self._compute_scores(
                solution.apply_approximate_projection(solver.transformed_responses[:1])[0]
            )
            ratios = np.diag(mean_information) / np.maximum(
                (approximate_scores * genome_scores).mean(axis=0), 1e-300
            )
            scaled_basis = scaled_basis * np.sqrt(np.clip(ratios, MIN_INFORMATION_CORRECTION, 1))
        log_factors = estimate_log_bayes_factors(self.panel, genome_scores, mean_information, prior)
        new_marker_count = self.limits.max_markers // (3 if len(self.markers) else 1)
        new_markers, multiplicities = select_markers(
            self.panel, log_factors, self.markers, new_marker_count
        )
        markers = np.append(self.markers, new_markers)
        multiplicities = np.append(self.multiplicities, multiplicities)
        start = np.pad(self.means, ((0, 0), (0, len(new_markers)), (0, 0)))
        all_lines = Lines(rows=np.arange(self.panel.line_count))
        genotypes = impute_markers(self.panel, all_lines, markers)[0].T
        information = solution.compute_gram(scaled_basis, genotypes)
        scores = genotypes @ weights.T @ self.environment_basis + np.tensordot(
            information, start.sum(axis=0), 2
        )
        problem = scores, information, multiplicities / len(log_factors), prior
        posterior = fit_single_effects(*problem, PREDICTION_INCLUSION_PRIOR, start)
        reported = fit_single_effects(*problem, REPORTING_INCLUSION_PRIOR, 0 * start)
        if (
            not len(self.markers)
            and reported.inclusion_probabilities[0].sum() < CONFIDENT_PROBABILITY
        ):
            posterior = _propose_absorbed_locus(scores, information) or posterior
        probabilities = np.vstack(
            [posterior.inclusion_probabilities, reported.inclusion_probabilities]
        )
        retained = np.flatnonzero(probabilities.sum(axis=0) > MIN_MARKER_PROBABILITY)
        if posterior.inclusion_probabilities[:, retained].sum() < MIN_TOTAL_PROBABILITY:
            return None
        posterior, reported = posterior.select_markers(retained), reported.select_markers(retained)
        self.markers, self.multiplicities = markers[retained], multiplicities[retained]
        self.means = np.pad(
            posterior.means, ((0, len(start) - len(posterior.means)), (0, 0), (0, 0))
        )
        errors, error_weights = _decompose_posterior_errors(
            posterior, information[retained][:, :, retained]
        )
        effects, errors, reported_effects = (
            a @ self.environment_basis.T for a in (posterior.means, errors, reported.means)
        )
        loci = Loci(
            self.markers,
            effects,
            errors,
            error_weights,
            reported.inclusion_probabilities,
            reported_effects,
        )
        return loci.truncate_errors(Solver.max_locus_errors)


def _propose_absorbed_locus(scores: Array, information: Array) -> Posterior | None:
    """Return the strongest marker's unshrunk effect as a posterior, if it is large enough.

    With few markers or segments, a large locus inflates A until its effect appears polygenic.
    Refitting A given the locus reveals it, and the next round drops it if it is spurious.
    """
    indices = np.arange(len(scores))
    covariances = np.linalg.pinv(information[indices, :, indices], 1e-6, hermitian=True)
    effects = np.matvec(covariances, scores)
    statistics = np.vecdot(effects, scores) - scores.shape[1]
    is_best = indices == statistics.argmax()
    if (
        statistics.max() < MIN_SIGNAL_TO_NOISE
        or (effects[is_best] ** 2).sum() < MIN_ABSORBED_VARIANCE
    ):
        return None
    second_moments = (covariances + effects[:, :, None] * effects[:, None]) * is_best[:, None, None]
    return Posterior(1.0 * is_best[None], (effects * is_best[:, None])[None], second_moments)


def _build_prior(patterns: Array, information: float) -> Prior:
    min_variance = min(
        MIN_SIGNAL_TO_NOISE / max(information, 1e-9), MAX_LOCUS_VARIANCE / VARIANCE_GRID_RATIO
    )
    steps = np.arange(
        1 + round(np.log(MAX_LOCUS_VARIANCE / min_variance) / np.log(VARIANCE_GRID_RATIO))
    )
    weights = np.tile(VARIANCE_PRIOR_DECAY**steps, (len(patterns), 1))
    variances = np.geomspace(min_variance, MAX_LOCUS_VARIANCE, len(steps))
    return Prior(np.linalg.cholesky(patterns).astype(float), variances, weights / weights.sum())


def _build_effect_basis(solution: Solution, max_directions: int) -> tuple[Array, Array]:
    """Return an (m, d) basis over environments, and (k, d, d) covariance patterns of an effect.

    In one pattern the standardised effect is nearly equal in all environments. In the other it
    covaries as A does, restricted to the leading `max_directions` directions.
    """
    standard_deviations = solution.solver.records.compute_standard_deviations()
    environment_count, ones = len(standard_deviations), np.ones((len(standard_deviations), 1))
    values = (
        solution.genetic
        @ solution.solver.multiply_by_training_kernel(solution.solved[:1])[0]
        / standard_deviations[:, None]
    )
    values -= values.mean(axis=0)
    cross_products = values @ values.T
    # The shift puts equal effects last, however little the values differ.
    eigenvectors = np.linalg.eigh(
        cross_products - (1 + np.trace(cross_products)) * (ones @ ones.T)
    )[1]
    basis = np.hstack(
        [ones, np.sqrt(environment_count) * eigenvectors[:, :0:-1][:, : max_directions - 1]]
    )
    polygenic_pattern = (
        basis.T @ (solution.genetic / np.outer(standard_deviations, standard_deviations)) @ basis
    )
    contrast_count = len(polygenic_pattern) - 1
    contrast_variances = np.full(contrast_count, CONTRAST_VARIANCE / max(contrast_count, 1))
    contrast_pattern = np.diag(np.append(0, contrast_variances))
    common_pattern = contrast_pattern.copy()
    common_pattern[0, 0] = 1
    polygenic_pattern = (
        polygenic_pattern / max(np.trace(polygenic_pattern), 1e-12)
        + 3 * contrast_pattern
        + 0.01 * common_pattern
    )
    patterns = [common_pattern, polygenic_pattern][: 1 + (contrast_count > 0)]
    return standard_deviations[:, None] * basis, np.array(patterns)


def _decompose_posterior_errors(posterior: Posterior, information: Array) -> tuple[Array, Array]:
    """Return (r, s, d) independent errors of the summed effects, and their descending weights."""
    means = flatten_stack(posterior.means)
    eigenvalues, eigenvectors = np.linalg.eigh(
        block_diag(*posterior.second_moments) - means.T @ means
    )
    root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    weights, eigenvectors = np.linalg.eigh(root.T @ information.reshape(root.shape) @ root)
    errors = (root @ eigenvectors).T[::-1].reshape(-1, *posterior.means.shape[1:])
    return errors, np.maximum(weights[::-1], 0)
