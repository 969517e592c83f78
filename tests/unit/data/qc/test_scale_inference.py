"""Which traits are inferred to be bounded, on seeded draws of each kind."""

import numpy as np
import pytest
from scipy.special import expit

from gxeflow.data.qc.scale_inference import infer_scale

SEEDS = range(12)
SHAPE = 4, 90  # environments, lines


def infer_label(name, values):
    groups = list(np.arange(values.size).reshape(values.shape))
    scale = infer_scale(name, values.astype(float).ravel(), groups)
    return scale.label if scale else "linear"


def draw_liabilities(rng, low=-3, high=0):
    return np.linspace(low, high, SHAPE[0])[:, None] + rng.normal(0, 1.4, SHAPE)


def draw_scores(rng, minimum=1, maximum=9):
    thresholds = np.linspace(-3, 2, maximum - minimum)
    return minimum + np.digitize(draw_liabilities(rng), thresholds).astype(float)


def average_scores(rng, minimum, plot_count):
    liabilities = draw_liabilities(rng) + rng.normal(0, 0.6, (plot_count, *SHAPE))
    scores = minimum + np.digitize(liabilities, np.linspace(-3, 1.5, 9 - minimum))
    return scores.mean(axis=0).round(2)


MEASUREMENTS = {  # mean, SD within an environment
    "yield": (5.5, 0.9),
    "Ertrag dt/ha": (70, 8),
    "height": (85, 5),
    "Moisture %": (13, 1.2),
    "protein": (8, 0.7),
    "heading": (90, 3),
    "trait1": (7, 0.8),
    "trait2": (80, 6),
}


def draw_measurements(rng, name):
    mean, sd = MEASUREMENTS[name]
    return mean + rng.normal(0, sd / 2, (SHAPE[0], 1)) + rng.normal(0, sd, SHAPE)


@pytest.mark.parametrize("name", MEASUREMENTS)
@pytest.mark.parametrize("decimal_count", [0, 2])
@pytest.mark.parametrize("fault", ["none", "lost plots", "small units", "large units"])
def test_measurements_stay_linear(name, decimal_count, fault):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        values = draw_measurements(rng, name).round(decimal_count)
        if fault == "lost plots":
            values[rng.random(SHAPE) < rng.uniform(0.01, 0.3)] = 0
        values[0] *= {"small units": 0.1, "large units": 10}.get(fault, 1)
        assert infer_label(name, values) == "linear", seed


def test_a_skewed_measurement_without_zeros_stays_linear():
    values = np.random.default_rng(0).lognormal(1, 0.8, SHAPE)
    assert infer_label("DON", values) == "linear"


BOUNDED = {
    "percent": ("percent", lambda rng: np.round(100 * expit(draw_liabilities(rng, -5)))),
    "steps of 5": ("percent", lambda rng: 5 * np.round(20 * expit(draw_liabilities(rng)))),
    "germination": ("percent", lambda rng: np.round(100 * expit(draw_liabilities(rng, 3, 5)))),
    "1 to 9": ("1 to 9", draw_scores),
    "9 is healthy": ("1 to 9", lambda rng: 10 - draw_scores(rng)),
    "0 to 9": ("0 to 9", lambda rng: draw_scores(rng, 0)),
    "1 to 5": ("1 to 5", lambda rng: draw_scores(rng, 1, 5)),
    "odd scores": ("1 to 9", lambda rng: 2 * draw_scores(rng, 1, 5) - 1),
    "means of 3": ("1 to 9", lambda rng: average_scores(rng, 1, 3)),
    "means of 7": ("0 to 9", lambda rng: average_scores(rng, 0, 7)),
    "count": ("count", lambda rng: rng.poisson(np.exp(3.5 + draw_liabilities(rng)))),
    "proportion": ("0 to 1", lambda rng: expit(draw_liabilities(rng)).round(2)),
    "means of 0 and 1": ("0 to 1", lambda rng: rng.binomial(2, 0.4, SHAPE) / 2),
    "binary": ("binary", lambda rng: draw_liabilities(rng) > -1),
}


@pytest.mark.parametrize("kind", BOUNDED)
def test_bounded_traits_are_found_without_a_heading(kind):
    expected, draw_values = BOUNDED[kind]
    labels = {infer_label("trait", draw_values(np.random.default_rng(seed))) for seed in SEEDS}
    assert labels == {expected}


@pytest.mark.parametrize("kind", ["1 to 9", "0 to 9", "means of 3", "binary"])
@pytest.mark.parametrize("strays", [[55], [99], [-9], [55, -9], [99, 99]])
def test_typing_errors_do_not_change_a_scale(kind, strays):
    expected, draw_values = BOUNDED[kind]
    for seed in SEEDS:
        values = draw_values(np.random.default_rng(seed)).astype(float)
        values[1, : len(strays)] = strays
        assert infer_label("trait", values) == expected, seed


@pytest.mark.parametrize(
    ("name", "low", "high", "expected"),
    [
        ("Lodging incidence - 0-9 percentage scale|CO_321:0001282", 1, 7, "0 to 9"),
        ("lodging incidence", 1, 9, "1 to 9"),
        ("vigour score", 3, 8, "1 to 9"),
        ("Gelbrost", 0, 30, "percent"),
        ("yield", 1, 9, "linear"),
        ("spike number", 3, 9, "linear"),
        ("trait", 1, 2, "linear"),
    ],
)
def test_a_heading_settles_what_whole_numbers_leave_open(name, low, high, expected):
    assert infer_label(name, np.random.default_rng(0).integers(low, high + 1, SHAPE)) == expected


def test_a_low_count_is_no_score_if_its_heading_says_so():
    assert infer_label("aphid count", np.random.default_rng(0).poisson(0.7, SHAPE)) == "count"
