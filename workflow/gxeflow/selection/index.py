"""One list for several traits, ranked by a weighted index."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gxeflow.config.ranking import ListConfig
from gxeflow.findings import Finding, make_finding
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.appraisal import appraise_lines
from gxeflow.selection.entries import (
    ENTRY_CODES,
    describe_entries,
    insert_line_attributes,
    select_tested_lines,
)
from gxeflow.selection.error_correlations import compute_error_correlations, locate_names
from gxeflow.selection.hybrids import list_untested_crosses
from gxeflow.selection.limit_findings import UNCHECKED_PREFIX
from gxeflow.selection.list_target import build_list_target
from gxeflow.selection.ranks import assign_ranks, select_eligible_lines
from gxeflow.selection.result import ResponseRow, TableResult, deduplicate_findings
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Array

# Joint over independent variances of the index: (k,) for the errors, and one for genetic values.
type VarianceRatios = tuple[Array, float]


def build_index_list(
    lists: Mapping[str, TableResult],
    models: Mapping[str, SavedModel],
    settings: ListConfig,
    candidates: Candidates | None,
    with_trial: bool = True,
) -> TableResult:
    """Combine the traits' `lists` into the list of `settings.index`, with their findings.

    `models` made the lists. With `with_trial=False`, the lists have only the candidates.
    """
    other_traits = [t for t in sorted(lists) if t not in settings.index and models[t].fitted.parts]
    tables = {trait: lists[trait].table for trait in (*settings.index, *other_traits)}
    models = {trait: models[trait].select_horizon(settings.horizon) for trait in tables}
    trial = next(iter(models.values())).genotypes
    reference_tables = {
        trait: select_tested_lines(
            tables[trait] if with_trial else appraise_lines(model, settings, None)[0],
            trial,
            settings,
        )
        for trait, model in models.items()
    }
    models = {trait: models[trait] for trait in settings.index}
    with_trial |= bool(trial.parents)
    candidates = list_untested_crosses(trial, candidates) if trial.parents else candidates
    correlations = {
        trait: partial(compute_error_correlations, model, settings, candidates, with_trial)
        for trait, model in models.items()
    }
    trait_sds = {trait: model.spread for trait, model in models.items()}
    compute_joint_ratios = partial(_compute_joint_ratios, models, settings, candidates, with_trial)
    index_list = rank_by_index(
        tables, trait_sds, settings, correlations, compute_joint_ratios, reference_tables
    )
    table = insert_line_attributes(index_list.table, trial)
    trait_findings = _merge_findings(
        {trait: [f for f in lists[trait].findings if f.code not in ENTRY_CODES] for trait in models}
    )
    findings = [
        *index_list.findings,
        *describe_entries(trial, table, settings, with_trial),
        *trait_findings,
    ]
    return replace(index_list, table=table, findings=findings)


def _merge_findings(findings_by_trait: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """Concatenate without duplicates. A note that only some lists have gets its trait's name."""
    merged_findings = []
    for trait, findings in findings_by_trait.items():
        for finding in findings:
            is_shared = all(
                finding in other_findings for other_findings in findings_by_trait.values()
            )
            if finding.severity == "note" and not finding.trait and not is_shared:
                finding = finding._replace(trait=trait)
            merged_findings.append(finding)
    return deduplicate_findings(merged_findings)


def compute_unit_weights(trait_sds: Mapping[str, float], settings: ListConfig) -> dict[str, float]:
    """By trait, the signed change in the index per unit of that trait."""
    signs = dict.fromkeys(settings.lower_is_better, -1)
    return {name: settings.index[name] / sd * signs.get(name, 1) for name, sd in trait_sds.items()}


def _compute_joint_ratios(
    models: Mapping[str, SavedModel],
    settings: ListConfig,
    candidates: Candidates | None,
    with_trial: bool,
    names: Sequence[str],
) -> VarianceRatios | None:
    """The variance ratios of the k lines in `names`.

    They come from the fit of the trait with the largest weight. Returns None if that fit does not
    model the other traits.
    """
    weights = compute_unit_weights(
        {trait: model.spread for trait, model in models.items()}, settings
    )
    model = models[max(sorted(models), key=settings.index.__getitem__)]
    trait_weight, environment_weights = (
        weights.pop(model.trait),
        build_list_target(model, settings.weights).weights,
    )
    error_ratios, ratios = np.ones(len(names)), None
    for indices, lines in (
        locate_names(model, candidates, with_trial, names) if weights and model.fitted.parts else ()
    ):
        if (
            ratios := model.fitted.compute_joint_variance_ratios(
                lines, environment_weights, trait_weight, weights
            )
        ) is None:
            return None
        error_ratios[indices] = ratios[0]
    return ratios and (error_ratios, ratios[1])


