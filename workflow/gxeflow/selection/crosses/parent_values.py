"""The parents' additive values in each trait, and the objective of a crossing plan."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gxeflow.config.ranking import ListConfig
from gxeflow.kernels.lines import Lines
from gxeflow.models.posterior import MarkerEffects
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.crosses.effects import combine_effects, compute_additive_effects
from gxeflow.selection.entries import list_reference_lines
from gxeflow.selection.error_correlations import locate_names
from gxeflow.selection.index import compute_unit_weights
from gxeflow.selection.list_target import build_list_target
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Array


class AdditiveValues(NamedTuple):
    """Of one trait or of an index. A bounded trait's are linearised."""

    effects: MarkerEffects
    parent_trend: Array  # (k,): the part of the parents' values that the markers do not capture
    reference_mean: float  # of the tested entries, on which an index is centred

    def predict_parents(self, standardised_calls: Array) -> Array:
        """Return the (k,) values of the parents, from their (k, p) calls."""
        return self.effects.mean + standardised_calls @ self.effects.effects + self.parent_trend


def compute_trait_values(
    model: SavedModel, settings: ListConfig, candidates: Candidates | None, parents: list[str]
) -> AdditiveValues:
    model, trial = model.select_horizon(settings.horizon), model.genotypes
    is_reference = model.observed.any(axis=0) & np.isin(
        trial.lines, list_reference_lines(trial, settings)
    )
    names = [*parents, *np.array(trial.lines)[is_reference].tolist()]
    effects, trend = compute_additive_effects(
        model,
        build_list_target(model, settings.weights).weights,
        locate_names(model, candidates, True, names),
    )
    reference_mean = np.nan
    if model.trait in settings.index:
        reference_lines = Lines(rows=np.flatnonzero(is_reference[model.panel.core]))
        mean = effects.mean + model.panel.compute_mean_genotype(reference_lines) @ effects.effects
        reference_mean = float(mean + trend[len(parents) :].mean())
    return AdditiveValues(effects, trend[: len(parents)], reference_mean)


def compute_index_values(
    trait_values: Mapping[str, AdditiveValues],
    models: Mapping[str, SavedModel],
    settings: ListConfig,
) -> AdditiveValues:
    """Combine the traits of `settings.index`. Both mappings are by trait."""
    weights = compute_unit_weights({t: models[t].spread for t in settings.index}, settings)
    terms = [(trait_values[trait], weight) for trait, weight in weights.items()]
    offset = -sum(weight * values.reference_mean for values, weight in terms)
    return AdditiveValues(
        combine_effects([(values.effects, weight) for values, weight in terms], offset),
        np.sum([weight * values.parent_trend for values, weight in terms], axis=0),
        0.0,
    )


def restore_scale(model: SavedModel, settings: ListConfig, *arrays: Array) -> list[Array]:
    """Convert each of `arrays` of linearised values to the list's scale and level."""
    model = model.select_horizon(settings.horizon).retain_posterior()
    target = build_list_target(model, settings.weights)
    return [target.add_offset(model.fitted.restore_target(a, target.weights)) for a in arrays]
