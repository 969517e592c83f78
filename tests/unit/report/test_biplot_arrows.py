"""Each label of a biplot is joined to its own arrow, and is legible."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text

from gxeflow.report.biplot_arrows import draw_labelled_arrows
from gxeflow.report.style import create_panels


@pytest.mark.parametrize(("arrow_count", "max_angle"), [(3, 0.4), (12, 0.1), (12, 3)])
def test_labels_are_joined_to_their_arrows_without_overlap(arrow_count, max_angle):
    angles = np.random.default_rng(0).uniform(-max_angle, max_angle, arrow_count)
    tips = np.column_stack([np.cos(angles), np.sin(angles)])
    names = [f"Bad Salzhof {i}" for i in range(arrow_count)]
    figure, (_, axis) = create_panels(["", ""], 3.7)
    draw_labelled_arrows(axis, tips, names, np.array([[-1, 0], [0.5, 0.2]]))
    figure.draw_without_rendering()
    labels = {text.get_text(): text for text in axis.texts if text.get_text()}
    tips_by_anchor = {tuple(line.get_xydata()[1]): line.get_xydata()[0] for line in axis.lines}
    np.testing.assert_allclose([tips_by_anchor[labels[name].xy] for name in names], tips)
    boxes = [Text.get_window_extent(label) for label in labels.values()]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(axis.bbox.contains(*corner) for box in boxes for corner in box.corners())
