"""Zhao and Sheng's contrasts: percentage gains in accuracy, with t tests paired by environment."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from gxeflow.evaluation.comparisons import compute_corrected_t_test

LABEL_COLUMNS = ["contrast", "within", "first", "second"]
COLUMNS = [
    "dataset",
    "trait",
    *LABEL_COLUMNS,
    "pairs",
    "first_mean",
    "second_mean",
    "gain_percent",
    "p",
]
TRADITIONAL_MODELS = ("gblup", "brr", "bayesa", "bayesb")
NETWORK_MODELS = ("mlp", "ann", "cnn")

Contrast = tuple[str, str, str, str, pd.DataFrame]


def build_contrast_table(accuracy: pd.DataFrame, models: Mapping[str, str]) -> pd.DataFrame:
    """Return a row per contrast. `models` maps each label to its registered model."""
    rows = []
    for study, group in accuracy.dropna(subset="pearson").groupby(["dataset", "trait"], sort=False):
        for *names, pairs in (
            *_list_model_contrasts(group, models),
            *_list_design_contrasts(group),
        ):
            first, second = pairs.to_numpy().T
            if len(first):
                gain = 100 * (first.mean() / second.mean() - 1) if second.mean() > 0 else np.nan
                p = compute_corrected_t_test(first - second, 0)[3]
                rows.append([*study, *names, len(first), first.mean(), second.mean(), gain, p])
    return pd.DataFrame(rows, columns=COLUMNS)


def _list_model_contrasts(group: pd.DataFrame, models: Mapping[str, str]) -> Iterator[Contrast]:
    """Networks against each other and against the traditional models, on shared partitions."""
    cell_columns = ["scheme", "structure", "environment"]
    wide = group.pivot(index=[*cell_columns, "partition"], columns="model", values="pearson")
    networks, traditional = (
        [m for m in wide if models[m] in kind] for kind in (NETWORK_MODELS, TRADITIONAL_MODELS)
    )

    def pair_by_environment(first: pd.Series, second: pd.Series) -> pd.DataFrame:
        return pd.concat([first, second], axis=1).dropna().groupby(cell_columns).mean()

    for first, second in combinations(networks, 2):
        yield "networks", "all", first, second, pair_by_environment(wide[first], wide[second])
    for network in networks if traditional else ():
        pairs = pair_by_environment(wide[network], wide[traditional].mean(axis=1, skipna=False))
        for design, part in pairs.groupby(cell_columns[:2]):
            yield "network against traditional", ", ".join(design), network, "traditional", part


def _list_design_contrasts(group: pd.DataFrame) -> Iterator[Contrast]:
    """For each model: structures within a scheme, and schemes within a structure."""
    for factor, fixed in ("structure", "scheme"), ("scheme", "structure"):
        for within, part in group.groupby(["model", fixed]):
            means = part.pivot_table(index="environment", columns=factor, values="pearson")
            # The richer design comes first: gxe before main, and cv2 before cv1.
            for first, second in combinations(sorted(means, reverse=factor == "scheme"), 2):
                yield (
                    f"{factor}s",
                    ", ".join(within),
                    first,
                    second,
                    means[[first, second]].dropna(),
                )
