"""Secondary traits, which are fitted but not ranked, with a column per trait and environment."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial.arrays import Array, Indices, Mask

# A larger group of traits with the same environments is reduced to principal components.
MAX_TRAIT_COUNT = 12
MIN_COMPONENT_COUNT = 5
IMPUTATION_ROUNDS = 8
MAX_Z_SCORE = 6


@dataclass(frozen=True, eq=False)
class Secondary:
    traits: NDArray[np.str_]  # (c,)
    environments: NDArray[np.str_]  # (c,), empty for a record of the line in no environment
    values: Array  # (c, n), NaN where unobserved

    @property
    def observed(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def groups(self) -> dict[tuple[str, ...], Indices]:
        """By tuple of environments, the (traits, environments) column indices of its traits."""
        groups = defaultdict(list)
        for name in dict.fromkeys(self.traits.tolist()):
            column_indices = np.flatnonzero(self.traits == name)
            column_indices = column_indices[np.argsort(self.environments[column_indices])]
            groups[tuple(self.environments[column_indices].tolist())].append(column_indices)
        return {
            environments: np.array(trait_columns) for environments, trait_columns in groups.items()
        }

    @property
    def fitted_column_count(self) -> int:
        """An upper bound on the number of columns in a fit."""
        return sum(column_indices[:MAX_TRAIT_COUNT].size for column_indices in self.groups.values())

    def select_columns(self, columns: Mask | Indices) -> Secondary:
        return Secondary(self.traits[columns], self.environments[columns], self.values[columns])

    def standardise_values(self) -> Secondary:
        """Return each column as z-scores, clipped at `MAX_Z_SCORE`."""
        centred = self.values - np.nanmean(self.values, axis=1, keepdims=True)
        for _ in range(2):
            standard_deviations = np.nanstd(centred, axis=1, keepdims=True)
            centred = np.clip(centred / standard_deviations, -MAX_Z_SCORE, MAX_Z_SCORE)
            centred -= np.nanmean(centred, axis=1, keepdims=True)
        return replace(self, values=centred)


def concatenate_columns(parts: list[Secondary]) -> Secondary:
    return Secondary(
        np.concatenate([part.traits for part in parts]),
        np.concatenate([part.environments for part in parts]),
        np.concatenate([part.values for part in parts]),
    )


def compute_principal_scores(values: Array, max_component_count: int = MAX_TRAIT_COUNT) -> Array:
    """Return the (k, N) principal component scores of (t, N) standardised traits.

    Components with an eigenvalue above 1 are kept, subject to `MIN_COMPONENT_COUNT` and
    `max_component_count`. Missing values are imputed from the leading components. Scores are NaN
    where fewer than half of the traits have values.
    """
    observed = ~np.isnan(values)
    usable_indices = np.flatnonzero(
        2 * observed.sum(axis=0) >= np.quantile(observed.sum(axis=0)[observed.any(axis=0)], 0.9)
    )
    observed, filled = observed[:, usable_indices], np.nan_to_num(values[:, usable_indices])
    for _ in range(1 if observed.all() else IMPUTATION_ROUNDS):
        eigenvalues, eigenvectors = (
            part[..., ::-1] for part in np.linalg.eigh(filled @ filled.T / len(usable_indices))
        )
        leading = eigenvectors[:, :MIN_COMPONENT_COUNT]
        filled = np.where(observed, filled, leading @ (leading.T @ filled))
    component_count = min(
        np.clip((eigenvalues > 1).sum(), MIN_COMPONENT_COUNT, max_component_count),
        (eigenvalues > 1e-8).sum(),
    )
    eigenvectors = (
        eigenvectors[:, :component_count]
        * np.sign(eigenvectors[np.abs(eigenvectors).argmax(axis=0), np.arange(len(eigenvectors))])[
            :component_count
        ]
    )
    scores = np.full((component_count, values.shape[1]), np.nan)
    scores[:, usable_indices] = eigenvectors.T @ filled
    return scores
