"""Matches the traits of several phenotype files, each of which may lack some."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from gxeflow.data.phenotypes.files import PhenotypeFile
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.phenotypes.roles import list_candidate_traits
from gxeflow.data.phenotypes.trait_names import match_trait, merge_trait_spellings
from gxeflow.data.spellings import Aliases
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Labels
from gxeflow.data.tables.text import clean_name, normalise_heading
from gxeflow.errors import GxeflowError, suggest_choice
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import Answer, QuestionError, ask

MIN_SIMILARITY, MAX_OFFERED_TRAITS = 0.8, 5


def apply_trait_aliases(file: PhenotypeFile, aliases: Aliases) -> PhenotypeFile:
    """Rename the file's traits, in its header and in any column of traits' names."""
    columns, table = file.columns, file.columns.table
    candidates = list_candidate_traits(columns, file.dataset)
    names = {name: aliases.names[name] for name in candidates if name in aliases.names}
    if not (names := {name: proper for name, proper in names.items() if proper not in candidates}):
        return file
    cells = columns.cells.copy()
    for i in table.find([*headings.VARIABLE, *filter(None, [file.dataset.columns.trait])]):
        cells[:, i] = [names.get(clean_name(cell), cell) for cell in cells[:, i]]
    table = replace(table, header=[names.get(heading, heading) for heading in table.header])
    return replace(file, columns=replace(columns, table=table, cells=cells))


def select_file_traits(file: PhenotypeFile, traits: list[str]) -> list[str]:
    """Return the `traits` that `file` has. Without any, it may be a wide table of the first."""
    table = file.columns.table
    variables = list_candidate_traits(file.columns, file.dataset)
    variables = [
        name for name in variables if headings.is_variable(name) or name not in table.header
    ]
    present = [t for t in traits if table.find([t]) or match_trait(t, variables, file.source)]
    return present or traits[:1]


def ask_about_trait(file: PhenotypeFile, trait: str, candidates: list[str]) -> QuestionError:
    """Ask which of the file's `candidates` is another name of `trait`."""
    candidates = sorted(candidates, key=lambda name: not _are_similar(name, trait))
    answers: list[Answer] = [{"aliases": {name: trait}} for name in candidates[:MAX_OFFERED_TRAITS]]
    return ask("file_has_no_trait", answers, source=file.source, name=trait, candidates=candidates)


def align_traits(
    files: Sequence[PhenotypeFile], parts: Sequence[Plots], traits: list[str], aliases: Aliases
) -> tuple[list[Plots], list[Finding]]:
    """Give each trait one spelling, and ask about a trait that a file may have by another name."""
    spellings = [name for plots in parts for name in plots.values]
    proper_names = dict(
        zip(spellings, merge_trait_spellings(Labels.from_cells(spellings)).by_row, strict=True)
    )
    parts = [_rename_traits(plots, proper_names) for plots in parts]
    candidates = [list_candidate_traits(file.columns, file.dataset) for file in files]
    findings = []
    for trait in traits or dict.fromkeys(proper_names.values()):
        holders = [k for k, plots in enumerate(parts) if trait in plots.values]
        if not holders:
            suggestion = suggest_choice(trait, [name for names in candidates for name in names])
            raise GxeflowError(f"no file of `phenotypes` has the trait {trait!r}. {suggestion}")
        distinct = {normalise_heading(name) for k in holders for name in candidates[k]}
        distinct |= set(map(normalise_heading, [*traits, *aliases.names]))
        for k in (k for k in range(len(files)) if k not in holders):
            for name in (n for n in candidates[k] if normalise_heading(n) not in distinct):
                if _are_similar(name, trait) and (traits or trait not in aliases.names):
                    raise ask(
                        "trait_names_differ",
                        [{"aliases": {name: trait}}, {"aliases": {name: name}}],
                        sources=[files[holders[0]].source, files[k].source],
                        names=[trait, name],
                    )
            findings += [make_finding("file_lacks_trait", trait, name=files[k].source)] * bool(
                traits
            )
        # One trait's plots are either all adjusted here, or all weighted by their given errors.
        lacking = [k for k in holders if trait not in parts[k].errors]
        if 0 < len(lacking) < len(holders):
            findings += [
                make_finding("file_lacks_errors", trait, name=files[k].source) for k in lacking
            ]
            parts = [
                replace(p, errors={t: e for t, e in p.errors.items() if t != trait}) for p in parts
            ]
    return parts, findings


def _rename_traits(plots: Plots, proper_names: dict[str, str]) -> Plots:
    names = {name: proper_names[name] for name in plots.values}
    if len(set(names.values())) < len(names):
        return plots  # two columns of one file are two traits
    return replace(
        plots,
        values={names[name]: values for name, values in plots.values.items()},
        errors={names[name]: errors for name, errors in plots.errors.items()},
        blanks={names[name]: blanks for name, blanks in plots.blanks.items()},
    )


def _are_similar(name: str, other: str) -> bool:
    words, other_words = (set(headings.split_words(n.partition("|")[0])) for n in (name, other))
    if {w for w in words if w.isdigit()} != {w for w in other_words if w.isdigit()}:
        return False  # two dates or wavelengths
    kinds, other_kinds = (
        {headings.TRAIT_WORDS.get(w) for w in ws} - {None} for ws in (words, other_words)
    )
    similarity = SequenceMatcher(None, normalise_heading(name), normalise_heading(other)).ratio()
    is_part = words <= other_words or other_words <= words
    return bool(kinds and kinds == other_kinds) or is_part or similarity > MIN_SIMILARITY
