"""Parses each row's parents, matches the names to the trial's, and merges a line's rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from gxeflow.data.pedigrees.purdy import (
    Ancestry,
    PurdyError,
    PurdyParser,
    format_ancestry,
    list_ancestry_names,
    rename_ancestry,
)
from gxeflow.data.pedigrees.roles import PedigreeRoles, is_unknown_code
from gxeflow.data.spellings import (
    Aliases,
    ask_about_spellings,
    find_misspellings,
    find_spelling_variants,
    normalise_name,
)
from gxeflow.data.tables.columns import Columns
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import ask

type ParentPair = tuple[Ancestry, Ancestry]

NO_PARENTS: ParentPair = "", ""


class Record(NamedTuple):
    line: str
    parents: ParentPair
    location: str  # the file and row, for messages


def read_parent_pairs(
    tables: Sequence[tuple[Columns, PedigreeRoles]],
    known_lines: Collection[str],
    aliases: Aliases,
    asks_about_misspellings: bool = True,
) -> tuple[dict[str, ParentPair], list[Finding]]:
    """Return the parents of each line that has a row, under the names of `known_lines`."""
    known_lines = set(known_lines)
    known_names = {*known_lines, *aliases.names}
    for columns, roles in tables:
        known_names.update(columns.join_labels([roles.line]).names)
    findings: list[Finding] = []
    records = [
        record
        for columns, roles in tables
        for record in _iterate_records(columns, roles, known_names, findings)
    ]
    source = tables[0][0].table.source
    proper_names = _match_names(records, known_lines, aliases, source)
    findings += [
        make_finding("pedigree_line_renamed", name=name, proper_name=proper_name)
        for name, proper_name in proper_names.items()
    ]

    def get_proper_name(name: str) -> str:
        is_unknown = is_unknown_code(name) and (name == "0" or name not in known_lines)
        return "" if is_unknown else proper_names.get(name, name)

    record_by_line: dict[str, Record] = {}
    for name, parents, location in records:
        line = proper_names.get(name, name)
        first, second = (rename_ancestry(parent, get_proper_name) for parent in parents)
        # A line that is both of its own parents is maintained by selfing: no parent is known.
        record = Record(line, NO_PARENTS if first == second == line else (first, second), location)
        record_by_line[line] = _merge_records(record_by_line.get(line, record), record)
    parents_by_line = {line: record.parents for line, record in record_by_line.items()}
    if asks_about_misspellings:
        _check_misspellings(parents_by_line, known_lines, aliases, source)
    return parents_by_line, findings


def _check_misspellings(
    parents_by_line: dict[str, ParentPair], known_lines: set[str], aliases: Aliases, source: str
) -> None:
    """Ask about the names outside `known_lines` that nearly match one of them."""
    names = {name for row in parents_by_line.items() for name in list_ancestry_names(row)}
    unmatched = sorted(names.difference(known_lines, aliases.names.values(), [""]))

    def may_be_one_line(*pair: str) -> bool:
        """Whether the two have no conflicting rows, and neither is the other's parent."""
        parentages = {parents_by_line.get(name, NO_PARENTS) for name in pair} - {NO_PARENTS}
        parents = {name for parentage in parentages for name in list_ancestry_names(parentage)}
        return len(set(map(format_ancestry, parentages))) < 2 and parents.isdisjoint(pair)

    near_matches = find_misspellings(unmatched, sorted(known_lines))
    if pairs := {n: proper for n, proper in near_matches.items() if may_be_one_line(n, proper)}:
        raise ask(
            "pedigree_names_nearly_match",
            [{"aliases": pairs}, {"aliases": {name: name for name in pairs}}],
            source=source,
            names=list(pairs),
            trial_names=list(pairs.values()),
        )


