"""A breeder's study through Snakemake: candidates, checks, an index, and the block schemes."""

import base64
import gzip
import hashlib
import html
import json
import re
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest

import gxeflow
from gxeflow.config.resolve import resolve_config
from gxeflow.pipeline.job_graph import JobGraph
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.result_tables import read_list_table, read_table
from helpers import count_planned_jobs, make_small_tables, run_snakemake, write_files

pytestmark = pytest.mark.studies

PHENOTYPES, CALLS = make_small_tables(lines=60)
PHENOTYPES = PHENOTYPES.assign(
    height=np.random.default_rng(0).normal(90 + PHENOTYPES["yield"]).round(1),
    family=np.arange(180) % 60 // 20,
    year=np.repeat([2019, 2020, 2021], 60),
)[lambda table: table["line"].isin(CALLS.index[:45])]
WEATHER = pd.DataFrame({"environment": ["E1", "E2", "E3"], "rain": [3, 1, 2], "heat": [1, 5, 2]})
FILES = {
    name: f"{name}.csv"
    for name in ("phenotypes", "markers", "candidates", "covariates", "line_info")
}
RANKING = {"checks": ["L1", "L50"], "lower_is_better": ["height"], "top": 5}
CONFIG = {
    # The name of one of the study's own directories.
    "datasets": {"figures": FILES | {"traits": ["yield", "height"], "fixed_markers": ["M1"]}},
    "models": ["gblup", "line_mean", "brr"],
    "structures": ["single", "covariates"],
    "settings": {"brr": {"iterations": 60, "burn_in": 20}},
    "schemes": {name: {"shards": 1} for name in ("cv0", "cv00", "group", "forward")},
    "ranking": RANKING | {"index": {"yield": 2, "height": 1}},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lists")
    write_files(
        directory,
        phenotypes=PHENOTYPES,
        markers=CALLS[:45],
        candidates=CALLS[45:],
        covariates=WEATHER,
        line_info=pd.DataFrame({"line": CALLS.index, "code": [f"{i + 1:03}" for i in range(60)]}),
    )
    printed = run_snakemake(directory, CONFIG)
    assert f"A ranked list is {directory}/results/figures-lists/yield/ranking.csv" in printed
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert Plan(resolve_config(CONFIG)).count_jobs() == count_planned_jobs(printed)
        yield directory / "results"


def test_the_list_is_the_python_interfaces_and_the_saved_models(study):
    table = read_list_table(study / "figures-lists/height/ranking.csv")
    trial = load_trial()
    expected = gxeflow.fit(trial, "height", "ak", "auto", question="untested").rank(
        "candidates.csv", **RANKING
    )
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)
    assert table["genomic"].is_monotonic_increasing
    assert table["status"].value_counts().to_dict() == {"tested": 44, "candidate": 14, "check": 2}
    later = gxeflow.predict(study / "figures-lists/height/model.npz", "candidates.csv")
    columns = ["line", "genomic", "sd", "reliability", "vs_checks"]
    pd.testing.assert_frame_equal(
        later[columns], table[table["records"] == 0][columns].reset_index(drop=True)
    )


def test_the_loci_beside_a_list_are_the_saved_models(study):
    table = read_table(study / "figures-lists/yield/loci.csv")
    expected = gxeflow.load_model(study / "figures-lists/yield/model.npz").loci
    assert list(table)[:5] == ["marker", "chromosome", "position", "probability", "effect"]
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, check_index_type=False)


def load_trial():
    keys = {k: v for k, v in CONFIG["datasets"]["figures"].items() if k != "candidates"}
    return gxeflow.load(name="figures", **keys)


