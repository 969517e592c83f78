"""Lists and crosses from several fits, or from model files."""

from collections.abc import Sequence
from typing import Any, Unpack, cast

import pandas as pd

from gxeflow.api.cross_plans import plan_crosses
from gxeflow.api.fits import Fit, load_model
from gxeflow.api.keys import CrossesKeywords, ListInput
from gxeflow.api.list_models import (
    INDEX_REQUIRED_MESSAGE,
    export_table,
    gather_models,
    has_index,
    rank_models,
)
from gxeflow.api.trials import File, Table
from gxeflow.errors import GxeflowError


def rank_index(
    fits: Sequence[File | Fit], candidates: Table | None = None, **keys: Unpack[ListInput]
) -> pd.DataFrame:
    """One list by an `index` of traits, from a fit or a model file of each; as for `Fit.rank`.

    `attrs["response"]` has each trait's expected response to selecting the `top` lines.
    """
    if isinstance(fits, str | Fit) or not has_index(keys):
        raise GxeflowError(INDEX_REQUIRED_MESSAGE)
    opened_fits = list(map(_open_fit, fits))
    models, settings = gather_models(opened_fits, keys)
    return export_table(rank_models(models, settings, opened_fits[0]._read_candidates(candidates)))


def crosses(
    fits: File | Fit | Sequence[File | Fit],
    parents: Any = None,
    candidates: Table | None = None,
    **keys: Unpack[CrossesKeywords],
) -> pd.DataFrame:
    """Predict crosses and choose some, for one fit or model file, or for an `index` of several.

    `parents` are names, a number of the list's best, or a file such as the report's decisions.csv.
    `keys` are those of the config's `crosses`, such as `females` and `males`, and the list's
    weights, lower_is_better, index, limits, horizon and entries. Each limited trait needs its fit,
    after the one that the crosses are for.
    """
    fit_list = cast(Sequence[File | Fit], fits if isinstance(fits, list | tuple) else [fits])
    return plan_crosses(list(map(_open_fit, fit_list)), parents, candidates, keys)


def _open_fit(model: File | Fit) -> Fit:
    return model if isinstance(model, Fit) else load_model(model)


def predict(model: File | Fit, markers: Table, **keys: Unpack[ListInput]) -> pd.DataFrame:
    """Rank the lines of a marker file by a saved model, as `gxeflow predict` does."""
    fitted = _open_fit(model)
    models, settings = gather_models([fitted], keys)
    return export_table(
        rank_models(models, settings, fitted._read_markers(markers, "markers"), with_trial=False)
    )