def _iterate_records(
    columns: Columns, roles: PedigreeRoles, known_names: set[str], findings: list[Finding]
) -> Iterator[Record]:
    """Yield a record per distinct row. Append to `findings` each string that cannot be parsed."""
    blanks = [""] * len(columns)
    line_cells, first_cells, second_cells, purdy_cells = (
        blanks if i is None else columns.join_labels([i]).by_row.tolist()
        for i in (roles.line, *[*roles.parents, None, None][:2], roles.purdy)
    )
    row_by_cells: dict[tuple[str, ...], int] = {}
    rows = zip(line_cells, first_cells, second_cells, purdy_cells, strict=True)
    for cells, row_number in zip(rows, columns.row_numbers.tolist(), strict=True):
        row_by_cells.setdefault(cells, row_number)
    for (line, first, second, text), row_number in row_by_cells.items():
        if is_unknown_code(line) and (line not in known_names or not line):
            continue
        parents: ParentPair = _parse_parent(first, known_names), _parse_parent(second, known_names)
        if is_unknown_code(first) and is_unknown_code(second) and not is_unknown_code(text):
            try:
                ancestry = PurdyParser(known_names, line).parse_ancestry(text)
            except PurdyError:
                findings.append(make_finding("purdy_string_is_ambiguous", name=line, text=text))
                ancestry = ""
            if not isinstance(ancestry, str):
                parents = ancestry
            elif ancestry in known_names:  # a selection from that line; other text is a remark
                parents = ancestry, ancestry
        yield Record(line, parents, f"{columns.table.source}, row {row_number}")


def _parse_parent(name: str, known_names: set[str]) -> Ancestry:
    """Return `name`, or the cross that it spells if all its parts are `known_names`."""
    if name in known_names or is_unknown_code(name):
        return name
    try:
        ancestry = PurdyParser(known_names).parse_ancestry(name)
    except PurdyError:
        return name
    return ancestry if known_names.issuperset(list_ancestry_names(ancestry)) else name


def _match_names(
    records: list[Record], known_lines: set[str], aliases: Aliases, source: str
) -> dict[str, str]:
    """Map each alias and spelling variant in `records` to its proper name, or ask about them."""
    counts = Counter(name for r in records for name in list_ancestry_names((r.line, r.parents)))
    aliased = {
        name: proper
        for name, proper in aliases.names.items()
        if name in counts and (name not in known_lines or proper in known_lines)
    }
    names = {aliased.get(name, name) for name in counts if not is_unknown_code(name)}
    unmatched = names.difference(known_lines, aliases.names.values())
    absent_lines = known_lines - names
    variants = find_spelling_variants(unmatched, absent_lines) if absent_lines else {}
    # Two spellings whose rows give different parents are two lines.
    parents_by_line = {r.line: r.parents for r in records if not _has_no_parents(r.parents)}
    proper_by_key = {normalise_name(name): name for name in sorted(names - unmatched)}
    for name in sorted(
        unmatched - variants.keys(), key=lambda n: (n not in parents_by_line, -counts[n], n)
    ):
        if (proper := proper_by_key.setdefault(normalise_name(name), name)) == name:
            continue
        parentages = {
            format_ancestry(parents_by_line[n]) for n in {name, proper} & parents_by_line.keys()
        }
        if len(parentages) < 2:
            variants[name] = proper
    if variants and not aliases.automatic:
        raise ask_about_spellings(variants, "lines", f"{source} and the trial")
    return {name: proper for name, proper in (variants | aliased).items() if name != proper}


def _has_no_parents(parents: ParentPair) -> bool:
    return all(map(is_unknown_code, list_ancestry_names(parents)))


def _merge_records(first: Record, second: Record) -> Record:
    """Return the more complete of one line's records, which must agree."""
    if first.parents == second.parents:
        return first
    first_parents, second_parents = (
        Counter(map(format_ancestry, filter(None, record.parents))) for record in (first, second)
    )
    if second_parents <= first_parents:
        return first
    if first_parents <= second_parents:
        return second
    raise GxeflowError(
        f"the line {first.line!r} has two parentages: {format_ancestry(first.parents)} in "
        f"{first.location}, and {format_ancestry(second.parents)} in {second.location}. Correct "
        "the wrong row, or give two lines two names."
    )
