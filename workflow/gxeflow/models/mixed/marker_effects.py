"""The posterior mean and covariance of the markers' additive effects under GBLUP."""

import numpy as np
from numpy.typing import NDArray

from gxeflow.kernels.equations import standardise_calls
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.features import NystromFeatures
from gxeflow.models.mixed.targets import Targets
from gxeflow.models.posterior import MarkerEffects
from gxeflow.trial import Array
from gxeflow.trial.calls import iterate_marker_blocks

MAX_BASIS_SIZE = 1500  # the rank limit of the variance that the records explain


def compute_marker_effects(
    solution: Solution, target: Targets, record_means: Array, scale: float
) -> MarkerEffects:
    """Return the effects, in trait units, in a single `target`.

    `record_means`, (m,), and `scale` are those by which the records were standardised.
    """
    solver, panel = solution.solver, solution.solver.kernel.panel
    marker_count, target_weights = panel.calls.shape[1], target.weights[0]
    # K = XXᵀ / divisor
    divisor, target_covariances = (
        marker_count * float(np.diag(panel.relationship).mean() - panel.relationship.mean()),
        target.genomic[0],
    )
    line_weights = target_covariances @ solver.transform_from_basis(solution.solved)
    effects = _multiply_by_markers(line_weights, panel) / divisor
    polygenic_effects = effects[0].copy()
    regressors = np.zeros((solver.response_count, marker_count))
    regressors[1 + np.arange(len(panel.fixed_marker_indices)), panel.fixed_marker_indices] = (
        panel.moments[1, panel.fixed_marker_indices]
    )
    if loci := solver.loci:
        regressors[0, loci.markers] = loci.effects.sum(axis=0) @ target.locus_weights[0]
        regressors[len(regressors) - len(loci.errors) :, loci.markers] = (
            loci.errors @ target.locus_weights[0]
        )
    effects -= solution.mixing[:, 1:] @ regressors[1:]
    effects[0] += regressors[0]

    basis = np.eye(panel.line_count) if panel.line_count <= MAX_BASIS_SIZE else None
    if basis is None:
        features = NystromFeatures(solver.kernel, MAX_BASIS_SIZE).values.T.astype(float)
        basis = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-6)
    eigenvalues, eigenvectors = np.linalg.eigh(
        solution.projection.compute_gram(
            target_covariances[:, None], solver.transform_to_basis(basis)
        )
    )
    root = ((eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T @ basis).astype(np.float32)
    means = record_means + scale * solution.means[: len(record_means)]
    # The kernel is centred on the panel's lines, but the markers on all of the trial's.
    centre = panel.compute_mean_genotype(Lines(rows=np.arange(panel.line_count)))
    mean = float(target_weights[: len(means)] @ means - scale * centre @ polygenic_effects)
    # Centring also subtracts the ungenotyped lines' deviations from their expected genotypes.
    ungenotyped_weights = (line_weights[0] - line_weights[0].mean())[panel.genotyped_count :]
    deviation_sum = (ungenotyped_weights @ panel.nonmarker_relationship).sum()
    mean -= float(scale * deviation_sum / panel.line_count * marker_count / divisor)
    explained = _multiply_by_markers(root, panel) * np.float32(scale / divisor)
    return MarkerEffects(
        mean,
        scale * effects[0],
        scale**2 * target.genomic_variances[0] / divisor,
        scale * effects[1:],
        explained,
    )


def _multiply_by_markers(rows: NDArray[np.floating], panel: Panel) -> Array:
    """The (q, p) product of `rows`, (q, n), and the centred standardised calls X."""
    rows = panel.transfer_weights(rows - rows.mean(axis=1, keepdims=True))
    moments = panel.moments.astype(rows.dtype)
    return np.hstack(
        [
            rows @ standardise_calls(panel.calls[:, b], moments[:, b])
            for b in iterate_marker_blocks(panel.calls)
        ]
    )
