"""Reads and writes a list and its accompanying files, for the steps that make lists."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

import pandas as pd

from gxeflow.findings import Finding
from gxeflow.findings.finding import FindingRecord
from gxeflow.kernels.panel import Panel
from gxeflow.pipeline.job_types.lists import MultiTraitSettings
from gxeflow.selection import hybrids
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.candidate_file import load_candidates
from gxeflow.selection.crosses import table as cross_table
from gxeflow.selection.gain import read_gain
from gxeflow.selection.model_file import read_model
from gxeflow.selection.result import TableResult
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.selection.settings import SelectionConfig
from gxeflow.selection.workbook import write_workbook
from gxeflow.storage.files import read_arrays, read_json, write_json
from gxeflow.storage.result_tables import (
    list_text_columns,
    read_list_table,
    read_table,
    write_table,
)

OPTIONAL_TABLE_COLUMNS = {
    "crosses": cross_table.COLUMNS,
    "crossing_plans": ["kinship", "mean", "usefulness", "parents", "chosen"],
    "combining_ability": hybrids.COLUMNS,
}


def read_list(path: Path) -> TableResult:
    metadata = read_json(path.with_suffix(".json"))
    findings = [Finding(**fields) for fields in metadata["findings"]]
    return TableResult(
        read_list_table(path),
        findings,
        metadata.get("response", ()),
        gain=read_gain(path, metadata.get("genetic_gain")),
        record_sd=metadata.get("spread") or math.nan,
    )


def read_selection(
    list_paths: dict[str, Path], index_path: Path, config: SelectionConfig
) -> SelectionResult:
    """Assemble the result from the files that the jobs `rank` and `index` wrote."""
    trait_lists = {trait: read_list(path) for trait, path in list_paths.items()}
    leading_path, leading_list = list_paths[config.leading_trait], trait_lists[config.leading_trait]
    combining_ability = None
    if "parent1" in leading_list.table:  # of hybrids
        parents = read_table(leading_path.with_name("combining_ability.csv"))
        combining_ability = parents if len(parents) else None
    if config.ranking.index:
        leading_path, leading_list = index_path, read_list(index_path)
    crosses = read_crosses(leading_path)
    return SelectionResult(config, trait_lists, leading_list, crosses, combining_ability)


def read_crosses(list_path: Path) -> TableResult | None:
    """The crosses that were planned with the list at `list_path`, if any."""
    metadata = read_json(list_path.with_suffix(".json"))
    if "cross_findings" not in metadata:
        return None
    findings = [Finding(**fields) for fields in metadata["cross_findings"]]
    return TableResult(read_table(list_path.with_name("crosses.csv")), findings)


class CrossMetadata(TypedDict):
    """The entries of a list's JSON that describe its crosses."""

    cross_notes: list[str]
    cross_findings: list[FindingRecord]


def build_cross_metadata(crosses: TableResult) -> CrossMetadata:
    metadata = crosses.build_metadata()
    return {"cross_notes": metadata["notes"], "cross_findings": metadata["findings"]}


def open_models(
    paths: dict[str, Path], settings: MultiTraitSettings
) -> tuple[dict[str, SavedModel], Candidates | None]:
    """Read the models at `paths`, by trait and sharing one panel, and the data set's candidates."""
    models = {trait: read_model(path) for trait, path in paths.items()}
    genotypes = next(iter(models.values())).genotypes
    panel = Panel.from_trial(genotypes, read_arrays(Path(settings.relationship))[0])
    candidates = next((load_candidates(Path(path))[0] for path in settings.candidates), None)
    return {trait: model.replace_panel(panel) for trait, model in models.items()}, candidates


def write_list(
    output: Path,
    file_names: list[str],
    metadata: Mapping[str, object],
    ranking: TableResult,
    crosses: TableResult | None,
    combining_ability: pd.DataFrame | None = None,
) -> None:
    """Write a list as CSV, JSON and a workbook, and each of `file_names`, even if empty."""
    results, tables = {"ranking": ranking}, {}
    if combining_ability is not None:
        results["combining_ability"] = TableResult(combining_ability)
    if ranking.gain:
        results["genetic_gain"] = TableResult(ranking.gain.cohorts)
    if crosses:
        results["crosses"], tables["crossing_plans"] = crosses, pd.DataFrame(crosses.frontier)
        metadata = {**metadata, **build_cross_metadata(crosses)}
    tables |= {name: result.table for name, result in results.items()}
    for path in map(output.with_name, file_names):
        write_table(
            path, tables.get(path.stem, pd.DataFrame(columns=OPTIONAL_TABLE_COLUMNS[path.stem]))
        )
    metadata = {**metadata, "text_columns": list_text_columns(ranking.table)}
    write_json(output.with_suffix(".json"), {**ranking.build_metadata(), **metadata}, indent=1)
    write_workbook(
        output.with_suffix(".xlsx"),
        [(name.replace("_", " "), result.table) for name, result in results.items()],
        [finding for result in results.values() for finding in result.findings],
    )
    write_table(output, ranking.table)
