"""Fits any model under any structure: groups environments and skips unfittable ones."""

import time
from dataclasses import replace
from functools import cache, partial
from importlib import import_module

import numpy as np

from gxeflow.config.memory import INTERPRETER_BYTES, require_memory
from gxeflow.config.model import ModelConfig
from gxeflow.config.model_settings import has_loci
from gxeflow.config.names import derive_seed
from gxeflow.config.registry import is_published
from gxeflow.errors import format_examples
from gxeflow.kernels.panel import Panel
from gxeflow.models.auxiliary_traits import (
    build_auxiliary_traits,
    mask_auxiliary_traits,
)
from gxeflow.models.bounded_fit import attach_constant_values, calibrate_response
from gxeflow.models.evidence import compute_signal_probability
from gxeflow.models.interface import (
    CannotFitError,
    DetailsRow,
    DiagnosticTable,
    Task,
    add_note,
    build_settings,
    import_model,
)
from gxeflow.models.noise import add_excess_noise, compute_signal_fractions
from gxeflow.models.trial_fit import FitPart, TrialFit
from gxeflow.progress import Progress
from gxeflow.trial import Indices, Mask, Records, Trial
from gxeflow.trial.scales import Scale
from gxeflow.trial.secondary import Secondary

# Records required in addition to one per environment mean.
MIN_DEGREES_OF_FREEDOM = 3
LOCI_NEED_MARKERS_NOTE = "a kinship cannot show large loci, so none were looked for"


def require_device(model: ModelConfig) -> None:
    """Raise if `model.gpu` is set and JAX has no GPU."""
    if model.gpu:  # imported by name, which keeps it out of the other models' code digests
        import_module("gxeflow.models.neural.device").require_gpu()


