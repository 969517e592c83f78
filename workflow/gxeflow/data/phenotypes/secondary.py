"""Reads the secondary traits, from the phenotypes' columns or from a separate file."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from gxeflow.config.dataset import ColumnsConfig, DatasetConfig, RowFilters, SecondaryFileEntry
from gxeflow.config.json_codec import list_explicit_fields
from gxeflow.data.phenotypes.files import PhenotypeFile
from gxeflow.data.phenotypes.merging import read_phenotype_files
from gxeflow.data.phenotypes.parentage import add_hybrid_names
from gxeflow.data.phenotypes.plots import DEFAULT_ENVIRONMENT, Plots
from gxeflow.data.phenotypes.reading import join_line_columns, read_phenotypes
from gxeflow.data.phenotypes.roles import list_candidate_traits
from gxeflow.data.phenotypes.row_filters import FilterInput, filter_rows
from gxeflow.data.phenotypes.trait_names import match_trait, merge_trait_spellings
from gxeflow.data.spellings import Aliases, check_lines, find_spelling_variants, match_by_similarity
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.text import Table, normalise_heading
from gxeflow.errors import GxeflowError, format_examples, suggest_choice
from gxeflow.findings.questions import ask, scope_answers


def read_with_secondary(
    files: Sequence[PhenotypeFile],
    dataset: DatasetConfig,
    genotyped: Collection[str],
    aliases: Aliases,
) -> tuple[Plots, list[str]]:
    """Return the plots, including any secondary trait columns, and the secondary traits' names."""
    secondary_traits = _expand_secondary_names(files, dataset)
    if dataset.traits:
        dataset = replace(dataset, traits=[*dataset.traits, *secondary_traits])
    plots = read_phenotype_files(files, dataset, genotyped, aliases)
    if secondary_traits and not plots.values.keys() - set(secondary_traits):
        raise GxeflowError(f"{plots.source}: every trait is under `secondary`. Leave one to rank.")
    return plots, [name for name in secondary_traits if name in plots.values]


def _expand_secondary_names(files: Sequence[PhenotypeFile], dataset: DatasetConfig) -> list[str]:
    """Resolve the names under `secondary` to the table's trait names. `*` is a wildcard."""
    if not (isinstance(patterns := dataset.secondary, list) and patterns):
        return []
    source = " or ".join(file.source for file in files)
    candidates = (name for f in files for name in list_candidate_traits(f.columns, f.dataset))
    available = list(dict.fromkeys(candidates))
    if len(files) > 1:
        available = merge_trait_spellings(Labels.from_cells(available)).names
    ranked_traits = {
        normalise_heading(match_trait(name, available, source) or name) for name in dataset.traits
    }
    names: list[str] = []
    for name in patterns:
        if "*" in name and name not in available:
            pattern = name.casefold().replace("[", "[[]")
            matches = [
                c
                for c in available
                if fnmatchcase(c.casefold(), pattern) and normalise_heading(c) not in ranked_traits
            ]
        else:
            matches = list(filter(None, [match_trait(name, available, source)]))
        if not matches:
            raise GxeflowError(
                f"{source} has no trait {name!r}, which `secondary` names. "
                f"{suggest_choice(name, available)}"
            )
        if normalise_heading(matches[0]) in ranked_traits:
            raise GxeflowError(
                f"{name!r} is under both `traits` and `secondary`. To rank it and learn from it, "
                "leave it under `traits`, and set `joint: true`."
            )
        names += matches
    return list(dict.fromkeys(names))


def split_secondary_traits(plots: Plots, secondary_traits: list[str]) -> tuple[Plots, Plots | None]:
    """Split `plots` into the ranked traits and the `secondary_traits`."""
    if not secondary_traits:
        return plots, None
    ranked = {name: values for name, values in plots.values.items() if name not in secondary_traits}
    secondary = replace(
        plots, values={n: plots.values[n] for n in secondary_traits}, errors={}, findings=[]
    )
    errors = {name: trait_errors for name, trait_errors in plots.errors.items() if name in ranked}
    return replace(plots, values=ranked, errors=errors), secondary


def read_secondary_file(
    entry: SecondaryFileEntry,
    dataset: DatasetConfig,
    ranked_plots: Plots,
    known_lines: list[str],
    phenotyped_lines: list[str],
    aliases: Aliases,
) -> Plots:
    """Read a file of secondary traits for `known_lines`.

    `phenotyped_lines` names its rows if `entry` sets `follow_phenotypes`.
    """
    columns = Columns.from_table(open_table(entry), dataset.decimal)
    roles = replace(dataset.columns, **dict(list_explicit_fields(entry.columns)))
    if len(columns.table.find(roles.parents)) == 2:
        columns = add_hybrid_names(columns, replace(dataset, columns=roles))
    if entry.follow_phenotypes:
        columns = _add_line_column(columns, phenotyped_lines)
    keys = _get_file_keys(columns.table, entry, dataset)
    table = FilterInput(join_line_columns(columns, keys), {})
    (columns,) = filter_rows([table], keys.keep, _select_present_values(columns, dataset.exclude))
    with scope_answers("secondary", ("columns", "keep")):
        plots = read_phenotypes(columns, keys, known_lines, aliases)
    check_lines(plots.lines.names, known_lines, aliases, (plots.source, "the trial"))
    plots = _split_traits_by_date(plots, columns)
    duplicate_traits = [
        name
        for name in plots.values
        if normalise_heading(name) in map(normalise_heading, ranked_plots.values)
    ]
    plots = replace(
        plots, values={n: v for n, v in plots.values.items() if n not in duplicate_traits}
    )
    if not plots.values:
        raise GxeflowError(
            f"{plots.source} has only {format_examples(duplicate_traits)}, which are ranked. "
            "`secondary` is for other traits."
        )
    return _match_environments(plots, entry, ranked_plots.environments.names, aliases)


