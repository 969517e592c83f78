"""From fitted models to a selection: cull, rank each trait, apply the index, plan crosses.

`select_lines` runs all stages in one process. The workflow runs the same stages as separate jobs,
and builds the same `SelectionResult` from their files.
"""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from gxeflow.config.ranking import CrossesConfig, ListConfig
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.crosses.table import predict_crosses
from gxeflow.selection.index import build_index_list
from gxeflow.selection.limits import (
    LimitedTraits,
    apply_limits,
    describe_omissions,
    predict_limited_traits,
)
from gxeflow.selection.parents import tabulate_parents
from gxeflow.selection.ranking import rank_lines
from gxeflow.selection.result import TableResult
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.selection.settings import SelectionConfig


def select_lines(
    models: Mapping[str, SavedModel],
    config: SelectionConfig,
    candidates: Candidates | None,
    with_trial: bool = True,
) -> SelectionResult:
    """Rank the trial's lines and `candidates`; with `with_trial=False`, only the candidates.

    `models` are by trait, and must cover `config.traits`. A limited trait without a model takes
    the values that the leading trait's model stored from its study.
    """
    settings, leading_model = config.ranking, models[config.leading_trait]
    models = {config.leading_trait: leading_model, **models}
    limited_traits = predict_limited_traits(models, settings, candidates, with_trial)
    trait_lists = {
        trait: rank_trait(models[trait], settings, candidates, limited_traits, with_trial)
        for trait in config.traits
    }
    if settings.index:
        leading_list = build_index_list(trait_lists, models, settings, candidates, with_trial)
    else:
        leading_list = trait_lists[config.leading_trait]
    omissions = describe_omissions(
        models, settings, limited_traits.values, leading_list.table["line"]
    )
    leading_list = replace(leading_list, findings=[*omissions, *leading_list.findings])
    crosses = plan_crosses(models, leading_list.table, settings, config.crosses, candidates)
    combining_ability = None
    if config.with_combining_ability:
        ranking = trait_lists[config.leading_trait].table
        combining_ability = rank_parents(leading_model, ranking, settings, candidates)
    return SelectionResult(config, trait_lists, leading_list, crosses, combining_ability)


def rank_trait(
    model: SavedModel,
    settings: ListConfig,
    candidates: Candidates | None,
    limited_traits: LimitedTraits,
    with_trial: bool = True,
) -> TableResult:
    """One trait's list, in which lines outside the limits on `limited_traits` are culled."""
    limit_flags = apply_limits(limited_traits, settings.limits)
    return rank_lines(model, settings, candidates, with_trial, limit_flags)


def plan_crosses(
    models: Mapping[str, SavedModel],
    ranking: pd.DataFrame,
    settings: ListConfig,
    cross_settings: CrossesConfig | None,
    candidates: Candidates | None,
    with_frontier: bool = False,
) -> TableResult | None:
    """Crosses for `settings.index`, or else for the first model's trait, with each trait's mean.

    Returns None without `cross_settings`, or if that single trait's fit was skipped.
    """
    first_model = next(iter(models.values()))
    if cross_settings is None or not (settings.index or first_model.fitted.parts):
        return None
    return predict_crosses(models, ranking, settings, cross_settings, candidates, with_frontier)


def rank_parents(
    model: SavedModel, ranking: pd.DataFrame, settings: ListConfig, candidates: Candidates | None
) -> pd.DataFrame | None:
    """The parents' GCA, or None unless `model` was fitted to hybrids."""
    if not (model.genotypes.parents and model.fitted.parts):
        return None
    return tabulate_parents(model, ranking, settings, candidates)
