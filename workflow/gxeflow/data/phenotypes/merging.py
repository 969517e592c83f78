"""Reads the plots of all phenotype files, and concatenates them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.phenotypes.duplicate_records import require_distinct_records
from gxeflow.data.phenotypes.factor_levels import (
    apply_level_aliases,
    ask_about_blank_levels,
    ask_about_near_levels,
)
from gxeflow.data.phenotypes.factors import Factors, complete_factors
from gxeflow.data.phenotypes.file_environments import add_file_factors, name_environments
from gxeflow.data.phenotypes.file_traits import (
    align_traits,
    apply_trait_aliases,
    ask_about_trait,
    select_file_traits,
)
from gxeflow.data.phenotypes.file_treatments import infer_treatment_columns
from gxeflow.data.phenotypes.files import PhenotypeFile, scope_file_answers
from gxeflow.data.phenotypes.plots import Plots, select_environments
from gxeflow.data.phenotypes.reading import read_phenotypes
from gxeflow.data.phenotypes.roles import list_candidate_traits
from gxeflow.data.phenotypes.shared_environments import (
    check_shared_environments,
    find_shared_environments,
)
from gxeflow.data.phenotypes.trait_values import (
    are_proportions,
    has_percent_sign,
    make_percent_error,
)
from gxeflow.data.phenotypes.yes_no import locate_trait
from gxeflow.data.spellings import Aliases, check_environments, rename_environments
from gxeflow.data.tables.columns import Labels
from gxeflow.data.tables.text import normalise_heading
from gxeflow.findings import Finding
from gxeflow.findings.questions import QuestionError


def read_phenotype_files(
    files: Sequence[PhenotypeFile],
    dataset: DatasetConfig,
    genotyped: Collection[str],
    aliases: Aliases,
) -> Plots:
    """Read `dataset.traits`. The plots' `rows` index the concatenated rows of `files`."""
    plots = _read_and_concatenate(files, dataset, genotyped, aliases)
    factors, findings = complete_factors(plots.factors)
    factors = apply_level_aliases(factors, aliases, plots.lines.names)
    recorded = plots.select_rows(plots.recorded)
    used_factors = {name: factors[name] for name in recorded.environments.names}
    entries = np.repeat([f.index for f in files], [len(f.columns) for f in files])[recorded.rows]
    environments_by_entry = {
        index: recorded.environments.select_rows(entries == index).names
        for index in np.unique(entries).tolist()
    }
    ask_about_near_levels(used_factors.values(), aliases, plots.source)
    ask_about_blank_levels(used_factors, environments_by_entry, aliases, plots.source)
    return replace(plots, factors=factors, findings=[*plots.findings, *findings])


def _read_and_concatenate(
    files: Sequence[PhenotypeFile],
    dataset: DatasetConfig,
    genotyped: Collection[str],
    aliases: Aliases,
) -> Plots:
    if len(files) == 1:
        file = files[0]
        keys = replace(file.dataset, traits=dataset.traits)
        with scope_file_answers(file, files):
            return add_file_factors(file, read_phenotypes(file.columns, keys, genotyped, aliases))
    files = infer_treatment_columns([apply_trait_aliases(file, aliases) for file in files], aliases)
    parts = [_read_file(file, files, dataset.traits, genotyped, aliases) for file in files]
    _require_one_percent_notation(files, parts)
    parts, findings = align_traits(files, parts, dataset.traits, aliases)
    parts, year_findings = name_environments(files, parts, aliases)
    parts, rename_findings = _merge_environment_spellings(parts, aliases)
    require_distinct_records(parts)
    shared = find_shared_environments(parts)
    findings += [*year_findings, *rename_findings]
    findings += check_shared_environments(shared, files, parts, aliases)
    plots = _concatenate_plots(files, parts, shared)
    traits = {trait: plots.values[trait] for trait in dataset.traits or plots.values}
    plots = replace(plots, values=traits, findings=[*plots.findings, *findings])
    return select_environments(plots, dataset.environments, aliases)


def _read_file(
    file: PhenotypeFile,
    files: Sequence[PhenotypeFile],
    traits: list[str],
    genotyped: Collection[str],
    aliases: Aliases,
) -> Plots:
    keys = replace(file.dataset, traits=select_file_traits(file, traits), environments=[])
    try:
        with scope_file_answers(file, files):
            return add_file_factors(file, read_phenotypes(file.columns, keys, genotyped, aliases))
    except QuestionError as error:
        # These questions' answers would change the other files' traits too.
        if traits and error.questions[0].code in ("trait_column_absent", "columns_may_be_traits"):
            candidates = list_candidate_traits(file.columns, keys)
            raise ask_about_trait(file, traits[0], candidates) from None
        raise


