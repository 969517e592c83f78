"""Maximises the restricted likelihood by Newton steps on the average information."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gxeflow.trial import Array

MAX_ITERATIONS = 100
MAX_STEP_HALVINGS = 25
# Random probes displace the optimum by a log-likelihood of 0.5 / probe_count per parameter. A step
# with little more predicted gain does not justify another evaluation.
STOCHASTIC_TOLERANCE = 0.6


@dataclass(frozen=True)
class Optimum:
    parameters: Array
    log_likelihood: float  # without the penalty
    iterations: int
    converged: bool
    information: Array  # matrix of the parameters, near the optimum


class LikelihoodPoint(Protocol):
    """A model evaluated at `parameters`. Only the derivatives include the penalty."""

    parameters: Array
    log_likelihood: float

    @property
    def gradient(self) -> Array: ...

    @property
    def information(self) -> Array:
        """The average information, or another positive approximation of the negative Hessian."""


class ParameterSpace(Protocol):
    """The feasible parameters and their penalty."""

    @property
    def lower(self) -> Array: ...

    def compute_penalty(self, parameters: Array) -> float:
        """Return the term added to the log-likelihood; −∞ for infeasible `parameters`."""

    def is_nearly_linear(self, step: Array) -> bool:
        """Return whether the covariances are linear enough along `step` to skip evaluation."""


def maximise_log_likelihood(
    evaluate: Callable[[Array, bool], LikelihoodPoint],
    space: ParameterSpace,
    start: Array,
    tolerance: float,
    probe_count: int = 0,
    initial_information: Array | None = None,
    threshold: float = -np.inf,
) -> Optimum:
    """Maximise the penalised log-likelihood from the parameters `start`.

    The last step is the first whose predicted gain is below `tolerance`, or below half of the
    distance to the log-likelihood `threshold`. The arguments of `evaluate` are the parameters and
    whether an approximate gradient suffices. If `probe_count` is positive, its results are
    stochastic estimates from that many probes. `initial_information`, from a similar model's
    optimum, replaces the first point's information.
    """
    is_exact = not probe_count

    def compute_objective(point: LikelihoodPoint) -> float:
        return point.log_likelihood + space.compute_penalty(point.parameters)

    def is_improvement(new: LikelihoodPoint, old: LikelihoodPoint) -> bool:
        if is_exact:
            return compute_objective(new) > compute_objective(old)
        # Stochastic gradients are far less noisy than stochastic log-likelihoods.
        return bool((new.gradient + old.gradient) @ (new.parameters - old.parameters) > 0)

    if not is_exact:
        tolerance = max(tolerance, STOCHASTIC_TOLERANCE * len(start) / probe_count)
    point, previous = evaluate(start, True), None
    for iteration in range(1, MAX_ITERATIONS + 1):
        parameters, gradient = point.parameters, point.gradient
        if previous is None and initial_information is not None:
            information = initial_information
        else:
            information = point.information
        if previous is not None and is_exact:
            information = _apply_bfgs_update(
                information, parameters - previous[0], previous[1] - gradient
            )
        step = _solve_bounded_step(gradient, information, space.lower - parameters)
        predicted_gain = float(step @ (gradient - information @ step / 2))
        previous = parameters, gradient
        is_last = predicted_gain < max(tolerance, (threshold - point.log_likelihood) / 2)
        for proposal in _iterate_proposals(space, parameters, step):
            # Along unidentifiable loadings, a step may be long and lower the likelihood.
            if is_last and space.is_nearly_linear(proposal - parameters):
                return Optimum(
                    proposal,
                    compute_objective(point) + predicted_gain - space.compute_penalty(proposal),
                    iteration,
                    True,
                    information,
                )
            candidate = evaluate(proposal, max(predicted_gain, tolerance) > 1e-3)
            if is_improvement(candidate, point):
                break
        else:
            # No step improves the objective. If the predicted gain is tiny, rounding masks it and
            # the fit has converged.
            return Optimum(
                parameters, point.log_likelihood, iteration, predicted_gain < 1e-3, information
            )
        point = candidate
    return Optimum(point.parameters, point.log_likelihood, MAX_ITERATIONS, False, information)


def _iterate_proposals(space: ParameterSpace, parameters: Array, step: Array) -> Iterator[Array]:
    """Yield the endpoints of successively halved steps, skipping near-singular covariances."""
    for halving_count in range(MAX_STEP_HALVINGS):
        shortened_step = step / 2**halving_count
        if space.compute_penalty(parameters + 1.2 * shortened_step) > -np.inf:
            yield np.maximum(parameters + shortened_step, space.lower)


def _apply_bfgs_update(information: Array, step: Array, gradient_change: Array) -> Array:
    """Correct the curvature along the last `step` by a BFGS update, once steps are short.

    The average information only approximates the Hessian, so alone it converges linearly.
    """
    expected_change = information @ step
    if not 0 < step @ expected_change < 4 or step @ gradient_change <= 0:
        return information
    removed = np.outer(expected_change, expected_change) / (step @ expected_change)
    return (
        information
        - removed
        + np.outer(gradient_change, gradient_change) / (step @ gradient_change)
    )


def _solve_bounded_step(gradient: Array, information: Array, lower_bounds: Array) -> Array:
    """Maximise the quadratic model subject to step ≥ `lower_bounds` (≤ 0), by active sets.

    scipy's `lsq_linear` is as fast, but importing it would add 0.14 s to a fit job of 0.6 s.
    """
    # The ridge regularises unidentifiable components.
    curvature = information + np.diag(1e-8 * np.diag(information) + 1e-10)
    step = np.zeros_like(gradient)
    is_free = (lower_bounds < 0) | (gradient > 0)
    for _ in range(4 * len(gradient)):
        model_gradient = gradient - curvature @ step
        increment = np.zeros_like(step)
        increment[is_free] = np.linalg.solve(
            curvature[is_free][:, is_free], model_gradient[is_free]
        )
        violations = np.flatnonzero(step + increment < lower_bounds)
        if violations.size:
            feasible_fractions = (lower_bounds - step)[violations] / increment[violations]
            step += feasible_fractions.min() * increment
            blocking_index = violations[feasible_fractions.argmin()]
            step[blocking_index], is_free[blocking_index] = lower_bounds[blocking_index], False
            continue
        step += increment
        is_releasable = ~is_free & (gradient - curvature @ step > 0)
        if not is_releasable.any():
            break
        is_free[is_releasable.argmax()] = True
    return step
