"""Geweke's (2004) test: with the data redrawn between sweeps, the prior is stationary."""

import numpy as np
import pytest
from scipy import stats

from gxeflow.models.bayes.chain import Chain
from gxeflow.models.bayes.convergence import compute_rhat_and_ess
from gxeflow.models.bayes.markers import MarkerEffects
from gxeflow.models.bayes.priors import Priors
from gxeflow.models.bayes.ridge import RidgeEffects
from gxeflow.models.bayes.sweep import prepare_design
from gxeflow.trial import Records

SWEEPS, MIN_SWEEPS, BURN_IN = 300_000, 20_000, 1000
LINES, MARKERS, ENVIRONMENTS = 6, 8, 2
DEGREES_OF_FREEDOM, ERROR_SCALE, TERM_SCALE, BETA = 5, 6.0, 0.3, (3.0, 5.0)


def draw_from_prior(model, x, term_count, rng, count=400_000):
    """The same quantities as `extract_chain_quantities`, drawn directly."""
    quantities = [ERROR_SCALE / rng.chisquare(DEGREES_OF_FREEDOM, count)]
    for _ in range(term_count):
        if model == "brr":
            variance = TERM_SCALE / rng.chisquare(DEGREES_OF_FREEDOM, count)
            quantities += [variance, np.sqrt(variance) * rng.normal(size=count)]
            continue
        scale = rng.gamma(1.1, TERM_SCALE / (x**2).sum(axis=1).mean() / 0.1, count)
        variance = scale / rng.chisquare(DEGREES_OF_FREEDOM, count)
        inclusion = rng.beta(*BETA, count) if model == "bayesb" else 1
        effect = np.sqrt(variance) * rng.normal(size=count) * (rng.random(count) < inclusion)
        quantities += [scale, variance, effect, *([inclusion] if model == "bayesb" else [])]
    return np.array(quantities).T


def extract_chain_quantities(model, chain, term_count):
    effects, quantities = chain.effects, [chain.error]
    for t in range(term_count):
        if model == "brr":
            quantities += [effects.variances[t], effects.effects[t, 0]]
            continue
        quantities += [effects.scales[t], 1 / effects.precisions[t, 0], effects.effects[t, 0]]
        quantities += [effects.inclusion[t]] if model == "bayesb" else []
    return quantities


@pytest.mark.slow
@pytest.mark.parametrize("interaction", [False, True], ids=["main", "gxe"])
@pytest.mark.parametrize(
    "model",
    [
        pytest.param("brr", marks=pytest.mark.smallest),
        "bayesa",
        pytest.param("bayesb", marks=pytest.mark.smallest),
    ],
)
def test_the_prior_is_stationary_under_the_sampler(get_replicates, model, interaction):
    sweep_count = get_replicates(SWEEPS, MIN_SWEEPS).count
    rng = np.random.default_rng(1)
    x = rng.normal(size=(LINES, MARKERS))
    observed = np.ones((ENVIRONMENTS, LINES), dtype=bool)
    observed[0, 0] = observed[1, 1] = False
    records = Records(np.where(observed, 0.0, np.nan), observed * (np.arange(LINES) % 3) / 2)
    priors = Priors(
        DEGREES_OF_FREEDOM, ERROR_SCALE, TERM_SCALE, BETA if model == "bayesb" else None
    )
    if model == "brr":
        left, singular, _ = np.linalg.svd(x)
        x = (left * singular)[:, :4]
        effects = RidgeEffects(x.astype(np.float32), observed, interaction, priors, rng)
    else:
        counts = observed if interaction else observed.sum(axis=0, keepdims=True)
        effects = MarkerEffects(prepare_design([x], MARKERS, counts), priors, rng)
    chain, draws = Chain(records, effects, priors, rng), []
    for _ in range(sweep_count):
        chain.run_sweep(keep=False)
        draws.append(extract_chain_quantities(model, chain, 1 + interaction))
        # Recomputed from the effects, to expose errors in the sampler's cached residuals.
        combined = effects.effects[0] + (effects.effects[1:] if interaction else 0)
        genetic = np.broadcast_to(combined @ x.T, observed.shape)[observed]
        # The means' prior is flat, so their values do not matter.
        chain.cells[:] = genetic + np.sqrt(chain.error) * rng.normal(size=len(genetic))
        chain.values[:] = chain.cells + np.sqrt(chain.noise) * rng.normal(size=len(genetic))

    prior = draw_from_prior(model, x[np.nonzero(observed)[1]], 1 + interaction, rng)
    quantiles = np.quantile(prior, [0.1, 0.25, 0.75, 0.9], axis=0)[:, None]
    below = np.hstack(np.array(draws)[BURN_IN:] < quantiles).astype(float)
    expected = np.hstack(prior < quantiles).mean(axis=0)
    _, ess = compute_rhat_and_ess(below[None])
    z = (below.mean(axis=0) - expected) / np.sqrt(
        expected * (1 - expected) * (1 / ess + 1 / len(prior))
    )
    assert ess.min() > 300 * (sweep_count - BURN_IN) / (SWEEPS - BURN_IN)
    assert np.abs(z).max() < stats.norm.isf(0.001 / 2 / len(z))
