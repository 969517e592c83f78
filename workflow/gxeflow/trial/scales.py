"""The scale of a bounded trait, and the transformation that stabilises its variance."""

from dataclasses import dataclass

import numpy as np

from gxeflow.trial.arrays import Array

SCORE_MARGIN = 0.5


@dataclass(frozen=True)
class Scale:
    """A trait's bounds. Transformed values have the bounds 0 and `transformed_maximum`.

    The transformation is angular between two bounds, and the square root for a count.
    """

    kind: str  # percent, score, count or binary
    minimum: float
    maximum: float  # infinite for a count
    is_declared: bool = False  # whether it is from `scales`, and not inferred from the records

    @property
    def transformed_maximum(self) -> float:
        return np.inf if self.kind == "count" else 1.0

    @property
    def label(self) -> str:
        """The scale in words, as in `environments.csv`."""
        return f"{self.minimum:g} to {self.maximum:g}" if self.kind == "score" else self.kind

    @property
    def _margin(self) -> float:
        """The continuity correction: a lowest or highest score stands for an interval around it."""
        is_discrete = self.kind == "score" and self.maximum - self.minimum > 1
        return SCORE_MARGIN * is_discrete

    @property
    def _angles(self) -> tuple[float, float]:
        """The angle of the minimum, and that between the bounds."""
        extent = self.maximum - self.minimum + 2 * self._margin
        start = float(np.arcsin(np.sqrt(self._margin / extent)))
        return start, np.pi / 2 - 2 * start

    def transform_values(self, values: Array) -> Array:
        """Transform `values`, taking any beyond a bound as that bound."""
        distances = np.clip(values, self.minimum, self.maximum) - self.minimum
        if self.kind == "count":
            return np.sqrt(distances)
        fractions = (distances + self._margin) / (self.maximum - self.minimum + 2 * self._margin)
        start, span = self._angles
        return np.clip((np.arcsin(np.sqrt(fractions)) - start) / span, 0, 1)

    def restore_values(self, transformed: Array, dispersion: Array | float = 0) -> Array:
        """Return the expected record, given the expectation of its `transformed` value.

        With no `dispersion`, this inverts `transform_values`. Otherwise, transformed records vary
        around their expectation t: by `dispersion` × t for a count, and between two bounds as if
        that fraction of them lay at either bound.
        """
        transformed = np.clip(transformed, 0, self.transformed_maximum)
        if self.kind == "count":
            return self.minimum + transformed * (transformed + dispersion)
        start, span = self._angles
        fractions = (np.sin(start + span * transformed) ** 2 - np.sin(start) ** 2) / np.cos(
            2 * start
        )
        fractions = transformed if self.kind == "binary" else np.clip(fractions, 0, 1)
        fractions = fractions + dispersion * (transformed - fractions)
        return self.minimum + (self.maximum - self.minimum) * fractions

    def restore_adjusted_values(self, adjusted: Array, records: Array) -> Array:
        """Invert the transformation of `adjusted` plots. A record at a bound stays there."""
        is_at_bound = (records <= self.minimum) | (records >= self.maximum)
        return np.where(is_at_bound & ~np.isnan(adjusted), records, self.restore_values(adjusted))


# Marks the `Response` of a fit to untransformed records. It is no trait's scale.
LINEAR_SCALE = Scale("linear", -np.inf, np.inf)


def compute_sd_ratios(values: Array, other_values: Array, groups: list[np.ndarray]) -> Array:
    """Return, for each entry of `values`, its group's SD over that in `other_values`.

    This converts standard errors between scales. The derivative cannot, as it is zero at a bound.
    """
    ratios = np.ones(len(values))
    for rows in groups:
        if (other_sd := other_values[rows].std()) and (sd := values[rows].std()):
            ratios[rows] = sd / other_sd
    return ratios
