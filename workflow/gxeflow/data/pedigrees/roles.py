"""Infers whether a pedigree is a matrix, and else which columns hold lines and parents."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gxeflow.config.files import InMemoryTable
from gxeflow.config.pedigree import PedigreeFileEntry, PedigreeKeys
from gxeflow.data.pedigrees.purdy import OPERATOR
from gxeflow.data.spellings import Aliases, normalise_name
from gxeflow.data.tables import headings, rfiles
from gxeflow.data.tables.columns import DATE, Columns
from gxeflow.data.tables.numbers import is_missing, is_numeric_cell
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.text import Table, clean_name
from gxeflow.errors import GxeflowError, format_examples

UNKNOWN_CODES = {
    *("0", "0.0", "-9", "?", "??", "*", "--", "n.a.", "unknown", "unk", "unkn", "missing"),
    *("op", "open", "open pollinated", "desconocido", "desconhecido", "unbekannt", "inconnu"),
}
PARENT_WORDS = {
    *headings.PARENT_WORDS,
    *("parents", "par", "mom", "mum", "dad", "mat", "pat", "maternal", "paternal", "pollen"),
    *("pollinator", "pollinizer", "progenitor", "genitor", "parental", "hembra", "macho"),
    *("mae", "pai", "femea", "femelle", "elter", "elternteil", "moeder", "vader", "母本", "父本"),
}
PARENT_HEADINGS = ("p1", "p2", "seedparent", "femaleparent", "maleparent")
PURDY_WORDS = {"pedigree", "purdy", "parentage", "genealogia", "abstammung", "系谱"}
# A column with one of these words describes a parent, and does not name it.
DESCRIPTION_WORDS = {"type", "sex", "year", "origin", "group", "source", "grand", "count"}
OTHER_ROLE_WORDS = {
    *(*headings.TIME_WORDS, *headings.TRAIT_WORDS, *headings.NOTE_WORDS, *DESCRIPTION_WORDS),
    *("generation", "rep", "block", "plot", "family", "entry"),
}
MIN_MATRIX_WIDTH = 50
REMEDY = (
    "Name the columns, as in `pedigree: {file: FILE, line: name, parents: [female, male]}`, or "
    "with `purdy: COLUMN` for strings such as A/B//C."
)


class PedigreeRoles(NamedTuple):
    """Column indices. A Purdy string applies to the rows that have no parent."""

    line: int
    parents: list[int]
    purdy: int | None


def is_unknown_code(name: str) -> bool:
    return is_missing(name) or name.casefold() in UNKNOWN_CODES


def open_parent_table(entry: PedigreeFileEntry, known_lines: Collection[str]) -> Columns | None:
    """Return the cells of `entry`, or None if it holds relationships."""
    has_roles = bool(entry.headings or entry.line)
    if not has_roles and (entry.follow_phenotypes or _is_wide_square_frame(entry)):
        return None
    table = open_table(entry, "kinship")
    width, rows = len(table.header), table.rows
    sample = list(islice(rows, 3 if width >= MIN_MATRIX_WIDTH else width + 2))
    if not has_roles and _is_square_matrix(table, [cells for _, cells in sample]):
        return None
    columns = Columns.from_table(replace(table, chunks=[([], sample), ([], rows)]))
    if has_roles:
        return columns
    return None if _is_pair_list(columns) else _restore_first_rows(columns, known_lines)


def _is_wide_square_frame(entry: PedigreeFileEntry) -> bool:
    """Test a data frame's shape, since converting a large matrix to cells is expensive."""
    if isinstance(entry.file, InMemoryTable):
        frame = entry.file.frame
    elif (path := Path(entry.file)).suffix.lower() in rfiles.SUFFIXES:
        frame = rfiles.read_object(path, entry.object, "kinship", entry.answer_key)
    else:
        return False
    return len(frame) >= MIN_MATRIX_WIDTH and 0 <= len(frame.columns) - len(frame) <= 1


def _is_square_matrix(table: Table, rows: list[list[str]]) -> bool:
    """Whether the first `rows` are mostly numbers, and no more than a square matrix has."""
    cells = [cell for row in rows for cell in row[1:] if not is_missing(cell)]
    is_numeric = sum(is_numeric_cell(cell) for cell in cells) > 0.9 * len(cells)
    has_parents = bool(find_parent_headings(table)) and not any(
        row[0] in table.header for row in rows
    )
    return is_numeric and len(rows) < len(table.header) and not has_parents


def _is_pair_list(columns: Columns) -> bool:
    """Whether the rows are line, line and relationship, as opposed to three numeric IDs."""
    header = columns.table.header
    if len(header) != 3 + (not header[0]) or len(find_parent_headings(columns.table)) > 1:
        return False
    first, second = columns.get_labels(-3), columns.get_labels(-2)
    if not columns.sample(-1) or not columns.is_numeric_column(-1):
        return False
    is_diagonal = (first.by_row == second.by_row) & ~first.is_in(UNKNOWN_CODES)
    has_fractions = not all(name.removesuffix(".0").isdigit() for name in columns.sample(-1))
    is_symmetric = 2 * len(set(second.names).intersection(first.names)) > len(second.names)
    has_repeats = len(first.names) < len(columns)
    return is_symmetric and (bool(is_diagonal.any()) or (has_fractions and has_repeats))


