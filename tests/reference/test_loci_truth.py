"""Large loci against true values: their false discovery rate, and their gain in accuracy."""

from dataclasses import replace

import numpy as np
import pytest

import gxeflow
from helpers import to_cell_matrix
from replicates import ACCURACY_GAIN_SD
from truth import Design, simulate_trial_with_loci

DEFAULT = {"model": "ak", "structure": "auto"}
MIN_PROBABILITY, MIN_R_SQUARED = 0.9, 0.25
LINKED_FRACTION_SD = 0.1  # between trials


def classify_reported_loci(design, seed):
    """For each locus with at least `MIN_PROBABILITY`, return whether a causal one is linked."""
    trial, _, causal = simulate_trial_with_loci(design, np.random.default_rng([seed, design.loci]))
    loci = gxeflow.fit(trial, **DEFAULT).loci.query("probability >= @MIN_PROBABILITY")
    calls = trial.markers.dosages[:, np.isin(trial.markers.names, loci["marker"])]
    return [
        (np.corrcoef(marker, causal.T)[0, 1:] ** 2).max() >= MIN_R_SQUARED for marker in calls.T
    ]


def assert_few_false_discoveries(design, replicates):
    seeds, margin = replicates.list_seeds(2000), replicates.compute_margin(LINKED_FRACTION_SD)
    for locus_count in 3, 10, 30:
        with_loci = replace(design, loci=locus_count)
        is_linked = [x for seed in seeds for x in classify_reported_loci(with_loci, seed)]
        print(f"{with_loci}: {sum(is_linked)} of {len(is_linked)} are linked")
        assert sum(is_linked) >= (0.9 - margin) * len(is_linked)
        assert locus_count > 3 or len(is_linked) > replicates.count / 2
    noise = replace(design, heritability=0)
    assert not [x for seed in seeds for x in classify_reported_loci(noise, seed)]


@pytest.mark.parametrize("environments", [1, 4])
def test_few_reported_loci_are_false_and_noise_gives_none(get_replicates, environments):
    assert_few_false_discoveries(Design(environments=environments), get_replicates(5))


@pytest.mark.slow
@pytest.mark.parametrize("environments", [1, 4])
def test_few_reported_loci_are_false_on_real_markers(real_data, get_replicates, environments):
    assert_few_false_discoveries(
        Design(environments=environments, real_markers=True), get_replicates(100)
    )


@pytest.mark.slow
@pytest.mark.parametrize("environments", [1, 4])
def test_with_five_loci_the_default_is_as_good_as_bayesb(real_data, get_replicates, environments):
    models = DEFAULT, DEFAULT | {"loci": 0}, {"model": "bayesb", "structure": "gxe"}
    replicates, scores = get_replicates(50), []
    for seed in replicates.list_seeds(2000):
        design = Design(environments=environments, loci=5, real_markers=True)
        trial, truth, _ = simulate_trial_with_loci(design, np.random.default_rng(seed))
        is_untested = ~trial.traits["yield"].observed.any(axis=0)
        values = (
            to_cell_matrix(gxeflow.fit(trial, **keys).predict()).mean(axis=0) for keys in models
        )
        scores.append(
            [np.corrcoef(v[is_untested], truth.mean(axis=0)[is_untested])[0, 1] for v in values]
        )
    default, without_loci, bayesb = np.mean(scores, axis=0)
    print(environments, f"{default:.3f}, {without_loci:.3f} without loci, BayesB {bayesb:.3f}")
    margin = replicates.compute_margin(ACCURACY_GAIN_SD)
    assert default > max(bayesb - 0.02, without_loci + 0.05) - margin
