"""The JSON from which the page's script ranks, filters and compares a data set's lines."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from gxeflow.config.names import make_natural_sort_key
from gxeflow.config.ranking import ListConfig
from gxeflow.report.lists import choose_decimal_count, format_heading, list_hidden_locations
from gxeflow.report.scripts import compress_to_base64
from gxeflow.selection.entries import RESULT_HEADING, select_tested_lines
from gxeflow.selection.limit_findings import UNCHECKED_PREFIX
from gxeflow.selection.limits import find_uninformed_lines
from gxeflow.selection.pressure import PRESSURE_COLUMN
from gxeflow.selection.result import TableResult
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.trial import Trial
from gxeflow.trial.parentage import UNKNOWN, PedigreeTable

type Json = dict[str, Any]

# The limit on a data set's values by environment, and on its records. Lower ranks are cut first.
MAX_DETAIL_COUNT = 400_000
MAX_MARKED_CHECK_COUNT = 30  # of the checks that only the files mark, those with most records
MARK_COLUMNS = ["decision", "parent", "comment"]  # as in marks.js
# The script computes these, since they depend on the weights and limits.
COMPUTED_COLUMNS = re.compile(rf"line|rank|culled|call_rate|(rank_|vs_|{UNCHECKED_PREFIX}).*", re.S)
# An index sums these. They and `PRESSURE_COLUMN` keep the digits that decide ranks and culling.
INDEXED_COLUMNS = re.compile(r"genomic|(target|location)_.*", re.S)
MINOR_COLUMNS = re.compile(r"instability|relationship_source|sd_(?!season$).*", re.S)
INDEX_ERROR_COLUMNS = ["sd", "reliability", "chance_top", "sd_season"]


def encode_list_data(result: SelectionResult, trial: Trial) -> str:
    """Return what `parseStudy` in ranking.js reads, compressed."""
    settings = result.config.ranking
    trial = replace(trial.all_lines or trial, name=trial.name, parentage=trial.parentage)
    traits = sorted(result.trait_lists, key=lambda trait: trait != result.config.leading_trait)
    tables = [result.selection, *(result.rankings[trait] for trait in traits)]
    lines = pd.Index(pd.concat([table["line"] for table in tables]).unique())
    check_table = tables[1].query("status == 'check'").nlargest(MAX_MARKED_CHECK_COUNT, "records")
    checks = list(settings.checks) or check_table["line"].tolist()
    trait_data = [
        _serialise_trait(trait, result.trait_lists[trait], lines, checks, trial, settings)
        for trait in traits
    ]
    _share_equal_columns(trait_data)
    index_table = result.leading_list.table.set_index("line").reindex(lines)
    index_table = index_table.filter(INDEX_ERROR_COLUMNS if settings.index else [])
    identity = json.dumps([trial.name, trial.lines, trial.environments])
    data = {
        "name": trial.name,
        "storageKey": f"gxeflow marks {hashlib.sha256(identity.encode()).hexdigest()[:16]}",
        "criteria": {
            "trait": result.config.leading_trait,
            "index": sorted(settings.index.items()),
            "lower_is_better": [trait for trait in traits if trait in settings.lower_is_better],
            "limits": sorted(settings.limits.items()),
        },
        "topCount": settings.top,
        "checks": list(settings.checks),
        "checkRows": [int(row) for row in lines.get_indexer(checks) if row >= 0],
        "lines": lines.tolist(),
        "pedigrees": _format_pedigrees(trial, lines),
        "statuses": sorted({status for table in tables for status in table["status"].unique()}),
        "infoKeys": [key for key in tables[1] if not RESULT_HEADING.fullmatch(key)],
        "marks": _list_marks(trial),
        "hasJointErrors": any(
            finding.code == "auxiliary_traits_used" and set(finding.values["traits"]) & set(traits)
            for trait_list in result.trait_lists.values()
            for finding in trait_list.findings
        ),
        "traits": trait_data,
        "indexColumns": [
            _serialise_column(values, "index", "main")
            for _, values in index_table.dropna(axis=1, how="all").items()
        ],
    }
    return compress_to_base64(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())


def _serialise_trait(
    trait: str,
    trait_list: TableResult,
    lines: pd.Index,
    checks: list[str],
    trial: Trial,
    settings: ListConfig,
) -> Json:
    ranking = trait_list.table
    tested = select_tested_lines(ranking, trial, settings)
    table = ranking.drop_duplicates("line").set_index("line")
    is_uninformed = find_uninformed_lines(table, table["relationship_source"] != "none")
    first_line = table.iloc[0]
    check_values = {
        name: first_line["genomic"] - first_line[f"vs_{name}"]
        if name in settings.checks
        else table["genomic"].get(name, np.nan)
        for name in checks
    }
    table = table.drop(columns=list(filter(COMPUTED_COLUMNS.fullmatch, table))).reindex(lines)
    environment_columns = [*list_hidden_locations(table), *table.filter(regex="^genomic_")]
    max_count = MAX_DETAIL_COUNT // len(trial.traits)
    estimate_row_count = max_count // max(len(environment_columns), 1)
    columns = []
    for name, values in table.items():
        if name in environment_columns:
            column = _serialise_column(values.iloc[:estimate_row_count], trait, "environment")
        elif name in ("genomic", "status") or (values.notna() & (values != "")).any():
            is_minor = MINOR_COLUMNS.fullmatch(name) or (values.dtype == bool and not values.any())
            column = _serialise_column(values, trait, "more" if is_minor else "main")
        else:
            continue
        if INDEXED_COLUMNS.fullmatch(name):
            column["testedMean"] = _convert_number(tested[name].mean())
        columns.append(column)
    details, record_row_count = _serialise_records(trial, trait, lines, checks, max_count)
    pressure_effect = (table.get(PRESSURE_COLUMN, table["genomic"]) - table["genomic"]).mean()
    return details | {
        "name": trait,
        "sd": _convert_number(trait_list.record_sd),
        "isHighWorse": bool(pressure_effect > 0),
        "checkValues": [(name, _convert_number(value)) for name, value in check_values.items()],
        "uninformedRows": np.flatnonzero(is_uninformed.reindex(lines, fill_value=True)).tolist(),
        "detailedRowCount": min(estimate_row_count, record_row_count),
        "columns": columns,
    }


def _serialise_column(values: pd.Series, value_name: str, group: str) -> Json:
    name = str(values.name)
    column: Json = {"key": name, "title": format_heading(name, value_name), "group": group}
    column["kind"] = {"boolean": "flag", "string": "text"}.get(infer_dtype(values), "number")
    if column["kind"] == "number":
        values = values.astype(float)
        column["decimalCount"] = choose_decimal_count(values)
        is_exact = name == PRESSURE_COLUMN or (group == "main" and INDEXED_COLUMNS.fullmatch(name))
        extra_digit_count = 9 if is_exact else 0 if group == "environment" else 2
        values = values.round(column["decimalCount"] + extra_digit_count)
    return column | {"values": values.astype(object).where(values.notna(), None).tolist()}


def _share_equal_columns(traits: list[Json]) -> None:
    """Drop the values of each column that equals the first trait's."""
    first_values = {column["key"]: column["values"] for column in traits[0]["columns"]}
    for column in (column for trait in traits[1:] for column in trait["columns"]):
        if column["values"] == first_values.get(column["key"]):
            del column["values"]
            column["isShared"] = True