def _restore_first_rows(columns: Columns, known_lines: Collection[str]) -> Columns:
    """In a file without a header, move the parsed header and the rows above it into the body."""
    table = columns.table
    names = {name for i in range(len(table.header)) for name in columns.get_labels(i).names}
    if not any(name in names or name in known_lines for name in filter(None, table.header)):
        return columns
    width = len(table.header)
    rows = [
        [*map(clean_name, row), *[""] * width][:width] for row in (*table.preamble, table.header)
    ]
    body = zip(columns.row_numbers.tolist(), columns.cells.tolist(), strict=True)
    header = [f"column {i + 1}" for i in range(width)]
    return Columns.from_table(
        replace(table, header=header, chunks=[([], enumerate(rows, start=1)), ([], body)])
    )


def find_parent_headings(table: Table) -> list[int]:
    return [
        i
        for i, heading in enumerate(table.header)
        if headings.has_word(heading, PARENT_WORDS) or i in table.find(PARENT_HEADINGS)
        if not headings.has_word(heading, DESCRIPTION_WORDS)
    ]


def assign_roles(
    columns: Columns, keys: PedigreeKeys, known_lines: Collection[str], aliases: Aliases
) -> PedigreeRoles:
    """Return the roles that `keys` state, and infer the others from headings and names."""
    table = columns.table
    parents = [table.column(heading, REMEDY) for heading in keys.parents]
    purdy = table.column(keys.purdy, REMEDY) if keys.purdy else None
    if not keys.headings:
        parents = find_parent_headings(table)
    others = [i for i in range(len(table.header)) if i not in (*parents, purdy)]
    if keys.line:
        line = table.column(keys.line, REMEDY)
    else:
        line = _find_line_column(columns, others, known_lines, aliases)
    if keys.headings:
        return PedigreeRoles(line, parents, purdy)
    others, parents = [i for i in others if i != line], [i for i in parents if i != line]
    purdy = _find_purdy_column(columns, others)
    if len(parents) < 2 and purdy is None:
        parents += _find_unlabelled_parents(columns, line, parents, others)
    if len(parents) > 2:
        # Of `female_id` and `female_name`, only one is in the same terms as the lines.
        lines = _list_names(columns, line)
        matching = [i for i in parents if _list_names(columns, i) & lines]
        if len(matching) != 2:
            raise GxeflowError(
                f"{table.source}: which two of {format_examples(table.header[i] for i in parents)} "
                f"hold the parents? {REMEDY}"
            )
        parents = matching
    if not parents and purdy is None:
        raise GxeflowError(
            f"{table.source} is no square matrix, and none of its columns "
            f"{format_examples(table.header)} evidently holds parents. {REMEDY}"
        )
    return PedigreeRoles(line, sorted(parents), purdy)


def _list_names(columns: Columns, index: int) -> set[str]:
    return {name for name in columns.join_labels([index]).names if not is_unknown_code(name)}


def _find_unlabelled_parents(
    columns: Columns, line: int, parents: list[int], others: list[int]
) -> list[int]:
    """Return those of `others` that share names with the lines, `parents` or each other."""
    header, lines = columns.table.header, columns.get_labels(line).by_row
    candidates = [
        i
        for i in others
        if header[i] and not headings.has_word(header[i], OTHER_ROLE_WORDS)
        if columns.is_numeric_column(line) or not columns.is_numeric_column(i)
        if (columns.get_labels(i).by_row == lines).mean() < 0.5
    ]
    if len(candidates) == 2 and len(header) == 3:
        return candidates
    names = {i: _list_names(columns, i) for i in (line, *parents, *candidates)}
    return [i for i in candidates if any(names[i] & names[k] for k in names if k != i)]


def _find_line_column(
    columns: Columns, indices: list[int], known_lines: Collection[str], aliases: Aliases
) -> int:
    """Return the column with the most `known_lines`; of equals, that with the most names."""
    if len(indices) == 1 and set(known_lines).intersection(columns.join_labels(indices).names):
        return indices[0]
    keys = set(map(normalise_name, known_lines))
    scores = {}
    for index in indices:
        names = columns.join_labels([index]).names
        match_count = len(keys & {normalise_name(aliases.names.get(n, n)) for n in names})
        is_line_heading = index in columns.table.find(headings.UNAMBIGUOUS_LINE)
        scores[index] = match_count * (1 + is_line_heading), len(names)
    if not scores or not max(scores.values())[0]:
        raise GxeflowError(
            f"{columns.table.source}: no column has names of the trial's lines, such as "
            f"{format_examples(known_lines, 3)}. Spell them the same, or pair the spellings under "
            "`aliases`."
        )
    return max(scores, key=scores.__getitem__)


def _find_purdy_column(columns: Columns, indices: list[int]) -> int | None:
    """Return the column with the highest fraction of crosses. A heading counts for one half."""
    scores = {}
    for index in indices:
        cells = [cell for cell in columns.sample(index) if not is_unknown_code(cell)]
        cross_count = sum(bool(OPERATOR.search(c)) and not DATE.match(c.strip()) for c in cells)
        has_heading = headings.has_word(columns.table.header[index], PURDY_WORDS)
        scores[index] = cross_count and cross_count / len(cells) + has_heading / 2
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] > 0.5 else None
