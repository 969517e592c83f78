"""`crosses.csv`: every pair of some parents, with those that the plan chooses."""

from collections.abc import Iterator, Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd

from gxeflow.config.ranking import CrossesConfig, ListConfig
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding, make_finding
from gxeflow.kernels.imputation import impute_lines
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.crosses.expected_sd import (
    MAX_REFERENCE_COUNT,
    MIN_REFERENCE_COUNT,
    compute_distances,
    estimate_sd_per_distance,
)
from gxeflow.selection.crosses.pairs import (
    compute_default_max_uses,
    list_parent_pairs,
    select_parent_groups,
)
from gxeflow.selection.crosses.parent_files import read_parent_files
from gxeflow.selection.crosses.parent_values import (
    compute_index_values,
    compute_trait_values,
    restore_scale,
)
from gxeflow.selection.crosses.plan import TIMEOUT_SECONDS, Plan, Planner
from gxeflow.selection.crosses.variances import build_genetic_map, compute_progeny_variances
from gxeflow.selection.error_correlations import locate_names
from gxeflow.selection.limit_findings import list_unchecked_lines
from gxeflow.selection.result import FrontierRow, TableResult
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Array, Indices, Mask, Trial
from gxeflow.trial.calls import CodedCalls, is_missing, stack_calls

COLUMNS = ["parent1", "parent2", "mean", "sd", "sd_predicted", "usefulness", "kinship", "chosen"]
MAX_HETEROZYGOSITY = 0.15


def require_crossable(trial: Trial) -> None:
    if trial.parents:
        raise GxeflowError("this is a trial of hybrids, whose list already ranks every cross.")
    if trial.markers is None:
        raise GxeflowError("crosses need markers, and this trial has none.")


def list_known_lines(model: SavedModel, ranking: pd.DataFrame) -> list[str]:
    """The lines that may be named as parents, whether or not they are in `ranking`."""
    return [*ranking["line"], *model.genotypes.lines, *model.unlisted_records]


