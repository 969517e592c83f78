"""Converts the labels of the design columns into a layout's codes and coordinates."""

import re

import numpy as np
import pandas as pd

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.tables.columns import Labels
from gxeflow.data.tables.numbers import is_missing
from gxeflow.trial import Array

AXES = ("row", "column")
NUMBER_PATTERN = re.compile(r"-?\d+([.,]\d+)?")


def collect_labels(plots: Plots) -> pd.DataFrame:
    """Return each plot's environment, line and design labels, as sorted categoricals."""
    blank = Labels(np.zeros(len(plots.rows), np.intp), [""])
    design = {role: labels.select_rows(plots.rows) for role, labels in plots.design.items()}
    design = {
        role: labels.rename_levels(["" if is_missing(name) else name for name in labels.names])
        for role, labels in design.items()
    }
    columns = {"environment": plots.environments, "field": design.get("field", blank)}
    columns["line"] = plots.lines
    columns |= {role: design.get(role, blank) for role in ("replicate", "block", *AXES)}
    return pd.DataFrame({name: _to_categorical(labels) for name, labels in columns.items()})


def _to_categorical(labels: Labels) -> pd.Categorical:
    categorical = pd.Categorical.from_codes(labels.codes, labels.names)
    return categorical.reorder_categories(sorted(labels.names, key=make_natural_sort_key))


def build_layout(labels: pd.DataFrame) -> pd.DataFrame:
    """Return a layout as `gxeflow.field.layout` defines it, plus each plot's environment code."""
    layout = pd.DataFrame(
        {name: column.cat.codes.astype(np.intp) for name, column in labels.items()}
    )
    layout.loc[labels["block"] == "", "block"] = -1
    for axis in AXES:
        positions = pd.Series(_parse_positions(labels[axis].cat.categories.tolist())[layout[axis]])
        layout[axis] = positions.groupby(layout["environment"]).transform(_scale_to_plot_units)
    return layout


def _parse_positions(names: list[str]) -> Array:
    """Return the number in each label, such as `R12`, or NaN; if most have none, their ranks."""
    numbers = [
        float(match[0].replace(",", ".")) if match else np.nan
        for name in names
        for match in [NUMBER_PATTERN.fullmatch(name) or re.search(r"\d+(?=\D*$)", name)]
    ]
    if np.isnan(numbers).mean() <= 0.5:
        return np.array(numbers)
    order = {name: i for i, name in enumerate(sorted(names, key=lambda name: (len(name), name)))}
    return np.array([order[name] if name else np.nan for name in names], dtype=float)


def _scale_to_plot_units(positions: pd.Series) -> pd.Series:
    """Divide `positions` by their median step, since they may be in metres or multiples of ten."""
    steps = np.diff(np.unique(positions.dropna()))
    return positions / np.quantile(steps, 0.5, method="lower") if len(steps) else positions
