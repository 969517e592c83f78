"""Trials of yield with a second trait, whose genes and plot errors may be shared."""

from dataclasses import dataclass, replace

import numpy as np

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.trial.secondary import Secondary
from oracle import solve_mixed_model
from truth import Design, simulate_trial_with_loci

HERITABILITIES = np.array([0.3, 0.7])
ENVIRONMENT_CORRELATION = 0.6


@dataclass(frozen=True)
class TwoTraits:
    trial: object
    genetic: np.ndarray  # (2, m, n)
    covariances: tuple  # the A and B that it was drawn with

    @property
    def untested(self):
        return ~self.trial.traits["yield"].observed.any(axis=0)

    def predict_with_true_covariances(self):
        """Return the (m, n) BLUPs of yield from the dense reference model."""
        values = np.vstack([self.trial.traits["yield"].means, self.trial.secondary.values])
        kernel = Kernel(Panel.from_trial(self.trial), "gblup").matrix
        return solve_mixed_model(
            values, 0 * np.nan_to_num(values), kernel, *self.covariances
        ).values[: len(values) // 2]


def simulate_two_traits(
    seed,
    genetic_correlation=0.7,
    error_correlation=0.0,
    environments=3,
    lines=200,
    untested=100,
    real_markers=False,
):
    """Simulate yield, and a second trait that is recorded on every line, from 100 loci."""
    rng, m = np.random.default_rng([seed, environments]), environments
    design = Design(
        lines, untested, m, markers=800, missing_fraction=0.1, real_markers=real_markers
    )
    trial, _, loci = simulate_trial_with_loci(design, rng)
    loci = (loci - loci.mean(axis=0)) / np.sqrt(loci.var(axis=0).sum())

    def build_trait_covariance(correlation, variances):
        return np.array([[1, correlation], [correlation, 1]]) * np.sqrt(
            np.outer(variances, variances)
        )

    environment_correlations = ENVIRONMENT_CORRELATION + (1 - ENVIRONMENT_CORRELATION) * np.eye(m)
    genetic_covariance = np.kron(
        build_trait_covariance(genetic_correlation, HERITABILITIES), environment_correlations
    )
    error_covariance = np.kron(
        build_trait_covariance(error_correlation, 1 - HERITABILITIES), np.eye(m)
    )
    truth = (
        np.linalg.cholesky(genetic_covariance) @ rng.normal(size=(2 * m, loci.shape[1])) @ loci.T
    )
    records = 5 + truth + np.linalg.cholesky(error_covariance) @ rng.normal(size=truth.shape)
    trait = trial.traits["yield"]
    trait = replace(trait, means=np.where(trait.observed, records[:m], np.nan))
    secondary = Secondary(np.full(m, "height"), np.array(trial.environments), records[m:])
    trial = replace(trial, traits={"yield": trait}, secondary=secondary)
    return TwoTraits(trial, truth.reshape(2, m, -1), (genetic_covariance, error_covariance))
