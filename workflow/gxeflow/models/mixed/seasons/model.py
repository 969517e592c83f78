"""The fitted structure `seasons`, and the targets that it defines beyond the fitted environments.

The model that is solved may blend this structure with others, or include auxiliary traits. A target
is then regressed on the fitted environments under `seasons`, and takes its covariances with the
records from that regression. Under `seasons` alone, this changes nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxeflow.models.mixed.seasons.terms import ENVIRONMENT, MAIN, Terms
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Array

# Years differ in how far they reorder lines, so a few years say little of the next, however many
# lines they had. The line × year variance is forecast as if this many further years had shown this
# ratio to the main effects' variance, which is typical of variety trials.
PRIOR_YEAR_COUNT, PRIOR_YEAR_RATIO = 2, 0.35


@dataclass(frozen=True, eq=False)
class SeasonModel:
    """The variances of T terms, on the standardised scale. Row 0 is of A, and row 1 of C."""

    terms: Terms
    variances: Array  # (2, T)
    errors: Array  # (q, 2, T), independent estimation errors; row 1 is of B
    # The variance of a line effect in one environment, as far as it is not plot error.
    trial_line_variance: float

    @cached_property
    def _patterns(self) -> Array:
        return self.terms.build_patterns(self.terms.levels)

    @cached_property
    def covariances(self) -> Array:
        """(2, m, m): A and C."""
        return np.tensordot(self.variances, self._patterns, 1)

    @cached_property
    def persistent_covariances(self) -> Array:
        """(2, m, m): the parts of A and C that recur from year to year."""
        return np.tensordot(self.variances * self.terms.is_persistent, self._patterns, 1)

    @cached_property
    def _precisions(self) -> Array:
        return np.linalg.pinv(self.covariances, 1e-11, hermitian=True)

    def compute_season_variances(self, weights: Array) -> Array:
        """Return the (2,) variances that one coming season adds to the target of (m,) `weights`."""
        variances = self.variances * ~self.terms.is_persistent
        for index in np.flatnonzero(self.terms.names == "year"):
            year_count = len(np.unique(self.terms.levels[index, : len(weights)]))
            prior_sum = PRIOR_YEAR_COUNT * PRIOR_YEAR_RATIO * self.variances[:, MAIN]
            variances[:, index] = (year_count * variances[:, index] + prior_sum) / (
                year_count + PRIOR_YEAR_COUNT
            )
        variances[1, ENVIRONMENT] = self.trial_line_variance
        return variances @ (self.terms.build_patterns(self.terms.future_levels) @ weights @ weights)

    def build_persistent_targets(self, weights: Array, solved_covariances: Array) -> Targets:
        """Return the values in an average year, summed over environments under (t, M) `weights`.

        `solved_covariances` is (2, M, M): A and C of the solved model.
        """
        fitted_weights = weights[:, : len(self.terms.scales)]
        covariances = fitted_weights @ self.persistent_covariances
        variances = np.vecdot(covariances, fitted_weights)
        return self._regress_targets(weights, covariances, variances, solved_covariances)

    def build_unseen_targets(self, solved_covariances: Array) -> Targets:
        """Return the values in the u environments without records, at their sites' mean scale."""
        weights, levels, m = self.site_weights, self.terms.levels, len(self.terms.scales)
        fitted_scales = self.terms.term_scales
        scales = fitted_scales @ weights.T
        patterns = levels[:, m:, None] == levels[:, None, :m]
        patterns = patterns * scales[:, :, None] * fitted_scales[:, None]
        return self._regress_targets(
            np.pad(weights, ((0, 0), (0, solved_covariances.shape[1] - m))),
            np.tensordot(self.variances, patterns, 1),
            self.variances @ scales**2,
            solved_covariances,
        )

    @cached_property
    def site_weights(self) -> Array:
        """(u, m) equal weights of the fitted environments at each unseen one's site, or of all."""
        sites, m = self.terms.future_levels[ENVIRONMENT], len(self.terms.scales)
        is_same_site = sites[m:, None] == sites[:m]
        is_same_site |= ~is_same_site.any(axis=1, keepdims=True)
        return is_same_site / is_same_site.sum(axis=1, keepdims=True)

    def compute_error_directions(self, weights: Array) -> tuple[Array, Array]:
        """Return `errors` as changes in A and B, (q, 2, M, M), and in persistent targets.

        The latter are (q, 2, t, M), for the targets with (t, M) `weights`.
        """
        m = len(self.terms.scales)
        padding = weights.shape[1] - m
        patterns = np.pad(self._patterns, ((0, 0), (0, padding), (0, padding)))
        return (
            np.tensordot(self.errors, patterns, 1),
            np.tensordot(self.errors * self.terms.is_persistent, weights @ patterns, 1),
        )

    def _regress_targets(
        self, weights: Array, covariances: Array, variances: Array, solved_covariances: Array
    ) -> Targets:
        """Transfer (2, t, m) `covariances` and (2, t) `variances` to the solved model."""
        m, coefficients = len(self.terms.scales), covariances @ self._precisions
        solved = coefficients @ solved_covariances[:, :m]
        variances = variances + np.vecdot(coefficients, solved[..., :m] - covariances)
        # A locus's effects are regressed likewise, but their common part is not shrunk.
        scales, locus_weights = self.terms.scales, np.zeros(weights.shape)
        mean_weights = self._precisions[0] @ scales / (scales @ self._precisions[0] @ scales)
        remainders = (weights[:, :m] - coefficients[0]) @ scales
        locus_weights[:, :m] = coefficients[0] + np.outer(remainders, mean_weights)
        return Targets(weights, locus_weights, *solved, *variances)
