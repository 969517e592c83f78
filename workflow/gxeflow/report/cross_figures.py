"""Figures of parents and crosses. A function's docstring is its caption."""

import pandas as pd
from matplotlib.figure import Figure

from gxeflow.findings.number_format import format_number
from gxeflow.report.results import Results
from gxeflow.report.style import (
    COLOURS,
    MarkerStyle,
    add_legend,
    attach_finding,
    create_panels,
    format_value_label,
    label_rows,
    shorten_trait,
)

MAX_PLOTTED_PARENTS, MAX_PLOTTED_CROSSES = 20, 5000
MAX_NAME_LENGTH = 40


def plot_index_plan(results: Results) -> Figure | None:
    """Left: every cross, with those of the plan. Right: gain in the index against diversity, as
    the best plan at each mean kinship. Less kinship keeps more variation for later cycles."""
    crosses, plans = map(results.read_index_table, ("crosses", "crossing_plans"))
    return _plot_plan(crosses, plans, "the index", 1)


def plot_crossing_plan(results: Results) -> Figure | None:
    """Left: every cross, with those of the plan. Right: gain against diversity, as the best plan
    at each mean kinship. Less kinship keeps more variation for later cycles."""
    if results.list_settings.index:
        return None
    crosses, plans = map(results.read_ranking_table, ("crosses", "crossing_plans"))
    return _plot_plan(crosses, plans, shorten_trait(results.trait), results.direction)


def _plot_plan(
    crosses: pd.DataFrame, plans: pd.DataFrame, objective: str, direction: int
) -> Figure | None:
    """Plot crosses.csv and crossing_plans.csv, whose values are of `objective`."""
    if crosses.empty:
        return None
    criterion = "usefulness" if crosses["usefulness"].notna().all() else "mean"
    figure, (left, right) = create_panels(["Crosses", "Plans"], 2.8)
    other_crosses = crosses[~crosses["chosen"]].iloc[:: 1 + len(crosses) // MAX_PLOTTED_CROSSES]
    styles: dict[str, MarkerStyle] = {
        "chosen": {"color": COLOURS[5], "marker": "D"},
        "others": {"color": COLOURS[7], "marker": "."},
    }
    left.plot(
        other_crosses["kinship"],
        other_crosses[criterion],
        ls="",
        mew=0,
        alpha=0.6,
        rasterized=True,
        **styles["others"],
    )
    right.plot(plans["kinship"], plans[criterion], **styles["others"])
    for axis, table in (left, crosses), (right, plans):
        axis.locator_params(axis="x", nbins=4)
        chosen = table[table["chosen"]]
        axis.plot(chosen["kinship"], chosen[criterion], ls="", ms=4, **styles["chosen"])
    left_label, right_label = (
        format_value_label(text, direction, 34)
        for text in (f"{criterion.capitalize()} for {objective}", f"The plan's average {criterion}")
    )
    left.set(xlabel="Kinship of the two parents", ylabel=left_label)
    right.set(xlabel="Mean kinship", ylabel=right_label)
    add_legend(figure, styles)
    cost = abs(plans[criterion].iloc[-1] - plans[criterion][plans["chosen"]].iloc[0])
    finding = (
        f"The limit on kinship costs {format_number(cost, 2)} in {criterion}, in the units of "
        f"{objective}."
    )
    return attach_finding(
        figure, finding if cost else "The best plan is already within the limit on kinship."
    )


def plot_combining_ability(results: Results) -> Figure | None:
    """The general combining ability of each pool's first parents, with 95% intervals."""
    table = results.read_ranking_table("combining_ability")
    if table.empty:
        return None
    pools = {
        str(name): parents.head(MAX_PLOTTED_PARENTS) for name, parents in table.groupby("pool")
    }
    name_length = max(len(name) for parents in pools.values() for name in parents["parent"])
    height = 0.9 + 0.16 * max(map(len, pools.values()))
    figure, axes = create_panels(
        list(pools), height, 2 if name_length <= MAX_NAME_LENGTH // 2 else 1
    )
    label = f"GCA for {shorten_trait(results.trait)}"
    for axis, parents in zip(axes, pools.values(), strict=True):
        margins = 1.96 * parents["sd"].fillna(0)
        axis.errorbar(
            parents["gca"], range(len(parents)), xerr=margins, fmt="o", ms=4, lw=1, color=COLOURS[0]
        )
        axis.axvline(0, color="black", linewidth=0.8)
        label_rows(axis, parents["parent"].tolist(), MAX_NAME_LENGTH)
        axis.set_xlabel(format_value_label(label, results.direction, 32))
        axis.grid(axis="x")
    best_parents = " and ".join(
        f"{parents['parent'].iloc[0]} in {name}" for name, parents in pools.items()
    )
    subject = "best combiner" if results.is_objective else "parent"
    subject += "s" * (len(pools) > 1) + " with the highest GCA" * (not results.is_objective)
    verb = "are" if len(pools) > 1 else "is"
    return attach_finding(figure, f"The {subject} {verb} {best_parents}.")