def fit_trial(
    module: str,
    trial: Trial,
    trait: str,
    held_out: Mask,
    panel: Panel,
    task: Task,
    prediction_mask: Mask | None = None,
) -> TrialFit:
    """Fit the model in `module` to the cells of `trait` outside the (m, n) mask `held_out`.

    The model receives no held-out record. `prediction_mask` marks the cells to be predicted, and
    defaults to `held_out`.
    """
    scale = get_fitted_scale(trial, trait, task.structure)
    records = trial.select_training_records(trait, held_out, bool(scale)).select_lines(panel.core)
    model, environments = import_model(module), np.array(trial.environments)
    has_records = records.observed.any(axis=1)
    groups, unseen = {"": np.flatnonzero(has_records)}, np.flatnonzero(~has_records)
    constant_values = trial.get_constant_values(trait)
    if task.structure == "single":
        groups = {
            name: np.array([index])
            for index, name in enumerate(trial.environments)
            if np.isnan(constant_values[index])
        }
        unseen = unseen[:0]
    elif trial.similarity is not None:
        task = replace(
            task, similarity=trial.similarity[np.ix_([*groups[""], *unseen], groups[""])]
        )
    if task.structure != "single":
        task = add_tables(task, trial, panel, np.append(groups[""], unseen))
        task = replace(task, for_next_season=_is_forward(trial, has_records, held_out))
    untested = task.untested or _is_mostly_untested(
        trial.traits[trait].observed & ~held_out,
        held_out if prediction_mask is None else prediction_mask,
    )
    _, first_indices, duplicate_groups = np.unique(trial.duplicate_indices[panel.core], True, True)
    duplicate_indices = first_indices[duplicate_groups]
    task = replace(
        task,
        untested=untested,
        has_relationships=not panel.unrelated,
        blended=task.structure == "auto",
        duplicate_indices=duplicate_indices,
    )
    are_loci_requested = has_loci(task.settings, task.structure) and not panel.unrelated
    task = replace(task, loci=are_loci_requested and panel.dosages is not None)
    auxiliary_columns = _get_auxiliary_columns(trial, trait, held_out, panel, task, prediction_mask)
    settings = build_settings(model.settings_type, task.settings)
    fit, single_trait_parts = TrialFit(module, panel, len(environments), [], unseen, []), []
    for label, group in groups.items():
        group_records = Records(records.values[group], records.noise[group])
        group_records = add_excess_noise(
            group_records, compute_signal_fractions(group_records, panel)
        )
        row: DetailsRow = {"environment": label, "records": int(group_records.observed.sum())}
        row |= {"scale": scale.label} if scale else {}
        # In one environment every structure is the same model.
        structure = task.structure if len(group) > 1 else "main"
        start_time = time.perf_counter()
        try:
            _validate_records(group_records)
            if panel.unrelated and task.inputs and model.needs_genotypes:
                raise CannotFitError("this model needs markers, and the data set has none")
            seed = derive_seed(task.seed, label)
            group_task = replace(task, structure=structure, seed=seed)
            # Without markers, one environment confounds genetic and error covariances of traits.
            if auxiliary_columns and not (panel.unrelated and len(group) == 1):
                names = environments[group].tolist()
                group_task = replace(
                    group_task,
                    auxiliary_traits=build_auxiliary_traits(*auxiliary_columns, names, bool(label)),
                )
            with Progress():
                estimates = model.fit(group_records, panel, group_task.replace_settings(settings))
        except CannotFitError as reason:
            fit.rows.append(row | {"note": f"skipped: {reason}"})
            continue
        row |= estimates.details | {"seconds": round(time.perf_counter() - start_time, 4)}
        if len(predicted_names := environments[unseen[np.isnan(constant_values[unseen])]]):
            posterior = model.build_posterior(estimates.state, panel)
            method_text = (
                "by its location and year" if posterior.next_season else "as the others' average"
            )
            method_text = method_text if posterior.unseen_weights is None else "by its covariates"
            add_note(
                row,
                f"no training records in {format_examples(predicted_names)}: predicted "
                f"{method_text}",
            )
        if ignored_note := _describe_ignored_inputs(trial, task):
            add_note(row, ignored_note)
        if are_loci_requested and not task.loci:
            add_note(row, LOCI_NEED_MARKERS_NOTE)
        fit.parts.append(FitPart(group, estimates.state))
        single_trait_parts.append(FitPart(group, estimates.single_trait_state or estimates.state))
        fit.rows.append(row)
        for name, columns in estimates.tables.items():
            fit.tables.setdefault(name, []).append(
                _replace_indices_with_names(name, columns, label, group, trial)
            )
    if fit.parts and (task.with_diagnostics or prediction_mask is None):
        # One large locus adds little covariance between relatives, so it is separate evidence.
        max_probabilities = [
            loci.inclusion_probabilities.sum(axis=1).max(initial=0)
            for _, posterior in fit.iter_posteriors()
            if (loci := posterior.large_loci)
        ]
        fit = replace(
            fit,
            compute_signal_probability=cache(
                partial(
                    compute_signal_probability, records, panel, max(max_probabilities, default=0)
                )
            ),
        )
    if any(posterior.auxiliary_traits for _, posterior in fit.iter_posteriors()):
        fit = replace(fit, single_trait_parts=single_trait_parts)
    if scale and fit.parts:
        untransformed_records = trial.select_training_records(trait, held_out).select_lines(
            panel.core
        )
        fit = calibrate_response(fit, scale, records, untransformed_records)
    if fit.parts:
        fit = attach_constant_values(fit, constant_values)
    if task.with_diagnostics and (table := fit.tabulate_correlations(trial.environments)):
        fit.tables["genetic_correlations"] = [table]
    return fit


def get_fitted_scale(trial: Trial, trait: str, structure: str) -> Scale | None:
    """Return the scale of a bounded `trait`, if a fit under `structure` transforms its records."""
    scale = trial.traits[trait].scale
    return scale if scale and (scale.is_declared or not is_published(structure)) else None


