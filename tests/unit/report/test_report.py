"""The report's statements, from synthetic result tables."""

import numpy as np
import pandas as pd
import pytest

from gxeflow.config.resolve import resolve_config
from gxeflow.evaluation.comparisons import compare_models
from gxeflow.evaluation.metrics import compute_accuracy_table
from gxeflow.report import methods, ranking_figures, wording
from gxeflow.report.figures import FIGURES
from gxeflow.report.results import Results
from gxeflow.report.trial_figures import plot_population
from gxeflow.storage.layout import FIGURE_NAMES
from gxeflow.storage.result_tables import write_table

NAMES = {"dataset": "d", "trait": "t"}
# Each model's error and partitions. The first partition is the easiest, and all that `net` ran on.
MODELS = {"best": (0.5, 6), "close": (0.56, 6), "poor": (3, 6), "net": (0.9, 1)}


@pytest.fixture
def results(tmp_path):
    rng, pieces = np.random.default_rng(0), []
    truth = rng.normal(size=(6, 200))
    for model, (error, partitions) in MODELS.items():
        for k in range(partitions):
            predicted = truth[k] + error * (1 if k else 0.3) * rng.normal(size=200)
            names = NAMES | {
                "scheme": "cv2",
                "partition": str(k),
                "model": model,
                "structure": "gxe",
            }
            pieces.append(
                pd.DataFrame(
                    names
                    | {
                        "environment": "E",
                        "observed": truth[k],
                        "predicted": predicted,
                        "new": np.arange(200) < 3,
                    }
                )
            )
    tables = {"accuracy": compute_accuracy_table(pd.concat(pieces, ignore_index=True))}
    tables["records"] = pd.DataFrame(NAMES | {"line": range(1200), "environment": "E"})
    tables["comparisons"] = compare_models(*tables.values())
    for name, table in tables.items():
        write_table(tmp_path / f"{name}.csv", table)
    return Results(tmp_path, "d", "t", list_structure="gxe")


def test_models_are_compared_only_on_shared_partitions(results):
    panels = results.overall.groupby("scheme")["model"].agg(list).to_dict()
    assert panels == {
        "cv2": ["best", "close", "poor"],
        "cv2, 1 partition": ["best", "close", "net", "poor"],
    }


def test_text_and_figure_use_the_same_significance_criterion(results):
    alternatives = results.against_best.set_index("model")
    assert (
        list(alternatives.index[alternatives["clear"]])
        == list(alternatives.index[alternatives["high"] < 0])
        == ["poor"]
    )
    settings = {label: {"model": "gk"} for label in MODELS}
    config = resolve_config(
        {"datasets": {"d": {"simulate": {}}}, "models": list(MODELS), "settings": settings}
    )
    ((headline, margins),) = wording.describe_best_methods(results, config)
    assert "the Gaussian kernel with the same G×E everywhere (best, gxe)" in headline
    assert "which is within noise. It is clearly ahead of 1 of the 2 testable" in margins
    assert "One more shares only one partition" in margins
    assert "-0." not in margins
    assert "two kinds" not in headline  # three new lines a fold are too few to quote


@pytest.mark.parametrize(
    ("environments", "question"),
    [(["E"], "lines without records"), (["E", "F"], "lines tested in other environments")],
)
def test_cv2_in_one_environment_is_of_lines_without_records(results, environments, question):
    records = pd.DataFrame(NAMES | {"line": range(1200)})
    records["environment"] = np.resize(environments, 1200)
    write_table(results.output_directory / "records.csv", records)
    settings = {label: {"model": "gk"} for label in MODELS}
    config = resolve_config(
        {"datasets": {"d": {"simulate": {}}}, "models": list(MODELS), "settings": settings}
    )
    ((headline, _),) = wording.describe_best_methods(results, config)
    assert headline.startswith(f"For {question} (cv2)")


@pytest.mark.parametrize(
    ("keys", "phrase"),
    [({}, "unrelated"), ({"kinship": "k.csv"}, "kinship"), ({"markers": "m.csv"}, "marker")],
)
def test_the_glossary_says_what_relates_the_lines(keys, phrase, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "p.csv", *keys.values():
        (tmp_path / name).touch()
    dataset = {"phenotypes": "p.csv", "traits": ["t"], **keys}
    config = resolve_config({"datasets": {"d": dataset}, "models": ["gblup"]})
    meanings = wording.build_glossary(config).set_index("name")["meaning"]
    assert phrase in meanings["gblup"]
    assert meanings.str.contains("marker").any() == ("markers" in keys)


def test_the_kinship_map_is_not_enlarged_in_the_pdf(tmp_path):
    rng = np.random.default_rng(0)
    tables = {
        "components": pd.DataFrame({"share": [0.2, 0.1]}),
        "lines": pd.DataFrame(rng.normal(size=(100, 2)), columns=["pc1", "pc2"]),
        "kinship": pd.DataFrame(rng.normal(size=(300, 300))).assign(line="L"),
    }
    for name, table in tables.items():
        write_table(tmp_path / f"genotypes/d/{name}.csv", table)
    plot_population(Results(tmp_path, "d", "t")).savefig(path := tmp_path / "a.pdf", dpi=300)
    assert path.stat().st_size < 300 * 300 * 4


def test_figures_have_the_declared_file_names_and_a_caption():
    assert sorted(entry.name for entry in FIGURES) == sorted(FIGURE_NAMES)
    assert all(entry.plot.__doc__ for entry in FIGURES)


def test_assumed_correlations_are_not_drawn(results):
    table = pd.DataFrame({"environment": list("aabb"), "correlation": [1, 0.5, 0.5, 1]})
    write_table(results.output_directory / "d/t/genetic_correlations.csv", table)
    assert ranking_figures.plot_genetic_correlations(results) is None
    assert ranking_figures.plot_genetic_correlations(
        Results(results.output_directory, "d", "t", False, "auto")
    )


def test_the_methods_credit_each_model_with_what_it_used():
    config = {
        "datasets": {"a": {"simulate": {}}},
        "models": ["ak", "brr", "ann"],
        "structures": ["gxe", "auto"],
        "settings": {"ann": {"units": 30, "batch": 56}},
    }
    text = methods.write_methods(
        resolve_config(config),
        adjusted_datasets=(),
        size_sentences={"a": ""},
        target_sites={},
        scales={},
    )
    assert "exact" not in text
    assert "halving" not in text
    assert (
        "brr and ann were fitted with main effects and genotype × environment interaction." in text
    )
