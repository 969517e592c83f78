"""The decline of the genetic variance over a programme's cohorts, for lines without relationships.

Selection makes each cohort less diverse than the last. Markers or a pedigree show that in the
kernel. For lines with neither, a cohort's genetic SD is modelled as exp(−decline × years).
"""

import numpy as np

from gxeflow.models.mixed.seasons.terms import equalise_years
from gxeflow.trial import Array, Records
from gxeflow.trial.tables import EnvironmentTable, LineTable

DECLINE_PRIOR_SD = 0.07  # per year; the prior mean is 0
# A year's weather and families change its cohort's apparent variance, by this fraction as an SD.
YEAR_RELATIVE_SD = 0.35
MIN_TOTAL_DECLINE = 0.05  # over all cohorts; a smaller one is not worth a kernel of its own
MIN_COHORT_COUNT, MIN_COHORT_SIZE = 3, 8
DECLINE_GRID = np.linspace(-4, 4, 81) * DECLINE_PRIOR_SD
VARIANCE_GRID = np.geomspace(0.01, 1.5, 60)  # at the mean year, relative to a record's variance


def estimate_sd_decline(
    records: Records, lines: LineTable, environments: EnvironmentTable
) -> float:
    """Return the posterior mean decline of the log genetic SD per year, or 0 if it is negligible.

    Only a cohort's first year counts, since the lines that are retested were selected.
    """
    scales = equalise_years(records, environments).genetic_scales
    years, rows = environments.years[: len(scales)], []
    for year in np.unique(lines.first_years):
        values = records.values[
            np.ix_(years == year, (lines.first_years == year) & ~lines.is_check)
        ]
        if moments := _compute_cohort_moments(values / scales[years == year, None]):
            rows.append((year, *moments))
    if len(rows) < MIN_COHORT_COUNT:
        return 0
    cohort_years, estimates, line_counts, record_counts, within_variances = np.transpose(rows)
    ratios = np.exp(-2 * np.outer(DECLINE_GRID, cohort_years - cohort_years.mean()))
    expected = VARIANCE_GRID[:, None, None] * ratios  # (variances, declines, cohorts)
    mean_errors = within_variances / record_counts
    sampling_variances = (YEAR_RELATIVE_SD * expected) ** 2 + (
        4 * expected * mean_errors + 2 * mean_errors**2 * record_counts / (record_counts - 1)
    ) / line_counts
    deviances = ((estimates - expected) ** 2 / sampling_variances + np.log(sampling_variances)).sum(
        axis=2
    ) + (DECLINE_GRID / DECLINE_PRIOR_SD) ** 2
    weights = np.exp((deviances.min() - deviances) / 2).sum(axis=0)
    decline = float(weights @ DECLINE_GRID / weights.sum())
    return decline if decline * np.ptp(cohort_years) > MIN_TOTAL_DECLINE else 0


def _compute_cohort_moments(values: Array) -> tuple[float, int, float, float] | None:
    """Return the moments of the lines with several records among (m, k) `values`; None if few.

    They are the variance between lines, the line count, the mean record count per line, and the
    variance within lines.
    """
    values = values[np.isfinite(values).sum(axis=1) >= MIN_COHORT_SIZE]
    values = values - np.nanmean(values, axis=1, keepdims=True)
    values = values[:, np.isfinite(values).sum(axis=0) > 1]
    if values.shape[1] < MIN_COHORT_SIZE:
        return None
    counts, within = np.isfinite(values).sum(axis=0), np.nanvar(values, axis=0, ddof=1)
    between = np.average(np.nanmean(values, axis=0) ** 2 - within / counts, weights=counts - 1)
    return between, len(counts), counts.mean(), np.average(within, weights=counts - 1)
