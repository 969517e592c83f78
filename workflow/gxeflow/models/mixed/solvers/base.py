"""The solver interface, and the linear algebra that solvers share.

With X the design of the environment means, Π = V⁻¹ − V⁻¹X(XᵀV⁻¹X)⁻¹XᵀV⁻¹ is the REML projection.
Vectors over the records are stored as (m, n) grids, whose unobserved cells Π ignores.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from math import prod

import numpy as np
from scipy.linalg.lapack import dpotrf, get_lapack_funcs

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.linkage import impute_markers
from gxeflow.models.mixed.directions import Directions
from gxeflow.models.mixed.loci.effects import Loci
from gxeflow.models.mixed.seasons.trend import Trend
from gxeflow.models.mixed.solvers.cells import RecordLayout
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Array, Indices, Mask, Records

MAX_CHUNK_ENTRIES = 4_000_000
# Below this fraction of observed cells, products are faster on the records than on the grid.
MAX_SPARSE_DENSITY = 0.15


class Projection(ABC):
    """Π at one A and B."""

    @property
    @abstractmethod
    def log_determinant(self) -> float:
        """log|V| + log|XᵀV⁻¹X|."""

    @abstractmethod
    def apply(self, vectors: Array, approximate: bool = False) -> Array:
        """Multiply (q, m, n) `vectors` in the solver's basis by Π, or by its approximation."""

    @abstractmethod
    def compute_direction_products(self, sources: Array, directions: Directions) -> Array:
        """Return the (q, q) products uᵀΠv of the vectors ∂V·α along `directions`.

        `sources` is (2, m, n): Kα and α.
        """

    def compute_gram(self, environment_basis: Array, columns: Array) -> Array:
        """Return the (s·d, s·d) Gram matrix under the approximate Π.

        The vectors are the products of (s, n) `columns` and (m, d) `environment_basis`.
        """
        chunk_size = max(1, MAX_CHUNK_ENTRIES // (environment_basis.size * columns.shape[1]))
        rows = []
        for start in range(0, len(columns), chunk_size):
            vectors = np.vstack(
                [*environment_basis.T[:, :, None] * columns[start : start + chunk_size, None, None]]
            )
            rows.append(
                multiply_rows(
                    environment_basis.T @ self.apply(vectors, approximate=True), columns.T
                )
            )
        return flatten_stack(np.vstack(rows).mT)

    def compute_sum_gram(self, factors: Array, rows: Array, approximate: bool) -> Array:
        """Return the (k, k) Gram matrix under Π, or its approximation, of k vectors.

        Each is a sum of s outer products, of (s, m) `factors` and (s, k, n) `rows`.
        """
        gram = np.empty((rows.shape[1],) * 2)
        chunk_size = max(1, MAX_CHUNK_ENTRIES // (factors.shape[1] * rows.shape[2]))
        for chunk in (slice(i, i + chunk_size) for i in range(0, len(gram), chunk_size)):
            solved = self.apply(factors.T @ rows[:, chunk].swapaxes(0, 1), approximate)
            gram[chunk] = ((factors @ solved).swapaxes(0, 1) @ rows.mT).sum(axis=0)
        return gram

    @abstractmethod
    def compute_line_blocks(self, rows: Indices, approximate: bool = False) -> Array:
        """Return Π's (k, m, m) diagonal blocks for `rows`; undefined in unobserved cells."""

    @abstractmethod
    def compute_traces(self, approximate: bool = False) -> tuple[Array, Array]:
        """Return tr(ΠₑfK) and tr(Πₑf) for each pair of environments, each (m, m).

        `approximate` allows single precision.
        """

    @abstractmethod
    def compute_error_variances(
        self,
        lines: Lines,
        targets: Targets,
        prediction_mask: Mask,
        include_means: bool,
    ) -> Array:
        """Return the (t, k) error variances of `targets`, where `prediction_mask` is True.

        With `include_means`, they include the errors of the environment means.
        """

    def compute_model_error_variances(
        self, lines: Lines, targets: Targets, prediction_mask: Mask
    ) -> Array:
        """As `compute_error_variances`, but exact under one V, which may be an approximation."""
        return self.compute_error_variances(lines, targets, prediction_mask, False)


class Solver(ABC):
    """Records and a kernel, prepared for repeated solving. The default basis is the lines."""

    name: str
    is_exact = True
    probe_count = 0  # random vectors for an inexact solver's trace estimates
    max_locus_errors = 40  # each error in the loci's effects costs one solve
    loci: Loci | None = None
    trend: Trend | None = None

    def __init__(self, records: Records, kernel: Kernel) -> None:
        self.records, self.kernel = records, kernel

    @cached_property
    def cells(self) -> RecordLayout:
        return RecordLayout(self.records.observed)

    @cached_property
    def is_sparse(self) -> bool:
        return bool(self.records.observed.mean() <= MAX_SPARSE_DENSITY)

    def contract_grids(self, solved: Array, grids: Array) -> Array:
        """Return the (m, m) sums over q and lines of two (q, m, n) stacks in the solver's basis.

        `solved` must be zero in unobserved cells, as Π's results are.
        """
        if self.is_sparse:
            return self.cells.contract_grids(self.cells.gather_records(solved), grids)
        return np.tensordot(solved, grids, ((0, 2), (0, 2)))

    def mix_environments(self, matrix: Array, grids: Array) -> Array:
        """Return an (m, m) `matrix` times (q, m, n) `grids`, at least in the observed cells."""
        if self.is_sparse:
            return self.cells.scatter_to_grid(self.cells.mix_environments(matrix, grids))
        return matrix @ grids

    def condition_on_loci(self, loci: Loci | None) -> Solver:
        """Return a copy of the solver for the records minus the values of `loci`."""
        return self._replace_regressors(
            loci and loci.truncate_errors(self.max_locus_errors), self.trend
        )

    def add_trend(self, trend: Trend | None) -> Solver:
        """Return a copy of the solver whose regressors include those of `trend`."""
        return self._replace_regressors(self.loci, trend)

    def _replace_regressors(self, loci: Loci | None, trend: Trend | None) -> Solver:
        solver = copy(self)
        solver.loci, solver.trend = loci, trend
        for name in "responses", "transformed_responses":
            vars(solver).pop(name, None)
        return solver

    @property
    def prior_precisions(self) -> Array:
        """(f,) of the regressors' effects: 0 for each named marker, then 1 for the trend's."""
        trend_count = self.trend.design.shape[1] if self.trend else 0
        return np.repeat([0.0, 1.0], [self.kernel.panel.fixed.shape[1], trend_count])

    @property
    def response_count(self) -> int:
        """1 + f + r: the records less the loci's values, f regressors, and the loci's r errors."""
        return 1 + len(self.prior_precisions) + (len(self.loci.errors) if self.loci else 0)

    def combine_regressors(
        self, coefficients: Array, lines: Lines, weights: Array, locus_weights: Array
    ) -> Array:
        """Return (c, t, k) combinations of the loci's values, the regressors and the loci's errors.

        `coefficients` is (c, 1 + f + r). Each combination is summed over environments under the
        (t, m) `weights`, or for loci `locus_weights`.
        """
        panel, end = self.kernel.panel, 1 + len(self.prior_precisions)
        start = 1 + panel.fixed.shape[1]
        terms = [coefficients[:, 1:start] @ panel.compute_fixed_covariates(lines).T]
        loadings = [weights.sum(axis=1)]
        if trend := self.trend:
            terms.append(coefficients[:, start:end] @ trend.compute_design(self.kernel, lines).T)
            loadings.append(weights[:, : len(trend.loadings)] @ trend.loadings)
        result = np.transpose(loadings) @ np.stack(terms, axis=1)
        if self.loci:
            locus_coefficients = np.delete(coefficients, slice(1, end), axis=1)
            effects = np.tensordot(locus_coefficients, self.loci.stacked_effects, 1)
            genotypes = impute_markers(panel, lines, self.loci.markers)[0].T
            for index in np.flatnonzero(locus_coefficients.any(axis=1)):
                result[index] += locus_weights @ effects[index].T @ genotypes
        return result

    @cached_property
    def responses(self) -> Array:
        """The regressors on the observed cells, with row 0 the records minus the loci's values."""
        environment_count, line_count = self.records.values.shape
        identity, lines = np.eye(environment_count), Lines(rows=np.arange(line_count))
        responses = self.combine_regressors(np.eye(self.response_count), lines, identity, identity)
        responses[0] = np.nan_to_num(self.records.values) - responses[0]
        responses *= self.records.observed
        return responses

    @cached_property
    def transformed_responses(self) -> Array:
        return self.transform_to_basis(self.responses)

    @abstractmethod
    def build_projection(self, genetic: Array, residual: Array) -> Projection: ...

    def transform_to_basis(self, vectors: Array) -> Array:
        """Transform (..., n) `vectors` from one column per line to the solver's basis."""
        return vectors

    def transform_from_basis(self, vectors: Array) -> Array:
        """Transform `vectors` from the solver's basis to one column per line."""
        return vectors

    @abstractmethod
    def multiply_by_training_kernel(self, vectors: Array) -> Array:
        """Multiply `vectors` by K. They must be zero in unobserved cells, as Π's results are."""

    def multiply_by_cross_kernel(self, vectors: Array, lines: Lines) -> Array:
        """Multiply `vectors` in the solver's basis by the kernel between the trial and `lines`."""
        return multiply_rows(vectors, self.kernel.rows(lines)[0].T)


def flatten_stack(arrays: Array) -> Array:
    """Reshape (q, ...) to two dimensions, also when q is 0."""
    return arrays.reshape(len(arrays), prod(arrays.shape[1:]))


def iter_perturbations(sources: Array, directions: Array) -> Iterator[tuple[Array, Array]]:
    """Yield chunks of (q, 2, m, m) `directions`, each with ∂V·α. `sources` holds Kα and α."""
    chunk_size, stacked = max(1, MAX_CHUNK_ENTRIES // sources[0].size), np.vstack([*sources])
    for start in range(0, len(directions), chunk_size):
        chunk = directions[start : start + chunk_size]
        yield chunk, multiply_rows(np.concatenate([chunk[:, 0], chunk[:, 1]], axis=2), stacked)


def multiply_rows(vectors: Array, matrix: Array) -> Array:
    """Multiply (..., n) `vectors` by an (n, k) `matrix` in a single matrix product."""
    rows = vectors.reshape(-1, vectors.shape[-1]) @ matrix
    return rows.reshape(*vectors.shape[:-1], matrix.shape[1])


def invert_from_cholesky(factor: Array, single_precision: bool) -> Array:
    """Return the upper triangle of a matrix's inverse, from its lower Cholesky `factor`."""
    copy = factor.astype(np.float32 if single_precision else float, order="F")
    return get_lapack_funcs("potri", [copy])(copy, lower=True, overwrite_c=True)[0].T


def factorise_cholesky(matrix: Array) -> tuple[Array, float]:
    """Return the lower Cholesky factor and log-determinant of a C-ordered `matrix`.

    Reads only the upper triangle, and overwrites `matrix`.
    """
    factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance matrix is not positive definite")
    return factor, 2 * float(np.log(np.diag(factor)).sum())
