"""Validates and resolves the data set keys that name traits, such as `missing` and `units`."""

from collections.abc import Collection

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import OTHER_TRAITS
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.errors import GxeflowError, require_choice, suggest_choice


def check_trait_keys(dataset: DatasetConfig, traits: Collection[str]) -> None:
    for key in "missing", "recode", "real", "units", "scales":
        setting = getattr(dataset, key)
        for name, value in setting.items() if isinstance(setting, dict) else ():
            is_trait_key = isinstance(value, dict) if key == "units" else name != OTHER_TRAITS
            if is_trait_key and name not in traits:
                raise GxeflowError(
                    f"`{key}` names {name!r}, which is no trait. {suggest_choice(name, traits)}"
                )
    for name, scale in dataset.scales.items():
        if isinstance(scale, dict) and scale["min"] >= scale["max"]:
            raise GxeflowError(f"'scales.{name}' needs a `min` below its `max`.")
    for name in dataset.ignore_standard_errors:
        require_choice(name, traits, "trait", "ignore_standard_errors")


def check_unit_environments(dataset: DatasetConfig, plots: Plots) -> None:
    """Validate the environments in `units` against the raw `plots`, genotyped or not."""
    names = plots.environments.names
    for trait in plots.values:
        for name in (name for name in get_unit_factors(dataset, trait) if name not in names):
            raise GxeflowError(
                f"`units` names {name!r}, which is no environment. {suggest_choice(name, names)}"
            )


def get_unit_factors(dataset: DatasetConfig, trait: str) -> dict[str, float]:
    shared_factors = {name: f for name, f in dataset.units.items() if not isinstance(f, dict)}
    trait_factors = dataset.units.get(trait)
    return shared_factors | (trait_factors if isinstance(trait_factors, dict) else {})
