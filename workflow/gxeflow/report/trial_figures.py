"""Figures of the records and genotypes. A function's docstring is its caption."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gxeflow.report.charts import plot_correlation_map, plot_heat_map
from gxeflow.report.results import Results
from gxeflow.report.style import COLOURS, attach_finding, create_panels, label_rows


def plot_phenotypes(results: Results) -> Figure:
    """Records in each environment: median, quartiles, and whiskers of 1.5 interquartile ranges."""
    names = results.environments
    values = results.read_table("records").groupby("environment")["observed"]
    figure, (axis,) = create_panels([""], 0.6 + (0.3 if len(names) <= 20 else 0.15) * len(names))
    axis.boxplot(
        [values.get_group(name) for name in names],
        positions=range(len(names)),
        orientation="horizontal",
        widths=0.6,
        patch_artist=True,
        boxprops={"facecolor": COLOURS[4]},
        medianprops={"color": "black"},
        flierprops={"markersize": 2.5},
    )
    label_rows(axis, names)
    axis.set(xlabel=results.trait, ylabel="Environment")
    axis.grid(axis="x")
    medians = values.median()
    return attach_finding(
        figure,
        f"The median runs from {medians.min():.4g} in {medians.idxmin()} to {medians.max():.4g} in "
        f"{medians.idxmax()}.",
    )


def plot_genotypes(results: Results) -> Figure | None:
    """Missing calls, allele frequencies and heterozygosity after quality control."""
    markers, lines = results.read_genotype_table("markers"), results.read_genotype_table("lines")
    if markers.empty:
        return None
    series = {
        "Missing calls per marker": (markers["missing"], "Markers"),
        "Minor allele frequency": (markers["maf"], "Markers"),
        "Missing calls per line": (lines["missing"], "Lines"),
        "Heterozygous calls per line": (lines["heterozygosity"], "Lines"),
    }
    figure, axes = create_panels(list(series), 1.6, 2)
    for axis, (fractions, unit) in zip(axes, series.values(), strict=True):
        axis.hist(fractions, bins=25, range=(0, max(fractions.max(), 0.05)), color=COLOURS[0])
        axis.xaxis.set_major_formatter(PercentFormatter(1))
        axis.set_ylabel(unit)
    return attach_finding(
        figure,
        f"{lines['missing'].mean():.1%} of calls are missing, and "
        f"{lines['heterozygosity'].mean():.1%} are heterozygous.",
    )


def plot_population(results: Results) -> Figure | None:
    """Left: the lines' first two principal components. Right: their kinship, relatives together.

    The map shows at most 300 lines.
    """
    if results.read_genotype_table("components").empty:
        return None
    lines, variance_fractions = (
        results.read_genotype_table("lines"),
        results.read_genotype_table("components")["share"],
    )
    kinship = results.read_genotype_table("kinship").drop(columns="line").to_numpy()
    figure, (left, right) = create_panels(["Principal components", "Kinship"], 3.1)
    left.plot(lines["pc1"], lines["pc2"], ".", color=COLOURS[0], alpha=0.5, mew=0, rasterized=True)
    left.set(
        xlabel=f"PC1 ({variance_fractions[0]:.1%})", ylabel=f"PC2 ({variance_fractions[1]:.1%})"
    )
    limit = np.quantile(np.abs(kinship), 0.995)
    # Without interpolation, a PDF holds one pixel per pair of lines and not an enlarged copy.
    image = right.imshow(kinship, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="none")
    figure.colorbar(image, shrink=0.8, extend="max")
    right.set(xticks=[], yticks=[], xlabel="Lines", ylabel="Lines")
    return attach_finding(
        figure,
        f"The two main axes hold {variance_fractions[0] + variance_fractions[1]:.0%} of the "
        "genetic differences between lines.",
    )


def plot_shared_lines(results: Results) -> Figure | None:
    """Lines that each pair of environments shares; the diagonal counts an environment's own."""
    names = results.environments
    if len(names) < 2:
        return None
    has_record = results.records.notna().to_numpy(dtype=float)
    shared_counts = has_record.T @ has_record
    if shared_counts.min() > 0.6 * shared_counts.max():
        return None  # all environments have nearly the same lines
    figure = plot_heat_map(shared_counts, names, "Lines in common", "{:.0f}", cmap="Blues", vmin=0)
    pair_counts = shared_counts[np.triu_indices(len(names), 1)]
    median_count = round(np.median(pair_counts))
    return attach_finding(
        figure,
        f"Two environments share {median_count:,} line{'s' * (median_count != 1)} as a rule, and "
        f"{pair_counts.min():,.0f} at the least.",
    )


def plot_correlations(results: Results) -> Figure | None:
    """Correlations between the records of environments that share at least ten lines."""
    if len(results.environments) < 2:
        return None
    values = results.records.corr(min_periods=10).to_numpy()
    return plot_correlation_map(values, results.environments, "Correlation")
