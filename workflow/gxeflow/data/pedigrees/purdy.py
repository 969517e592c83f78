"""Parses Purdy strings, such as `A/B//C/3/D` and `A*2/B`, into trees of crosses."""

import re
from collections.abc import Callable, Container
from typing import NamedTuple

# A line's name, empty if unknown; or the two parents of an unnamed cross.
type Ancestry = str | tuple[Ancestry, Ancestry]

# `*n` before the operator, or `n*` after it, is the number of doses of a recurrent parent.
OPERATOR = re.compile(
    r"(?:\s*\*\s*(?P<left_dose>[1-9]))?"
    r"(?:\s*(?:/\s*(?P<order>[1-9]\d?)\s*/(?!/)|(?P<slashes>/+)|×)\s*|\s+[xX]\s+)"
    r"(?:(?P<right_dose>[1-9])\s*\*\s*)?"
)
LEADING_DOSE, TRAILING_DOSE = re.compile(r"([1-9])\*([^/]+)"), re.compile(r"([^/]+)\*([1-9])")
MAX_NAME_OPERATOR_COUNT = 4
MAX_OPERATOR_COUNT = 300


class PurdyError(ValueError):
    """The string does not determine a tree of crosses."""


class PurdyParser(NamedTuple):
    known_names: Container[str]  # these are never split, even if they contain an operator
    line: str = ""  # whose pedigree is parsed: a line named `A/B` may have the pedigree `A/B`

    def parse_ancestry(self, text: str) -> Ancestry:
        """Split `text` at its operator of highest order, and parse both sides."""
        text = text.strip()
        if self._is_known(text):
            return text
        if not (operators := self._find_operators(text)):
            if not OPERATOR.search(text):
                return self._split_unspaced_cross(text)
            if text[0] + text[-1] not in ("()", "[]"):
                raise PurdyError(text)
            return self.parse_ancestry(text[1:-1])
        orders = [int(match["order"] or len(match["slashes"] or "/")) for match in operators]
        if orders.count(max(orders)) > 1 or len(orders) > MAX_OPERATOR_COUNT:
            raise PurdyError(text)
        operator = operators[orders.index(max(orders))]
        left, right = text[: operator.start()], text[operator.end() :]
        left_dose, right_dose = operator["left_dose"], operator["right_dose"]
        if not self._is_known(left) and (match := LEADING_DOSE.fullmatch(left)):
            left_dose, left = match.groups()
        if not self._is_known(right) and (match := TRAILING_DOSE.fullmatch(right)):
            right, right_dose = match.groups()
        if left_dose and right_dose:
            raise PurdyError(text)
        first, second = self.parse_ancestry(left), self.parse_ancestry(right)
        cross: Ancestry = first, second
        for _ in range(1, int(left_dose or right_dose or 1)):
            cross = (first, cross) if left_dose else (cross, second)
        return cross

    def _split_unspaced_cross(self, text: str) -> Ancestry:
        """Return the parents of `AxB` if exactly one `x` separates two known names, else `text`."""
        splits = (
            (text[: match.start()].strip(), text[match.end() :].strip())
            for match in re.finditer("(?<=.)[xX](?=.)", text)
        )
        crosses = [pair for pair in splits if all(map(self._is_known, pair))]
        return crosses[0] if len(crosses) == 1 else text

    def _is_known(self, name: str) -> bool:
        return name != self.line and name in self.known_names

    def _find_operators(self, text: str) -> list[re.Match[str]]:
        """Return the operators that are outside brackets and outside known names."""
        # In `A/12/B`, the digits may end a known name, so such names are masked first.
        masked = list(text)
        bounds = [m.span() for m in re.finditer(r"\s*[/×*]+\s*|\s+[xX]\s+|[()\[\]]", text)]
        starts = [0, *(end for _, end in bounds)]
        ends = [*(start for start, _ in bounds), len(text)]
        first = 0
        while first < len(starts):
            last_indices = range(min(first + MAX_NAME_OPERATOR_COUNT, len(bounds)), first, -1)
            last = next(
                (i for i in last_indices if self._is_known(text[starts[first] : ends[i]])), first
            )
            if last > first:
                masked[starts[first] : ends[last]] = "_" * (ends[last] - starts[first])
            first = last + 1
        depth = 0
        for index, character in enumerate(masked):
            depth += (character in "([") - (character in ")]")
            masked[index] = "_" if depth else character
        return list(OPERATOR.finditer("".join(masked)))


def list_ancestry_names(ancestry: Ancestry) -> list[str]:
    """Return the names in `ancestry` from left to right, with repeats and empty ones."""
    if isinstance(ancestry, str):
        return [ancestry]
    return [name for parent in ancestry for name in list_ancestry_names(parent)]


def rename_ancestry(ancestry: Ancestry, rename: Callable[[str], str]) -> Ancestry:
    if isinstance(ancestry, str):
        return rename(ancestry)
    return rename_ancestry(ancestry[0], rename), rename_ancestry(ancestry[1], rename)


def format_ancestry(ancestry: Ancestry) -> str:
    """Return `ancestry` as `(A × B) × C`, in a canonical order: reciprocals are equal."""
    if isinstance(ancestry, str):
        return ancestry or "?"
    parts = (
        format_ancestry(parent) if isinstance(parent, str) else f"({format_ancestry(parent)})"
        for parent in ancestry
    )
    return " × ".join(sorted(parts))
