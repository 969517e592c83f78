"""The figure of genetic gain. The docstring of `plot_genetic_gain` is its caption."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gxeflow.findings.number_format import format_number
from gxeflow.report.results import Results
from gxeflow.report.style import (
    COLOURS,
    attach_finding,
    create_panels,
    format_value_label,
    shorten_trait,
)
from gxeflow.selection.gain import GeneticGain


def plot_genetic_gain(results: Results) -> Figure | None:
    """Each cohort's mean genetic value at the target's sites, without checks, with a 95% interval
    for its difference from the mean of all. The line is the slope, and the band its 95% interval.
    """
    if (stored := results.read_gain()) is None:
        return None
    return plot_cohorts(*stored, results.trait, results.bounds)


def plot_cohorts(
    gain: GeneticGain,
    lower_is_better: bool,
    trait: str,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> Figure:
    cohorts = gain.cohorts
    figure, (axis,) = create_panels([""], 2.8)
    mean_year, mean_value = (
        np.average(cohorts[column], weights=cohorts["line_count"]) for column in ("cohort", "mean")
    )
    years = np.array([cohorts["cohort"].min(), mean_year, cohorts["cohort"].max()])
    values = mean_value + gain.per_year * (years - mean_year)
    margins = 1.96 * gain.standard_error * np.abs(years - mean_year)
    low, high = np.clip([values - margins, values + margins], *bounds)
    axis.fill_between(years, low, high, color=COLOURS[1], alpha=0.2, lw=0)
    axis.plot(years, np.clip(values, *bounds), color=COLOURS[1])
    means = cohorts["mean"].to_numpy()
    limits = np.clip(means + np.outer([-1.96, 1.96], cohorts["sd"]), *bounds)
    axis.errorbar(
        cohorts["cohort"], means, np.abs(limits - means), fmt="o", ms=4, lw=1, c=COLOURS[0]
    )
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    label = format_value_label(shorten_trait(trait), -lower_is_better, 34)
    axis.set(xlabel="Year of first test", ylabel=label)
    axis.grid(axis="y")
    if abs(gain.per_year) < 1.96 * gain.standard_error:
        verdict = "is within noise of no change"
    elif lower_is_better:
        verdict = "is a gain" if gain.per_year < 0 else "is a loss"
    else:
        verdict = "is a clear decrease" if gain.per_year < 0 else "is a clear increase"
    return attach_finding(
        figure,
        f"New lines changed by {format_number(gain.per_year, signed=True)} a year "
        f"(SE {format_number(gain.standard_error, 2)}), in the units of {trait}, which {verdict}.",
    )
