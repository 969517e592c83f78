"""The structure `seasons`: A and B as sums of one term per factor of the environments.

A term's pattern is 1 for two environments that have the same level of its factor, times both
environments' scales. Each term has a variance in A, and one in B for the line effects. An
environment's scale follows how strongly it separates the lines, except in its own term.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gxeflow.models.mixed.directions import DenseDirections
from gxeflow.models.mixed.parameterisation import Structure
from gxeflow.trial import Array, Indices, Mask, Records
from gxeflow.trial.loadings import Loadings
from gxeflow.trial.tables import EnvironmentTable

# By term: the prior modes of its variances in A and in B, as fractions of a record's variance.
PRIOR_MODES = {
    "main": (0.15, 0.05),
    "environment": (0.1, 0.45),
    "year": (0.04, 0.015),
    "location": (0.04, 0.015),
    "treatment": (0.04, 0.015),
    "site": (0.02, 0.01),
    "location_year": (0.04, 0.015),
}
PERSISTENT_TERMS = ("main", "location", "treatment", "site")  # these recur in a coming season
MAIN, ENVIRONMENT = 0, 1  # the indices of these terms, which are always present
MIN_MODE_FRACTION = 0.02  # a variance's lower bound


@dataclass(frozen=True, eq=False)
class Terms:
    """The T distinct factors of m fitted environments, followed by u without records."""

    names: NDArray[np.str_]  # (T,), keys of `PRIOR_MODES`
    levels: Indices  # (T, m + u)
    future_levels: Indices  # (T, m + u), if every site had one trial in the same coming year
    scales: Array  # (m,)
    residual_scales: Array | None = None  # (m,), of the environment term, if it has its own

    @property
    def is_persistent(self) -> Mask:
        return np.isin(self.names, PERSISTENT_TERMS)

    @property
    def term_scales(self) -> Array:
        """(T, m)."""
        residual_scales = self.scales if self.residual_scales is None else self.residual_scales
        return np.where((self.names == "environment")[:, None], residual_scales, self.scales)

    def build_patterns(self, levels: Indices) -> Array:
        """Return the (T, m, m) patterns of the fitted environments' `levels`."""
        levels = levels[:, : len(self.scales)]
        scales = self.term_scales
        return (levels[:, :, None] == levels[:, None]) * scales[:, :, None] * scales[:, None]


def equalise_years(records: Records, environments: EnvironmentTable) -> Loadings:
    """Return the loadings of `records`, less what may be due to each year's own lines.

    Selection narrows a programme's lines, so later trials separate them less at the same scale. As
    far as a year's lines are in no other year, its mean ratio of genetic to residual scale is
    therefore replaced by that of all years. The interactions narrow too, and with them the
    residuals, so any remaining decline over the years is removed as well.
    """
    loadings, observed = records.loadings, records.observed
    years = np.nan_to_num(environments.years[: len(observed)], nan=-1)
    in_year = np.unique(years)[:, None] == years
    has_line = in_year @ observed
    exclusive_fractions = (has_line & (has_line.sum(axis=0) == 1)).sum(axis=1) / has_line.sum(
        axis=1
    )
    log_scales = np.log(loadings.genetic_scales)
    log_ratios = log_scales - np.log(loadings.residual_scales)
    year_effects = in_year @ log_ratios / in_year.sum(axis=1) - log_ratios.mean()
    log_scales -= exclusive_fractions * year_effects @ in_year
    is_dated = years >= 0
    if is_dated.sum() > 2 and np.ptp(years[is_dated]):
        log_scales[is_dated] -= exclusive_fractions.mean() * _estimate_decline(
            years[is_dated], log_scales[is_dated]
        )
    return loadings._replace(genetic_scales=np.exp(log_scales))


def _estimate_decline(years: Array, values: Array) -> Array:
    """Return the centred linear decline of `values`, shrunk by its sampling variance; 0 if none."""
    years, values = years - years.mean(), values - values.mean()
    slope = float(years @ values / (years @ years))
    variance = float(np.sum((values - slope * years) ** 2) / (len(years) - 2) / (years @ years))
    return years * (slope - variance / slope if slope < -np.sqrt(variance) else 0)


def build_terms(environments: EnvironmentTable, loadings: Loadings) -> Terms:
    """Return the terms that differ among the first m `environments`, which `loadings` cover."""
    scales = loadings.genetic_scales
    indices = np.arange(len(environments.years))
    # An unknown year matches no other.
    years = np.where(np.isnan(environments.years), -1 - indices, environments.years)
    locations, treatments, sites, years = (
        np.unique(labels, return_inverse=True)[1]
        for labels in (environments.locations, environments.treatments, environments.sites, years)
    )
    candidates = {
        "main": (0 * indices, 0 * indices),
        "environment": (indices, sites),
        "year": (years, 0 * indices),
        "location": (locations, locations),
        "treatment": (treatments, treatments),
        "site": (sites, sites),
        "location_year": (locations * len(indices) + years, locations),
    }
    names_by_pattern: dict[bytes, str] = {}
    for name, (levels, _) in candidates.items():
        fitted_levels = levels[: len(scales)]
        names_by_pattern.setdefault((fitted_levels[:, None] == fitted_levels).tobytes(), name)
    names = list(names_by_pattern.values())
    levels, future_levels = np.array([candidates[name] for name in names]).swapaxes(0, 1)
    return Terms(np.array(names), levels, future_levels, scales, loadings.residual_scales)


@dataclass(frozen=True, kw_only=True)
class SeasonStructure(Structure):
    """Each variance has a log-logistic prior, whose mode is its `start`.

    Two or three years barely determine a variance between years. The prior keeps it from zero.
    """

    terms: Terms
    is_estimated: Mask  # (2, T): the variances in A and in B that are parameters

    def unpack_variances(self, parameters: Array) -> Array:
        """Return (..., 2, T) variances in A and in B, from (..., q) `parameters`."""
        variances = np.zeros((*parameters.shape[:-1], *self.is_estimated.shape))
        variances[..., self.is_estimated] = parameters
        return variances

    @property
    def is_penalised(self) -> bool:
        return True

    def compute_penalty(self, parameters: Array) -> float:
        ratios = np.maximum(parameters, self.lower) / self.start
        return float(np.log(4 * ratios / (1 + ratios) ** 2).sum())

    def compute_penalty_derivatives(self, parameters: Array) -> tuple[Array, Array]:
        totals = parameters + self.start
        return 1 / parameters - 2 / totals, np.diag(self.start / totals / parameters**2)


def build_season_structure(terms: Terms, has_relationships: bool) -> SeasonStructure:
    """Without relationships only A + B is identifiable, so B has the environment term alone."""
    is_environment = terms.names == "environment"
    is_estimated = np.array([~is_environment, is_environment]) | has_relationships
    modes = np.array([PRIOR_MODES[name] for name in terms.names]).T
    start = (modes if has_relationships else modes.sum(axis=0) * is_estimated)[is_estimated]
    components, indices = np.nonzero(is_estimated)
    patterns = terms.build_patterns(terms.levels)[indices]
    names = [
        "var_error"
        if (component, index) == (1, ENVIRONMENT)
        else f"var_{'line_' * component}{terms.names[index]}"
        for component, index in zip(components.tolist(), indices.tolist(), strict=True)
    ]
    is_genetic = (components == 0)[:, None, None]
    return SeasonStructure(
        DenseDirections(np.stack([patterns * is_genetic, patterns * ~is_genetic], axis=1)),
        start,
        MIN_MODE_FRACTION * start,
        tuple(names),
        terms=terms,
        is_estimated=is_estimated,
    )
