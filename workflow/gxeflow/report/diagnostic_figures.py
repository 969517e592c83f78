"""Figures of the fits' diagnostics. A function's docstring is its caption."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from gxeflow.config.names import make_natural_sort_key
from gxeflow.report.charts import plot_by_model
from gxeflow.report.results import Results
from gxeflow.report.style import COLOURS, add_legend, assign_styles, create_panels

# Curves fall steeply far from their peak; the figure shows the part near it.
MIN_RELATIVE_LOG_LIKELIHOOD = -25


def plot_likelihood(results: Results) -> Figure | None:
    """Restricted log-likelihood of all records against layers or bandwidth, relative to its peak.

    A marker shows the value chosen. Each partition makes its own choice from its training records.
    """
    table = results.read_table("diagnostics/likelihood")
    if table.empty:
        return None
    table = table.assign(alone=table["environment"] != "")
    table["curve"] = table["environment"].where(table["alone"], table["structure"])
    groups = table.groupby(["model", "alone"])
    titles = [
        f"{model}, {'single environments' if is_single else 'all environments'}"
        for model, is_single in groups.groups
    ]
    figure, axes = create_panels(titles, 2.2, 2, sharey=True)
    styles = assign_styles(table.sort_values("alone", kind="stable")["curve"])
    for axis, (_, group) in zip(axes, groups, strict=True):
        for name, curve in group.groupby("curve"):
            peak = [int(curve["from_best"].argmax())]
            axis.plot(
                curve["value"], curve["from_best"], markevery=peak, linewidth=1, **styles[name]
            )
        axis.set(
            xlabel=group["setting"].iloc[0].capitalize(),
            xscale="log",
            ylim=(MIN_RELATIVE_LOG_LIKELIHOOD, 1.5),
        )
        ticks = [
            tick
            for tick in (0.1, 0.3, 1, 2, 3, 5, 10, 20)
            if group["value"].min() <= tick <= group["value"].max()
        ]
        axis.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axis.xaxis.set_minor_locator(NullLocator())
        axis.grid()
    figure.supylabel("Log-likelihood from the peak", fontsize=9)
    add_legend(figure, styles)
    return figure


def plot_marker_effects(results: Results) -> Figure | None:
    """Markers' main effects per allele copy (posterior means), and BayesB's chances of inclusion.

    Markers are in map order where there is a map, with chromosomes in alternating colours.
    Each model's fullest structure is shown; `diagnostics/marker_effects.csv` has them all.
    """
    table = results.read_table("diagnostics/marker_effects")
    if table.empty:
        return None
    series = {}
    for title, rows in _select_fullest_fits(table).items():
        series[f"{title}: effect"] = rows, rows["effect"]
        if "inclusion" in rows and rows["inclusion"].notna().any():
            series[f"{title}: chance of inclusion"] = rows, rows["inclusion"]
    figure, axes = create_panels(list(series), 1.4, 1, sharex=True)
    for axis, (rows, values) in zip(axes, series.values(), strict=True):
        is_mapped = rows["position"].notna().all() and (rows["chromosome"] != "").all()
        positions = rows["position"] if is_mapped else pd.Series(np.arange(len(rows)), rows.index)
        start, ticks = 0.0, {}
        for index, name in enumerate(
            sorted(rows["chromosome"].unique(), key=make_natural_sort_key)
        ):
            is_on_chromosome = rows["chromosome"] == name
            x = start + positions[is_on_chromosome] - positions[is_on_chromosome].min()
            axis.plot(
                x,
                values[is_on_chromosome],
                ".",
                markersize=2.5,
                color=COLOURS[index % 2],
                rasterized=True,
            )
            ticks[name], start = (x.min() + x.max()) / 2, x.max()
        if "" not in ticks:
            tick_labels = list(ticks)[:: 1 + len(ticks) // 25]
            axis.set_xticks([ticks[name] for name in tick_labels], tick_labels)
    axes[-1].set_xlabel("Marker" if "" in ticks else "Chromosome")
    return figure


def plot_traces(results: Results) -> Figure | None:
    """Draws after burn-in from the fit on all records, a colour per chain.

    Chains that have converged overlap and show no trend. The prediction is the first record's.
    """
    table = results.read_table("diagnostics/traces")
    if table.empty:
        return None
    labels = {"var_error": "error variance", "prediction": "a prediction"}
    series = {
        f"{title}: {label}": (rows, column)
        for title, rows in _select_fullest_fits(table).items()
        for column, label in labels.items()
    }
    figure, axes = create_panels(list(series), 1.4, 2)
    for axis, (rows, column) in zip(axes, series.values(), strict=True):
        for (_, chain), colour in zip(rows.groupby("chain"), 2 * COLOURS, strict=False):
            axis.plot(chain["iteration"], chain[column], color=colour, linewidth=0.5, alpha=0.8)
    figure.supxlabel("Sweep", fontsize=9)
    return figure


def _select_fullest_fits(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return, by title, each model's rows for `gxe`, else `main`, else its first environment."""
    rows_by_title = {}
    for model, rows in table.groupby("model"):
        rows = rows[rows["structure"] == rows["structure"].min()]
        structure, environment = rows.iloc[0][["structure", "environment"]]
        title = ", ".join(filter(None, [model, structure, environment]))
        rows_by_title[title] = rows[rows["environment"] == environment]
    return rows_by_title


def plot_grid_search(results: Results) -> Figure | None:
    """Inner validation loss of each grid point, averaged over folds, in one partition's search.

    Lines follow a point through the rounds of successive halving; the chosen one is marked.
    `diagnostics/search.csv` has every score of every partition.
    """
    table = results.read_table("diagnostics/search")
    if table.empty:
        return None
    fits = _select_fullest_fits(table.merge(table.iloc[:1][["scheme", "partition"]]))
    figure, axes = create_panels(list(fits), 2.6)
    for axis, rows in zip(axes, fits.values(), strict=True):
        losses = rows.groupby(["chosen", "point", "round"])["loss"].mean().replace(np.inf, np.nan)
        for (is_chosen, _), curve in losses.groupby(["chosen", "point"]):
            style: dict = (
                {"color": COLOURS[5], "marker": "D"}
                if is_chosen
                else {"color": "0.6", "marker": "."}
            )
            axis.plot(
                curve.index.get_level_values("round"), curve, linewidth=0.7, markersize=4, **style
            )
        rounds = rows["round"].unique()
        axis.set(xlabel="Round", xticks=rounds, xlim=(0.7, rounds.max() + 0.3))
    axes[0].set_ylabel("Validation loss")
    return figure


def plot_heritabilities(results: Results) -> Figure | None:
    """Heritability of a record, from the fits on all records.

    Named environments are from `single`; the others are joint fits of all environments.
    """
    fits = results.read_table("fits").query("partition == ''")
    if "heritability" not in fits:
        return None
    fits = fits.dropna(subset="heritability")
    row_labels = fits["environment"].where(fits["environment"] != "", "(" + fits["structure"] + ")")
    table = fits.assign(series=fits["model"], model=row_labels, panel="")
    return plot_by_model(
        table, ["panel"], "heritability", None, "Heritability", series_column="series"
    )
