"""Writes the report."""

from dataclasses import replace
from pathlib import Path

from gxeflow.config.study import StudyConfig
from gxeflow.pipeline.job_types.study import StudySettings
from gxeflow.pipeline.steps.list_files import read_selection
from gxeflow.report.page import render_page
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.selection.settings import SelectionConfig
from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.files import read_arrays
from gxeflow.storage.layout import Key, get_relative_path
from gxeflow.storage.parentage_codec import decode_parentage
from gxeflow.storage.trial_file import read_trial
from gxeflow.trial import Trial


def run(settings: StudySettings, output: Path) -> None:
    config = settings.config
    page = render_page(config, {name: _read_dataset(config, name) for name in config.rankings})
    with write_atomically(output) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _read_dataset(config: StudyConfig, name: str) -> tuple[SelectionResult, Trial]:
    def get_path(output_name: str, trait: str = "") -> Path:
        return Path(config.output, get_relative_path(output_name, Key(name, trait)))

    ranking, traits = config.rankings[name], config.datasets[name].traits
    result = read_selection(
        {trait: get_path("ranking", trait) for trait in traits},
        get_path("index_ranking"),
        SelectionConfig(ranking.list, config.leading_traits[name], traits, ranking.crosses),
    )
    trial = read_trial(get_path("trial"), all_lines=True)[0]
    parentage = decode_parentage(read_arrays(get_path("trial"))[0])  # without the genotypes
    return result, replace(trial, name=name, parentage=parentage)
