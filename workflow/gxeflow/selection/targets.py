"""Named targets (weighted sets of environments), and each line's stability across them."""

from collections.abc import Iterator
from typing import TypeIs, cast

import numpy as np

from gxeflow.config.ranking import CovariateRange, Target
from gxeflow.errors import GxeflowError, require_choice
from gxeflow.findings import Finding, make_finding
from gxeflow.selection.target_weights import compute_site_weights
from gxeflow.trial import Array, Mask, Trial
from gxeflow.trial.tables import EnvironmentTable


def _is_covariate_range(target: Target) -> TypeIs[CovariateRange]:
    return isinstance(target, dict) and isinstance(target.get("covariate"), str)


def _is_factor_levels(target: Target) -> TypeIs[dict[str, list[str]]]:
    return isinstance(target, dict) and all(isinstance(value, list) for value in target.values())


def resolve_target(
    trial: Trial,
    name: str,
    target: Target,
    dropped_environments: list[str],
    for_next_season: bool = False,
) -> dict[str, float]:
    """The weights of `target` by environment.

    `target` is a mapping of weights, a list of environments, a covariate with `min` and `max`, or
    factors with their levels. The last three give equal weights: for factors and
    `for_next_season`, to the sites in recent use. It may name `dropped_environments`.
    """
    key_path = f"ranking.targets.{name}"
    if _is_factor_levels(target):
        table = trial.environment_table or EnvironmentTable.create_blank(len(trial.environments))
        is_match = np.all([table.match_rows(*item) for item in target.items()], axis=0)
        if not is_match.any():
            raise GxeflowError(f"no environment matches every column of {key_path!r}: {target}.")
        shares = compute_site_weights(table, is_match) if for_next_season else is_match
        return {name: float(w) for name, w in zip(trial.environments, shares, strict=True) if w}
    if _is_covariate_range(target):
        covariate = target["covariate"]
        if not trial.covariates:
            raise GxeflowError(
                f"{key_path!r} goes by a covariate, but the data set has no `covariates`."
            )
        require_choice(covariate, trial.covariates, "covariate", key_path)
        values = np.array(trial.covariates[covariate], dtype=float)
        if target.get("min", -np.inf) > target.get("max", np.inf):
            raise GxeflowError(f"{key_path!r} has a `min` above its `max`.")
        is_in_range = (values >= target.get("min", -np.inf)) & (values <= target.get("max", np.inf))
        if not is_in_range.any():
            raise GxeflowError(
                f"{key_path!r} has no environment: their {covariate} runs from "
                f"{np.nanmin(values):g} to {np.nanmax(values):g}. Widen its `min` or `max`."
            )
        return dict.fromkeys(np.array(trial.environments)[is_in_range].tolist(), 1)
    weights = cast(
        dict[str, float], target if isinstance(target, dict) else dict.fromkeys(target, 1)
    )
    for environment in weights:
        require_choice(
            environment, [*trial.environments, *dropped_environments], "environment", key_path
        )
    if not any(weights.values()):
        raise GxeflowError(f"{key_path!r} needs an environment with a weight above zero.")
    return weights


def describe_target(
    trial: Trial,
    name: str,
    target: Target,
    weights: dict[str, float],
    trait: str,
    has_records: Mask,
) -> Iterator[Finding]:
    """The target's definition and warnings. `has_records` (m,) marks environments with `trait`."""
    yield make_finding("target_defined", name=name, weights=weights)
    environments = np.array(trial.environments)
    if _is_covariate_range(target):
        covariate = target["covariate"]
        without_covariate = environments[
            np.isnan(np.array(trial.covariates[covariate], dtype=float))
        ]
        if len(without_covariate):
            yield make_finding(
                "target_lacks_covariate",
                name=name,
                environments=without_covariate.tolist(),
                covariate=covariate,
            )
    if not any(weights.get(environment) for environment in environments[has_records]):
        yield make_finding("target_has_no_records", trait, name=name)


def average_environments(values: Array, weights: Array) -> Array:
    """The weighted sum over axis 0 of `values`, (m, ...). Rows with zero weight may be NaN."""
    return weights[weights != 0] @ values[weights != 0]


def compute_instability(genomic: Array, environment_means: Array, weights: Array) -> Array:
    """The (k,) weighted SDs across environments of `genomic` (m, k) less `environment_means` (m,).

    This is the square root of Wricke's ecovalence per environment, on genetic values.
    """
    has_weight = weights > 0
    deviations = (genomic - environment_means[:, None])[has_weight]
    return np.sqrt(weights[has_weight] @ (deviations - weights[has_weight] @ deviations) ** 2)