def predict_crosses(
    models: Mapping[str, SavedModel],
    ranking: pd.DataFrame,
    settings: ListConfig,
    cross_settings: CrossesConfig,
    candidates: Candidates | None,
    with_frontier: bool = False,
) -> TableResult:
    """Predict every cross of the selected parents, and choose a plan.

    The objective is `settings.index`, or else the first trait of `models`; `ranking` is its list.
    Every fitted trait of `models` gets a column `mean_TRAIT`. The result's `frontier` has the
    chosen plan and, if `with_frontier`, the best plan at each mean kinship.
    """
    objective_models = [models[trait] for trait in settings.index or list(models)[:1]]
    model = objective_models[0]
    require_crossable(model.genotypes)
    cross_settings = read_parent_files(cross_settings, list_known_lines(model, ranking))
    for name in model.unlisted_records.keys() & {n for _, n in cross_settings.list_named_parents()}:
        if name not in set(ranking["line"]):
            raise GxeflowError(
                f"the parent {name!r} has no genotypes, which the model {model.model} needs."
            )
    groups = select_parent_groups(ranking, cross_settings, model.genotypes.lines)
    names, markers = sorted(set().union(*groups)), model.genotypes.markers
    assert markers is not None
    calls, is_ungenotyped, nonmarker_kinship = _get_parent_genotypes(model, candidates, names)
    trait_values = {
        trait: compute_trait_values(trait_model, settings, candidates, names)
        for trait, trait_model in sorted(models.items())
        if trait_model.fitted.parts or trait in (model.trait, *settings.index)
    }
    objective = (
        compute_index_values(trait_values, models, settings)
        if settings.index
        else trait_values[model.trait]
    )
    standardised_calls = model.panel.standardise_dosages(
        impute_lines(model.panel, Lines(dosages=calls))
    )
    sign = -1 if not settings.index and model.trait in settings.lower_is_better else 1
    effects, values = objective.effects, objective.predict_parents(standardised_calls)
    order = np.argsort(-sign * values, kind="stable")
    pairs = list_parent_pairs(names, order, groups)
    pair_indices = pairs[:, 0], pairs[:, 1]

    relationship = standardised_calls @ standardised_calls.T / standardised_calls.shape[1]
    relationship = relationship + nonmarker_kinship
    progeny_sds, findings = np.full((2, len(pairs)), np.nan), []
    expected_sds = np.full(len(pairs), np.nan)  # also for the crosses of ungenotyped parents
    linkage_map, is_heterozygous = (
        build_genetic_map(markers, cross_settings.map_unit, cross_settings.cm_per_mb),
        _flag_heterozygous(calls) & ~is_ungenotyped,
    )
    if np.ptp(markers.coding) > 2:
        findings.append(make_finding("parents_are_polyploid"))
    elif isinstance(linkage_map, str):
        findings.append(make_finding("crosses_need_map", text=linkage_map))
    else:
        variances = compute_progeny_variances(
            standardised_calls, effects, linkage_map, cross_settings.progeny
        )
        has_no_sd = (is_heterozygous | is_ungenotyped)[pairs].any(axis=1)
        progeny_sds = np.where(has_no_sd, np.nan, np.sqrt(variances[:, *pair_indices]))
        expected_sds = progeny_sds[1].copy()
        if is_ungenotyped.any() and len(
            reference := _select_reference_calls(model.panel, calls[~is_ungenotyped])
        ):
            variances = compute_progeny_variances(
                reference, effects, linkage_map, cross_settings.progeny
            )
            mask = has_no_sd & ~is_heterozygous[pairs].any(axis=1)
            distances = compute_distances(relationship)[pair_indices][mask]
            expected_sds[mask] = estimate_sd_per_distance(reference, variances[1]) * distances
        findings.append(make_finding("crosses_use_map", text=linkage_map.note))
        if is_heterozygous.any():
            parents = np.array(names)[is_heterozygous].tolist()
            findings.append(
                make_finding("parents_are_heterozygous", parent_count=len(parents), parents=parents)
            )
    if parents := np.array(names)[is_ungenotyped].tolist():
        has_usefulness = bool(np.isfinite(expected_sds[is_ungenotyped[pairs].any(axis=1)]).any())
        findings.append(
            make_finding("parents_are_ungenotyped", parents=parents, has_usefulness=has_usefulness)
        )
    if model.unlisted_records and not cross_settings.has_only_named_parents:
        findings.append(make_finding("ungenotyped_lines_not_crossed", model=model.model))
    means, normal = values[pairs].mean(axis=1), NormalDist()
    intensity = sign * normal.pdf(normal.inv_cdf(cross_settings.selected)) / cross_settings.selected
    # A cross without an expected SD is ranked as if it had the median SD.
    median_sd = np.nanmedian(expected_sds) if np.isfinite(expected_sds).any() else 0
    merit = means + intensity * np.nan_to_num(expected_sds, nan=median_sd)
    if not settings.index:
        means, merit, progeny_sds = _restore_crosses(model, settings, means, merit, progeny_sds)
    kinship = relationship[pair_indices]
    cross_count = min(cross_settings.count, len(pairs))
    max_uses = cross_settings.max_uses or compute_default_max_uses(groups, cross_count)
    if cross_count < cross_settings.count:
        counts = {"requested_count": cross_settings.count, "parent_count": len(names)}
        findings.insert(
            0, make_finding("crosses_fewer_than_requested", "", cross_count=cross_count, **counts)
        )
    planner = Planner(pairs, sign * merit, kinship, cross_count, max_uses)
    chosen, plan_findings = _choose_plan(planner, cross_settings.max_kinship)
    columns = (
        *np.array(names, object)[pairs].T,
        means,
        *progeny_sds[::-1],
        np.where(np.isnan(expected_sds), np.nan, merit),
        kinship,
    )
    table = pd.DataFrame(
        dict(zip(COLUMNS, (*columns, np.isin(np.arange(len(pairs)), chosen.rows)), strict=True))
    )
    for trait, additive_values in trait_values.items():
        trait_means = additive_values.predict_parents(standardised_calls)[pairs].mean(axis=1)
        table[f"mean_{trait}"] = restore_scale(models[trait], settings, trait_means)[0]
    table["untested_parents"] = _name_untested_parents(objective_models, names, pairs)
    table = table.iloc[np.lexsort([-sign * merit, ~table["chosen"]])].reset_index(drop=True)
    frontier: list[FrontierRow] = [
        {
            "kinship": float(kinship[rows].mean()),
            "mean": float(means[rows].mean()),
            "usefulness": float(merit[rows].mean()),
            "parents": len(np.unique(pairs[rows])),
            "chosen": rows is chosen.rows,
        }
        for rows, _ in (planner.compute_frontier(chosen) if with_frontier else [chosen])
    ]
    is_culled = "culled" in ranking and not cross_settings.list_named_parents()
    definition = make_finding(
        "crosses_defined",
        parent_count=len(names),
        leading_trait=model.trait,
        index=settings.index,
        limits=settings.limits,
        eligible_count=int((ranking["culled"] == "").sum()) if is_culled else None,
        has_usefulness=bool(table["usefulness"].notna().any()),
        selected=cross_settings.selected,
        progeny=cross_settings.progeny,
    )
    checks = set(ranking.query("status == 'check'")["line"] if "status" in ranking else ())
    checks &= {names[index] for index in pairs[chosen.rows].ravel()}
    if checks := checks - {name for _, name in cross_settings.list_named_parents()}:
        findings.append(make_finding("parents_are_checks", parents=sorted(checks)))
    findings += _describe_parent_limits(ranking[ranking["line"].isin(names)])
    return TableResult(table, [definition, *plan_findings, *findings], frontier=frontier)


