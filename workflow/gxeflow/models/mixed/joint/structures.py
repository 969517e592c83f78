"""A and B as sums of products: a covariance between traits times a pattern between environments."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gxeflow.models.mixed.directions import RankTwoDirections
from gxeflow.models.mixed.parameterisation import RESIDUAL_FLOOR, Structure
from gxeflow.models.mixed.shrinkage import DiagonalShrinkage
from gxeflow.trial import Array, Indices

# The weights of the diagonal shrinkage target, in lines per trait, and of the Wishart prior.
PRIOR_SAMPLE_SIZE, WISHART_WEIGHT = 0.5, 0.5


class ProductTerm(NamedTuple):
    component: int  # GENETIC or RESIDUAL
    traits: Indices  # (M,): each column's trait index
    pattern: Array  # (M, M)
    start: Array  # (t, t)


@dataclass(frozen=True, eq=False)
class ProductDirections:
    """`Directions` with one per entry in the upper triangle of each term's trait covariance."""

    terms: list[ProductTerm]

    @cached_property
    def parameter_indices(self) -> list[Indices]:
        """Per term, the (t, t) index of each entry's direction."""
        tables, end = [], 0
        for term in self.terms:
            rows, columns = np.triu_indices(len(term.start))
            tables.append(table := np.empty(term.start.shape, np.intp))
            table[rows, columns] = table[columns, rows] = np.arange(end, end := end + len(rows))
        return tables

    def __len__(self) -> int:
        return int(self.parameter_indices[-1][-1, -1]) + 1

    @property
    def column_count(self) -> int:
        return len(self.terms[0].traits)

    def combine(self, coefficients: Array) -> Array:
        matrices = np.zeros((*coefficients.shape[:-1], 2, self.column_count, self.column_count))
        for term, indices in zip(self.terms, self.parameter_indices, strict=True):
            entries = coefficients.take(indices[np.ix_(term.traits, term.traits)], axis=-1)
            matrices[..., term.component, :, :] += entries * term.pattern
        return matrices

    def contract(self, matrices: Array) -> Array:
        products = []
        for term in self.terms:
            membership = np.eye(len(term.start))[term.traits]
            sums = membership.T @ (matrices[..., term.component, :, :] * term.pattern) @ membership
            rows, columns = np.triu_indices(len(term.start))
            products.append((sums + sums.mT)[..., rows, columns] / (1 + (rows == columns)))
        return np.concatenate(products, axis=-1)

    def select_row(self, index: int) -> Array:
        rows, columns = np.zeros((len(self), 2, self.column_count)), np.arange(self.column_count)
        for term, indices in zip(self.terms, self.parameter_indices, strict=True):
            row_indices = indices[term.traits[index], term.traits]
            rows[row_indices, term.component, columns] = term.pattern[index]
        return rows


@dataclass(frozen=True)
class SeparableStructure(Structure):
    """The parameters are the concatenated upper triangles of the terms' trait covariances."""

    patterns: ProductDirections

    @classmethod
    def from_terms(cls, terms: list[ProductTerm]) -> SeparableStructure:
        start = np.concatenate([term.start[np.triu_indices(len(term.start))] for term in terms])
        return cls(ProductDirections(terms), start, np.full(len(start), -np.inf))

    def select_columns(self, columns: Indices) -> SeparableStructure:
        """Return the structure with the same parameters on a subset of the columns."""
        return self.from_terms(
            [
                term._replace(
                    traits=term.traits[columns], pattern=term.pattern[columns][:, columns]
                )
                for term in self.patterns.terms
            ]
        )

    @property
    def is_penalised(self) -> bool:
        return True

    def unpack_matrices(self, parameters: Array) -> list[Array]:
        """Return each term's (t, t) covariance between traits."""
        return [parameters[indices] for indices in self.patterns.parameter_indices]

    def compute_covariances(self, parameters: Array) -> tuple[Array, Array]:
        genetic, residual = self.compute_unfloored_covariances(parameters)
        return genetic, residual + RESIDUAL_FLOOR * np.diag(np.diag(genetic + residual))

    def compute_penalty(self, parameters: Array) -> float:
        return sum(
            _build_shrinkage(len(matrix)).compute_penalty(matrix)
            for matrix in self.unpack_matrices(parameters)
        )

    def compute_penalty_derivatives(self, parameters: Array) -> tuple[Array, Array]:
        gradients, curvatures = [], []
        for matrix in self.unpack_matrices(parameters):
            shrinkage, pairs = _build_shrinkage(len(matrix)), np.array(np.triu_indices(len(matrix)))
            entries = RankTwoDirections(
                np.eye(len(matrix)), 0 * pairs[0], pairs, 1 / (1 + (pairs[0] == pairs[1]))
            )
            gradients.append(entries.contract(shrinkage.compute_gradient(matrix)[None]))
            curvatures.append(shrinkage.compute_curvature(matrix[None], entries))
        return np.concatenate(gradients), block_diag(*curvatures)


def _build_shrinkage(trait_count: int) -> DiagonalShrinkage:
    return DiagonalShrinkage(np.ones(trait_count), PRIOR_SAMPLE_SIZE * trait_count, WISHART_WEIGHT)
