"""No result passes for current once its settings or data have changed, and none is deleted."""

import shutil

import pytest

from gxeflow.storage.result_tables import read_table
from helpers import make_small_tables, run_snakemake, write_files

pytestmark = pytest.mark.studies

PHENOTYPES, CALLS = make_small_tables()
PHENOTYPES["height"] = 10 * PHENOTYPES["yield"][::-1].to_numpy()
FILES = {"phenotypes": "phenotypes.csv", "markers": "markers.csv"}
CONFIG = {
    "datasets": {"a": FILES | {"traits": ["yield", "height"]}},
    "models": ["gblup"],
    "schemes": {"cv1": {"repeats": 3}, "cv2": {"folds": 3}},
    "ranking": {"model": "gblup", "structure": "gxe"},
}
LIST = "results/a/yield/ranking.csv"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    write_files(directory, phenotypes=PHENOTYPES, markers=CALLS)
    assert "outdated" not in run_snakemake(directory, CONFIG).rpartition("done")[2]
    return directory


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def test_the_lists_model_is_fitted_and_validated_once(finished):
    assert not list(finished.glob("results/fits/*/*/list-*"))
    fits = read_table(finished / "results/fits.csv").query("scheme == 'all' and trait == 'yield'")
    listed = (finished / LIST).with_suffix(".json").read_text()
    assert f"{fits['var_main'].item():.9f}"[:-1] in listed
    summary = read_table(finished / "results/summary.csv").query("environment == '(all)'")
    new, tested = summary.query("trait == 'yield'")[["pearson_new", "pearson_retested"]].max()
    assert f"{new:.2f} for lines without records and {tested:.2f} for lines tested" in listed
    assert "Nothing to be done" in run_snakemake(finished, CONFIG, "lists")


def test_a_changed_direction_is_seen_without_snakemakes_records(finished, study):
    shutil.rmtree(study / ".snakemake")
    turned = CONFIG | {"ranking": CONFIG["ranking"] | {"lower_is_better": ["yield"]}}
    run_snakemake(study, turned, "lists")
    assert list(read_table(study / LIST)["line"]) == list(read_table(finished / LIST)["line"][::-1])


def test_a_report_from_older_data_and_a_removed_traits_list_are_moved_aside(finished, study):
    other = shutil.copytree(finished / "results", study / "results/other")
    write_files(study, phenotypes=PHENOTYPES[5:])
    printed = run_snakemake(study, CONFIG | {"datasets": {"a": FILES}}, "lists")
    assert "The report is" not in printed
    assert "cross-validation" not in (study / LIST).with_suffix(".json").read_text()
    (aside,) = study.glob("results/outdated/*")
    for name in "report.html", "summary.csv", "a/height/ranking.xlsx", "a/height/model.npz":
        assert not (study / "results" / name).exists()
        assert (aside / name).read_bytes() == (finished / "results" / name).read_bytes()
        assert (other / name).exists()


def test_deleted_files_are_made_again(study):
    paths = [study / "results/a/yield/ranking.xlsx", study / "results/anova.csv"]
    for path in paths:
        path.unlink()
    run_snakemake(study, CONFIG, "lists")
    run_snakemake(study, CONFIG)
    assert all(path.exists() for path in paths)
    assert not (study / "results/outdated").exists()


def test_a_failed_run_keeps_the_earlier_list_and_no_earlier_report(finished, study):
    write_files(study, phenotypes=PHENOTYPES[5:])
    mistyped = CONFIG | {"ranking": CONFIG["ranking"] | {"checks": ["Nobody"]}}
    assert "Outdated results were moved" in run_snakemake(study, mistyped, "lists", ok=False)
    (aside,) = study.glob("results/outdated/*")
    for name in "report.html", "a/yield/ranking.csv", "a/yield/model.npz":
        assert not (study / "results" / name).exists()
        assert (aside / name).read_bytes() == (finished / "results" / name).read_bytes()
