"""Identifies a file's treatment by the headings and levels of the other files' treatments."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from gxeflow.data.phenotypes.factor_columns import MAX_TREATMENT_COUNT, find_factor_columns
from gxeflow.data.phenotypes.factors import get_level_key
from gxeflow.data.phenotypes.files import PhenotypeFile
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.phenotypes.roles import guess_line_column
from gxeflow.data.phenotypes.years import parse_full_years
from gxeflow.data.spellings import Aliases
from gxeflow.data.tables import headings

type LevelKeys = set[Sequence[object]]


def infer_treatment_columns(
    files: Sequence[PhenotypeFile], aliases: Aliases
) -> list[PhenotypeFile]:
    """Set `columns.treatment` where a column has the heading or levels of another file's."""
    indices = [_find_treatment_column(file) for file in files]
    known = [(file, i) for file, i in zip(files, indices, strict=True) if i is not None]
    known_headings = [file.columns.table.header[i] for file, i in known]
    known_levels = set().union(*(_get_level_keys(file, i, aliases) for file, i in known))

    def set_treatment(file: PhenotypeFile) -> PhenotypeFile:
        table, configured = file.columns.table, file.dataset.columns
        candidates = set(table.find(configured.environment) or range(len(table.header)))
        candidates -= {
            *table.find(configured.ignore),
            guess_line_column(file.columns, file.dataset),
        }
        candidates -= set(find_factor_columns(file.columns, candidates).values())
        matches = candidates.intersection(table.find(known_headings)) or {
            i
            for i in candidates
            if table.header[i] and not file.columns.is_numeric_column(i)
            if not headings.has_word(table.header[i], headings.PLOT_WORDS)
            if len(levels := _get_level_keys(file, i, aliases)) > 1 and levels <= known_levels
            if _is_crossed_with_lines(file, i)
        }
        if len(matches) != 1:
            return file
        roles = replace(configured, treatment=table.header[matches.pop()])
        return replace(file, dataset=replace(file.dataset, columns=roles))

    return [
        set_treatment(file) if known and i is None and file.entry.treatment is None else file
        for file, i in zip(files, indices, strict=True)
    ]


def convert_stems_to_treatments(file: PhenotypeFile, plots: Plots, known: LevelKeys) -> Plots:
    """Take the environments' names as treatments if they are `known` ones.

    So are those from a column beside the entry's `location`, unless they name trials or years.
    """
    factors = plots.factors.values()
    stems = [f.stem for f in factors]
    if not all(stems) or any(f.treatment for f in factors):
        return plots
    heading = next((f.stem_heading for f in factors), "")
    subdivides_location = (
        file.entry.location is not None
        and heading
        and len(set(stems)) > 1
        and not headings.has_word(heading, {*headings.TRIAL_WORDS, *headings.TIME_WORDS})
        and not any(parse_full_years(stems))
    )
    is_known = set(map(get_level_key, stems)) <= known and not all(map(str.isdigit, stems))
    if not (subdivides_location or is_known):
        return plots
    origin = {"treatment": f"the column {heading!r}" if heading else "the columns' headings"}
    converted = {
        name: replace(f, stem="", treatment=f.stem, origins={**f.origins, **origin})
        for name, f in plots.factors.items()
    }
    return replace(plots, factors=converted)


def _find_treatment_column(file: PhenotypeFile) -> int | None:
    columns, configured = file.columns, file.dataset.columns
    if configured.treatment:
        return next(iter(columns.table.find([configured.treatment])), None)
    candidates = set(range(len(columns.table.header))) - set(columns.table.find(configured.ignore))
    index = find_factor_columns(columns, candidates).get("treatment")
    if index is None or len(columns.get_labels(index).names) > MAX_TREATMENT_COUNT:
        return None
    return index if index != guess_line_column(columns, file.dataset) else None


def _get_level_keys(file: PhenotypeFile, column: int, aliases: Aliases) -> LevelKeys:
    names: Collection[str] = file.columns.get_labels(column).names
    return {get_level_key(aliases.names.get(name, name)) for name in names}


def _is_crossed_with_lines(file: PhenotypeFile, column: int) -> bool:
    """Whether most lines have several levels, unlike with a class such as `low` for protein."""
    lines = file.columns.get_labels(guess_line_column(file.columns, file.dataset))
    pairs = set(zip(lines.codes, file.columns.get_labels(column).codes, strict=True))
    return len(pairs) > 1.5 * len(lines.names)
