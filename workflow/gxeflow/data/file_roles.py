"""Infers from each file's contents which data set key it belongs under."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import open_matrix
from gxeflow.data.genotypes.markers import Calls
from gxeflow.data.tables import headings, rfiles
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.numbers import is_numeric_cell
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.structure import are_numbers
from gxeflow.data.tables.text import normalise_heading
from gxeflow.errors import GxeflowError, format_examples

GENOTYPE_SUFFIX = re.compile(r"\.(vcf|bcf|bed|bim|fam|traw|raw|hmp)(\.|$)", re.IGNORECASE)
MIN_MATRIX_WIDTH, SAMPLED_ROW_COUNT = 20, 100
MAX_CALL_VALUES = 20
MIN_DISTINCT_CROSS_FRACTION = 0.8  # of the rows of a table of hybrids
MAP_WORDS = {"chromosome", "chrom", "chr", "linkage", "lg"}


def assign_files(paths: list[Path]) -> tuple[dict[str, str | list[str]], list[Path]]:
    """Return the data set's keys, and the paths whose role is unclear."""
    files: dict[str, list[Path]] = {}
    tables: dict[Path, Columns] = {}
    for path in paths:
        if path.suffix.lower() in (".bim", ".fam"):
            path = path.with_suffix(".bed")
        if not (role := _find_matrix_role(path)):
            tables[path] = Columns.from_table(open_table(FileEntry(str(path))))
        elif path not in files.setdefault(role, []):
            files[role].append(path)
    for path in [path for path, table in tables.items() if _is_map(table)]:
        files.setdefault("map", []).append(path)
        del tables[path]
    if not (
        measurement_paths := [path for path, table in tables.items() if _count_measurements(table)]
    ):
        raise GxeflowError(f"none of {format_examples(paths)} is a table of phenotypes.")
    # Secondary traits often outnumber the ranked ones, so a yield column or the rows decide.
    main_path = max(
        measurement_paths, key=lambda path: (_has_yield(tables[path]), len(tables[path]))
    )
    phenotypes = tables.pop(main_path)
    files["phenotypes"] = [main_path]
    for path in [path for path in measurement_paths if path in tables]:
        if _has_same_traits(tables[path], phenotypes):
            files["phenotypes"].append(path)
            del tables[path]
    files["phenotypes"].sort()
    for path, table in tables.items():
        files.setdefault(_find_auxiliary_role(table, phenotypes), []).append(path)
    if "markers" in files and "kinship" in files:
        files.setdefault("", []).extend(files.pop("kinship"))
    if "markers" not in files:
        files.setdefault("", []).extend(files.pop("map", []))
    genotype_paths = files.get("markers", []) + files.get("kinship", [])
    for path in files.pop("parents", []):
        is_hybrids = _lists_hybrids(tables[path], phenotypes, genotype_paths)
        files.setdefault("parents" if is_hybrids else "pedigree", []).append(path)
    unclear = files.pop("", [])
    keys: dict[str, str | list[str]] = {}
    for role in sorted(files, key=lambda role: role != "phenotypes"):
        names = list(map(str, files[role]))
        is_list = role == "markers" and 1 < len(names) <= (2 if "parents" in files else len(names))
        is_list |= role == "phenotypes" and len(names) > 1
        keys[role] = names if is_list else names[0]
        unclear += [] if is_list else files[role][1:]
    return keys, unclear


