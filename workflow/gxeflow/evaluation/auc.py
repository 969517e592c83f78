"""The area under the ROC curve, for a yes or no trait."""

import pandas as pd


def compute_auc(records: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Return, by `keys`, the probability that a yes has a higher `predicted` value than a no.

    Ties count half. `observed` is a cell's fraction of yes, and it counts as a no by the
    remainder. The AUC is NaN for a group whose records are all equal.
    """
    records = records.assign(yes=records["observed"], no=1 - records["observed"])
    ties = records.groupby([*keys, "predicted"])[["yes", "no"]].sum()
    lower_no_counts = ties["no"].groupby(keys).cumsum() - ties["no"] / 2
    totals = ties.assign(concordant=ties["yes"] * lower_no_counts).groupby(keys).sum()
    varies = records.groupby(keys)["observed"].nunique() > 1
    return totals["concordant"] / (totals["yes"] * totals["no"]).where(varies)
