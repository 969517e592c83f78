"""The posterior mean and covariance of the markers' additive effects in a list's target."""

from dataclasses import replace

import numpy as np

from gxeflow.errors import GxeflowError
from gxeflow.kernels.imputation import impute_lines
from gxeflow.kernels.lines import Lines
from gxeflow.models.interface import Task
from gxeflow.models.mixed.model import MODEL as MIXED_MODEL
from gxeflow.models.noise import add_excess_noise, compute_signal_fractions
from gxeflow.models.posterior import MarkerEffects, Posterior
from gxeflow.models.runner import add_tables
from gxeflow.progress import Progress
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Array, Indices, Records


def combine_effects(
    weighted_effects: list[tuple[MarkerEffects, float]], offset: float
) -> MarkerEffects:
    """The effects of `offset` + Σ weight × trait, assuming independent errors across traits."""
    return MarkerEffects(
        offset + sum(weight * trait.mean for trait, weight in weighted_effects),
        np.sum([weight * trait.effects for trait, weight in weighted_effects], axis=0),
        sum(weight**2 * trait.prior for trait, weight in weighted_effects),
        np.vstack([weight * trait.locus_errors for trait, weight in weighted_effects]),
        np.vstack([weight * trait.explained for trait, weight in weighted_effects]),
    )


def compute_additive_effects(
    model: SavedModel, weights: Array, groups: list[tuple[Indices, Lines]]
) -> tuple[MarkerEffects, Array]:
    """The marker effects for (m,) environment `weights`, and the trend of the lines in `groups`.

    They come from `model` if it is GBLUP, and otherwise from `gblup` with `auto` on its records.
    The trend is the gain that markers do not capture, which progeny inherit without variance. For
    a line without markers, it also has the deviation from the value of its expected genotype.
    A bounded trait's effects are linearised; see `TrialFit.restore_target`.
    """
    if not model.fitted.parts:
        raise GxeflowError(
            f"no model could be fitted for {model.trait!r}, so there are no crosses."
        )

    def compute_effects(
        environments: Indices, posterior: Posterior
    ) -> tuple[MarkerEffects, Array] | None:
        # An environment without records is taken as the others' average, unless it is constant.
        unseen_weight = weights[~model.fitted.is_constant].sum() - weights[environments].sum()
        target = weights[environments] + unseen_weight / len(environments)
        target *= model.fitted.get_slopes()[environments]
        if (effects := posterior.compute_marker_effects(target)) is None:
            return None
        trend = np.empty(sum(len(indices) for indices, _ in groups))
        for indices, lines in groups:
            imputed = impute_lines(model.panel, lines)
            trend[indices] = posterior.predict_trend(imputed, target)
            # Imputation errors are part of G, so marker effects alone give no line's exact value.
            has_errors = model.panel.imputation_scales is not None
            if len(rows := np.flatnonzero(model.panel.find_ungenotyped(lines) | has_errors)):
                no_cells = np.zeros((len(target), len(rows)), dtype=bool)
                values = target @ posterior.predict_values(imputed[rows], no_cells).genomic
                marker_values = model.panel.standardise_dosages(imputed[rows]) @ effects.effects
                trend[indices[rows]] = values - effects.mean - marker_values
        return effects, trend

    if len(model.fitted.parts) == 1 and (
        result := compute_effects(*next(model.fitted.iter_posteriors()))
    ):
        return result
    result = compute_effects(*_fit_gblup(model))
    assert result is not None
    return result


def _fit_gblup(model: SavedModel) -> tuple[Indices, Posterior]:
    """Fit GBLUP to the records of `model`, and return the fitted environments and the posterior."""
    (_, posterior), *other_parts = model.fitted.iter_posteriors()
    records = model.get_training_records()
    environments = np.flatnonzero(records.observed.any(axis=1))
    records = Records(records.values[environments], records.noise[environments])
    # The records in a state already include the excess noise.
    if posterior.restore_records() is None:
        records = add_excess_noise(records, compute_signal_fractions(records, model.panel))
    task = Task(
        "auto" if len(environments) > 1 else "main",
        MIXED_MODEL.settings_type(kernel="gblup"),
        seed=0,
        untested=True,
        blended=True,
        loci=model.settings.get("loci") not in (0, False),
        auxiliary_traits=None if other_parts else posterior.auxiliary_traits,
    )
    task = replace(
        add_tables(task, model.genotypes, model.panel, environments), for_next_season=True
    )
    with Progress():
        state = MIXED_MODEL.fit(records, model.panel, task).state
    posterior = MIXED_MODEL.build_posterior(state, model.panel)
    return environments, (model.fitted.for_next_season and posterior.next_season) or posterior
