"""Corrects validation records for plot errors that they share with other traits."""

import numpy as np
import pandas as pd


def remove_shared_errors(predictions: pd.DataFrame, fit_columns: list[str]) -> pd.DataFrame:
    """For fits with a `shared_error`, correct `observed` and set `predicted` to `genomic`.

    The corrected records keep their mean and variance in each environment, as independent plots
    would, but their covariance with the genomic values falls by the mean shared error.
    `fit_columns` identify a fit.
    """
    shared_errors = predictions["shared_error"].astype(float).fillna(0)
    is_nonzero = shared_errors.abs() > 1e-9 * predictions["sd"].astype(float) ** 2
    keys = [predictions[name] for name in (*fit_columns, "environment")]
    has_shared_errors = is_nonzero.groupby(keys[:-1]).transform("any")
    group = shared_errors.groupby(keys).ngroup()

    def compute_group_mean(values: pd.Series) -> pd.Series:
        return values.groupby(group).transform("mean")

    observed, genomic = predictions["observed"], predictions["genomic"]
    y, g = observed - compute_group_mean(observed), genomic - compute_group_mean(genomic)
    scale = np.sqrt(compute_group_mean(y * y) * compute_group_mean(g * g))
    excess_covariance = compute_group_mean(shared_errors) * (
        1 - 1 / group.map(group.value_counts())
    )
    raw_correlation = compute_group_mean(y * g) / scale
    target_correlation = (raw_correlation - excess_covariance / scale).clip(-1, 1)
    scaled_genomic = (
        g * scale / compute_group_mean(g * g)
    )  # the genomic values, with the records' SD
    residuals = (y - raw_correlation * scaled_genomic) * np.sqrt(
        (1 - target_correlation**2) / (1 - raw_correlation**2).clip(1e-12)
    )
    corrected = (
        compute_group_mean(observed) + target_correlation * scaled_genomic + residuals
    ).where(has_shared_errors & (scale > 0), observed)
    return predictions.assign(
        observed=corrected, predicted=predictions["predicted"].mask(has_shared_errors, genomic)
    )
