"""Formats numbers for sentences and the terminal, without exponents."""

import math

MAX_DECIMAL_COUNT = 12


def count_decimals(value: float, digit_count: int) -> int:
    """Return the number of decimal places that shows `digit_count` significant digits."""
    if not value or not math.isfinite(value):
        return 0
    exponent = int(f"{value:.{digit_count - 1}e}".partition("e")[2])
    return min(max(digit_count - 1 - exponent, 0), MAX_DECIMAL_COUNT)


def format_number(value: float, digit_count: int = 3, *, signed: bool = False) -> str:
    """Format `value` with `digit_count` significant digits, or all those of its integer part."""
    return f"{value:{'+' * signed}z,.{count_decimals(value, digit_count)}f}"


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Format a count with its noun, as in `1 line` and `1,200 lines`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
