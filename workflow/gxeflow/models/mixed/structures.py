"""The covariance structures that can be named in a config, each built as a `Structure`."""

from collections.abc import Callable

import numpy as np

from gxeflow.config.limits import MAX_FACTOR_ENVIRONMENTS
from gxeflow.models.interface import CannotFitError
from gxeflow.models.mixed.directions import RESIDUAL, DenseDirections, RankTwoDirections
from gxeflow.models.mixed.parameterisation import Structure
from gxeflow.models.mixed.seasons.terms import build_season_structure, build_terms, equalise_years
from gxeflow.models.mixed.settings import MixedModelTask
from gxeflow.models.mixed.shrinkage import Shrinkage
from gxeflow.trial import Array, Records

# In units of the phenotypic variance. It keeps V invertible when K is singular.
MIN_ERROR_VARIANCE = 1e-5
# `diagonal` is a special case of the factor structures, and gets no weight in large trials.
MAX_ENVIRONMENTS = {
    "unstructured": 30,
    "factor": 150,
    "two_factors": MAX_FACTOR_ENVIRONMENTS,
    "diagonal": 50,
}
FACTOR_STRUCTURES = ("factor", "two_factors")
MANY_ENVIRONMENTS_THRESHOLD = 10
# The shrinkage prior's weight in lines: per environment for `unstructured`, in total for `factor`.
UNSTRUCTURED_PRIOR_SAMPLE_SIZE, FACTOR_PRIOR_SAMPLE_SIZE = 2, 5


def build_structure(name: str, records: Records, task: MixedModelTask) -> Structure:
    """Build the structure `name`, a key of `BUILDERS`, for standardised `records`."""
    environment_count = len(records.values)
    if environment_count > MAX_ENVIRONMENTS.get(name, environment_count):
        raise CannotFitError(f"{name} takes at most {MAX_ENVIRONMENTS[name]} environments")
    return BUILDERS[name](records, task)


def components(**patterns: Array) -> Structure:
    """Build A from (m, m) `patterns`, with one variance component each, and B = σ²I."""
    genetic, pattern_count = np.array(list(patterns.values())), len(patterns)
    matrices = np.zeros((pattern_count + 1, 2, *genetic.shape[1:]))
    matrices[:-1, 0], matrices[-1, 1] = genetic, np.eye(genetic.shape[1])
    return Structure(
        DenseDirections(matrices),
        start=np.append(np.full(pattern_count, 0.5 / pattern_count), 0.5),
        lower=np.append(np.zeros(pattern_count), MIN_ERROR_VARIANCE),
        names=(*patterns, "var_error"),
    )


def _build_main(records: Records, task: MixedModelTask) -> Structure:
    environment_count = len(records.values)
    return components(var_main=np.ones((environment_count, environment_count)))


def _build_gxe(records: Records, task: MixedModelTask) -> Structure:
    environment_count = len(records.values)
    return components(
        var_main=np.ones((environment_count, environment_count)), var_gxe=np.eye(environment_count)
    )


def _build_covariates(records: Records, task: MixedModelTask) -> Structure:
    if task.similarity is None:
        raise CannotFitError("the data set has no `covariates`")
    environment_count = len(records.values)
    return components(
        var_main=np.ones((environment_count, environment_count)),
        var_covariates=task.similarity[:environment_count],
        var_gxe=np.eye(environment_count),
    )


def _build_seasons(records: Records, task: MixedModelTask) -> Structure:
    if task.environment_table is None or not task.environment_table.year_count:
        raise CannotFitError("the environments' years are unknown; name them in `columns: {year:}`")
    terms = build_terms(task.environment_table, equalise_years(records, task.environment_table))
    return build_season_structure(terms, task.has_relationships)


def _build_diagonal(records: Records, task: MixedModelTask) -> Structure:
    variance_patterns = _build_variance_patterns(records.compute_standard_deviations())
    environment_count = len(records.values)
    start = np.full(2 * environment_count, 0.5)
    lower = np.repeat([0, MIN_ERROR_VARIANCE], environment_count)
    return Structure(variance_patterns, start, lower)


def _build_variance_patterns(standard_deviations: Array) -> RankTwoDirections:
    """Return a pattern for each environment's variance in A, then in B."""
    indices = np.arange(len(standard_deviations))
    return RankTwoDirections.from_entries(standard_deviations, indices, indices)


def _build_unstructured(standard_deviations: Array) -> Structure:
    """A parameter for each entry of A, and of B."""
    rows, columns = np.triu_indices(len(standard_deviations))
    start = np.tile(np.where(rows == columns, 0.5, 0.15), 2)
    return Structure(
        RankTwoDirections.from_entries(standard_deviations, rows, columns),
        start,
        np.full(len(start), -np.inf),
        shrinkage=Shrinkage(
            standard_deviations, UNSTRUCTURED_PRIOR_SAMPLE_SIZE * len(standard_deviations)
        ),
    )


def _build_factor(records: Records, factor_count: int | str) -> Structure:
    """A = ΛΛᵀ + diagonal, and B = diagonal + a line effect."""
    standard_deviations = records.compute_standard_deviations()
    environment_count = len(standard_deviations)
    factor_count = min(
        (2 if environment_count < MANY_ENVIRONMENTS_THRESHOLD else 4)
        if factor_count == "auto"
        else int(factor_count),
        environment_count - 1,
    )
    patterns = _build_variance_patterns(standard_deviations).append_directions(
        standard_deviations, RESIDUAL, np.full((2, 1), environment_count), 0.5
    )
    # The loadings start from the principal components of the records' correlations.
    scaled = np.nan_to_num(records.values) * np.sqrt(records.weights)
    observed = 1.0 * records.observed
    correlations = scaled @ scaled.T / (observed @ observed.T + 10)
    correlations /= np.outer(standard_deviations, standard_deviations)
    eigenvalues, eigenvectors = (part[..., -factor_count:] for part in np.linalg.eigh(correlations))
    loadings = (
        standard_deviations[:, None] * eigenvectors * np.sqrt(np.maximum(eigenvalues, 0.1) / 3)
    )
    return Structure(
        patterns,
        np.concatenate(
            [
                np.full(environment_count, 0.25),
                np.full(environment_count, 0.45),
                [0.05],
                loadings.ravel(),
            ]
        ),
        np.append(np.zeros(2 * environment_count + 1), np.full(loadings.size, -np.inf)),
        shrinkage=Shrinkage(standard_deviations, FACTOR_PRIOR_SAMPLE_SIZE),
    )


BUILDERS: dict[str, Callable[[Records, MixedModelTask], Structure]] = {
    "main": _build_main,
    "gxe": _build_gxe,
    "covariates": _build_covariates,
    "seasons": _build_seasons,
    "unstructured": lambda records, task: _build_unstructured(
        records.compute_standard_deviations()
    ),
    "factor": lambda records, task: _build_factor(records, task.settings.factors),
    # These two are only candidates of `auto`.
    "two_factors": lambda records, task: _build_factor(records, 2),
    "diagonal": _build_diagonal,
}
