"""Fits a model to partitions, and predicts their test cells."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from gxeflow.config.fit_settings import FitSettings
from gxeflow.config.names import ALL_RECORDS, derive_seed
from gxeflow.evaluation.fit_record import FitRecord
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import DiagnosticTable, Task
from gxeflow.models.runner import fit_trial
from gxeflow.models.trial_fit import TrialFit
from gxeflow.partitions.random import (
    Partition,
    draw_partitions,
    merge_duplicate_cells,
)
from gxeflow.trial import Array, Indices, Mask, Trial


def fit_partitions(
    trial: Trial,
    panel: Panel,
    partitions: Mapping[str, Partition],
    settings: FitSettings,
    scratch: Path | None = None,
) -> Iterator[FitRecord]:
    """Yield the names, details, predictions and diagnostics of each partition and structure."""
    for name, cells in partitions.items():
        yield from _fit_structures(trial, panel, name, cells, settings, scratch)


def _is_test_quota_met(observed: Mask, settings: FitSettings) -> bool:
    """Whether the partitions before `settings.part` reach the design's `test_record_quota`."""
    design = settings.design
    test_quota = design.test_record_quota or np.inf
    test_count = observed.sum() / design.folds if design.folds else observed.sum() * design.fraction
    return bool((settings.part - 1) * test_count >= test_quota)


def draw_job_partition(
    observed: Mask, duplicate_indices: Indices, settings: FitSettings
) -> dict[str, Partition]:
    """Draw only the partition `settings.part`, so that it does not depend on `repeats`.

    `observed` is (m, n), and `duplicate_indices` is `Trial.duplicate_indices`.
    """
    if _is_test_quota_met(observed, settings):
        return {}
    if settings.scheme == ALL_RECORDS:
        return {"": Partition(*np.zeros((2, *observed.shape), dtype=bool))}
    design, name = settings.design, str(settings.part)
    repeat = (settings.part - 1) // (design.folds or 1)
    test = draw_partitions(observed, design, settings.scheme_seed, [repeat], duplicate_indices)[
        name
    ]
    return {name: Partition(test, test)}


def _fit_structures(
    trial: Trial,
    panel: Panel,
    partition: str,
    cells: Partition,
    settings: FitSettings,
    scratch: Path | None,
) -> Iterator[FitRecord]:
    trait, test = trial.traits[settings.trait], cells.test
    is_full_fit = settings.scheme == ALL_RECORDS
    rows = np.flatnonzero(test.any(axis=0))
    is_uncompared = trait.observed & ~trial.find_compared_cells(settings.trait)
    hidden = cells.hidden if is_full_fit else cells.hidden | is_uncompared
    training = trait.observed & ~hidden
    is_retested = (
        merge_duplicate_cells(training, trial.duplicate_indices)[:, trial.duplicate_indices].sum(
            axis=0
        )
        > 0
    )
    for structure in settings.structures:
        names = {key: getattr(settings, key) for key in ("dataset", "trait", "scheme", "model")}
        names |= {"partition": partition, "structure": structure}
        if not (is_full_fit or test.any()):
            yield {"names": names, "details": [{"note": "skipped: no cell can be held out"}]}
            continue
        seed = derive_seed(settings.seed, *names.values())
        task = Task(
            structure,
            settings.settings,
            seed,
            is_full_fit,
            inputs=settings.inputs,
            scratch=scratch,
            hide_secondary=settings.design.hide_secondary,
        )
        fit = fit_trial(settings.module, trial, settings.trait, hidden, panel, task, test)
        test_lines = Lines(rows=np.searchsorted(panel.core, rows))
        prediction = _predict_cells(fit.retain_posterior(), test_lines, test[:, rows])
        if fit.single_trait_parts:
            prediction["alone"] = fit.predict_single_trait(test_lines, test[:, rows]).predicted
        is_predicted = test[:, rows] & ~np.isnan(prediction["predicted"])
        environments, lines = np.nonzero(is_predicted)
        predictions: DiagnosticTable = {
            "line": np.array(trial.lines)[rows[lines]],
            "environment": np.array(trial.environments)[environments],
            "observed": trait.means[:, rows][is_predicted],
            "new": ~is_retested[rows[lines]],
            **{name: values[is_predicted] for name, values in prediction.items()},
        }
        if trait.scale and trait.scale.kind == "binary":
            predictions["is_binary"] = np.ones(len(lines), dtype=bool)
        if parents := trial.parents:
            tested_parent_counts = np.isin(parents.pairs, parents.pairs[training.any(axis=0)]).sum(
                axis=1
            )
            predictions["tested_parents"] = tested_parent_counts[rows[lines]]
        yield {
            "names": names,
            "details": fit.details,
            "predictions": predictions,
            "tables": fit.tables,
        }


def _predict_cells(fit: TrialFit, lines: Lines, prediction_mask: Mask) -> dict[str, Array]:
    """Return the (m, k) columns of `Prediction`, and `shared_error` under auxiliary traits."""
    columns = fit.predict(lines, prediction_mask)._asdict()
    if fit.single_trait_parts:
        columns["shared_error"] = fit.compute_shared_errors(lines, prediction_mask)
    return columns
