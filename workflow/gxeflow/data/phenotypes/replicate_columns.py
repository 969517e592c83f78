"""Melts a table with a column per replicate, such as `Rep1` or `Ames_R2`, into a row per plot."""

import re
from dataclasses import replace

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.phenotypes.roles import WIDE_TRAIT, guess_line_column, list_candidate_traits
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.text import normalise_heading

REPLICATE_WORDS = "|".join([*headings.REPLICATE, *headings.BLOCK, "plot", "r"])
REPLICATE_HEADING = re.compile(
    rf"(?:(.+?)[\W_]+)??(?:{REPLICATE_WORDS})[\W_]*(\d+|i{{1,3}}|iv|vi?)", re.IGNORECASE
)
ROMAN_NUMERALS = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6}


def melt_replicate_columns(
    columns: Columns, dataset: DatasetConfig
) -> tuple[Columns, DatasetConfig]:
    """Return the long table and its keys; or the arguments, if there are no such columns.

    A heading's prefix names a trait, or else an environment.
    """
    table, trait = columns.table, (dataset.traits or [WIDE_TRAIT])[0]
    groups = _group_replicate_columns(columns, dataset)
    requested = set(map(normalise_heading, dataset.traits))
    are_traits = any(
        normalise_heading(prefix) in requested or headings.has_word(prefix, headings.TRAIT_WORDS)
        for prefix in groups
    )
    value_headings = [prefix or trait for prefix in groups] if are_traits else [trait]
    if not groups or table.find([*value_headings, *headings.REPLICATE]):
        return columns, dataset

    melted = {i for group in groups.values() for i in group.values()}
    summaries = [i for i in table.find(headings.SUMMARY) if columns.is_numeric_column(i)]
    retained = [i for i in range(len(table.header)) if i not in melted and i not in summaries]
    # Another trait was measured once per row, so only the first replicate gets its value.
    other_traits = set(table.find(list_candidate_traits(columns, dataset)))
    other_traits -= {guess_line_column(columns, dataset), *table.find(dataset.columns.environment)}
    has_sites = not are_traits and any(groups)
    sites = list(groups) if has_sites else [""]
    replicates = sorted({replicate for group in groups.values() for replicate in group})
    blocks: list[np.ndarray] = []
    for site in sites:
        for replicate in groups[site] if has_sites else replicates:
            block = np.full((len(columns), len(retained) + 2 + len(value_headings)), "", object)
            block[:, : len(retained)] = columns.cells[:, retained]
            block[:, [k for k, i in enumerate(retained) if blocks and i in other_traits]] = ""
            block[:, len(retained) : len(retained) + 2] = site, str(replicate)
            for k, group in enumerate([groups[site]] if has_sites else groups.values()):
                if replicate in group:
                    block[:, len(retained) + 2 + k] = columns.cells[:, group[replicate]]
            blocks.append(block)
    site_heading = "site" if table.find(headings.ENVIRONMENT) else "environment"
    header = [
        *(table.header[i] for i in retained),
        site_heading * has_sites,
        "rep",
        *value_headings,
    ]
    form = f"{table.form}, with a column per replicate"
    long_table = replace(table, header=header, form=form, preamble=())
    row_numbers = np.tile(columns.row_numbers, len(blocks))
    return Columns(long_table, np.vstack(blocks), row_numbers, columns.decimal), replace(
        dataset, layout="long"
    )


def _group_replicate_columns(columns: Columns, dataset: DatasetConfig) -> dict[str, dict[int, int]]:
    """Return the column indices by prefix and replicate number."""
    configured = columns.table.find([*dataset.traits, *dataset.environments])
    groups: dict[str, dict[int, int]] = {}
    for i, heading in enumerate(columns.table.header):
        if (match := REPLICATE_HEADING.fullmatch(heading)) and columns.is_numeric_column(i):
            number = ROMAN_NUMERALS.get(match[2].lower()) or int(match[2])
            if i in configured or groups.setdefault(match[1] or "", {}).setdefault(number, i) != i:
                return {}
    # Replicates are numbered 1, 2, …, unlike the growth stages R1 and R8.
    are_numbered = all(sorted(g) == list(range(1, len(g) + 1)) for g in groups.values())
    has_repeats = any(len(group) > 1 for group in groups.values())
    return groups if are_numbered and has_repeats and ("" not in groups or len(groups) == 1) else {}
