import subprocess
import sys

import pytest
import yaml

from gxeflow import GxeflowError
from gxeflow.config.names import make_file_name
from gxeflow.config.resolve import resolve_config
from gxeflow.config.scheme import SchemeConfig
from gxeflow.pipeline.job_settings import get_job_settings
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.layout import Key
from helpers import ROOT

DATASETS = "datasets: {a: {simulate: }}\n"


def make_plan(text):
    return Plan(resolve_config(yaml.safe_load(text)))


def test_defaults():
    config = make_plan(DATASETS).config
    assert list(config.models) == ["gblup", "gk", "ak"]
    assert config.structures == ["gxe"]
    assert config.schemes["cv2"] == SchemeConfig("cv2", datasets=["a"], folds=5, repeats=1)


def test_shorthands_and_quoted_numbers_are_coerced():
    config = make_plan(
        "datasets: {2020: {simulate: {lines: '50'}, traits: yield, qc: {min_maf: 1e-2}}}\n"
        "qc: {min_maf: 0.2, min_line_calls: 7}\nmodels: deep\nschemes: [cv1]\n"
        "settings: {deep: {model: ak, layers: 9}}\noutput: ./out/"
    ).config
    dataset = config.datasets["2020"]
    assert (dataset.simulate.lines, dataset.traits) == (50, ["yield"])
    assert (dataset.qc.min_maf, dataset.qc.min_line_calls) == (0.01, 7)
    assert config.models["deep"].settings.items() >= {"kernel": "ak", "layers": 9}.items()
    assert (list(config.schemes), config.output) == (["cv1"], "out")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATASETS + "modles: [ak]", "unknown key 'modles'. Did you mean 'models'"),
        (DATASETS + "models: [GBLUP]", "Did you mean 'gblup'"),
        (DATASETS + "structures: [gxee]", "Did you mean 'gxe'"),
        (DATASETS + "qc: {maf: 0.1}", "'qc.maf'. Did you mean 'min_maf'"),
        (DATASETS + "qc: {min_maf: 5}", "'qc.min_maf' is 5, but it must be a number, at least 0"),
        (DATASETS + "qc: {min_maf: .nan}", "must be a number"),
        (DATASETS + "schemes: {cv2: {folds: 1}}", "'schemes.cv2.folds' is 1"),
        (DATASETS + "schemes: {cv2: {fold: 3}}", "Did you mean 'folds'"),
        (DATASETS + "schemes: {cv1: {folds: 3, fraction: 0.1}}", "Keep one"),
        (DATASETS + "schemes: {cv2: {datasets: [b]}}", "unknown data set 'b'"),
        (DATASETS + "schemes: {mine: {file: absent.csv}}", "no file 'absent.csv'"),
        (DATASETS + "schemes: {cv2: {folds: 1000, repeats: 1000}}", "the limit is"),
        (DATASETS + "settings: {ak: {layers: 31}}", "from 1 to 30, or auto"),
        (DATASETS + "settings: {gblup: {layers: 2}}", "unknown key 'settings.gblup.layers'"),
        ("datasets: {a: {source: wheat59}}", "Did you mean 'wheat599'"),
        ("datasets: {a: {markers: y.csv}}", "Give `phenotypes`"),
        ("datasets: [a]", "'datasets' is"),
        ("seed: 1", "'datasets' is missing"),
    ],
)
def test_a_bad_config_names_the_key_and_the_remedy(text, message):
    with pytest.raises(GxeflowError, match=message):
        make_plan(text)


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_shipped_configs_plan_distinct_fits(path):
    plan = make_plan(path.read_text())
    assert len(set(plan.list_paths("fit"))) == len(plan.list_keys("fit")) > 0


def test_file_names_are_safe_and_distinct():
    names = ["Grain yield (t/ha)", "Grain yield (t ha)", "../up", "$(x)", "产量", "-rf", "yield"]
    safe_names = [make_file_name(name) for name in names]
    assert len(set(safe_names)) == len(names)
    assert all(name[0].isalnum() and name.replace("-", "_").isidentifier() for name in safe_names)


@pytest.mark.parametrize(
    ("modules", "forbidden"),
    [
        ("gxeflow.pipeline.startup, gxeflow.pipeline.resources", "numpy pandas jax snakemake"),
        (
            "gxeflow.cli.commands, gxeflow.pipeline.steps.fit, gxeflow.models.mixed.model",
            "jax numba pandas yaml pydantic",
        ),
    ],
)
def test_the_snakefile_and_fit_jobs_avoid_slow_imports(modules, forbidden):
    code = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(forbidden.split()) & set(imported)


def test_the_ranking_models_threads_rerun_nothing():
    datasets = {"a": {"simulate": {}}}
    serial_plan, parallel_plan = (
        Plan(resolve_config({"datasets": datasets, "settings": {"ak": {"threads": n}}}))
        for n in (1, 4)
    )
    for step in "train", "rank", "metrics", "report":
        assert get_job_settings(serial_plan, step, Key("a", "yield")) == get_job_settings(
            parallel_plan, step, Key("a", "yield")
        )
