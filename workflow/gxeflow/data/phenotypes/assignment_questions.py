"""The questions to ask if no assignment of lines and environments is clearly right."""

from gxeflow.data.phenotypes.column_evidence import (
    Assignment,
    ColumnEvidence,
    can_name_environments,
)
from gxeflow.data.tables import headings
from gxeflow.data.tables.structure import (
    MIN_BALANCE,
    combine_codes,
    count_levels,
    measure_balance,
)
from gxeflow.errors import GxeflowError
from gxeflow.findings.questions import Answer, ask

MIN_CROSSING_RATIO = 1.3  # distinct pairs per distinct name of either parent


def require_rows_of_lines(evidence: ColumnEvidence) -> None:
    matching_count = sum(name in evidence.genotyped for name in evidence.table.header)
    if not evidence.best_match_count and matching_count > max(len(evidence.table.header) / 2, 3):
        raise GxeflowError(
            f"{evidence.table.source}: its columns are named after lines, but each line needs a "
            "row. Transpose the table; in Excel, paste it transposed."
        )


def ask_about_parents(evidence: ColumnEvidence, best: Assignment) -> None:
    """A second column of lines that is crossed with the first makes the rows hybrids."""

    def is_genotyped(column: int) -> bool:
        labels = evidence.columns.get_labels(column)
        is_code = all(name.isdigit() and len(name) < 3 for name in labels.names)
        return not is_code and bool(labels.is_in(evidence.genotyped).mean() > 0.7)

    lines = evidence.get_codes(best.line)
    for other in evidence.candidates:
        is_parent = evidence.has_word(other, headings.PARENT_WORDS)
        if other in (best.line, *best.environment) or not (
            is_parent or (evidence.count_matches(other) and is_genotyped(other))
        ):
            continue
        counts = count_levels(lines), count_levels(evidence.get_codes(other))
        if count_levels(lines, evidence.get_codes(other)) <= MIN_CROSSING_RATIO * max(counts):
            continue
        pair = [evidence.table.header[i] for i in sorted([best.line, other])]
        is_testcross = evidence.genotyped and not is_genotyped(other)
        environment = [
            evidence.table.header[i] for i in (*best.environment, *best.alternatives, other)
        ]
        line = evidence.table.header[best.line]
        answers: list[Answer] = [{"columns": {"parents": pair}}]
        if is_testcross:
            answers.append({"columns": {"line": line, "environment": environment}})
        answers.append({"columns": {"line": line, "ignore": _add_ignored(evidence, other)}})
        raise ask(
            "rows_are_testcrosses" if is_testcross else "rows_are_hybrids",
            answers,
            source=evidence.table.source,
            parents=pair,
            tester=evidence.table.header[other],
        )


def ask_about_families(evidence: ColumnEvidence, best: Assignment) -> None:
    """A line has one family, so lines that have several are numbered anew in each."""
    lines = evidence.get_codes(best.line)
    for other in evidence.candidates if not evidence.best_match_count else ():
        is_family = evidence.has_word(
            other, headings.FAMILY_WORDS - headings.PARENT_WORDS - {"entry"}
        )
        if not is_family or other in (best.line, *best.environment):
            continue
        counts = count_levels(lines), count_levels(evidence.get_codes(other))
        if count_levels(lines, evidence.get_codes(other)) > MIN_CROSSING_RATIO * max(counts):
            family, line = evidence.table.header[other], evidence.table.header[best.line]
            raise ask(
                "lines_repeat_in_families",
                [
                    {"columns": {"line": [family, line]}},
                    {"columns": {"line": line, "ignore": _add_ignored(evidence, other)}},
                ],
                source=evidence.table.source,
                line=line,
                family=family,
            )


def _list_name_parts(evidence: ColumnEvidence, best: Assignment) -> list[int]:
    """Columns within whose levels the lines' numbers may start again."""
    if evidence.is_text(best.line) or evidence.best_match_count:
        return []
    others = set(evidence.candidates) - {best.line, *best.environment}
    cells = combine_codes(*map(evidence.get_codes, [best.line, *best.environment]))
    return [
        i
        for i in sorted(others)
        if not evidence.is_descriptive(i)
        and measure_balance(cells, evidence.get_codes(i)) >= MIN_BALANCE
    ]


def ask_about_lines(
    evidence: ColumnEvidence, best: Assignment, alternatives: list[int]
) -> GxeflowError:
    header, candidates = evidence.table.header, list(dict.fromkeys([best.line, *alternatives]))[:4]
    descriptions: list[str] = []
    answers: list[Answer] = []
    for i in candidates:
        names = evidence.columns.get_labels(i).names
        genotyped_count = sum(name in evidence.genotyped for name in names)
        matches = f", {genotyped_count:,} of them genotyped" * bool(evidence.genotyped)
        descriptions.append(f"{header[i]!r} has {len(names):,} names such as {names[0]!r}{matches}")
        is_possible = genotyped_count if evidence.genotyped else evidence.score_heading(i) >= 0
        if header[i] and is_possible and len(names) > 2:
            answers.append({"columns": {"line": header[i]}})
    for other in _list_name_parts(evidence, best):
        answers.insert(0, {"columns": {"line": [header[other], header[best.line]]}})
    return ask(
        "line_column_unclear",
        answers,
        source=evidence.table.source,
        evidence="; ".join(descriptions),
    )


def ask_about_environments(evidence: ColumnEvidence, best: Assignment) -> GxeflowError:
    candidates = sorted([*best.environment, *best.alternatives])
    complete = [i for i in candidates if can_name_environments(evidence.columns, i)]
    names = [evidence.table.header[i] for i in complete]
    choices = [names, *([name] for name in names)] if len(names) > 1 else [names] * len(names)
    answers: list[Answer] = [{"columns": {"environment": choice}} for choice in choices]
    if not (evidence.is_text(best.line) or evidence.best_match_count) and len(names) > 1:
        for i in set(evidence.table.find(headings.FIELD)) & set(complete):
            line = [evidence.table.header[i], evidence.table.header[best.line]]
            others = [name for name in names if name != line[0]]
            answers.append({"columns": {"line": line, "environment": others}})
    return ask(
        "environment_column_unclear",
        answers,
        source=evidence.table.source,
        candidates=[evidence.table.header[i] for i in candidates],
    )


def _add_ignored(evidence: ColumnEvidence, column: int) -> list[str]:
    return [*evidence.configured.ignore, evidence.table.header[column]]
