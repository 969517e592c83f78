"""The rerun contract: a change runs the jobs that depend on it, and no others."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from gxeflow.config.memory import TrialSize
from gxeflow.config.resolve import resolve_config
from gxeflow.pipeline.plan import Plan
from gxeflow.pipeline.resources import JobResources
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import read_arrays, write_arrays
from gxeflow.storage.manifest import Manifest
from helpers import ROOT, make_small_tables, run_snakemake, write_files

pytestmark = pytest.mark.studies

PHENOTYPES, CALLS = make_small_tables()
USER_FILES = {"phenotypes": "phenotypes.csv", "markers": "markers.csv"}
CONFIG = {
    "datasets": {"own": USER_FILES, "sim": {"simulate": {"lines": 30, "markers": 60}}},
    "models": ["gblup", "line_mean"],
    "structures": ["main", "gxe"],
    "schemes": {"cv1": {"repeats": 2}},
}
TARGET = "results/summary.csv"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    write_files(directory, phenotypes=PHENOTYPES, markers=CALLS)
    run_snakemake(directory, CONFIG, TARGET)
    return directory


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def parse_jobs(printed):
    """The fits in Snakemake's output, as DATASET/SCHEME/PART/MODEL, and the other rules."""
    outputs = " ".join(re.findall(r"output: .*", printed))
    list_fits = re.findall(r"results/fits/(\w+)/yield/(\S+)\.json", outputs)
    rules = set(re.findall(r"^(?:local)?rule (?!quick_fit)(\w+):", printed, re.MULTILINE))
    return {"/".join(fit) for fit in list_fits}, rules


def plan_jobs(directory, config, **options):
    return parse_jobs(
        run_snakemake(directory, config, TARGET, "results/qc.csv", "--dry-run", **options)
    )


def list_fits(
    datasets=("own", "sim"),
    parts=("all/1", "cv1/1", "cv1/2"),
    models=("gblup", "line_mean", "the-list"),
):
    every = {f"{d}/{p}/{m}" for d in datasets for p in parts for m in models}
    return {fit for fit in every if not fit.endswith(("all/1/line_mean", "all/1/the-list"))}


