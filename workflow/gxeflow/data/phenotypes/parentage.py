"""Finds each hybrid's two parents: in the phenotypes' columns, in a table, or in its name."""

import re
from collections.abc import Collection

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.phenotypes.design import fill_labels_down
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.numbers import is_missing
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings.questions import ask
from gxeflow.trial.hybrids import format_cross_name

Pairs = dict[str, tuple[str, str]]  # by hybrid
SEPARATOR = re.compile(r"\s*(?:[xX×*/:|_.-]|\s)\s*")
# These denote a cross even between names that no other file has.
EXPLICIT_SEPARATOR = re.compile(r"\s+[xX]\s+|\s*[×*/]\s*")
MIN_PARENT_MARGIN = 0.5
REMEDY = "Correct `columns: {parents: }`."


def get_parent_columns(columns: Columns, dataset: DatasetConfig) -> list[int]:
    return [columns.table.column(name, REMEDY) for name in dataset.columns.parents]


def add_hybrid_names(columns: Columns, dataset: DatasetConfig) -> Columns:
    """Add a line column to a table that names only the parents. Reciprocals share one name."""
    table, parents = columns.table, get_parent_columns(columns, dataset)
    for column in parents:
        single_group = Labels(np.zeros(len(columns), np.intp), [""])
        cells = columns.cells.copy()
        cells[:, column] = fill_labels_down(columns.get_labels(column), single_group).by_row
        columns = Columns(table, cells, columns.row_numbers, columns.decimal)
    line_columns = set(table.find(set(headings.LINE) - {"entry", "id"})) - set(parents)
    if not parents or line_columns or dataset.columns.line:
        return columns
    pairs = list(zip(*(columns.get_labels(i).by_row for i in parents), strict=True))
    canonical_pairs = {frozenset(pair): pair for pair in sorted(set(pairs), reverse=True)}
    names = [
        format_cross_name(*canonical_pairs[frozenset(pair)])
        if all(pair) and pair[0] != pair[1]
        else max(pair)
        for pair in pairs
    ]
    # A parent's column may be headed `line`, as in a line × tester design.
    heading = next(name for name in ("line", "hybrid", "genotype") if not table.find([name]))
    return columns.append_column(heading, names)


def read_parent_pairs(
    columns: Columns, line_column: int, parent_indices: list[int], known_pairs: Pairs
) -> Pairs:
    """Map each hybrid to its parents. A missing parent, as of a commercial check, is empty."""
    pairs = dict(known_pairs)
    rows = zip(*(columns.get_labels(i).by_row for i in (line_column, *parent_indices)), strict=True)
    for name, first, second in sorted(set(rows)):
        if is_missing(first) and is_missing(second):
            continue
        pair = ("" if is_missing(first) else first), ("" if is_missing(second) else second)
        if set(pairs.setdefault(name, pair)) != set(pair):
            raise GxeflowError(
                f"{columns.table.source}: the hybrid {name!r} has the parents "
                f"{format_examples(pair)}, but also {format_examples(pairs[name])}. Correct the "
                "wrong row."
            )
    return pairs


def read_parent_table(
    columns: Columns, hybrids: Collection[str], genotyped: Collection[str]
) -> tuple[Pairs, list[str]]:
    """Return the parent pairs and the two parent columns' headings.

    The hybrid column is the one that matches the most `hybrids`, and the parent columns are the two
    that best match `genotyped`.
    """
    table, indices = columns.table, range(len(columns.table.header))
    if len(indices) < 3:
        raise GxeflowError(f"{table.source} needs three columns: the hybrid and its two parents.")
    line_column = max(
        indices, key=lambda i: len(set(columns.get_labels(i).names).intersection(hybrids))
    )
    scores = {
        i: 2 * columns.get_labels(i).is_in(genotyped).mean()
        + headings.has_word(table.header[i], headings.PARENT_WORDS)
        for i in indices
        if i != line_column
    }
    first, second, *others = sorted(scores, key=lambda i: -scores[i])
    if others and scores[second] - scores[others[0]] < MIN_PARENT_MARGIN:
        raise GxeflowError(
            f"{table.source}: which two of the columns "
            f"{format_examples(table.header[i] for i in scores)} hold the parents? Keep those and "
            "the hybrid's, and delete the others."
        )
    parent_indices = sorted([first, second])
    return read_parent_pairs(columns, line_column, parent_indices, {}), [
        table.header[i] for i in parent_indices
    ]


def parse_parent_pairs(names: Collection[str], parents: Collection[str]) -> Pairs:
    """Parse the `names` that split into two `parents` in exactly one way, like `A x B` or `A/B`."""
    pairs, known_parents = {}, set(parents)
    for name in names:
        splits = {
            (name[: match.start()], name[match.end() :]) for match in SEPARATOR.finditer(name)
        }
        if len(valid_splits := [pair for pair in splits if known_parents.issuperset(pair)]) == 1:
            pairs[name] = valid_splits[0]
    return pairs


def merge_hybrid_names(names: list[str], pairs: Pairs, parents: Collection[str]) -> list[str]:
    """Return `names` with one proper name for each ordered pair of `parents`.

    Other pairs are skipped: they lack a parent, so several checks may share them.
    """
    parent_names = set(parents)
    pairs = {name: pair for name, pair in pairs.items() if parent_names.issuperset(pair)}
    name_by_pair: dict[tuple[str, str], str] = {}
    for name in sorted(
        set(names) & pairs.keys(), key=lambda n: (n != format_cross_name(*pairs[n]), n)
    ):
        name_by_pair.setdefault(pairs[name], name)
    return [name_by_pair[pairs[name]] if name in pairs else name for name in names]


def list_explicit_parents(names: Collection[str]) -> list[str]:
    """List both parts of each of `names` that has exactly one `EXPLICIT_SEPARATOR`."""
    splits = map(EXPLICIT_SEPARATOR.split, names)
    return [part for parts in splits if len(parts) == 2 for part in parts]


def list_name_parts(names: Collection[str]) -> list[str]:
    """List the substrings before and after each separator in `names`: the possible parents."""
    return [
        part
        for name in names
        for match in SEPARATOR.finditer(name)
        for part in (name[: match.start()], name[match.end() :])
    ]


def ask_if_names_are_hybrids(
    names: Collection[str], genotyped: Collection[str], source: str
) -> None:
    ungenotyped = sorted(set(names).difference(genotyped))
    if 2 * len(pairs := parse_parent_pairs(ungenotyped, genotyped)) > len(names):
        raise ask(
            "names_are_hybrids", [{"parents": "from_names"}], source=source, lines=list(pairs)[:3]
        )
