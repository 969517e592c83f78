"""What the trial's tables say of a list's lines: their years, `line_info`, and `entries`."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gxeflow.config.ranking import ListConfig
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Mask, Trial
from gxeflow.trial.tables import LineTable

YEAR_COLUMNS = ["first_year", "last_year"]
# A heading of `line_info` that matches this could be taken for a result, and gets `INFO_PREFIX`.
RESULT_HEADING = re.compile(
    r"(genomic|sd|rank|vs|target|location|unchecked)_.*|line|rank|genomic|sd|reliability|chance_top"
    r"|status|records|secondary|call_rate|far_from_training|instability|culled|overstated"
    r"|parent[12]|sca|usefulness|(first|last)_year|relationship_source|lower|upper|high_pressure"
)
INFO_PREFIX = "info_"
ENTRY_CODES = ("entries_defined", "top_lines_retired")  # the findings of `describe_entries`


def list_entries(trial: Trial, settings: ListConfig) -> list[str]:
    """The trial's lines that match every column of `settings.entries`, and the checks."""
    return [
        *np.array(trial.lines)[_match_entries(trial, settings)].tolist(),
        *_list_checks(trial, settings),
    ]


def list_reference_lines(trial: Trial, settings: ListConfig) -> list[str]:
    """The lines on whose mean an index is centred: all, or else the entries without the checks."""
    names = np.array(trial.lines)[_match_entries(trial, settings)].tolist()
    checks = set(_list_checks(trial, settings) if settings.entries else ())
    return [name for name in names if name not in checks] or names


def select_tested_lines(table: pd.DataFrame, trial: Trial, settings: ListConfig) -> pd.DataFrame:
    """The rows of a list that have records, and are among `list_reference_lines`."""
    table = table[table["records"] > 0]
    if not settings.entries:
        return table
    return table[table["line"].isin(list_reference_lines(trial, settings))]


def _list_checks(trial: Trial, settings: ListConfig) -> list[str]:
    """The checks that the config names, and those that the data set's files mark."""
    marked = np.array(trial.lines)[trial.line_table.is_check].tolist() if trial.line_table else []
    return [*settings.checks, *marked]


def _match_entries(trial: Trial, settings: ListConfig) -> Mask:
    is_entry = np.ones(len(trial.lines), dtype=bool)
    for column, values in settings.entries.items():
        is_entry &= trial.match_lines(column, values)
    if not is_entry.any():
        raise GxeflowError(
            f"no line matches every column of 'ranking.entries': {settings.entries}."
        )
    return is_entry


def insert_line_attributes(ranking: pd.DataFrame, trial: Trial) -> pd.DataFrame:
    """Insert after `records` the lines' first and last years, if known, and their `line_info`.

    A line that the data set's files mark as a check gets that status.
    """
    if (lines := trial.line_table) is None:
        return ranking
    is_check = ranking["line"].isin(np.array(trial.lines)[lines.is_check])
    ranking = ranking.assign(status=ranking["status"].mask(is_check, "check"))
    names, position = ranking["line"], ranking.columns.tolist().index("records") + 1
    table = pd.DataFrame(index=list(trial.lines))
    if not np.isnan(lines.first_years).all():
        table[YEAR_COLUMNS] = np.column_stack([lines.first_years, lines.last_years])
    table = table.reindex(names).set_index(names.index).astype("Int64")
    for heading, labels in _look_up_line_info(trial.lines, lines, names).items():
        name = INFO_PREFIX * bool(RESULT_HEADING.fullmatch(str(heading))) + str(heading)
        table[name] = _convert_numbers(labels)
    return pd.concat([ranking.iloc[:, :position], table, ranking.iloc[:, position:]], axis=1)


def _look_up_line_info(
    trial_lines: Sequence[str], lines: LineTable, names: pd.Series
) -> pd.DataFrame:
    """The rows of `line_info` for `names`, as text; blank for a line that it lacks."""
    tables = [pd.DataFrame(dict(lines.attributes), list(trial_lines), dtype=object)]
    if other_lines := lines.other_lines:
        tables.append(pd.DataFrame(dict(other_lines.attributes), other_lines.names, dtype=object))
    return pd.concat(tables).reindex(names, fill_value="").set_index(names.index)


def _convert_numbers(labels: pd.Series) -> pd.Series:
    """Return `labels` as numbers if all are, and none is a code with leading zeros."""
    is_number = labels.str.fullmatch(r"(-?(0|[1-9]\d{0,9})(\.\d+)?)?")
    return pd.to_numeric(labels) if is_number.all() and labels.any() else labels


def describe_entries(
    trial: Trial, ranking: pd.DataFrame, settings: ListConfig, with_trial: bool
) -> Iterator[Finding]:
    """State the `entries`, or else name the top lines that have left the trials."""
    if not with_trial:
        return
    if settings.entries:
        yield make_finding("entries_defined", entries=settings.entries)
    elif "last_year" in ranking and trial.line_table:
        last_year = int(np.nanmax(trial.line_table.last_years))
        top = ranking[ranking["rank"].le(settings.top).fillna(False)]
        is_retired = top["last_year"].lt(last_year).fillna(False) & (top["status"] != "check")
        if is_retired.any():
            lines = top["line"][is_retired].tolist()
            yield make_finding(
                "top_lines_retired",
                lines=lines,
                line_count=len(lines),
                top=len(top),
                year=last_year,
            )
