"""A kernel on a panel: its matrix, its decomposition, and its rows for any lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.linalg import eigh

from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES
from gxeflow.kernels import equations
from gxeflow.kernels.lines import KernelKey, Lines
from gxeflow.kernels.new_lines import compute_new_submatrix, compute_relationship_rows
from gxeflow.kernels.panel import KernelArrays, Panel, cache_per_panel
from gxeflow.trial import Array, Indices
from gxeflow.trial.centring import centre_kernel, compute_centring_constants

MAX_SUBSET_CACHE_BYTES = 100e6


@dataclass(frozen=True, eq=False)
class Kernel:
    """A centred kernel K on the n lines of `panel`.

    `name` is gblup, gk or ak. `parameter` is the bandwidth of gk or the layer count of ak.
    """

    panel: Panel
    name: str
    parameter: float = 0
    pedigree: float = 0  # weight of the panel's pedigree relationship in K
    mixture: tuple[tuple[float, float], ...] = ()  # (parameter, weight) of each component, if any

    @property
    def key(self) -> KernelKey:
        return KernelKey(self.name, float(self.parameter), float(self.pedigree), self.mixture)

    @property
    def arrays(self) -> KernelArrays:
        """The cached arrays, shared by all kernels on this panel with the same `key`."""
        return self.panel.kernels.setdefault(self.key, KernelArrays())

    @property
    def _components(self) -> list[tuple[Kernel, float]]:
        return [(replace(self, parameter=p, mixture=()), weight) for p, weight in self.mixture]

    @property
    def is_decomposed(self) -> bool:
        return self.arrays.decomposition is not None or self.key.label in self.panel.decompositions

    @property
    def decomposition(self) -> Array:
        """(1 + n, n): the eigenvalues s in row 0, then U, where K = U diag(s) Uᵀ."""
        arrays = self.arrays
        if arrays.decomposition is None:
            arrays.decomposition = self.panel.decompositions.get(self.key.label)
        if arrays.decomposition is None:
            arrays.decomposition = np.vstack(_decompose_matrix(self.matrix))
        return arrays.decomposition

    @property
    def eigen(self) -> tuple[Array, Array]:
        """The (n,) eigenvalues in ascending order, and the (n, n) eigenvectors."""
        return self.decomposition[0], self.decomposition[1:]

    @property
    def independent_variance_fraction(self) -> float:
        """The fraction of a line's variance that is independent of other lines, beyond G's."""
        sample_indices = np.ix_(*[np.arange(0, len(self.matrix), 1 + len(self.matrix) // 300)] * 2)
        off_diagonal = ~np.eye(len(sample_indices[0]), dtype=bool)
        kernel, linear = self.matrix[sample_indices], self.panel.relationship[sample_indices]
        slope = np.cov(kernel[off_diagonal], linear[off_diagonal])[0, 1] / max(
            linear[off_diagonal].var(), 1e-300
        )
        return float(np.clip(1 - slope * (np.diag(linear).mean() - linear.mean()), 0, 1))

    def decompose_subset(self, rows: Indices) -> tuple[Array, Array]:
        """Return `eigen` for the submatrix of `rows`, through the panel's LRU cache."""
        cache, key = self.panel.subset_decompositions, (self.key, rows.tobytes())
        cache[key] = (
            cache.pop(key) if key in cache else _decompose_matrix(self.matrix[np.ix_(rows, rows)])
        )
        while len(cache) > 1 and sum(u.nbytes for _, u in cache.values()) > MAX_SUBSET_CACHE_BYTES:
            del cache[next(iter(cache))]
        return cache[key]

    @property
    def matrix(self) -> Array:
        """K, (n, n), computed on first access."""
        arrays = self.arrays
        if arrays.matrix is None:
            arrays.matrix = self._build_matrix()
        return arrays.matrix

    def rows(self, lines: Lines) -> tuple[Array, Array]:
        """Return K between the k `lines` and the panel's, (k, n), and their (k,) diagonal."""
        if lines.dosages is None:
            return np.asarray(self.matrix[lines.rows], float), self.compute_diagonal(lines)
        if (key := (self.key, self.panel.rescaling_key)) not in lines.row_cache:
            lines.row_cache[key] = self._compute_new_rows(lines)
        return lines.row_cache[key]

    def compute_diagonal(self, lines: Lines) -> Array:
        """Return the (k,) diagonal of K for `lines`."""
        if lines.dosages is None:
            return np.diag(self.matrix)[lines.rows].astype(float)
        return self.rows(lines)[1]

    def compute_submatrix(self, lines: Lines) -> Array:
        """Return K among the k `lines`, (k, k)."""
        if lines.dosages is None:
            return self.matrix[np.ix_(cast(Any, lines.rows), cast(Any, lines.rows))]
        if self.mixture:
            return np.sum(
                [
                    weight * component.compute_submatrix(lines)
                    for component, weight in self._components
                ],
                axis=0,
            )
        cross, diagonal = self._compute_new_relationship(lines)
        means, constants = (
            self._compute_uncentred_rows(cross, diagonal)[0].mean(axis=1),
            self._centring_constants,
        )
        relationship = compute_new_submatrix(self.panel, lines)
        raw = self._compute_uncentred_rows(relationship, diagonal, diagonal)[0]
        # The pedigree holds no relationship between two new lines, so its term is zero.
        matrix = (raw - means - means[:, None] + constants[:-1].mean()) / constants[-1]
        matrix *= 1 - self.pedigree
        np.fill_diagonal(matrix, self.compute_diagonal(lines))
        return matrix

    def _compute_new_relationship(self, lines: Lines) -> tuple[Array, Array]:
        """Return G between new `lines` and the panel's, (k, n), and their (k,) diagonal."""
        if (key := (None, self.panel.rescaling_key)) not in lines.row_cache:
            lines.row_cache[key] = compute_relationship_rows(self.panel, lines)
        return lines.row_cache[key]

    @property
    def _centring_constants(self) -> Array:
        arrays = replace(self, pedigree=0).arrays
        if arrays.centring_constants is None:
            arrays.centring_constants = compute_centring_constants(
                self._compute_uncentred_matrix()[0]
            )
        return arrays.centring_constants

    def _compute_new_rows(self, lines: Lines) -> tuple[Array, Array]:
        if self.mixture:
            weighted_rows = [
                (component._compute_new_rows(lines), weight)
                for component, weight in self._components
            ]
            cross, diagonal = (
                np.sum([w * pair[i] for pair, w in weighted_rows], axis=0) for i in range(2)
            )
            return cross, diagonal
        if self.pedigree:
            cross, diagonal = replace(self, pedigree=0).rows(lines)
            assert lines.pedigree_rows is not None
            blended = self._blend_pedigree(np.column_stack([cross, diagonal]), lines.pedigree_rows)
            return blended[:, :-1], blended[:, -1]
        return centre_kernel(
            *self._compute_uncentred_rows(*self._compute_new_relationship(lines)),
            self._centring_constants,
        )

    def compute_rotated_rows(
        self, lines: Lines, basis: Indices | None = None
    ) -> tuple[Array, Array]:
        """Return the (k, n) rows of K times U, and the (k,) diagonal of K, for `lines`.

        With `basis`, only those columns of K are used, and U is that of their submatrix.
        """
        if basis is not None:
            cross, diagonal = self.rows(lines)
            return cross[:, basis] @ self.decompose_subset(basis)[1], diagonal
        eigenvalues, eigenvectors = self.eigen
        if lines.dosages is None:
            rotated = eigenvectors[lines.rows] * eigenvalues
            return rotated, np.einsum("ij,ij->i", rotated, eigenvectors[lines.rows])
        cross, diagonal = self.rows(lines)
        return cross @ eigenvectors, diagonal

    def compute_root_mapping(self, basis: Indices | None = None) -> Array:
        """Return U·diag(s)^−½, (n, r), for all lines or for `basis`, largest eigenvalue first.

        A line's row of K times this mapping is its row of K's square root. Unlike a Cholesky
        factor, that root exists for a singular K and for new lines.
        """
        eigenvalues, eigenvectors = self.eigen if basis is None else self.decompose_subset(basis)
        components = np.flatnonzero(eigenvalues > 1e-8 * eigenvalues[-1])[::-1]
        signs = np.sign(eigenvectors[np.abs(eigenvectors).argmax(axis=0)[components], components])
        mapping = np.zeros((len(self.panel.relationship), len(components)))
        mapping[slice(None) if basis is None else basis] = eigenvectors[:, components] * (
            signs / np.sqrt(eigenvalues[components])
        )
        return mapping

    def compute_root_rows(self, lines: Lines, mapping: Array) -> tuple[Array, Array]:
        """Return the (k, r) rows of K's square root, and the (k,) variances outside its span."""
        cross, diagonal = self.rows(lines)
        root = cross @ mapping
        return root, np.maximum(diagonal - np.einsum("ij,ij->i", root, root), 0)

    def _blend_pedigree(self, marker_kernel: Array, pedigree: Array) -> Array:
        return (1 - self.pedigree) * marker_kernel + self.pedigree * pedigree

    def _build_matrix(self) -> Array:
        if self.mixture:
            return np.sum(
                [weight * component.matrix for component, weight in self._components], axis=0
            )
        if self.pedigree:
            marker_kernel = replace(self, pedigree=0).matrix
            assert self.panel.pedigree is not None
            pedigree = self.panel.pedigree[: len(marker_kernel), :-1]
            return self._blend_pedigree(marker_kernel, pedigree)
        # Reconstructing K from its decomposition beats many arc-cosine layers, unless n is large.
        if (
            self.name != "gblup"
            and self.is_decomposed
            and len(self.eigen[0]) <= MAX_SHARED_KERNEL_LINES
        ):
            eigenvalues, eigenvectors = self.eigen
            root = eigenvectors * np.sqrt(eigenvalues)
            return root @ root.T
        matrix, diagonal = self._compute_uncentred_matrix()
        constants = self.arrays.centring_constants = compute_centring_constants(matrix)
        for rows in iter_row_blocks(len(matrix)):
            matrix[rows] = centre_kernel(matrix[rows], diagonal[rows], constants)[0]
        return matrix

    def _compute_uncentred_matrix(self) -> tuple[Array, Array]:
        """Return the panel's uncentred (n, n) kernel and its diagonal.

        Computes the lower triangle in blocks that fit the CPU cache, and mirrors it.
        """
        relationship = self.panel.relationship
        raw, diagonal = np.empty_like(relationship), np.empty(len(relationship))
        for rows in iter_row_blocks(len(raw)):
            cross = relationship[rows, : rows.stop]
            raw[rows, : rows.stop], diagonal[rows] = self._compute_uncentred_rows(
                cross, np.diag(relationship)[rows]
            )
        return equations.mirror_lower_triangle(raw), diagonal

    def _compute_uncentred_rows(
        self, cross: Array, diagonal: Array, trial_diagonal: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the uncentred (k, n) kernel and its (k,) diagonal, from the same entries of G."""
        if trial_diagonal is None:
            trial_diagonal = np.diag(self.panel.relationship)[: cross.shape[1]]
        if self.name == "gk":
            q = self.panel.median_distance
            return equations.compute_gaussian_kernel(
                cross, diagonal, trial_diagonal, self.parameter, q
            ), np.ones(len(diagonal))
        if self.name == "ak":
            return equations.compute_arc_cosine_kernel(
                cross, diagonal, trial_diagonal, int(self.parameter)
            ), diagonal
        return cross, diagonal


def cache_per_kernel[Result](compute: Callable[..., Result]) -> Callable[..., Result]:
    """Memoise `compute(kernel, *arguments)` until the panel evicts that kernel."""
    return cache_per_panel(compute, lambda kernel: kernel.arrays)


def iter_row_blocks(row_count: int, block_entry_count: int = 50_000) -> Iterator[slice]:
    """Yield row slices of a square matrix, each of about `block_entry_count` entries."""
    block_height = max(32, block_entry_count // row_count)
    return (slice(start, start + block_height) for start in range(0, row_count, block_height))


def compute_basis_root(mapping: Array) -> Array:
    """Return the rows of K's square root for the lines that `mapping` was computed from.

    This is U·diag(s)^½, which needs no product with K.
    """
    return mapping / np.einsum("ij,ij->j", mapping, mapping)


def _decompose_matrix(matrix: Array) -> tuple[Array, Array]:
    """Return eigenvalues and eigenvectors, with negative eigenvalues from rounding set to 0."""
    eigenvalues, eigenvectors = eigh(np.asarray(matrix, float), driver="evd", check_finite=False)
    return np.maximum(eigenvalues, 0), np.ascontiguousarray(eigenvectors)
