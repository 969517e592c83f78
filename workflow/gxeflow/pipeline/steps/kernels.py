"""Decomposes the kernels that a model's fits will share."""

from pathlib import Path

from gxeflow.config.job import KernelSettings
from gxeflow.kernels.shared import Decompositions
from gxeflow.storage.files import build_provenance, read_arrays, write_arrays


def run(settings: KernelSettings, relationship: Path, output: Path) -> None:
    summary, about = read_arrays(relationship)
    shared = Decompositions(
        summary["relationship"], settings.kernel, settings.parameter, about["coverage"]
    )
    write_arrays(output, shared, build_provenance(settings, about["inputs"]))
