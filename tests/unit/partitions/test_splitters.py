"""Schemes that hold out whole environments, groups and years."""

import numpy as np
import pytest

import gxeflow
from gxeflow import GxeflowError
from gxeflow.config.resolve import resolve_config
from gxeflow.partitions.listing import list_partitions
from gxeflow.pipeline.job_settings import get_partition_settings
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.layout import Key
from helpers import make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables()
PHENOTYPES = PHENOTYPES.assign(
    family=np.arange(120) % 40 // 10, year=np.repeat([2021, 2019, 2020], 40)
)


def make_partitions(directory, scheme, phenotypes=PHENOTYPES, **keys):
    files = write_files(directory, phenotypes=phenotypes, markers=CALLS)
    plan = Plan(resolve_config({"datasets": {"a": files}, "schemes": {scheme: keys}}))
    settings = get_partition_settings(plan, Key("a", "yield", scheme))
    return list_partitions(gxeflow.load(**files, traits="yield"), settings, plan.datasets["a"])


def test_cv0_holds_out_each_environment(tmp_path):
    partitions = make_partitions(tmp_path, "cv0")
    assert list(partitions) == ["E1", "E2", "E3"]
    assert [list(partition.hidden.sum(axis=1)) for partition in partitions.values()] == (
        40 * np.eye(3)
    ).tolist()


def test_cv00_hides_the_environment_and_its_test_lines(tmp_path):
    partitions = make_partitions(tmp_path, "cv00", folds=4).values()
    assert (sum(partition.test for partition in partitions) == 1).all()
    for test, hidden in partitions:
        assert (hidden == test.any(axis=0) | test.any(axis=1, keepdims=True)).all()


def test_group_holds_out_whole_families_and_never_a_cell_in_two(tmp_path):
    table = PHENOTYPES.iloc[[*range(120), 0]].assign(family=[*PHENOTYPES["family"], 3])
    partitions = make_partitions(tmp_path, "group", table)
    assert {name: partition.test.sum() for name, partition in partitions.items()} == {
        "0": 29,
        "1": 30,
        "2": 30,
        "3": 30,
    }
    assert partitions["1"].test[:, 10:20].all()
    assert [
        partition.test.sum() for partition in make_partitions(tmp_path, "group", folds=2).values()
    ] == [60, 60]


@pytest.mark.parametrize("in_names", [False, True])
def test_forward_hides_later_years(tmp_path, in_names):
    table = PHENOTYPES
    if in_names:
        table = table.assign(
            environment=table["environment"] + "_" + table["year"].astype(str)
        ).drop(columns="year")
    partitions = make_partitions(tmp_path, "forward", table)
    rows = {
        name: [list(mask.any(axis=1)) for mask in partition]
        for name, partition in partitions.items()
    }
    assert rows == {"2020": [[0, 0, 1], [1, 0, 1]], "2021": [[1, 0, 0], [1, 0, 0]]}


@pytest.mark.parametrize(
    ("scheme", "keys", "table", "message"),
    [
        ("group", {"column": "famly"}, PHENOTYPES, "Did you mean 'family'"),
        ("group", {}, PHENOTYPES.assign(family=1), "needs two groups"),
        ("forward", {}, PHENOTYPES.drop(columns="year"), "have no year"),
    ],
)
def test_missing_labels_are_explained(tmp_path, scheme, keys, table, message):
    with pytest.raises(GxeflowError, match=message):
        make_partitions(tmp_path, scheme, table, **keys)
