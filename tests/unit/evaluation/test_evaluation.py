import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gxeflow.evaluation.anova import compute_two_way_anova
from gxeflow.evaluation.comparisons import adjust_holm, compare_models, compute_corrected_t_test
from gxeflow.evaluation.contrasts import build_contrast_table
from gxeflow.evaluation.metrics import (
    FIT_COLUMNS,
    METRICS,
    OVERALL,
    compute_accuracy_table,
    summarise_accuracy,
)
from gxeflow.evaluation.tables import compute_mean_accuracy


def make_predictions(seed=0):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([["1", "2", "3"], ["A", "B"], range(20)])
    table = index.to_frame(index=False, name=["partition", "environment", "line"])
    means = 100 * (table["environment"] == "A")
    table = table.assign(
        observed=means + rng.normal(size=120), predicted=means + rng.normal(size=120)
    )
    return table.assign(
        **{key: "x" for key in FIT_COLUMNS if key != "partition"}, new=table["line"] < 8
    )


def test_metrics_are_taken_within_environments():
    table = make_predictions()
    result = compute_accuracy_table(table)
    for row in result.itertuples():
        part = table[(table.partition == row.partition) & (table.environment == row.environment)]
        assert row.pearson == pytest.approx(np.corrcoef(part.observed, part.predicted)[0, 1])
        assert row.msep == pytest.approx(np.mean((part.observed - part.predicted) ** 2))
    overall = summarise_accuracy(result, {("x", "x"): 200}).set_index("environment").loc[OVERALL]
    by_partition = result["pearson"].to_numpy().reshape(3, 2).mean(axis=1)
    assert overall.pearson_mean == pytest.approx(by_partition.mean())
    assert overall.pearson_se == pytest.approx(by_partition.std(ddof=1) * np.sqrt(1 / 3 + 40 / 160))


def test_accuracy_is_split_into_new_and_retested_lines():
    table = make_predictions().query("partition == '1' and environment == 'A'")
    row = compute_accuracy_table(table).loc[0]
    assert (row.n_new, row.n_retested) == (8, 12)
    for part, actual in (table[:8], row.pearson_new), (table[8:], row.pearson_retested):
        assert actual == pytest.approx(part["observed"].corr(part["predicted"]))


def test_the_best_lines_are_the_lowest_where_lower_is_better():
    table = make_predictions().query("partition == '1' and environment == 'A'")
    high, low = (
        compute_accuracy_table(table).loc[0],
        compute_accuracy_table(table, [("x", "x")]).loc[0],
    )
    selected = table.nsmallest(4, "predicted")["observed"]
    assert low.top20_gain == pytest.approx(table["observed"].mean() - selected.mean())
    assert (low.pearson, low.msep, low.slope) == pytest.approx(
        (high.pearson, high.msep, high.slope)
    )


@pytest.mark.parametrize("lower_is_better", [[], [("x", "x")]])
def test_with_shared_plot_errors_the_metrics_equal_those_of_independent_plots(lower_is_better):
    truth, error, independent_error, noise = np.random.default_rng(0).normal(size=(4, 50_000))
    genomic = 0.4 * truth + 0.3 * error + 0.4 * noise
    names = dict.fromkeys([*FIT_COLUMNS, "environment"], "x") | {"new": True, "sd": 1}
    independent = pd.DataFrame(
        names | {"observed": truth + independent_error, "predicted": genomic}
    )
    shared = independent.assign(observed=truth + error, predicted=genomic + error, genomic=genomic)
    actual = compute_accuracy_table(
        shared.assign(alone=noise, shared_error=0.3), lower_is_better
    ).loc[0]
    columns = [*METRICS, "pearson_new"]
    expected = compute_accuracy_table(independent, lower_is_better).loc[0, columns].to_dict()
    assert actual[columns].to_dict() == pytest.approx(expected, 0.05)
    assert actual.pearson_records == pytest.approx(shared["observed"].corr(shared["predicted"]))
    unshared = compute_accuracy_table(
        shared.assign(alone=noise, shared_error=0.0), lower_is_better
    ).loc[0]
    assert unshared.pearson == actual.pearson_records


def test_rank_and_selection_metrics():
    table = make_predictions().query("partition == '1' and environment == 'A'")
    row, truth = compute_accuracy_table(table).loc[0], table["observed"]
    assert row.spearman == pytest.approx(stats.spearmanr(truth, table["predicted"]).statistic)
    assert row.slope == pytest.approx(np.polyfit(table["predicted"], truth, 1)[0])
    selected = table["predicted"].nlargest(4).index
    assert row.top20_overlap == len(selected.intersection(truth.nlargest(4).index)) / 4
    assert row.top20_gain == pytest.approx(truth[selected].mean() - truth.mean())
    tied = compute_accuracy_table(table.assign(predicted=1.0)).loc[0]
    assert (tied.top10_overlap, tied.top10_gain) == pytest.approx((0.1, 0))


