"""Reads `aliases`, and infers which column of an alias table holds the proper names."""

import re
from collections.abc import Sequence

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry
from gxeflow.data.spellings import Aliases
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.text import clean_name
from gxeflow.errors import GxeflowError, format_examples

MIN_MARGIN = 0.3


def read_aliases(dataset: DatasetConfig, phenotypes: Sequence[Columns]) -> Aliases:
    mappings = (item for item in dataset.aliases if isinstance(item, dict))
    configured_names = {alias: name for mapping in mappings for alias, name in mapping.items()}
    pairs = [tuple(map(clean_name, pair)) for pair in configured_names.items()]
    source = "`aliases`"
    for table in (open_table(item) for item in dataset.aliases if isinstance(item, FileEntry)):
        pairs, source = pairs + _read_pairs(Columns.from_table(table), phenotypes), table.source
    proper_names: dict[str, str] = {}
    for alias, name in pairs:
        if proper_names.setdefault(alias, name) != name:
            raise GxeflowError(
                f"{source}: {alias!r} stands for both {proper_names[alias]!r} and {name!r}. "
                "Put the other spelling first, and the proper name second."
            )
    names = {alias: _resolve_alias_chain(alias, proper_names, source) for alias in proper_names}
    return Aliases(names, "auto" in dataset.aliases)


def _read_pairs(columns: Columns, phenotypes: Sequence[Columns]) -> list[tuple[str, ...]]:
    """Return (alias, proper name) pairs.

    The column of proper names is identified by its heading, by repeated values, or by names with
    the same pattern as the phenotypes' other names. With two columns and no evidence, it is the
    second.
    """
    table, indices = columns.table, range(len(columns.table.header))
    cells = [[table.header[i], *columns.get_labels(i).by_row] for i in indices]
    names = [[name for name in column[1:] if name] or [""] for column in cells]
    known_names = {
        name
        for file in phenotypes
        for i in range(len(file.table.header))
        if not file.is_numeric_column(i)
        for name in file.get_labels(i).names
    }
    shapes = set(map(_get_shape, known_names.difference(*cells)))
    known_fractions = [np.mean([name in known_names for name in column]) for column in names]
    shape_fractions = [np.mean([_get_shape(name) in shapes for name in column]) for column in names]
    heading_scores = [_score_heading(heading) for heading in table.header]

    candidates = list(indices)
    if len(candidates) > 2:
        heading_scores = [
            -1 if headings.has_word(table.header[i], ["sample"]) else heading_scores[i]
            for i in indices
        ]
        relevance = [
            abs(heading_scores[i]) + 2 * known_fractions[i] + shape_fractions[i] for i in indices
        ]
        candidates = [i for i in indices if relevance[i] > MIN_MARGIN]
    scores = {
        i: 2 * heading_scores[i] + shape_fractions[i] - len(set(names[i])) / len(names[i])
        for i in candidates
    }
    ranked = sorted(scores, key=lambda i: -scores[i])
    is_clear = len(ranked) > 1 and scores[ranked[0]] - scores[ranked[1]] >= MIN_MARGIN
    if not is_clear and len(candidates) != 2:
        raise GxeflowError(
            f"{table.source}: which of the columns {format_examples(table.header)} hold the "
            "names? Head them `other` and `proper`."
        )
    proper_column = ranked[0] if is_clear else candidates[1]
    alias_columns = [i for i in candidates if i != proper_column]
    alias_columns = [
        i for i in alias_columns if heading_scores[i] < 0 or known_fractions[i]
    ] or alias_columns
    # The first row may be a header or a pair; as a pair, a header matches nothing.
    pairs = (
        pair for i in alias_columns for pair in zip(cells[i], cells[proper_column], strict=True)
    )
    return [pair for pair in pairs if all(pair)]


def _score_heading(heading: str) -> float:
    """Positive for a column of proper names, and negative for one of other spellings."""
    if headings.has_word(heading, headings.CANONICAL_NAME_WORDS):
        return 1
    if headings.has_word(heading, headings.ALIAS_WORDS):
        return -1
    return 0.1 * headings.has_word(heading, headings.LINE)


def _get_shape(name: str) -> str:
    """Return the pattern of `name`: `L-012` and `M-7` both give `A-9`."""
    return re.sub(r"\d+", "9", re.sub("[A-Z]+", "A", re.sub(r"[^\W\dA-Z_]+", "a", name)))


def _resolve_alias_chain(name: str, proper_names: dict[str, str], source: str) -> str:
    visited = [name]
    while proper_names.get(name, name) != name:
        if (name := proper_names[name]) in visited:
            raise GxeflowError(
                f"{source}: {format_examples(visited)} stand for each other. Remove one direction."
            )
        visited.append(name)
    return name
