"""A field's mixed model by REML: plot = mean + the terms' effects + error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from gxeflow.field.solvers import Projection, build_solver
from gxeflow.field.terms import ERROR, LINE, Factor, Regression, Term, Trend
from gxeflow.reml.newton import maximise_log_likelihood
from gxeflow.trial import Array

MIN_ERROR_VARIANCE = 1e-3  # as a fraction of the plots' variance
# Convergence tolerances on the log-likelihood. Iterations are cheap without a `Trend`.
TOLERANCE, TREND_TOLERANCE = 1e-8, 0.1


class Field(NamedTuple):
    """N plots. The first term is `LINE`, and any `Regression` is a part of the lines' values."""

    values: Array
    terms: Mapping[str, Term]


@dataclass(frozen=True, eq=False)
class FieldFit:
    field: Field
    variances: dict[str, float]  # by term, the error's too
    effects: dict[str, Array]  # (N,) BLUPs by term; the error's are the residuals
    weights: Array  # Πy
    projection: Projection  # of the plots in units of `scale`
    scale: float

    @cached_property
    def _precisions(self) -> Array:
        return self.projection.compute_line_precisions() / self.scale**2

    @property
    def _complement_weights(self) -> Array:
        """For each line, the total weight of the other lines in the field's mean."""
        return 1 - self._precisions / self._precisions.sum()

    @property
    def adjusted(self) -> Array:
        """(N,) plot values minus design effects and trend, as estimated from the other lines.

        BLUPs that use a line's plots absorb part of its genetic value, which would shrink the best
        lines' adjusted values.
        """
        lines, values = cast(Factor, self.field.terms[LINE]).codes, self.field.values
        plot_counts = np.bincount(lines)
        # Each line's effect, estimated as a fixed effect.
        fixed_effects = np.bincount(lines, self.weights) / self._precisions
        totals = fixed_effects.copy()
        for name, term in self.field.terms.items():
            if isinstance(term, Regression):
                projected = self.projection.project_vectors(term.covariates) / self.scale**2
                leverages = self.variances[name] * np.vecdot(projected, term.covariates)
                totals += np.bincount(lines, self.effects[name]) / plot_counts
                totals -= fixed_effects * np.bincount(lines, leverages)
        adjusted = (totals * self._complement_weights)[lines]
        if repeat_count := len(lines) - len(plot_counts):
            # Deviations between a line's plots, also corrected for the BLUPs' shrinkage.
            within_trace = (
                self.projection.compute_traces()[-1] / self.scale**2
                - (self._precisions / plot_counts).sum()
            )
            deviations = self.weights - (np.bincount(lines, self.weights) / plot_counts)[lines]
            adjusted += deviations * repeat_count / within_trace
        return adjusted + (values - adjusted).mean()

    @property
    def reliabilities(self) -> Array:
        """For each line. Their mean is the heritability of Cullis et al. 2006."""
        return self.variances[LINE] * self._precisions / self._complement_weights

    @property
    def error_variances(self) -> Array:
        """For each line, the error variance of the mean of its adjusted plots."""
        return np.maximum(self._complement_weights / self._precisions - self.variances[LINE], 0)


def fit_fields(
    fields: Sequence[Field],
    penalties: Mapping[str, float] | None = None,
    initial_variances: Mapping[str, float] | None = None,
) -> list[FieldFit]:
    """Fit `fields` with separate means and effects but shared variances. Values must vary.

    `penalties` give, by term, the loss of log-likelihood per unit of variance. `initial_variances`
    come from a similar fit.
    """
    problem = _Problem(fields, penalties or {})
    term_count = len(problem.term_names)
    initial_parameters = np.append(np.full(term_count - 1, 0.6 / (term_count - 1)), 0.4)
    if initial_variances:
        initial_parameters = (
            np.array([initial_variances.get(name, 0) for name in problem.term_names])
            / problem.scale**2
        )
    has_trend = any(isinstance(term, Trend) for field in fields for term in field.terms.values())
    tolerance = TREND_TOLERANCE if has_trend else TOLERANCE
    optimum = maximise_log_likelihood(
        partial(_Point, problem), problem, np.maximum(initial_parameters, problem.lower), tolerance
    )
    point, scale, fits = _Point(problem, optimum.parameters, False), problem.scale, []
    for field, part, solution in zip(fields, problem.parts, point.solutions, strict=True):
        scaled_variances = optimum.parameters[part.parameter_indices]
        variances = dict(zip(part.terms, (scaled_variances * scale**2).tolist(), strict=True))
        effects = dict(
            zip(
                part.terms,
                scale * scaled_variances[:, None] * solution.pattern_products,
                strict=True,
            )
        )
        weights = solution.weights / scale
        fits.append(FieldFit(field, variances, effects, weights, solution.projection, scale))
    return fits


class _Part:
    """One field's standardised values and terms."""

    def __init__(self, field: Field, scale: float, term_names: list[str]) -> None:
        self.values = (field.values - field.values.mean()) / scale
        self.terms = {**field.terms, ERROR: Factor(np.arange(len(self.values)))}
        self.parameter_indices = [term_names.index(name) for name in self.terms]
        self.build_projection = build_solver(self.terms)


class _Problem:
    """The standardised fields, with the bounds and penalty that `maximise` needs."""

    def __init__(self, fields: Sequence[Field], penalties: Mapping[str, float]) -> None:
        self.scale = float(np.concatenate([f.values - f.values.mean() for f in fields]).std())
        self.term_names = [*dict.fromkeys(name for field in fields for name in field.terms), ERROR]
        self.parts = [_Part(field, self.scale, self.term_names) for field in fields]
        self.lower = np.append(np.zeros(len(self.term_names) - 1), MIN_ERROR_VARIANCE)
        self.penalties = (
            np.array([penalties.get(name, 0) for name in self.term_names]) * self.scale**2
        )

    def compute_penalty(self, parameters: Array) -> float:
        return -float(self.penalties @ parameters)

    def is_nearly_linear(self, step: Array) -> bool:
        return True


class _PartSolution:
    def __init__(self, part: _Part, parameters: Array) -> None:
        self.part, self.projection = part, part.build_projection(parameters[part.parameter_indices])
        self.weights = self.projection.project_vectors(part.values[:, None])[:, 0]
        self.pattern_products = np.array(
            [term.multiply_vector(self.weights) for term in part.terms.values()]
        )
        self.deviance = float(self.projection.log_determinant + part.values @ self.weights)


class _Point:
    """The log-likelihood at `parameters`, with its gradient and average information."""

    def __init__(self, problem: _Problem, parameters: Array, is_approximate: bool) -> None:
        self.problem, self.parameters = problem, parameters
        self.solutions = [_PartSolution(part, parameters) for part in problem.parts]
        self.log_likelihood = -sum(solution.deviance for solution in self.solutions) / 2

    @property
    def gradient(self) -> Array:
        gradient = -self.problem.penalties
        for solution in self.solutions:
            gradient[solution.part.parameter_indices] += (
                solution.pattern_products @ solution.weights - solution.projection.compute_traces()
            ) / 2
        return gradient

    @property
    def information(self) -> Array:
        information = np.zeros((len(self.parameters),) * 2)
        for solution in self.solutions:
            indices = np.ix_(solution.part.parameter_indices, solution.part.parameter_indices)
            information[indices] += solution.pattern_products @ solution.projection.project_vectors(
                solution.pattern_products.T
            )
        return (information + information.T) / 4
