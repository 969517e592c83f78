"""Gathers quick fits into jobs of several partitions, since Python takes longer to start.

Only fits that are due when a run starts are gathered, so any one can still be rerun alone.
"""

import re
import sys
from collections import defaultdict

from gxeflow.pipeline.plan import Plan
from gxeflow.storage.layout import Key, get_relative_path

MAX_BATCH_SIZE, MAX_BATCH_COUNT = 10, 1000
MAX_WINDOWS_BATCH_SIZE = 20  # cmd.exe takes 8,191 characters, and a path may have 260
JOBS_PER_CORE = 5  # enough to keep all cores busy


def group_into_batches(due_keys: list[Key], quick_fit_pattern: str, cores: int) -> list[list[Key]]:
    """Group the `due_keys` whose paths match `quick_fit_pattern`. No group has a single fit."""
    groups, pattern = defaultdict(list), re.compile(f"fits/{quick_fit_pattern}")
    for key in due_keys:
        if pattern.match(get_relative_path("fit", key)):
            groups[key._replace(part="")].append(key)
    size = min(MAX_BATCH_SIZE, len(due_keys) // (JOBS_PER_CORE * cores))
    size = max(size, 1 + len(due_keys) // MAX_BATCH_COUNT)
    if sys.platform == "win32":
        size = min(size, MAX_WINDOWS_BATCH_SIZE)
    chunks = (keys[i : i + size] for keys in groups.values() for i in range(0, len(keys), size))
    return [keys for keys in chunks if len(keys) > 1]


def count_batched_jobs(plan: Plan, quick_fit_pattern: str, cores: int) -> int:
    """Count the jobs of a first run as Snakemake does, with each batch as one."""
    batches = group_into_batches(plan.list_keys("fit"), quick_fit_pattern, cores)
    return plan.count_jobs() - sum(len(batch) - 1 for batch in batches)
