"""Figures of the ranked list and its model. A function's docstring is its caption."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gxeflow.config.registry import has_free_correlations
from gxeflow.report.charts import plot_correlation_map
from gxeflow.report.results import Results, select_shortlist
from gxeflow.report.style import (
    STATUS_STYLES,
    add_legend,
    attach_finding,
    create_panels,
    format_value_label,
    label_rows,
    shorten_trait,
    truncate_name,
)
from gxeflow.selection.ranks import select_eligible_lines

MIN_NOTABLE_CORRELATION = 0.2
MAX_NAME_LENGTH, MAX_LABEL_LENGTH = 40, 57  # of a line, and of a line with its rank


def plot_index_lines(results: Results) -> Figure | None:
    """The best lines by the index, the best without records, and the checks, each with its rank.

    Any bars are 95% intervals. The vertical line is the mean of the lines with records.
    """
    table = results.read_index_table("ranking")
    return _plot_shortlist(table, "Index", 1, (-np.inf, np.inf), "leads")


def plot_best_lines(results: Results) -> Figure | None:
    """The first lines of this trait's list, the first without records, and the checks, with ranks.

    Any bars are 95% intervals. The vertical line is the mean of the lines with records.
    """
    return _plot_shortlist(
        results.read_ranking_table("ranking"),
        f"Predicted value of {shorten_trait(results.trait)}",
        results.direction,
        results.bounds,
        "leads" if results.is_objective else "is highest",
    )


def _plot_shortlist(
    table: pd.DataFrame, value_label: str, direction: int, bounds: tuple[float, float], verb: str
) -> Figure | None:
    """Plot a list's first lines. `verb` says in the finding what the very first does."""
    if table.empty or (eligible_lines := select_eligible_lines(table)).empty:
        return None
    plotted_lines = select_shortlist(table)
    names = plotted_lines["line"].map(partial(truncate_name, max_length=MAX_NAME_LENGTH))
    is_eligible = plotted_lines["line"].isin(eligible_lines["line"])
    ranks = plotted_lines["rank"].astype(str).where(is_eligible, "outside limits")
    plotted_lines["label"] = names + " (" + ranks + ")"
    for column in table.filter(regex="^vs_(?!checks$)").dropna(axis=1):
        if (name := column[3:]) not in set(table["line"]):  # a check without genotypes
            value = table["genomic"].iloc[0] - table[column].iloc[0]
            plotted_lines.loc[len(plotted_lines), ["label", "status", "genomic"]] = (
                name,
                "check",
                value,
            )
    figure, (axis,) = create_panels([""], 0.8 + 0.16 * len(plotted_lines))
    styles = {
        name: style for name, style in STATUS_STYLES.items() if name in set(plotted_lines["status"])
    }
    for status, rows in plotted_lines.groupby("status"):
        margins = _compute_margins(rows, bounds)
        axis.errorbar(
            rows["genomic"], rows.index, xerr=margins, ls="", ms=4, lw=1, **styles[status]
        )
    axis.axvline(table["genomic"][table["records"] > 0].mean(), color="black", linewidth=0.8)
    label_rows(axis, plotted_lines["label"].tolist(), MAX_LABEL_LENGTH)
    horizon = ", in a coming season" * ("sd_season" in table)
    axis.set_xlabel(format_value_label(value_label + horizon, direction, 50))
    axis.grid(axis="x")
    add_legend(figure, styles)
    top_line = eligible_lines.iloc[0]
    differences = (eligible_lines["genomic"] - top_line["genomic"]).abs()
    tied_count = (
        int((differences < 1.96 * np.hypot(top_line["sd"], eligible_lines["sd"])).sum()) - 1
    )
    tie_clause = (
        f", but {tied_count:,} other{'s are' if tied_count > 1 else ' is'} within its margin of "
        "error"
    )
    limit_clause = " within the limits" * ("culled" in table)
    return attach_finding(
        figure, f"{top_line['line']} {verb}{limit_clause}{tie_clause * (tied_count > 0)}."
    )


def _compute_margins(rows: pd.DataFrame, bounds: tuple[float, float]) -> np.ndarray:
    """Return the (2, k) distances from each value to the ends of its interval, within `bounds`."""
    values, margins = rows["genomic"], 1.96 * rows["sd"]
    lower, upper = rows.get("lower", values - margins), rows.get("upper", values + margins)
    distances = [values - lower.clip(*bounds), upper.clip(*bounds) - values]
    return np.maximum(np.nan_to_num(distances), 0)


def plot_genetic_correlations(results: Results) -> Figure | None:
    """Genetic correlations between environments, with those that behave alike next to each other.

    Where a correlation is low, lines change places.
    """
    # Use the ranking's model if it estimates correlations, or else a compared structure that does.
    # `main` and `gxe` assume one correlation for all pairs, so they are never plotted.
    table = (
        results.read_ranking_table("genetic_correlations")
        if has_free_correlations(results.list_structure)
        else pd.DataFrame()
    )
    if (
        table.empty
        and not (diagnostics := results.read_table("diagnostics/genetic_correlations")).empty
    ):
        fits = (
            rows
            for (_, name), rows in diagnostics.groupby(["model", "structure"])
            if has_free_correlations(name)
        )
        table = next(fits, table)
    if table.empty:
        return None
    names = list(table["environment"].unique())
    return plot_correlation_map(
        table["correlation"].to_numpy().reshape(len(names), -1), names, "Genetic correlation"
    )


def plot_trait_correlations(results: Results) -> Figure | None:
    """Genetic correlations between traits, for lines' means over environments.

    A trait that correlates strongly with the ranked one, either way, helps to predict it.
    """
    table = results.read_ranking_table("trait_correlations")
    if table.empty:
        return None
    names = list(table["trait"].unique())
    values = table.pivot(index="trait", columns="other_trait", values="genetic_correlation")
    values = values.loc[names, names].to_numpy()
    labels = [shorten_trait(name) for name in names]
    closest_index = 1 + np.nan_to_num(np.abs(values[0, 1:])).argmax()
    finding = (
        f"{names[0]} goes most closely with {names[closest_index]} "
        f"({values[0, closest_index]:.2f})."
    )
    if not abs(values[0, closest_index]) >= MIN_NOTABLE_CORRELATION:
        finding = f"No other trait goes closely with {names[0]}."
    return attach_finding(plot_correlation_map(values, labels, "Genetic correlation"), finding)
