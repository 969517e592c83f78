"""The model solved at one A and B by any solver: likelihood, derivatives and predictors.

Π is the REML projection and α = Πy. The f regressors W are the named markers and the trend's terms,
whose effects have the diagonal prior precision P. They turn a solver's Π into
Π − ΠW(WᵀΠW + P)⁻¹WᵀΠ. If the solver is conditioned on large loci, y is the records minus the loci's
values, and the log-likelihood is averaged over the r errors in their effects.

Shapes: m environments, n trial lines, k lines to predict, t targets and q directions
(perturbations of A and B).
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.directions import Directions
from gxeflow.models.mixed.solvers.base import (
    Solver,
    flatten_stack,
    iter_perturbations,
)
from gxeflow.models.mixed.targets import Targets
from gxeflow.trial import Array, Indices, Mask


class Solution:
    """The model at (m, m) `genetic` (A) and `residual` (B).

    Genetic values include line effects, whose `line_effect_covariance` is a part of B. `solved`
    holds Π times each of the 1 + f + r responses, in the solver's basis; `solved[0]` is α.
    """

    def __init__(
        self,
        solver: Solver,
        genetic: Array,
        residual: Array,
        line_effect_covariance: Array | None = None,
    ) -> None:
        self.solver, self.genetic, self.residual = solver, genetic, residual
        self.line_effect_covariance = (
            np.zeros_like(residual) if line_effect_covariance is None else line_effect_covariance
        )
        self.projection = solver.build_projection(genetic, residual)
        self._unmixed = self.projection.apply(solver.transformed_responses)
        # The responses' products under the solver's Π, (1 + f + r, 1 + f + r).
        self.products = flatten_stack(solver.transformed_responses) @ flatten_stack(self._unmixed).T
        self._estimate_effects(solver.prior_precisions)

    def replace_prior(self, prior_precisions: Array) -> Solution:
        """Return the solution under other (f,) `prior_precisions`, without solving again."""
        solution = copy(self)
        for name in vars(self):
            if isinstance(getattr(Solution, name, None), cached_property):
                delattr(solution, name)
        solution._estimate_effects(prior_precisions)
        return solution

    def _estimate_effects(self, prior_precisions: Array) -> None:
        """Estimate the regressors' effects, and adjust the solved responses for them."""
        solved, products = self._unmixed, self.products.copy()
        self.prior_precisions, fixed_slice = prior_precisions, slice(1, 1 + len(prior_precisions))
        products[fixed_slice, fixed_slice] += np.diag(prior_precisions)
        # A marker that is constant in these records, or a copy of another, gets no effect.
        precisions, eigenvectors = np.linalg.eigh(products[fixed_slice, fixed_slice])
        is_estimable = precisions > 1e-7 * precisions.max(initial=1)
        self.fixed_precisions = precisions[is_estimable]
        # A square root of (WᵀΠW + P)⁻¹.
        self.fixed_covariance_root = eigenvectors[:, is_estimable] / np.sqrt(self.fixed_precisions)
        # `mixing` maps the responses to y − Wγ̂, to the columns of W(WᵀΠW + P)^−½, and to the loci's
        # errors adjusted for W.
        other_rows = np.delete(np.eye(len(products)), fixed_slice, 0)
        marker_rows = np.eye(len(products))[fixed_slice]
        effects = (
            other_rows
            @ products[:, fixed_slice]
            @ self.fixed_covariance_root
            @ self.fixed_covariance_root.T
        )
        other_rows, self.fixed_effects = other_rows - effects @ marker_rows, effects[0]
        self.mixing = np.vstack(
            [other_rows[0], self.fixed_covariance_root.T @ marker_rows, other_rows[1:]]
        )
        self.fixed_slice = slice(1, 1 + len(self.fixed_precisions))
        self.solved = (self.mixing @ flatten_stack(solved)).reshape(-1, *solved.shape[1:])
        self.quadratic_form = float(np.vdot(other_rows @ products, other_rows))
        fixed_count = len(self.fixed_precisions) - np.count_nonzero(prior_precisions)
        record_count = int(self.solver.records.observed.sum())
        self.degrees_of_freedom = record_count - len(self.genetic) - fixed_count

    @cached_property
    def log_likelihood(self) -> float:
        """The restricted log-likelihood."""
        log_determinant = self.projection.log_determinant + np.log(self.fixed_precisions).sum()
        log_determinant -= np.log(self.prior_precisions[self.prior_precisions > 0]).sum()
        return -0.5 * float(
            self.degrees_of_freedom * np.log(2 * np.pi) + log_determinant + self.quadratic_form
        )

    @cached_property
    def _kernel_products(self) -> Array:
        return self.solver.multiply_by_training_kernel(self.solved)

    @cached_property
    def _is_well_conditioned(self) -> bool:
        """Whether V is far enough from singular for single precision, which is twice as fast."""
        standard_deviations = np.sqrt(np.diag(self.genetic + self.residual))
        scaled_residual = self.residual / np.outer(standard_deviations, standard_deviations)
        return bool(np.linalg.eigvalsh(scaled_residual)[0] > 0.02)

    def compute_gradient(self, approximate: bool = False) -> tuple[Array, Array]:
        """Return the log-likelihood's (m, m) derivatives with respect to A and to B."""
        approximate = approximate and self._is_well_conditioned
        genetic_gradient, residual_gradient = (
            (self.solver.contract_grids(self.solved, right_factor) - trace) / 2
            for right_factor, trace in zip(
                (self._kernel_products, self.solved),
                self.projection.compute_traces(approximate),
                strict=True,
            )
        )
        return genetic_gradient, residual_gradient

    @cached_property
    def _projected_markers(self) -> Array:
        """ΠW(WᵀΠW + P)^−½ under the solver's approximate Π, as (f, m, n)."""
        if self.solver.is_exact or not len(self.fixed_precisions):
            return self.solved[self.fixed_slice]
        markers = np.tensordot(self.mixing[self.fixed_slice], self.solver.transformed_responses, 1)
        solved = self.projection.apply(markers, approximate=True)
        prior = self.fixed_covariance_root.T * self.prior_precisions @ self.fixed_covariance_root
        eigenvalues, eigenvectors = np.linalg.eigh(
            flatten_stack(markers) @ flatten_stack(solved).T + prior
        )
        return np.tensordot((eigenvectors / np.sqrt(eigenvalues)).T, solved, 1)

    def apply_approximate_projection(self, vectors: Array) -> Array:
        """Multiply (q, m, n) `vectors` by the approximate Π, adjusted for the regressors."""
        projected = self.projection.apply(vectors, approximate=True)
        if len(self._projected_markers):
            projected -= np.tensordot(
                flatten_stack(vectors) @ flatten_stack(self._projected_markers).T,
                self._projected_markers,
                1,
            )
        return projected

    def compute_gram(self, environment_basis: Array, columns: Array) -> Array:
        """Return the (s, d, s, d) Gram matrix under the adjusted approximate Π.

        The vectors are the products of (s, n) `columns` and (m, d) `environment_basis`.
        """
        columns = self.solver.transform_to_basis(columns)
        explained = flatten_stack((environment_basis.T @ self._projected_markers @ columns.T).mT)
        gram = self.projection.compute_gram(environment_basis, columns) - explained.T @ explained
        return ((gram + gram.T) / 2).reshape(2 * (len(columns), environment_basis.shape[1]))

    def compute_line_blocks(self, rows: Indices) -> tuple[Array, Array]:
        """Return the adjusted approximate Π's (k, m, m) blocks for `rows`, and (m, n) α by line."""
        blocks = self.projection.compute_line_blocks(rows, self._is_well_conditioned)
        markers = self.solver.transform_from_basis(self._projected_markers)[..., rows].T
        weights = self.solver.transform_from_basis(
            self.apply_approximate_projection(self.solver.transformed_responses[:1])
        )[0]
        return blocks - markers @ markers.mT, weights

    def iter_projected_perturbations(
        self, directions: Array, solved: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Yield chunks of `directions`, each with Π·∂V·α = −∂α, where α is `solved`."""
        sources = np.vstack([self.solver.multiply_by_training_kernel(solved[None]), solved[None]])
        return (
            (chunk, self.apply_approximate_projection(perturbations))
            for chunk, perturbations in iter_perturbations(sources, directions)
        )

    def compute_information(self, directions: Directions) -> Array:
        """Return the (q, q) average information along `directions` of A and B."""
        sources = np.array([self._kernel_products[0], self.solved[0]])
        explained = directions.contract(self._projected_markers[:, None] @ sources.mT).T
        information = (
            self.projection.compute_direction_products(sources, directions)
            - explained @ explained.T
        )
        return (information + information.T) / 4

    def build_targets(self, weights: Array) -> Targets:
        """Return the sums of the environments' genetic values under (t, m) `weights`."""
        return Targets.from_weights(weights, self.genetic, self.line_effect_covariance)

    def compute_sensitivity(
        self, lines: Lines, targets: Targets, directions: Array, target_directions: Array
    ) -> Array:
        """Return (t, k) squared first-order changes in the `targets`, summed over q directions.

        `directions` is (q, 2, m, m), for A and B. `target_directions` is (q, 2, t, m), for the
        targets' `genomic` and `line_effects`, or (q, 1, t, m) to leave line effects out.
        """
        total, start = np.zeros((len(targets.weights), len(lines))), 0
        for chunk, projected in self.iter_projected_perturbations(directions, self.solved[0]):
            changes = target_directions[start : (start := start + len(chunk))] @ self.solved[0]
            value_changes = self.solver.multiply_by_cross_kernel(
                changes[:, 0] - targets.genomic @ projected, lines
            )
            if lines.rows is not None and changes.shape[1] > 1:
                value_changes += self.solver.transform_from_basis(
                    changes[:, 1] - targets.line_effects @ projected
                )[..., lines.rows]
            total += (value_changes**2).sum(axis=0)
        return total

    @cached_property
    def _solved_by_line(self) -> Array:
        return self.solver.transform_from_basis(self.solved)

    @cached_property
    def means(self) -> Array:
        """(m,) environment means of the records."""
        return self._compute_means(slice(1))[0]

    @cached_property
    def _mean_errors(self) -> Array:
        """(f + r, m) errors in `means`, from the regressors and the loci."""
        return self._compute_means(slice(1, None))

    def _compute_means(self, rows: slice) -> Array:
        """Return the environment means of the responses in `rows`, from each response minus V·α."""
        solver, solved, records = self.solver, self.solved[rows], self.solver.records
        if not len(solved):
            return np.zeros((0, len(self.genetic)))
        explained = solver.transform_from_basis(
            solver.mix_environments(self.genetic, solver.multiply_by_training_kernel(solved))
            + solver.mix_environments(self.residual, solved)
        )
        remainder = (
            np.tensordot(self.mixing[rows], solver.responses, 1)
            - explained
            - records.noise * self._solved_by_line[rows]
        )
        return (remainder * records.weights).sum(axis=2) / records.weights.sum(axis=1)

    def predict_deviations(self, lines: Lines, targets: Targets) -> Array:
        """Return the (t, k) values of `targets`, without the environment means."""
        return self._predict_responses(lines, targets, slice(1))[0]

    def predict_values(self, lines: Lines, targets: Targets) -> Array:
        """Return the (t, k) values of `targets`."""
        return (targets.weights @ self.means)[:, None] + self.predict_deviations(lines, targets)

    def _predict_responses(self, lines: Lines, targets: Targets, rows: slice) -> Array:
        """Return `rows` of a (1 + f + r, t, k) array: the deviations, then independent errors."""
        solver = self.solver
        predictions = solver.multiply_by_cross_kernel(targets.genomic @ self.solved[rows], lines)
        if lines.rows is not None and targets.line_effects.any():
            predictions += (targets.line_effects @ self._solved_by_line[rows])[..., lines.rows]
        coefficients = -self.mixing
        coefficients[:, 0] = self.mixing[:, 0]  # response 0 lacks the loci's values, so add them
        return predictions + solver.combine_regressors(
            coefficients[rows], lines, targets.weights, targets.locus_weights
        )

    def _compute_regressor_errors(self, lines: Lines, targets: Targets) -> Array:
        """Return (f + r + l, t, k) independent errors of regressors, loci and the trend's links."""
        errors = self._predict_responses(lines, targets, slice(1, None))
        if (trend := self.solver.trend) is None:
            return errors
        return np.vstack(
            [errors, trend.compute_link_errors(self.solver.kernel, lines, targets.weights)]
        )

    def predict_line_effects(self, lines: Lines) -> Array:
        """Return the (m, k) line effects; zero for untested lines."""
        if lines.rows is None:
            return np.zeros((len(self.genetic), len(lines)))
        return self.line_effect_covariance @ self._solved_by_line[0][:, lines.rows]

    def compute_error_variances(
        self, lines: Lines, targets: Targets, prediction_mask: Mask, include_means: bool
    ) -> Array:
        """Return the (t, k) error variances of `targets`, where `prediction_mask` is True.

        With `include_means`, they include the errors of the environment means.
        """
        errors = self._compute_regressor_errors(lines, targets)
        if include_means:
            errors[: len(self._mean_errors)] += (self._mean_errors @ targets.weights.T)[:, :, None]
        variances = self.projection.compute_error_variances(
            lines, targets, prediction_mask, include_means
        )
        return np.maximum(variances + (errors**2).sum(axis=0), 0)

    def compute_error_covariance(self, parts: list[Lines], target: Targets) -> Array:
        """Return the (k, k) prediction error covariance of a single `target`.

        `parts` lists trial lines first, then any new lines.
        """
        cross_kernel = np.vstack([self.solver.kernel.rows(lines)[0] for lines in parts])
        incidence = np.zeros(cross_kernel.shape)
        kernel = np.zeros((len(cross_kernel),) * 2)
        start = 0
        for lines in parts:
            span = slice(start, start := start + len(lines))
            if lines.rows is None:
                kernel[span, span] = self.solver.kernel.compute_submatrix(lines)
            else:
                kernel[:, span] = cross_kernel[:, lines.rows]
                kernel[span] = kernel[:, span].T
                incidence[np.arange(span.start, span.stop), lines.rows] = 1
        prior = target.genomic_variances * kernel
        prior += target.line_effect_variances * np.eye(len(kernel))
        errors = np.hstack([self._compute_regressor_errors(lines, target)[:, 0] for lines in parts])
        explained = self._compute_explained_covariance(cross_kernel, incidence, target, True)
        return prior - explained + errors.T @ errors

    def compute_contrast_error_covariance(self, contrasts: Array, target: Targets) -> Array:
        """Return the (c, c) error covariance of (c, n) `contrasts` of the panel's lines."""
        lines = Lines(rows=np.arange(contrasts.shape[1]))
        cross_kernel = contrasts @ self.solver.kernel.matrix
        prior = (
            target.genomic_variances * cross_kernel + target.line_effect_variances * contrasts
        ) @ contrasts.T
        errors = self._compute_regressor_errors(lines, target)[:, 0] @ contrasts.T
        explained = self._compute_explained_covariance(cross_kernel, contrasts, target, False)
        return prior - explained + errors.T @ errors

    def _compute_explained_covariance(
        self, cross_kernel: Array, incidence: Array, target: Targets, approximate: bool
    ) -> Array:
        """Return the (k, k) covariance that the records explain, from (k, n) rows of K and of I."""
        explained = self.projection.compute_sum_gram(
            np.vstack([target.genomic, target.line_effects]),
            self.solver.transform_to_basis(np.array([cross_kernel, incidence])),
            approximate,
        )
        return (explained + explained.T) / 2

    def compute_error_cross_covariances(
        self, lines: Lines, weights: Array, prediction_mask: Mask, cross_covariance: Array
    ) -> Array:
        """Return (t, k) covariances of genomic values with unobserved records' errors.

        `cross_covariance` is the part of B between those errors and the line's other records. An
        error variance is quadratic in C, so a central difference along `cross_covariance` is exact.
        """
        backward, forward = (
            self.projection.compute_model_error_variances(
                lines,
                Targets.from_weights(
                    weights, self.genetic, self.line_effect_covariance + sign * cross_covariance
                ),
                prediction_mask,
            )
            for sign in (-1, 1)
        )
        return (backward - forward) / 4

    def predict_residuals(self, lines: Lines, prediction_mask: Mask) -> Array:
        """Return (m, k) expected residuals, given each line's records in other environments."""
        if lines.rows is None or not np.triu(self.residual, 1).any():
            return np.zeros(prediction_mask.shape)
        records, weights = self.solver.records, self._solved_by_line[0][:, lines.rows]
        residuals, observed = self.residual @ weights, records.observed[:, lines.rows]
        # Where a predicted cell is observed, remove its record's contribution.
        for k in np.flatnonzero((observed & prediction_mask).any(axis=0)):
            environments = np.flatnonzero(observed[:, k])
            noise = records.noise[environments, lines.rows[k]]
            precision = np.linalg.inv(
                self.residual[np.ix_(environments, environments)] + np.diag(noise)
            )
            residuals[environments, k] += weights[environments, k] * (
                noise - 1 / np.diag(precision)
            )
        return residuals
