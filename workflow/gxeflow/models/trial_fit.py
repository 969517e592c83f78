"""A model fitted to a trial, and its predictions over all of the trial's environments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gxeflow.kernels.imputation import impute_lines
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.evidence import MIN_SIGNAL_PROBABILITY
from gxeflow.models.interface import DetailsRow, DiagnosticTable, add_note, import_model
from gxeflow.models.posterior import Posterior, Prediction, SeasonPosterior
from gxeflow.trial import Array, Indices, Mask
from gxeflow.trial.scales import Scale

# New lines are predicted in batches, so that memory does not grow with their number.
BATCH_LINES, BATCH_ENTRIES = 4000, 10_000_000
MIN_BATCH_LINES = 250
PRIOR_CORRELATION = 0.6  # genetic, between environments


class FitPart(NamedTuple):
    environments: Indices
    state: object  # opaque here: only the model's codec and posterior read it


class TargetAppraisal(NamedTuple):
    """k lines' values in m environments, and the (k,) statistics of a target."""

    genomic: Array  # (m, k); for next season, at each environment's site in an average year
    sd: Array
    reliability: Array
    bias: Array
    # These two are only for next season.
    season_sd: Array | None = None  # as `sd`, for the target's value in one season
    observed_genomic: Array | None = None  # (m, k), in the environments as they were


