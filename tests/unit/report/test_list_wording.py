"""The sentences that relate the list's accuracy to the comparison, from synthetic tables."""

import numpy as np
import pandas as pd
import pytest

from gxeflow.config.resolve import resolve_config
from gxeflow.evaluation.comparisons import compare_models
from gxeflow.evaluation.metrics import compute_accuracy_table, summarise_accuracy
from gxeflow.findings import make_finding
from gxeflow.pipeline.job_types.accuracy import StatisticsSettings
from gxeflow.pipeline.steps import statistics
from gxeflow.report import tables, wording
from gxeflow.report.results import Results
from gxeflow.storage.files import write_json
from gxeflow.storage.result_tables import read_table, write_table

NAMES = {"dataset": "d", "trait": "t", "scheme": "cv2"}
# By model and structure: the SD of its errors, and its number of partitions.
METHODS = {("gblup", "gxe"): (1.2, 5), ("gk", "gxe"): (1, 5), ("the-list", "auto"): (0.3, 3)}


def write_results(directory, methods=METHODS):
    """Write the tables of the comparison. Return the mean correlation of the last method."""
    rng, pieces = np.random.default_rng(0), []
    observed = rng.normal(size=(5, 400))
    for (model, structure), (error_sd, partition_count) in methods.items():
        predicted = observed + error_sd * rng.normal(size=observed.shape)
        correlations = [np.corrcoef(pair)[0, 1] for pair in zip(observed, predicted, strict=True)]
        names = NAMES | {"model": model, "structure": structure, "environment": "E", "new": False}
        pieces += [
            pd.DataFrame(
                names | {"partition": str(k), "observed": observed[k], "predicted": predicted[k]}
            )
            for k in range(partition_count)
        ]
    accuracy = compute_accuracy_table(pd.concat(pieces, ignore_index=True))
    records = pd.DataFrame(
        {"dataset": "d", "trait": "t", "line": range(2000), "environment": ["E", "F"] * 1000}
    )
    for name, table in {
        "accuracy": accuracy,
        "records": records,
        "summary": summarise_accuracy(accuracy, {("d", "t"): 2000}),
        "comparisons": compare_models(accuracy, records),
    }.items():
        write_table(directory / f"{name}.csv", table)
    return np.mean(correlations[:partition_count])


def describe_list(directory, finding, **keys):
    write_json(directory / "d/t/ranking.json", {"findings": [finding._asdict()]})
    config = resolve_config({"datasets": {"d": {"simulate": {}}}} | keys)
    results = Results(directory, "d", "t", list_structure="auto")
    (paragraph,) = wording.describe_list_accuracy(results, config)
    return " ".join(paragraph)


def test_a_list_model_on_fewer_partitions_is_compared_on_those(tmp_path):
    write_results(tmp_path)
    results = Results(tmp_path, "d", "t", list_structure="auto")
    config = resolve_config({"datasets": {"d": {"simulate": {}}}})
    ((headline, margins),) = wording.describe_best_methods(results, config)
    assert "(gk, gxe) is the most accurate of those that ran on all 5 partitions" in headline
    assert "(the-list, auto), on the 3 partitions that they share, is ahead of gk" in margins
    assert margins.endswith("which is more than noise.")
    assert tables.tabulate_metrics(results)["cv2, 3 partitions"]["model"].iloc[0] == "the-list"
    assert set(tables.tabulate_accuracy(results)["scheme"]) == {"cv2"}


def test_the_quoted_accuracy_is_traced_to_its_row(tmp_path):
    expected = write_results(tmp_path)
    finding = make_finding("list_accuracy", "t", accuracy={"retested": expected, "new": 0.4})
    text = describe_list(tmp_path, finding)
    assert f"The {expected:.2f} is its {expected:.3f} on 3 partitions of cv2" in text
    assert "The 0.40 is from separate folds of cv1" in text
    finding = make_finding("list_accuracy", "t", accuracy={"retested": 0.5})
    text = describe_list(tmp_path, finding, ranking={"weights": {"E": 1}})
    assert text.endswith("since it weights the environments as the list does.")


def test_a_list_for_next_season_quotes_forward_accuracy(tmp_path):
    write_results(tmp_path)
    accuracy_by_year = {"new": {"2025": 0.21}, "retested": {"2025": 0.45}}
    finding = make_finding("forward_accuracy", "t", accuracy_by_year=accuracy_by_year)
    text = describe_list(tmp_path, finding)
    assert "0.21 for new lines and 0.45 for retested lines" in text
    assert "cv2 below do not apply to it" in text


@pytest.mark.parametrize("name", ["anova", "contrasts"])
def test_the_tests_of_the_papers_omit_the_list_model(tmp_path, name):
    for directory, method_count in (tmp_path / "with", 3), (tmp_path / "without", 2):
        write_results(directory, dict(list(METHODS.items())[:method_count]))
        settings = StatisticsSettings({"gblup": "gblup", "gk": "gk"})
        statistics.run(settings, directory / "provenance/statistics.json")
    pd.testing.assert_frame_equal(
        *(read_table(tmp_path / directory / f"{name}.csv") for directory in ("with", "without"))
    )
