"""Lists the test cells of one scheme, which are the same for every model."""

from pathlib import Path

import numpy as np
import pandas as pd

from gxeflow.partitions.listing import list_partitions, tabulate_test_cells
from gxeflow.pipeline.job_types.datasets import PartitionsJobSettings
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import build_provenance, write_arrays
from gxeflow.storage.result_tables import write_table
from gxeflow.storage.trial_file import read_trial


def run(settings: PartitionsJobSettings, trial: Path, output: Path, listing: Path) -> None:
    data, inputs = read_trial(trial)
    partitions = list_partitions(
        data, settings.partitions, settings.qc.dataset if settings.qc else None
    )
    if isinstance(path := settings.partitions.design.file, str):
        inputs = inputs | {path: hash_file(Path(path))}
    write_table(listing, pd.DataFrame(tabulate_test_cells(data, partitions)))
    arrays = {str(index): np.packbits(masks) for index, masks in enumerate(partitions.values())}
    write_arrays(
        output, arrays, build_provenance(settings, inputs) | {"partitions": list(partitions)}
    )
