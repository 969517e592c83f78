"""Auxiliary traits of a fit: the secondary traits and, under `joint`, the other ranked traits."""

from dataclasses import dataclass, replace

import numpy as np

from gxeflow.trial import Array, Indices, Mask, Trial
from gxeflow.trial.secondary import (
    MAX_TRAIT_COUNT,
    Secondary,
    compute_principal_scores,
    concatenate_columns,
)

MIN_RECORD_COUNT = 10  # per column


@dataclass(frozen=True, eq=False)
class AuxiliaryTraits:
    """c columns, each a trait in an environment, standardised on its training records."""

    columns: Secondary
    environment_indices: Indices  # (c,): environment index; m or more if not among the m fitted
    ranked: Mask  # (c,): True for a ranked trait, which is masked in test cells
    standard_deviations: Array  # (c,): in the trait's units

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.columns.traits.tolist()))


def mask_auxiliary_traits(
    trial: Trial, trait: str, held_out: Mask, keeps_secondary: Mask, *, joint: bool, secondary: bool
) -> tuple[Secondary, Mask]:
    """Return the auxiliary columns with held-out cells set to NaN, and a (c,) ranked-trait mask.

    `held_out` and `keeps_secondary` are (m, n); the latter marks the held-out cells that keep their
    secondary traits. A line or environment whose records of `trait` are all held out is masked
    entirely. `joint` includes the other ranked traits, and `secondary` the secondary ones.
    """
    training_mask = trial.traits[trait].observed & ~held_out
    masked_lines, masked_environments = (
        np.asarray(held_out.any(axis) & ~training_mask.any(axis)) for axis in (0, 1)
    )
    masked_cells = held_out | masked_lines | masked_environments[:, None]
    names = np.array(trial.environments)
    parts = []
    for name in sorted(set(trial.traits) - {trait}) if joint else ():
        values = np.where(
            masked_cells, np.nan, trial.select_training_records(name, held_out).values
        )
        parts.append(Secondary(np.full(len(names), name), names, values))
    ranked_count = sum(len(part.traits) for part in parts)
    if secondary and trial.secondary is not None:
        if keeps_secondary.any():
            masked_cells = held_out & ~keeps_secondary
            masked_lines = masked_lines & ~keeps_secondary.any(axis=0)
        mask_by_environment = dict(zip(trial.environments, masked_cells, strict=True))
        secondary_mask = np.array(
            [mask_by_environment.get(name, masked_lines) for name in trial.secondary.environments]
        )
        parts.append(
            replace(
                trial.secondary, values=np.where(secondary_mask, np.nan, trial.secondary.values)
            )
        )
    columns = concatenate_columns(parts)
    return columns, np.arange(len(columns.traits)) < ranked_count


def build_auxiliary_traits(
    columns: Secondary, is_ranked: Mask, environments: list[str], is_single: bool
) -> AuxiliaryTraits | None:
    """Select and standardise the columns for a fit to `environments`; None if none is usable.

    `is_ranked` is (c,). With `is_single`, columns of other environments are excluded.
    """
    filled = np.where(columns.observed, columns.values, np.inf)
    is_usable = columns.observed.sum(axis=1) >= MIN_RECORD_COUNT
    is_usable &= (columns.observed & (filled > filled.min(axis=1, keepdims=True))).any(axis=1)
    is_usable &= np.isin(columns.environments, [*environments, ""]) | (not is_single)
    if not is_usable.any():
        return None
    ranked, secondary = (
        columns.select_columns(is_usable & selected) for selected in (is_ranked, ~is_ranked)
    )
    columns = concatenate_columns(
        [ranked.standardise_values(), *_reduce_to_components(secondary.standardise_values())]
    )
    all_environments = list(dict.fromkeys([*environments, *columns.environments.tolist()]))
    environment_indices = np.array([all_environments.index(name) for name in columns.environments])
    standard_deviations = np.ones(len(environment_indices))
    standard_deviations[: len(ranked.traits)] = np.nanstd(ranked.values, axis=1)
    return AuxiliaryTraits(
        columns,
        environment_indices,
        np.arange(len(environment_indices)) < len(ranked.traits),
        standard_deviations,
    )


def _reduce_to_components(columns: Secondary) -> list[Secondary]:
    """Replace each large group of traits, such as wavebands, by its principal components."""
    parts = []
    for group_index, (environments, column_indices) in enumerate(columns.groups.items()):
        if len(column_indices) <= MAX_TRAIT_COUNT:
            parts.append(columns.select_columns(column_indices.ravel()))
            continue
        scores = compute_principal_scores(
            columns.values[column_indices].reshape(len(column_indices), -1)
        )
        names = [f"component {group_index + 1}.{k + 1}" for k in range(len(scores))]
        values = scores.reshape(-1, columns.values.shape[1])
        components = Secondary(
            np.repeat(names, len(environments)), np.tile(environments, len(names)), values
        )
        parts.append(
            components.select_columns(
                components.observed.sum(axis=1) >= MIN_RECORD_COUNT
            ).standardise_values()
        )
    return parts
