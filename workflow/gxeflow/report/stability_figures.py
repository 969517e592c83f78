"""The figure of lines' stability across environments. The function's docstring is its caption."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gxeflow.report.biplot_arrows import draw_labelled_arrows
from gxeflow.report.results import Results
from gxeflow.report.style import (
    STATUS_STYLES,
    attach_finding,
    create_panels,
    format_value_label,
    shorten_trait,
    truncate_name,
)
from gxeflow.selection.ranks import select_eligible_lines

MIN_BIPLOT_LOCATIONS = 3
TOP_LINE_MARKERS = "os^Dv*"
MAX_PLOTTED_LINES = 3000
MAX_NAME_LENGTH = 40


def plot_stability(results: Results) -> Figure | None:
    """Left: each tested line's value against its instability, the SD of its advantage across
    environments. Right: a GGE biplot of the same lines. One that lies far along an environment's
    arrow has a high value there, and environments whose arrows point the same way rank lines
    alike. For a coming season at three or more locations, the arrows are those locations."""
    table = results.read_ranking_table("ranking")
    if "instability" not in table or not table["instability"].max() > 1e-6 * table["genomic"].std():
        return None
    table = table[table["records"] > 0].dropna(subset="instability").reset_index(drop=True)
    values = table.filter(regex="^genomic_").dropna(axis=1).rename(columns=lambda n: n[8:])
    locations = table.filter(regex="^location_").dropna(axis=1).rename(columns=lambda n: n[9:])
    values = locations if locations.shape[1] >= MIN_BIPLOT_LOCATIONS else values
    is_plotted = (np.arange(len(table)) % (1 + len(table) // MAX_PLOTTED_LINES) == 0) | (
        np.arange(len(table)) < 20
    )
    biplot_title = "Biplot" + " (against an arrow is better)" * (results.direction < 0)
    figure, (left, right) = create_panels(["Level and stability", biplot_title], 3.7)
    scores, loadings, variance_fractions = _compute_biplot(values)
    top_lines = select_eligible_lines(table).head(len(TOP_LINE_MARKERS))
    names = [truncate_name(name, MAX_NAME_LENGTH) for name in top_lines["line"]]
    for axis, points in (left, table[["instability", "genomic"]].to_numpy()), (right, scores):
        axis.plot(*points[is_plotted].T, ".", color="#b0b6be", ms=4, mew=0, rasterized=True)
        handles = [
            axis.plot(*point, shape, color=STATUS_STYLES["tested"]["color"], mfc="white", ms=6)[0]
            for point, shape in zip(points[top_lines.index], TOP_LINE_MARKERS, strict=False)
        ]
    adjective = "best" if results.is_objective else "highest"
    if names:
        column_count = 3 if max(map(len, names)) <= MAX_NAME_LENGTH // 2 else 2
        title = f"The {adjective} lines"
        figure.legend(handles, names, loc="outside lower center", ncols=column_count, title=title)
    value_label = format_value_label(f"Value of {shorten_trait(results.trait)}", results.direction)
    left.set(xlabel="Instability (lower is steadier)", ylabel=value_label)
    draw_labelled_arrows(right, loadings, values.columns.tolist(), scores[is_plotted])
    right.set(
        xlabel=f"First axis ({variance_fractions[0]:.0%})",
        ylabel=f"Second axis ({variance_fractions[1]:.0%})",
    )
    if len(top_lines) < 2:
        return figure
    lines = top_lines.sort_values("instability")["line"]
    return attach_finding(
        figure,
        f"Of the {adjective} tested lines, {lines.iloc[0]} is the steadiest, and {lines.iloc[-1]} "
        "varies most between environments.",
    )


def _compute_biplot(values: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decompose the (n, m) `values` of lines by environments for a biplot.

    Return the (n, 2) scores, the (m, 2) loadings on the same scale, and each axis's fraction of the
    variance.
    """
    left, singular_values, right = np.linalg.svd(values - values.mean(), full_matrices=False)
    signs = np.where(right[:2].sum(axis=1) < 0, -1, 1)
    scores, arrows = (
        vectors[:, :2] * signs * np.sqrt(singular_values[:2]) for vectors in (left, right.T)
    )
    return (
        scores,
        arrows * np.abs(scores).max() / np.abs(arrows).max(),
        singular_values**2 / (singular_values**2).sum(),
    )
