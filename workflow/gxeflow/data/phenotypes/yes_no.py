"""Recodes yes and no as 1 and 0, in the traits that `traits` or `scales` name.

Other columns of these words are left alone, since they often mark checks.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import OTHER_TRAITS, get_trait_setting
from gxeflow.data.phenotypes.roles import (
    WIDE_TRAIT,
    find_observation_columns,
    list_candidate_traits,
)
from gxeflow.data.phenotypes.trait_names import match_trait, merge_trait_spellings
from gxeflow.data.phenotypes.trait_values import DIGIT_BY_WORD
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import TIMESTAMP, Columns, Labels
from gxeflow.data.tables.numbers import is_missing, is_numeric_cell, parse_number
from gxeflow.trial import Indices

# With more numbers other than 0 and 1, "no" or "absent" means no record. With more other text,
# the column is of labels.
MAX_OTHER_NUMBER_FRACTION, MAX_OTHER_TEXT_FRACTION = 0.05, 0.25


def recode_yes_no(columns: Columns, dataset: DatasetConfig) -> tuple[Columns, DatasetConfig]:
    """Return the recoded table, and keys in which `missing: [0]` does not apply to "no"."""
    for trait in dict.fromkeys([*dataset.traits, *dataset.scales]):
        if trait == OTHER_TRAITS:
            continue
        missing = get_trait_setting(dataset.missing, trait) or []
        rows, indices = locate_trait(columns, dataset, trait)
        recoded = {i: _recode_cells(columns.cells[rows, i], missing) for i in indices}
        if all(digits is None for digits in recoded.values()):
            continue
        columns = replace(columns, cells=columns.cells.copy())
        for index, digits in recoded.items():
            if digits is not None:
                columns.cells[rows, index] = digits
        if codes := dataset.missing:
            by_trait = codes if isinstance(codes, dict) else {OTHER_TRAITS: codes}
            remaining = [code for code in missing if code not in (0, 1)]
            dataset = replace(dataset, missing=by_trait | {trait: remaining})
    return columns, dataset


def locate_trait(columns: Columns, dataset: DatasetConfig, trait: str) -> tuple[Indices, list[int]]:
    """Return the rows and the columns that may have records of `trait`."""
    table, rows = columns.table, np.arange(len(columns))
    variable, value = find_observation_columns(columns, dataset)
    if variable is not None and value is not None:
        variables = merge_trait_spellings(columns.get_labels(variable))
        name = match_trait(trait, list(filter(None, variables.names)), table.source)
        return rows[variables.is_in([name])], [value]
    if indices := table.find([trait]):
        return rows, indices
    if name := match_trait(trait, list(filter(headings.is_variable, table.header)), table.source):
        return rows, table.find([name])
    if [trait] != (dataset.traits or [WIDE_TRAIT]):
        return rows, []
    # A wide table. Beside columns of measurements, one of yes and no describes the lines.
    numeric_columns = table.find(dataset.environments) or table.find(
        list_candidate_traits(columns, dataset)
    )
    has_measurements = any(
        is_numeric_cell(cell) and parse_number(cell) not in (0, 1)
        for i in numeric_columns
        for cell in columns.sample(i)
    )
    if has_measurements and get_trait_setting(dataset.scales, trait) != "binary":
        return rows, []
    return rows, [
        index
        for index, heading in enumerate(table.header)
        if index not in table.find(headings.CHECK_FLAG)
        and not headings.has_word(heading, headings.CHECK_WORDS)
    ]


def _recode_cells(cells: NDArray[Any], missing: Sequence[float | str]) -> NDArray[Any] | None:
    """Return `cells` with digits for the words; None unless nearly all are yes or no."""
    labels = Labels.from_cells(cells)
    codes = {code.casefold() if isinstance(code, str) else f"{code:g}" for code in missing}
    words = [TIMESTAMP.sub("", name).strip().casefold() for name in labels.names]
    if DIGIT_BY_WORD.keys().isdisjoint(set(words) - codes):
        return None
    is_filled = np.array([not is_missing(word) and word not in codes for word in words])
    is_binary = np.array([word in DIGIT_BY_WORD or word in ("0", "1") for word in words])
    is_number = np.array([is_numeric_cell(word.removesuffix("%")) for word in words])
    other_count, number_count, filled_count = (
        (is_filled & mask)[labels.codes].sum()
        for mask in (~is_binary, ~is_binary & is_number, True)
    )
    if (
        number_count > MAX_OTHER_NUMBER_FRACTION * filled_count
        or other_count > MAX_OTHER_TEXT_FRACTION * filled_count
    ):
        return None
    digits = [
        DIGIT_BY_WORD.get(word, name) if word not in codes else ""
        for word, name in zip(words, labels.names, strict=True)
    ]
    return np.array(digits, dtype=object)[labels.codes]
