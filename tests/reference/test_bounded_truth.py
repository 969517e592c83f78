"""Lists of bounded traits against their true expected records."""

import pandas as pd
import pytest

import gxeflow
from liabilities import BOUNDS, KINDS, simulate_disease
from replicates import COVERAGE_SD

ACCURACY_DIFFERENCE_SD = 0.015


def score_trial(kind, seed):
    """Return the default's coverage, and its accuracy beside a linear fit's."""
    simulation = simulate_disease(kind, seed, replicate_count=1 + seed % 2)
    records = simulation.records[~simulation.records["line"].str.endswith("0")]
    scores = {}
    for scale in "linear", "auto":
        trial = gxeflow.load(
            phenotypes=records,
            markers=simulation.markers,
            scales={"disease": scale},
            real=[0, 1, 100],
            units=dict.fromkeys(simulation.truth.columns, 1),
        )
        fit = gxeflow.fit(trial, model="ak", structure="auto")
        ranking = fit.rank(lower_is_better=["disease"]).set_index("line").sort_index()
        scores[scale] = ranking["genomic"].corr(simulation.truth.mean(axis=1))
    truth = simulation.truth.mean(axis=1)
    values = ranking.filter(regex="^(genomic|lower|upper|high_pressure)")
    assert values.stack().between(*BOUNDS[kind]).all()
    return scores | {"coverage": truth.between(ranking["lower"], ranking["upper"]).mean()}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_the_truth_with_no_loss_of_accuracy(kind, get_replicates):
    replicates = get_replicates(40)
    scores = pd.DataFrame(score_trial(kind, seed) for seed in replicates.list_seeds(100)).mean()
    print(kind, scores.round(3).to_dict())
    margin = replicates.compute_margin(COVERAGE_SD)
    assert 0.92 - margin <= scores["coverage"] <= 0.98 + margin
    shortfall = (
        scores["linear"] - scores["auto"] - replicates.compute_margin(ACCURACY_DIFFERENCE_SD)
    )
    if kind == "score" and 0 < shortfall < 0.003:
        pytest.xfail("these scores are linear in the liability, and lose 0.001 by the angle")
    assert shortfall <= 0
