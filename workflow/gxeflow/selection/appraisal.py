"""The columns of a list that depend on one line: its value, SD and reliability."""

from typing import Any

import numpy as np
import pandas as pd

from gxeflow.config.ranking import ListConfig
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.kernels.lines import Lines
from gxeflow.models.trial_fit import split_lines
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.distance import flag_distant_lines
from gxeflow.selection.hybrids import list_untested_crosses
from gxeflow.selection.list_target import ListTarget, build_list_target
from gxeflow.selection.name_validation import validate_list_names
from gxeflow.selection.pressure import PRESSURE_COLUMN, find_highest_pressure
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.targets import compute_instability, resolve_target
from gxeflow.trial import Indices
from gxeflow.trial.tables import Labels

BIAS_COLUMN = "overstated"  # the estimated bias of `genomic`; `assign_ranks` drops the column
INTERVAL_Z = 1.959964  # of a 95% interval


def appraise_lines(
    model: SavedModel,
    settings: ListConfig,
    candidates: Candidates | None,
    with_trial: bool = True,
) -> tuple[pd.DataFrame, pd.DataFrame, Candidates | None]:
    """Compute each line's value, SD and reliability, without ranking.

    Returns the table of all lines that the list depends on (checks included), the table of lines to
    list, and the candidates, which for hybrids are the untested crosses.
    """
    model = model.select_horizon(settings.horizon).retain_posterior()
    trial, checks = model.genotypes, settings.checks
    if trial.parents:
        candidates = list_untested_crosses(trial, candidates)
    other_lines = [
        *model.known_checks,
        *model.unlisted_records,
        *(candidates.names if candidates else ()),
    ]
    validate_list_names(
        settings, [*trial.environments, *model.left_out], [*trial.lines, *other_lines]
    )
    user_weights = {"": settings.weights} | resolve_targets(model, settings)
    targets = {
        name: build_list_target(model, environment_weights)
        for name, environment_weights in user_weights.items()
    }
    pressure_index = find_highest_pressure(model, settings)
    record_counts = model.observed.sum(axis=0)
    is_reference = (record_counts > 0) & (not model.unlisted_records.keys().isdisjoint(checks))
    rows = np.flatnonzero(np.isin(trial.lines, checks) | is_reference | with_trial)
    tables = []
    if len(rows):
        names = np.array(trial.lines)[rows]
        groups, sources = model.panel.group_lines(rows), trial.relationship_sources[rows]
        tables.append(
            _appraise_groups(
                model, groups, names, record_counts[rows], sources, targets, pressure_index
            )
        )
    if candidates and candidates.names:
        trial_rows, has_other_calls = model.match_candidate_names(candidates)
        if with_trial and has_other_calls.any():
            raise GxeflowError(
                f"{candidates.source}: "
                f"{format_examples(np.array(candidates.names)[has_other_calls])} are also in the "
                "trial, with other calls. Rename them, or leave them out."
            )
        names, candidate_record_counts = (
            np.array(candidates.names),
            np.where((trial_rows < 0) | has_other_calls, 0, record_counts[trial_rows]),
        )
        groups, sources = (
            model.group_candidates(candidates),
            model.list_candidate_sources(candidates),
        )
        candidate_table = _appraise_groups(
            model, groups, names, candidate_record_counts, sources, targets, pressure_index
        )
        tables.append(candidate_table[trial_rows < 0] if with_trial else candidate_table)
        tables[-1].loc[tables[-1]["records"] == 0, "status"] = (
            "untested" if trial.parents else "candidate"
        )
    all_lines = pd.concat(tables, ignore_index=True)
    return all_lines, all_lines if with_trial else tables[-1], candidates


def resolve_targets(model: SavedModel, settings: ListConfig) -> dict[str, dict[str, float]]:
    """The environment weights of each named target."""
    return {
        name: resolve_target(
            model.genotypes, name, target, model.left_out, model.fitted.for_next_season
        )
        for name, target in settings.targets.items()
    }


