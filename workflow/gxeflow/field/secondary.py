"""Cleans and adjusts the secondary traits' plots, and aligns them with the trial's lines."""

from dataclasses import replace

import numpy as np

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.inputs import Inputs
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.qc.records import clean_secondary
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.field.fields import Fields
from gxeflow.findings import make_finding
from gxeflow.trial import Array, Trial
from gxeflow.trial.agreement import correlate_rows
from gxeflow.trial.secondary import Secondary, compute_principal_scores

# More traits than this count as sensor data, whose outliers each fit handles itself.
MAX_CLEANED_TRAITS = 30
MIN_COPY_CORRELATION = 0.99  # with a ranked trait's records
MAX_COLUMN_COUNT = 400  # of secondary traits, after any reduction to principal components


def add_secondary_traits(trial: Trial, inputs: Inputs) -> Trial:
    if (plots := inputs.secondary) is None:
        return trial
    plots, fields = _clean_or_reduce(plots, inputs)
    if fields:
        values = {
            name: column - fields.estimate_trend(name, column)
            for name, column in plots.values.items()
        }
        plots = replace(plots, values=values)
    unmatched_lines = set(plots.lines.select_rows(plots.recorded).names) - set(trial.lines)
    unmatched_lines -= set(inputs.plots.lines.names)  # those already have a finding
    findings = [
        make_finding("line_has_only_secondary_records", name=n)
        for n in sorted(unmatched_lines, key=make_natural_sort_key)
    ]
    secondary = _tabulate_secondary(plots, trial)
    copies = _find_copied_traits(secondary, trial)
    findings += [
        make_finding("trait_is_copy", name=name, original=original)
        for name, original in copies.items()
    ]
    secondary = secondary.select_columns(~np.isin(secondary.traits, list(copies)))
    if not len(secondary.traits):
        raise GxeflowError(
            f"{plots.source}: no secondary trait varies among the trial's lines, or all repeat a "
            f"ranked one. It has the lines {format_examples(plots.lines.names)}, and the trial "
            f"{format_examples(trial.lines)}."
        )
    if (column_count := secondary.fitted_column_count) > MAX_COLUMN_COUNT:
        raise GxeflowError(
            f"the secondary traits make {column_count:,} columns, one for each in each "
            f"environment; the limit is {MAX_COLUMN_COUNT}. Name fewer, or give each line's mean "
            "in a file of its own."
        )
    return replace(
        trial, secondary=secondary, findings=(*trial.findings, *plots.findings, *findings)
    )


def _find_copied_traits(secondary: Secondary, trial: Trial) -> dict[str, str]:
    """Map each secondary trait that is a ranked trait in other units to that ranked trait."""
    copies: dict[str, str] = {}  # they would leak the ranked trait's test records
    environment_indices = np.array(
        [[*trial.environments, e].index(e) for e in secondary.environments], np.intp
    )
    for name, trait in trial.traits.items() if len(environment_indices) else ():
        means = np.vstack(
            [trait.means, np.ma.masked_invalid(trait.means).mean(axis=0).filled(np.nan)]
        )
        correlation, shared_counts = (
            part[np.arange(len(environment_indices)), environment_indices]
            for part in correlate_rows(secondary.values, means)
        )
        copies |= dict.fromkeys(
            secondary.traits[
                (np.abs(correlation) > MIN_COPY_CORRELATION) & (shared_counts >= 20)
            ].tolist(),
            name,
        )
    return copies


def _clean_or_reduce(plots: Plots, inputs: Inputs) -> tuple[Plots, Fields | None]:
    fields = Fields(plots) if plots.design else None
    if len(plots.values) <= MAX_CLEANED_TRAITS:
        return clean_secondary(
            plots, inputs.dataset, fields.estimate_trend if fields else None
        ), fields
    if fields is None:
        return plots, None
    # Adjust principal components: hundreds of wavebands are slow, and add no information.
    values = np.array(list(plots.values.values()))
    scores = np.full((len(plots.values), len(plots.rows)), np.nan)
    for rows in plots.environments.groups(plots.recorded):
        varies = np.fmax.reduce(values[:, rows], axis=1) > np.fmin.reduce(values[:, rows], axis=1)
        block = values[np.ix_(varies, rows)]
        scores[np.ix_(varies, rows)] = (
            Secondary(np.zeros(0, str), np.zeros(0, str), block).standardise_values().values
        )
    components = {
        f"component {k + 1}": score for k, score in enumerate(compute_principal_scores(scores))
    }
    return replace(plots, values=components), fields


def _tabulate_secondary(plots: Plots, trial: Trial) -> Secondary:
    """Return the line means of each pair of trait and environment in which the values vary."""
    line_indices = {name: i for i, name in enumerate(trial.lines)}
    lines = np.array([line_indices.get(name, -1) for name in plots.lines.names])[plots.lines.codes]
    environment_names = sorted(plots.environments.names, key=make_natural_sort_key)
    groups = {
        name: np.flatnonzero(plots.environments.is_in([name]) & (lines >= 0))
        for name in environment_names
    }
    columns: dict[tuple[str, str], Array] = {}
    for trait in sorted(plots.values, key=make_natural_sort_key):
        for environment, rows in groups.items():
            values = plots.values[trait][rows]
            order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
            if len(order) and np.ptp(values[order]):
                sums, counts = (
                    np.bincount(lines[rows[order]], w, len(line_indices))
                    for w in (values[order], None)
                )
                columns[trait, environment] = sums / np.where(counts, counts, np.nan)
    traits, environments = np.array(list(columns), dtype=str).reshape(-1, 2).T
    return Secondary(traits, environments, np.array(list(columns.values())))
