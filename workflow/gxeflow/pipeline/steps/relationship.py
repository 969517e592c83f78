"""Computes G, the one pass over the markers that all kernels start from."""

from pathlib import Path

from gxeflow.config.job import JobSettings
from gxeflow.kernels.panel import Panel
from gxeflow.kernels.shared import compute_max_coverage
from gxeflow.storage.files import build_provenance, write_arrays
from gxeflow.storage.trial_file import read_trial


def run(settings: JobSettings, trial: Path, output: Path) -> None:
    data, inputs = read_trial(trial, genotypes=True)
    about = build_provenance(settings, inputs) | {"coverage": compute_max_coverage(data)}
    write_arrays(output, Panel.from_trial(data).summary(), about)
