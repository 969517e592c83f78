import itertools
import math
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gxeflow.kernels import equations
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.trial.calls import iterate_marker_blocks


def simulate_calls(seed, line_count=9, marker_count=30):
    rng = np.random.default_rng(seed)
    calls = rng.integers(0, 3, (line_count, marker_count)).astype(float)
    calls[2:][rng.random((line_count - 2, marker_count)) < 0.1] = np.nan
    calls[0], calls[1] = 2 * (np.arange(marker_count) % 2), 1
    return calls


def standardise_reference(calls):
    """Impute, centre and scale `calls` one marker at a time, in pure Python."""
    columns = []
    for column in calls.T.tolist():
        mean = statistics.fmean(value for value in column if not math.isnan(value))
        filled = [mean if math.isnan(value) else value for value in column]
        columns.append([(value - mean) / statistics.stdev(filled) for value in filled])
    return np.array(columns).T


def compute_arc_cosine_entry(x, y, layers):
    """Eq. 3 and Eq. 4 of Crossa et al. 2019."""

    def apply_layer(xy, xx, yy):
        theta = math.acos(max(-1, min(1, xy / math.sqrt(xx * yy))))
        j = math.sin(theta) + (math.pi - theta) * math.cos(theta)
        return math.sqrt(xx * yy) * j / math.pi

    xy, xx, yy = x @ y, x @ x, y @ y
    for _ in range(layers):
        xy, xx, yy = apply_layer(xy, xx, yy), apply_layer(xx, xx, xx), apply_layer(yy, yy, yy)
    return xy


def compute_reference_kernel(x, name, parameter):
    q = statistics.median(sum((a - b) ** 2) for a, b in itertools.combinations(x, 2))
    entry = {
        "gblup": lambda a, b: a @ b / len(a),
        "gk": lambda a, b: math.exp(-parameter * sum((a - b) ** 2) / q),
        "ak": lambda a, b: compute_arc_cosine_entry(a, b, parameter) / len(a),
    }[name]
    return np.array([[entry(a, b) for b in x] for a in x])


CASES = [("gblup", 0), ("gk", 0.25), ("gk", 2), ("ak", 1), ("ak", 2), ("ak", 7), ("ak", 30)]


@pytest.mark.parametrize(("name", "parameter"), CASES)
def test_entries_equal_the_papers_equations(name, parameter):
    calls = simulate_calls(1)
    raw = compute_reference_kernel(standardise_reference(calls), name, parameter)
    g = Panel(calls).relationship
    diagonal = np.diag(g)
    actual = {
        "gblup": lambda: g,
        "gk": lambda: equations.compute_gaussian_kernel(
            g, diagonal, diagonal, parameter, equations.compute_median_distance(g)
        ),
        "ak": lambda: equations.compute_arc_cosine_kernel(g, diagonal, diagonal, parameter),
    }[name]()
    np.testing.assert_allclose(actual, raw, rtol=0, atol=1e-10)

    centring = np.eye(len(raw)) - 1 / len(raw)
    centred = centring @ raw @ centring
    matrix = Kernel(Panel(calls), name, parameter).matrix
    np.testing.assert_allclose(matrix, centred / np.diag(centred).mean(), rtol=0, atol=1e-10)


@given(st.integers(0, 10**6), st.sampled_from(CASES))
def test_a_panel_line_passed_as_dosages_gets_the_same_row(seed, case):
    calls = simulate_calls(seed)
    kernel = Kernel(Panel(calls), *case)
    cross, diagonal = kernel.rows(Lines(dosages=calls[[3]].copy()))
    np.testing.assert_allclose(cross[0], kernel.matrix[3], atol=1e-9)
    np.testing.assert_allclose(diagonal[0], kernel.matrix[3, 3], atol=1e-9)
    assert np.linalg.eigvalsh(kernel.matrix)[0] > -1e-9


@pytest.mark.parametrize("case", CASES)
def test_a_scaled_kinship_gives_the_same_kernel_as_markers(case):
    from_markers = Panel(simulate_calls(2))
    from_kinship = Panel(kinship=3 * from_markers.relationship)
    np.testing.assert_allclose(
        Kernel(from_kinship, *case).matrix, Kernel(from_markers, *case).matrix, atol=1e-10
    )


def test_blockwise_relationship_equals_the_full_product():
    calls = simulate_calls(3, line_count=600, marker_count=8000)
    assert len(list(iterate_marker_blocks(calls))) > 1
    filled = np.where(np.isnan(calls), np.nanmean(calls, axis=0, dtype=float), calls)
    x = (filled - filled.mean(axis=0)) / filled.std(axis=0, ddof=1)
    np.testing.assert_allclose(Panel(calls).relationship, x @ x.T / 8000, atol=1e-10)
