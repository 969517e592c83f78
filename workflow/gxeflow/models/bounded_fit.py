"""A fit to a bounded trait's transformed records, which predicts on the trait's own scale.

Each environment has a response curve from the fit's linear values to expected records. A weighted
mean of those is not linear, so its errors come from the linear target whose weights also have the
curves' mean slopes, and are then passed through the curves. A constant environment's curve is
flat, so it adds to a target's level, but not to its differences or errors.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.models.posterior import Prediction
from gxeflow.models.response import Response, build_linear_response, estimate_response
from gxeflow.models.trial_fit import TargetAppraisal, TrialFit
from gxeflow.trial import Array, Mask, Records
from gxeflow.trial.scales import LINEAR_SCALE, Scale

QUADRATURE_NODES, QUADRATURE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


@dataclass(frozen=True, kw_only=True)
class BoundedFit(TrialFit):
    """`TrialFit` documents the methods. The posteriors remain on the transformed scale."""

    response: Response

    @property
    def scale(self) -> Scale | None:
        return None if self.response.scale == LINEAR_SCALE else self.response.scale

    @property
    def is_constant(self) -> Mask:
        return np.asarray(self.response.gains == 0)

    @cached_property
    def _linear_fit(self) -> TrialFit:
        return TrialFit(**{field.name: getattr(self, field.name) for field in fields(TrialFit)})

    def get_slopes(self) -> Array:
        return self.response.slopes

    def restore_values(self, values: Array) -> Array:
        return self.response.compute_expectations(values, self.for_next_season)

    def restore_target(self, values: Array, weights: Array) -> Array:
        linear_weights, levels = weights * self.get_slopes(), self.compute_levels()
        has_weight = linear_weights != 0
        deviations = values - linear_weights[has_weight] @ levels[has_weight]
        shifts = np.outer(self._compute_loadings(linear_weights), deviations)
        return self._average_expectations(levels[:, None] + shifts, weights)

    def predict(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        predicted, genomic, sd = self._linear_fit.predict(lines, prediction_mask)
        sd = sd * self.response.error_scales[:, None]
        predicted, genomic, upper, lower = self.restore_values(
            np.array([predicted, genomic, genomic + sd, genomic - sd])
        )
        return Prediction(predicted, genomic, (upper - lower) / 2)

    def compute_shared_errors(self, lines: Lines, prediction_mask: Mask) -> Array:
        covariances = self._linear_fit.compute_shared_errors(lines, prediction_mask)
        return self.get_slopes()[:, None] ** 2 * covariances

    def appraise_target(self, lines: Lines, weights: Array) -> TargetAppraisal:
        linear_weights = weights * self.get_slopes()
        linear = self._linear_fit.appraise_target(lines, linear_weights)
        genomic = self.restore_values(linear.genomic)
        if np.isnan(linear.sd).all():
            return linear._replace(genomic=genomic)
        loadings = self._compute_loadings(linear_weights) * self.response.error_scales

        def shift_target(shifts: Array) -> Array:
            return self._average_expectations(linear.genomic + np.outer(loadings, shifts), weights)

        def compute_sd(linear_sd: Array) -> Array:
            errors = np.array([shift_target(node * linear_sd) for node in QUADRATURE_NODES]) - value
            return np.sqrt(QUADRATURE_WEIGHTS @ errors**2 / QUADRATURE_WEIGHTS.sum())

        value = weights[weights != 0] @ genomic[weights != 0]
        result = linear._replace(
            genomic=genomic, sd=compute_sd(linear.sd), bias=value - shift_target(-linear.bias)
        )
        if linear.season_sd is None or linear.observed_genomic is None:
            return result
        return result._replace(
            season_sd=compute_sd(linear.season_sd),
            observed_genomic=self.response.compute_expectations(linear.observed_genomic, False),
        )

    def compute_error_correlations(self, parts: list[Lines], weights: Array) -> Array:
        return self._linear_fit.compute_error_correlations(parts, weights * self.get_slopes())

    def compute_joint_variance_ratios(
        self,
        lines: Lines,
        weights: Array,
        trait_weight: float,
        other_trait_weights: Mapping[str, float],
    ) -> tuple[Array, float] | None:
        mean_slope = float(weights @ self.get_slopes())
        return self._linear_fit.compute_joint_variance_ratios(
            lines, weights, trait_weight * mean_slope, other_trait_weights
        )

    def _average_expectations(self, values: Array, weights: Array) -> Array:
        return weights[weights != 0] @ self.restore_values(values)[weights != 0]

    def _compute_loadings(self, weights: Array) -> Array:
        """Return the (m,) regressions of the environments' linear values on their weighted sum."""
        covariances = self.response.widths.copy()
        for environments, posterior in self.iter_posteriors():
            if covariance := posterior.environment_covariance:
                target = weights[environments] + weights[self.unseen].sum() / len(environments)
                covariances[environments] = covariance.total @ target
                covariances[self.unseen] = covariances[environments].mean()
        covariances = np.maximum(covariances, 1e-9 * covariances.max() + 1e-100)
        return covariances / (weights @ covariances or 1)


def calibrate_response(
    fit: TrialFit, scale: Scale, transformed: Records, records: Records
) -> BoundedFit:
    """Return `fit` with the curves that suit its (m, n) training records on the two scales."""
    lines, solved = Lines(rows=np.arange(records.values.shape[1])), fit.retain_posterior()
    values = [replace(solved, for_next_season=b).predict_genomic(lines) for b in (False, True)]
    response = estimate_response(scale, np.array(values), transformed.values, records.values)
    return attach_response(fit, response)


def attach_constant_values(fit: TrialFit, values: Array) -> TrialFit:
    """Return `fit` with every line's prediction fixed at the (m,) `values`, except at NaN."""
    if np.isnan(values).all():
        return fit
    response = fit.response if isinstance(fit, BoundedFit) else build_linear_response(len(values))
    return attach_response(fit, response.flatten_curves(values))


def attach_response(fit: TrialFit, response: Response) -> BoundedFit:
    attributes = {field.name: getattr(fit, field.name) for field in fields(TrialFit)}
    return BoundedFit(**attributes, response=response)
