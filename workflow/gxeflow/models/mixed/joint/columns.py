"""The records of a primary trait and its auxiliary traits, and their covariance structures.

The primary trait's m environments are the first of M columns, and keep the scale of its
single-trait fit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gxeflow.models.auxiliary_traits import AuxiliaryTraits
from gxeflow.models.mixed.directions import GENETIC, RESIDUAL
from gxeflow.models.mixed.joint.structures import ProductTerm, SeparableStructure
from gxeflow.trial import Array, Indices, Mask, Records

MAX_UNSTRUCTURED_COLUMNS = 16
LINE_EFFECT_INDEX = 0  # index of the line effects' term, if the structure has one


@dataclass(frozen=True, eq=False)
class JointColumns:
    primary: Records  # standardised
    auxiliary: AuxiliaryTraits

    @property
    def environment_count(self) -> int:
        return len(self.primary.values)

    @cached_property
    def median_noise(self) -> Array:
        """(m,) median noise. It is moved into B, so that it can covary with other traits."""
        return np.nanmedian(np.where(self.primary.observed, self.primary.noise, np.nan), axis=1)

    @cached_property
    def records(self) -> Records:
        values = self.auxiliary.columns.values
        noise = np.maximum(self.primary.noise - self.median_noise[:, None], 0)
        return Records(
            np.vstack([self.primary.values, values]), np.vstack([noise, np.zeros(values.shape)])
        )

    @cached_property
    def traits(self) -> Indices:
        """(M,) trait indices: 0 for the primary trait, then 1 + the index in `auxiliary.names`."""
        names = self.auxiliary.names
        return np.array(
            [0] * self.environment_count
            + [1 + names.index(t) for t in self.auxiliary.columns.traits]
        )

    @cached_property
    def environment_indices(self) -> Indices:
        return np.append(np.arange(self.environment_count), self.auxiliary.environment_indices)

    @cached_property
    def standard_deviations(self) -> Array:
        return np.append(
            self.primary.compute_standard_deviations(),
            np.ones(len(self.auxiliary.environment_indices)),
        )

    @cached_property
    def is_line_level(self) -> Mask:
        """(M,) mask of the columns that belong to no environment."""
        return np.append(
            np.zeros(self.environment_count, bool), self.auxiliary.columns.environments == ""
        )

    def build_separable(self, genetic: Array, unrelated: bool) -> SeparableStructure:
        """Build trait covariances for main effects, environment-specific effects and plot errors.

        One more term follows the pattern of `genetic`, the primary trait's A. Without markers
        (`unrelated`), the line-effect and environment-specific terms are not identifiable and are
        omitted.
        """
        m = self.environment_count
        scales = np.outer(self.standard_deviations, self.standard_deviations)
        # A record of no environment may be the mean of the line's plots, and share their errors.
        membership = np.eye(self.environment_indices.max() + 1)[self.environment_indices]
        membership[self.is_line_level] = (np.arange(membership.shape[1]) < m) / np.sqrt(m)
        same_plot, genetic_pattern = membership @ membership.T, np.zeros((membership.shape[1],) * 2)
        has_distinct_plots = (same_plot < 0.999).any()
        genetic_pattern[:m, :m] = genetic / scales[:m, :m]
        genetic_pattern = genetic_pattern[
            np.ix_(self.environment_indices, self.environment_indices)
        ] / max(np.diag(genetic_pattern).sum() / m, 1e-12)
        terms: list[tuple[Any, Any, float, Any]] = [
            (RESIDUAL, 1, 0.1, has_distinct_plots and not unrelated),
            (GENETIC, 1, 0.25, has_distinct_plots),
            (GENETIC, genetic_pattern, 0.1, m > 1 and genetic.any()),
            (GENETIC, same_plot, 0.1, not unrelated),
            (RESIDUAL, same_plot, 0.45, True),
        ]
        total, identity = sum(t[2] for t in terms if t[3]), np.eye(self.traits.max() + 1)
        return SeparableStructure.from_terms(
            [
                ProductTerm(part, self.traits, scales * pattern, initial_weight / total * identity)
                for part, pattern, initial_weight, is_included in terms
                if is_included
            ]
        )

    def build_unstructured(self) -> SeparableStructure | None:
        """Build free (M, M) covariances; None if M is too large or there is one environment."""
        column_count = len(self.environment_indices)
        scales = np.outer(self.standard_deviations, self.standard_deviations)
        if column_count > MAX_UNSTRUCTURED_COLUMNS or not self.environment_indices.any():
            return None
        parts = GENETIC, RESIDUAL
        return SeparableStructure.from_terms(
            [
                ProductTerm(p, np.arange(column_count), scales, np.eye(column_count) / 2)
                for p in parts
            ]
        )