def _select_present_values(columns: Columns, filters: RowFilters) -> RowFilters:
    """Restrict the phenotypes' `filters` to the columns and values that `columns` has."""
    return {
        heading: [value for value in values if value in columns.join_labels([column]).names]
        for heading, values in filters.items()
        for column in columns.table.find([heading])
    }


def _get_file_keys(
    table: Table, entry: SecondaryFileEntry, dataset: DatasetConfig
) -> DatasetConfig:
    """Return the keys for reading `table`: `entry`'s, then those of `dataset` that apply to it."""

    def has_columns(names: str | list[str]) -> bool:
        return all(table.find([name]) for name in ([names] if isinstance(names, str) else names))

    roles = {
        role: names
        for role, names in list_explicit_fields(dataset.columns)
        if role not in ("se", "ignore") and has_columns(names)
    } | dict(list_explicit_fields(entry.columns))
    # Dates are not averaged over: `_split_traits_by_date` makes a trait of each.
    ignored = [
        *filter(has_columns, dataset.columns.ignore),
        *entry.columns.ignore,
        *(table.header[column] for column in table.find(headings.OCCASION)),
    ]
    has_observations = table.find(headings.VARIABLE) and table.find(headings.VALUE)
    return DatasetConfig(
        columns=replace(ColumnsConfig(**roles), ignore=list(dict.fromkeys(ignored))),
        keep={k: v for k, v in dataset.keep.items() if has_columns(k)} | entry.keep,
        missing=dataset.missing,
        recode=dataset.recode,
        adjust_plots=dataset.adjust_plots,
        layout=None if has_observations else "long",
    )


def _split_traits_by_date(plots: Plots, columns: Columns) -> Plots:
    """Treat repeated measurements on different dates as separate traits."""
    cells = plots.environments.codes * len(plots.lines.names) + plots.lines.codes
    for column in columns.table.find(headings.OCCASION):
        dates, heading = (
            columns.get_labels(column).select_rows(plots.rows),
            columns.table.header[column],
        )
        if len(np.unique(cells * len(dates.names) + dates.codes)) > 1.2 * len(np.unique(cells)):
            values = {
                f"{trait} {date}": np.where(dates.is_in([date]), trait_values, np.nan)
                for trait, trait_values in plots.values.items()
                for date in dates.names
                if trait != heading
            }
            return replace(plots, values=values)
    return plots


def _add_line_column(columns: Columns, lines: list[str]) -> Columns:
    if len(lines) != len(columns):
        raise GxeflowError(
            f"{columns.table.source}: the secondary traits have {len(columns):,} rows, but the "
            f"phenotypes have {len(lines):,} lines, so they cannot follow them. Name the lines."
        )
    table = replace(columns.table, header=["line", *columns.table.header])
    return replace(
        columns, table=table, cells=np.column_stack([np.array(lines, object), columns.cells])
    )


def _match_environments(
    plots: Plots, entry: SecondaryFileEntry, environments: list[str], aliases: Aliases
) -> Plots:
    """Match the file's environments to the trial's `environments`.

    A file without an environment column gets `entry.environment`, or else the trial's only
    environment, or else the empty name.
    """
    file_environments = plots.environments.names
    if file_environments == [DEFAULT_ENVIRONMENT]:
        name = entry.environment or (environments[0] if len(environments) == 1 else "")
        if name and name not in environments:
            raise GxeflowError(
                f"`secondary` names the environment {name!r}, which the trial lacks. "
                f"{suggest_choice(name, environments)}"
            )
        return replace(plots, environments=plots.environments.rename_levels([name]))
    # If a variant name were treated as a separate environment, the trial's plot errors would leak
    # into the test sets.
    unknown = sorted(set(file_environments) - set(environments) - set(aliases.names.values()))
    unmatched = sorted(set(environments) - set(file_environments))
    pairs = find_spelling_variants(unknown, environments)
    if aliases.automatic:
        plots = replace(
            plots,
            environments=plots.environments.rename_levels(
                [pairs.get(n, n) for n in file_environments]
            ),
        )
        unknown = [name for name in unknown if name not in pairs]
        unmatched, pairs = [name for name in unmatched if name not in pairs.values()], {}
    pairs = match_by_similarity(unknown, unmatched) | pairs
    if pairs:
        raise ask(
            "secondary_environments_unknown",
            [{"aliases": pairs}, {"aliases": {name: name for name in unknown}}],
            source=plots.source,
            names=unknown,
            environments=environments,
        )
    return plots
