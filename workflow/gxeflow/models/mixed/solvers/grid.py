"""The grid solver works on the whole lines × environments grid, in the kernel's eigenbasis.

With K = U diag(s) Uᵀ, rotating each environment's records by U leaves one m × m covariance
sᵢA + B per eigenvector, where B includes each environment's commonest noise. A missing cell gets a
separate fixed effect, which takes it out of the restricted likelihood exactly. A cell with other
noise gets a random effect whose variance is the difference, of either sign. The only large matrix
is then that of the normal equations, with a row for each mean and each such cell.
"""

import numpy as np
from scipy.linalg import eigh

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.directions import Directions, RankTwoDirections
from gxeflow.models.mixed.solvers.base import Projection, Solver, flatten_stack, multiply_rows
from gxeflow.models.mixed.solvers.signed_cholesky import SignedCholesky
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Array, Indices, Mask, Records

MAX_CACHED_ENTRIES = 1_000_000
MAX_FLOAT64_ENTRIES = 1_500_000  # of the vectors whose products make the average information


class GridSolver(Solver):
    """`rows` restricts the grid to those lines, which costs a decomposition of their kernel."""

    name = "grid"
    is_sparse = False  # the eigenbasis has no unobserved cells

    def __init__(self, records: Records, kernel: Kernel, rows: Indices | None = None) -> None:
        super().__init__(records, kernel)
        self.rows, self.columns = rows, slice(None) if rows is None else rows
        self.eigenvalues, self.eigenvectors = (
            kernel.eigen if rows is None else kernel.decompose_subset(rows)
        )
        observed, environment_count = records.observed[:, self.columns], len(records.values)
        # The effects' prior variances. Column 0 is for the means.
        variances = np.full((environment_count, 1 + observed.shape[1]), np.inf)
        variances[:, 1:][observed] = records.noise_offsets[:, self.columns][observed]
        # Effects are ordered by environment: first those of positive variance, then the others.
        is_negative, self.environments, columns = np.argwhere([variances > 0, variances < 0]).T
        self.effect_precisions = 1 / variances[self.environments, columns]
        self.positive_count = len(columns) - int(is_negative.sum())
        self.mean_indices = np.flatnonzero(columns == 0)
        # The rotated columns of the design, as (effects, n) rows.
        self.design = self.eigenvectors[columns - 1]
        self.design[self.mean_indices] = self.eigenvectors.sum(axis=0)
        starts = np.flatnonzero(
            np.diff(self.environments + is_negative * environment_count, prepend=-1)
        )
        ends = [*starts[1:], len(columns)]
        self.groups = list(
            zip(self.environments[starts], map(slice, starts, ends, strict=True), strict=True)
        )
        self.blocks_by_environment: dict[int, list[slice]] = {}
        for e, block in self.groups:
            self.blocks_by_environment.setdefault(e, []).append(block)

    def build_projection(self, genetic: Array, residual: Array) -> GridProjection:
        return GridProjection(self, genetic, residual + np.diag(self.records.modal_noise))

    def transform_to_basis(self, vectors: Array) -> Array:
        return multiply_rows(vectors[..., self.columns], self.eigenvectors)

    def transform_from_basis(self, vectors: Array) -> Array:
        by_line = np.zeros((*vectors.shape[:-1], self.records.values.shape[1]))
        by_line[..., self.columns] = multiply_rows(vectors, self.eigenvectors.T)
        return by_line

    def multiply_by_training_kernel(self, vectors: Array) -> Array:
        return vectors * self.eigenvalues

    def multiply_by_cross_kernel(self, vectors: Array, lines: Lines) -> Array:
        if lines.dosages is None and self.rows is None:
            return self.transform_from_basis(self.multiply_by_training_kernel(vectors))[
                ..., lines.rows
            ]
        return multiply_rows(self.transform_from_basis(vectors), self.kernel.rows(lines)[0].T)


