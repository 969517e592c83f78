import os
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

from replicates import Replicates

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--smallest",
        action="store_true",
        help="run one case of each slow test, with its fewest replicates",
    )


def pytest_collection_modifyitems(config, items):
    """Under `--smallest`, a slow test keeps its cases marked `smallest`, or else its first case."""
    if not config.getoption("--smallest"):
        return
    cases_by_test = defaultdict(list)
    for item in items:
        if item.get_closest_marker("slow"):
            cases_by_test[item.path, item.originalname].append(item)
    deselected = []
    for cases in cases_by_test.values():
        selected = [case for case in cases if case.get_closest_marker("smallest")] or cases[:1]
        deselected += [case for case in cases if case not in selected]
    config.hook.pytest_deselected(items=deselected)
    items[:] = [item for item in items if item not in deselected]


@pytest.fixture
def get_replicates(request):
    """Gives a check its `full_count` replicates; a slow one `min_count` under `--smallest`."""
    is_reduced = request.config.getoption("--smallest") and request.node.get_closest_marker("slow")

    def get_replicates(full_count, min_count=2):
        return Replicates(min_count if is_reduced else full_count, full_count)

    return get_replicates


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One for the whole run, so that its workers share what they compile."""
    directory = tmp_path_factory.getbasetemp()
    run = directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory
    os.environ["XDG_CACHE_HOME"] = str(run / "cache")


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("GXEFLOW_DATA")
    if not directory:
        pytest.skip("GXEFLOW_DATA does not name a directory with the public trials")
    return Path(directory)
