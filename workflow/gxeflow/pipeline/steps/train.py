"""Fits the model that ranks the lines, on all records."""

from pathlib import Path

from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Task
from gxeflow.pipeline.job_types.lists import TrainSettings
from gxeflow.selection.model_file import write_model
from gxeflow.selection.saved_model import select_list_trial, train_model
from gxeflow.storage.files import build_provenance, read_arrays, write_json
from gxeflow.storage.trial_file import read_trial


def run(settings: TrainSettings, trial: Path, relationship: Path, output: Path) -> None:
    data, inputs = read_trial(trial, genotypes=True, all_lines=True)
    data = select_list_trial(settings.model, data)
    task = Task(
        settings.structure, settings.model.settings, settings.seed, True, settings.has_candidates
    )
    model = train_model(
        settings.model,
        data,
        settings.trait,
        Panel.from_trial(data, read_arrays(relationship)[0]),
        task,
    )
    print(*model.fitted.details, sep="\n")
    write_model(output, model, build_provenance(settings, inputs))
    fit = {"details": model.fitted.details, "tables": model.fitted.tables}
    write_json(output.with_suffix(".json"), build_provenance(settings, inputs) | {"fit": fit})
