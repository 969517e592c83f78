"""Python and saved models reproduce a study's selection, and no command overwrites an input."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.cli import main
from gxeflow.storage.result_tables import read_table
from helpers import make_small_tables, run_gxeflow, write_files

PHENOTYPES, CALLS = make_small_tables(lines=60)
CALLS = 2 * (CALLS // 2)  # inbred, so that crosses have an SD
# The best yielders are the tallest, so the limit culls the top of the list for yield.
PHENOTYPES["height"] = np.random.default_rng(0).normal(80 + 2 * PHENOTYPES["yield"]).round(1)
PHENOTYPES = PHENOTYPES[PHENOTYPES["line"].isin(CALLS.index[:45])]
MAP = pd.DataFrame(
    {
        "marker": CALLS.columns,
        "chromosome": np.arange(60) // 20 + 1,
        "position": np.arange(60) % 20 * 5,
    }
)
FILES = {"phenotypes": "phenotypes.csv", "markers": "markers.csv", "map": "map.csv"}
LIST_KEYS = {
    "index": {"yield": 3, "height": 1},
    "lower_is_better": ["height"],
    "limits": {"height": {"max": 92.2}},
    "checks": ["L1", "L50"],
    "top": 5,
    "targets": {"south": ["E2", "E3"], "north": {"E1": 3, "E2": 1}},
}
CONFIG = {
    "datasets": {"a": FILES | {"candidates": "candidates.csv", "traits": ["yield", "height"]}},
    "ranking": LIST_KEYS,
    "crosses": {"parents": 8, "count": 4},
}
SELECTION, MODEL = "results/a/selection.npz", "results/a/yield/model.npz"


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    write_files(
        directory, phenotypes=PHENOTYPES, map=MAP, markers=CALLS[:45], candidates=CALLS[45:]
    )
    run_gxeflow(directory, CONFIG, "lists")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        yield directory


def assert_same_table(actual, expected):
    tables = (
        table.astype(dict.fromkeys(table.select_dtypes("Int64"), float)).reset_index(drop=True)
        for table in (actual, expected)
    )
    pd.testing.assert_frame_equal(*tables, check_dtype=False, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "table"), [(SELECTION, "selection.csv"), (MODEL, "yield/ranking.csv")]
)
def test_a_saved_file_gives_its_studys_list(model, table):
    expected = read_table(Path("results/a", table))
    actual = gxeflow.load_model(model).rank("candidates.csv")
    assert_same_table(actual, expected)

    assert main(["predict", model, "candidates.csv", "-o", "new.csv"]) == 0
    columns = ["line", "genomic", "sd", "culled", "vs_checks"]
    candidates = expected[expected["records"] == 0]
    assert 0 < (candidates["culled"] != "").sum() < len(candidates)
    assert_same_table(read_table(Path("new.csv"))[columns], candidates[columns])


@pytest.fixture(scope="module")
def result(study):
    return gxeflow.select_lines(
        gxeflow.load(**FILES),
        ranking=CONFIG["ranking"],
        crosses=CONFIG["crosses"],
        candidates="candidates.csv",
    )


def test_select_lines_gives_the_workflows_tables_and_findings(result):
    tables = {f"{trait}/ranking": result.rankings[trait] for trait in ("yield", "height")}
    tables |= {name: getattr(result, name) for name in ("selection", "crosses", "response")}
    for name, table in tables.items():
        assert_same_table(table, read_table(Path(f"results/a/{name}.csv")))
    assert result.crosses["usefulness"].notna().all()
    metadata = json.loads(Path("results/a/selection.json").read_text())
    assert sorted(result.notes) == sorted(
        metadata["notes"] + metadata["data_notes"] + metadata["cross_notes"]
    )


def test_select_lines_writes_the_workflows_workbook(result):
    result.write_workbook("python.xlsx")
    actual, expected = (
        pd.read_excel(path, None, engine="openpyxl")
        for path in ("python.xlsx", "results/a/selection.xlsx")
    )
    assert list(actual) == list(expected) == ["selection", "about", "crosses", "height", "yield"]
    for name, sheet in expected.items():
        assert_same_table(actual[name], sheet)


def test_the_selection_gives_its_studys_crosses():
    assert main(["crosses", SELECTION, "--candidates", "candidates.csv", "-o", "plan.csv"]) == 0
    assert_same_table(pd.read_csv("plan.csv"), pd.read_csv("results/a/crosses.csv"))


def test_one_traits_model_proposes_no_culled_parent():
    culled = set(pd.read_csv("results/a/selection.csv").dropna(subset="culled")["line"])
    assert not culled & set(gxeflow.crosses(MODEL, parents=8)[["parent1", "parent2"]].stack())
    assert culled & set(gxeflow.crosses(MODEL, parents=8, limits={})["parent1"])


def test_new_lines_are_culled_by_the_selection_and_named_by_one_traits_model(capsys):
    # Next season's lines reuse this season's names.
    write_files(".", next_season=CALLS[45:].set_axis(CALLS.index[45:][::-1]).drop("L53"))
    expected = pd.read_csv("results/a/selection.csv").query("records == 0 and line != 'L53'")
    actual = gxeflow.predict(SELECTION, "next_season.csv")
    assert (actual["culled"] != "").sum() == expected["culled"].count()
    assert main(["predict", MODEL, "next_season.csv", "-o", "new.csv"]) == 0
    assert pd.read_csv("new.csv")["culled"].isna().all()
    output = capsys.readouterr().out
    assert "(height at most 92.2) were NOT applied to 14 lines" in output
    assert "leaves out the study's index of height, yield" in output


def test_candidates_that_are_all_culled_are_listed():
    table = gxeflow.predict(SELECTION, CALLS[55:], limits={"height": {"max": 0}})
    assert table["culled"].tolist() == ["height over 0"] * 5
    assert table["rank"].isna().all()


def test_python_saves_the_same_selection():
    fit = gxeflow.fit(gxeflow.load(**FILES), "yield", "ak", "auto", question="untested")
    fit.save("saved.npz", candidates="candidates.csv", **LIST_KEYS)
    # A study sorts its targets' columns, and `Fit.save` keeps the caller's order.
    tables = (gxeflow.predict(path, CALLS[55:]) for path in ("saved.npz", SELECTION))
    assert_same_table(*(table.sort_index(axis=1) for table in tables))


@pytest.mark.parametrize("output", ["candidates.csv", "link.csv", "phenotypes.csv"])
def test_no_command_writes_over_an_input(study, output, capsys):
    if not (study / "link.csv").exists():
        (study / "link.csv").hardlink_to(study / "candidates.csv")
    before = (study / output).read_bytes()
    assert main(["predict", MODEL, "candidates.csv", "-o", output]) == 1
    assert main(["crosses", MODEL, "--candidates", "candidates.csv", "-o", output]) == 1
    assert capsys.readouterr().err.count("would overwrite the input") == 2
    with pytest.raises(gxeflow.GxeflowError, match="would overwrite the input"):
        gxeflow.fit(gxeflow.load(**FILES), "yield").save(output, candidates="candidates.csv")
    assert (study / output).read_bytes() == before


def test_a_training_file_is_known_from_any_directory(study, monkeypatch, capsys):
    monkeypatch.chdir(study / "results/a")
    assert main(["crosses", "selection.npz", "-o", "../../phenotypes.csv"]) == 1
    assert "which the model was fitted to" in capsys.readouterr().err
    with pytest.raises(gxeflow.GxeflowError, match="is no model file"):
        gxeflow.load_model("selection.npz").save("../../markers.csv")


def test_an_edited_result_survives_a_command_that_names_it(study):
    (path := study / "results/a/yield/ranking.xlsx").write_text("decisions")
    assert main(["predict", MODEL, "candidates.csv", "-o", str(path)]) == 0
    assert next(path.parent.glob("ranking.edited-*")).read_text() == "decisions"


def test_a_loaded_model_is_not_saved_over_its_file():
    with pytest.raises(gxeflow.GxeflowError, match="would overwrite the input"):
        gxeflow.load_model(MODEL).save(MODEL)
