"""Figures of predictive accuracy. A function's docstring is its caption."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gxeflow.config.names import LIST_MODEL
from gxeflow.report.charts import plot_by_model, plot_scheme_heat_maps
from gxeflow.report.results import Results
from gxeflow.report.style import (
    COLOURS,
    add_legend,
    assign_styles,
    attach_finding,
    create_panels,
    label_rows,
)

PEARSON_LABEL = "Correlation of predicted with observed"
# Beyond this many schemes × environments, panels become one heat map per scheme.
MAX_PANEL_COUNT = 12


def plot_accuracy(results: Results) -> Figure | None:
    """Accuracy within environments, averaged over them: mean and standard error.

    The standard errors allow for the overlap of partitions. Models that ran on only some
    partitions have a panel of their own.
    """
    table = results.overall
    if table.groupby(["model", "structure"]).ngroups < 2:
        return None
    figure = plot_by_model(table, ["scheme"], "pearson_mean", "pearson_se", PEARSON_LABEL)
    ranges = "; ".join(
        f"{_format_range(values)} under {name}"
        for name, values in table.groupby("scheme")["pearson_mean"]
    )
    finding = f"The methods' accuracies are {ranges}."
    if (table["model"] == LIST_MODEL).any():
        finding += f" The row {LIST_MODEL} is the list's model."
    return figure and attach_finding(figure, finding)


def _format_range(values: pd.Series) -> str:
    """Format the minimum and maximum of `values`, or one number if they round to the same."""
    return " to ".join(dict.fromkeys(f"{value:z.2f}" for value in (values.min(), values.max())))


def plot_accuracy_by_environment(results: Results) -> Figure | None:
    """Accuracy per environment, averaged over partitions; any error bars are standard errors."""
    table = results.by_environment
    if table.groupby(["scheme", "environment"]).ngroups > MAX_PANEL_COUNT:
        return plot_scheme_heat_maps(
            table, results.environments, "pearson_mean", "Accuracy", "viridis"
        )
    return plot_by_model(
        table, ["scheme", "environment"], "pearson_mean", "pearson_se", PEARSON_LABEL
    )


def plot_msep(results: Results) -> Figure | None:
    """Mean squared error of prediction per environment; any error bars are SDs over partitions."""
    table = results.by_environment
    groups = table.groupby(["scheme", "environment"])
    if groups.ngroups > MAX_PANEL_COUNT:
        table = table.assign(ratio=table["msep_mean"] / groups["msep_mean"].transform("min"))
        return plot_scheme_heat_maps(
            table, results.environments, "ratio", "MSEP over the lowest", "viridis_r"
        )
    return plot_by_model(
        table, ["scheme", "environment"], "msep_mean", "msep_sd", "MSEP", use_bars=True
    )


def plot_schemes(results: Results) -> Figure | None:
    """Each scheme's accuracies side by side; a box spans the environments' means."""
    table = results.by_environment.dropna(subset="pearson_mean")
    table = table[table["scheme"].isin(results.best["scheme"])]
    if table["scheme"].nunique() < 2 or len(results.environments) < 2:
        return None
    models, styles = sorted(set(table["model"])), assign_styles(sorted(set(table["scheme"])))
    structures = table.groupby("structure")
    figure, axes = create_panels(
        list(structures.groups), 0.7 + 0.17 * len(models) * len(styles), sharex=True, sharey=True
    )
    for axis, (_, group) in zip(axes, structures, strict=True):
        for (model, scheme), values in group.groupby(["model", "scheme"])["pearson_mean"]:
            width, colour = 0.8 / len(styles), styles[scheme]["color"]
            axis.boxplot(
                values,
                positions=[models.index(model) - 0.4 + width * (list(styles).index(scheme) + 0.5)],
                widths=0.85 * width,
                orientation="horizontal",
                patch_artist=True,
                manage_ticks=False,
                boxprops={"facecolor": colour, "linewidth": 0.6},
                medianprops={"color": "black"},
                flierprops={"markersize": 2.5, "markeredgecolor": colour},
            )
        label_rows(axis, models)
        axis.grid(axis="x")
    figure.supxlabel(PEARSON_LABEL, fontsize=9)
    add_legend(figure, {name: style | {"marker": "s"} for name, style in styles.items()})
    return figure


def plot_predicted_and_observed(results: Results) -> Figure | None:
    """Held-out records against their predictions by each scheme's most accurate model.

    Both are deviations from the environment's mean. On the line, they are equal.
    """
    best_models: pd.DataFrame = results.best
    if best_models.empty:
        return None
    titles = best_models["scheme"] + ": " + best_models["model"] + ", " + best_models["structure"]
    figure, axes = create_panels(list(titles), 2.9, sharex=True, sharey=True)
    means = results.read_table("records").groupby("environment")["observed"].mean()
    for index, axis in enumerate(axes):
        cells = results.read_table("predictions").merge(
            best_models.iloc[[index]][["scheme", "model", "structure"]]
        )
        centred = cells[["predicted", "observed"]].sub(cells["environment"].map(means), axis=0)
        alpha = float(np.clip(15 / np.sqrt(len(cells)), 0.03, 0.6))
        axis.plot(*centred.to_numpy().T, ".", color=COLOURS[0], alpha=alpha, mew=0, rasterized=True)
        axis.axline((0, 0), slope=1, color="black", linewidth=0.8)
        axis.set_xlabel("Predicted")
    figure.supylabel("Observed", fontsize=9)
    return figure
