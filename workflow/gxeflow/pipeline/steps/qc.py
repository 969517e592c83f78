"""Reads and cleans one data set, and adjusts its plots."""

from pathlib import Path

from gxeflow.data.sources.download import fetch_public_file
from gxeflow.field.analysis import prepare_trial
from gxeflow.pipeline.job_types.datasets import QcSettings
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import build_provenance
from gxeflow.storage.result_tables import write_table
from gxeflow.storage.trial_file import write_trial


def run(settings: QcSettings, output: Path) -> None:
    dataset = settings.dataset
    entries = dataset.list_trial_files()
    files = {Path(path) for entry in entries for path in entry.list_paths()}
    for entry in entries:
        if dataset.source and entry.is_remote:
            path = Path(str(entry.file))  # a copy that the user supplied is not verified yet
            fetch_public_file(dataset.source, path.name, path)
    trial = prepare_trial(dataset)
    print(trial)
    if settings.conflicts_path:  # `output` is work/trials/DATASET.npz
        write_table(output.parents[2] / settings.conflicts_path, trial.pedigree_conflicts)
    write_trial(
        output, trial, build_provenance(settings, {str(p): hash_file(p) for p in sorted(files)})
    )
