"""The transformations of bounded traits, and the loadings of environments."""

import numpy as np
import pytest

from gxeflow.trial import Records
from gxeflow.trial.scales import Scale

SCALES = [Scale("percent", 0, 100), Scale("score", 1, 9), Scale("count", 0, np.inf)]


@pytest.mark.parametrize("scale", SCALES, ids=lambda scale: scale.kind)
def test_restoring_inverts_the_transformation_and_keeps_the_bounds(scale):
    rng = np.random.default_rng(0)
    values = rng.uniform(scale.minimum, min(scale.maximum, 500), 200)
    assert scale.restore_values(scale.transform_values(values)) == pytest.approx(values)
    for dispersion in 0, 0.3, 1:
        restored = scale.restore_values(np.sort(rng.normal(0.5, 2, 200)), dispersion)
        assert (np.diff(restored) >= 0).all()
        assert scale.minimum <= restored[0] < restored[-1] <= scale.maximum


def test_the_transformation_stabilises_binomial_and_poisson_variances():
    rng, percent, count = np.random.default_rng(1), SCALES[0], SCALES[2]
    for level in 0.1, 0.5, 0.85:
        angles = percent.transform_values(rng.binomial(100, level, 20_000))
        assert angles.std() == pytest.approx(1 / np.pi / 10, rel=0.05)
        roots = count.transform_values(rng.poisson(200 * level, 20_000))
        assert roots.std() == pytest.approx(0.5, rel=0.05)


def estimate_loadings(values):
    return Records(values, np.zeros(values.shape)).standardise_values()[0].loadings


def test_loadings_follow_the_true_ones_despite_missing_cells():
    rng, true_loadings = np.random.default_rng(2), np.array([0.1, 0.5, 1, 1, 2, 3])
    values = np.outer(true_loadings, rng.normal(size=1500)) + rng.normal(size=(6, 1500))
    values[rng.random(values.shape) < 0.3] = np.nan
    loadings = estimate_loadings(values + rng.normal(0, 9, (6, 1)))
    ratios = loadings.genetic_scales / loadings.genetic_scales.mean() * true_loadings.mean()
    assert ratios == pytest.approx(true_loadings, abs=0.15)
    assert np.ptp(loadings.residual_scales) < 0.3 * loadings.residual_scales.mean()


def test_chance_differences_between_environments_are_shrunk_away():
    rng = np.random.default_rng(3)
    correlation_sds = [
        estimate_loadings(rng.normal(size=40) + rng.normal(size=(12, 40))).correlations.std()
        for _ in range(10)
    ]
    assert np.mean(correlation_sds) < 0.03  # a correlation's standard error is over 0.1


def test_diverse_lines_do_not_inflate_their_environments_scale():
    rng = np.random.default_rng(4)
    line_values = rng.normal(size=600)
    values = line_values + rng.normal(0, 0.7, (8, 600))
    values[0, np.abs(line_values) < 1] = np.nan  # only the extreme lines
    sds = np.nanstd(values, axis=1)
    scales = estimate_loadings(values).genetic_scales
    assert sds[0] / sds[1:].mean() > 1.3
    assert scales[0] / scales[1:].mean() == pytest.approx(1, abs=0.12)
