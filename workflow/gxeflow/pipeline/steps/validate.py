"""Measures how well a list's own model predicts new lines, and lines that were tested before.

For next season's list that is forward accuracy, whose fits this job makes. For any other list it
comes from the fit jobs of random folds.
"""

import math
from pathlib import Path
from statistics import fmean

from gxeflow.evaluation.tables import compute_mean_accuracy
from gxeflow.partitions.forward import list_record_years
from gxeflow.pipeline.job_types.accuracy import ValidateSettings
from gxeflow.storage.files import build_provenance, read_arrays, read_json, write_json
from gxeflow.storage.trial_file import read_trial

# By kind of scheme: the lines that it tells of.
QUESTIONS = {"cv1": "new", "cv2": "retested"}
# By suffix of a key in `accuracy`: whether it is without auxiliary traits, and its metric.
VARIANTS = {"": (False, "pearson"), "_alone": (True, "pearson"), "_auc": (False, "auc")}


def run(
    settings: ValidateSettings, trial: Path, relationship: Path, kernels: Path, output: Path
) -> None:
    forward, accuracy_by_year = settings.forward, None
    if forward and len(list_record_years(read_trial(trial)[0], forward.trait)) > 1:
        # Deferred, since only a trial of several years needs the models.
        from gxeflow.evaluation.forward import measure_forward_accuracy
        from gxeflow.kernels.panel import Panel

        data = read_trial(trial, genotypes=True)[0]
        panel = Panel.from_trial(data, read_arrays(relationship)[0], read_arrays(kernels)[0])
        accuracy_by_year = measure_forward_accuracy(data, panel, forward, settings.weights)
        accuracy = {kind: fmean(v.values()) for kind, v in accuracy_by_year.items() if v}
    else:
        accuracy = _summarise_random_folds(settings)
    result = {"accuracy": accuracy, "accuracy_by_year": accuracy_by_year}
    write_json(output, result | build_provenance(settings, {}), indent=1)


def _summarise_random_folds(settings: ValidateSettings) -> dict[str, float]:
    accuracies: dict[str, float] = {}
    for kind, paths in settings.fits.items():
        fits = [fit for path in paths for fit in read_json(Path(path))["fits"]]
        structure_fits = [fit for fit in fits if fit["names"]["structure"] == settings.structure]
        for suffix, (alone, metric) in VARIANTS.items():
            value = compute_mean_accuracy(
                structure_fits, kind == "cv1", settings.weights, alone, metric
            )
            accuracies |= {} if math.isnan(value) else {QUESTIONS[kind] + suffix: value}
    return accuracies
