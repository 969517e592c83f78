"""Handles unrandomised sowing, where adjacent relatives are confounded with a spatial trend."""

import numpy as np
import pandas as pd

from gxeflow.trial import Array
from gxeflow.trial.agreement import correlate_rows

MIN_Z_SCORE = 3  # of the trends' mean correlation between environments
MIN_RANK_CORRELATION, MIN_LINE_COUNT = 0.9, 20


def estimate_repeated_trend(layout: pd.DataFrame, trend: Array) -> Array:
    """Return the (N,) part of each plot's `trend` that its line has in other environments too.

    Soil effects are independent between sites, so that part is genetic. It is zero if the lines
    were randomised at each site.
    """
    table = layout.assign(trend=trend).pivot_table("trend", "environment", "line")
    correlation_matrix, shared_counts = correlate_rows(*[table.to_numpy()] * 2)
    np.fill_diagonal(shared_counts, 0)
    mean_correlation = (
        np.average(correlation_matrix, weights=shared_counts) if shared_counts.any() else 0
    )
    if mean_correlation * np.sqrt(shared_counts.max()) < MIN_Z_SCORE:
        return np.zeros(len(trend))
    counts = table.count()
    line_trends = (
        table.mean()
        * counts
        * mean_correlation
        / (1 + (counts - 1) * mean_correlation)
        * (counts > 1)
    )
    return line_trends.reindex(layout["line"], fill_value=0).to_numpy()


def find_unrandomised_environments(layout: pd.DataFrame) -> list[int]:
    """Return the codes of environments whose plot positions follow the order of the line names."""
    environment_codes = []
    for code, plots in layout.groupby("environment"):
        first_replicate = plots[plots["replicate"] == plots["replicate"].min()]
        first_replicate = first_replicate.drop_duplicates("line", keep=False)[
            ["line", "block", "row", "column"]
        ]
        ranks = first_replicate.rank().to_numpy().T
        if (
            len(first_replicate) >= MIN_LINE_COUNT
            and np.abs(correlate_rows(ranks[:1], ranks[1:])[0]).max() > MIN_RANK_CORRELATION
        ):
            environment_codes.append(int(code))
    return environment_codes
