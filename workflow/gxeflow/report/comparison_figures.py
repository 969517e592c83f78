"""Figures of differences between models and designs. A function's docstring is its caption."""

from matplotlib.figure import Figure

from gxeflow.config.names import LIST_MODEL
from gxeflow.report.charts import plot_by_model
from gxeflow.report.results import Results
from gxeflow.report.style import add_legend, assign_styles, create_panels


def plot_differences_from_best(results: Results) -> Figure | None:
    """Accuracy less that of each scheme's best, on the partitions that they share.

    A panel's intervals hold together with 95% confidence. Where one crosses zero, the difference
    may be noise. A model with a single partition has none.
    """
    table = results.against_best
    table = table.assign(margin=table["high"] - table["difference"])
    figure = plot_by_model(
        table, ["scheme"], "difference", "margin", "Difference in accuracy", mark_zero=True
    )
    # An interval from two partitions can be so wide that it would hide the rest.
    axis_limit = 1.5 * table["difference"].abs().max() + 0.1
    for axis in figure.axes if figure else ():
        left, right = axis.get_xlim()
        axis.set_xlim(max(left, -axis_limit), min(right, axis_limit / 2))
    return figure


def plot_gains(results: Results) -> Figure | None:
    """Percentage gains in mean accuracy of one structure over another, and of one scheme."""
    table = results.read_table("contrasts").dropna(subset="gain_percent")
    table = table[table["contrast"].isin(["structures", "schemes"])]
    if table.empty:
        return None
    table[["model", "series"]] = table["within"].str.rsplit(", ", n=1, expand=True)
    table["panel"] = table["first"] + " over " + table["second"]
    return plot_by_model(
        table, ["panel"], "gain_percent", None, "Gain (%)", series_column="series", mark_zero=True
    )


def plot_network_gains(results: Results) -> Figure | None:
    """Each network's gain in accuracy over the traditional models' mean, on the same partitions.

    Those are whichever of GBLUP, BRR, BayesA and BayesB were run.
    """
    table = results.read_table("contrasts").query("contrast == 'network against traditional'")
    if table.empty:
        return None
    table[["scheme", "structure"]] = table["within"].str.rsplit(", ", n=1, expand=True)
    return plot_by_model(
        table.assign(model=table["first"]),
        ["scheme"],
        "gain_percent",
        None,
        "Gain (%)",
        mark_zero=True,
    )


def plot_network_pairs(results: Results) -> Figure | None:
    """One network against another: a point per environment, scheme and structure.

    The p-value is that of a t test paired over those points.
    """
    pairs = results.read_table("contrasts").query("contrast == 'networks' and pairs > 1")
    if pairs.empty:
        return None
    point_keys = ["scheme", "structure", "environment"]
    accuracy = results.read_table("accuracy")
    accuracies = accuracy[accuracy["model"] != LIST_MODEL].pivot(
        index=[*point_keys, "partition"], columns="model", values="pearson"
    )
    figure, axes = create_panels(
        [f"p = {p:.2g}" for p in pairs["p"]], 3.2 if len(pairs) < 3 else 2.3
    )
    styles = assign_styles(
        sorted(f"{scheme}, {structure}" for scheme, structure, *_ in accuracies.index)
    )
    for axis, pair in zip(axes, pairs.itertuples(), strict=True):
        points = accuracies[[pair.second, pair.first]].dropna().groupby(point_keys).mean()
        for design, design_points in points.groupby(point_keys[:2]):
            axis.plot(
                *design_points.to_numpy().T, linestyle="", markersize=4, **styles[", ".join(design)]
            )
        limits = points.min(axis=None), points.max(axis=None)
        axis.plot(limits, limits, color="black", linewidth=0.8)
        axis.set(
            xlabel=f"Accuracy of {pair.second}", ylabel=f"Accuracy of {pair.first}", box_aspect=1
        )
    add_legend(figure, styles)
    return figure


def plot_time_per_fit(results: Results) -> Figure | None:
    """Median seconds to fit one partition, with any search, and summed over environments."""
    fits = results.read_table("fits").query("partition != ''").dropna(subset="seconds")
    seconds = fits.groupby(["model", "structure", "scheme", "partition"])["seconds"].sum()
    table = (
        seconds.groupby(["model", "structure"])
        .median()
        .clip(lower=1e-4)
        .reset_index()
        .assign(panel="")
    )
    figure = plot_by_model(table, ["panel"], "seconds", None, "Seconds")
    if figure:
        figure.axes[0].set_xscale("log")
        figure.axes[0].xaxis.set_major_formatter("{x:g}")
        figure.axes[0].xaxis.set_minor_formatter("")
    return figure
