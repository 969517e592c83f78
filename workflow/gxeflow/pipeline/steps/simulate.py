"""Writes a simulated trial as the CSV files that a user would bring."""

from pathlib import Path

from gxeflow.data.sources.simulate import simulate
from gxeflow.pipeline.job_types.datasets import SimulateSettings
from gxeflow.storage.files import build_provenance, write_json


def run(settings: SimulateSettings, output: Path) -> None:
    simulate(settings.design, settings.seed).write(output.parent)
    write_json(output, build_provenance(settings, {}), indent=1)
