"""The dense solver works on the N observed records. For sparse trials and unequal weights."""

from functools import cached_property

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrs

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.directions import Directions
from gxeflow.models.mixed.solvers.base import (
    Projection,
    Solver,
    factorise_cholesky,
    flatten_stack,
    invert_from_cholesky,
    multiply_rows,
)
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Array, Indices, Mask, Records


class DenseSolver(Solver):
    name = "dense"

    def __init__(self, records: Records, kernel: Kernel) -> None:
        super().__init__(records, kernel)
        self.observed = records.observed
        self.environments, self.lines = np.nonzero(self.observed)
        self.design = np.eye(len(self.observed))[self.environments]
        ends = np.cumsum(self.observed.sum(axis=1))
        self.slices = [slice(a, b) for a, b in zip([0, *ends[:-1]], ends, strict=True)]
        # Per environment: K between its records and those of it and all later environments, and the
        # indices of the pairs that belong to the same line.
        self.kernel_bands, self.same_line_indices = [], []
        for block in self.slices:
            rows, columns = self.lines[block], self.lines[block.start :]
            self.kernel_bands.append(kernel.matrix[rows].take(columns, axis=1))
            self.same_line_indices.append(np.nonzero(rows[:, None] == columns))

    @cached_property
    def _tested_kernel_rows(self) -> tuple[Indices, Array]:
        rows = np.flatnonzero(self.observed.any(axis=0))
        return rows, self.kernel.rows(Lines(rows=rows))[0]

    def multiply_by_training_kernel(self, vectors: Array) -> Array:
        rows, matrix = self._tested_kernel_rows
        return multiply_rows(vectors[..., rows], matrix)

    def multiply_by_cross_kernel(self, vectors: Array, lines: Lines) -> Array:
        if lines.dosages is None:
            return self.multiply_by_training_kernel(vectors)[..., lines.rows]
        return super().multiply_by_cross_kernel(vectors, lines)

    def build_projection(self, genetic: Array, residual: Array) -> DenseProjection:
        return DenseProjection(self, genetic, residual)


class DenseProjection(Projection):
    log_determinant = 0.0

    def __init__(self, solver: DenseSolver, genetic: Array, residual: Array) -> None:
        self.solver, self.genetic = solver, genetic
        covariance = np.zeros((len(solver.lines),) * 2)
        for e, block in enumerate(solver.slices):
            column_environments = solver.environments[block.start :]
            band = covariance[block, block.start :]
            np.multiply(solver.kernel_bands[e], genetic[e, column_environments], out=band)
            band[solver.same_line_indices[e]] += residual[
                e, column_environments[solver.same_line_indices[e][1]]
            ]
        covariance[np.diag_indices_from(covariance)] += solver.records.noise[solver.observed]
        self.factor, log_det = factorise_cholesky(covariance)

        self.solved_design = dpotrs(self.factor, solver.design, lower=True)[0]  # V⁻¹X
        normal_matrix = solver.design.T @ self.solved_design
        self.means_covariance = np.linalg.inv(normal_matrix)
        self.log_determinant = float(log_det + np.linalg.slogdet(normal_matrix)[1])

    def apply(self, vectors: Array, approximate: bool = False) -> Array:
        columns, result = vectors[:, self.solver.observed].T, np.zeros(vectors.shape)
        effects = self.means_covariance @ (self.solved_design.T @ columns)
        solved = dpotrs(self.factor, columns, lower=True)[0] - self.solved_design @ effects
        result[:, self.solver.observed] = solved.T
        return result

    def compute_sum_gram(self, factors: Array, rows: Array, approximate: bool) -> Array:
        solver = self.solver
        vectors = (factors[:, None, solver.environments] * rows[..., solver.lines]).sum(axis=0)
        return self._compute_record_gram(vectors)

    def compute_direction_products(self, sources: Array, directions: Directions) -> Array:
        solver, stacked = self.solver, np.vstack([*sources])
        vectors = np.empty((len(directions), len(solver.lines)))
        for e, block in enumerate(solver.slices):
            rows = flatten_stack(directions.select_row(e))
            vectors[:, block] = rows @ stacked[:, solver.lines[block]]
        return self._compute_record_gram(vectors)

    def _compute_record_gram(self, vectors: Array) -> Array:
        """Return the (k, k) Gram matrix under Π of (k, N) `vectors`, which are overwritten."""
        sums = vectors @ self.solved_design
        whitened = dtrsm(1, self.factor, vectors.T, lower=True, overwrite_b=True)
        return whitened.T @ whitened - sums @ self.means_covariance @ sums.T

    def compute_traces(self, approximate: bool = False) -> tuple[Array, Array]:
        solver = self.solver
        inverse = invert_from_cholesky(self.factor, approximate)  # the upper triangle of V⁻¹
        mean_correction = self.solved_design @ self.means_covariance @ self.solved_design.T
        kernel_traces, identity_traces = np.zeros((2, *self.genetic.shape))
        for e, block in enumerate(solver.slices):
            remaining = slice(block.start, None)
            inverse[block, block] += np.triu(inverse[block, block], 1).T
            band = inverse[block, remaining] - mean_correction[block, remaining]  # of Π
            column_environments = solver.environments[remaining] - e
            same_line = solver.same_line_indices[e]
            kernel_traces[e, e:] = kernel_traces[e:, e] = np.bincount(
                column_environments, np.einsum("ij,ij->j", band, solver.kernel_bands[e])
            )
            identity_traces[e, e:] = identity_traces[e:, e] = np.bincount(
                column_environments[same_line[1]], band[same_line], len(identity_traces) - e
            )
        return kernel_traces, identity_traces

    def compute_line_blocks(self, rows: Indices, approximate: bool = False) -> Array:
        record_indices = np.zeros(self.solver.observed.shape, np.intp)
        record_indices[self.solver.observed] = np.arange(len(self.solver.lines))
        first, second = record_indices.T[rows, :, None], record_indices.T[rows, None]
        inverse = invert_from_cholesky(self.factor, approximate)[
            np.minimum(first, second), np.maximum(first, second)
        ]
        design = self.solved_design[first[..., 0]]
        return inverse - design @ self.means_covariance @ design.mT

    def compute_error_variances(
        self,
        lines: Lines,
        targets: Targets,
        prediction_mask: Mask,
        include_means: bool,
    ) -> Array:
        solver = self.solver
        cross_kernel, diagonal = solver.kernel.rows(lines)
        variances = np.full(prediction_mask.shape, np.nan)
        for t in np.flatnonzero(prediction_mask.any(axis=1)):
            genetic_weights = targets.genomic[t]
            covariance = (
                cross_kernel[prediction_mask[t]].take(solver.lines, axis=1)
                * genetic_weights[solver.environments]
            )
            line_effect_weights = targets.line_effects[t]
            if lines.rows is not None and line_effect_weights.any():
                covariance += (
                    lines.rows[prediction_mask[t], None] == solver.lines
                ) * line_effect_weights[solver.environments]
            contrast = covariance @ self.solved_design - include_means * targets.weights[t]
            mean_variance = np.einsum("ij,ij->i", contrast @ self.means_covariance, contrast)
            whitened = dtrsm(1, self.factor, covariance.T, lower=True, overwrite_b=True)
            explained = np.einsum("ij,ij->j", whitened, whitened)
            prior_variance = (
                targets.genomic_variances[t] * diagonal[prediction_mask[t]]
                + targets.line_effect_variances[t]
            )
            variances[t, prediction_mask[t]] = prior_variance - explained + mean_variance
        return variances
