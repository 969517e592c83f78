"""The mixed model's predictions and their errors, in the trait's units."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.auxiliary_traits import AuxiliaryTraits
from gxeflow.models.mixed.estimation import can_average, estimate_posterior_mean
from gxeflow.models.mixed.marker_effects import compute_marker_effects
from gxeflow.models.mixed.seasons.model import SeasonModel
from gxeflow.models.mixed.seasons.trend import SLOPE
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.dispatch import create_solver
from gxeflow.models.mixed.state import Covariances, KernelState, MixedModelState
from gxeflow.models.mixed.targets import Targets
from gxeflow.models.posterior import (
    Appraisal,
    EnvironmentCovariance,
    LargeLoci,
    MarkerEffects,
    Posterior,
    Prediction,
    SeasonPosterior,
)
from gxeflow.trial import Array, Mask, Records
from gxeflow.trial.secondary import Secondary

WIDE_SLOPE_SD = 3  # per year, in SDs of a record


class MixedModelPosterior(Posterior):
    """Solves the model on first use, and owns the solution. `Posterior` documents the methods."""

    def __init__(self, state: MixedModelState, panel: Panel) -> None:
        self.state, self.panel, self.means = state, panel, state.means
        self.environment_covariance = state.environment_covariance
        self.unseen_weights = state.unseen_weights
        environment_count = len(state.means)
        if loci := state.loci:
            effects = loci.reported_effects[..., :environment_count]
            self.large_loci = LargeLoci(
                loci.markers, loci.inclusion_probabilities, effects, float(state.scale)
            )
        if auxiliary := state.auxiliary:
            indices = auxiliary.environment_indices
            values = state.records.values[environment_count:]
            self.auxiliary_traits = AuxiliaryTraits(
                Secondary(auxiliary.traits, indices.astype(str), values),
                indices,
                ranked=np.zeros(len(indices), bool),  # the state does not store this mask
                standard_deviations=auxiliary.standard_deviations,
            )
            self.trait_correlations = auxiliary.correlations

    @cached_property
    def solution(self) -> Solution:
        return self._solve_model(self.state.covariances)

    @cached_property
    def next_season(self) -> NextSeasonPosterior | None:  # type: ignore[override]
        return NextSeasonPosterior(self, self.state.seasons) if self.state.seasons else None

    def predict_values(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        solution, scale = self.solution, self.state.scale
        # Columns beyond the first m belong to auxiliary traits.
        m, weights = len(prediction_mask), np.eye(len(prediction_mask), len(solution.genetic))
        targets = self._build_targets(weights)
        genomic = self.means[:, None] + scale * solution.predict_values(lines, targets)
        # Errors are costly, and a forward scheme asks for none in the fitted environments.
        rows = np.flatnonzero(prediction_mask.any(axis=1))
        targets, variances = targets.select_rows(rows), np.full(genomic.shape, np.nan)
        if len(rows):
            variances[rows] = (
                solution.compute_error_variances(lines, targets, prediction_mask[rows], True)
                + self._compute_estimation_variances(lines, targets)
                + self._compute_missing_call_variances(lines, targets.locus_weights)
            )
        # The predicted residuals include the line effect, which `genomic` already contains.
        residuals = solution.predict_residuals(lines, weights.T @ prediction_mask > 0)
        residuals = residuals[:m] - solution.predict_line_effects(lines)[:m]
        return Prediction(genomic + scale * residuals, genomic, scale * np.sqrt(variances))

    def compute_levels(self) -> Array:
        # In a programme, an environment's mean record includes the gain of that year's lines.
        if self.state.seasons is None:
            return self.means
        return self.means + self.state.scale * self.solution.means[: len(self.means)]

    def predict_unseen(self, lines: Lines) -> Array | None:
        if (seasons := self.state.seasons) is None or self.unseen_weights is not None:
            return None
        return self._predict_targets(lines, seasons.build_unseen_targets(self._solved_covariances))

    def appraise_target(self, lines: Lines, weights: Array) -> Appraisal:
        solution, scale, panel = self.solution, self.state.scale, self.panel
        prediction_mask, m = np.ones((1, len(lines)), dtype=bool), len(weights)
        weights = self._pad_weights(weights)
        target = self._build_targets(weights[None])
        (errors,) = solution.compute_error_variances(lines, target, prediction_mask, False)
        errors += self._compute_missing_call_variances(lines, target.locus_weights)[0]
        marker_effects = solution.fixed_effects[: panel.fixed.shape[1]]
        variances = (
            target.genomic_variances * solution.solver.kernel.compute_diagonal(lines)
            + weights.sum() ** 2 * np.var(panel.fixed @ marker_effects)
            + target.line_effect_variances
        )
        if loci := self.state.loci:
            variances += np.vdot(
                target.locus_weights @ loci.compute_covariance(panel), target.locus_weights
            )
        # Reliability is within a cohort, so the trend adds only its error to the prior variance.
        variances += (self._compute_trend_terms(lines, weights[:m])[1:] ** 2).sum(axis=0)
        estimation_variances = self._compute_estimation_variances(lines, target)[0]
        scaled_variances = scale**2 * np.array(
            [errors + estimation_variances, variances, variances - errors]
        )
        genomic = self._predict_targets(lines, self._build_targets(np.eye(m, len(weights))))
        appraisal = Appraisal(genomic, *scaled_variances)
        if self._averaged_posterior is None:
            return appraisal
        # Keep the REML values, but take their errors from the averaged posterior.
        averaged = self._averaged_posterior.appraise_target(lines, weights)
        squared_differences = (weights @ (appraisal.genomic - averaged.genomic)) ** 2
        return averaged._replace(
            genomic=appraisal.genomic, errors=averaged.errors + squared_differences
        )

    def compute_error_covariance(self, parts: list[Lines], weights: Array) -> Array:
        target = self._build_targets(self._pad_weights(weights)[None])
        return self.state.scale**2 * self.solution.compute_error_covariance(parts, target)

    def compute_marker_effects(self, weights: Array) -> MarkerEffects | None:
        if self.state.kernel.name != "gblup" or self.state.kernel.pedigree_weight:
            return None
        target = self._build_targets(self._pad_weights(weights)[None])
        return compute_marker_effects(self.solution, target, self.means, float(self.state.scale))

    def predict_trend(self, lines: Lines, weights: Array) -> Array:
        return self.state.scale * self._compute_trend_terms(lines, weights)[0]

    def compute_shared_errors(self, lines: Lines, prediction_mask: Mask) -> Array:
        """Return (m, k) covariances of genomic values with the errors of unobserved records.

        They are non-zero where auxiliary traits were measured on the same plot, or averaged over
        the line's plots, and so are correlated with that error.
        """
        if self.state.auxiliary is None:
            return np.zeros(prediction_mask.shape)
        solution, m = self.solution, len(prediction_mask)
        environment_indices = self.state.auxiliary.environment_indices
        cross_covariance = np.zeros_like(solution.residual)
        same_plots = (environment_indices == np.arange(m)[:, None]) | (environment_indices >= m)
        error_covariances = solution.residual - solution.line_effect_covariance
        cross_covariance[:m, m:] = error_covariances[:m, m:] * same_plots
        covariances = solution.compute_error_cross_covariances(
            lines,
            np.eye(m, len(cross_covariance)),
            prediction_mask,
            cross_covariance + cross_covariance.T,
        )
        return self.state.scale**2 * covariances

    def compute_index_variances(
        self,
        lines: Lines,
        weights: Array,
        trait_weight: float,
        auxiliary_weights: Mapping[str, float],
    ) -> tuple[Array, Array]:
        auxiliary, m = self.state.auxiliary, len(weights)
        assert auxiliary is not None
        targets = np.zeros((1 + len(auxiliary_weights), m + len(auxiliary.traits)))
        targets[0, :m] = trait_weight * self.state.scale * weights
        weights_by_column = np.append(weights, 0)[np.minimum(auxiliary.environment_indices, m)]
        for row, (name, weight) in zip(targets[1:], auxiliary_weights.items(), strict=True):
            is_trait = auxiliary.traits == name
            column_weights = is_trait * weights_by_column
            column_weights = column_weights if column_weights.any() else is_trait
            row[m:] = weight * auxiliary.standard_deviations * column_weights / column_weights.sum()
        targets, solution = np.vstack([targets.sum(axis=0), targets]), self._joint_solution
        index_terms = solution.build_targets(targets)
        all_cells = np.ones((len(targets), len(lines)), bool)
        errors = solution.compute_error_variances(lines, index_terms, all_cells, False)
        return errors, index_terms.genomic_variances

    def restore_records(self) -> Records:
        records, scale, m = self.state.records, self.state.scale, len(self.means)
        return Records(
            self.means[:, None] + scale * records.values[:m], scale**2 * records.noise[:m]
        )

    @cached_property
    def _joint_solution(self) -> Solution:
        assert self.state.auxiliary is not None
        return self._solve_model(Covariances(*self.state.auxiliary.joint_covariances))

    @cached_property
    def _averaged_posterior(self) -> MixedModelPosterior | None:
        """The posterior mean over heritability and depth, where REML's errors are too small."""
        state, solver = self.state, self.solution.solver
        if (
            state.kernel.name == "gblup"
            or state.is_posterior_mean
            or not can_average(solver.records)
        ):
            return None
        estimation = estimate_posterior_mean(solver.records, solver.kernel, True, state.loci)
        averaged_state = replace(
            state,
            kernel=KernelState.from_kernel(estimation.kernel),
            solver_name=estimation.solver_name,
            covariances=replace(
                state.covariances, genetic=estimation.genetic, residual=estimation.residual
            ),
            is_posterior_mean=True,
        )
        return MixedModelPosterior(averaged_state, self.panel)

    def _solve_model(self, covariances: Covariances) -> Solution:
        state = self.state
        solver = create_solver(
            state.records, state.kernel.build_kernel(self.panel), state.solver_name
        )
        return Solution(
            solver.condition_on_loci(state.loci).add_trend(state.trend),
            covariances.genetic,
            covariances.residual,
            covariances.line_effects,
        )

    @property
    def _solved_covariances(self) -> Array:
        """(2, M, M): A and C."""
        return np.array([self.solution.genetic, self.solution.line_effect_covariance])

    def _build_targets(self, weights: Array) -> Targets:
        """Return the sums over the columns' values under (t, M) `weights`."""
        return self.solution.build_targets(weights)

    def _predict_targets(self, lines: Lines, targets: Targets) -> Array:
        """Return the (t, k) values of `targets`, in the trait's units."""
        levels = targets.weights[:, : len(self.means)] @ self.means
        return levels[:, None] + self.state.scale * self.solution.predict_values(lines, targets)

    def _compute_trend_terms(self, lines: Lines, weights: Array) -> Array:
        """Return (1 + f, k): the trend's part of the target's values, then errors in it."""
        if (trend := self.state.trend) is None:
            return np.zeros((1, len(lines)))
        solution = self.solution
        effects = np.vstack([solution.fixed_effects, solution.fixed_covariance_root.T])
        design = trend.compute_design(solution.solver.kernel, lines)
        terms = weights @ trend.loadings * effects[:, -len(trend.kinds) :] @ design.T
        link_errors = trend.compute_link_errors(solution.solver.kernel, lines, weights[None])
        return np.vstack([terms, link_errors[:, 0]])

    def _compute_error_directions(self, weights: Array) -> tuple[Array, Array] | None:
        """Return the estimation errors as the arguments of `Solution.compute_sensitivity`."""
        if (errors := self.state.covariances.errors) is None:
            return None
        return errors, weights @ errors[:, ::2]

    def _pad_weights(self, weights: Array) -> Array:
        """Pad (m,) `weights` with zeros for the auxiliary traits' columns."""
        return np.pad(weights, (0, len(self.state.covariances.genetic) - len(weights)))

    def _compute_estimation_variances(self, lines: Lines, targets: Targets) -> Array:
        """Return the (t, k) error variance that is due to estimating A and B.

        It is doubled because the plug-in variances are biased downwards by the same amount (Prasad
        and Rao).
        """
        if (directions := self._compute_error_directions(targets.weights)) is None:
            return np.zeros((len(targets.weights), len(lines)))
        return 2 * self.solution.compute_sensitivity(lines, targets, *directions)

    def _compute_missing_call_variances(self, lines: Lines, targets: Array) -> Array:
        """Return the (t, k) variance from missing calls at large loci; zero for tested lines."""
        if (loci := self.state.loci) is None:
            return np.zeros((len(targets), len(lines)))
        trait_values = self.state.records.values[: len(self.means)]
        untested = True if lines.rows is None else np.isnan(trait_values[:, lines.rows]).all(axis=0)
        return loci.compute_missing_call_variances(self.panel, lines, targets) * untested


