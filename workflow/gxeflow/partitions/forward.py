"""Partitions that test a year from the years before it. Fit jobs may import this module."""

import numpy as np

from gxeflow.partitions.random import Partition
from gxeflow.trial import Array, Mask, Trial


def list_record_years(trial: Trial, trait: str) -> list[int]:
    """The sorted known years in which `trait` has records."""
    if trial.environment_table is None:
        return []
    years = trial.environment_table.years[trial.traits[trait].observed.any(axis=1)]
    return np.unique(years[~np.isnan(years)]).astype(int).tolist()


def make_forward_partition(observed: Mask, years: Array, test_year: int) -> Partition:
    """Test the (m, n) `observed` cells of `test_year`, given the environments' (m,) `years`.

    All cells of that year and of later ones are hidden, so that no other trait's record from them
    reaches the fit. So are the records of an unknown year.
    """
    hidden = (years >= test_year)[:, None] | (observed & np.isnan(years)[:, None])
    return Partition(observed & (years == test_year)[:, None], hidden)
