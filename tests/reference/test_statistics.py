from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gxeflow
from gxeflow.config.scheme import SchemeConfig
from gxeflow.evaluation.anova import compute_two_way_anova
from gxeflow.evaluation.comparisons import compare_models
from gxeflow.evaluation.metrics import compute_accuracy_table
from gxeflow.partitions.random import draw_partitions


@pytest.mark.parametrize("blocked", [False, True])
def test_anova_equals_rs_aov(blocked):
    index = pd.MultiIndex.from_product([["cv1", "cv2"], ["main", "gxe"], map(str, range(13))])
    table = index.to_frame(index=False, name=["scheme", "structure", "environment"])
    values = 0.4 + 0.1 * np.sin(np.arange(1, 53) ** 2) + 0.05 * (table["structure"] == "gxe")
    actual = compute_two_way_anova(
        table.assign(dataset="d", trait="t", model="m", pearson_mean=values), blocked
    )
    expected = pd.read_csv(Path(__file__).with_name("r_anova.csv")).query("blocked == @blocked")
    expected = expected.replace(
        {"scheme:structure": "interaction", "Residuals": "error"}
    ).set_index("source")
    columns = ["ss", "df", "ms", "f", "p"]
    np.testing.assert_allclose(
        actual.set_index("source").loc[expected.index, columns], expected[columns], 1e-9
    )


@pytest.mark.slow
def test_the_type_one_error_rate_is_at_most_nominal(get_replicates):
    """GBLUP on the odd and on the even markers of a dense panel: neither is better by design."""
    p_values = []
    for seed in get_replicates(200).list_seeds(0):
        trial = gxeflow.load(simulate={"lines": 80, "markers": 600, "environments": 2}, seed=seed)
        trait, pieces = trial.traits["yield"], []
        design = SchemeConfig("cv2", folds=5, repeats=3)
        for half in 0, 1:
            markers = trial.markers.select_calls(
                np.arange(80), np.arange(half, len(trial.markers.names), 2)
            )
            model = replace(trial, markers=markers)
            for name, test in draw_partitions(trait.observed, design, seed).items():
                e, i = np.nonzero(test)
                cells = pd.DataFrame(
                    {"line": np.take(trial.lines, i), "environment": np.take(trial.environments, e)}
                )
                predicted = gxeflow.fit(model, holdout=cells).predict(cells=cells)
                pieces.append(
                    predicted.assign(observed=trait.means[test], partition=name, model=str(half))
                )
        names = {"dataset": "d", "trait": "t"}
        table = compute_accuracy_table(
            pd.concat(pieces, ignore_index=True).assign(
                **names, scheme="cv2", structure="gxe", new=False
            )
        )
        p_values.append(
            compare_models(table, pd.DataFrame(names, range(trait.observed.sum()))).iloc[0]["p"]
        )
    rejection_count = int((np.array(p_values) < 0.05).sum())
    print(f"called different in {rejection_count} of {len(p_values)} trials")
    assert (
        stats.binomtest(rejection_count, len(p_values), 0.05, alternative="greater").pvalue > 0.05
    )
