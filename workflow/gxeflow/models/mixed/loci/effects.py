"""The posterior of the large loci's effects, and the genetic values that follow from it."""

from dataclasses import dataclass, replace

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.kernels.linkage import impute_markers
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Array, Indices


@dataclass(frozen=True, eq=False)
class Loci:
    """Effects of s standardised markers on standardised records, for l loci."""

    markers: Indices  # (s,)
    effects: Array  # (l, s, m), posterior means
    errors: Array  # (r, s, m), independent errors in the summed effects, the largest first
    error_weights: Array  # (r,), each error's weight in the likelihood
    # The c reported loci, fitted under a stricter inclusion prior.
    inclusion_probabilities: Array  # (c, s), of each locus at each marker
    reported_effects: Array  # (c, s, m), posterior mean effects

    def truncate_errors(self, max_count: int) -> Loci:
        """Keep the `max_count` largest errors, inflated to preserve the total weight."""
        inflation = np.sqrt(
            self.error_weights.sum() / max(self.error_weights[:max_count].sum(), 1e-300)
        )
        return replace(
            self,
            errors=self.errors[:max_count] * inflation,
            error_weights=self.error_weights[:max_count] * inflation**2,
        )

    @property
    def stacked_effects(self) -> Array:
        """(1 + r, s, m): the effects summed over loci, then the r errors in them."""
        return np.vstack([self.effects.sum(axis=0)[None], self.errors])

    def compute_values(self, panel: Panel, lines: Lines) -> Array:
        """Return (1 + r, m, k): the genetic values of `lines`, then the r errors in them."""
        return self.stacked_effects.mT @ impute_markers(panel, lines, self.markers)[0].T

    def compute_panel_values(self, panel: Panel) -> Array:
        """Return the (m, n) genetic values of all lines in `panel`."""
        return self.truncate_errors(0).compute_values(
            panel, Lines(rows=np.arange(panel.line_count))
        )[0]

    def pad_columns(self, column_count: int) -> Loci:
        """Pad the effects with zeros to `column_count` columns."""
        padding = (0, 0), (0, 0), (0, column_count - self.effects.shape[2])
        return replace(
            self,
            effects=np.pad(self.effects, padding),
            errors=np.pad(self.errors, padding),
            reported_effects=np.pad(self.reported_effects, padding),
        )

    def compute_covariance(self, panel: Panel) -> Array:
        """Return the expected (m, m) covariance of the loci's values among the panel's lines."""
        genotypes = impute_markers(panel, Lines(rows=np.arange(panel.line_count)), self.markers)[0]
        genotypes, effects = genotypes - genotypes.mean(axis=0, dtype=float), self.stacked_effects
        products = genotypes.T @ genotypes / len(genotypes) @ effects
        return np.tensordot(effects, products, ((0, 1), (0, 1)))

    def compute_missing_call_variances(self, panel: Panel, lines: Lines, targets: Array) -> Array:
        """Return the (t, k) variance of `targets` that is due to missing calls at the loci."""
        standard_deviations = np.sqrt(impute_markers(panel, lines, self.markers)[1])
        return ((np.abs(self.effects @ targets.T).mT @ standard_deviations.T) ** 2).sum(axis=0)
