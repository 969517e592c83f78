"""Loads a trial and cross-validates models on it."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.memory import INTERPRETER_BYTES, require_memory
from gxeflow.config.parsing import list_config_keys, parse_value
from gxeflow.config.registry import needs_phenotypes
from gxeflow.config.resolve import resolve_comparison, resolve_dataset, resolve_seed
from gxeflow.config.study import ComparisonKeys
from gxeflow.data.assemble import provide_local_files
from gxeflow.errors import GxeflowError, format_examples, require_choice
from gxeflow.evaluation.study import Study, run_study
from gxeflow.field.analysis import prepare_trial
from gxeflow.kernels.panel import Panel
from gxeflow.storage.caches import get_cache_directory
from gxeflow.storage.digest import hash_file
from gxeflow.trial import Trial

File = str | os.PathLike[str]
type Table = File | pd.DataFrame

# Data set keys that `load` rejects, each with the function that accepts it.
SELECTION_KEY_HINTS = {
    "candidates": "Pass them to `gxeflow.select_lines` or `fit.rank`.",
    "crosses": "Pass it to `gxeflow.select_lines`, or its keys to `fit.crosses`.",
    "ranking": "Pass it to `gxeflow.select_lines`, or its keys to `gxeflow.fit` and `fit.rank`.",
}

# Caches by trial: the panel that its fits share; its keys, seed and phenotype file's digest.
_panels: WeakKeyDictionary[Trial, Panel] = WeakKeyDictionary()
_sources: WeakKeyDictionary[Trial, tuple[DatasetConfig, int, object]] = WeakKeyDictionary()


def load(
    *positional_arguments: Any, name: str | None = None, seed: int | None = None, **keys: Any
) -> Trial:
    """Read and clean a trial. `keys` are a data set's keys in the config; `seed` is for `simulate`.

    A data frame may stand for any table's path. `name` is the data set's, for tables and seeds.
    Without `traits`, every numeric column of a long table is a trait. Whatever is set aside or
    doubted is logged as a warning, and kept in the trial's `notes`.
    """
    if positional_arguments:
        raise GxeflowError("`load` needs its arguments named: `phenotypes=..., markers=...`.")
    for key in keys.keys() & SELECTION_KEY_HINTS:
        raise GxeflowError(
            f"`load` reads the trial alone, and takes no `{key}`. {SELECTION_KEY_HINTS[key]}"
        )
    dataset, seed = resolve_dataset(keys), resolve_seed(seed)
    with provide_local_files(dataset, seed, get_cache_directory("data")) as local_dataset:
        trial = replace(
            prepare_trial(local_dataset), name=str(name or dataset.source or Trial.name)
        )
    files = (entry.file for entry in local_dataset.list_trial_files())
    paths = (str(Path(file).absolute()) for file in files if isinstance(file, str))
    trial = replace(trial, input_paths=tuple(paths))
    _sources[trial] = replace(dataset, markers=(), kinship=None), seed, _hash_phenotypes(dataset)
    for note in trial.notes:
        logging.getLogger("gxeflow").warning(note)
    return trial


def cross_validate(
    trial: Trial, trait: str | None = None, *, lower_is_better: bool = False, **keys: Any
) -> Study:
    """Compare models. `keys` are the config's models, structures, schemes, settings and seed.

    With the same keys and the same name for the trial, the tables are the workflow's.
    """
    trait = resolve_trait(trial, trait)
    for key in keys:
        require_choice(key, list_config_keys(ComparisonKeys), "argument", "cross_validate")
    if not isinstance(lower_is_better, bool):
        raise GxeflowError(
            f"`lower_is_better` is {lower_is_better!r}, but it must be True or False."
        )
    config = resolve_comparison(
        parse_value(ComparisonKeys, {k: v for k, v in keys.items() if v is not None}, ""),
        [trial.name],
        not get_panel(trial).unrelated,
    )
    needs_labels = any(needs_phenotypes(scheme) for scheme in config.schemes.values())
    with _open_source_files(trial) if needs_labels else nullcontext() as dataset:
        return run_study(trial, trait, config, get_panel(trial).summary(), dataset, lower_is_better)


def require_records(trial: Trial) -> None:
    if not isinstance(trial, Trial) or not trial.traits:
        raise GxeflowError("`trial` must be a trial with records, as `gxeflow.load` returns it.")


def resolve_trait(trial: Trial, trait: str | None) -> str:
    """Validate `trait`, which defaults to the trial's only one."""
    require_records(trial)
    if trait is None and len(trial.traits) > 1:
        raise GxeflowError(
            f"the trial has the traits {format_examples(trial.traits)}. Pass one as `trait`."
        )
    trait = next(iter(trial.traits)) if trait is None else trait
    require_choice(trait, trial.traits, "trait", "trait")
    return trait


def _open_source_files(trial: Trial) -> AbstractContextManager[DatasetConfig]:
    """Provide the trial's files, for a scheme that reads a further column of the phenotypes."""
    dataset, seed, digest = _sources.get(trial, (None, 0, None))
    if not dataset or digest != _hash_phenotypes(dataset):
        raise GxeflowError(
            "`group` and `forward` read the phenotypes again, but they or the trial have changed "
            "since `gxeflow.load`. Load it again."
        )
    return provide_local_files(dataset, seed, get_cache_directory("data"))


def _hash_phenotypes(dataset: DatasetConfig) -> object:
    """The digests of the phenotype files that are local."""
    return [hash_file(p) for p in map(Path, dataset.list_phenotype_paths()) if p.is_file()]


def get_panel(trial: Trial) -> Panel:
    """The trial's cached `Panel`, built on first use."""
    if trial not in _panels:
        require_memory(INTERPRETER_BYTES + trial.size.fit_bytes)
        _panels[trial] = Panel.from_trial(trial)
    return _panels[trial]


def get_dataset_config(trial: Trial) -> DatasetConfig:
    """The keys that `trial` was loaded from, without genotypes; the defaults if unknown."""
    return _sources[trial][0] if trial in _sources else DatasetConfig()
