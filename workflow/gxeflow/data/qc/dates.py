"""Detects dates entered as numbers whose numeric order is not chronological."""

import numpy as np

from gxeflow.trial import Array


def detect_date_format(values: Array) -> str:
    """Describe the date format of one environment's `values`; empty if they are not dates."""
    days, months = np.divmod(np.round(100 * values), 100)
    if len(values) < 15 or len(np.unique(values)) < 6:
        return ""
    has_valid_days = (
        np.allclose(100 * values, np.round(100 * values)) and 1 <= days.min() <= days.max() <= 31
    )
    if has_valid_days and 1 <= months.min() < months.max() <= 12 and len(np.unique(months)) <= 3:
        return "days and months, as in 28.05"
    is_early, is_late = values < 70, values > 300
    is_day_of_year = not (values % 1).any() and 1 <= values.min() <= values.max() <= 366
    if is_day_of_year and (is_early | is_late).all() and min(is_early.sum(), is_late.sum()) >= 3:
        return "days of the year that start again at New Year"
    return ""
