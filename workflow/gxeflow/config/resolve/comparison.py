"""Resolves the models and schemes of a comparison against their registries."""

from dataclasses import fields

from gxeflow.config.files import InMemoryTable
from gxeflow.config.model import ModelConfig
from gxeflow.config.model_settings import get_max_sweep_count
from gxeflow.config.names import ALL_RECORDS, LIST_MODEL, LIST_SCHEMES
from gxeflow.config.parsing import join_key_path, parse_value
from gxeflow.config.registry import (
    JsonSchema,
    format_supporting_models,
    get_registered_models,
    get_registered_schemes,
    get_registered_structures,
)
from gxeflow.config.resolve.files import require_file
from gxeflow.config.resolve.registry_types import parse_settings
from gxeflow.config.rules import RawKeys
from gxeflow.config.scheme import SchemeConfig
from gxeflow.config.study import ComparisonConfig, ComparisonKeys, Seed
from gxeflow.errors import GxeflowError, format_examples, require_choice

DEFAULT_MODELS = ["gblup", "gk", "ak"]
MODELS_WITHOUT_GENOTYPES = ["gblup", "line_mean"]  # all kernels are then identical
MIN_DRAW_COUNT = 20
NAME_SCHEMA: JsonSchema = {"type": "string", "minLength": 1, "description": "a name"}
# The keys that every model or scheme has, beside those of its registry entry.
COMMON_MODEL_KEYS: dict[str, JsonSchema] = {
    "model": NAME_SCHEMA,
    "max_partitions": {"type": "integer", "minimum": 1},
    "threads": {"type": "integer", "minimum": 1},
    "gpu": {"type": "boolean"},
}
COMMON_SCHEME_KEYS: dict[str, JsonSchema] = {
    "scheme": NAME_SCHEMA,
    "datasets": {
        "items": NAME_SCHEMA,
        "minItems": 1,
        "uniqueItems": True,
        "description": "a list of different names",
    },
    "hide_secondary": {"type": "boolean"},
}


def resolve_seed(seed: object) -> int:
    return ComparisonKeys.seed if seed is None else parse_value(Seed, seed, "seed")


def resolve_comparison(
    keys: ComparisonKeys, dataset_names: list[str], any_genotypes: bool = True
) -> ComparisonConfig:
    schemes = {
        name: _resolve_scheme(name, scheme_keys, dataset_names)
        for name, scheme_keys in keys.schemes.items()
    }
    if LIST_MODEL in keys.settings:
        raise GxeflowError(
            f"'settings.{LIST_MODEL}': that label is reserved for the list's model. Rename it."
        )
    for label in keys.settings:
        resolve_label(label, keys, "settings")
    labels = keys.models or (DEFAULT_MODELS if any_genotypes else MODELS_WITHOUT_GENOTYPES)
    models = {label: resolve_label(label, keys, "models") for label in labels}
    for structure in keys.structures:
        require_choice(structure, get_registered_structures(), "structure", "structures")
    config = ComparisonConfig(keys.seed, models, keys.structures, schemes)
    if not any(map(config.list_structures, models.values())):
        raise GxeflowError(
            f"none of the models can fit {format_examples(keys.structures)}, which are for "
            f"{format_supporting_models(keys.structures[0])}. Add one of those to `models`, "
            "or `gxe` to `structures`."
        )
    return config


def resolve_label(label: str, keys: ComparisonKeys, key_path: str) -> ModelConfig:
    """Return the model that `label` names: one under `settings`, or else a registered one."""
    require_choice(label, [*get_registered_models(), *keys.settings], "model", key_path)
    return resolve_model(label, keys.settings.get(label, {}), f"settings.{label}")


def resolve_model(label: str, keys: object, key_path: str) -> ModelConfig:
    """Resolve a model's `keys`. Unless they have `model`, `label` is its registered name."""
    name = str(parse_value(RawKeys, keys, key_path).get("model", label))
    require_choice(name, get_registered_models(), "model", key_path or "model")
    entry = get_registered_models()[name]
    settings = parse_settings(COMMON_MODEL_KEYS | entry["settings"], keys, key_path)
    common_keys = {key: settings.pop(key) for key in COMMON_MODEL_KEYS if key in settings}
    values = {**entry, **common_keys, "name": name, "settings": settings | entry["fixed"]}
    model = ModelConfig(**{f.name: values[f.name] for f in fields(ModelConfig) if f.name in values})
    if model.gpu and not model.accelerated:
        raise GxeflowError(
            f"{join_key_path(key_path, 'gpu')!r}: {name} cannot use a GPU. Remove the key."
        )
    if model.family == "bayesian":
        _check_draw_count(model, key_path or label)
    return model


def _check_draw_count(model: ModelConfig, key_path: str) -> None:
    settings = model.settings
    limit = get_max_sweep_count(settings)
    min_iterations = settings["burn_in"] + MIN_DRAW_COUNT * settings["thin"]
    if limit < min_iterations:
        raise GxeflowError(
            f"{key_path!r}: {limit} iterations leave too few draws after a `burn_in` of "
            f"{settings['burn_in']}. Allow at least {min_iterations}, or shorten `burn_in`."
        )


def _resolve_scheme(name: str, value: object, dataset_names: list[str]) -> SchemeConfig:
    key_path = f"schemes.{name}"
    if name in (ALL_RECORDS, *LIST_SCHEMES.values()):
        raise GxeflowError(f"{key_path!r}: that name is reserved for internal fits. Rename it.")
    value = {"file": value} if isinstance(value, InMemoryTable) else value
    keys = parse_value(RawKeys, value, key_path)
    kind = str(keys.get("scheme", "file" if "file" in keys else name))
    require_choice(kind, get_registered_schemes(), "scheme", key_path)
    properties = get_registered_schemes()[kind]["settings"]
    settings = parse_settings(COMMON_SCHEME_KEYS | properties, keys, key_path)
    settings.pop("scheme", None)
    if "file" in properties:
        settings["file"] = require_file(settings.get("file", ""), f"{key_path}.file")
    if "fraction" in settings and "folds" in keys:
        if "fraction" in keys:
            raise GxeflowError(f"{key_path!r} has both `folds` and `fraction`. Keep one.")
        del settings["fraction"]
        settings["repeats"] = settings["repeats"] if "repeats" in keys else 1
    settings["datasets"] = sorted(settings.get("datasets", dataset_names))
    for dataset in settings["datasets"]:
        require_choice(dataset, dataset_names, "data set", f"{key_path}.datasets")
    field_values = {
        f.name: settings.pop(f.name) for f in fields(SchemeConfig) if f.name in settings
    }
    return SchemeConfig(kind, **field_values, options=settings)
