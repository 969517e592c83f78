"""Fits one model to one partition, or a shard of partitions, under every structure."""

import shutil
from pathlib import Path

import numpy as np

from gxeflow.config.fit_settings import FitSettings
from gxeflow.config.json_codec import encode_value
from gxeflow.config.model_settings import has_loci
from gxeflow.config.names import derive_seed
from gxeflow.evaluation.cross_validation import draw_job_partition, fit_partitions
from gxeflow.kernels.panel import Panel
from gxeflow.partitions.forward import list_record_years
from gxeflow.partitions.random import Partition
from gxeflow.storage.files import build_provenance, read_arrays, write_json
from gxeflow.storage.trial_file import read_trial, read_trial_provenance
from gxeflow.trial import Mask

SKIPPED_NOTE = "skipped: the list is for next season, and so has forward accuracy"


def run(
    settings: FitSettings,
    trial: Path,
    relationship: Path,
    kernels: Path,
    output: Path,
    partitions: Path | None = None,
    checkpoints: Path | None = None,
) -> None:
    is_skipped = settings.is_for_one_season and (
        len(list_record_years(read_trial(trial)[0], settings.trait)) > 1
    )
    if is_skipped:
        print(SKIPPED_NOTE)
        write_json(output, build_provenance(settings, {}) | {"fits": [], "note": SKIPPED_NOTE})
        return
    loci = any(has_loci(settings.settings, structure) for structure in settings.structures)
    loaded_trial, inputs = read_trial(trial, genotypes=loci or "calls" in settings.inputs)
    panel = Panel.from_trial(loaded_trial, read_arrays(relationship)[0], read_arrays(kernels)[0])
    observed, origin = (
        loaded_trial.find_compared_cells(settings.trait),
        read_trial_provenance(trial),
    )
    if settings.design.shards:
        assert partitions is not None
        tests, inputs = _read_shard(partitions, observed, settings)
    else:
        tests = draw_job_partition(observed, loaded_trial.duplicate_indices, settings)
    # Work is resumed only by a job with the very same settings, code and data.
    scratch = checkpoints and checkpoints / f"{derive_seed(0, encode_value(settings), origin):x}"
    fits = []
    for fit in fit_partitions(loaded_trial, panel, tests, settings, scratch):
        print(fit["names"]["partition"], fit["names"]["structure"], *fit["details"], flush=True)
        fits.append(fit)
    write_json(output, build_provenance(settings, inputs) | {"trial": origin, "fits": fits})
    if checkpoints:
        shutil.rmtree(checkpoints, ignore_errors=True)


def _read_shard(
    path: Path, observed: Mask, settings: FitSettings
) -> tuple[dict[str, Partition], dict[str, str]]:
    """This job's share of the partitions that the data decide, and the hashes of their inputs."""
    packed, metadata = read_arrays(path)
    names, partitions = metadata["partitions"][: settings.max_partitions], {}
    remaining_count = settings.design.test_record_quota or np.inf
    for index, name in enumerate(names):
        if remaining_count <= 0:
            break
        bits = np.unpackbits(packed[str(index)], count=2 * observed.size).astype(bool)
        partition = Partition(*bits.reshape(2, *observed.shape))
        remaining_count -= int(partition.test.sum())
        if index % (settings.design.shards or 1) == settings.part - 1:
            partitions[name] = partition
    return partitions, metadata["inputs"]
