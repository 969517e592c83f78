"""A saved model's predictions, a row per line and environment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gxeflow.kernels.lines import Lines
from gxeflow.models.posterior import Prediction
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.hybrids import list_untested_crosses
from gxeflow.selection.ranking import describe_candidates
from gxeflow.selection.result import TableResult
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Indices, Mask
from gxeflow.trial.hybrids import CrossCalls


def predict_cells(model: SavedModel, prediction_mask: Mask) -> pd.DataFrame:
    """Predict the trial's cells where `prediction_mask`, (m, n), is true."""
    rows = np.flatnonzero(prediction_mask.any(axis=0))
    names, groups = [model.genotypes.lines[i] for i in rows], model.panel.group_lines(rows)
    return _tabulate_predictions(model, names, groups, prediction_mask[:, rows])


def predict_candidates(model: SavedModel, candidates: Candidates) -> TableResult:
    if model.genotypes.parents:
        candidates = _list_crosses_of_parents(model, candidates)
    prediction_mask = np.ones(
        (len(model.genotypes.environments), len(candidates.names)), dtype=bool
    )
    groups = model.group_candidates(candidates) if candidates.names else []
    return TableResult(
        _tabulate_predictions(model, candidates.names, groups, prediction_mask),
        describe_candidates(candidates),
    )


def predict_all(model: SavedModel) -> pd.DataFrame:
    """Predict every line, or for hybrids every possible cross, in every environment."""
    table = predict_cells(model, np.ones_like(model.observed))
    if (
        not model.genotypes.parents
        or not (crosses := list_untested_crosses(model.genotypes, None)).names
    ):
        return table
    prediction_mask = np.ones((len(model.observed), len(crosses.names)), dtype=bool)
    cross_table = _tabulate_predictions(
        model, crosses.names, model.group_candidates(crosses), prediction_mask
    )
    return pd.concat([table, cross_table], ignore_index=True)


def _list_crosses_of_parents(model: SavedModel, new_parents: Candidates) -> Candidates:
    """The untested crosses that involve any of `new_parents`."""
    crosses = list_untested_crosses(model.genotypes, new_parents)
    assert crosses.parents is not None
    assert isinstance(crosses.calls, CrossCalls)
    rows = np.flatnonzero(
        np.isin(crosses.parents.names, new_parents.names)[crosses.calls.pairs].any(axis=1)
    )
    return replace(crosses, names=[crosses.names[i] for i in rows], calls=crosses.calls[rows])


def _tabulate_predictions(
    model: SavedModel,
    names: Sequence[str],
    groups: list[tuple[Indices, Lines]],
    prediction_mask: Mask,
) -> pd.DataFrame:
    """A row per true cell of `prediction_mask`, (m, k). `groups` locate the k `names`."""
    values = np.empty((3, *prediction_mask.shape))
    for indices, lines in groups:
        values[..., indices] = model.fitted.predict(lines, prediction_mask[:, indices])
    environments, columns = np.nonzero(prediction_mask)
    table = {
        "line": np.array(names, dtype=object)[columns],
        "environment": np.array(model.genotypes.environments, dtype=object)[environments],
        **dict(zip(Prediction._fields, values[:, prediction_mask], strict=True)),
    }
    return pd.DataFrame(table)
