"""Parses a trait's cells, which may have percent signs, or text that `recode` gives a number."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import OTHER_TRAITS, get_trait_setting
from gxeflow.data.tables.columns import TIMESTAMP, Columns, InvalidNumberError, Labels
from gxeflow.data.tables.numbers import is_numeric_cell
from gxeflow.errors import GxeflowError
from gxeflow.findings.questions import Answer, QuestionError, ask
from gxeflow.trial import Array

YES_WORDS = ("yes", "y", "true", "present", "ja", "wahr", "oui", "vrai", "si", "sí", "sim")
NO_WORDS = ("no", "n", "false", "absent", "nein", "falsch", "non", "faux", "não")
DIGIT_BY_WORD = dict.fromkeys(YES_WORDS, "1") | dict.fromkeys(NO_WORDS, "0")
TRACE_WORDS, MAX_TRACE_VALUE = ("t", "tr", "trace", "traces", "spur", "traza"), 0.5
NUMBER = r"(\d+(?:[.,]\d+)?)"
# By pattern of a cell: the multiplier of the sum of its numbers that gives the suggested value.
MULTIPLIER_BY_PATTERN = {
    rf"(?:<=?|≤)\s*{NUMBER}\s*%?": 0.5,
    rf"{NUMBER}\s*[-–]\s*{NUMBER}\s*%?": 0.5,
    rf"(?:>=?|≥|~)?\s*{NUMBER}\s*[a-z%*?+]*": 1,
}
PYTHON_NUMBER = re.compile(r"[-+]?(?=\.?\d)[\d_]*\.?[\d_]*([eE][-+]?\d+)?")
MAX_TEXT_COUNT = 40  # with more distinct texts, the column needs correcting, and not a key
MIN_PROPORTION_FRACTION = 0.9  # of the positive values, at most 1


def parse_trait_values(
    columns: Columns, indices: Sequence[int], dataset: DatasetConfig, trait: str
) -> Array:
    """Parse the (len(indices), rows) records of `trait`, and ask about all text among them."""
    missing = get_trait_setting(dataset.missing, trait) or []
    recode = get_trait_setting(dataset.recode, trait) or {}
    if not recode:
        try:
            return columns.parse_numbers(indices, missing)
        except InvalidNumberError:
            pass
    labels = Labels.from_cells(columns.cells[:, indices].ravel())
    codes = labels.codes.reshape(len(columns), len(indices))
    texts = np.array([TIMESTAMP.sub("", name).strip() for name in labels.names], dtype=object)
    number_by_text = {text.strip().casefold(): number for text, number in recode.items()}
    recoded = np.array([number_by_text.get(text.casefold(), np.nan) for text in texts])
    texts[~np.isnan(recoded)] = ""
    missing_texts = {str(code).casefold() for code in missing}
    has_sign = np.array([has_percent_sign(t) and t.casefold() not in missing_texts for t in texts])
    cells = columns.cells.copy()
    cells[:, indices] = np.where(has_sign, [text[:-1] for text in texts], texts)[codes]
    try:
        values = replace(columns, cells=cells).parse_numbers(indices, missing)
    except InvalidNumberError as error:
        # A config would read text such as 1e200 or 1_0 as a number, so no key can name it.
        if len(error.counts) > MAX_TEXT_COUNT or any(map(PYTHON_NUMBER.fullmatch, error.counts)):
            raise
        # Without `traits`, a later answer may change the name of a wide table's trait.
        key = trait if dataset.traits or len(indices) == 1 else OTHER_TRAITS
        raise _ask_about_texts(error, dataset, trait, key) from None
    if has_sign.any() and are_proportions(values[~has_sign[codes.T]]):
        row, column = np.argwhere(has_sign[codes])[0]
        location = columns.format_location(row, indices[column])
        raise make_percent_error(
            f"{location} is {texts[codes[row, column]]!r}", "the other plots", values
        )
    return np.where(np.isnan(recoded[codes.T]), values, recoded[codes.T])


def has_percent_sign(cell: str) -> bool:
    return cell.endswith("%") and is_numeric_cell(cell[:-1])


def are_proportions(values: Array) -> bool:
    """Whether nearly all positive `values` are at most 1, and some are below it."""
    positive = values[values > 0]
    return bool((positive < 1).any() and (positive <= 1).mean() >= MIN_PROPORTION_FRACTION)


def make_percent_error(percent_cell: str, other_records: str, values: Array) -> GxeflowError:
    """The error for `other_records`, whose `values` may be proportions or small percentages."""
    example = np.quantile(values[(values > 0) & (values < 1)], 0.5, method="higher")
    return GxeflowError(
        f"{percent_cell}, but {other_records} have no percent sign and look like proportions: "
        f"{example:g} could mean {100 * example:g}% or {example:g}%. Write all the trait's values "
        "in one unit, either all with the sign or all without."
    )


def _ask_about_texts(
    error: InvalidNumberError, dataset: DatasetConfig, trait: str, key: str
) -> QuestionError:
    """`key` stands for `trait` in the answers."""
    is_binary = set(error.numbers.tolist()) == {0, 1}
    suggestions = {
        text: int(number) if float(number).is_integer() else number
        for text in error.counts
        if (number := _suggest_number(text, error.numbers, is_binary)) is not None
    }

    def make_missing_answer(texts: list[str]) -> Answer:
        codes = list(dict.fromkeys([*(get_trait_setting(dataset.missing, trait) or []), *texts]))
        setting = dataset.missing
        return {"missing": setting | {key: codes} if isinstance(setting, dict) else codes}

    answers = [make_missing_answer([*error.counts])]
    if suggestions:
        numbers = (get_trait_setting(dataset.recode, trait) or {}) | suggestions
        others = [text for text in error.counts if text not in suggestions]
        answer = Answer(recode={key: numbers})
        answers.insert(0, answer | make_missing_answer(others) if others else answer)
    return ask(
        "text_may_be_numbers" if suggestions else "text_may_be_missing",
        answers,
        trait,
        cell=error.first_cell,
        expected="yes or no, or 1 or 0"
        if is_binary
        else f"a number with the decimal mark {error.decimal_mark!r}",
        counts=", ".join(f"{count:,} × {text!r}" for text, count in error.counts.items()),
        example={key: {next(iter(error.counts)): 1}},
    )


def _suggest_number(text: str, numbers: Array, is_binary: bool) -> float | None:
    """Return the likely value of `text` in a column with the distinct `numbers`, if it has one."""
    word = text.casefold()
    if is_binary:
        matches = get_close_matches(word, [w for w in DIGIT_BY_WORD if len(w) > 1], 1, 0.65)
        # Abbreviations such as n.o. resemble "no", but stand for no record.
        return int(DIGIT_BY_WORD[matches[0]]) if matches and word.isalpha() else None
    if word in TRACE_WORDS:
        return float(np.min(numbers[numbers > 0] / 2, initial=MAX_TRACE_VALUE))
    for pattern, multiplier in MULTIPLIER_BY_PATTERN.items():
        if match := re.fullmatch(pattern, word):
            return round(multiplier * sum(float(n.replace(",", ".")) for n in match.groups()), 9)
    return None
