"""The large loci along the genome. The function's docstring is its caption."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gxeflow.config.names import make_natural_sort_key
from gxeflow.report.results import Results
from gxeflow.report.style import (
    COLOURS,
    FIGURE_WIDTH,
    attach_finding,
    format_value_label,
    label_columns,
    label_rows,
    shorten_trait,
)

MAX_PLOTTED_LOCI, MIN_TOP_PROBABILITY = 12, 0.5


def plot_large_loci(results: Results) -> Figure | None:
    """Large loci in the list's model. Above: where each lies, and the probability that it is real.

    A bar spans the markers that cannot be told apart. Below: what a copy of the counted allele adds
    in each environment, if the locus is real.
    """
    table = results.read_ranking_table("loci").head(MAX_PLOTTED_LOCI)
    if table.empty or table["probability"].max() < MIN_TOP_PROBABILITY:
        return None
    heights = 1.9, 0.9 + 0.22 * len(table)
    figure = Figure(figsize=(FIGURE_WIDTH, 0.5 + sum(heights)), layout="constrained")
    genome_axis, effects_axis = (
        subfigure.subplots()
        for subfigure in figure.subfigures(2, squeeze=False, height_ratios=heights).flat
    )
    _plot_locus_positions(genome_axis, table, results.read_genotype_table("markers"))
    effects = table.filter(regex="^effect_").rename(columns=lambda n: n.removeprefix("effect_"))
    limit = np.nanmax(effects.abs().to_numpy())
    image = effects_axis.imshow(effects, "PuOr", aspect="auto", vmin=-limit, vmax=limit)
    label = format_value_label(f"Effect on {shorten_trait(results.trait)}", results.direction, 20)
    effects_axis.figure.colorbar(image, label=label, aspect=4 + len(table))
    names = table["marker"] + table["allele"].map(lambda allele: allele and f" ({allele})")
    label_rows(effects_axis, [f"{number}. {name}" for number, name in enumerate(names, start=1)])
    label_columns(effects_axis, list(effects))
    effects_axis.spines[:].set_visible(False)
    top_locus = table.iloc[0]
    return attach_finding(
        figure,
        f"The surest locus is at {top_locus['marker']}, with a probability of "
        f"{top_locus['probability']:.2f}; it explains {top_locus['variance_share']:.0%} of a "
        "record's variance.",
    )


def _plot_locus_positions(axis: Axes, loci: pd.DataFrame, markers: pd.DataFrame) -> None:
    """Plot each locus's probability at its position. Unmapped markers follow the mapped ones."""
    markers = markers.astype({"marker": str}).set_index("marker")
    is_mapped = markers["position"].notna() & (markers["chromosome"] != "")
    chromosomes = markers["chromosome"].astype(str).where(is_mapped, "")
    spacing = (
        max(
            markers["position"][is_mapped].groupby(chromosomes).max().sum()
            / max(is_mapped.sum(), 1),
            0,
        )
        or 1
    )
    positions = markers["position"].where(is_mapped, spacing * (~is_mapped).cumsum())
    start, offsets, ticks = 0.0, {}, {}
    for index, name in enumerate(
        sorted(set(chromosomes), key=lambda n: (not n, make_natural_sort_key(n)))
    ):
        low, high = positions[chromosomes == name].agg(["min", "max"])
        end = start + max(high - low, spacing)
        offsets[name], ticks[name or "none"] = start - low, (start + end) / 2
        axis.axvspan(start, end, color="white" if index % 2 else "#eef0f3", linewidth=0)
        start = end
    for number, locus in enumerate(loci.itertuples(), start=1):
        offset = offsets[chromosomes[str(locus.marker)]]
        x, y = offset + positions[str(locus.marker)], locus.probability
        axis.vlines(x, 0, y, COLOURS[0], linewidth=0.8)
        axis.hlines(y, offset + locus.start, offset + locus.end, COLOURS[0], linewidth=2)
        axis.plot(x, y, "o", color=COLOURS[0], markersize=4)
        axis.annotate(str(number), (x, y), (0, 5), textcoords="offset points", ha="center")
    axis.set(xlim=(0, start), ylim=(0, 1.18), yticks=[0, 0.5, 1], ylabel="Probability")
    axis.set_xlabel(
        "Chromosome" if is_mapped.any() else "Markers in order of name (there is no map)"
    )
    tick_labels = list(ticks)[:: 1 + len(ticks) // 25] if is_mapped.any() else []
    axis.set_xticks([ticks[name] for name in tick_labels], tick_labels)
