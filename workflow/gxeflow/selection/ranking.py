"""One trait's list: lines ranked by their genomic value in a target set of environments."""

from dataclasses import replace
from functools import partial

import pandas as pd

from gxeflow.config.ranking import ListConfig
from gxeflow.findings import Finding, make_finding
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.appraisal import appraise_lines, resolve_targets
from gxeflow.selection.checks import compute_check_values, describe_untested_checks
from gxeflow.selection.description import describe_model
from gxeflow.selection.entries import describe_entries, insert_line_attributes, list_entries
from gxeflow.selection.error_correlations import compute_error_correlations
from gxeflow.selection.gain import estimate_gain
from gxeflow.selection.hybrids import add_parent_columns
from gxeflow.selection.limit_findings import describe_limits, describe_predicted_limit
from gxeflow.selection.loci_table import describe_loci
from gxeflow.selection.pressure import describe_scale
from gxeflow.selection.ranks import assign_ranks
from gxeflow.selection.result import TableResult
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.target_weights import compute_target_weights
from gxeflow.selection.targets import (
    describe_target,
)
from gxeflow.selection.trait_table import describe_auxiliary_traits


def rank_lines(
    model: SavedModel,
    settings: ListConfig,
    candidates: Candidates | None = None,
    with_trial: bool = True,
    limit_flags: pd.DataFrame | None = None,
) -> TableResult:
    """Rank the trial's lines and `candidates`; with `with_trial=False`, only the candidates.

    For hybrids, `candidates` are further parents and every possible cross is ranked. `limit_flags`
    is the result of `apply_limits`.
    """
    model, trial = model.select_horizon(settings.horizon).retain_posterior(), model.genotypes
    new_parents = None if with_trial or not candidates else candidates.names
    gain, gain_findings = (
        estimate_gain(model, settings.weights, settings.checks) if with_trial else (None, [])
    )
    has_entries, candidate_names = (
        with_trial and settings.entries,
        candidates.names if candidates else [],
    )
    with_trial |= bool(trial.parents)
    all_lines, table, candidates = appraise_lines(model, settings, candidates, with_trial)
    weights = compute_target_weights(model, settings.weights)
    checks, check_findings = compute_check_values(
        model, all_lines, settings.checks, settings.weights
    )
    if trial.parents and candidates:
        table = add_parent_columns(table, trial, candidates)
        if new_parents:
            table = table[table[["parent1", "parent2"]].isin(new_parents).any(axis=1)]
    if has_entries:
        is_candidate = table.filter(regex="^(line|parent[12])$").isin(candidate_names).any(axis=1)
        table = table[is_candidate | table["line"].isin(list_entries(trial, settings))]
    lower_is_better = model.trait in settings.lower_is_better
    correlate = partial(compute_error_correlations, model, settings, candidates, with_trial)
    ranked = assign_ranks(table, checks, settings.top, lower_is_better, correlate, limit_flags)
    ranked = insert_line_attributes(ranked, trial)
    check_names = [*settings.checks, *ranked["line"][ranked["status"] == "check"]]
    findings = [
        *describe_limits(ranked, settings.limits),
        *describe_predicted_limit(ranked, model.trait, settings.limits),
        *describe_model(model, weights, settings, candidates, int(ranked["rank"].count())),
        *describe_scale(model, settings),
        *describe_entries(trial, ranked, settings, with_trial),
        *gain_findings,
        *check_findings,
        *describe_untested_checks(model, all_lines, check_names),
        *describe_loci(model, candidates),
    ]
    has_records = model.observed.any(axis=1) | model.fitted.is_constant
    for name, target_weights in resolve_targets(model, settings).items():
        findings += describe_target(
            trial, name, settings.targets[name], target_weights, model.trait, has_records
        )
    findings += [*describe_auxiliary_traits(model), *describe_candidates(candidates)]
    if candidates and candidates.relationships is None:
        names = sorted(set(candidates.names).intersection(trial.lines[trial.genotyped_count :]))
        findings += [make_finding("candidate_calls_not_used", names=names)] * bool(names)
    return TableResult(ranked, [*findings, *model.data_findings], gain=gain, record_sd=model.spread)


def describe_candidates(candidates: Candidates | None) -> list[Finding]:
    notes = candidates.notes if candidates else []
    return [make_finding("candidates_read", text=note) for note in notes]


def store_list_settings(
    model: SavedModel, settings: ListConfig, ranking: pd.DataFrame | None
) -> SavedModel:
    """Return `model` with `settings` as its defaults, and the values of `ranking`'s checks.

    Only checks outside the trial are stored, so that later candidate files need not repeat them.
    """
    known_checks = dict(model.known_checks)
    if ranking is not None:
        checks = ranking[
            (ranking["status"] == "check") & ~ranking["line"].isin(model.genotypes.lines)
        ]
        columns = [f"genomic_{name}" for name in model.genotypes.environments]
        if "sd_season" in ranking and (table := model.genotypes.environment_table):
            columns = [f"location_{name}" for name in table.locations]
        values = checks[[column if column in checks else "genomic" for column in columns]]
        known_checks |= dict(zip(checks["line"], values.to_numpy().tolist(), strict=True))
    return replace(model, ranking=settings, known_checks=known_checks)
