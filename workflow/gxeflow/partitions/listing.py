"""All partitions of any scheme."""

import numpy as np
from numpy.typing import NDArray

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.fit_settings import PartitionSettings
from gxeflow.partitions.random import Partition, draw_partitions
from gxeflow.partitions.splitters import SPLITTERS, SplitContext
from gxeflow.trial import Trial


def list_partitions(
    trial: Trial, settings: PartitionSettings, dataset: DatasetConfig | None = None
) -> dict[str, Partition]:
    """Return a scheme's partitions by name. A scheme with `labels` needs `dataset`, on disk."""
    context = SplitContext(trial, settings, dataset)
    if context.design.shards:
        return dict(SPLITTERS[context.design.kind](context))
    tests = draw_partitions(
        context.observed, context.design, context.seed, representatives=trial.duplicate_indices
    )
    return {name: Partition(test, test) for name, test in tests.items()}


def tabulate_test_cells(
    trial: Trial, partitions: dict[str, Partition]
) -> dict[str, NDArray[np.str_]]:
    """Return the test cells as the columns partition, line and environment of `read_folds`."""
    cell_indices = [np.nonzero(partition.test) for partition in partitions.values()]
    environment_indices, line_indices = np.hstack(cell_indices)
    return {
        "partition": np.repeat(list(partitions), [len(indices[0]) for indices in cell_indices]),
        "line": np.array(trial.lines)[line_indices],
        "environment": np.array(trial.environments)[environment_indices],
    }