def rank_by_index(
    tables: dict[str, pd.DataFrame],
    trait_sds: dict[str, float],
    settings: ListConfig,
    correlations: Mapping[str, Callable[[Sequence[str]], Array]],
    compute_joint_ratios: Callable[[Sequence[str]], VarianceRatios | None] = lambda names: None,
    reference_tables: dict[str, pd.DataFrame] | None = None,
) -> TableResult:
    """Rank by Σ ±weight × (value − tested lines' mean) / trait SD; higher is better.

    All mappings are by trait. `correlations` return the error correlations of named lines. The
    traits' errors are independent unless `compute_joint_ratios` returns ratios. `reference_tables`
    supply the tested lines if `tables` lack them. The response also covers the traits of `tables`
    that are not in `trait_sds`.
    """
    lines = min((tables[name] for name in trait_sds), key=len).sort_values("line")["line"]
    trait_tables = {name: tables[name].set_index("line").loc[lines] for name in trait_sds}
    tested_tables = {
        name: (reference_tables or tables)[name].query("records > 0") for name in tables
    }
    index_values, error_variances, genetic_variances = np.zeros((3, len(lines)))
    weighted_sds, weights = {}, compute_unit_weights(trait_sds, settings)
    for name, table in trait_tables.items():
        weight = weights[name]
        index_values += (
            weight * (table["genomic"] - tested_tables[name]["genomic"].mean()).to_numpy()
        )
        weighted_sds[name] = abs(weight) * table["sd"]
        error_variances += weighted_sds[name].to_numpy() ** 2
        genetic_variances += ((weight * table["sd"]) ** 2 / (1 - table["reliability"])).to_numpy()
    if ratios := compute_joint_ratios(lines.tolist()):
        error_variances *= ratios[0]
        genetic_variances *= ratios[1]
    record_counts = np.max([table["records"] for table in trait_tables.values()], axis=0)
    first_table = next(iter(trait_tables.values()))
    index = pd.DataFrame(
        {
            "line": lines.to_numpy(),
            "genomic": index_values,
            "sd": np.sqrt(error_variances),
            "reliability": np.maximum(
                1 - error_variances / np.maximum(genetic_variances, 1e-300), 0
            ),
            **{
                name: first_table[name].to_numpy()
                for name in ("parent1", "parent2")
                if name in first_table
            },
            "status": np.where(record_counts > 0, "tested", first_table["status"]),
            "records": record_counts,
            "relationship_source": first_table["relationship_source"].to_numpy(),
            "call_rate": first_table["call_rate"].to_numpy(),
            "far_from_training": np.any(
                [t["far_from_training"] for t in trait_tables.values()], axis=0
            ),
            **_compute_target_indices(trait_tables, tested_tables, weights, settings),
            **{
                f"genomic_{name}": table["genomic"].to_numpy()
                for name, table in trait_tables.items()
            },
        }
    )
    season_variances = [
        weights[name] ** 2 * (table["sd_season"] ** 2 - table["sd"] ** 2).to_numpy()
        for name, table in trait_tables.items()
        if "sd_season" in table
    ]
    if season_variances:
        index["sd_season"] = np.sqrt(error_variances + np.sum(season_variances, axis=0))

    def correlate_errors(names: Sequence[str]) -> Array:
        line_sds = {name: sd[list(names)].to_numpy() for name, sd in weighted_sds.items()}
        covariance = np.sum(
            [np.outer(sd, sd) * correlations[name](names) for name, sd in line_sds.items()], axis=0
        )
        return covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)) + 1e-300)

    # A check may have no row, so derive its value from the first line's `vs_` column.
    checks = pd.Series(
        {
            check: index_values[0]
            - sum(
                weights[t] * trait_table[f"vs_{check}"].iloc[0]
                for t, trait_table in trait_tables.items()
            )
            for check in settings.checks
        },
        dtype=float,
    )
    lower_is_better = [trait for trait in trait_sds if trait in settings.lower_is_better]
    findings = [
        make_finding("index_defined", index=settings.index, lower_is_better=lower_is_better)
    ]
    if ratios:
        findings.append(make_finding("index_errors_are_joint"))
    limit_flags = (
        first_table.filter(regex=f"^(culled$|{UNCHECKED_PREFIX})")
        if "culled" in first_table
        else None
    )
    table = assign_ranks(index, checks, settings.top, False, correlate_errors, limit_flags)
    top_lines = select_eligible_lines(table)["line"][: settings.top]
    response = _compute_response(top_lines, tables, tested_tables)
    if len(top_lines):
        findings.append(_describe_response(response, len(top_lines), settings))
    return TableResult(table, findings, response)


def _compute_target_indices(
    trait_tables: dict[str, pd.DataFrame],
    tested_tables: dict[str, pd.DataFrame],
    weights: dict[str, float],
    settings: ListConfig,
) -> dict[str, Array]:
    """By column `target_NAME` or `location_NAME`, the index of the traits' values there."""
    indices: dict[str, Array] = {}
    first_table, *other_tables = trait_tables.values()
    location_columns = [
        column
        for column in first_table.filter(regex="^location_").columns
        if all(column in table for table in other_tables)
    ]
    for column in (*(f"target_{name}" for name in settings.targets), *location_columns):
        terms = [
            weights[t] * (table[column] - tested_tables[t][column].mean())
            for t, table in trait_tables.items()
        ]
        indices[column] = np.sum(terms, axis=0)
    return indices


def _compute_response(
    top_lines: pd.Series, tables: dict[str, pd.DataFrame], tested_tables: dict[str, pd.DataFrame]
) -> list[ResponseRow]:
    """The rows of `response.csv`: each trait's mean in the tested lines and in `top_lines`."""
    rows = []
    for name, table in tables.items():
        top_values = table["genomic"][table["line"].isin(top_lines)]
        tested, chosen = float(tested_tables[name]["genomic"].mean()), float(top_values.mean())
        rows.append(ResponseRow(trait=name, tested=tested, chosen=chosen, response=chosen - tested))
    return rows


def _describe_response(rows: list[ResponseRow], line_count: int, settings: ListConfig) -> Finding:
    responses = {row["trait"]: row["response"] for row in rows}
    unfavourable_traits = [t for t, r in responses.items() if r * settings.get_direction(t) < 0]
    return make_finding(
        "index_response",
        line_count=line_count,
        responses=responses,
        unfavourable_traits=unfavourable_traits,
    )
