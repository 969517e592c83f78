"""Jobs' memory requests, from the sizes of their inputs."""

from types import SimpleNamespace

import pytest

from gxeflow.config.memory import TrialSize
from gxeflow.config.resolve import resolve_config
from gxeflow.pipeline.plan import Plan
from gxeflow.pipeline.resources import JobResources


def estimate_checked_megabytes(monkeypatch, size, names="a"):
    datasets = {name: {"simulate": {"lines": 40}} for name in names}
    resources = JobResources(Plan(resolve_config({"datasets": datasets})))
    monkeypatch.setattr(resources, "_read_size", lambda name: size)
    return resources.get_memory_function("checked")({}, None, 1)


def test_checked_requests_memory_for_all_tables_and_the_largest_single_step(monkeypatch):
    small = TrialSize(40, 3, 60, 120, 2400, 40)
    assert estimate_checked_megabytes(monkeypatch, small) < 1000
    large = TrialSize(10_000, 4, 5000, 30_000, 25 * 10**6, 10_000, ungenotyped=5000)
    megabytes = estimate_checked_megabytes(monkeypatch, large)
    assert megabytes > 3 * 8 * 10_000**2 / 1e6  # three matrices of all lines
    assert megabytes < estimate_checked_megabytes(monkeypatch, large, "ab") < 1.1 * megabytes


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 8),
        ({"cores": 64}, 16),
        ({"names": "ab"}, 4),
        ({"targets": set(), "due_fit_count": 3}, 2),
        ({"targets": set()}, 1),
        ({"lines": 300}, 1),
        ({"local_exec": False}, 1),
        ({"local_exec": False, "settings": {"ak": {"threads": 3}}}, 3),
    ],
)
def test_a_large_fit_gets_the_cores_that_no_other_job_needs(monkeypatch, changes, expected):
    defaults = {"cores": 8, "names": "a", "targets": {"lists"}, "due_fit_count": 28, "lines": 5000}
    case = SimpleNamespace(**defaults | {"local_exec": True, "settings": {}} | changes)
    datasets = {name: {"simulate": {"lines": 40}} for name in case.names}
    plan = Plan(resolve_config({"datasets": datasets, "settings": case.settings}))
    resources = JobResources(plan)
    size = TrialSize(case.lines, 4, 1000, 4 * case.lines)
    monkeypatch.setattr(resources, "_read_size", lambda name: size)
    workflow = SimpleNamespace(
        is_main_process=True, local_exec=case.local_exec, dag_settings=case, resource_settings=case
    )
    count_threads = resources.get_threads_function("train", workflow, case.due_fit_count)
    assert count_threads({"dataset": "a", "trait": "yield"}, None) == expected
