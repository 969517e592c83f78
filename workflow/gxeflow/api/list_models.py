"""Gathers the models and settings that a list needs from some fits, and ranks by them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from gxeflow.api.keys import ListInput
from gxeflow.api.trials import resolve_trait
from gxeflow.config.json_codec import encode_value
from gxeflow.config.ranking import Bounds, ListConfig
from gxeflow.config.resolve import (
    resolve_list,
)
from gxeflow.errors import GxeflowError, require_choice, suggest_choice
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.result import TableResult
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.select_lines import select_lines
from gxeflow.selection.settings import SelectionConfig

if TYPE_CHECKING:
    from gxeflow.api.fits import Fit

INDEX_REQUIRED_MESSAGE = "an index needs a list of fits, and weights such as `index={'yield': 2}`."


def rank_models(
    models: dict[str, SavedModel],
    settings: ListConfig,
    candidates: Candidates | None,
    with_trial: bool = True,
) -> TableResult:
    """The list by the index or by the first model's trait; a saved selection's has every trait."""
    first_model = next(iter(models.values()))
    is_selection = bool(first_model.other_models)
    traits = sorted(models) if is_selection else list(settings.index or [first_model.trait])
    config = SelectionConfig(settings, first_model.trait, traits)
    result = select_lines(models, config, candidates, with_trial)
    if is_selection:
        return replace(result.leading_list, table=result.selection)
    return result.leading_list


def export_table(result: TableResult) -> pd.DataFrame:
    """Return the table with its findings in `attrs`, copied to keep the model immutable."""
    result.table.attrs = deepcopy(result.build_metadata())
    return result.table


def has_index(user_keys: ListInput) -> bool:
    return bool(resolve_list({"index": user_keys.get("index")}, "").index)


def gather_models(
    fits: Sequence[Fit], user_keys: ListInput
) -> tuple[dict[str, SavedModel], ListConfig]:
    """Return the models that a list needs, by trait with the first fit's first, and its settings.

    `user_keys` replace the saved keys, except that `limits` are replaced trait by trait.
    """
    first_fit = fits[0]
    if len({fit._saved.genotypes.lines for fit in fits}) != 1:
        raise GxeflowError("the fits of an index, or of limits, must be of one trial.")
    models = {first_fit.trait: first_fit._saved} | first_fit._saved.other_models
    models |= {fit.trait: fit._saved for fit in fits[1:] if fit.trait != first_fit.trait}
    lower_is_better = user_keys.get("lower_is_better")
    if isinstance(lower_is_better, bool) and not has_index(user_keys):
        user_keys = user_keys | {"lower_is_better": [first_fit.trait] * lower_is_better}
    requested = resolve_list(user_keys, "")
    for key, traits in ("index", requested.index), ("limits", requested.limits):
        for trait in (trait for trait in traits if trait not in models):
            if first_fit._fit_trait is None or len(fits) > 1:
                raise GxeflowError(
                    f"unknown trait {trait!r} in {key!r}. {suggest_choice(trait, models)} Each "
                    "trait needs its own fit or model file, or pass a study's selection.npz."
                )
            models[trait] = first_fit._fit_trait(resolve_trait(first_fit.trial, trait))
            require_fitted(models[trait])
    for trait in requested.lower_is_better:
        require_choice(trait, [*models, *first_fit.trial.traits], "trait", "lower_is_better")
    minimised_traits = {
        t for model in models.values() if model.ranking for t in model.ranking.lower_is_better
    }
    saved = replace(
        first_fit._saved.ranking or ListConfig(), lower_is_better=sorted(minimised_traits)
    )
    if requested.limits:
        limits = saved.limits | requested.limits
        for trait, bounds in saved.limits.items():  # new bounds are for the same pressure
            if "pressure" in bounds:
                limits[trait] = Bounds(pressure=bounds["pressure"]) | limits[trait]
        user_keys = user_keys | {"limits": limits}
    return models, resolve_list(encode_value(saved) | user_keys, "")


def require_fitted(saved: SavedModel) -> None:
    if not saved.fitted.parts:
        raise GxeflowError(f"cannot fit {saved.trait!r}: it was {saved.fitted.details[0]['note']}.")