def _appraise_groups(
    model: SavedModel,
    groups: list[tuple[Indices, Lines]],
    names: Any,
    record_counts: Any,
    sources: Labels,
    targets: dict[str, ListTarget],
    pressure_index: int | None,
) -> pd.DataFrame:
    """Appraise each group of lines, and restore the order of `names`.

    `targets` has each named target, and the list's under "".
    `pressure_index` is the result of `find_highest_pressure`.
    """
    # All columns of a batch share its rows of the kernel.
    batches = ((i[b], lines[b]) for i, lines in groups for b in split_lines(lines, model.panel))
    tables = [
        _appraise_group(
            model, lines, names[indices], record_counts[indices], targets, pressure_index
        ).set_index(indices)
        for indices, lines in batches
    ]
    table = pd.concat(tables).sort_index()
    table.insert(table.columns.get_loc("call_rate"), "relationship_source", sources.astype(object))
    # These two describe a line's own markers.
    is_genotyped = sources == "markers"
    table["call_rate"] *= is_genotyped
    table["far_from_training"] = np.where(
        is_genotyped, table["far_from_training"], (sources == "none") & (record_counts == 0)
    )
    if (has_auxiliary_records := model.has_auxiliary_records) is not None:
        rows = np.full(len(table), -1)
        for indices, lines in (group for group in groups if group[1].rows is not None):
            rows[indices] = model.panel.core[lines.rows]
        table.insert(
            table.columns.get_loc("records") + 1,
            "secondary",
            has_auxiliary_records[rows] & (rows >= 0),
        )
    return table


def _appraise_group(
    model: SavedModel,
    lines: Lines,
    names: Any,
    record_counts: Any,
    targets: dict[str, ListTarget],
    pressure_index: int | None,
) -> pd.DataFrame:
    """The per-line columns of the list, which do not depend on the other listed lines."""
    target, optional_columns = targets[""], {}
    weights, scale = target.weights, model.fitted.scale
    panel = model.panel
    tested_rows = np.flatnonzero(model.observed[:, panel.core[: panel.genotyped_count]].any(axis=0))
    genomic, sd, reliability, bias, season_sd, observed = model.fitted.appraise_target(
        lines, weights
    )
    values = target.combine_environments(genomic)
    observed = genomic if observed is None else observed
    is_distant = record_counts == 0
    if is_distant.any() and not panel.unrelated:
        untested_lines = lines if is_distant.all() else lines[np.flatnonzero(is_distant)]
        is_distant[is_distant] = flag_distant_lines(panel, tested_rows, untested_lines)
    # A bounded trait's differences grow with pressure, so its best lines would seem unstable.
    if np.count_nonzero(weights > 0) > 1 and scale is None:
        optional_columns["instability"] = compute_instability(observed, model.levels, weights)
    for name in filter(None, targets):
        optional_columns[f"target_{name}"] = targets[name].combine_environments(genomic)
        optional_columns[f"sd_{name}"] = model.fitted.appraise_target(
            lines, targets[name].weights
        ).sd
    if scale and not np.isnan(sd).all():
        interval = values + np.outer([-INTERVAL_Z, INTERVAL_Z], sd)
        optional_columns["lower"], optional_columns["upper"] = np.clip(
            interval, scale.minimum, scale.maximum
        )
    if pressure_index is not None:
        optional_columns[PRESSURE_COLUMN] = genomic[pressure_index]
    if season_sd is not None:
        optional_columns["sd_season"] = season_sd
        for name, location in target.locations.items():
            optional_columns[f"location_{name}"] = location.combine_environments(genomic)
    return pd.DataFrame(
        {
            "line": np.array(names, dtype=object),
            "genomic": values,
            "sd": sd,
            BIAS_COLUMN: bias,
            "reliability": reliability * model.chance_of_signal,
            "status": np.where(record_counts > 0, "tested", "untested"),
            "records": record_counts,
            "call_rate": panel.compute_call_rates(lines) if model.genotypes.markers else np.nan,
            "far_from_training": is_distant,
            **optional_columns,
            **{
                f"genomic_{environment}": row
                for environment, row in zip(model.genotypes.environments, observed, strict=True)
            },
        }
    )