def add_tables[T](task: Task[T], trial: Trial, panel: Panel, environments: Indices) -> Task[T]:
    """Return `task` with the trial's tables, for `environments` and the panel's lines."""
    return replace(
        task,
        environment_table=trial.environment_table
        and trial.environment_table.select_rows(environments),
        line_table=trial.line_table and trial.line_table.select_rows(panel.core),
    )


def _is_forward(trial: Trial, has_records: Mask, held_out: Mask) -> bool:
    """Whether no `held_out` cell is from a year up to the last with training records."""
    if trial.environment_table is None:
        return False
    years = trial.environment_table.years
    last_year = np.fmax.reduce(years[has_records], initial=-np.inf)
    return bool((years[held_out.any(axis=1)] > last_year).all())


def _get_auxiliary_columns(
    trial: Trial, trait: str, held_out: Mask, panel: Panel, task: Task, prediction_mask: Mask | None
) -> tuple[Secondary, Mask] | None:
    """Return the result of `mask_auxiliary_traits` for the panel's lines, if the fit uses it."""
    joint = task.settings.get("joint", False) and len(trial.traits) > 1
    secondary = task.settings.get("secondary", False) and trial.secondary is not None
    if not (joint or secondary):
        return None
    if joint:
        require_memory(INTERPRETER_BYTES + trial.size.join_traits(task.structure).fit_bytes)
    keeps_secondary = (held_out if prediction_mask is None else prediction_mask) & (
        not task.hide_secondary
    )
    columns, is_ranked = mask_auxiliary_traits(
        trial, trait, held_out, keeps_secondary, joint=joint, secondary=secondary
    )
    return replace(columns, values=columns.values[:, panel.core]), is_ranked


def _is_mostly_untested(observed: Mask, prediction_mask: Mask) -> bool:
    """Return whether at least half of the cells to predict are of lines without records.

    An all-False `prediction_mask` stands for all cells.
    """
    cells = prediction_mask if prediction_mask.any() else ~prediction_mask
    is_tested = observed.any(axis=0)
    return bool(cells[:, is_tested].sum() <= cells[:, ~is_tested].sum())


def _describe_ignored_inputs(trial: Trial, task: Task) -> str:
    descriptions = {
        "pedigree": "the pedigree",
        "fixed_markers": "`fixed_markers`",
        "secondary": "the secondary traits",
    }
    names = [
        text
        for name, text in descriptions.items()
        if getattr(trial, name) and name not in {*task.inputs, *task.settings}
    ]
    return f"this model ignores {' and '.join(names)}" if names else ""


def _replace_indices_with_names(
    name: str, columns: DiagnosticTable, label: str, group: Indices, trial: Trial
) -> DiagnosticTable:
    """Replace a table's indices of environments (−1 for none) and of markers by their names."""
    names: DiagnosticTable = {"environment": label}
    if name == "fixed_effects":
        names["marker"] = [*trial.fixed_markers, "heterozygosity"][: len(columns["effect"])]
    if "environment" in columns:
        names["environment"] = np.array([*np.array(trial.environments)[group], label])[
            np.asarray(columns["environment"])
        ]
    if "marker" in columns and trial.markers:
        markers, index = trial.markers, np.asarray(columns["marker"])
        names |= {
            "marker": markers.names[index],
            "chromosome": markers.chromosomes[index],
            "position": markers.positions[index],
        }
    return names | {key: value for key, value in columns.items() if key not in names}


def _validate_records(records: Records) -> None:
    record_count = records.observed.sum()
    if not record_count and len(records.values):
        raise CannotFitError("no training records, and `single` takes none from other environments")
    if record_count - len(records.values) < MIN_DEGREES_OF_FREEDOM:
        raise CannotFitError(f"only {record_count} training records")
    if (np.nanmax(records.values, axis=1) == np.nanmin(records.values, axis=1)).all():
        raise CannotFitError("the training records do not vary")
