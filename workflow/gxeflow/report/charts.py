"""Chart types that several of the report's figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gxeflow.config.names import make_natural_sort_key
from gxeflow.report.style import (
    add_legend,
    assign_structure_styles,
    assign_styles,
    attach_finding,
    create_panels,
    label_columns,
    label_rows,
)

INCHES_PER_CHARACTER = 0.07


def plot_heat_map(
    values: Any, names: Sequence[str], label: str, number_format: str, **colour_options: Any
) -> Figure:
    """Plot the (k, k) `values` of `names`, annotated with numbers if k is at most 20."""
    figure, (axis,) = create_panels([""], min(6.5, 1.6 + 0.3 * len(names)))
    image = axis.imshow(values, **colour_options)
    figure.colorbar(image, cax=axis.inset_axes((1.04, 0.05, 0.04, 0.9)), label=label)
    label_columns(axis, names)
    axis.set_yticks(axis.get_xticks(), [text.get_text() for text in axis.get_xticklabels()])
    axis.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if len(names) <= 20 else ():
        if not np.isnan(value):
            text_colour = "white" if sum(image.cmap(image.norm(value))[:3]) < 1.5 else "black"
            font_size = 8 if len(names) <= 10 else 5.5
            axis.text(
                column,
                row,
                number_format.format(value),
                ha="center",
                va="center",
                color=text_colour,
                size=font_size,
                in_layout=False,  # it lies inside the axes, so the layout need not measure it
            )
    return figure


def plot_correlation_map(values: Any, names: Sequence[str], label: str) -> Figure:
    """Plot the (k, k) correlations in clustered order; the finding names the extreme pairs."""
    from scipy.cluster.hierarchy import leaves_list, linkage  # slow to import

    pairs = np.triu_indices(len(names), 1)
    correlations = np.nan_to_num(values[pairs], nan=np.nan_to_num(np.nanmean(values)))
    order = leaves_list(linkage(np.maximum(1 - correlations, 0), "average", optimal_ordering=True))
    figure = plot_heat_map(
        values[np.ix_(order, order)],
        [names[i] for i in order],
        label,
        "{:.2f}",
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
    )
    highest_pair, lowest_pair = (
        f"{names[pairs[0][i]]} and {names[pairs[1][i]]}"
        for i in (correlations.argmax(), correlations.argmin())
    )
    if len(names) == 2:
        return attach_finding(figure, f"{highest_pair} correlate by {correlations[0]:.2f}.")
    return attach_finding(
        figure,
        f"{highest_pair} are the most alike ({correlations.max():.2f}), and {lowest_pair} the "
        f"least ({correlations.min():.2f}).",
    )


def plot_by_model(
    table: pd.DataFrame,
    panel_columns: list[str],
    value_column: str,
    error_column: str | None,
    label: str,
    series_column: str = "structure",
    use_bars: bool = False,
    mark_zero: bool = False,
) -> Figure | None:
    """Plot a panel per group of `panel_columns`, a row per model, and a dot or bar per series."""
    if table.empty:
        return None
    models = sorted(set(table["model"]), key=make_natural_sort_key)
    styles = (
        assign_structure_styles(table[series_column])
        if series_column == "structure"
        else assign_styles(sorted(set(table[series_column])))
    )
    groups = sorted(table.groupby(panel_columns, sort=False), key=lambda group: group[0][0])
    height = 0.7 + len(models) * (0.1 + 0.06 * min(len(styles), 4))
    titles = [": ".join(names) for names, _ in groups]
    figure, axes = create_panels(
        titles, height, 4, sharex=not use_bars and series_column == "structure", sharey=True
    )
    for axis, (_, group) in zip(axes, groups, strict=True):
        for index, (name, style) in enumerate(styles.items()):
            rows, width = group[group[series_column] == name], 0.75 / len(styles)
            positions = [
                models.index(model) + width * (index + 0.5) - 0.375 for model in rows["model"]
            ]
            errors = rows[error_column].fillna(0) if error_column else None
            if use_bars:
                axis.barh(
                    positions,
                    rows[value_column],
                    width,
                    xerr=errors,
                    color=style["color"],
                    error_kw={"lw": 0.6},
                )
            else:
                axis.errorbar(
                    rows[value_column],
                    positions,
                    xerr=errors,
                    ls="",
                    markersize=4,
                    linewidth=1,
                    **style,
                )
        for row in range(0, len(models), 2):
            axis.axhspan(row - 0.5, row + 0.5, color="#f4f5f7", zorder=0, linewidth=0)
        if mark_zero:
            axis.axvline(0, color="black", linewidth=0.8)
        label_rows(axis, models)
        axis.grid(axis="x")
    figure.supxlabel(label, fontsize=9)
    add_legend(
        figure,
        {name: style | ({"marker": "s"} if use_bars else {}) for name, style in styles.items()},
    )
    return figure


def plot_scheme_heat_maps(
    table: pd.DataFrame, environments: list[str], value_column: str, label: str, colour_map: str
) -> Figure:
    """Plot a heat map per scheme: a row per model and structure, a column per environment."""
    schemes = table.assign(row=table["model"] + ", " + table["structure"]).groupby("scheme")
    row_labels = sorted(set(schemes.obj["row"]))
    figure, axes = create_panels(list(schemes.groups), 0.9 + 0.16 * len(row_labels), 1, sharex=True)
    for axis, (_, group) in zip(axes, schemes, strict=True):
        values = group.pivot(index="row", columns="environment", values=value_column).reindex(
            row_labels, columns=environments
        )
        image = axis.imshow(
            values,
            colour_map,
            aspect="auto",
            vmin=table[value_column].min(),
            vmax=table[value_column].max(),
        )
        label_rows(axis, row_labels)
    label_columns(axes[-1], environments)
    label_length = max(len(label.get_text()) for label in axes[-1].get_xticklabels())
    figure.set_figheight(figure.get_figheight() + INCHES_PER_CHARACTER * label_length)
    figure.colorbar(image, ax=axes, label=label, aspect=30)
    return figure
