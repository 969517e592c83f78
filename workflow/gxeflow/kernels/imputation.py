"""Imputes new lines' missing calls from the marker correlations of a panel."""

from dataclasses import replace

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel, cache_per_panel
from gxeflow.trial import Array, Mask
from gxeflow.trial.calls import decode_calls, is_missing
from gxeflow.trial.marker_regression import MarkerRegression, sample_training_rows

# Lines at or above this call rate, relative to the trial's highest, keep mean imputation.
COMPLETENESS_THRESHOLD = 0.95


def impute_lines(panel: Panel, lines: Lines) -> Lines:
    """Return `lines` with missing calls imputed. Each line is imputed independently."""
    if lines.dosages is None:
        return lines
    completeness = panel.compute_completeness(lines)
    if not len(incomplete_rows := np.flatnonzero(completeness < COMPLETENESS_THRESHOLD)):
        return lines
    called = ~is_missing(lines.dosages[incomplete_rows])
    x = panel.standardise_dosages(lines[incomplete_rows]).astype(np.float32)
    filled = np.where(called, x, _get_marker_regression(panel).predict(x, called))

    dosages, variance_deficit = decode_calls(lines.dosages), np.zeros(len(lines))
    dosages[incomplete_rows] = panel.moments[0] + panel.moments[1] * filled
    # Imputed calls vary less than observed ones; the deficit is the line's unexplained variance.
    expected_diagonal = (x**2).mean(axis=1) / completeness[incomplete_rows]
    variance_deficit[incomplete_rows] = np.maximum(expected_diagonal - (filled**2).mean(axis=1), 0)
    return replace(
        lines,
        dosages=dosages,
        variance_deficit=variance_deficit,
        missing_mask=is_missing(lines.dosages),
        row_cache={},
    )


def get_assayed_calls(panel: Panel, row: int) -> Array:
    """Return the (p,) calls of a `row` of `all_calls`, with NaN at markers that its files lack."""
    assert panel.all_calls is not None
    calls = decode_calls(panel.all_calls[row])
    if panel.imputation_scales is not None and panel.imputation_scales[row, 1]:
        calls[_find_imputed_markers(panel, tuple(panel.imputation_scales[row]))] = np.nan
    return calls


@cache_per_panel
def _find_imputed_markers(panel: Panel, scales: tuple[float, float]) -> Mask:
    """Return the markers with a fractional dosage in any line whose files give these `scales`."""
    assert panel.all_calls is not None
    assert panel.imputation_scales is not None
    calls = panel.all_calls[(panel.imputation_scales == scales).all(axis=1)]
    return np.asarray((calls % 1 > 0).any(axis=0))


@cache_per_panel
def _get_marker_regression(panel: Panel) -> MarkerRegression:
    rows = sample_training_rows(len(panel.calls))
    x = panel.standardise_dosages(Lines(rows=rows)).astype(np.float32)
    return MarkerRegression(x / np.float32(np.sqrt(len(rows) - 1)))
