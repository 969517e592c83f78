"""Simulated fields of each design, whose trends no model of the package generated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from truth import Design, simulate_trial

DESIGNS = ("complete", "alpha", "row-column", "augmented", "partly replicated", "several trials")
ERROR_SD = 0.6**0.5  # the genetic variance is 0.4


@dataclass(frozen=True)
class SimulatedFields:
    plots: pd.DataFrame
    markers: pd.DataFrame
    genetic: pd.DataFrame  # lines × environments

    @property
    def plots_without_design(self):
        return self.plots[["line", "environment", "yield"]]


def build_plot_layout(design, line_count, rng):
    """Return the plots in sowing order, with the columns that a file of `design` has."""
    permute, checks = rng.permutation, np.arange(4)
    if design == "several trials":
        entry_sets = np.array_split(np.arange(2, line_count), line_count // 28)
        entries = [np.append(checks[:2], members) for members in entry_sets]
        parts = [
            pd.DataFrame({"line": permute(members), "trial": f"T{trial}", "rep": rep})
            for trial, members in enumerate(entries)
            for rep in (1, 2)
        ]
        return assign_coordinates(pd.concat(parts, ignore_index=True), 15).drop(
            columns=["row", "col"]
        )
    if design == "augmented":
        blocks = np.array_split(permute(np.arange(4, line_count)), line_count // 20)
        parts = [
            pd.DataFrame({"line": permute(np.append(checks, members)), "block": block})
            for block, members in enumerate(blocks)
        ]
        return assign_coordinates(pd.concat(parts, ignore_index=True), 12)
    if design == "partly replicated":
        lines = permute(np.append(np.arange(line_count), permute(line_count)[: line_count // 4]))
        return assign_coordinates(pd.DataFrame({"line": lines}), 14)
    lines = np.append(permute(line_count), permute(line_count))
    plots = assign_coordinates(
        pd.DataFrame({"line": lines, "rep": np.repeat([1, 2], line_count)}), 20
    )
    if design == "row-column":
        return plots
    blocks = {"block": plots.index % line_count // 10} if design == "alpha" else {}
    return plots.drop(columns=["row", "col"]).assign(**blocks)


def assign_coordinates(plots, width):
    rows, columns = np.divmod(np.arange(len(plots)), width)
    return plots.assign(row=rows + 1, col=columns + 1, north=rows, east=columns)


def simulate_soil(north, east, rng):
    """Simulate a slope, circular patches and drill tracks, with a total variance of 1."""
    coordinates = np.column_stack([north, east])
    centres, widths = rng.uniform(0, coordinates.max(axis=0), (8, 2)), rng.uniform(2, 6, 8)
    patches = np.exp(-(((coordinates[:, None] - centres) / widths[:, None]) ** 2).sum(axis=2))
    surface = patches @ rng.normal(size=8) + coordinates / coordinates.max(axis=0) @ rng.normal(
        size=2
    )
    surface += 0.15 * rng.normal() * (east % 4 < 2)
    return (surface - surface.mean()) / surface.std()


def simulate_fields(
    design,
    seed,
    trend_sd=0.7,
    lines=150,
    environments=3,
    missing_fraction=0.02,
    season=0,
    real_markers=False,
):
    """Simulate plots of `design`. Another `season` has the same genetic values in new fields."""
    rng = np.random.default_rng([seed, len(design)])
    trial, genetic = simulate_trial(
        Design(lines, 0, environments, markers=500, real_markers=real_markers), rng
    )
    fields, names = [], rng.permutation(lines)
    rng = np.random.default_rng([seed, len(design), season + 1])
    for environment, values in zip(trial.environments, genetic, strict=True):
        plots = build_plot_layout(design, lines, rng)
        rows = names[plots["line"]]
        yields = 8 + values[rows] + ERROR_SD * rng.normal(size=len(rows))
        yields += trend_sd * simulate_soil(plots.pop("north"), plots.pop("east"), rng)
        yields[rng.random(len(rows)) < missing_fraction] = np.nan
        columns = {"line": np.array(trial.lines)[rows], "environment": environment, "yield": yields}
        fields.append(plots.assign(**columns))
    index = pd.Index(trial.lines, name="line")
    return SimulatedFields(
        pd.concat(fields, ignore_index=True),
        pd.DataFrame(trial.markers.dosages, index, trial.markers.names),
        pd.DataFrame(genetic.T, index, trial.environments),
    )
