"""A low-rank plus block-diagonal approximation M to V, cheap to solve with any missing cells.

With A = TTᵀ and K ≈ FFᵀ, the genetic values are a sum over pairs of a column of T and a column of
F. The pairs with the highest signal-to-noise ratio are kept as regressors Z. The variance of the
other pairs is treated as independent between lines, and added to B and the noise in D, which has
one small block per line. So M = ZZᵀ + D.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrs, dtrtri

from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.directions import Directions
from gxeflow.models.mixed.solvers.base import factorise_cholesky
from gxeflow.models.mixed.solvers.cells import Array, RecordLayout
from gxeflow.models.mixed.solvers.features import NystromFeatures
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Indices, Mask, Records

BATCH_LINES = 2000
BATCH_ENTRIES = 20_000_000
# Of T's columns that have effects in Z. A programme's many others are each seen by few records.
MAX_DIRECTION_COUNT = 32


class SharedDesign:
    """The record layout, and F in that order, shared by all approximations of one solver."""

    def __init__(self, records: Records, features: NystromFeatures, max_regressors: int) -> None:
        self.records, self.features, self.max_regressors = records, features, max_regressors
        self.cells = RecordLayout(records.observed)
        self.rank = min(features.values.shape[1], max_regressors)
        self.columns = features.values.T[: self.rank].take(self.cells.rows, axis=1)  # (r, lines)


def compute_captured_variances(rows: Array, ranks: Indices) -> Array:
    """Return (k, d): the parts of K's diagonal that the first `ranks` columns of F capture."""
    rows = rows[:, : ranks.max(initial=0)]
    return (rows**2 @ (np.arange(rows.shape[1])[:, None] < ranks).astype(rows.dtype)).astype(float)


