"""The posterior of a sum of single effects, from markers' scores and their information.

Each effect is absent, or lies at one marker with a vector of d values whose covariance is one of
a few patterns times one of a few variances. The fit is coordinate-ascent variational Bayes.
"""

from dataclasses import dataclass

import numpy as np

from gxeflow.trial import Array, Indices

# Beta priors on the probability that an effect exists, so each locus makes another more probable.
# The prior for prediction lets uncertain loci contribute; that for reporting is stricter.
PREDICTION_INCLUSION_PRIOR, REPORTING_INCLUSION_PRIOR = (4, 1), (1, 1)
MAX_SWEEPS, CONVERGENCE_TOLERANCE = 30, 0.01
MIN_EFFECT_PROBABILITY = 0.01  # an effect less likely than this ends a sweep


@dataclass(frozen=True)
class Prior:
    pattern_roots: Array  # (k, d, d), Cholesky factors of the covariance patterns
    variances: Array  # (v,), multipliers of the patterns
    weights: Array  # (k, v), summing to 1


class SingleEffectModel:
    """The posterior of one effect at each of s markers, given (s, d, d) `information`."""

    def __init__(self, information: Array, prior: Prior) -> None:
        eigenvalues, eigenvectors = np.linalg.eigh(
            prior.pattern_roots.mT @ information[:, None] @ prior.pattern_roots
        )
        self.axes = prior.pattern_roots @ eigenvectors  # (s, k, d, d)
        ratios = prior.variances[:, None] * np.maximum(eigenvalues, 0)[:, :, None]
        self.variances = prior.variances[:, None] / (1 + ratios)  # (s, k, v, d), along the axes
        self.log_normalisers = np.log(prior.weights) - np.log1p(ratios).sum(axis=3) / 2

    def compute_log_weights(self, scores: Array) -> tuple[Array, Array]:
        """Return (s, k, v) log(prior × Bayes factor), and the (s, d) `scores` along the axes."""
        rotated_scores = np.vecmat(scores[:, None], self.axes)
        log_weights = self.log_normalisers + np.matvec(self.variances, rotated_scores**2) / 2
        return log_weights, rotated_scores

    def compute_means(self, probabilities: Array, rotated_scores: Array) -> Array:
        """Return the (s, d) posterior means, from (s, k, v) posterior `probabilities`."""
        rotated_means = np.vecmat(probabilities, self.variances) * rotated_scores
        return np.matvec(self.axes, rotated_means).sum(axis=1)

    def compute_second_moments(self, probabilities: Array, rotated_scores: Array) -> Array:
        """Return the (s, d, d) posterior second moments."""
        centres = self.variances * rotated_scores[:, :, None]
        inner = (probabilities[..., None] * centres).mT @ centres
        np.einsum("skdd->skd", inner)[:] += np.vecmat(probabilities, self.variances)
        return (self.axes @ inner @ self.axes.mT).sum(axis=1)


@dataclass(frozen=True)
class Posterior:
    inclusion_probabilities: Array  # (l, s)
    means: Array  # (l, s, d)
    second_moments: Array  # (s, d, d), summed over the effects

    def select_markers(self, markers: Indices) -> Posterior:
        """Keep only `markers`, and the effects that have a non-zero probability at any of them."""
        selection = np.ix_(
            np.flatnonzero(self.inclusion_probabilities[:, markers].any(axis=1)), markers
        )
        return Posterior(
            self.inclusion_probabilities[selection],
            self.means[selection],
            self.second_moments[markers],
        )


def fit_single_effects(
    scores: Array,
    information: Array,
    marker_priors: Array,
    prior: Prior,
    inclusion_prior: tuple[float, float],
    start: Array,
) -> Posterior:
    """Fit l effects to (s, d) `scores` with (s, d, s, d) `information`.

    `start` holds the (l, s, d) initial means. `marker_priors`, (s,), are the prior probabilities
    that an effect lies at each marker, out of the whole genome. `inclusion_prior` holds the
    parameters of the Beta prior.
    """
    marker_count, indices = len(scores), np.arange(len(scores))
    effect_model = SingleEffectModel(information[indices, :, indices], prior)
    information, means = information.reshape(scores.size, -1), start.copy()
    fitted = (means.reshape(len(means), -1) @ information).reshape(means.shape)
    residual_scores = scores - fitted.sum(axis=0)
    probabilities = np.zeros((len(means), marker_count))
    last_updates: dict[int, tuple[Array, Array]] = {}
    for _ in range(MAX_SWEEPS):
        previous = probabilities.copy()
        for effect in range(len(means)):
            other_effect_count = probabilities.sum() - probabilities[effect].sum()
            odds = (inclusion_prior[0] + other_effect_count) / (
                inclusion_prior[1] + len(means) - 1 - other_effect_count
            )
            residual_scores += fitted[effect]
            log_weights, rotated_scores = effect_model.compute_log_weights(residual_scores)
            log_weights += np.log(odds * marker_priors)[:, None, None]
            weights = np.exp(log_weights - (log_offset := max(log_weights.max(), 0)))
            weights /= weights.sum() + np.exp(-log_offset)
            last_updates[effect] = weights, rotated_scores
            probabilities[effect] = weights.sum(axis=(1, 2))
            means[effect] = effect_model.compute_means(weights, rotated_scores)
            fitted[effect] = (information @ means[effect].ravel()).reshape(scores.shape)
            residual_scores -= fitted[effect]
            if (
                probabilities[effect].sum() < MIN_EFFECT_PROBABILITY
                and not means[effect + 1 :].any()
            ):
                break
        if np.abs(probabilities - previous).max() < CONVERGENCE_TOLERANCE:
            break
    second_moments = np.sum(
        [effect_model.compute_second_moments(*pair) for pair in last_updates.values()], axis=0
    )
    return Posterior(probabilities, means, second_moments)
