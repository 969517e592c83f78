"""The inputs and outputs of a model.

A model is a module whose `MODEL` is a `ModelDefinition`, declared in `config/models.yaml`. Shapes
use m for environments and n for the panel's lines.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gxeflow.config.model_settings import ModelSettings, PriorSettings
from gxeflow.kernels.panel import Panel
from gxeflow.models.auxiliary_traits import AuxiliaryTraits
from gxeflow.models.posterior import Posterior
from gxeflow.storage.codec import Codec
from gxeflow.trial import Array, Indices, Records
from gxeflow.trial.tables import EnvironmentTable, LineTable

type Scalar = bool | int | float | str
# A row of `fits.csv`, by column. The columns depend on the model and the structure.
type DetailsRow = dict[str, Scalar]
# A table for `diagnostics/`, by column. A string is repeated in every row.
type DiagnosticTable = dict[str, NDArray[np.generic] | Sequence[Scalar] | str]


@dataclass(frozen=True)
class Task[SettingsType = ModelSettings]:
    """The specification of one fit.

    The runner is given `settings` as in the config, and gives a model its `settings_type`.
    """

    structure: str
    settings: SettingsType
    seed: int
    with_diagnostics: bool = (
        False  # whether to compute the diagnostic tables of a fit on all records
    )
    untested: bool = False  # whether the lines to predict mostly have no training records
    inputs: Collection[str] = ()  # the optional inputs that the registry declares for the model
    blended: bool = False  # whether this fit is one of those that the structure `auto` averages
    loci: bool = False  # whether to search for large loci
    hide_secondary: bool = False  # whether test cells lose their secondary traits too
    duplicate_indices: Indices | None = (
        None  # (n,) index of each line's first near-duplicate, or its own
    )
    scratch: Path | None = None  # checkpoint directory, from which a killed job resumes
    # Ω, (m + u, m): rows are the m fitted environments, then the u without records.
    similarity: Array | None = None
    environment_table: EnvironmentTable | None = None  # with rows as those of `similarity`
    line_table: LineTable | None = None  # of the panel's lines
    for_next_season: bool = False  # whether the fit is to predict years after those of its records
    has_relationships: bool = True  # False if the panel has neither markers nor a kinship
    auxiliary_traits: AuxiliaryTraits | None = None  # further traits to fit jointly with this one

    def replace_settings[NewType](self, settings: NewType) -> Task[NewType]:
        return replace(cast(Task[NewType], self), settings=settings)


class CannotFitError(Exception):
    """These records cannot be fitted. The fit is skipped, with the message as its reason."""


@dataclass(frozen=True)
class Estimates[StateType]:
    """The result of fitting a model to one group of environments."""

    state: StateType  # all that the posterior needs apart from the panel; stored in model files
    details: DetailsRow = field(default_factory=dict)
    tables: dict[str, DiagnosticTable] = field(default_factory=dict)
    single_trait_state: StateType | None = None  # of the fit without the auxiliary traits, if any


@dataclass(frozen=True)
class NoSettings:
    """The settings of a model that has none."""


@dataclass(frozen=True, kw_only=True)
class ModelDefinition[SettingsType, StateType]:
    """The functions and types that make up a model."""

    # A frozen dataclass with a field for each key of `settings` and `fixed` in `models.yaml`.
    settings_type: type[SettingsType]
    # Fits (m, n) training records, of which every environment has at least one.
    fit: Callable[[Records, Panel, Task[SettingsType]], Estimates[StateType]]
    state_codec: Codec[StateType]
    build_posterior: Callable[[StateType, Panel], Posterior]
    needs_genotypes: bool = True


def add_note(row: DetailsRow, note: str) -> None:
    row["note"] = f"{row['note']}; {note}" if row.get("note") else note


def import_model(module: str) -> ModelDefinition:
    return import_module(module).MODEL


def build_settings[SettingsType](
    settings_type: type[SettingsType], values: ModelSettings | PriorSettings
) -> SettingsType:
    """Return a `settings_type` from the config's `values`, with nested dataclasses and tuples."""
    field_types = {entry.name: entry.type for entry in fields(cast(Any, settings_type))}

    def convert_value(name: str, value: Any) -> object:
        if is_dataclass(field_type := field_types.get(name)):
            return build_settings(cast(type, field_type), value)
        return tuple(value) if isinstance(value, list) else value

    return settings_type(**{name: convert_value(name, value) for name, value in values.items()})
