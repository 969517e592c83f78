"""Resolves `ranking` and `crosses`, where a data set's keys take precedence over the study's."""

import math
from collections.abc import Collection
from dataclasses import fields, replace
from typing import Any, Final

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.parsing import join_key_path, parse_value
from gxeflow.config.ranking import CrossesConfig, ListConfig, RankingConfig, RankingKeys
from gxeflow.config.resolve.comparison import resolve_label
from gxeflow.config.resolve.files import require_file_set
from gxeflow.config.rules import RawKeys
from gxeflow.config.study import CrossesOverrides, RankingOverrides, StudyKeys
from gxeflow.errors import GxeflowError, require_choice, suggest_choice

# The keys of `ranking` that it passes to its model.
MODEL_SETTING_KEYS: Final = ("joint", "loci", "secondary")


def resolve_list(keys: object, key_path: str) -> ListConfig:
    """Resolve the keys of `ranking` that apply to a fitted model, not those that choose it."""
    config = parse_value(ListConfig, keys, key_path)
    _check_list(config, [], key_path)
    return config


def resolve_ranking(
    study: StudyKeys, name: str, datasets: dict[str, DatasetConfig]
) -> tuple[RankingConfig | None, str]:
    """Return the data set `name`'s ranking, or None if that is disabled, and its leading trait."""
    key_path, traits = f"datasets.{name}.ranking", datasets[name].traits
    overrides = parse_value(RankingOverrides, study.datasets[name].get("ranking"), key_path)
    if overrides is False or (study.ranking is False and not overrides):
        return None, traits[0]
    keys = _merge_overrides(RankingKeys, {"ranking": study.ranking, key_path: overrides})
    model = resolve_label(keys.model, study, "ranking.model")
    structure = keys.structure or ("auto" if "auto" in model.structures else "gxe")
    require_choice(structure, model.structures, "structure", "ranking.structure")
    for setting in MODEL_SETTING_KEYS:
        if getattr(keys, setting) is None:
            continue
        if setting not in model.settings:
            raise GxeflowError(
                f"'ranking.{setting}' is for gblup, gk and ak, not {keys.model}. Remove it."
            )
        model = replace(model, settings=model.settings.copy())
        model.settings[setting] = getattr(keys, setting)
    _check_list(keys, traits, "ranking")
    all_traits = [trait for dataset in datasets.values() for trait in dataset.traits]
    for key in "lower_is_better", "index", "limits":
        is_overridden = isinstance(overrides, dict) and key in overrides
        _check_traits(getattr(keys, key), traits if is_overridden else all_traits, key)
    if keys.trait:
        require_choice(keys.trait, all_traits, "trait", "ranking.trait")
    list_config = replace(
        ListConfig(**{field.name: getattr(keys, field.name) for field in fields(ListConfig)}),
        index=keys.index if set(keys.index) <= set(traits) else {},
        limits={trait: bounds for trait, bounds in keys.limits.items() if trait in traits},
    )
    leading_trait = keys.trait if keys.trait and keys.trait in traits else traits[0]
    return RankingConfig(model, structure, list_config), leading_trait


def resolve_crosses(
    study: StudyKeys, name: str, dataset: DatasetConfig, is_ranked: bool
) -> CrossesConfig | None:
    """Return the data set `name`'s crosses, or None if they are disabled or inapplicable."""
    key_path, raw_keys = f"datasets.{name}.crosses", study.datasets[name]
    is_crossable = is_ranked and (dataset.markers or dataset.simulate) and not dataset.has_parents
    overrides = bool(is_crossable and study.crosses is not False)
    if "crosses" in raw_keys:
        overrides = parse_value(CrossesOverrides, raw_keys["crosses"], key_path)
    if overrides is False:
        return None
    if not is_crossable:
        raise GxeflowError(
            f"{key_path!r} needs a list of lines that have markers and are no hybrids."
        )
    crosses = _merge_overrides(CrossesConfig, {"crosses": study.crosses, key_path: overrides})
    return require_parent_files(crosses, "crosses")


def require_parent_files(crosses: CrossesConfig, key_path: str) -> CrossesConfig:
    """Return `crosses` with the paths of its parents' files expanded; each file must exist."""
    entries: dict[str, Any] = {
        key: require_file_set(entry, join_key_path(key_path, key))
        for key, entry in crosses.parent_files.items()
    }
    return replace(crosses, **entries)


def _merge_overrides[T](section: type[T], values_by_key_path: dict[str, object]) -> T:
    """Parse the mappings among the values as one `section`. A later key replaces an earlier one."""
    merged_keys: RawKeys = {}
    for key_path, value in values_by_key_path.items():
        merged_keys |= value if isinstance(value, dict) else {}
        result = parse_value(section, merged_keys, key_path)
    return result


def _check_list(config: ListConfig, traits: list[str], key_path: str) -> None:
    for trait, bounds in config.limits.items():
        bounds_path = join_key_path(key_path, "limits", trait)
        if bounds.get("min", -math.inf) > bounds.get("max", math.inf):
            raise GxeflowError(f"{bounds_path!r} has a `min` above its `max`.")
    for key, weights in ("weights", config.weights), ("index", config.index):
        if weights and not 0 < sum(weights.values()) < math.inf:
            raise GxeflowError(f"{join_key_path(key_path, key)!r} needs a weight above zero.")
    for name in (n for n in config.targets if n in [*config.index, *config.limits, *traits]):
        raise GxeflowError(
            f"{join_key_path(key_path, 'targets', name)!r} has the name of a trait, so both "
            f"would have the column 'sd_{name}'. Rename the target."
        )


def _check_traits(traits: Collection[str], allowed_traits: list[str], key: str) -> None:
    for trait in (trait for trait in traits if trait not in allowed_traits):
        raise GxeflowError(
            f"unknown trait {trait!r} in 'ranking.{key}'. {suggest_choice(trait, allowed_traits)} "
            "A trait must also be listed under `traits`."
        )
