"""Reads the registries `models.yaml`, `structures.yaml` and `schemes.yaml`."""

from functools import cache
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from gxeflow.config.bundle import read_yaml
from gxeflow.config.model_settings import ModelSettings
from gxeflow.config.scheme import SchemeConfig

# The setting that holds each kernel's parameter.
KERNEL_SETTINGS = {"gk": "bandwidth", "ak": "layers"}


class JsonSchema(TypedDict, total=False):
    """The keywords that a setting's declaration in a registry may use."""

    type: str
    description: str  # completes "it must be ..."
    default: object
    table: bool  # a path, for which Python may pass a data frame
    const: str
    enum: list[str | int | bool | None]
    anyOf: list[JsonSchema]
    items: JsonSchema
    properties: dict[str, JsonSchema]
    minimum: float
    exclusiveMinimum: float
    maximum: float
    exclusiveMaximum: float
    minLength: int
    pattern: str
    minItems: int
    maxItems: int
    uniqueItems: bool


class SchemeEntry(TypedDict):
    """The top of each YAML file explains its entries' keys."""

    question: str
    method: str
    method_with_folds: NotRequired[str]
    labels: NotRequired[Literal["groups", "years"]]
    unseen_environments: NotRequired[bool]
    settings: dict[str, JsonSchema]


class StructureEntry(TypedDict):
    method: str
    title: NotRequired[str]
    families: NotRequired[list[str]]
    free: NotRequired[bool]
    published: NotRequired[bool]


class ModelEntry(TypedDict):
    """`ModelConfig` has its further, optional keys."""

    method: str
    module: str
    family: str
    additive: bool | dict[str, str]
    inputs: list[str]
    fixed: dict[str, str | bool]
    settings: dict[str, JsonSchema]
    structures: list[str]


def get_registered_schemes() -> dict[str, SchemeEntry]:
    """Return the entries of `schemes.yaml`, by kind."""
    return read_yaml(Path(__file__).with_name("schemes.yaml"))


def get_registered_structures() -> dict[str, StructureEntry]:
    """Return the entries of `structures.yaml`, by name."""
    return read_yaml(Path(__file__).with_name("structures.yaml"))


@cache
def get_registered_models() -> dict[str, ModelEntry]:
    """Return the entries of `models.yaml`, each with the `structures` that its family can fit."""
    models = read_yaml(Path(__file__).with_name("models.yaml"))
    return {
        name: entry | {"structures": _list_family_structures(entry["family"])}
        for name, entry in models.items()
    }


def _list_family_structures(family: str) -> list[str]:
    return [
        name
        for name, entry in get_registered_structures().items()
        if family in entry.get("families", [family])
    ]


def get_model_title(name: str) -> str:
    """Return a model's title for use in a sentence, such as `the arc-cosine kernel`."""
    return get_registered_models()[name]["method"].partition(",")[0]


def get_structure_title(name: str) -> str:
    entry = get_registered_structures()[name]
    return entry.get("title", entry["method"])


def format_supporting_models(structure: str) -> str:
    """Return the names of the models that can fit `structure`, as `a, b and c`."""
    names = [
        name for name, entry in get_registered_models().items() if structure in entry["structures"]
    ]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def is_published(structure: str) -> bool:
    """Whether `structure` is one of the papers'."""
    return get_registered_structures()[structure].get("published", False)


def has_free_correlations(structure: str) -> bool:
    """Whether `structure` estimates a correlation for each pair of environments."""
    return get_registered_structures()[structure].get("free", False)


def needs_phenotypes(scheme: SchemeConfig) -> bool:
    """Whether `scheme` reads a further column of the phenotypes. The trial itself has the years."""
    entry = get_registered_schemes().get(scheme.kind)
    labels = entry and entry.get("labels")
    return labels == "groups" or bool(labels and scheme.column)


def is_additive(model: str, settings: ModelSettings) -> bool:
    """Whether a model's values are sums of allele effects, and so are heritable."""
    condition = get_registered_models()[model]["additive"]
    return condition.items() <= settings.items() if isinstance(condition, dict) else condition