@dataclass(frozen=True)
class TrialFit:
    """A trial's fit, with one part per environment under `single` and otherwise a single part."""

    module: str
    panel: Panel
    environment_count: int  # the trial's m, skipped ones included
    parts: list[FitPart]
    unseen: Indices  # environments without training records, predicted from the one part's
    rows: list[DetailsRow]  # one per part, skipped ones included
    # By name, with one piece per part.
    tables: dict[str, list[DiagnosticTable]] = field(default_factory=dict)
    # With auxiliary traits: the parts of the fit without them. Not stored in a model file.
    single_trait_parts: list[FitPart] = field(default_factory=list)
    # The probability of any genetic variance; None if `rows` already account for it.
    compute_signal_probability: Callable[[], float] | None = None
    retained_posterior: Posterior | None = None  # see `retain_posterior`
    for_next_season: bool = False  # whether the posteriors are the parts' `next_season`

    @property
    def scale(self) -> Scale | None:
        """The trait's scale, if the posteriors are of its transformed records."""
        return None

    @property
    def is_constant(self) -> Mask:
        """(m,) mask of the environments in which every line has the same known value."""
        return np.zeros(self.environment_count, dtype=bool)

    def get_slopes(self) -> Array:
        """Return the (m,) mean changes in the trait per unit of the posteriors' values."""
        return np.ones(self.environment_count)

    def restore_values(self, values: Array) -> Array:
        """Convert the posteriors' (..., m, k) `values` to the trait's own scale."""
        return values

    def restore_target(self, values: Array, weights: Array) -> Array:
        """Convert (k,) sums under `weights` × `get_slopes` to the target of the (m,) `weights`."""
        return values

    def compute_levels(self) -> Array:
        """Return the posteriors' (m,) levels. An unseen environment has the others' average."""
        levels = np.full(self.environment_count, np.nan)
        for environments, posterior in self.iter_posteriors():
            levels[environments] = posterior.compute_levels()
            levels[self.unseen] = levels[environments].mean()
        return levels

    @cached_property
    def details(self) -> list[DetailsRow]:
        """`rows`, with heritabilities multiplied by the probability of any genetic variance.

        That probability is computed lazily, since predictions do not depend on it.
        """
        probability = self.compute_signal_probability() if self.compute_signal_probability else 1
        rows = [dict(row) for row in self.rows]
        for row in (row for row in rows if "seconds" in row and probability < 1):
            row |= {
                name: probability * float(row[name])
                for name in row
                if name.startswith("heritability")
            }
            row["chance_of_signal"] = probability
            if probability < MIN_SIGNAL_PROBABILITY:
                add_note(row, "the records may be noise alone")
        return rows

    def iter_posteriors(self) -> Iterator[tuple[Indices, Posterior]]:
        """Yield each part's environments and its posterior, which is new unless it is retained."""
        build_posterior = import_model(self.module).build_posterior
        for environments, state in self.parts:
            posterior = self.retained_posterior or build_posterior(state, self.panel)
            yield environments, (self.for_next_season and posterior.next_season) or posterior

    def get_season_posterior(self) -> SeasonPosterior | None:
        """Return the posterior for a coming season, if the model has one."""
        return next((posterior.next_season for _, posterior in self.iter_posteriors()), None)

    def retain_posterior(self) -> TrialFit:
        """Return a copy whose queries share one posterior, so that they solve the model once.

        A solution can be large, so discard the copy after use. For the same reason, a fit of
        several parts retains none.
        """
        if len(self.parts) != 1 or self.retained_posterior:
            return self
        posterior = import_model(self.module).build_posterior(self.parts[0].state, self.panel)
        return replace(self, retained_posterior=posterior)

    def predict(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        """Predict the cells in the (m, k) `prediction_mask`; NaN in a skipped environment."""
        result = np.full((3, *prediction_mask.shape), np.nan)
        for environments, posterior in self.iter_posteriors():
            required_mask = prediction_mask | prediction_mask[self.unseen].any(axis=0)
            if not required_mask[environments].any():
                continue
            for batch, batch_lines in _iterate_batches(lines, self.panel):
                unseen_values = posterior.predict_unseen(batch_lines) if len(self.unseen) else None
                mask = required_mask if unseen_values is None else prediction_mask
                values = posterior.predict_values(batch_lines, mask[environments, batch])
                result[:, environments, batch] = values
                result[:2, self.unseen, batch] = (
                    self._predict_unseen(posterior, np.array(values[:2]))
                    if unseen_values is None
                    else unseen_values
                )
                if lines.dosages is not None and (covariance := posterior.environment_covariance):
                    uncalled_variances = np.outer(
                        np.diag(covariance.genomic),
                        1 - self.panel.compute_completeness(batch_lines),
                    )
                    result[2, environments, batch] = np.sqrt(values.sd**2 + uncalled_variances)
        return Prediction(*result)

    def predict_genomic(self, lines: Lines) -> Array:
        """Return the posteriors' (m, k) genomic values of `lines`, without errors."""
        values = np.full((self.environment_count, len(lines)), np.nan)
        for environments, posterior in self.iter_posteriors():
            # Only a posterior without errors needs a mask, to predict at all.
            mask = np.full(values[environments].shape, not posterior.environment_covariance)
            values[environments] = posterior.predict_values(lines, mask).genomic
            unseen_values = posterior.predict_unseen(lines) if len(self.unseen) else None
            if unseen_values is None:
                unseen_values = self._predict_unseen(posterior, values[environments])
            values[self.unseen] = unseen_values
        return values

    def predict_single_trait(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        """Predict as `predict` does, from `single_trait_parts`."""
        fit = replace(self, parts=self.single_trait_parts, retained_posterior=None)
        return fit.predict(lines, prediction_mask)

    def compute_shared_errors(self, lines: Lines, prediction_mask: Mask) -> Array:
        """Return the (m, k) covariances of genomic values with the errors of held-out records.

        They are computed for the cells in `prediction_mask`, and are zero without auxiliary traits.
        """
        covariances = np.zeros(prediction_mask.shape)
        for environments, posterior in self.iter_posteriors():
            if (part_mask := prediction_mask[environments]).any():
                covariances[environments] = posterior.compute_shared_errors(lines, part_mask)
        return covariances

    def appraise_target(self, lines: Lines, weights: Array) -> TargetAppraisal:
        """Return the (m, k) genomic values, and the (k,) SD, reliability and bias of the target.

        The target is the sum over environments under the (m,) `weights`. Its expected bias is
        included in its SD, and arises because an unseen environment is predicted as the average of
        the fitted ones but is only partly correlated with them.

        The fraction of a line's genome that is neither called nor imputed adds that fraction of an
        average line's variance to the error. The statistics are NaN for a model that does
        not quantify its uncertainty.
        """
        if not all(posterior.environment_covariance for _, posterior in self.iter_posteriors()):
            all_cells = np.ones((len(weights), len(lines)), dtype=bool)
            missing = np.full(len(lines), np.nan)
            return TargetAppraisal(
                self.predict(lines, all_cells).genomic, missing, missing, missing
            )
        genomic = np.full((len(weights), len(lines)), np.nan)
        errors, variances, explained, bias, season_variances = np.zeros((5, len(lines)))
        fit, observed_genomic = self.retain_posterior(), np.empty_like(genomic)
        season_posterior = fit.get_season_posterior() if self.for_next_season else None
        for batch, batch_lines in _iterate_batches(lines, self.panel):
            completeness = self.panel.compute_completeness(batch_lines)
            for environments, posterior in fit.iter_posteriors():
                covariance = posterior.environment_covariance
                assert covariance is not None
                target, excess_weights, unseen_variance = self._project_target(
                    posterior, weights, environments
                )
                appraisal = posterior.appraise_target(batch_lines, target)
                genomic[environments, batch] = appraisal.genomic
                genomic[self.unseen, batch] = self._predict_unseen(posterior, appraisal.genomic)
                mean_marker_variance = target @ covariance.genomic @ target
                bias[batch] += excess_weights @ (appraisal.genomic - posterior.means[:, None])
                # The variance in an unseen environment scales with the line's prior variance.
                mean_total_variance = target @ covariance.total @ target
                line_unseen_variances = unseen_variance * (
                    appraisal.variances / mean_total_variance if mean_total_variance > 0 else 1
                )
                errors[batch] += (
                    appraisal.errors
                    + (1 - completeness) * mean_marker_variance
                    + line_unseen_variances
                )
                variances[batch] += appraisal.variances + line_unseen_variances
                explained[batch] += completeness * appraisal.explained
            if season_posterior:
                season_variances[batch] = season_posterior.compute_season_variances(
                    batch_lines, self.transfer_weights(weights)
                )
                observed_genomic[:, batch] = replace(fit, for_next_season=False).predict_genomic(
                    batch_lines
                )
        reliability = np.maximum(explained, 0) / np.maximum(variances, 1e-300)
        result = TargetAppraisal(genomic, np.sqrt(errors + bias**2), reliability, bias)
        if season_posterior is None:
            return result
        season_sd = np.sqrt(result.sd**2 + season_variances)
        return result._replace(season_sd=season_sd, observed_genomic=observed_genomic)

    def transfer_weights(self, weights: Array) -> Array:
        """Return the single part's `weights`, with those of unseen environments moved to them."""
        ((environments, posterior),) = self.iter_posteriors()
        return weights[environments] + weights[self.unseen] @ self._get_unseen_weights(posterior)

    def compute_error_correlations(self, parts: list[Lines], weights: Array) -> Array:
        """Return the (k, k) correlations between the lines' errors in `appraise_target`."""
        parts = [impute_lines(self.panel, lines) for lines in parts]
        covariance = np.zeros((sum(map(len, parts)),) * 2)
        for environments, posterior in self.iter_posteriors():
            target, _, unseen_variance = self._project_target(posterior, weights, environments)
            if target.any():
                covariance += posterior.compute_error_covariance(parts, target)
            covariance += unseen_variance * np.eye(len(covariance))
        standard_deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        correlations = np.clip(
            covariance / np.outer(standard_deviations, standard_deviations), -1, 1
        )
        np.fill_diagonal(correlations, 1)
        return correlations

    def compute_joint_variance_ratios(
        self,
        lines: Lines,
        weights: Array,
        trait_weight: float,
        other_trait_weights: Mapping[str, float],
    ) -> tuple[Array, float] | None:
        """Return an index's (k,) error variances and its genetic variance, each as a ratio.

        The denominators are the variances for independent traits. `weights` is (m,), by
        environment; `trait_weight` and `other_trait_weights` are index weights per trait unit.
        Return None unless a single joint fit includes all the traits.
        """
        (environments, posterior), *other_parts = self.iter_posteriors()
        auxiliary_names = posterior.auxiliary_traits.names if posterior.auxiliary_traits else []
        if other_parts or not set(other_trait_weights) <= set(auxiliary_names):
            return None
        ratios = np.ones(len(lines))
        for batch, batch_lines in _iterate_batches(lines, self.panel):
            errors, variances = posterior.compute_index_variances(
                batch_lines, weights[environments], trait_weight, other_trait_weights
            )
            ratios[batch] = errors[0] / errors[1:].sum(axis=0)
        return ratios, variances[0] / variances[1:].sum()

    def _project_target(
        self, posterior: Posterior, weights: Array, environments: Indices
    ) -> tuple[Array, Array, float]:
        """Regress a target that may include unseen environments on the fitted `environments`.

        Return the regression weights, the excess of the weights of `_predict_unseen` over them, and
        the residual variance, which is specific to the unseen environments.
        """
        unseen_weights = weights[self.unseen]
        transferred = unseen_weights @ self._get_unseen_weights(posterior)
        if not unseen_weights.any():
            return weights[environments], transferred, 0
        assert posterior.environment_covariance is not None
        covariance = posterior.environment_covariance.total
        mean_correlation = posterior.environment_covariance.mean_correlation
        environment_count, variance = len(covariance), np.diag(covariance).mean()
        # Environments are treated as exchangeable. Few of them estimate the mean covariance poorly,
        # so one pseudo-pair with `PRIOR_CORRELATION` is added.
        pair_count = environment_count * (environment_count - 1) / 2
        covariance_sum = (covariance.sum() - np.trace(covariance)) / 2
        if mean_correlation is not None:
            covariance_sum = pair_count * variance * mean_correlation
        mean_covariance = max((covariance_sum + PRIOR_CORRELATION * variance) / (pair_count + 1), 0)
        cross_covariance = mean_covariance * unseen_weights.sum() * transferred.sum()
        predictor_variance = float(transferred @ covariance @ transferred)
        if mean_correlation is not None:  # it also applies between the fitted environments
            predictor_variance = max(
                predictor_variance,
                mean_covariance * transferred.sum() ** 2
                + float((variance - mean_covariance) * transferred @ transferred),
            )
        slope = min(cross_covariance / max(predictor_variance, 1e-300), 1)
        target_variance = mean_covariance * unseen_weights.sum() ** 2 + float(
            (variance - mean_covariance) * unseen_weights @ unseen_weights
        )
        return (
            weights[environments] + slope * transferred,
            (1 - slope) * transferred,
            max(target_variance - slope * cross_covariance, 0),
        )

    def tabulate_correlations(self, names: Sequence[str]) -> DiagnosticTable:
        """Tabulate genetic covariances and correlations by ordered pair of environments, if any."""
        if len(self.parts) != 1:
            return {}
        indices, posterior = next(self.iter_posteriors())
        if len(indices) < 2 or posterior.environment_covariance is None:
            return {}
        slopes = self.get_slopes()[indices]
        environments, covariance = (
            np.array(names)[indices],
            posterior.environment_covariance.genomic * np.outer(slopes, slopes),
        )
        standard_deviations = np.sqrt(
            np.where(np.diag(covariance) > 0, np.diag(covariance), np.nan)
        )
        return {
            "environment": np.repeat(environments, len(environments)),
            "other_environment": np.tile(environments, len(environments)),
            "covariance": covariance.ravel(),
            "correlation": (
                covariance / np.outer(standard_deviations, standard_deviations)
            ).ravel(),
        }

    def _get_unseen_weights(self, posterior: Posterior) -> Array:
        """Return the (u, m) weights of the fitted environments in each unseen one."""
        if posterior.unseen_weights is not None:
            return posterior.unseen_weights
        environment_count = len(posterior.means)
        return np.full((len(self.unseen), environment_count), 1 / environment_count)

    def _predict_unseen(self, posterior: Posterior, values: Array) -> Array:
        """Map (..., m, k) `values` to the unseen environments, at the fitted ones' mean level."""
        return posterior.means.mean() + self._get_unseen_weights(posterior) @ (
            values - posterior.means[:, None]
        )


def _iterate_batches(lines: Lines, panel: Panel) -> Iterator[tuple[slice, Lines]]:
    """Yield each slice of `lines`, and its lines with their missing calls imputed."""
    return ((batch, impute_lines(panel, lines[batch])) for batch in split_lines(lines, panel))


def split_lines(lines: Lines, panel: Panel) -> list[slice]:
    """Split `lines` so that a batch's calls and rows of the kernel take little memory."""
    if lines.dosages is None:
        return [slice(None)]
    width = max(panel.line_count, lines.dosages.shape[1])
    batch_size = max(min(BATCH_LINES, BATCH_ENTRIES // width), MIN_BATCH_LINES)
    return [slice(start, start + batch_size) for start in range(0, len(lines), batch_size)]
