"""The jobs that a config asks for: which there are, and their files.

The Snakefile imports this module, so it needs neither numpy nor any data.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry
from gxeflow.config.limits import MAX_LIST_PARTITION_COUNT
from gxeflow.config.model import ModelConfig
from gxeflow.config.model_settings import get_kernel_choice
from gxeflow.config.names import (
    ALL_RECORDS,
    LIST_MODEL,
    LIST_SCHEMES,
    get_ranking_directory,
    make_file_name,
)
from gxeflow.config.registry import needs_phenotypes
from gxeflow.config.remote import get_remote_origins, locate_files
from gxeflow.config.scheme import SchemeConfig
from gxeflow.config.study import StudyConfig
from gxeflow.errors import GxeflowError
from gxeflow.storage.layout import JOB_FILES, PRODUCERS, Key, get_relative_path
from gxeflow.storage.manifest import Manifest

MAX_FIT_JOB_COUNT = 200_000


def filter_declarable_paths(paths: Iterable[str]) -> list[str]:
    """The `paths` that a rule can declare as input.

    Snakemake takes braces in a path for a wildcard, and has no way to escape them. A job still
    reruns when such a file changes, since its settings hold the paths and digests of its files.
    """
    return [path for path in paths if "{" not in path and "}" not in path]


def _get_kernel_name(model: ModelConfig) -> str:
    name, parameter = get_kernel_choice(model.settings)
    return name if parameter in (0, "auto") else f"{name}-{parameter}".replace(".", "_")


def _list_paths(entries: Iterable[FileEntry]) -> list[str]:
    return sorted({path for entry in entries for path in entry.list_paths()})


class Plan:
    def __init__(self, config: StudyConfig) -> None:
        self.config = config
        self.datasets, self.models, self.rankings = config.datasets, config.models, config.rankings
        self.schemes = config.schemes | {
            name: SchemeConfig(kind, folds=MAX_LIST_PARTITION_COUNT)
            for kind, name in LIST_SCHEMES.items()
        }
        self.schemes[ALL_RECORDS] = SchemeConfig(ALL_RECORDS, datasets=list(self.datasets))
        models = [*self.models.values(), *(ranking.model for ranking in self.rankings.values())]
        self.kernels = {_get_kernel_name(model): model for model in models}
        self.downloads = {
            n: o for d in self.datasets.values() for n, o in get_remote_origins(d).items()
        }
        traits = [trait for dataset in self.datasets.values() for trait in dataset.traits]
        names = [*self.datasets, *traits, *self.schemes, *self.models, *self.kernels]
        self._names = {make_file_name(name): name for name in names}
        self._names |= {get_ranking_directory(name): name for name in self.datasets}

        self.output = config.output
        self.prefix = "" if self.output == "." else f"{self.output}/"  # Snakemake warns of "./"
        self.manifest = Manifest(Path(self.output))
        jobs = sum(
            self._count_parts(key._replace(model=label))
            for key in self.list_design_keys()
            for label in self._list_labels(key.dataset)
        )
        if jobs > MAX_FIT_JOB_COUNT:
            raise GxeflowError(
                f"the config asks for {jobs:,} fit jobs; the limit is {MAX_FIT_JOB_COUNT:,}. "
                "Lower `repeats` or `folds`, or split the study into several configs."
            )

    def get_key(self, wildcards: Any) -> Key:
        fields = {field: self._names.get(name, name) for field, name in wildcards.items()}
        return Key(
            **{"dataset" if field == "list_directory" else field: n for field, n in fields.items()}
        )

    def get_wildcard_model(self, wildcards: Any) -> ModelConfig:
        return self.get_model(self.get_key(wildcards))

    def get_model(self, key: Key) -> ModelConfig:
        """The key's model, or else the one that ranks its data set."""
        return (
            self.models[key.model]
            if key.model and key.model != LIST_MODEL
            else self.rankings[key.dataset].model
        )

    def get_path(self, name: str, key: Key) -> str:
        """The path of the output called `name` in `JOB_FILES`."""
        return self.prefix + get_relative_path(name, key)

    def get_optional_paths(self, name: str, key: Key) -> list[str]:
        """The output's path in a list, which is empty unless the config requests its job."""
        return [self.get_path(name, key)] if self.has_job(PRODUCERS[name], key) else []

    def has_job(self, kind: str, key: Key) -> bool:
        """Whether the config requests a job of this kind for `key`'s data set."""
        dataset, ranking = self.datasets[key.dataset], self.rankings.get(key.dataset)
        conditions = {
            **dict.fromkeys(("train", "validate", "rank", "selection"), ranking),
            "simulate": dataset.simulate,
            "candidates": ranking and dataset.candidates,
            "cull": ranking and ranking.list.limits,
            "index": ranking and ranking.list.index,
            "partitions": key.scheme not in (ALL_RECORDS, *LIST_SCHEMES.values()),
        }
        return bool(conditions.get(kind, True))

    @cache  # noqa: B019 (a plan lives as long as its process)
    def get_output_patterns(self, kind: str) -> dict[str, str]:
        """By name, the outputs that jobs of this kind have in this study."""
        omitted = set()
        if not any(ranking.crosses for ranking in self.rankings.values()):
            omitted |= {"crosses", "crossing_plans", "index_crosses", "index_crossing_plans"}
        if not any(self.datasets[name].has_parents for name in self.rankings):
            omitted.add("combining_ability")
        return {name: p for name, p in JOB_FILES[kind].outputs.items() if name not in omitted}

    def list_keys(self, kind: str) -> list[Key]:
        """The key of every job of this kind."""
        match kind:
            case "download":
                parts = (name.split("/", 1) for name in self.downloads)
                return [Key(source=source, file=file) for source, file in parts]
            case "fit":
                return [*self.list_study_fits(), *self.list_validation_only_fits()]
            case "kernels":
                return sorted({self.get_kernel_key(key) for key in self.list_keys("fit")})
            case "partitions":
                keys = self.list_design_keys()
            case "train" | "validate" | "rank":
                keys = self.list_trait_keys()
            case "checked" | "metrics" | "statistics" | "report":
                return [Key()]
            case _:
                keys = [Key(name) for name in self.datasets]
        return [key for key in keys if self.has_job(kind, key)]

    def list_paths(self, name: str) -> list[str]:
        """The output called `name` of every job that has it."""
        return sorted(self.get_path(name, key) for key in self.list_keys(PRODUCERS[name]))

    def list_outputs(self, *kinds: str) -> list[str]:
        """All declared outputs of all jobs of these kinds."""
        names = (name for kind in kinds for name in self.get_output_patterns(kind))
        return [path for name in names for path in self.list_paths(name)]

    def get_directory_pattern(self) -> str:
        """A pattern for the wildcard `list_directory`."""
        return "|".join(re.escape(get_ranking_directory(name)) for name in self.datasets)

    def get_trait_paths(self, name: str, key: Key, traits: Iterable[str]) -> dict[str, str]:
        """The path of the output called `name` for each of `traits` of `key`'s data set."""
        return {trait: self.get_path(name, key._replace(trait=trait)) for trait in traits}

    def list_trait_keys(self) -> list[Key]:
        return [Key(name, trait) for name, data in self.datasets.items() for trait in data.traits]

    def list_design_keys(self) -> list[Key]:
        """Each data set, trait and scheme."""
        return [
            key._replace(scheme=name)
            for key in self.list_trait_keys()
            for name, scheme in self.schemes.items()
            if key.dataset in scheme.datasets
        ]

    def list_study_fits(self) -> Iterator[Key]:
        """The fits of the comparison, which include those of the list's model."""
        for key in self.list_design_keys():
            for label in self._list_labels(key.dataset):
                yield from self._list_parts(key._replace(model=label))

    def find_matching_model(self, dataset: str) -> str | None:
        """The label under which the config itself compares the list's model, if any."""
        label = self.config.get_list_label(dataset)
        return label if label in self.models else None

    def get_validation_fits(self, key: Key) -> dict[str, list[Key]]:
        """By kind of scheme, the fits that test a list's model: the study's own, or else more."""
        fits, label = {}, self.config.get_list_label(key.dataset)
        if label is None:
            return {}
        for kind, fallback_name in LIST_SCHEMES.items():
            if kind == "cv1" and not self.datasets[key.dataset].has_genotypes:
                continue  # nothing predicts a line without records
            name = self.config.find_validation_scheme(key.dataset, kind)
            scheme, model = (name, label) if name else (fallback_name, LIST_MODEL)
            fits[kind] = self._list_parts(Key(key.dataset, key.trait, scheme, model=model))
        return fits

    def get_max_partitions(self, key: Key) -> int | None:
        """The limit on the partitions of one scheme that `key`'s model is fitted to."""
        limit = self.get_model(key).max_partitions
        if key.model != LIST_MODEL:
            return limit
        limits = [limit, MAX_LIST_PARTITION_COUNT]
        study_limits = [model.max_partitions or 0 for model in self.models.values()]
        if key.scheme in self.config.schemes and all(study_limits):
            limits.append(max(study_limits))  # further partitions would compare it with nothing
        return min(filter(None, limits))

    def list_validation_only_fits(self) -> list[Key]:
        """The fits that exist only to validate the lists."""
        fit_keys = (
            fit
            for key in self.list_trait_keys()
            for fits in self.get_validation_fits(key).values()
            for fit in fits
        )
        return [fit for fit in fit_keys if fit.scheme in LIST_SCHEMES.values()]

    def list_structures(self, key: Key) -> list[str]:
        """The structures of one fit job. The list's fit on all records is left to `train`."""
        if key.model == LIST_MODEL:
            return [self.rankings[key.dataset].structure]
        names = self.config.list_structures(self.models[key.model])
        if key.scheme == ALL_RECORDS and key.model == self.find_matching_model(key.dataset):
            return [name for name in names if name != self.rankings[key.dataset].structure]
        return names

    def locate_dataset(self, key: Key) -> DatasetConfig:
        """The data set, with the paths at which jobs write its downloaded or simulated files."""
        phenotypes, markers = (
            self.get_path(f"simulated_{name}", key) for name in ("phenotypes", "markers")
        )
        return locate_files(
            self.datasets[key.dataset], f"{self.prefix}downloads", (phenotypes, markers)
        )

    def list_raw_files(self, key: Key) -> list[str]:
        """The files that a data set's trial is made from."""
        return _list_paths(self.locate_dataset(key).list_trial_files())

    def list_user_files(self, key: Key) -> list[str]:
        """Those of `list_raw_files` that are neither downloaded nor simulated."""
        entries = self.datasets[key.dataset].list_trial_files()
        return _list_paths(entry for entry in entries if not entry.is_remote)

    def list_candidate_files(self, key: Key) -> list[str]:
        return _list_paths(filter(None, [self.datasets[key.dataset].candidates]))

    def list_other_cross_traits(self, key: Key) -> list[str]:
        """The data set's other traits, if the crosses of `key`'s trait are the data set's plan."""
        ranking = self.rankings[key.dataset]
        is_leading = key.trait == self.config.leading_traits[key.dataset] and not ranking.list.index
        traits = self.datasets[key.dataset].traits if ranking.crosses and is_leading else []
        return [trait for trait in traits if trait != key.trait]

    def list_parent_files(self, key: Key) -> list[str]:
        """The files that name the parents of a data set's crosses."""
        ranking = self.rankings.get(key.dataset)
        return ranking.crosses.list_parent_paths() if ranking and ranking.crosses else []

    def count_jobs(self) -> int:
        """All jobs of a first run, before quick fits are batched."""
        return sum(len(self.list_keys(kind)) for kind in JOB_FILES) + len(("accepted", "all"))

    def list_scheme_files(self, key: Key) -> list[str]:
        """What a scheme reads beside the trial."""
        scheme = self.schemes[key.scheme]
        if needs_phenotypes(scheme):
            return self.locate_dataset(key).list_phenotype_paths()
        return [str(scheme.file)] if scheme.file else []

    def get_kernel_key(self, key: Key) -> Key:
        """The key of the `kernels` job that the fit with this key reads."""
        return Key(key.dataset, kernel=_get_kernel_name(self.get_model(key)))

    def _list_labels(self, dataset: str) -> list[str]:
        """The labels of the models that are compared on `dataset`."""
        return [*self.models, *[LIST_MODEL] * (self.config.get_list_label(dataset) == LIST_MODEL)]

    def _list_parts(self, key: Key) -> list[Key]:
        return [key._replace(part=str(index + 1)) for index in range(self._count_parts(key))]

    def _count_parts(self, key: Key) -> int:
        """Jobs per model: one a partition, or a set number where the data decide the partitions."""
        scheme, model = self.schemes[key.scheme], self.get_model(key)
        if key.model != LIST_MODEL and not self.config.list_structures(model):
            return 0
        if key.scheme == ALL_RECORDS:  # `train` fits the list's model to all records
            return int(model.all_records and key.model != LIST_MODEL)
        count = scheme.shards or (scheme.folds or 1) * scheme.repeats
        return min(count, self.get_max_partitions(key) or count)