class GridProjection(Projection):
    log_determinant = 0.0

    def __init__(self, solver: GridSolver, genetic: Array, residual: Array) -> None:
        self.solver = solver
        # TᵀBT = I and TᵀAT = diag(w), so (sᵢA + B)⁻¹ = T diag(1 / (w sᵢ + 1)) Tᵀ.
        ratios, self.basis = eigh(genetic, residual, check_finite=False)
        self.spectrum = spectrum = np.outer(np.maximum(ratios, 0), solver.eigenvalues) + 1
        self.precision = np.empty((len(spectrum), *spectrum.shape))  # (m, m, n)
        inverse_spectrum = 1 / spectrum
        for e, row in enumerate(self.basis):
            self.precision[e, e:] = self.precision[e:, e] = self.basis[e:] * row @ inverse_spectrum
        log_det = np.log(spectrum).sum() + spectrum.shape[1] * np.linalg.slogdet(residual)[1]

        normal_matrix, design = np.zeros((len(solver.design),) * 2), solver.design
        for e, block in solver.groups:
            weighted = self.precision[e, solver.environments[block.start :]]
            weighted *= design[block.start :]
            normal_matrix[block, block.start :] = design[block] @ weighted.T
        precisions = solver.effect_precisions
        normal_matrix[np.diag_indices(len(design))] += precisions
        self.normal = SignedCholesky(normal_matrix, solver.positive_count)
        log_det -= np.log(np.abs(precisions[precisions != 0])).sum()
        self.log_determinant = float(log_det + self.normal.log_determinant)

    def _apply_precision(self, vectors: Array) -> Array:
        """Multiply (q, m, n) `vectors` by V⁻¹ of the complete grid."""
        return self.basis @ (self.basis.T @ vectors / self.spectrum)

    def apply(self, vectors: Array, approximate: bool = False) -> Array:
        solver, weighted = self.solver, self._apply_precision(vectors)
        sums = np.vstack([solver.design[block] @ weighted[:, e].T for e, block in solver.groups])
        effects, fitted = self.normal.solve_columns(sums), np.zeros(vectors.shape)
        for e, block in solver.groups:
            fitted[:, e] += effects[block].T @ solver.design[block]
        return weighted - self._apply_precision(fitted)

    def compute_direction_products(self, sources: Array, directions: Directions) -> Array:
        gram, sums = (
            self._multiply_rank_two(sources, directions)
            if isinstance(directions, RankTwoDirections)
            else self._multiply_by_rows(sources, directions)
        )
        whitened = self.normal.whiten_columns(sums)
        positive, negative = np.split(whitened, [self.solver.positive_count])
        return gram - positive.T @ positive + negative.T @ negative

    def _multiply_by_rows(self, sources: Array, directions: Directions) -> tuple[Array, Array]:
        """Return uᵀV⁻¹v, (q, q), and XᵀV⁻¹u, (effects, q), on the complete grid for u = ∂V·α."""
        dtype = np.float32 if len(directions) * sources[0].size > MAX_FLOAT64_ENTRIES else float
        stacked, roots, basis, design = (
            array.astype(dtype, copy=False)
            for array in (
                np.vstack([*sources]),
                np.sqrt(self.spectrum)[:, None],
                self.basis,
                self.solver.design,
            )
        )
        vectors = np.empty((len(roots), len(directions), sources.shape[2]), dtype)
        for e, output in enumerate(vectors):
            np.matmul(flatten_stack(directions.select_row(e)).astype(dtype), stacked, out=output)
        vectors = np.tensordot(basis.T, vectors, 1)
        vectors /= roots
        gram = sum((part @ part.T for part in vectors), np.zeros((len(directions),) * 2))
        vectors /= roots
        vectors = np.tensordot(basis, vectors, 1)
        sums = [design[block] @ vectors[e].T for e, block in self.solver.groups]
        return gram, np.vstack(sums, dtype=float)

    def _multiply_rank_two(
        self, sources: Array, directions: RankTwoDirections
    ) -> tuple[Array, Array]:
        """As `_multiply_by_rows`, with no product over both environments and directions.

        Each u is a sum of two outer products, of one of `directions.vectors` and a row over lines.
        """
        solver, vectors, pairs = self.solver, directions.vectors, directions.pairs
        rows = (vectors @ sources)[directions.components, pairs[::-1]] * directions.scales[:, None]
        gram = np.zeros((len(directions),) * 2)
        sums, other_vectors = np.empty((len(solver.design), len(gram))), vectors[len(self.basis) :]
        for index, vector in enumerate(vectors):
            if index < len(self.basis):
                precision = self.precision[index]
            else:
                precision = self.basis @ ((vector @ self.basis)[:, None] / self.spectrum)
            precision = np.vstack([precision, other_vectors @ precision])
            solved = precision[pairs[0]] * rows[0]  # (q, n): each V⁻¹u, contracted with `vector`
            solved += precision[pairs[1]] * rows[1]
            for side_rows, indices in zip(rows, pairs, strict=True):
                (selected,) = np.nonzero(indices == index)
                gram[selected] += side_rows[selected] @ solved.T
            for block in solver.blocks_by_environment.get(index, ()):
                sums[block] = solver.design[block] @ solved.T
        return gram, sums

    def compute_traces(self, approximate: bool = False) -> tuple[Array, Array]:
        solver, inverse = self.solver, self.normal.compute_inverse(approximate)
        inverse[np.diag_indices_from(inverse)] /= 2
        design = solver.design.astype(inverse.dtype, copy=False)
        columns = np.ascontiguousarray(design.T)
        # Half of diag(Xₑ M⁻¹ X_fᵀ) for each pair of environments; symmetry gives the rest.
        leverage = np.zeros(self.precision.shape, inverse.dtype)
        environments = np.array([e for e, _ in solver.groups])
        starts = np.array([block.start for _, block in solver.groups])
        for index, (e, block) in enumerate(solver.groups):
            remaining = slice(block.start, None)
            products = design[block].T @ inverse[block, remaining]
            products *= columns[:, remaining]
            sums = np.add.reduceat(products, starts[index:] - block.start, axis=1).T
            # An environment may have a group of each sign, so they are added separately.
            boundary = max(len(leverage) - index, 0)
            leverage[e, environments[index:][:boundary]] += sums[:boundary]
            leverage[e, environments[index:][boundary:]] += sums[boundary:]
        weights = np.array([solver.eigenvalues, np.ones(len(solver.eigenvalues))])
        traces = np.moveaxis(self.precision @ weights.T, 2, 0)
        chunk_size = max(1, MAX_CACHED_ENTRIES // len(leverage) ** 2)
        for chunk in (slice(i, i + chunk_size) for i in range(0, weights.shape[1], chunk_size)):
            precision = np.ascontiguousarray(self.precision[..., chunk].T, inverse.dtype)
            blocks = precision @ np.ascontiguousarray(leverage[..., chunk].T) @ precision
            half = np.tensordot(weights[:, chunk], blocks, 1)
            traces -= half + half.mT  # leaves the sums of Π's blocks, one per eigenvector
        return traces[0], traces[1]

    def compute_line_blocks(self, rows: Indices, approximate: bool = False) -> Array:
        solver, dtype = self.solver, np.float32 if approximate else float
        vectors = solver.eigenvectors[
            rows if solver.rows is None else np.searchsorted(solver.rows, rows)
        ]
        blocks = np.tensordot(vectors**2, self.precision, (1, 2))
        # Subtract the fixed effects' estimation variance from V⁻¹'s blocks.
        vectors, design = vectors.astype(dtype), solver.design.astype(dtype, copy=False)
        whitened = np.zeros((*blocks.shape[:2], len(design)), dtype)
        for e, is_observed in enumerate(solver.records.observed[:, rows]):
            weighted = design * self.precision[e].astype(dtype)[solver.environments]
            whitened[is_observed, e] = vectors[is_observed] @ weighted.T
        is_observed = solver.records.observed[:, rows].T
        whitened[is_observed] = self.normal.whiten_columns(whitened[is_observed].T).T
        return blocks - whitened * self.normal.signs @ whitened.mT

    def compute_error_variances(
        self,
        lines: Lines,
        targets: Targets,
        prediction_mask: Mask,
        include_means: bool,
    ) -> Array:
        solver = self.solver
        cross_kernel, diagonal = solver.kernel.compute_rotated_rows(lines, solver.rows)
        # A target's covariance with the rotated records is a sum of terms: the line's rotated row
        # of K, and of I if it has line effects, each times a vector over environments.
        terms = [(cross_kernel, targets.genomic)]
        if lines.rows is not None and targets.line_effects.any():
            by_line = np.zeros((solver.records.values.shape[1], len(solver.eigenvectors)))
            by_line[solver.columns] = solver.eigenvectors
            terms.append((by_line[lines.rows], targets.line_effects))
        variances = np.full(prediction_mask.shape, np.nan)
        for t in np.flatnonzero(prediction_mask.any(axis=1)):
            target_terms = [
                (rows[prediction_mask[t]], covariances[t]) for rows, covariances in terms
            ]
            explained, contrast = 0, np.zeros((prediction_mask[t].sum(), len(solver.design)))
            for rows, weights in target_terms:
                regression = np.einsum("fgi,g->fi", self.precision, weights)
                explained += sum(
                    (rows * other_rows) @ (other_weights @ regression)
                    for other_rows, other_weights in target_terms
                )
                # The fixed effects' estimation variance adds to the error.
                contrast += rows @ (solver.design * regression[solver.environments]).T
            contrast[:, solver.mean_indices] -= include_means * targets.weights[t]
            fixed_variance = self.normal.signs @ self.normal.whiten_columns(contrast.T) ** 2
            prior_variance = targets.genomic_variances[t] * diagonal[prediction_mask[t]]
            variances[t, prediction_mask[t]] = (
                prior_variance + targets.line_effect_variances[t] - explained + fixed_variance
            )
        return variances
