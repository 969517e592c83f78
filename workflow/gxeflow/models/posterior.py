"""`Posterior`: all that code outside a model's family may ask of a fitted model.

Shapes use m for the fitted environments, u for those without records, n for the panel's lines, p
for markers and k for the lines to predict. A target is a weighted sum over environments.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.models.auxiliary_traits import AuxiliaryTraits
from gxeflow.trial import Array, Indices, Mask, Records


class Prediction(NamedTuple):
    """(m, k) arrays for k lines. `sd` is the prediction error SD of `genomic`."""

    predicted: Array
    genomic: Array
    sd: Array


class Appraisal(NamedTuple):
    """Values and variances of k lines, for one target."""

    genomic: Array  # (m, k)
    errors: Array  # (k,), error variance of the target's genetic value, excluding the means
    variances: Array  # (k,), prior variance of that value
    explained: Array  # (k,), the part of the prior variance that the records explain


@dataclass(frozen=True, eq=False)
class EnvironmentCovariance:
    """The covariance of an average line's genetic values between environments, in trait units."""

    genomic: Array  # (m, m), of the values that the markers capture
    line_effects: Array | None = None  # (m, m), of those that they do not
    # The mean genetic correlation, if it is estimated better than `genomic` implies.
    mean_correlation: float | None = None

    @property
    def total(self) -> Array:
        return self.genomic if self.line_effects is None else self.genomic + self.line_effects


@dataclass(frozen=True, eq=False)
class LargeLoci:
    """The c large loci to report, over s candidate markers."""

    markers: Indices  # (s,)
    inclusion_probabilities: Array  # (c, s), of each locus at each marker
    effects: Array  # (c, s, m), of standardised markers, in units of `scale`
    scale: float  # the records' pooled SD


@dataclass(frozen=True, eq=False)
class TraitCorrelations:
    """(t, t) correlations between the traits of a joint fit, with the primary trait first."""

    genetic: Array  # between line means over environments
    residual: Array  # between errors in the same cell


@dataclass(frozen=True, eq=False)
class MarkerEffects:
    """Effects of the p standardised markers, with the error covariance cI + DᵀD − EᵀE."""

    mean: float  # of a line with the mean calls
    effects: Array  # (p,)
    prior: float  # c
    locus_errors: Array  # D, (d, p): of the large loci and the named markers
    explained: Array  # E, (e, p), in single precision


class Posterior(Protocol):
    """A model's state together with its panel. Subclass it to inherit the defaults.

    Only `means` and `predict_values` are required. Construction must be cheap: compute anything
    large on first use, and keep it, since it is freed with the posterior.
    """

    means: Array  # (m,), of the environments
    # Setting this requires `appraise_target` and `compute_error_covariance`.
    environment_covariance: EnvironmentCovariance | None = None
    unseen_weights: Array | None = None  # (u, m), of the fitted environments; None for equal ones
    large_loci: LargeLoci | None = None
    # Setting this requires `compute_shared_errors` and `compute_index_variances`.
    auxiliary_traits: AuxiliaryTraits | None = None
    trait_correlations: TraitCorrelations | None = None
    next_season: SeasonPosterior | None = None  # if the model separates years from locations

    def predict_values(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        """Predict at least the cells in the (m, k) `prediction_mask`."""

    def compute_levels(self) -> Array:
        """Return the (m,) values of one and the same average line, in each environment."""
        return self.means

    def predict_unseen(self, lines: Lines) -> Array | None:
        """Return (u, k) values in the environments without records; None for `unseen_weights`."""
        return None

    def predict_trend(self, lines: Lines, weights: Array) -> Array:
        """Return the (k,) part of the target's values that follows from the lines' cohorts."""
        return np.zeros(len(lines))

    def appraise_target(self, lines: Lines, weights: Array) -> Appraisal:
        """Return the values of `lines`, and the variances of the target with (m,) `weights`."""
        raise TypeError(f"{type(self).__name__} does not quantify its uncertainty")

    def compute_error_covariance(self, parts: list[Lines], weights: Array) -> Array:
        """Return the (k, k) covariance of the target's errors, for the k lines of all `parts`."""
        raise TypeError(f"{type(self).__name__} does not quantify its uncertainty")

    def compute_marker_effects(self, weights: Array) -> MarkerEffects | None:
        """Return the additive effects in the target with (m,) `weights`; None if unavailable."""
        return None

    def compute_shared_errors(self, lines: Lines, prediction_mask: Mask) -> Array:
        """Return (m, k) covariances of genomic values with the errors of unobserved records."""
        return np.zeros(prediction_mask.shape)

    def compute_index_variances(
        self,
        lines: Lines,
        weights: Array,
        trait_weight: float,
        auxiliary_weights: Mapping[str, float],
    ) -> tuple[Array, Array]:
        """Return (1 + t, k) error variances and (1 + t,) genetic variances of an index of t traits.

        Row 0 is of the index, and the others are of its terms. `weights` is (m,), by environment;
        `trait_weight` and `auxiliary_weights` are index weights per trait unit.
        """
        raise TypeError(f"{type(self).__name__} has no auxiliary traits")

    def restore_records(self) -> Records | None:
        """Return the (m, n) training records in trait units; None if the state lacks them."""
        return None


class SeasonPosterior(Posterior, Protocol):
    """A posterior in which each environment stands for its site in a coming, average season."""

    def compute_season_variances(self, lines: Lines, weights: Array) -> Array:
        """Return the (k,) variances that one season's interactions add to the target's errors."""

    def estimate_contrasts(self, contrasts: Array, weights: Array) -> tuple[Array, Array]:
        """Return the (c,) target values of (c, n) `contrasts` of lines, and their error covariance.

        The trend's slope is not shrunk, so that a gain is estimated without bias.
        """