def _restore_crosses(
    model: SavedModel, settings: ListConfig, means: Array, merit: Array, sds: Array
) -> tuple[Array, Array, Array]:
    """Convert k crosses' linearised means, merit and (2, k) SDs to the list's scale and level."""
    means, merit, *ends = restore_scale(
        model, settings, means, merit, *(means + sds), *(means - sds)
    )
    return means, merit, (np.array(ends[:2]) - np.array(ends[2:])) / 2


def _name_untested_parents(models: list[SavedModel], names: list[str], pairs: Indices) -> list[str]:
    """For each of the (k, 2) `pairs` of `names`, its parents with no record in `models`."""
    is_tested = np.any([model.observed.any(axis=0) for model in models], axis=0)
    tested_lines = set(np.array(models[0].genotypes.lines)[is_tested])
    labels = np.array(["" if name in tested_lines else name for name in names], object)
    return [", ".join(filter(None, pair)) for pair in labels[pairs].tolist()]


def _describe_parent_limits(parent_rows: pd.DataFrame) -> Iterator[Finding]:
    for trait, parents in list_unchecked_lines(parent_rows).items():
        yield make_finding("parents_unchecked", trait, parents=parents)
    if "culled" in parent_rows and (parents := sorted(parent_rows.query("culled != ''")["line"])):
        yield make_finding("parents_outside_limits", parents=parents)


def _get_parent_genotypes(
    model: SavedModel, candidates: Candidates | None, names: list[str]
) -> tuple[CodedCalls, Mask, Array]:
    """Return k parents' calls, the mask of those that are expectations, and C among the parents.

    C, (k, k), is the kinship that expected calls lack; see `gxeflow.kernels.single_step`.
    """
    panel, covariance = model.panel, model.panel.nonmarker_relationship
    calls: dict[int, CodedCalls] = {}
    sampling_variances = np.zeros(len(names))  # of candidates with only a pedigree
    is_ungenotyped, regression = np.zeros(len(names), bool), np.zeros((len(names), len(covariance)))
    for indices, lines in locate_names(model, candidates, True, names):
        is_ungenotyped[indices] = panel.find_ungenotyped(lines)
        if lines.dosages is not None:
            calls |= zip(indices.tolist(), lines.dosages, strict=True)
            regression[indices] = 0 if lines.regression is None else lines.regression
            if lines.regression is not None and lines.variance_deficit is not None:
                sampling_variances[indices] = (
                    panel.conditional_scales.pedigree * lines.variance_deficit
                )
            continue
        assert lines.rows is not None
        mask = is_ungenotyped[indices]
        expected_calls = panel.moments[0] + panel.moments[1] * panel.standardise_dosages(
            Lines(rows=lines.rows[mask])
        )
        calls |= zip(indices[mask].tolist(), expected_calls, strict=True)
        calls |= zip(indices[~mask].tolist(), panel.calls[lines.rows[~mask]], strict=True)
        regression[indices[mask], lines.rows[mask] - panel.genotyped_count] = 1
    stacked_calls = stack_calls([calls[index][None] for index in range(len(names))])
    kinship = regression @ covariance @ regression.T + np.diag(sampling_variances)
    return stacked_calls, is_ungenotyped, kinship