class Approximation:
    """Unknowns are ordered as Z's effects, by column of T, and then the m means."""

    def __init__(self, design: SharedDesign, genetic: Array, residual: Array) -> None:
        self.design, self.cells, self.residual = design, design.cells, residual
        # On this scale, A's eigenvalues measure the signal-to-noise ratio of each direction.
        scales = np.sqrt(
            (np.diag(residual) + np.diag(genetic) / 10) / design.records.observed.mean(axis=1)
        )
        eigenvalues, axes = np.linalg.eigh(genetic / np.outer(scales, scales))
        eigenvalues, self.axes = np.maximum(eigenvalues[::-1], 0), axes[:, ::-1]
        self.genetic_root = scales[:, None] * self.axes * np.sqrt(eigenvalues)  # T
        # Maps a target's covariances with the environments to its loadings on T's columns.
        is_positive = eigenvalues > 1e-12 * eigenvalues[0]
        inverse_roots = is_positive / np.sqrt(np.where(is_positive, eigenvalues, 1))
        self.loading_mapping = self.axes / scales[:, None] * inverse_roots
        signal_ratios = np.outer(eigenvalues, design.features.sizes[: design.rank])
        if len(eigenvalues) > MAX_DIRECTION_COUNT:
            signal_ratios[eigenvalues <= eigenvalues[MAX_DIRECTION_COUNT] * (1 + 1e-9)] = 0
        # Equal eigenvalues get equal ranks, so that M does not depend on how rounding splits them.
        threshold = max(
            np.sort(signal_ratios, axis=None)[-design.max_regressors :][0] * (1 - 1e-9), 1e-6
        )
        self.ranks = (signal_ratios >= threshold).sum(axis=1)
        ends = np.cumsum(self.ranks)
        self.effect_slices = [
            slice(end - r, end) for end, r in zip(ends, self.ranks, strict=True) if r
        ]
        self.effect_count = int(ends[-1])
        self.loadings = self.genetic_root[self.cells.environments, : len(self.effect_slices)]

        self.block_factors = [np.linalg.cholesky(block) for block in self._build_blocks()]
        self.block_whiteners = [_invert_lower_triangular(block) for block in self.block_factors]
        self.block_precisions = [block.mT @ block for block in self.block_whiteners]
        # Use single precision for ZᵀD⁻¹Z if its rounding error is far below the prior precision, 1.
        max_entry = design.features.sizes[0] * (self.genetic_root**2).sum(axis=0).max()
        max_entry *= max(block.max() for block in self.block_precisions)
        dtype = np.float32 if max_entry < 2e5 else float
        self.working_columns = design.columns.astype(dtype, copy=False)
        self.loadings = self.loadings.astype(dtype)
        self.factor, log_det = factorise_cholesky(self._build_normal_matrix())
        self.log_determinant = log_det + 2 * sum(
            np.log(np.diagonal(block, axis1=1, axis2=2)).sum() for block in self.block_factors
        )

    def _build_blocks(self) -> list[Array]:
        """Return the blocks of D, one stack per group of lines."""
        cells, design, blocks = self.cells, self.design, []
        diagonal = np.diag(design.features.kernel.matrix)[cells.rows, None]
        ranks = self.ranks[: len(self.effect_slices)]
        captured = np.minimum(compute_captured_variances(design.columns.T, ranks), diagonal)
        genetic, root = self.genetic_root @ self.genetic_root.T, self.genetic_root[:, : len(ranks)]
        noises = cells.split_by_group(design.records.noise[cells.environments, cells.lines])
        for group, environments, noise in zip(
            cells.groups, cells.split_by_group(cells.environments), noises, strict=True
        ):
            pairs, loadings = (environments[:, :, None], environments[:, None]), root[environments]
            block = genetic[pairs] * diagonal[group.lines, None] + self.residual[pairs]
            block -= (loadings * captured[group.lines, None]) @ loadings.mT
            np.einsum("lcc->lc", block)[:] += noise
            blocks.append(block)
        return blocks

    def _build_normal_matrix(self) -> Array:
        """The upper triangle of [Z X]ᵀD⁻¹[Z X], with the effects' prior precision of 1 added."""
        cells, columns, m = self.cells, self.working_columns, len(self.genetic_root)
        normal_matrix = np.zeros((self.effect_count + m,) * 2)
        weighted = np.empty((self.effect_count, len(cells.rows)), columns.dtype)
        weighted_loadings = cells.multiply_blocks(self.block_precisions, self.loadings)
        products = cells.sum_by_line(weighted_loadings, self.loadings).astype(columns.dtype)
        products = np.ascontiguousarray(products.transpose(1, 2, 0))  # (k, k, lines)
        by_line = np.zeros((len(cells.rows), m), columns.dtype)
        for k, effect_slice in enumerate(self.effect_slices):
            by_line[cells.line_positions, cells.environments] = weighted_loadings[:, k]
            mixed = products[k, k:]
            for other_slice, other_rank, scales in zip(
                self.effect_slices[k:], self.ranks[k:], mixed, strict=False
            ):
                np.multiply(columns[:other_rank], scales, out=weighted[other_slice])
            rank = self.ranks[k]
            normal_matrix[effect_slice, effect_slice.start : self.effect_count] = (
                columns[:rank] @ weighted[effect_slice.start :].T
            )
            normal_matrix[effect_slice, self.effect_count :] = columns[:rank] @ by_line
        normal_matrix[self.effect_count :, self.effect_count :] = cells.sum_blocks(
            self.block_precisions
        )
        normal_matrix[np.diag_indices(self.effect_count)] += 1
        return normal_matrix

    def _multiply_design_transposed(self, vectors: Array) -> Array:
        """Multiply (N, q) `vectors` by [Z X]ᵀ."""
        columns = self.working_columns
        mixed = self.cells.sum_by_line(self.loadings, vectors.astype(columns.dtype, copy=False))
        sums = [(mixed[:, k].T @ columns[:rank].T).T for k, rank in enumerate(self.ranks) if rank]
        return np.vstack([*sums, self.cells.sum_by_environment(vectors)])

    def _multiply_design(self, effects: Array) -> Array:
        """Multiply (effect_count, q) `effects` by Z."""
        columns = self.working_columns
        effects = effects.astype(columns.dtype)
        shape = len(self.cells.rows), len(self.effect_slices), effects.shape[1]
        values = np.empty(shape, columns.dtype)
        for k, effect_slice in enumerate(self.effect_slices):
            values[:, k] = (effects[effect_slice].T @ columns[: self.ranks[k]]).T
        return self.cells.expand_to_records(self.loadings, values)

    def project(self, vectors: Array) -> tuple[Array, Array]:
        """Return M's REML projection times (N, q) `vectors`, and `vectors` less their fitted means.

        The projection follows from Woodbury's identity.
        """
        sums = self._multiply_design_transposed(
            self.cells.multiply_blocks(self.block_precisions, vectors)
        )
        effects = dpotrs(self.factor, sums, lower=True)[0]
        centred = vectors - effects[self.effect_count :][self.cells.environments]
        residuals = centred - self._multiply_design(effects)
        return self.cells.multiply_blocks(self.block_precisions, residuals), centred

    @cached_property
    def _working_factor(self) -> Array:
        return self.factor.astype(self.working_columns.dtype)

    def _solve_factor(self, sums: Array) -> Array:
        """Solve the normal matrix's lower Cholesky factor against the columns of `sums`."""
        sums = sums.astype(self._working_factor.dtype, copy=False)
        return solve_triangular(self._working_factor, sums, lower=True, check_finite=False)

    def compute_direction_products(self, sources: Array, directions: Directions) -> Array:
        """As `Projection.compute_direction_products`, on the observed cells only."""
        cells, dtype = self.cells, self.working_columns.dtype
        perturbations = np.empty((len(cells.lines), len(directions)), dtype)
        sources = np.ascontiguousarray(np.vstack([*sources]).T, dtype)
        for e, records in enumerate(cells.records_by_environment):
            rows = directions.select_row(e).reshape(len(directions), -1).astype(dtype)
            perturbations[records] = sources[cells.lines[records]] @ rows.T
        return self.compute_gram(perturbations)

    def compute_gram(self, vectors: Array) -> Array:
        """Return the (q, q) Gram matrix of (N, q) `vectors` under M's projection."""
        cells, dtype = self.cells, vectors.dtype
        whitened = cells.multiply_blocks(self.block_whiteners, vectors)
        transposed, sums = [block.mT.astype(dtype) for block in self.block_whiteners], []
        batch_size = max(1, BATCH_ENTRIES // max(len(cells.rows) * len(self.effect_slices), 1))
        for start in range(0, whitened.shape[1], batch_size):
            batch = cells.multiply_blocks(transposed, whitened[:, start : start + batch_size])
            sums.append(self._multiply_design_transposed(batch))
        explained = self._solve_factor(np.hstack(sums))
        return (whitened.T @ whitened).astype(float) - explained.T @ explained

    def draw_samples(self, record_normals: Array, feature_normals: Array) -> Array:
        """Return (N, q) draws from N(0, M), which vary smoothly with A and B.

        `record_normals`, (N, q), and `feature_normals`, (m, r, q), are standard normal draws.
        """
        rotated = np.tensordot(self.axes[:, : len(self.effect_slices)].T, feature_normals, 1)
        effects = [part[:rank] for part, rank in zip(rotated, self.ranks, strict=False)]
        block_draws = self.cells.multiply_blocks(self.block_factors, record_normals)
        return block_draws + self._multiply_design(np.vstack([*effects, record_normals[:0]]))

    def _build_design_rows(self, rows: Array, loadings: Array) -> Array:
        """Return k rows of Z, from k `rows` of F and their (k, m) `loadings` on T's columns."""
        parts = [rows[:, :r] * loadings[:, k, None] for k, r in enumerate(self.ranks) if r]
        return np.hstack([*parts, rows[:, :0]], dtype=self.working_columns.dtype)

    def compute_line_blocks(self, rows: Indices) -> Array:
        """As `Projection.compute_line_blocks`."""
        cells, m = self.cells, len(self.genetic_root)
        result, output_indices = np.zeros((len(rows), m, m)), np.full(cells.shape[1], -1)
        output_indices[rows] = np.arange(len(rows))
        parts = zip(
            cells.groups,
            cells.split_by_group(cells.environments),
            self.block_precisions,
            strict=True,
        )
        for group, environments, block in parts:
            lines = cells.rows[group.lines]
            if (is_requested := output_indices[lines] >= 0).any():
                lines = lines[is_requested]
                environments = environments[is_requested]
                block = block[is_requested]
                weighted_loadings = (block @ np.eye(m)[environments]).reshape(-1, m)
                features = np.repeat(
                    self.design.features.values[lines], group.records_per_line, axis=0
                )
                contrast = np.hstack(
                    [
                        self._build_design_rows(features, weighted_loadings @ self.genetic_root),
                        weighted_loadings,
                    ]
                )
                whitened = self._solve_factor(contrast.T).T.reshape(*environments.shape, -1)
                index = (
                    output_indices[lines, None, None],
                    environments[:, :, None],
                    environments[:, None],
                )
                result[index] = block - whitened @ whitened.mT
        return result

    def compute_error_variances(
        self,
        lines: Lines,
        targets: Targets,
        prediction_mask: Mask,
        include_means: bool,
    ) -> Array:
        """As `Projection.compute_error_variances` under M, as (2, t, k): the parts from D and Z."""
        cells, variances = self.cells, np.full((2, *prediction_mask.shape), np.nan)
        rows, diagonal = self.design.features.transform_lines(lines)
        remainders = np.maximum(diagonal[:, None] - compute_captured_variances(rows, self.ranks), 0)
        rows = rows.astype(self.working_columns.dtype)
        for t in np.flatnonzero(prediction_mask.any(axis=1)):
            for batch in _split_batches(np.flatnonzero(prediction_mask[t])):
                loadings = targets.genomic[t] @ self.loading_mapping
                record_covariances = (remainders[batch] * loadings) @ self.genetic_root.T
                record_covariances += targets.line_effects[t]
                record_weights = np.zeros_like(record_covariances)
                if lines.rows is not None:
                    grid = np.zeros((1, *cells.shape))
                    grid[0][:, lines.rows[batch]] = record_covariances.T
                    grid = cells.scatter_to_grid(
                        cells.multiply_blocks(self.block_precisions, cells.gather_records(grid))
                    )
                    record_weights = grid[0][:, lines.rows[batch]].T
                residual_loadings = (loadings - record_weights @ self.genetic_root).astype(
                    rows.dtype
                )
                contrast = [
                    self._build_design_rows(rows[batch], residual_loadings),
                    include_means * targets.weights[t] - record_weights,
                ]
                whitened = self._solve_factor(np.hstack(contrast, dtype=rows.dtype).T)
                # A target may have genomic variance that is independent of all environments.
                independent_variance = max(targets.genomic_variances[t] - loadings @ loadings, 0)
                block_variances = (
                    remainders[batch] @ loadings**2
                    + targets.line_effect_variances[t]
                    - np.vecdot(record_weights, record_covariances)
                    + independent_variance * diagonal[batch]
                )
                variances[:, t, batch] = block_variances, np.einsum("ij,ij->j", whitened, whitened)
        return variances


def _invert_lower_triangular(factors: Array) -> Array:
    """Invert a stack of lower triangular matrices row by row; numpy has no batched routine."""
    if len(factors) < factors.shape[1]:
        return np.array([dtrtri(factor, lower=True)[0] for factor in factors])
    inverse = np.zeros_like(factors)
    for i in range(factors.shape[1]):
        inverse[:, i, i] = 1 / factors[:, i, i]
        inverse[:, i, :i] = (factors[:, i, None, :i] @ inverse[:, :i, :i])[:, 0]
        inverse[:, i, :i] *= -inverse[:, i, i, None]
    return inverse


def _split_batches(indices: Indices) -> list[Indices]:
    return np.array_split(indices, 1 + len(indices) // BATCH_LINES)