def _serialise_records(
    trial: Trial, trait: str, lines: pd.Index, checks: list[str], max_count: int
) -> tuple[Json, int]:
    """Return the environments and records, and how many leading `lines` have all theirs."""
    means, table = trial.traits[trait].means, trial.environment_table
    years = table.year_labels if table else np.full(len(means), "")
    order = sorted(
        np.flatnonzero(trial.traits[trait].observed.any(axis=1)),
        key=lambda index: (years[index], make_natural_sort_key(trial.environments[index])),
    )
    trial_rows = pd.Index(trial.lines).get_indexer(lines)
    rows = np.flatnonzero(trial_rows >= 0)
    grid = means[order][:, trial_rows[rows]].T
    positions, environments = np.nonzero(~np.isnan(grid))
    values, rows = pd.Series(grid[positions, environments]), rows[positions]
    row_count = int(rows[max_count]) if len(rows) > max_count else len(lines)
    is_kept = (rows < row_count) | lines.isin(checks)[rows]
    return {
        "environments": [
            {"name": trial.environments[i], "year": str(years[i]), "mean": np.nanmean(means[i])}
            for i in order
        ],
        "records": {
            "rows": rows[is_kept].tolist(),
            "environments": environments[is_kept].tolist(),
            "values": values[is_kept].round(choose_decimal_count(values) + 1).tolist(),
        },
    }, row_count


def _list_marks(trial: Trial) -> list[tuple[str, ...]]:
    """Return the marks in `line_info`, also of lines outside the list, as rows of their CSV."""
    if not (table := trial.line_table) or not set(MARK_COLUMNS) <= set(table.attributes):
        return []
    parts = [(list(trial.lines), table.attributes)]
    if other_lines := table.other_lines:
        parts.append((other_lines.names.tolist(), other_lines.attributes))
    return [
        row
        for names, attributes in parts
        for row in zip(names, *(attributes[key].tolist() for key in MARK_COLUMNS), strict=True)
        if any(row[1:])
    ]


def _format_pedigrees(trial: Trial, lines: pd.Index) -> list[str]:
    """Return each line's cross, such as `A × (B × C)`; an empty list without a table of parents."""
    if not isinstance(pedigree := trial.parentage, PedigreeTable):
        return []

    def format_parent(index: int) -> str:
        return "?" if index == UNKNOWN else str(pedigree.names[index]) or f"({format_cross(index)})"

    def format_cross(index: int) -> str:
        parents = pedigree.first_parents[index], pedigree.second_parents[index]
        is_known = index != UNKNOWN and set(parents) != {UNKNOWN}
        return " × ".join(map(format_parent, parents)) if is_known else ""

    return list(map(format_cross, pedigree.find_indices(lines.tolist())))


def _convert_number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