def _select_reference_calls(panel: Panel, parent_calls: CodedCalls) -> Array:
    """Return the (r, p) standardised calls of inbred lines whose crosses calibrate an expected SD.

    They are the genotyped parents, and evenly spaced lines of the trial if those are too few. If
    most are heterozygous, an ungenotyped parent presumably is too, and r is 0.
    """
    missing_count = max(MIN_REFERENCE_COUNT - len(parent_calls), 0)
    rows = np.unique(np.linspace(0, len(panel.calls) - 1, missing_count).astype(np.intp))
    step = 1 + len(parent_calls) // (MAX_REFERENCE_COUNT + 1)
    calls = stack_calls([parent_calls[::step], panel.calls[rows]])
    is_inbred = ~_flag_heterozygous(calls)
    standardised_calls = panel.standardise_dosages(impute_lines(panel, Lines(dosages=calls)))
    return standardised_calls[is_inbred & (is_inbred.mean() > 0.5)]


def _flag_heterozygous(calls: CodedCalls) -> Mask:
    is_called = ~is_missing(calls)
    is_heterozygous = is_called & (calls > 0.75) & (calls < 1.25)
    return is_heterozygous.sum(axis=1) > MAX_HETEROZYGOSITY * is_called.sum(axis=1)


def _choose_plan(planner: Planner, max_kinship: float | None) -> tuple[Plan, list[Finding]]:
    """The chosen plan, and the findings that state its constraints and its optimality gap.

    `max_kinship` defaults to the mean over all pairs, or the lowest feasible value if higher.
    """
    cross_count, kinship = planner.cross_count, planner.kinship
    has_user_limit, max_kinship = (
        max_kinship is not None,
        float(kinship.mean()) if max_kinship is None else max_kinship,
    )
    if (chosen := planner.maximise_merit(max_kinship)) is None:
        if (min_kinship_plan := planner.minimise_kinship()) is None:
            raise GxeflowError(
                f"{planner.pairs.max() + 1} parents cannot give {cross_count} crosses with "
                f"`max_uses` at {planner.max_uses}. Raise `max_uses`, lower `count`, or give more "
                "`parents`."
            )
        chosen, min_kinship = (
            min_kinship_plan,
            float(np.ceil(1000 * kinship[min_kinship_plan.rows].mean()) / 1000),
        )
        if has_user_limit:
            raise GxeflowError(
                f"no {cross_count} crosses have a mean kinship of {max_kinship:g}; the minimum is "
                f"{min_kinship:.3f}. Raise `max_kinship`, or give more `parents`."
            )
        max_kinship = min_kinship
    constraints = make_finding(
        "crossing_plan_constraints",
        cross_count=cross_count,
        max_uses=planner.max_uses,
        max_kinship=max_kinship,
    )
    if chosen.gap:
        gap = make_finding("crossing_plan_timed_out", gap=chosen.gap, seconds=TIMEOUT_SECONDS)
    else:
        gap = make_finding("crossing_plan_solved")
    findings = [constraints, gap]
    if (count := len(planner.shortlist)) < len(planner.pairs):
        findings.append(
            make_finding(
                "crossing_plan_shortlisted", shortlist_count=count, pair_count=len(planner.pairs)
            )
        )
    return chosen, findings
