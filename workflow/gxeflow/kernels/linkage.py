"""Marker correlations in a sample of lines, and imputation of calls from linked markers."""

import numpy as np

from gxeflow.kernels import equations
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel, cache_per_panel
from gxeflow.trial import Array, Indices, Mask
from gxeflow.trial.calls import is_missing, iterate_marker_blocks

MAX_SAMPLE_LINES = 500
DUPLICATE_MARKER_R2 = 0.97  # the squared correlation above which two markers are duplicates
# A marker's neighbours are its most correlated markers with n·r² above MIN_LINKAGE_CHI_SQUARE.
MAX_NEIGHBOURS = 30
MIN_LINKAGE_CHI_SQUARE = 12
RIDGE_PENALTY = 0.1


@cache_per_panel
def get_sample_rows(panel: Panel) -> Indices:
    """Return the sorted rows of a fixed random sample of up to MAX_SAMPLE_LINES lines."""
    return np.sort(np.random.default_rng(0).permutation(len(panel.calls))[:MAX_SAMPLE_LINES])


def standardise_sample(panel: Panel, markers: slice | Indices) -> Array:
    """Return the sampled lines' standardised calls at `markers`, recentred, as float32."""
    calls = panel.calls[:, markers][get_sample_rows(panel)]
    x = equations.standardise_calls(calls, panel.moments[:, markers].astype(np.float32))
    return x - x.mean(axis=0)


def normalise_sample(panel: Panel, markers: slice | Indices) -> Array:
    """Return the sampled lines' centred calls at `markers`, each column scaled to unit norm."""
    x = standardise_sample(panel, markers)
    return x / (np.linalg.norm(x, axis=0) + 1e-20)


def compute_marker_correlations(panel: Panel, markers: Indices) -> Array:
    """Return the (s, p) correlations between the s `markers` and all markers."""
    x = normalise_sample(panel, markers)
    return np.hstack(
        [x.T @ normalise_sample(panel, block) for block in iterate_marker_blocks(panel.calls)]
    )


def impute_markers(panel: Panel, lines: Lines, markers: Indices) -> tuple[Array, Array]:
    """Return the imputed (k, s) standardised calls at `markers`, and their residual variances.

    A missing call is regressed on the neighbours that the line has calls for. A call that was
    already imputed from the whole panel keeps its value. An ungenotyped line gets its
    expectation and no variance, which the kernel holds.
    """
    if not len(markers):
        return np.zeros((len(lines), 0)), np.zeros((len(lines), 0))
    if lines.rows is None:
        return _regress_on_neighbours(panel, lines, markers)
    cache = _get_imputed_columns(panel)
    if uncached_markers := [marker for marker in markers.tolist() if marker not in cache]:
        genotyped_lines = Lines(rows=np.arange(len(panel.calls)))
        columns = _regress_on_neighbours(panel, genotyped_lines, np.array(uncached_markers))
        cache |= zip(uncached_markers, np.transpose(columns, (2, 0, 1)), strict=True)
    x, variances = np.stack([cache[marker] for marker in markers.tolist()], axis=2)
    variances = np.pad(variances, ((0, panel.line_count - len(x)), (0, 0)))
    return panel.extend_rows(x, lines.rows), variances[lines.rows]


@cache_per_panel
def _get_imputed_columns(panel: Panel) -> dict[int, Array]:
    """By marker, the (2, genotyped lines) results of `impute_markers`."""
    return {}


def _regress_on_neighbours(panel: Panel, lines: Lines, markers: Indices) -> tuple[Array, Array]:
    calls = panel.calls if lines.dosages is None else lines.dosages
    rows = np.arange(len(calls)) if lines.rows is None else lines.rows

    def find_missing(line_rows: Indices, columns: Indices) -> Mask:
        cells = np.ix_(line_rows, columns)
        return is_missing(calls[cells]) | (
            lines.missing_mask is not None and lines.missing_mask[cells]
        )

    x, missing_mask = panel.standardise_dosages(lines, markers), find_missing(rows, markers)
    variances, incomplete_columns = (
        missing_mask.astype(float),
        np.flatnonzero(missing_mask.any(axis=0)),
    )
    for column, (neighbours, correlation) in zip(
        incomplete_columns, _find_neighbours(panel, markers[incomplete_columns]), strict=True
    ):
        indices = np.flatnonzero(missing_mask[:, column])
        called = ~find_missing(rows[indices], neighbours)
        covariance = correlation[1:, 1:] * called[:, None] * called[
            :, :, None
        ] + RIDGE_PENALTY * np.eye(len(neighbours))
        slopes = np.linalg.solve(covariance, (correlation[0, 1:] * called)[..., None])[..., 0]
        neighbour_calls = equations.standardise_calls(
            calls[np.ix_(rows[indices], neighbours)], panel.moments[:, neighbours]
        )
        needs_imputation = is_missing(calls[rows[indices], markers[column]])
        x[indices[needs_imputation], column] = np.vecdot(slopes, neighbour_calls)[needs_imputation]
        variances[indices, column] = np.maximum(1 - slopes @ correlation[0, 1:], 0)
    return x, variances


def _find_neighbours(panel: Panel, markers: Indices) -> list[tuple[Indices, Array]]:
    """Return each marker's neighbours, and the correlation matrix of it (first) and them."""
    cache = _get_neighbour_cache(panel)
    if uncached_markers := [marker for marker in markers.tolist() if marker not in cache]:
        for marker, r_squared in zip(
            uncached_markers,
            compute_marker_correlations(panel, np.array(uncached_markers)) ** 2,
            strict=True,
        ):
            r_squared[marker] = 0
            min_r_squared = min(MIN_LINKAGE_CHI_SQUARE / len(get_sample_rows(panel)), 0.5)
            linked = np.flatnonzero(r_squared > min_r_squared)
            neighbours = linked[np.argsort(-r_squared[linked], kind="stable")[:MAX_NEIGHBOURS]]
            x = normalise_sample(panel, np.append(marker, neighbours)).astype(float)
            cache[marker] = neighbours, x.T @ x
    return [cache[marker] for marker in markers.tolist()]


@cache_per_panel
def _get_neighbour_cache(panel: Panel) -> dict[int, tuple[Indices, Array]]:
    return {}
