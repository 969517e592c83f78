"""The correlations between the prediction errors of named lines."""

from collections.abc import Sequence

import numpy as np

from gxeflow.config.ranking import ListConfig
from gxeflow.kernels.lines import Lines, merge_new_lines
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.target_weights import compute_target_weights
from gxeflow.trial import Array, Indices


def compute_error_correlations(
    model: SavedModel,
    settings: ListConfig,
    candidates: Candidates | None,
    with_trial: bool,
    names: Sequence[str],
) -> Array:
    """The (k, k) correlations between the prediction errors of the k lines in `names`."""
    model = model.select_horizon(settings.horizon)
    indices, lines = zip(*locate_names(model, candidates, with_trial, names), strict=True)
    weights, inverse_order = (
        compute_target_weights(model, settings.weights),
        np.concatenate(indices).argsort(),
    )
    return model.fitted.compute_error_correlations(list(lines), weights)[
        np.ix_(inverse_order, inverse_order)
    ]


def locate_names(
    model: SavedModel, candidates: Candidates | None, with_trial: bool, names: Sequence[str]
) -> list[tuple[Indices, Lines]]:
    """Split `names` into groups of (indices into `names`, `Lines`). New lines come last."""
    rows = {name: i for i, name in enumerate(model.genotypes.lines)} if with_trial else {}
    trial_indices = np.flatnonzero([name in rows for name in names])
    trial_rows = np.array([rows[name] for name in names if name in rows], dtype=np.intp)
    groups = [
        (trial_indices[indices], lines) for indices, lines in model.panel.group_lines(trial_rows)
    ]
    if candidates and len(trial_indices) < len(names):
        candidate_indices = np.setdiff1d(np.arange(len(names)), trial_indices)
        candidate_rows = {name: i for i, name in enumerate(candidates.names)}
        selected_candidates = candidates.select_lines(
            [candidate_rows[names[i]] for i in candidate_indices.tolist()]
        )
        groups += [
            (candidate_indices[indices], lines)
            for indices, lines in model.group_candidates(selected_candidates)
        ]
    return merge_new_lines(groups)
