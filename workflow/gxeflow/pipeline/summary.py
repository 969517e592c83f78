"""What a run says at its end: the best lines, their accuracy, any warnings, and the paths."""

import csv
import json
from collections.abc import Callable, Collection, Iterator
from itertools import groupby, islice
from pathlib import Path

from gxeflow.config.names import unescape_formula
from gxeflow.findings import Finding
from gxeflow.findings.number_format import count_decimals
from gxeflow.findings.phrases import format_sites
from gxeflow.findings.rendering import render_notes_by_code
from gxeflow.findings.templates import LIST_WARNING_CODES
from gxeflow.findings.templates.accuracy import ACCURACY_CODES
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.layout import Key, get_figures_directory

BEST_LINE_COUNT, MAX_LIST_COUNT = 5, 5
MAX_WARNINGS = 4
CROSS_CODES = (
    "crosses_fewer_than_requested",
    "crosses_need_map",
    "parents_are_checks",
    "parents_unchecked",
)


def format_summary(plan: Plan, is_current: Callable[[str], bool]) -> str:
    """`is_current` tells whether a path holds a result of this config and these inputs."""
    lines = [
        line
        for name in list(plan.datasets)[:MAX_LIST_COUNT]
        if is_current(plan.get_path("selection", Key(name)))
        for line in _describe_best_lines(plan, name)
    ]
    if is_current(notes_path := plan.get_path("notes_table", Key())):
        lines += _read_data_notes(Path(notes_path))
    lines += [*_read_figure_warnings(plan), ""]
    lists = [*plan.list_paths("index_ranking"), *plan.list_paths("ranking")]
    paths_by_title = {
        "A ranked list": lists[:MAX_LIST_COUNT],
        "The workbook": plan.list_paths("selection_workbook"),
        "The report": plan.list_paths("report"),
    }
    for title, paths in paths_by_title.items():
        lines += [f"{title} is {Path(path).resolve()}" for path in paths if is_current(path)]
    if plan.rankings and not any(map(is_current, paths_by_title["The report"])):
        lines.append("A full run also measures the lists' accuracy, and writes the report.")
    return "\n".join(lines)


def _describe_best_lines(plan: Plan, dataset: str) -> Iterator[str]:
    keys, path = plan.rankings[dataset].list, Path(plan.get_path("selection", Key(dataset)))
    with path.open(encoding="utf-8", newline="") as file:
        eligible_rows = (r for r in csv.DictReader(file) if r["rank"] and not r.get("culled"))
        rows = list(islice(eligible_rows, BEST_LINE_COUNT))
    metadata = json.loads(path.with_suffix(".json").read_text())
    findings = [Finding(**fields) for fields in metadata["findings"]]
    findings.sort(
        key=lambda finding: finding.trait not in ("", plan.config.leading_traits[dataset])
    )
    value = "the index" if keys.index else plan.config.leading_traits[dataset]
    if rows:
        has_intervals = any(row.get("lower") for row in rows)
        margin = ", with 95% intervals" if has_intervals else ", ± one SD" * bool(rows[0]["sd"])
        yield f"\nThe best line{'s' * (len(rows) > 1)} of {dataset}, for {value}{margin}:"
        yield from format_line_rows(rows, keys.limits)
    else:
        yield f"\nNo line of {dataset} could be selected for {value}."
    if sites := next((f.values["sites"] for f in findings if f.code == "list_method"), None):
        yield f"  Values are {format_sites(sites)}."
    accuracies = render_notes_by_code(findings, *ACCURACY_CODES)
    gains = render_notes_by_code(findings, "genetic_gain")
    warnings = render_notes_by_code(findings, *LIST_WARNING_CODES)[:MAX_WARNINGS]
    warnings += render_notes_by_code(findings, "records_may_be_noise")[:MAX_WARNINGS]
    culled = render_notes_by_code(findings, "index_response", "entries_defined", "lines_culled")
    yield from (f"  {note}" for note in (*culled, *accuracies[:3], *gains[:3], *warnings))
    if plan_of_crosses := metadata.get("plan"):
        pairs = zip(plan_of_crosses["parent1"][:3], plan_of_crosses["parent2"], strict=False)
        subject = "only cross is" if len(plan_of_crosses["parent1"]) == 1 else "best crosses are"
        yield f"  The plan's {subject} {', '.join(map(' x '.join, pairs))}."
        cross_findings = [Finding(**fields) for fields in metadata["cross_findings"]]
        yield from (f"  {note}" for note in render_notes_by_code(cross_findings, *CROSS_CODES))


def format_line_rows(rows: list[dict[str, str]], limited_traits: Collection[str]) -> Iterator[str]:
    """Align `rows` of selection.csv. All values, SDs and intervals have the same decimal places."""
    decimal_count = max(
        count_decimals(max(abs(float(row["genomic"])) for row in rows), 3),
        count_decimals(max(float(row["sd"] or 0) for row in rows), 2),
    )

    def format_column(name: str) -> list[str]:
        cells = [f"{float(r[name]):z,.{decimal_count}f}" if r.get(name) else "" for r in rows]
        return [cell.rjust(max(map(len, cells))) for cell in cells]

    names = [unescape_formula(row["line"]) for row in rows]
    columns = map(format_column, ("genomic", "sd", "lower", "upper", "high_pressure"))
    for row, name, value, sd, lower, upper, pressure in zip(rows, names, *columns, strict=True):
        text = f"  {row['rank']:>2}  {name:<{max(map(len, names))}}  {value}"
        if row["sd"]:
            text += f"  ({lower} to {upper})" if row.get("lower") else f" ± {sd}"
            text += f"  reliability {float(row['reliability']):.2f}"
        if row.get("high_pressure"):
            text += f"  under high pressure {pressure}"
        text += "  check" * (row.get("status") == "check")
        yield text + "".join(
            f"  {trait} unchecked"
            for trait in limited_traits
            if row[f"unchecked_{trait}"] == "True"
        )


def _read_data_notes(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))[1:]
    for dataset, notes in groupby(rows, key=lambda row: unescape_formula(row[0])):
        yield f"\nNotes on the data of {dataset}:"
        yield from (f"  - {note}" for _, note in notes)


def _read_figure_warnings(plan: Plan) -> list[str]:
    records = (
        path
        for key in plan.list_trait_keys()
        if (path := Path(plan.output, get_figures_directory(key), "figures.json")).exists()
    )
    figures = (f for path in records for f in json.loads(path.read_text())["figures"])
    return [
        f"\n{text}".replace("this figure", "the figures")
        for text in {f["warning"] for f in figures}
        if text
    ]
