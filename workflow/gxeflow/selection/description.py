"""The findings that describe a list's model, target and accuracy."""

from collections.abc import Iterator

import numpy as np

from gxeflow.config.model_settings import has_loci
from gxeflow.config.ranking import ListConfig
from gxeflow.config.registry import (
    get_model_title,
    get_registered_models,
    get_structure_title,
    is_additive,
)
from gxeflow.findings import Finding, make_finding
from gxeflow.models.evidence import MIN_SIGNAL_PROBABILITY
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Array


def describe_model(
    model: SavedModel,
    weights: Array,
    settings: ListConfig,
    candidates: Candidates | None,
    ranked_count: int,
) -> Iterator[Finding]:
    """`weights` are the (m,) shares of the environments in the list's target."""
    if model.chance_of_signal < MIN_SIGNAL_PROBABILITY:
        chance = float(model.chance_of_signal)
        yield make_finding("records_may_be_noise", model.trait, chance_of_signal=chance)
    if not model.fitted.parts:
        yield make_finding("fit_skipped", reason=model.fitted.details[0]["note"])
        return
    named_weights = zip(model.genotypes.environments, weights.tolist(), strict=True)
    yield make_finding(
        "list_method",
        model.trait,
        model=model.model,
        model_title=get_model_title(model.model),
        structure=model.structure,
        structure_title=get_structure_title(model.structure),
        has_relationships=not model.panel.unrelated,
        weights={name: weight for name, weight in named_weights if weight},
        sites=_sum_site_weights(model, weights),
        has_user_weights=bool(settings.weights),
        lower_is_better=model.trait in settings.lower_is_better,
    )
    shares = zip(model.genotypes.environments, model.target_shares, weights, strict=False)
    reduced_shares = {name: share for name, share, weight in shares if weight and share < 0.995}
    if reduced_shares and not settings.weights:
        yield make_finding("environments_count_less", model.trait, shares=reduced_shares)
    yield make_finding(_classify_values(model, weights))
    yield from _describe_ungenotyped_lines(model)
    yield from _describe_horizon(model, settings)
    yield make_finding(
        "chance_top_defined", top=settings.top, is_certain=ranked_count <= settings.top
    )
    yield from _describe_accuracy(model, _classify_accuracy_scope(model, candidates))
    has_only_kinship = not model.panel.unrelated and model.panel.dosages is None
    if has_only_kinship and has_loci(model.settings, model.structure):
        yield make_finding("loci_need_markers")
    if ignored_inputs := _list_ignored_inputs(model):
        yield make_finding("inputs_ignored", inputs=ignored_inputs)


def _classify_accuracy_scope(model: SavedModel, candidates: Candidates | None) -> str:
    """Which of the list's lines validation covers, as a key of `ACCURACY_SCOPES`."""
    trial = model.genotypes
    if trial.parents:
        return "all" if trial.parents.is_compared.all() else "genotyped_parents"
    has_pedigree_candidates = candidates is not None and candidates.relationships is not None
    has_genotypes = trial.markers is not None or trial.pedigree is not None
    if trial.ungenotyped_count or (has_pedigree_candidates and has_genotypes):
        return "genotyped_lines"
    return "all"


def _describe_accuracy(model: SavedModel, scope: str) -> Iterator[Finding]:
    """State the stored accuracy only if it was measured for the horizon that `model` is set to."""
    if model.fitted.for_next_season != (model.accuracy_by_year is not None):
        return
    if model.accuracy_by_year is not None:
        yield make_finding(
            "forward_accuracy", model.trait, accuracy_by_year=model.accuracy_by_year, scope=scope
        )
    elif model.accuracy.keys() & {"new", "retested"}:
        yield make_finding(
            "list_accuracy",
            model.trait,
            accuracy=dict(model.accuracy),
            has_auxiliary_traits=model.has_auxiliary_records is not None,
            scope=scope,
        )


def _describe_ungenotyped_lines(model: SavedModel) -> Iterator[Finding]:
    if len(sources := model.genotypes.ungenotyped_sources):
        pedigree_count = int((sources == "pedigree").sum())
        yield make_finding(
            "ungenotyped_lines_ranked",
            pedigree_count=pedigree_count,
            independent_count=len(sources) - pedigree_count,
        )
    elif model.unlisted_records and not model.genotypes.parents:
        yield make_finding("ungenotyped_lines_not_ranked", model=model.model)


def _sum_site_weights(model: SavedModel, weights: Array) -> dict[str, float]:
    """By site, its share of a target for next season; empty for the observed environments."""
    if not (model.fitted.for_next_season and (table := model.genotypes.environment_table)):
        return {}
    sites = np.unique(table.sites[weights > 0]).tolist()
    return {site: round(float(weights[table.sites == site].sum()), 9) for site in sites}


def _describe_horizon(model: SavedModel, settings: ListConfig) -> Iterator[Finding]:
    table = model.genotypes.environment_table
    year_count = table.select_rows(model.observed.any(axis=1)).year_count if table else 0
    if model.fitted.for_next_season:
        yield make_finding("horizon_is_next_season")
    elif year_count > 1:
        yield make_finding("horizon_is_observed", is_requested=settings.horizon == "observed")
    else:
        yield make_finding("year_effect_not_measured", model.trait, year_count=year_count)


def _classify_values(model: SavedModel, weights: Array) -> str:
    """The code of the finding that says what the values include."""
    if model.panel.unrelated:
        records = next(model.fitted.iter_posteriors())[1].restore_records()
        has_replicates = records is None or records.noise.any()
        if np.count_nonzero(weights) == 1 and not has_replicates:
            return "values_without_replicates"
        return "values_without_markers"
    if model.genotypes.parents:
        return "values_are_of_hybrids"
    if not get_registered_models()[model.model]["inputs"]:
        return "values_ignore_markers"
    return "values_are_additive" if is_additive(model.model, model.settings) else "values_are_total"


def _list_ignored_inputs(model: SavedModel) -> list[str]:
    provided_inputs = {
        "pedigree": model.genotypes.pedigree,
        "fixed_markers": model.genotypes.fixed_markers,
        "secondary": model.has_secondary_input,
    }
    used_inputs = {*get_registered_models()[model.model]["inputs"], *model.settings}
    return [name for name, value in provided_inputs.items() if value and name not in used_inputs]
