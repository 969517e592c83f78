"""A scheme consists of its entry in `config/schemes.yaml` and one registered function."""

import numpy as np
import pytest
import yaml

import gxeflow
from gxeflow import GxeflowError
from gxeflow.config.registry import get_registered_schemes
from gxeflow.config.resolve import resolve_config
from gxeflow.evaluation.cross_validation import draw_job_partition
from gxeflow.partitions.random import DRAWS, register_draw
from gxeflow.partitions.splitters import SPLITTERS, register_splitter
from gxeflow.pipeline.job_settings import get_job_settings
from gxeflow.pipeline.plan import Plan
from gxeflow.report import methods, wording
from helpers import make_small_tables, write_files

TOY_ENTRIES = """
first_lines:
  question: the first lines
  method: "the first {count} lines were held out, {times}"
  settings:
    count: {type: integer, minimum: 1, default: 6}
    repeats: {type: integer, minimum: 1, default: 2}
last_site:
  question: the last site
  method: the last site was held out
  unseen_environments: true
  settings:
    shards: {type: integer, minimum: 1, default: 1}
"""


@pytest.fixture
def toy_schemes():
    """Register one scheme of each sort, and return their names."""
    entries = yaml.safe_load(TOY_ENTRIES)
    get_registered_schemes().update(entries)

    @register_draw("first_lines")
    def draw_first_lines(observed, design, rng):
        yield observed & (np.arange(observed.shape[1]) < design.options["count"])

    @register_splitter("last_site")
    def split_last_site(context):
        test = context.observed.copy()
        test[:-1] = False
        yield "last", context.make_partition(test)

    yield list(entries)
    for registry in get_registered_schemes(), DRAWS, SPLITTERS:
        for kind in entries:
            registry.pop(kind, None)


def test_each_declared_scheme_has_a_function_of_its_sort():
    entries = get_registered_schemes()
    sharded = {kind for kind, entry in entries.items() if "shards" in entry["settings"]}
    assert set(SPLITTERS) == sharded
    assert set(DRAWS) == entries.keys() - sharded
    assert all("repeats" in entries[kind]["settings"] for kind in DRAWS)


def test_a_registered_scheme_is_cross_validated(toy_schemes, tmp_path):
    phenotypes, calls = make_small_tables()
    files = write_files(tmp_path, phenotypes=phenotypes, markers=calls)
    trial = gxeflow.load(**files, traits="yield")
    study = gxeflow.cross_validate(trial, models=["gblup"], schemes=toy_schemes)
    predictions = dict(list(study.predictions.groupby("scheme")))
    assert set(predictions["first_lines"]["line"]) == set(trial.lines[:6])
    assert set(predictions["first_lines"]["partition"]) == {"1", "2"}
    assert list(predictions["last_site"]["environment"]) == ["E3"] * 40


def test_a_registered_scheme_is_validated_planned_and_described(toy_schemes):
    datasets = {"a": {"simulate": {}}}
    with pytest.raises(GxeflowError, match=r"'schemes\.first_lines\.count' is 0"):
        resolve_config({"datasets": datasets, "schemes": {"first_lines": {"count": 0}}})
    config = resolve_config({"datasets": datasets, "models": ["gblup"], "schemes": toy_schemes})

    plan = Plan(config)
    keys = [key for key in plan.list_keys("fit") if key.scheme in toy_schemes]
    assert sum(key.model == "the-list" for key in keys) == 3
    keys = [key for key in keys if key.model == "gblup"]
    assert [key.scheme for key in keys] == ["first_lines", "first_lines", "last_site"]
    settings = get_job_settings(plan, "fit", keys[1])
    partitions = draw_job_partition(np.ones((3, 10), dtype=bool), np.arange(10), settings)
    assert partitions["2"].test.sum(axis=0).tolist() == [3] * 6 + [0] * 4

    text = methods.write_methods(config, (), {"a": ""}, {}, {})
    assert "In first_lines, the first 6 lines were held out, 2 times." in text
    assert "In last_site, the last site was held out." in text
    assert "An environment without training records" in text
    assert wording.tabulate_schemes(config).iloc[-1].tolist() == [
        "last_site",
        "the last site",
        "last_site",
    ]
