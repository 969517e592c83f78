"""A list's target as an affine function of the environments' values.

An environment that separates the lines poorly has a reduced weight, which alone would also move
the list's level towards that of the others. So the weighted mean, which decides the order of the
lines, is mapped to the level that the target has with full shares.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.target_weights import compute_target_weights, split_weights_by_location
from gxeflow.selection.targets import average_environments
from gxeflow.trial import Array
from gxeflow.trial.scales import Scale

MIN_SLOPE = 0.02  # a positive slope keeps the order of the lines


@dataclass(frozen=True, eq=False)
class ListTarget:
    weights: Array  # (m,); their sum differs from 1 only for a bounded trait with reduced shares
    offset: float = 0.0
    scale: Scale | None = None
    # For next season, the same target at each of its locations, if there are several.
    locations: Mapping[str, ListTarget] = field(default_factory=dict)

    def combine_environments(self, values: Array) -> Array:
        """Return the target's values from the (m, ...) `values` on the trait's own scale."""
        return self.add_offset(average_environments(values, self.weights))

    def add_offset(self, weighted_sums: Array) -> Array:
        values = weighted_sums + self.offset
        return np.clip(values, self.scale.minimum, self.scale.maximum) if self.scale else values


def build_list_target(model: SavedModel, user_weights: dict[str, float]) -> ListTarget:
    """Return the target for the horizon that `model` is set to."""
    weights = compute_target_weights(model, user_weights)
    full_weights = compute_target_weights(replace(model, target_shares=[]), user_weights)
    has_reduced_shares = not np.allclose(weights, full_weights, rtol=1e-12, equal_nan=True)
    values = _predict_reference_values(model) if has_reduced_shares else None

    def calibrate_weights(weights: Array, full_weights: Array) -> ListTarget:
        if values is None:
            return ListTarget(weights)
        reduced, full = (average_environments(values, w) for w in (weights, full_weights))
        slope = _estimate_slope(reduced, full, model.fitted.scale)
        offset = float(full.mean() - slope * reduced.mean())
        return ListTarget(slope * weights, offset, model.fitted.scale)

    full_by_location = split_weights_by_location(model, full_weights)
    locations = {
        name: calibrate_weights(location_weights, full_by_location[name])
        for name, location_weights in split_weights_by_location(model, weights).items()
        if model.fitted.for_next_season
    }
    return replace(calibrate_weights(weights, full_weights), locations=locations)


def _predict_reference_values(model: SavedModel) -> Array:
    """Return (m, k) values of the tested lines; for a linear trait, of an average line."""
    if model.fitted.scale is None:
        return model.levels[:, None]
    lines = Lines(rows=np.flatnonzero(model.observed[:, model.panel.core].any(axis=0)))
    return model.fitted.restore_values(model.fitted.predict_genomic(lines))


def _estimate_slope(reduced: Array, full: Array, scale: Scale | None) -> float:
    """Regress the (k,) values with `full` shares on those with `reduced` ones.

    A bounded trait's differences depend on the level: they vanish in a trial without disease, but
    not in a noisy one. The slope is capped so that no value passes the nearer bound.
    """
    if scale is None or np.ptp(reduced) < 1e-9:
        return 1.0
    deviations, mean = reduced - reduced.mean(), reduced.mean()
    bound = scale.minimum if mean - scale.minimum < scale.maximum - mean else scale.maximum
    slope = float(deviations @ full / (deviations @ deviations))
    max_slope = float((full.mean() - bound) / (mean - bound))
    return max(min(slope, max_slope), MIN_SLOPE)
