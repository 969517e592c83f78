"""Runs the workflow's selection in one call, from a trial to lists, crosses and their files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gxeflow.api.keys import CrossesInput, ModelInput, RankingInput
from gxeflow.api.trials import File, Table, get_dataset_config, get_panel, require_records
from gxeflow.config.dataset import DEFAULT_TRAIT
from gxeflow.config.files import CandidateFileEntry
from gxeflow.config.json_codec import decode_value, encode_value
from gxeflow.config.parsing import parse_value
from gxeflow.config.ranking import CrossesConfig, ListConfig, RankingConfig, RankingKeys
from gxeflow.config.resolve import resolve_config, resolve_file, resolve_path, resolve_seed
from gxeflow.config.resolve.ranking import require_parent_files
from gxeflow.errors import GxeflowError
from gxeflow.models.interface import Task
from gxeflow.report.selection_page import render_selection_page
from gxeflow.selection.alignment import read_trial_candidates
from gxeflow.selection.crosses.table import require_crossable
from gxeflow.selection.name_validation import validate_selection_names
from gxeflow.selection.saved_model import select_list_trial, train_model
from gxeflow.selection.select_lines import select_lines as select_from_models
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.selection.settings import SelectionConfig
from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.protection import preserve_edited_result, require_distinct_output
from gxeflow.trial import Trial


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(SelectionResult):
    """A `SelectionResult` with its trial. Its writers refuse to overwrite an input file."""

    trial: Trial
    input_paths: list[str]

    def write_workbook(self, path: File) -> None:
        """Write the workflow's `selection.xlsx`."""
        super().write_workbook(self._prepare_output(path, ".xlsx"))

    def write_report(self, path: File) -> None:
        """Write a self-contained page with the decision, the lists and the crosses."""
        page = render_selection_page(self, self.trial)
        with write_atomically(self._prepare_output(path, ".html")) as temporary_path:
            temporary_path.write_text(page, encoding="utf-8")

    def _prepare_output(self, path: File, suffix: str) -> Path:
        output_path = resolve_path(path, "path")
        require_distinct_output(output_path, self.input_paths, "`path`")
        if output_path.suffix.lower() != suffix:
            raise GxeflowError(f"`path` is {output_path}, but it must end in {suffix}.")
        preserve_edited_result(output_path)
        return output_path


def select_lines(
    trial: Trial,
    *,
    ranking: RankingInput | None = None,
    crosses: CrossesInput | bool | None = None,
    candidates: Table | None = None,
    settings: Mapping[str, ModelInput] | None = None,
    seed: int | None = None,
) -> Selection:
    """Fit every trait, rank the lines and plan crosses, with the workflow's defaults and numbers.

    `ranking`, `crosses`, `settings` and `seed` are the config's keys of those names. Crosses are
    planned if `crosses` is a mapping or True. `candidates` has the markers of untested lines.
    """
    traits = _list_traits(trial)
    ranking_config, leading_trait = _resolve_ranking(trial, traits, ranking, settings)
    cross_config, input_paths, new_lines = None, list(trial.input_paths), None
    if crosses is not None and crosses is not False:
        cross_config = parse_value(CrossesConfig, {} if crosses is True else crosses, "crosses")
        cross_config = require_parent_files(cross_config, "crosses")
        input_paths += [str(Path(path).absolute()) for path in cross_config.list_parent_paths()]
        require_crossable(trial)
    if candidates is not None:
        entry = resolve_file(candidates, "candidates", CandidateFileEntry)
        if isinstance(entry.file, str):
            input_paths.append(str(Path(entry.file).absolute()))
        entry = replace(entry, encoding=get_dataset_config(trial).encoding)
        new_lines = read_trial_candidates(entry, trial)
    # Jobs receive sorted keys, which determine the order of the columns and of culling reasons.
    list_json = json.dumps(encode_value(ranking_config.list), sort_keys=True)
    list_config = decode_value(ListConfig, json.loads(list_json))
    validate_selection_names(trial, list_config, cross_config, new_lines.names if new_lines else [])

    model, has_candidates = ranking_config.model, new_lines is not None
    task = Task(ranking_config.structure, model.settings, resolve_seed(seed), True, has_candidates)
    list_trial = select_list_trial(model, trial)
    panel = get_panel(list_trial)
    models = {trait: train_model(model, list_trial, trait, panel, task) for trait in traits}
    config = SelectionConfig(
        list_config, leading_trait, sorted(traits), cross_config, with_combining_ability=True
    )
    result = select_from_models(models, config, new_lines)
    return Selection(**vars(result), trial=trial, input_paths=input_paths)


def _list_traits(trial: Trial) -> list[str]:
    """The trial's traits. The first is the first of `load`'s `traits`, or else the default one."""
    require_records(trial)
    first_trait = (get_dataset_config(trial).traits or [DEFAULT_TRAIT])[0]
    return sorted(trial.traits, key=lambda trait: trait != first_trait)


def _resolve_ranking(
    trial: Trial, traits: list[str], ranking: RankingInput | None, model_settings: Any
) -> tuple[RankingConfig, str]:
    """Return the ranking and leading trait of a config whose data set has the trial's records."""
    parse_value(RankingKeys, ranking, "ranking")  # rejects False, which a config may have
    config = {
        "datasets": {"trial": {"phenotypes": trial.records, "traits": traits}},
        "ranking": ranking or {},
        "settings": model_settings,
    }
    study = resolve_config(config)
    return study.rankings["trial"], study.leading_traits["trial"]
