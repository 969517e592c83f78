"""Flags lines that are genetically distant from all tested lines."""

import numpy as np

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel, cache_per_panel
from gxeflow.trial import Array, Indices, Mask

# The threshold is this quantile of the tested lines' nearest-neighbour distances.
DISTANCE_QUANTILE = 0.99
MAX_SAMPLE_SIZE = 1500  # of the tested lines, for that quantile
BATCH_SIZE = 4000


def flag_distant_lines(panel: Panel, tested_rows: Indices, lines: Lines) -> Mask:
    """True for each of `lines` whose nearest tested line is beyond the threshold."""
    threshold = _compute_threshold(panel, tuple(tested_rows.tolist()))
    return _compute_nearest_distances(panel, tested_rows, lines) > threshold + 1e-9


@cache_per_panel
def _compute_threshold(panel: Panel, tested_rows: tuple[int, ...]) -> float:
    rows = np.array(tested_rows, np.intp)
    sample = Lines(rows=rows[:: 1 + (len(rows) - 1) // MAX_SAMPLE_SIZE])
    distances = _compute_nearest_distances(panel, rows, sample)
    return float(np.quantile(distances, DISTANCE_QUANTILE, method="higher"))


def _compute_nearest_distances(panel: Panel, tested_rows: Indices, lines: Lines) -> Array:
    """Each line's squared distance from the nearest other tested line.

    Imputation shrinks a line towards the mean, so kernel terms are divided by completeness.
    """
    kernel, tested_completeness, nearest = (
        Kernel(panel, "gblup"),
        panel.compute_completeness(Lines(rows=tested_rows)),
        [],
    )
    for batch in (lines[start : start + BATCH_SIZE] for start in range(0, len(lines), BATCH_SIZE)):
        cross_kernel, diagonal = kernel.rows(batch)
        distances = (
            cross_kernel[:, tested_rows] * (-2 / tested_completeness) + diagonal[:, None]
        ) / panel.compute_completeness(batch)[:, None]
        distances += kernel.compute_diagonal(Lines(rows=tested_rows)) / tested_completeness
        if batch.rows is not None:
            distances[batch.rows[:, None] == tested_rows] = np.inf
        nearest.append(distances.min(axis=1))
    return np.concatenate(nearest)
