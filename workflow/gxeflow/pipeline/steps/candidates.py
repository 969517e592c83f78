"""Reads a data set's candidates, and puts them on its markers."""

from pathlib import Path

from gxeflow.pipeline.job_types.datasets import CandidatesSettings
from gxeflow.selection.alignment import read_trial_candidates
from gxeflow.selection.candidate_file import store_candidates
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import build_provenance
from gxeflow.storage.trial_file import read_trial


def run(settings: CandidatesSettings, trial: Path, output: Path) -> None:
    entry = settings.candidates
    candidates = read_trial_candidates(entry, read_trial(trial, genotypes=True, all_lines=True)[0])
    print(*candidates.notes)
    inputs = {path: hash_file(Path(path)) for path in entry.list_paths()}
    store_candidates(output, candidates, build_provenance(settings, inputs))
