"""Combines a data set's lists into one table, one workbook and one model file."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from gxeflow.findings.rendering import render_list_notes
from gxeflow.pipeline.job_types.lists import SelectionSettings
from gxeflow.pipeline.steps.list_files import build_cross_metadata, read_selection
from gxeflow.selection.crosses.parent_files import read_parent_files
from gxeflow.selection.crosses.table import list_known_lines
from gxeflow.selection.model_file import read_model, write_model
from gxeflow.selection.result import TableResult
from gxeflow.selection.settings import SelectionConfig
from gxeflow.selection.workbook import describe_truncation
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import build_provenance, read_arrays, write_json
from gxeflow.storage.result_tables import list_text_columns, write_table


def run(settings: SelectionSettings, output: Path) -> None:
    paths = {trait: Path(path) for trait, path in settings.traits.items()}
    config = SelectionConfig(
        settings.ranking, settings.leading_trait, list(paths), settings.crosses
    )
    result = read_selection(paths, output.with_name("ranking.csv"), config)
    result.write_workbook(output.with_suffix(".xlsx"))
    table, cross_metadata = result.selection, {}
    if crosses := result.cross_list:
        plan = crosses.table[crosses.table["chosen"]].drop(columns="chosen")
        cross_metadata = {**build_cross_metadata(crosses), "plan": plan.to_dict("list")}
    findings = [*result.list_findings, *describe_truncation([("selection", table)])]
    metadata = {**cross_metadata, **TableResult(table, findings).build_metadata()}
    # Unlike in ranking.json, the notes exclude the warnings.
    metadata["notes"] = render_list_notes(f for f in findings if f.severity != "warning")
    metadata["text_columns"] = list_text_columns(table)
    inputs = {str(path): hash_file(path) for path in paths.values()}
    write_json(output.with_suffix(".json"), metadata | build_provenance(settings, inputs), indent=1)
    write_table(output, table)
    _save_selection(output.with_suffix(".npz"), paths, settings, table)


def _save_selection(
    path: Path, list_paths: dict[str, Path], settings: SelectionSettings, ranking: pd.DataFrame
) -> None:
    """Write one model file with every trait's model, and the settings of the list and crosses."""
    model_paths = {
        trait: list_path.with_name("model.npz") for trait, list_path in list_paths.items()
    }
    models = {
        trait: replace(read_model(model_path), study_values=None, index_traits=[])
        for trait, model_path in model_paths.items()
    }
    leading_model = models.pop(settings.leading_trait)
    lines = list_known_lines(leading_model, ranking)
    selection = replace(
        leading_model,
        ranking=settings.ranking,
        other_models=models,
        crosses=settings.crosses and read_parent_files(settings.crosses, lines),
    )
    write_model(path, selection, read_arrays(model_paths[settings.leading_trait])[1]["provenance"])
