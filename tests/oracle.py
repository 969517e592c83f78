"""A dense reference mixed model, which forms every matrix and shares no code with gxeflow."""

from typing import NamedTuple

import numpy as np


class ReferenceSolution(NamedTuple):
    log_likelihood: float  # restricted
    values: np.ndarray  # (m, n) BLUPs of the fixed effects + u
    errors: np.ndarray  # (m, n), their error variances
    records: np.ndarray  # (m, n) conditional means of records; an observed one is itself
    centred_errors: np.ndarray  # (m, n, m, n) error covariances, with the means left out


def solve_mixed_model(values, noise, kernel, genetic, residual, markers=None, line_effects=0):
    """Solve V = `genetic` ⊗ `kernel` + `residual` ⊗ I + diag(`noise`) for (m, n) `values`.

    `markers` are (n, f) fixed effects that all environments share. `line_effects` is the
    (m, m) part of `residual` that counts as genetic.
    """
    m, n = values.shape
    observed = ~np.isnan(values.ravel())
    y = values.ravel()[observed]
    g = np.kron(genetic, kernel)
    total = g + np.kron(residual, np.eye(n)) + np.diag(noise.ravel())
    g = g + np.kron(line_effects + 0 * residual, np.eye(n))
    v = total[np.ix_(observed, observed)]
    x_all = np.kron(np.eye(m), np.ones((n, 1)))
    if markers is not None:
        x_all = np.hstack([x_all, np.tile(markers, (m, 1))])
    x, v_inverse = x_all[observed], np.linalg.inv(v)
    normal = x.T @ v_inverse @ x
    gls = np.linalg.solve(normal, x.T @ v_inverse)
    r = y - x @ gls @ y
    log_likelihood = -0.5 * (
        (len(y) - len(normal)) * np.log(2 * np.pi)
        + np.linalg.slogdet(v)[1]
        + np.linalg.slogdet(normal)[1]
        + r @ v_inverse @ r
    )
    # The predictor is linear in y, so its error variance follows from its weights.
    c = g[:, observed]
    blup_weights = c @ v_inverse @ (np.eye(len(y)) - x @ gls)
    weights, centred = x_all @ gls + blup_weights, x_all[:, m:] @ gls[m:] + blup_weights
    errors = [g - w @ c.T - c @ w.T + w @ v @ w.T for w in (weights, centred)]
    records = x_all @ gls @ y + total[:, observed] @ v_inverse @ r
    grids = np.reshape([weights @ y, np.diag(errors[0]), records], (3, m, n))
    return ReferenceSolution(log_likelihood, *grids, errors[1].reshape(m, n, m, n))


def compute_single_step(pedigree, genomic, nugget):
    """Return H up to a constant, from H⁻¹ = P⁻¹ + diag(G⁻¹ − P₂₂⁻¹, 0).

    `genomic` is a nonsingular G of the first lines of `pedigree`. P gets a `nugget` and G's scale,
    and the founders' mean has a flat prior.
    """
    count = len(genomic)
    pedigree = pedigree + nugget * np.diag(pedigree)[:count].mean() * np.eye(len(pedigree))
    genomic_variance, pedigree_variance = (
        np.diag(matrix).mean() - matrix.mean() for matrix in (genomic, pedigree[:count, :count])
    )
    pedigree = pedigree * genomic_variance / pedigree_variance

    def invert_without_mean(matrix):
        inverse = np.linalg.inv(matrix)
        return inverse - np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()

    precision = invert_without_mean(pedigree)
    precision[:count, :count] += np.linalg.inv(genomic)
    precision[:count, :count] -= invert_without_mean(pedigree[:count, :count])
    return np.linalg.inv(precision)
