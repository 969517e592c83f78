"""Draws the figures of one data set's traits."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from signal import SIG_DFL, SIGINT, signal
from tempfile import TemporaryDirectory

from gxeflow.config.names import make_file_name
from gxeflow.config.ranking import ListConfig
from gxeflow.pipeline.job_types.lists import FiguresSettings
from gxeflow.report.figures import save_figures
from gxeflow.report.results import Results
from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.files import build_provenance, read_json, to_json, write_json


def run(settings: FiguresSettings, output: Path) -> None:
    # Snakemake gives the job's threads in this variable.
    threads = min(int(os.environ.get("OMP_NUM_THREADS", "1")), len(settings.traits))
    # Workers draw into a temporary directory, since only this process records in the manifest.
    with TemporaryDirectory() as directory:
        with ProcessPoolExecutor(threads, initializer=signal, initargs=(SIGINT, SIG_DFL)) as pool:
            draw = partial(_draw_trait_figures, settings, Path(directory))
            list((pool.map if threads > 1 else map)(draw, settings.traits))
        for path in sorted(Path(directory).glob("*/*")):
            with write_atomically(output.parent / path.relative_to(directory)) as temporary_path:
                path.copy(temporary_path)
    write_json(output, build_provenance(settings, {}), indent=1)


def _draw_trait_figures(settings: FiguresSettings, output: Path, trait: str) -> None:
    output_directory, trait_directory = (
        Path(settings.output_directory),
        output / make_file_name(trait),
    )
    results = Results(
        output_directory,
        settings.dataset,
        trait,
        settings.is_simulated,
        settings.list_structure,
        settings.ranking or ListConfig(),
        trait == settings.leading_trait,
    )
    record = build_provenance(
        settings, read_json(output_directory / "provenance" / "metrics.json")["outputs"]
    )
    trait_directory.mkdir()
    figures = save_figures(
        results, trait_directory, trait == settings.leading_trait, settings.with_all_figures
    )
    (trait_directory / "figures.json").write_text(to_json(record | {"figures": figures}, indent=1))
