"""The weights of the environments in a list's target."""

import numpy as np
import pandas as pd

from gxeflow.errors import GxeflowError, format_examples
from gxeflow.kernels.panel import Panel
from gxeflow.models.separation import compute_target_shares
from gxeflow.partitions.forward import list_record_years
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Array, Mask, Trial
from gxeflow.trial.tables import EnvironmentTable

RECENT_YEAR_COUNT = 3  # a site without a trial in this many last years is taken to be closed


def compute_target_weights(model: SavedModel, user_weights: dict[str, float]) -> Array:
    """The (m,) environment weights, summing to 1, for the horizon that `model` is set to.

    Without `user_weights`, the fitted environments have equal weights; for next season, the sites
    in recent use have. Either is reduced for an environment that separates the lines poorly. A
    constant environment has a full share, since it changes only the level. See also
    `build_list_target`.
    """
    names, fitted = np.array(model.genotypes.environments), model.fitted
    weights = fitted.is_constant.astype(float)
    for environments, _ in fitted.parts:
        weights[environments] = np.array(model.target_shares or np.ones(len(names)))[environments]
    if user_weights and fitted.parts:
        skipped = np.setdiff1d(np.flatnonzero(weights == 0), fitted.unseen)
        weights = np.array([user_weights.get(name, 0) for name in names], dtype=float)
        if not weights.any():
            raise GxeflowError(
                "`ranking.weights` names only environments that were left out: "
                f"{format_examples(user_weights)}."
            )
        if weights[skipped].any():
            raise GxeflowError(
                f"{format_examples(names[skipped])} could not be fitted for {model.trait!r}. "
                "Leave them out of `ranking.weights`."
            )
    elif fitted.for_next_season and (table := model.genotypes.environment_table):
        weights *= compute_site_weights(table, weights > 0)
    return weights / (weights.sum() or np.nan)


def tabulate_target_weights(
    trial: Trial, panel: Panel, user_weights: dict[str, float], allows_next_season: bool
) -> pd.DataFrame:
    """The `weight` of each trait and environment, as `compute_target_weights` gives after a fit."""
    tables = []
    for name, trait in trial.traits.items():
        has_records, table = trait.observed.any(axis=1), trial.environment_table
        if user_weights:
            weights = np.array([user_weights.get(e, 0) for e in trial.environments], dtype=float)
        else:
            weights = has_records * compute_target_shares(
                trial, name, np.zeros_like(trait.observed), panel
            )
            is_constant = ~np.isnan(trial.get_constant_values(name))
            weights[is_constant] = 1
            if table and allows_next_season and len(list_record_years(trial, name)) > 1:
                weights *= compute_site_weights(table, has_records | is_constant)
        columns = {"trait": name, "environment": trial.environments}
        tables.append(pd.DataFrame(columns).assign(weight=weights / (weights.sum() or np.nan)))
    return pd.concat(tables)


def compute_site_weights(table: EnvironmentTable, is_eligible: Mask) -> Array:
    """Return (m,) weights that sum to 1 over each site's recent trials among `is_eligible`."""
    years = np.unique(table.years[is_eligible & ~np.isnan(table.years)])
    is_recent = is_eligible & ~np.isin(table.years, years[:-RECENT_YEAR_COUNT])
    sites = np.unique(table.sites, return_inverse=True)[1]
    return is_recent / np.maximum(np.bincount(sites, is_recent), 1)[sites]


def split_weights_by_location(model: SavedModel, weights: Array) -> dict[str, Array]:
    """By location in the target, its environments' (m,) weights; empty for a single location."""
    if (table := model.genotypes.environment_table) is None:
        return {}
    locations = np.unique(table.locations[(weights > 0) & (table.locations != "")]).tolist()
    shares = {name: weights * (table.locations == name) for name in locations}
    return {name: share / share.sum() for name, share in shares.items() if len(shares) > 1}