def _require_one_percent_notation(files: Sequence[PhenotypeFile], parts: list[Plots]) -> None:
    """Raise if a trait has percent signs in one file, and looks like proportions in another."""

    def find_percent_cell(file: PhenotypeFile, trait: str) -> str | None:
        rows, indices = locate_trait(file.columns, replace(file.dataset, traits=[trait]), trait)
        cells = set(file.columns.cells[np.ix_(rows, indices)].ravel())
        return max(filter(has_percent_sign, map(str.strip, cells)), default=None)

    for trait in dict.fromkeys(trait for plots in parts for trait in plots.values):
        pairs = [
            (f, p.values[trait]) for f, p in zip(files, parts, strict=True) if trait in p.values
        ]
        if all(are_proportions(values) for _, values in pairs):
            continue
        for file, values in (pair for pair in pairs if are_proportions(pair[1])):
            for other, _ in () if find_percent_cell(file, trait) else pairs:
                if cell := find_percent_cell(other, trait):
                    raise make_percent_error(
                        f"{other.source} has {cell!r} for {trait!r}",
                        f"the plots in {file.source}",
                        values,
                    )


def _merge_environment_spellings(
    parts: list[Plots], aliases: Aliases
) -> tuple[list[Plots], list[Finding]]:
    environments = Labels.concatenate([plots.environments for plots in parts])
    lines = Labels.concatenate([plots.lines for plots in parts])
    renamed, findings = rename_environments(environments, lines, aliases)
    check_environments(renamed, lines.codes, aliases, "the files of `phenotypes`")
    names = {finding.values["name"]: finding.values["proper_name"] for finding in findings}
    return [
        replace(
            plots,
            environments=plots.environments.rename_levels(
                [names.get(n, n) for n in plots.environments.names]
            ),
            factors={names.get(name, name): factors for name, factors in plots.factors.items()},
        )
        for plots in parts
    ], findings


def _concatenate_plots(
    files: Sequence[PhenotypeFile], parts: Sequence[Plots], shared: Collection[str]
) -> Plots:
    row_counts = [len(file.columns) for file in files]
    plot_counts = [len(plots.rows) for plots in parts]
    offsets = np.cumsum([0, *row_counts[:-1]])
    designs = [dict(plots.design) for plots in parts]
    for file, plots, design in zip(files, parts, designs, strict=True):
        if design and set(plots.environments.names).intersection(shared):
            # Each file numbers its own replicates, blocks and rows.
            fields = design.get("field") or Labels.create_blank(len(file.columns))
            label = file.label or f"table {file.index + 1}"
            design["field"] = fields.rename_levels([f"{label} {n}".strip() for n in fields.names])
    factors: dict[str, Factors] = {}
    headings: dict[str, str] = {}
    for plots in parts:
        for name, part_factors in plots.factors.items():
            attributes = _unify_headings(part_factors.attributes, headings)
            attributes |= factors[name].attributes if name in factors else {}
            factors[name] = replace(part_factors, attributes=attributes)
    fillers = {line for plots in parts for line in plots.fillers}
    return Plots(
        source=f"{files[0].source} and {len(files) - 1} more",
        lines=Labels.concatenate([plots.lines for plots in parts]),
        environments=Labels.concatenate([plots.environments for plots in parts]),
        rows=np.concatenate([p.rows + offset for p, offset in zip(parts, offsets, strict=True)]),
        values=_concatenate_arrays([plots.values for plots in parts], plot_counts, np.nan),
        errors=_concatenate_arrays([plots.errors for plots in parts], plot_counts, np.nan),
        findings=[finding for plots in parts for finding in plots.findings],
        design=_concatenate_labels(designs, row_counts),
        blanks=_concatenate_arrays([plots.blanks for plots in parts], row_counts, True),
        fillers=frozenset(fillers.difference(*(set(p.lines.names) - p.fillers for p in parts))),
        factors=factors,
        record_labels=_concatenate_labels(
            [_unify_headings(plots.record_labels, headings) for plots in parts], row_counts
        ),
        is_check=np.concatenate([np.asarray(plots.is_check) for plots in parts]),
    )


def _unify_headings[T](by_heading: Mapping[str, T], spellings: dict[str, str]) -> dict[str, T]:
    """Respell each heading as it first occurred, and add the new ones to `spellings`."""
    return {spellings.setdefault(normalise_heading(h), h): item for h, item in by_heading.items()}


def _concatenate_arrays(
    tables: Sequence[Mapping[str, np.ndarray]], lengths: list[int], fill_value: float
) -> dict[str, np.ndarray]:
    return {
        key: np.concatenate(
            [
                t[key] if key in t else np.full(n, fill_value)
                for t, n in zip(tables, lengths, strict=True)
            ]
        )
        for key in dict.fromkeys(key for table in tables for key in table)
    }


def _concatenate_labels(
    tables: Sequence[Mapping[str, Labels]], lengths: list[int]
) -> dict[str, Labels]:
    return {
        key: Labels.concatenate(
            [t.get(key) or Labels.create_blank(n) for t, n in zip(tables, lengths, strict=True)]
        )
        for key in dict.fromkeys(key for table in tables for key in table)
    }