def _find_matrix_role(path: Path) -> str:
    """Return `markers`, `kinship`, or "" for any other table. Reads only the first rows."""
    if GENOTYPE_SUFFIX.search(path.name):
        return "markers"
    if path.suffix.lower() in rfiles.SUFFIXES:
        frame = rfiles.read_object(path, None, "phenotypes")
        if frame.shape[1] > 50 * MIN_MATRIX_WIDTH:
            return "kinship" if abs(frame.shape[1] - len(frame)) <= 1 else "markers"
    table = open_table(FileEntry(str(path)))
    if len(table.header) < MIN_MATRIX_WIDTH:
        return ""
    rows = [cells for _, cells in islice(table.rows, SAMPLED_ROW_COUNT)]
    if {cells[0] for cells in rows} <= set(table.header):
        return "kinship"
    # Leading columns may describe the markers or the lines.
    cells = [cell for row in rows for cell in row[len(row) // 2 :][:1000] if cell]
    values, counts = np.unique(cells, return_counts=True)
    are_calls = np.sort(counts)[-MAX_CALL_VALUES:].sum() > 0.8 * len(cells) > 0
    are_small = all(
        len(value) < 4 or not is_numeric_cell(value) for value in values[counts > 0.05 * len(cells)]
    )
    has_roles = table.find([*headings.ENVIRONMENT, *headings.STUDY, *headings.ENVIRONMENT_FACTOR])
    return "markers" if are_calls and are_small and not has_roles else ""


def _is_map(table: Columns) -> bool:
    return any(headings.has_word(heading, MAP_WORDS) for heading in table.table.header)


def _count_measurements(table: Columns) -> int:
    indices = range(len(table.table.header))
    return sum(bool(table.sample(i)) and table.is_numeric_column(i) for i in indices)


def _has_yield(table: Columns) -> bool:
    words = (word for heading in table.table.header for word in headings.split_words(heading))
    return any(headings.TRAIT_WORDS.get(word) == "yield" for word in words)


def _has_same_traits(table: Columns, phenotypes: Columns) -> bool:
    """Whether `table` holds further records: it has the same headings, or a yield as well."""
    headers = [set(map(normalise_heading, t.table.header)) for t in (table, phenotypes)]
    return headers[0] == headers[1] or (_has_yield(table) and _has_yield(phenotypes))


def _list_name_sets(table: Columns) -> list[set[str]]:
    text_columns = (i for i in range(len(table.table.header)) if not table.is_numeric_column(i))
    return [
        set(table.get_labels(i).names) for i in text_columns if not are_numbers(table.get_labels(i))
    ]


def _lists_hybrids(table: Columns, phenotypes: Columns, genotype_paths: list[Path]) -> bool:
    """Whether a `table` of lines and two parents is of hybrids, as opposed to a pedigree.

    A hybrid is the only line of its cross, and has no genotypes of its own.
    """
    lines, header = max([set(), *_list_name_sets(phenotypes)], key=len), table.table.header
    labels = [table.get_labels(i) for i in range(len(header))]
    is_tested = max((column.is_in(lines) for column in labels), key=np.count_nonzero)
    first, second = (
        column.by_row[is_tested]
        for column, heading in zip(labels, header, strict=True)
        if headings.has_word(heading, headings.PARENT_WORDS)
    )
    crosses = [pair for pair in zip(first, second, strict=True) if all(pair)]
    if len(set(crosses)) < MIN_DISTINCT_CROSS_FRACTION * len(crosses):
        return False
    return 2 * len(lines & _list_genotyped_lines(genotype_paths)) < max(len(lines), 1)


def _list_genotyped_lines(paths: list[Path]) -> set[str]:
    """Return the line names in files of markers or a kinship, in either orientation."""
    names: set[str] = set()
    for path in paths:
        matrix = open_matrix(FileEntry(str(path)), "markers")
        if isinstance(matrix, Calls):
            names.update(matrix.lines)
        else:
            names.update(matrix.rows or (), matrix.columns or ())
    return names


def _find_auxiliary_role(table: Columns, phenotypes: Columns) -> str:
    """Infer the role from the names that `table` shares with `phenotypes`; "" if unclear."""
    header, name_sets = table.table.header, _list_name_sets(table)
    *coarser_name_sets, lines = sorted([set(), *_list_name_sets(phenotypes)], key=len)
    has_lines = any(names & lines for names in name_sets)
    parent_count = sum(headings.has_word(name, headings.PARENT_WORDS) for name in header)
    has_row_per_line = any(len(names) == len(table) for names in name_sets if names & lines)
    if parent_count == 2 and (has_row_per_line or len(table) <= 1.5 * len(lines)):
        return "parents"  # or a pedigree; see `_lists_hybrids`
    if not _count_measurements(table):
        is_aliases = any(headings.has_word(name, headings.ALIAS_WORDS) for name in header)
        # Two columns of aliases have about as many names each, unlike a line and its class.
        is_aliases |= len(header) == 2 and 2 * min(map(len, name_sets), default=0) > len(table)
        return "aliases" if is_aliases else "line_info" * has_lines
    if has_lines:
        return "line_info" if has_row_per_line else "secondary" * (len(table) > len(lines))
    has_environments = any(names & other for names in name_sets for other in coarser_name_sets)
    return "covariates" * has_environments
