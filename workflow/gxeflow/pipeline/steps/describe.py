"""Tabulates a data set's genotypes for the report's quality control."""

from pathlib import Path

from gxeflow.config.job import JobSettings
from gxeflow.kernels.describe import describe_genotypes
from gxeflow.kernels.panel import Panel
from gxeflow.storage.files import build_provenance, read_arrays, write_json
from gxeflow.storage.result_tables import write_table
from gxeflow.storage.trial_file import read_trial


def run(settings: JobSettings, trial: Path, relationship: Path, output: Path) -> None:
    data, inputs = read_trial(trial, genotypes=True)
    tables = describe_genotypes(data, Panel.from_trial(data, read_arrays(relationship)[0]))
    for name, table in tables.items():
        write_table(output.with_name(f"{name}.csv"), table)
    write_json(output, build_provenance(settings, inputs), indent=1)
