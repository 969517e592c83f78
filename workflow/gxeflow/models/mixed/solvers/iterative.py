"""The iterative solver: conjugate gradients (CG), for trials too large for a direct solver.

V is only multiplied by vectors, and `Approximation` is the preconditioner. Predictions are exact to
the CG tolerance. Traces and the log-determinant are estimated from random probes. The information
matrix is the preconditioner's, as are the error variances, up to one scale factor.
"""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.directions import Directions
from gxeflow.models.mixed.solvers.approximation import Approximation, SharedDesign
from gxeflow.models.mixed.solvers.base import Projection, Solver, flatten_stack, multiply_rows
from gxeflow.models.mixed.solvers.cells import Array
from gxeflow.models.mixed.solvers.conjugate_gradients import CgResult, solve_by_cg
from gxeflow.models.mixed.solvers.features import NystromFeatures
from gxeflow.models.mixed.solvers.kernel_product import KernelProduct
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Indices, Mask, Records


class SolverSettings(NamedTuple):
    landmark_count: int
    regressor_count: int
    tolerance: float  # the relative residual norm at which CG stops
    max_locus_errors: int


type Purpose = Literal["prediction", "estimation", "search"]

# Estimating A and B takes many solves, whose errors need only be below the probes' noise. It shares
# its features with prediction. A search needs new ones for each kernel, and solves few times.
SETTINGS: dict[Purpose, SolverSettings] = {
    "prediction": SolverSettings(1000, 1500, 1e-3, 8),
    "estimation": SolverSettings(1000, 700, 3e-2, 2),
    "search": SolverSettings(400, 500, 3e-2, 2),
}
# p probes inflate the estimates' variance by 1 / p, which matters less with more records.
PROBE_RECORD_BUDGET = 60_000
MIN_PROBE_COUNT = 2
MAX_PROBE_COUNT = 48
GRAM_TOLERANCE = 3e-3  # a quadratic form's error is about the square of the tolerance
VARIANCE_PROBE_COUNT, VARIANCE_TOLERANCE = 8, 1e-2
VARIANCE_SAMPLE_SIZE = 2000


class ProbeResults(NamedTuple):
    preconditioned: Array  # (N, p): the probes times M's projection
    solved: Array  # (N, p): the probes times Π
    log_determinant_ratio: float  # of V to M


class IterativeSolver(Solver):
    name = "iterative"
    is_exact = False

    def __init__(self, records: Records, kernel: Kernel, purpose: Purpose = "prediction") -> None:
        super().__init__(records, kernel)
        self.purpose, self.settings = purpose, SETTINGS[purpose]
        features = NystromFeatures(kernel, self.settings.landmark_count)
        self.max_locus_errors = self.settings.max_locus_errors
        self.design = SharedDesign(records, features, self.settings.regressor_count)
        self.cells, self.matrix = self.design.cells, kernel.matrix
        self.product = KernelProduct(self.matrix, self.cells)
        self.probe_count = min(
            max(round(PROBE_RECORD_BUDGET / len(self.cells.lines)), MIN_PROBE_COUNT),
            MAX_PROBE_COUNT,
        )

    def build_projection(self, genetic: Array, residual: Array) -> IterativeProjection:
        return IterativeProjection(self, genetic, residual)

    def multiply_by_training_kernel(self, vectors: Array) -> Array:
        products = self.product.multiply(self.cells.gather_records(vectors))
        grids = np.zeros(vectors.shape)
        grids[:, self.product.environments[:, None], self.cells.rows] = products.T
        return grids

    def multiply_by_cross_kernel(self, vectors: Array, lines: Lines) -> Array:
        if lines.dosages is None:
            vectors = vectors.astype(self.matrix.dtype)
            if 3 * len(lines) < len(self.matrix):
                return multiply_rows(vectors, self.matrix[lines.rows].T).astype(float)
            return multiply_rows(vectors, self.matrix)[..., lines.rows].astype(float)
        return super().multiply_by_cross_kernel(vectors, lines)

    @cached_property
    def normals(self) -> tuple[Array, Array]:
        """Inputs of `Approximation.draw_samples`, which vary smoothly with K."""
        rng, rotation = np.random.default_rng(0), self.design.features.rotation
        record_normals = rng.standard_normal((len(self.cells.lines), self.probe_count))
        shape = self.cells.shape[0], self.probe_count, len(rotation)
        landmark_normals: Array = rng.standard_normal(shape, np.float32)
        return record_normals, multiply_rows(landmark_normals, rotation[:, : self.design.rank]).mT