PREPARE = {"qc", "relationship", "kernels", "partitions", "checked"}
CHANGES = {
    "another model": (
        {"models": ["gblup", "line_mean", "gk"]},
        list_fits(models=["gk"]),
        {"kernels"},
    ),
    "more repeats": (
        {"schemes": {"cv1": {"repeats": 3}}},
        list_fits(parts=["cv1/3"]),
        {"partitions", "checked"},
    ),
    "another data set": (
        {"datasets": CONFIG["datasets"] | {"new": USER_FILES}},
        list_fits(["new"]),
        PREPARE,
    ),
    "a scheme's setting": (
        {"schemes": {"cv1": {"repeats": 2, "fraction": 0.3}}},
        list_fits(parts=["cv1/1", "cv1/2"]),
        {"partitions", "checked"},
    ),
    "a data set's setting": (
        {"datasets": CONFIG["datasets"] | {"own": USER_FILES | {"qc": {"min_maf": 0.3}}}},
        list_fits(["own"]),
        PREPARE,
    ),
    "two changes at once": (
        {"schemes": {"cv1": {"repeats": 3}}, "settings": {"gblup": {"model": "gk"}}},
        list_fits(models=["gblup"]) | list_fits(parts=["cv1/3"]),
        {"kernels", "partitions", "checked"},
    ),
    "a model's setting": (
        {"settings": {"gblup": {"model": "gk"}}},
        list_fits(models=["gblup"]),
        {"kernels"},
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_config_runs_just_what_depends_on_it(finished, change):
    keys, expected, rules = CHANGES[change]
    assert plan_jobs(finished, CONFIG | keys) == (expected, rules | {"metrics"})


def test_a_reordered_config_runs_nothing(finished):
    def reverse_order(value):
        if isinstance(value, dict):
            return {key: reverse_order(value[key]) for key in reversed(value)}
        return value[::-1] if isinstance(value, list) else value

    config = reverse_order(CONFIG) | {"seed": 2027, "settings": {"gblup": {"threads": 2}}}
    assert plan_jobs(finished, config) == (set(), set())


def test_an_input_replaced_by_an_older_file_reruns_its_data_set(study):
    write_files(study, phenotypes=PHENOTYPES[1:])
    os.utime(study / "phenotypes.csv", (0, 0))
    assert plan_jobs(study, CONFIG) == (list_fits(["own"]), PREPARE | {"metrics"})


def test_a_reinstall_runs_nothing_and_an_edited_model_only_its_fits(study, tmp_path):
    copy = tmp_path / "elsewhere"
    for name in "workflow", "resources", "envs", "profiles":
        shutil.copytree(ROOT / name, copy / name, copy_function=shutil.copyfile)
    shutil.copyfile(ROOT / "Snakefile", copy / "Snakefile")
    assert plan_jobs(study, CONFIG, root=copy) == (set(), set())
    with (copy / "workflow/gxeflow/models/mixed/likelihood.py").open("a") as source:
        source.write("DAMPING = 4\n")
    assert plan_jobs(study, CONFIG, root=copy) == (
        list_fits(models=["gblup", "the-list"]),
        {"metrics"},
    )

    # The edit now breaks that model. The other's new fits are made all the same.
    (copy / "workflow/gxeflow/models/mixed/likelihood.py").write_text(
        "raise RuntimeError('broken')"
    )
    printed = run_snakemake(
        study, CONFIG | {"schemes": {"cv1": {"repeats": 3}}}, TARGET, root=copy, ok=False
    )
    assert "the step fit failed to make results/fits/own/yield/cv1/3/gblup.json" in printed
    assert "Its log is results/logs/fit/own/yield/cv1/3/gblup.log" in printed
    assert len(list(study.glob("results/fits/*/yield/cv1/*/line_mean.json"))) == 6


def test_rerunning_one_partition(study):
    before = (study / "results/predictions.csv").read_bytes()
    files = [
        str(path.relative_to(study)) for path in study.glob("results/fits/own/yield/cv1/2/*.json")
    ]
    printed = run_snakemake(study, CONFIG, TARGET, "-R", *files)
    assert parse_jobs(printed) == (list_fits(["own"], ["cv1/2"]), {"metrics"})
    assert (study / "results/predictions.csv").read_bytes() == before


def test_fits_that_ran_together_are_the_same_and_can_be_rerun_alone(finished, tmp_path):
    write_files(tmp_path, phenotypes=PHENOTYPES, markers=CALLS)
    config = CONFIG | {"schemes": {"cv1": {"repeats": 8}}}
    assert "rule quick_fits_1:" in run_snakemake(tmp_path, config, TARGET, "results/qc.csv")
    name = "results/fits/own/yield/cv1/2/gblup.json"
    together, alone = (
        json.loads((directory / name).read_text()) for directory in (tmp_path, finished)
    )
    assert together["settings"] == alone["settings"]
    assert together["fits"][0]["predictions"] == alone["fits"][0]["predictions"]
    assert "Done in" in (tmp_path / "results/logs/fit/own/yield/cv1/2/gblup.log").read_text()
    assert plan_jobs(tmp_path, config) == (set(), set())
    printed = run_snakemake(tmp_path, config, TARGET, "--dry-run", "-R", name)
    assert parse_jobs(printed) == ({"own/cv1/2/gblup"}, {"metrics"})


def test_a_run_too_large_for_the_machine_stops_before_its_kernels(study):
    trial = study / "results/work/trials/own.npz"
    arrays, about = read_arrays(trial)
    arrays = {name: arrays[name] for name in arrays if name != "about"}
    write_arrays(trial, arrays, about | {"size": [10**6, 3, 60, 10**6, 10**8, 10**6, False]})
    manifest = Manifest(study / "results")
    (entry,) = manifest.snapshot["work/trials/own.npz"]
    manifest.append_entry(entry._replace(digest=hash_file(trial)))
    printed = run_snakemake(study, CONFIG, TARGET, ok=False)
    assert re.search(r"needs about [\d,.]+ GB of memory, and this machine has", printed)
    assert "Traceback" not in printed


def test_summaries_never_mix_settings_even_when_snakemake_forgets(study):
    shutil.rmtree(study / ".snakemake")
    changed = CONFIG | {"schemes": {"cv1": {"repeats": 3, "fraction": 0.3}}}
    assert plan_jobs(study, changed)[0] == list_fits(parts=["cv1/1", "cv1/2", "cv1/3"])
    assert plan_jobs(study, CONFIG)[0] == set()  # the dry run changed nothing for good
    run_snakemake(study, changed, TARGET)
    sizes = [
        json.loads(path.read_text())["fits"][0]["predictions"]["line"]
        for path in study.glob("results/fits/own/*/cv1/*/*")
    ]
    assert [len(set(lines)) for lines in sizes] == [12] * 9


def test_a_killed_run_resumes(finished, tmp_path):
    write_files(tmp_path, phenotypes=PHENOTYPES, markers=CALLS)
    (tmp_path / "study.json").write_text(json.dumps(CONFIG))
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "-s",
        ROOT / "Snakefile",
        TARGET,
        "-c2",
        "--configfile",
        "study.json",
    ]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.DEVNULL, start_new_session=True
    ) as run:
        while len(done := list(tmp_path.glob("results/fits/*/*/*/*/*.json"))) < 7:
            assert run.poll() is None
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGKILL)
    assert not (tmp_path / TARGET).exists()
    times = {path: path.stat().st_mtime for path in done}
    run_snakemake(tmp_path, CONFIG, TARGET)
    # Each of the two cores may have had a job, of two fits, that was not yet recorded as finished.
    assert sum(path.stat().st_mtime == time for path, time in times.items()) >= len(times) - 4
    assert (tmp_path / TARGET).read_bytes() == (finished / TARGET).read_bytes()


