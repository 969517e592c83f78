"""Fits one model to one trait of a trial."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gxeflow.api.fits import Fit, read_cell_mask
from gxeflow.api.list_models import require_fitted
from gxeflow.api.trials import Table, get_panel, resolve_trait
from gxeflow.config.registry import get_registered_models
from gxeflow.config.resolve import (
    resolve_model,
    resolve_seed,
)
from gxeflow.errors import require_choice
from gxeflow.models.interface import Task
from gxeflow.selection.saved_model import select_list_trial, train_model
from gxeflow.trial import Mask, Trial


def fit(
    trial: Trial,
    trait: str | None = None,
    model: str = "gblup",
    structure: str = "gxe",
    *,
    holdout: Table | None = None,
    seed: int | None = None,
    diagnostics: bool = False,
    hide_secondary: bool = False,
    **settings: Any,
) -> Fit:
    """Fit a model, with its `settings` as in the config. `trait` may be left out if there is one.

    `holdout`, with the columns line and environment, lists cells that the fit must not see; with
    `hide_secondary`, not their secondary traits either.
    `diagnostics` also makes the tables of `Fit.diagnostics`, which can take longer.
    """
    trait = resolve_trait(trial, trait)
    require_choice(model, get_registered_models(), "model", "model")
    entry = resolve_model(model, settings, "")
    require_choice(structure, entry.structures, "structure", "structure")
    list_trial = select_list_trial(entry, trial)
    held_out = None if holdout is None else read_cell_mask(holdout, list_trial, "holdout")
    if held_out is not None:
        held_out = _extend_holdout(held_out, list_trial, trait)
    task = Task(structure, entry.settings, resolve_seed(seed), diagnostics)
    task = replace(task, hide_secondary=bool(hide_secondary))
    fit_trait = partial(
        train_model, entry, list_trial, panel=get_panel(list_trial), task=task, held_out=held_out
    )
    paths = [Path(holdout).expanduser().absolute()] if isinstance(holdout, str | Path) else []
    require_fitted(saved := fit_trait(trait))
    return Fit(trial, saved, _fit_trait=fit_trait, _input_paths=paths)


def _extend_holdout(held_out: Mask, trial: Trial, trait: str) -> Mask:
    """Hold out the whole of each environment whose genotyped lines are all held out.

    `Trial.records` has only those lines, so a year chosen from it must not stay in the fit.
    """
    observed, is_held_out = (
        mask[:, : trial.genotyped_count] for mask in (trial.traits[trait].observed, held_out)
    )
    is_complete = observed.any(axis=1) & (is_held_out | ~observed).all(axis=1)
    return held_out | (
        is_complete[:, None] & (np.arange(len(trial.lines)) >= trial.genotyped_count)
    )
