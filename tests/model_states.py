"""Reads and edits the state of a fitted mixed model."""

from dataclasses import replace

import numpy as np


def get_state(fit):
    return fit._saved.fitted.parts[0].state


def replace_state(fit, **changes):
    """Replace fields of the state of `fit`, in place, and return the new state."""
    parts = fit._saved.fitted.parts
    parts[0] = parts[0]._replace(state=replace(parts[0].state, **changes))
    return parts[0].state


def remove_covariance_errors(fit):
    """Treat the covariances of `fit` as known, as the textbook model does; return its state."""
    return replace_state(fit, covariances=replace(get_state(fit).covariances, errors=None))


def predict_with_errors(solution, lines, weights, prediction_mask, means):
    """Return the environments' values, and the error variances of the sums under `weights`."""
    values = solution.predict_values(lines, solution.build_targets(np.eye(len(solution.genetic))))
    targets = solution.build_targets(weights)
    return values, solution.compute_error_variances(lines, targets, prediction_mask, means)