def test_a_write_that_fails_leaves_nothing_behind(study):
    settings = (study / "results/logs/qc/own.log").read_text().splitlines()[0].removeprefix("qc ")
    (study / "settings.json").write_text(settings)
    limited = ["bash", "-c", 'ulimit -f 2; exec "$@"', "-", sys.executable]
    done = subprocess.run(
        [*limited, "-m", "gxeflow", "step", "qc", "settings.json", "output=new/trial.npz"],
        cwd=study,
        capture_output=True,
        text=True,
    )
    assert "cannot write new/trial.npz: File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list((study / "new").iterdir())


def test_an_output_directory_that_cannot_be_made_is_refused(study):
    printed = run_snakemake(study, CONFIG | {"output": "markers.csv/results"}, ok=False)
    assert "cannot write in" in printed
    assert "Traceback" not in printed


def test_needs_grow_with_the_data_and_with_each_attempt(finished, monkeypatch):
    monkeypatch.chdir(finished)
    needs = JobResources(Plan(resolve_config(CONFIG | {"models": ["gblup", "bayesa", "mlp"]})))
    assert needs._read_size("own")[:4] == (40, 3, 60, 120)
    wildcards = {"dataset": "own", "model": "gblup"}
    for need in needs.get_memory_function("fit"), needs.get_runtime_function("fit"):
        small = need(wildcards, None, 1)
        assert need(wildcards, None, 2) == 2 * small
        with monkeypatch.context() as patch:
            patch.setattr(
                needs, "_read_size", lambda name: TrialSize(5000, 4, 10**5, 18000, 5 * 10**8, 5000)
            )
            assert need(wildcards, None, 1) > 4 * small
    quick = [
        bool(re.match(needs.get_quick_fit_pattern(), f"own/yield/cv1/1/{m}.json"))
        for m in ("gblup", "bayesa", "mlp")
    ]
    assert quick == [True, True, False]