class NextSeasonPosterior(MixedModelPosterior, SeasonPosterior):
    """The same solution, with each environment standing for its site in an average year."""

    def __init__(self, observed: MixedModelPosterior, seasons: SeasonModel) -> None:
        super().__init__(observed.state, observed.panel)
        self.observed, self.seasons = observed, seasons
        self.unseen_weights = seasons.site_weights
        covariances = seasons.persistent_covariances * observed.state.scale**2
        self.environment_covariance = EnvironmentCovariance(*covariances)

    @cached_property
    def solution(self) -> Solution:
        return self.observed.solution

    @property
    def next_season(self) -> NextSeasonPosterior:  # type: ignore[override]
        return self

    def predict_unseen(self, lines: Lines) -> None:
        return None

    def compute_season_variances(self, lines: Lines, weights: Array) -> Array:
        genomic_variance, line_variance = self.seasons.compute_season_variances(weights)
        diagonal = self.solution.solver.kernel.compute_diagonal(lines)
        return self.state.scale**2 * (genomic_variance * diagonal + line_variance)

    def estimate_contrasts(self, contrasts: Array, weights: Array) -> tuple[Array, Array]:
        solution, scale = self.solution, self.state.scale
        if trend := self.state.trend:
            precisions = solution.prior_precisions.copy()
            precisions[-len(trend.kinds) :] = np.where(
                trend.kinds == SLOPE, (trend.standard_deviations / WIDE_SLOPE_SD) ** 2, 1
            )
            solution = solution.replace_prior(precisions)
        target = self._build_targets(self._pad_weights(weights)[None])
        (values,) = solution.predict_values(Lines(rows=np.arange(contrasts.shape[1])), target)
        return (
            contrasts @ (weights @ self.means + scale * values),
            scale**2 * solution.compute_contrast_error_covariance(contrasts, target),
        )

    def _build_targets(self, weights: Array) -> Targets:
        return self.seasons.build_persistent_targets(weights, self._solved_covariances)

    def _compute_error_directions(self, weights: Array) -> tuple[Array, Array]:
        return self.seasons.compute_error_directions(weights)