def test_next_seasons_list_has_the_forward_accuracy_of_its_own_model(study):
    jobs = [json.loads(p.read_text()) for p in study.glob("fits/*/yield/list-*/*/the-list.json")]
    assert [job["fits"] for job in jobs] == [[]] * 10
    keys = {"models": "ak", "structures": "auto", "schemes": "forward"}
    expected = gxeflow.cross_validate(load_trial(), "yield", **keys).accuracy["pearson"]
    metadata = json.loads((study / "figures-lists/yield/ranking.json").read_text())
    assert metadata["accuracy"] == pytest.approx({"retested": expected.mean()})
    sentence = (
        f"{expected.mean():.2f} for retested lines ({expected.min():.2f} to {expected.max():.2f} "
        "over 2 years). There were too few new lines"
    )
    for path in "figures-lists/yield/ranking.xlsx", "figures-lists/ranking.xlsx":
        about = " ".join(row[0].value for row in openpyxl.load_workbook(study / path)["about"])
        assert sentence in about
        assert "(ak), with G×E learnt from the data (auto), for a coming season" in about
    assert sentence in html.unescape((study / "report.html").read_text().partition("<h3")[0])
    notes = gxeflow.load_model(study / "figures-lists/yield/model.npz").rank().attrs["notes"]
    assert sentence in " ".join(notes)
    assert set(read_table(study / "summary.csv")["scheme"]) == set(CONFIG["schemes"])


def test_a_programmes_files_equal_those_of_select_lines(study):
    result = gxeflow.select_lines(
        load_trial(), ranking=CONFIG["ranking"], candidates="candidates.csv"
    )
    table = read_list_table(study / "figures-lists/selection.csv")
    pd.testing.assert_frame_equal(table, result.selection, check_dtype=False)
    assert table.set_index("line")["code"]["L7"] == "007"
    page = (study / "report.html").read_text()
    content = re.search(r'<script type="text/plain">(.*?)<', page)[1]
    data = json.loads(gzip.decompress(base64.b64decode(content)))
    assert f"The list of {data['name']} ordered" in page
    assert data["name"] in CONFIG["datasets"]
    codes = next(column for column in data["traits"][0]["columns"] if column["key"] == "code")
    assert codes["values"][data["lines"].index("L7")] == "007"
    # Every line was first tested in the same year, so there is no gain.
    path = study / "figures-lists/yield/genetic_gain.csv"
    assert path.read_text() == "cohort,line_count,mean,sd\n"
    np.testing.assert_allclose(read_table(study / "environments.csv")["weight"], 1 / 3)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"horizon": "observed"}, {"fit", "validate"}),
        ({"entries": {"year": [2021]}}, set()),
    ],
)
def test_horizon_and_entries_rerun_the_lists_but_not_their_model(study, keys, expected):
    fingerprints = []
    for ranking in {}, keys:
        config = CONFIG | {"ranking": ranking | {"limits": {"height": {"max": 100}}}}
        graph = JobGraph(Plan(resolve_config(config)))
        fingerprints.append({(job, graph.get_fingerprint(job)) for job in graph.jobs})
    jobs = [job for job, _ in fingerprints[0] - fingerprints[1]]
    summaries = {"checked", "statistics", "selection", "figures", "report"}
    assert {job.kind for job in jobs} - summaries == {"cull", "rank", *expected}
    assert all(job.key.scheme.startswith("list-") for job in jobs if job.kind == "fit")


def test_new_and_retested_lines_are_told_apart(study):
    table = read_table(study / "accuracy.csv").groupby("scheme")[["n", "n_new", "n_retested"]].sum()
    assert table.loc["cv0", "n_retested"] == table.loc["cv0", "n"]
    assert (table.loc[["cv00", "group"], "n_retested"] == 0).all()


def test_a_model_says_which_inputs_it_ignores(study):
    notes = read_table(study / "fits.csv").dropna(subset="seconds").groupby("model")["note"]
    ignores = notes.apply(lambda note: note.str.contains("ignores `fixed_markers`").mean())
    assert ignores.to_dict() == {"brr": 1, "gblup": 0, "line_mean": 1, "the-list": 0}


