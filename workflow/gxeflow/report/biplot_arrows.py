"""Draws a biplot's arrows, each joined to its label by a leader line of its colour."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gxeflow.report.style import truncate_name

MAX_LABEL_COUNT, SECTOR_COUNT, MAX_LABEL_LENGTH = 12, 8, 16
# Dark enough for text, and without the blue of the best lines' markers.
ARROW_COLOURS = ("#000000", "#D55E00", "#117733", "#AA4499", "#332288", "#8C6D1F")
# As fractions of the side of the square panel.
CHARACTER_WIDTH, LABEL_SPACING, LEADER_LENGTH, MARGIN = 0.021, 0.055, 0.06, 0.04


def draw_labelled_arrows(
    axis: Axes, tips: np.ndarray, names: Sequence[str], points: np.ndarray
) -> None:
    """Draw arrows to the (m, 2) `tips`, and fix equal limits that include the (n, 2) `points`.

    The labels form a column on the right. The limits are final, since the labels' positions are
    in data coordinates.
    """
    labelled = _select_labelled_arrows(tips)
    for x, y in np.delete(tips, labelled, axis=0):
        axis.plot([0, x], [0, y], color="#888888", linewidth=0.3, zorder=1)
    labels = [truncate_name(names[i], MAX_LABEL_LENGTH) for i in labelled]
    extent = np.vstack([tips, points, [0, 0]])
    low, high = extent.min(axis=0), extent.max(axis=0)
    data_width = 1 - MARGIN - LEADER_LENGTH - CHARACTER_WIDTH * max(map(len, labels))
    span = ((high - low) / [data_width, 1 - 2 * MARGIN]).max()
    x_min, y_min = low[0] - MARGIN * span, (low[1] + high[1] - span) / 2
    axis.set(xlim=(x_min, x_min + span), ylim=(y_min, y_min + span), aspect="equal")
    anchors = _assign_anchors(tips[labelled], high[0] + LEADER_LENGTH * span, y_min, span)
    for k, colour in zip(np.argsort(anchors[:, 1]), cycle(ARROW_COLOURS)):
        tip, anchor = tuple(tips[labelled[k]]), tuple(anchors[k])
        arrow = {"arrowstyle": "-|>", "color": colour, "lw": 0.9, "shrinkA": 0, "shrinkB": 0}
        axis.annotate("", tip, (0, 0), size=8, arrowprops=arrow, zorder=1.5)
        axis.plot(*np.transpose([tip, anchor]), ":", color=colour, linewidth=0.7)
        axis.annotate(
            labels[k], anchor, (2, 0), textcoords="offset points", color=colour, size=8, va="center"
        )


def _select_labelled_arrows(tips: np.ndarray) -> list[int]:
    """Return the indices of all arrows, or of each sector's longest if there are too many."""
    if len(tips) <= MAX_LABEL_COUNT:
        return list(range(len(tips)))
    sectors = pd.cut(np.arctan2(tips[:, 1], tips[:, 0]), SECTOR_COUNT, labels=False)
    return pd.Series(np.hypot(*tips.T)).groupby(sectors).idxmax().tolist()


def _assign_anchors(tips: np.ndarray, x: float, y_min: float, span: float) -> np.ndarray:
    """Return a label position at `x` for each of `tips`, as near its height as spacing allows."""
    from scipy.optimize import isotonic_regression, linear_sum_assignment  # slow to import

    offsets = LABEL_SPACING * span * np.arange(len(tips))
    bounds = y_min + MARGIN * span, y_min + (1 - MARGIN) * span - offsets[-1]
    heights = np.clip(isotonic_regression(np.sort(tips[:, 1]) - offsets).x, *bounds) + offsets
    anchors = np.column_stack([np.full(len(tips), x), heights])
    # Leader lines of minimal total length do not cross.
    return anchors[linear_sum_assignment(np.linalg.norm(tips[:, None] - anchors, axis=2))[1]]
