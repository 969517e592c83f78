"""Reads environmental covariates, a row per environment, into the similarity Ω."""

from collections import Counter

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.spellings import Aliases, ask_about_spellings, find_spelling_variants
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.headings import ENVIRONMENT, ENVIRONMENT_FACTOR, STUDY
from gxeflow.data.tables.text import Table, normalise_heading
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array

IDENTIFIER_HEADINGS = (*ENVIRONMENT, *STUDY, *ENVIRONMENT_FACTOR, "id")


def read_covariates(
    table: Table, environments: list[str], dataset: DatasetConfig, aliases: Aliases
) -> tuple[Array, dict[str, list[float]], list[Finding]]:
    """Return the similarity Ω (m, m), each covariate's m raw values, and the findings.

    Ω = WWᵀ/c, where W holds the c covariates, standardised over the environments that have a row in
    `table`. An environment without a row has zero similarity to all others.
    """
    columns = Columns.from_table(table, dataset.decimal)
    name_columns, names = _find_environment_names(columns, environments, dataset, aliases)
    present_indices = [i for i, name in enumerate(environments) if name in names]
    if len(present_indices) < min(2, len(environments)):
        raise GxeflowError(
            f"{table.source} has rows for {len(present_indices)} of the environments "
            f"{format_examples(environments)}; it has {format_examples(names)}. Name them as in "
            "the phenotypes, or pair the spellings under `aliases`."
        )
    if duplicates := [n for n, count in Counter(names).items() if count > 1 and n in environments]:
        raise GxeflowError(
            f"{table.source}: {format_examples(duplicates)} have several rows. Summarise them into "
            "one each."
        )
    columns = columns.select_rows(np.array([names.index(environments[i]) for i in present_indices]))
    other_columns = [i for i, name in enumerate(table.header) if name and i not in name_columns]
    identifier_columns = {
        *table.find(IDENTIFIER_HEADINGS),
        *(i for i in other_columns if normalise_heading(table.header[i]).endswith("dbid")),
    }
    numeric_columns = [
        i for i in other_columns if i not in identifier_columns and columns.is_numeric_column(i)
    ]
    values = columns.parse_numbers(numeric_columns)
    is_varying = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    if not is_varying.any():
        raise GxeflowError(
            f"{table.source}: no column of numbers differs between the environments."
        )
    centred = np.nan_to_num(
        values[is_varying] - np.nanmean(values[is_varying], axis=1, keepdims=True)
    )
    centred /= np.abs(centred).max(axis=1, keepdims=True)
    scaled = centred / centred.std(axis=1, keepdims=True)
    similarity = np.eye(len(environments))
    similarity[np.ix_(present_indices, present_indices)] = scaled.T @ scaled / len(scaled)

    description = f"{table.form}; {is_varying.sum()} covariates"
    if unused := [table.header[i] for i in other_columns if i not in numeric_columns]:
        description += f"; not used: {format_examples(unused)}"
    findings = [make_finding("file_read", name=table.source, description=description)]
    findings += [
        make_finding("covariate_is_constant", name=table.header[numeric_columns[k]])
        for k in np.flatnonzero(~is_varying)
    ]
    findings += [
        make_finding("environment_without_covariates", name=name)
        for name in environments
        if name not in names
    ]
    covariate_values = np.full((len(values), len(environments)), np.nan)
    covariate_values[:, present_indices] = values
    return (
        similarity,
        dict(
            zip((table.header[i] for i in numeric_columns), covariate_values.tolist(), strict=True)
        ),
        findings,
    )


def _find_environment_names(
    columns: Columns, environments: list[str], dataset: DatasetConfig, aliases: Aliases
) -> tuple[list[int], list[str]]:
    """Return the columns that match the most `environments`, and each row's environment name."""
    table, known_names = columns.table, set(environments)
    configured_matches = [table.find([name]) for name in dataset.columns.environment]
    candidates = (
        [[matches[0] for matches in configured_matches]]
        if configured_matches and all(configured_matches)
        else []
    )
    candidates += [[i] for i in (*table.find(IDENTIFIER_HEADINGS), *range(len(table.header)))]

    def get_row_names(indices: list[int]) -> list[str]:
        raw_names: list[str] = columns.join_labels(indices).by_row.tolist()
        return [aliases.names.get(name, name) for name in raw_names]

    name_columns = max(
        candidates, key=lambda indices: len(known_names.intersection(get_row_names(indices)))
    )
    names = get_row_names(name_columns)
    variants = find_spelling_variants(
        set(names) - known_names - set(aliases.names), known_names - set(names)
    )
    if variants and not aliases.automatic:
        raise ask_about_spellings(variants, "environments", f"{table.source} and the phenotypes")
    return name_columns, [variants.get(name, name) for name in names]
