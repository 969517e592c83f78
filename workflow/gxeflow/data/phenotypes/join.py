"""Matches plots to the genotyped lines, and summarises them per cell."""

from dataclasses import replace

import numpy as np

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.spellings import Aliases, find_duplicate_spellings, merge_spellings
from gxeflow.findings import make_finding
from gxeflow.findings.templates import DROPPED_ENVIRONMENT_CODES
from gxeflow.trial import Array, Indices, Trait
from gxeflow.trial.scales import compute_sd_ratios


def select_genotyped_plots(plots: Plots, lines: list[str], genotyped: list[str]) -> Plots:
    """Select the recorded plots of `lines`, and add findings for the records that are dropped."""
    ungenotyped = sorted(set(plots.lines.names) - set(genotyped), key=make_natural_sort_key)
    findings = [
        make_finding("line_is_filler" if plots.is_filler(line) else "line_not_genotyped", name=line)
        for line in ungenotyped
    ]
    is_retained = plots.lines.is_in(lines)
    for trait, values in plots.values.items():
        is_recorded = ~np.isnan(values)
        if dropped_count := np.count_nonzero(is_recorded & ~is_retained):
            record_count = int(is_recorded.sum())
            findings.append(
                make_finding(
                    "records_without_genotypes",
                    trait,
                    lost=int(dropped_count),
                    total=record_count,
                    share=dropped_count / record_count,
                )
            )
    selected = plots.select_rows(is_retained & plots.recorded)
    empty_environments = set(plots.environments.names) - set(selected.environments.names)
    empty_environments -= _list_constant_environments(plots) | {
        f.values["name"] for f in plots.findings if f.code in DROPPED_ENVIRONMENT_CODES
    }
    recorded = set(plots.environments.select_rows(plots.recorded).names)
    findings += [
        make_finding(
            "environment_without_genotypes" if name in recorded else "environment_without_records",
            name=name,
        )
        for name in sorted(empty_environments, key=make_natural_sort_key)
    ]
    return replace(selected, findings=[*plots.findings, *findings])


def _list_constant_environments(plots: Plots) -> set[str]:
    return {
        finding.values["name"]
        for finding in plots.findings
        if finding.code == "environment_sets_level" and finding.trait in plots.values
    }


def merge_line_spellings(plots: Plots, aliases: Aliases) -> Plots:
    """For a trial without genotypes: a line's most frequent spelling is its proper name."""
    lines, findings = merge_spellings(plots.lines, aliases, plots.source)
    return replace(plots, lines=lines, findings=[*plots.findings, *findings])


def merge_ungenotyped_spellings(plots: Plots, lines: list[str], aliases: Aliases) -> Plots:
    """Merge spelling variants outside `lines` without asking: such lines can only be checks."""
    variants = find_duplicate_spellings(plots.lines.select_rows(~plots.lines.is_in(lines)), aliases)
    findings = [
        make_finding("line_spellings_joined", name=name, proper_name=proper)
        for name, proper in variants.items()
    ]
    renamed = plots.lines.rename_levels([variants.get(name, name) for name in plots.lines.names])
    return replace(plots, lines=renamed, findings=[*plots.findings, *findings])


def tabulate_plots(plots: Plots, lines: list[str]) -> tuple[list[str], dict[str, Trait]]:
    """Return the sorted environments, and each trait on the (m, n) grid of cells.

    The environments are those with records, and those in which a bounded trait was constant.
    """
    plots = plots.select_rows(plots.recorded)
    environments = sorted(
        dict.fromkeys([*plots.environments.names, *sorted(_list_constant_environments(plots))]),
        key=make_natural_sort_key,
    )
    cells = np.zeros(len(plots.rows), dtype=np.intp)
    for labels, names in (plots.environments, environments), (plots.lines, lines):
        index_by_name = {name: i for i, name in enumerate(names)}
        indices = np.array([index_by_name[name] for name in labels.names], dtype=np.intp)
        cells = cells * len(names) + indices[labels.codes]
    shape = len(environments), len(lines)
    return environments, {name: _tabulate_trait(plots, name, cells, shape) for name in plots.values}


def _tabulate_trait(plots: Plots, name: str, cells: Indices, shape: tuple[int, int]) -> Trait:
    values, errors = plots.values[name], plots.errors.get(name)
    trait = _summarise_cells(values, errors, cells, shape)
    if (scale := plots.scales.get(name)) is None:
        return trait
    transformed = plots.transformed.get(name, scale.transform_values(values))
    transformed = np.where(np.isnan(values), np.nan, transformed)
    if errors is not None:
        groups = plots.environments.groups(~np.isnan(values))
        errors = errors * compute_sd_ratios(transformed, values, groups)
    return replace(
        trait, scale=scale, transformed=_summarise_cells(transformed, errors, cells, shape)
    )


def _summarise_cells(
    values: Array, standard_errors: Array | None, cells: Indices, shape: tuple[int, int]
) -> Trait:
    """Average the `values` of each cell, weighted by precision if there are `standard_errors`."""
    # Summing in sorted order makes the rounding independent of the file's row order.
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, cells, cell_count = values[order], cells[order], shape[0] * shape[1]
    plot_counts = np.bincount(cells, minlength=cell_count).astype(float)
    standard_errors = (
        np.full(len(values), np.nan) if standard_errors is None else standard_errors[order]
    )
    weights = np.nan_to_num(np.clip(standard_errors, 1e-50, 1e50) ** -2.0, nan=1)
    weight_sums = np.where(plot_counts > 0, np.bincount(cells, weights, cell_count), np.nan)
    means = np.bincount(cells, values * (weights / weight_sums[cells]), cell_count) * np.sign(
        weight_sums
    )
    squared_deviations = np.bincount(cells, (values - means[cells]) ** 2, cell_count)
    variances = np.nan_to_num(1 / weight_sums) * (
        np.bincount(cells, np.isnan(standard_errors), cell_count) == 0
    )
    return Trait(*np.reshape([means, plot_counts, squared_deviations, variances], (4, *shape)))
