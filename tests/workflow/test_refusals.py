import json
import re

import pytest

from gxeflow.cli import main
from gxeflow.config.resolve import resolve_config
from gxeflow.pipeline.batches import count_batched_jobs
from gxeflow.pipeline.plan import Plan
from gxeflow.pipeline.resources import JobResources
from helpers import count_planned_jobs, make_small_tables, run_snakemake, write_files


def test_a_bad_config_stops_at_once(tmp_path):
    printed = run_snakemake(tmp_path, {"dataset": {"a": {"source": "wheat599"}}}, ok=False)
    assert "study.json: unknown key 'dataset'. Did you mean 'datasets'?" in printed
    assert "Traceback" not in printed


def test_one_bad_file_stops_every_fit(tmp_path):
    phenotypes, calls = make_small_tables()
    phenotypes = phenotypes.astype(str)
    phenotypes.loc[5, "yield"] = "n.d."
    bad = write_files(tmp_path, phenotypes=phenotypes, markers=calls)
    config = {"datasets": {"good": {"simulate": {"lines": 30}}, "bad": bad}, "models": ["gblup"]}
    printed = run_snakemake(tmp_path, config, "--keep-going", ok=False)
    message = "phenotypes.csv, row 7, column 'yield': 'n.d.' is not a number"
    assert message in printed
    assert message in (tmp_path / "results/logs/qc/bad.log").read_text()
    assert "Traceback" not in printed
    assert not list(tmp_path.glob("results/fits/**/*.json"))


def test_check_counts_the_jobs_that_snakemake_plans(tmp_path):
    config = {
        "datasets": {"a": {"source": "barley", "traits": ["yield", "malt"]}, "b": {"simulate": {}}}
    }
    plan = Plan(resolve_config(config))
    printed = run_snakemake(tmp_path, config, "--dry-run", "--cores", "2")
    job_count = count_batched_jobs(plan, JobResources(plan).get_quick_fit_pattern(), 2)
    assert job_count == int(re.search(r"^total +(\d+)", printed, re.MULTILINE)[1])
    assert job_count < plan.count_jobs() == count_planned_jobs(printed)


def test_check_reports_the_questions_of_every_data_set(tmp_path, capsys):
    path = write_files(tmp_path, phenotypes=make_small_tables()[0])["phenotypes"]
    datasets = {name: {"phenotypes": path, "traits": [name]} for name in ("yeld", "yields")}
    (tmp_path / "study.json").write_text(json.dumps({"datasets": datasets}))
    assert main(["check", str(tmp_path / "study.json")]) == 1
    assert capsys.readouterr().err.count("`traits: [yield]`") == 2


def test_an_input_is_never_overwritten(tmp_path):
    phenotypes, calls = make_small_tables()
    files = write_files(tmp_path, records=phenotypes, markers=calls)
    dataset = {"phenotypes": files["records"], "markers": files["markers"]}
    printed = run_snakemake(tmp_path, {"output": ".", "datasets": {"a": dataset}}, ok=False)
    assert "records.csv lies where this study writes" in printed
    assert "Exception" not in printed


@pytest.mark.parametrize(
    ("scheme", "sentence"),
    [
        ("cv2_sparse", "No accuracy could be measured"),
        ("cv1", "(gblup, gxe) has an accuracy of"),
    ],
)
@pytest.mark.studies
def test_one_environment_one_model_and_one_partition_reach_a_report(tmp_path, scheme, sentence):
    dataset = {"simulate": {"lines": 30, "markers": 60, "environments": 1}}
    config = {"datasets": {"a": dataset}, "models": ["gblup"], "schemes": {scheme: {"repeats": 1}}}
    run_snakemake(tmp_path, config | {"ranking": {"model": "gblup", "structure": "gxe"}})
    assert sentence in (tmp_path / "results/report.html").read_text()


def test_a_study_inherits_nothing_from_the_demo(tmp_path):
    assert "/simulated/" in run_snakemake(tmp_path, {"seed": 1}, "--dry-run")
    printed = run_snakemake(tmp_path, {"datasets": {"mine": {"source": "wheat599"}}}, "--dry-run")
    assert "simulated" not in printed
    assert "cv1" not in printed