class IterativeProjection(Projection):
    def __init__(self, solver: IterativeSolver, genetic: Array, residual: Array) -> None:
        self.solver = solver
        self.cells = solver.cells
        self.genetic = genetic
        self.residual = residual
        self.preconditioner = Approximation(solver.design, genetic, residual)
        self._probe_results: ProbeResults | None = None
        self._variance_corrections: dict[bytes, float] = {}  # by target, for batches of lines

    def apply(self, vectors: Array, approximate: bool = False) -> Array:
        columns = self.cells.gather_records(vectors)
        if approximate:
            return self.cells.scatter_to_grid(self.preconditioner.project(columns)[0])
        if self.solver.purpose != "prediction" and self._probe_results is None:
            return self.cells.scatter_to_grid(self._solve_probes(columns)[0])
        # The responses after the regressors are the loci's errors, which affect only variances.
        tolerances = np.full(len(vectors), self.solver.settings.tolerance)
        if vectors is self.solver.transformed_responses:
            tolerances[1 + len(self.solver.prior_precisions) :] = VARIANCE_TOLERANCE
        return self.cells.scatter_to_grid(self._solve_cg(columns, tolerances).solved)

    def compute_direction_products(self, sources: Array, directions: Directions) -> Array:
        return self.preconditioner.compute_direction_products(sources, directions)

    def compute_gram(self, environment_basis: Array, columns: Array) -> Array:
        cells, dtype = self.cells, self.preconditioner.working_columns.dtype
        factors = columns.T[cells.lines, :, None], environment_basis[cells.environments, None]
        return self.preconditioner.compute_gram(
            flatten_stack(np.multiply(*(factor.astype(dtype) for factor in factors)))
        )

    def compute_sum_gram(self, factors: Array, rows: Array, approximate: bool) -> Array:
        cells = self.cells
        dtype = self.preconditioner.working_columns.dtype if approximate else float
        by_line = np.ascontiguousarray(rows.transpose(2, 0, 1)[cells.rows], dtype)
        vectors = cells.expand_to_records(factors.T[cells.environments].astype(dtype), by_line)
        if approximate:
            return self.preconditioner.compute_gram(vectors)
        return vectors.T @ self._solve_cg(vectors, GRAM_TOLERANCE).solved

    def compute_line_blocks(self, rows: Indices, approximate: bool = False) -> Array:
        return self.preconditioner.compute_line_blocks(rows)

    def compute_error_variances(
        self,
        lines: Lines,
        targets: Targets,
        prediction_mask: Mask,
        include_means: bool,
    ) -> Array:
        block_variances, low_rank_variances = self.preconditioner.compute_error_variances(
            lines, targets, prediction_mask, include_means
        )
        key = targets.genomic.tobytes() + targets.line_effects.tobytes()
        if key not in self._variance_corrections:
            self._variance_corrections[key] = self._estimate_variance_correction(targets)
        return self._variance_corrections[key] * block_variances + low_rank_variances

    def compute_model_error_variances(
        self, lines: Lines, targets: Targets, prediction_mask: Mask
    ) -> Array:
        parts = self.preconditioner.compute_error_variances(lines, targets, prediction_mask, False)
        return parts.sum(axis=0)

    def _estimate_variance_correction(self, targets: Targets) -> float:
        """Return the factor that scales the block-diagonal part of the approximate error variances.

        It makes the mean error variance over the trial equal that under V, by Hutchinson's
        estimator.
        """
        targets = targets.select_rows(
            np.linspace(0, len(targets.weights), VARIANCE_PROBE_COUNT, endpoint=False).astype(int)
        )
        rng, line_count = np.random.default_rng(0), len(self.solver.matrix)
        signs = rng.choice([-1.0, 1.0], (VARIANCE_PROBE_COUNT, line_count))
        kernel_products = signs.astype(self.solver.matrix.dtype) @ self.solver.matrix
        covariances = (
            targets.genomic[:, :, None] * kernel_products[:, None]
            + targets.line_effects[:, :, None] * signs[:, None]
        )
        prior_variance = targets.genomic_variances @ (signs * kernel_products).sum(axis=1)
        prior_variance += line_count * targets.line_effect_variances.sum()
        columns = self.cells.gather_records(covariances)
        explained = np.vdot(columns, self._solve_cg(columns, VARIANCE_TOLERANCE).solved)
        exact_variance = (prior_variance - explained) / signs.size
        sample = Lines(rows=rng.permutation(line_count)[:VARIANCE_SAMPLE_SIZE])
        prediction_mask = (
            np.arange(len(sample)) % VARIANCE_PROBE_COUNT
            == np.arange(VARIANCE_PROBE_COUNT)[:, None]
        )
        block_variance, low_rank_variance = self.preconditioner.compute_error_variances(
            sample, targets, prediction_mask, False
        )[:, prediction_mask].mean(axis=1)
        # If the approximation is nearly exact, the correction would only add sampling noise.
        return (
            float(np.clip((exact_variance - low_rank_variance) / block_variance, 0.2, 1))
            if block_variance > 0.05 * low_rank_variance
            else 1
        )

    @cached_property
    def _residual_blocks(self) -> list[Array]:
        """B and the noise, as a block per line."""
        cells, blocks = self.cells, []
        noises = cells.split_by_group(self.solver.records.noise[cells.environments, cells.lines])
        for environments, noise in zip(
            cells.split_by_group(cells.environments), noises, strict=True
        ):
            blocks.append(self.residual[environments[:, :, None], environments[:, None]])
            np.einsum("lcc->lc", blocks[-1])[:] += noise
        return blocks

    @cached_property
    def _genetic_rows(self) -> Array:
        """(N, m): each record's row of A."""
        columns = self.genetic[:, self.solver.product.environments]
        return np.ascontiguousarray(columns, np.float32)[self.cells.environments]

    def _multiply_by_covariance(self, vectors: Array) -> Array:
        """Multiply (N, q) `vectors` by V, with A ⊗ K in single precision."""
        cells, kernel_products = self.cells, self.solver.product.multiply(vectors)
        products = cells.multiply_blocks(self._residual_blocks, vectors)
        products += cells.expand_to_records(self._genetic_rows, kernel_products)
        return products

    def _solve_cg(self, vectors: Array, tolerances: Array | float) -> CgResult:
        return solve_by_cg(
            self._multiply_by_covariance, self.preconditioner.project, vectors, tolerances
        )

    def _solve_probes(self, extra_vectors: Array) -> tuple[Array, ProbeResults]:
        """Solve for the probes and for `extra_vectors` together, to share the products with K."""
        count = self.solver.probe_count
        probes = self.preconditioner.draw_samples(*self.solver.normals)
        result = self._solve_cg(np.hstack([probes, extra_vectors]), self.solver.settings.tolerance)
        self._probe_results = ProbeResults(
            result.preconditioned[:, :count],
            result.solved[:, :count],
            float(np.mean([result.estimate_log_form(column) for column in range(count)])),
        )
        return result.solved[:, count:], self._probe_results

    @property
    def probe_results(self) -> ProbeResults:
        return self._probe_results or self._solve_probes(np.zeros((len(self.cells.lines), 0)))[1]

    def compute_traces(self, approximate: bool = False) -> tuple[Array, Array]:
        cells, (preconditioned, solved, _) = self.cells, self.probe_results
        solved = solved / (2 * self.solver.probe_count)
        kernel_products = self.solver.product.multiply(preconditioned)
        kernel_traces = cells.sum_by_environment(
            cells.expand_to_records(solved.astype(np.float32), kernel_products.mT)
        )[:, self.solver.product.environments.argsort()].astype(float)
        pairs = zip(cells.split_by_group(solved), cells.split_by_group(preconditioned), strict=True)
        identity_traces = cells.sum_blocks([left @ right.mT for left, right in pairs])
        return kernel_traces + kernel_traces.T, identity_traces + identity_traces.T

    @property
    def log_determinant(self) -> float:
        """The preconditioner's, corrected by Lanczos quadrature from the CG coefficients."""
        return self.preconditioner.log_determinant + self.probe_results.log_determinant_ratio
