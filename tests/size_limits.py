"""Scales down the size thresholds, so that a small trial takes the code paths of a large one."""

import sys

from gxeflow.models.mixed import model  # noqa: F401  (imports the modules that are patched)

SMALL_LIMITS = {
    "MAX_SHARED_KERNEL_LINES": 80,
    "MAX_DIRECT_OPERATIONS": 4e7,
    "MIN_SEARCH_RECORDS": 300,
    "MAX_SEARCH_ENVIRONMENTS": 11,
    "MAX_NESTED_ENVIRONMENTS": 14,
    "MAX_ENVIRONMENTS": {"unstructured": 11, "factor": 20, "two_factors": 30, "diagonal": 14},
    "LARGE_TRIAL_RECORDS": 800,
    "LARGE_TRIAL_OVERLAP": 40,
    "MAX_SCORED_RECORDS": 300,
    "MAX_CHUNK_ENTRIES": 40_000,
    "MAX_CACHED_ENTRIES": 2000,
    "MIN_TRANSPOSED_RECORDS": 30,
    "MIN_PARAMETERS_FOR_REUSE": 40,
    "MIN_BATCH_LINES": 40,
    "JOINT_SAMPLE_COLUMNS": 12,
    "MIN_JOINT_SAMPLE_RECORDS": 400,
    "MAX_JOINT_SAMPLE_RECORDS": 1200,
    "MIN_LINE_COUNT": 60,
}


def patch_size_limits(monkeypatch):
    """Set `SMALL_LIMITS` in every imported module of gxeflow that has them."""
    modules = [module for name, module in sys.modules.items() if name.startswith("gxeflow.")]
    for name, value in SMALL_LIMITS.items():
        owners = [module for module in modules if name in vars(module)]
        assert owners, f"no module has {name}"
        for module in owners:
            monkeypatch.setattr(module, name, value)