def test_paired_tests():
    differences = np.random.default_rng(0).normal(0.3, 1, 12)
    uncorrected = stats.ttest_1samp(differences, 0)
    assert compute_corrected_t_test(differences, 0)[1:] == pytest.approx(
        (*uncorrected.confidence_interval(), uncorrected.pvalue)
    )
    corrected_p = 2 * stats.t.sf(abs(uncorrected.statistic) / np.sqrt(1 + 12 * 0.25), 11)
    assert compute_corrected_t_test(differences, 0.25)[3] == pytest.approx(corrected_p)
    p = np.array([0.01, 0.4, 0.02, 0.011])
    np.testing.assert_allclose(adjust_holm(np.append(p, np.nan)), [0.04, 0.4, 0.04, 0.04, np.nan])


def test_models_are_compared_on_the_partitions_that_they_share():
    one = compute_accuracy_table(make_predictions()).assign(model="ann")
    other = one[one["partition"] != "1"].assign(model="cnn", pearson=lambda t: t["pearson"] - 0.1)
    records = pd.DataFrame({"dataset": "x", "trait": ["x"] * 200})
    row = compare_models(pd.concat([one, other]), records).iloc[0]
    assert (row.metric, row.model, row.partitions, row.difference) == (
        "pearson",
        "ann",
        2,
        pytest.approx(0.1),
    )
    row = build_contrast_table(pd.concat([one, other]), {"ann": "ann", "cnn": "cnn"}).loc[0]
    assert row.first_mean - row.second_mean == pytest.approx(0.1)


def test_constant_predictions_score_zero_and_two_records_give_nan():
    assert (compute_accuracy_table(make_predictions().assign(predicted=0.1))["pearson"] == 0).all()
    assert compute_accuracy_table(make_predictions().query("line < 2"))["pearson"].isna().all()


def test_predictions_that_differ_by_rounding_alone_are_constant():
    constant = make_predictions().assign(predicted=5.0)
    rounded = constant.assign(predicted=5 + 1e-14 * constant["observed"])
    assert rounded["predicted"].nunique() > 2
    pd.testing.assert_frame_equal(compute_accuracy_table(rounded), compute_accuracy_table(constant))


def make_summary(schemes=("cv1", "cv2"), structures=("main", "gxe")):
    index = pd.MultiIndex.from_product([schemes, structures, list("ABCDE")])
    table = index.to_frame(index=False, name=["scheme", "structure", "environment"])
    values = np.random.default_rng(0).random(len(table))
    return table.assign(dataset="d", trait="t", model="m", pearson_mean=values)


def test_anova_equals_the_closed_form_sums_of_squares():
    table = make_summary(structures=("main", "gxe", "single"))
    y = table["pearson_mean"].to_numpy().reshape(2, 3, 5)[:, :2]
    result = compute_two_way_anova(table).set_index("source")
    assert result.loc["scheme", "ss"] == pytest.approx(20 * y.mean(axis=(1, 2)).var())
    assert result.loc["structure", "ss"] == pytest.approx(20 * y.mean(axis=(0, 2)).var())
    assert result.loc["error", "ss"] == pytest.approx(20 * y.var(axis=2).mean())
    assert list(result["df"]) == [1, 1, 1, 16]


@pytest.mark.parametrize("factor", ["schemes", "structures"])
def test_anova_is_skipped_with_a_reason(factor):
    (note,) = compute_two_way_anova(make_summary(**{factor: ["one"]}))["note"]
    assert f"two {factor}" in note


def test_the_lists_accuracy_follows_its_target_and_needs_enough_lines():
    def make_fit(lines):
        observed = np.tile(np.arange(lines, dtype=float), 2)
        columns = {
            "environment": np.repeat(["A", "B"], lines),
            "observed": observed,
            "predicted": observed * np.repeat([1, -1], lines),
            "new": np.ones(2 * lines, dtype=bool),
        }
        return {"names": dict.fromkeys(FIT_COLUMNS, "x"), "predictions": columns}

    assert compute_mean_accuracy([make_fit(9)], True, {}) == pytest.approx(0)
    assert compute_mean_accuracy([make_fit(9)], True, {"A": 3, "B": 1}) == pytest.approx(0.5)
    assert np.isnan(compute_mean_accuracy([make_fit(9)], False, {}))
    assert np.isnan(compute_mean_accuracy([make_fit(3)], True, {}))