def test_the_page_has_the_checksum_of_the_candidates(study):
    digest = hashlib.sha256((study.parent / "candidates.csv").read_bytes()).hexdigest()
    assert f"candidates.csv: SHA-256 <code>{digest}" in (study / "report.html").read_text()


def test_a_check_among_the_candidates_is_saved_with_the_model(study, tmp_path):
    table = read_table(study / "figures-lists/yield/ranking.csv").set_index("line")
    later = gxeflow.predict(
        study / "figures-lists/yield/model.npz", write_files(tmp_path, new=CALLS[-1:])["new"]
    )
    assert later.loc[0, "vs_L50"] == pytest.approx(table.loc["L60", "vs_L50"])


def test_the_index_rewards_yield_and_punishes_height(study):
    index = read_table(study / "figures-lists/ranking.csv")
    traits = index[["genomic_yield", "genomic_height"]].assign(one=1)
    standard_deviations = PHENOTYPES.groupby("environment")[["yield", "height"]].var().mean() ** 0.5
    np.testing.assert_allclose(
        np.linalg.lstsq(traits, index["genomic"])[0][:2], [2, -1] / standard_deviations, rtol=1e-5
    )


def test_unseen_environments_are_predicted_or_skipped_with_a_reason(study):
    made = read_table(study / "predictions.csv").groupby("scheme")["structure"].agg(set)
    assert made["cv0"] == made["cv00"] == made["forward"] == {"auto", "covariates", "main"}
    assert "single" in made["group"]
    notes = " ".join(read_table(study / "fits.csv")["note"].unique())
    for phrase in (
        "by its covariates",
        "the others' average",
        "`single` takes none",
        "for gblup, gk and ak",
    ):
        assert phrase in notes


def test_forward_is_fitted_to_the_past_alone(study):
    fits = read_table(study / "fits.csv").query("scheme == 'forward' and structure == 'covariates'")
    assert set(zip(fits["partition"], fits["records"], strict=True)) == {("2020", 45), ("2021", 90)}


def test_the_report_shows_the_list_and_what_each_scheme_answers(study):
    page = (study / "report.html").read_text()
    best = read_table(study / "figures-lists/ranking.csv")["line"][:5]
    for phrase in (
        ", ".join(best),
        "Values are total",
        "next year, from earlier years",
        "index of traits",
    ):
        assert phrase in page
    assert (study / "figures/figures/yield/genetic_correlations.png").exists()


def test_other_list_settings_refit_nothing_and_a_wrong_check_stops_early(study, tmp_path):
    directory = shutil.copytree(study.parent, tmp_path / "copy")
    printed = run_snakemake(
        directory, CONFIG | {"ranking": CONFIG["ranking"] | {"top": 3}}, "--dry-run"
    )
    assert "rule rank:" in printed
    assert "rule train:" not in printed
    assert "rule quick_fit:" not in printed
    shutil.rmtree(directory / "results")
    printed = run_snakemake(directory, CONFIG | {"ranking": {"checks": "l50"}}, "lists", ok=False)
    assert "Did you mean 'L50'" in printed
    assert not (directory / "results/work/models").exists()


def test_every_list_and_plan_keeps_within_the_limits(study, tmp_path):
    directory = shutil.copytree(study.parent, tmp_path / "copy")
    heights = read_table(study / "figures-lists/height/ranking.csv").set_index("line")["genomic"]
    ranking = CONFIG["ranking"] | {"limits": {"height": {"max": heights.median()}}}
    printed = run_snakemake(
        directory, CONFIG | {"ranking": ranking, "crosses": {"count": 3}}, "lists"
    )
    assert "rule train:" not in printed
    kept = set(heights.index[heights <= heights.median()])
    for subdirectory in "yield", "height", ".":
        table, crosses = (
            read_table(directory / "results/figures-lists" / subdirectory / name)
            for name in ("ranking.csv", "crosses.csv")
        )
        assert set(table.dropna(subset="rank")["line"]) == {*kept, *RANKING["checks"]}
        assert {*crosses["parent1"], *crosses["parent2"]} == kept
