"""The environment in which a bounded trait, such as a disease, was at its worst."""

from collections.abc import Iterator

import numpy as np

from gxeflow.config.ranking import ListConfig
from gxeflow.findings import Finding, make_finding
from gxeflow.selection.saved_model import SavedModel

PRESSURE_COLUMN = "high_pressure"
MIN_RELATIVE_LINE_COUNT = 0.25  # of the median environment's; fewer lines give an unreliable level


def find_highest_pressure(model: SavedModel, settings: ListConfig) -> int | None:
    """Return the index of the environment with the worst level; None for a linear fit."""
    if model.fitted.scale is None:
        return None
    line_counts, levels = model.observed.sum(axis=1), model.levels
    min_count = MIN_RELATIVE_LINE_COUNT * np.median(line_counts[line_counts > 0])
    severities = levels if _is_high_value_worse(model, settings) else -levels
    return int(np.nanargmax(np.where(line_counts >= min_count, severities, np.nan)))


def describe_scale(model: SavedModel, settings: ListConfig) -> Iterator[Finding]:
    if (index := find_highest_pressure(model, settings)) is not None:
        yield make_finding(
            "values_are_bounded",
            model.trait,
            environment=model.genotypes.environments[index],
            level=float(model.levels[index]),
        )


def _is_high_value_worse(model: SavedModel, settings: ListConfig) -> bool:
    """Take the direction from the settings, or else as away from the nearer bound."""
    scale, bounds = model.fitted.scale, settings.limits.get(model.trait, {})
    assert scale is not None
    if model.trait in settings.lower_is_better:
        return True
    if ("min" in bounds) != ("max" in bounds):
        return "max" in bounds
    return bool(np.nanmean(model.levels) < (scale.minimum + scale.maximum) / 2)
