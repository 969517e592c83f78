"""The list's model as a row of the comparison: its jobs, and what reruns them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gxeflow.config.resolve import resolve_config
from gxeflow.errors import GxeflowError
from gxeflow.evaluation.cross_validation import draw_job_partition
from gxeflow.pipeline.job_graph import Job, JobGraph
from gxeflow.pipeline.job_settings import get_job_settings
from gxeflow.pipeline.plan import Plan
from gxeflow.pipeline.steps.fit import _read_shard
from gxeflow.storage.files import write_arrays
from gxeflow.storage.layout import Key


@pytest.fixture
def make_plan(tmp_path):
    base_keys = {"datasets": {"d": {"simulate": {}}}, "output": str(tmp_path)}
    return lambda **keys: Plan(resolve_config(base_keys | keys))


def count_list_fits(plan):
    return Counter(key.scheme for key in plan.list_keys("fit") if key.model == "the-list")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {"cv2": 5, "list-new": 5}),
        ({"schemes": {"cv1": {"repeats": 50}, "cv2": {"repeats": 10}}}, {"cv1": 5, "cv2": 5}),
        ({"schemes": {"cv0": {"shards": 2}}}, {"cv0": 2, "list-new": 5, "list-tested": 5}),
        ({"structures": ["gxe", "auto"]}, {"list-new": 5}),
        ({"ranking": False}, {}),
    ],
)
def test_fit_counts_of_the_list_model(make_plan, keys, expected):
    assert count_list_fits(make_plan(**keys)) == expected


def test_the_list_is_validated_by_the_fits_of_its_row(make_plan):
    plan = make_plan()
    row_fits = [key for key in plan.list_study_fits() if key.model == "the-list"]
    assert plan.get_validation_fits(plan.list_trait_keys()[0])["cv2"] == row_fits


def test_list_keys_outside_the_model_change_no_fit(make_plan):
    def list_fingerprints(plan):
        graph = JobGraph(plan)
        return [graph.get_fingerprint(Job("fit", key)) for key in plan.list_keys("fit")]

    trait = make_plan().list_trait_keys()[0].trait
    keys = {"weights": {"E1": 2}, "index": {trait: 1}, "limits": {trait: {"min": 0}}}
    changed_plan = make_plan(ranking=keys | {"checks": ["L1"]})
    assert list_fingerprints(changed_plan) == list_fingerprints(make_plan())


def test_the_list_model_shares_partitions_until_the_record_quota(make_plan):
    plan, observed = make_plan(), np.ones((3, 3000), dtype=bool)
    trait = plan.list_trait_keys()[0].trait

    def draw_tests(label):
        keys = (Key("d", trait, "cv2", part, label) for part in "12345")
        settings = (get_job_settings(plan, "fit", key) for key in keys)
        draws = (draw_job_partition(observed, np.arange(3000), item) for item in settings)
        return [partition.test for draw in draws for partition in draw.values()]

    np.testing.assert_array_equal(draw_tests("the-list"), draw_tests("gblup")[:3])


def test_shards_stop_at_the_record_quota(make_plan, tmp_path):
    plan, observed = make_plan(schemes={"cv0": {"shards": 2}}), np.ones((5, 1500), dtype=bool)
    masks = [observed & (np.arange(5) == index)[:, None] for index in range(5)]
    arrays = {str(index): np.packbits([mask, mask]) for index, mask in enumerate(masks)}
    write_arrays(tmp_path / "cv0.npz", arrays, {"partitions": list("abcde"), "inputs": {}})
    key = plan.list_trait_keys()[0]._replace(scheme="cv0", part="1", model="the-list")
    settings = get_job_settings(plan, "fit", key)
    shards = (
        _read_shard(tmp_path / "cv0.npz", observed, replace(settings, part=part))[0]
        for part in (1, 2)
    )
    assert list(map(list, shards)) == [["a", "c"], ["b"]]


def test_the_list_label_is_reserved(make_plan):
    with pytest.raises(GxeflowError, match="reserved for the list's model"):
        make_plan(models=["the-list"], settings={"the-list": {"model": "gk"}})
