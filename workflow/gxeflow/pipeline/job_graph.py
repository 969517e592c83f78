"""The dependencies between jobs, and the fingerprints that follow from them.

A job's fingerprint is a hash of its settings and of its dependencies' fingerprints. A file is
current if the manifest lists it with the fingerprint that its job has now. That needs neither
timestamps nor Snakemake's metadata.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from gxeflow.config.json_codec import encode_value
from gxeflow.pipeline.job_runner import LINEAGE, EncodedSettings, hash_json
from gxeflow.pipeline.job_settings import get_job_settings
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.layout import JOB_FILES, PRODUCERS, Key, format_path, get_wildcards

type Inputs = dict[str, list[Key]]  # by output name: the keys of the jobs whose output is read


class Job(NamedTuple):
    kind: str
    key: Key


def _read_for(key: Key, *names: str) -> Inputs:
    return {name: [key] for name in names}


def _list_trait_keys(plan: Plan, key: Key, traits: Iterable[str] | None = None) -> list[Key]:
    """The keys of `traits`, by default all of the data set's."""
    traits = plan.datasets[key.dataset].traits if traits is None else traits
    return [Key(key.dataset, trait) for trait in sorted(traits)]


def _read_all(plan: Plan, *kinds: str) -> Inputs:
    return {name: plan.list_keys(kind) for kind in kinds for name in plan.get_output_patterns(kind)}


def _list_fit_inputs(plan: Plan, key: Key) -> Inputs:
    return _read_for(key, "trial", "relationship") | {
        "kernels": [plan.get_kernel_key(key)],
        "partitions": [key] if plan.schemes[key.scheme].shards else [],
    }


def _list_validate_inputs(plan: Plan, key: Key) -> Inputs:
    return _read_for(key, "trial", "relationship") | {
        "kernels": [plan.get_kernel_key(key)],
        "fit": [fit for fits in plan.get_validation_fits(key).values() for fit in fits],
    }


def _list_checked_inputs(plan: Plan, key: Key) -> Inputs:
    relationships = {"relationship": list(map(Key, sorted(plan.rankings)))}
    return _read_all(plan, "qc", "partitions", "candidates") | relationships


def _list_metrics_inputs(plan: Plan, key: Key) -> Inputs:
    trained = [key for key in plan.list_trait_keys() if plan.find_matching_model(key.dataset)]
    return _read_all(plan, "qc") | {
        "fit": sorted(plan.list_study_fits()),
        "trained_details": trained,
    }


def _list_selection_inputs(plan: Plan, key: Key) -> Inputs:
    return _read_for(key, "index_ranking") | dict.fromkeys(
        ("ranking", "model"), _list_trait_keys(plan, key)
    )


def _list_figures_inputs(plan: Plan, key: Key) -> Inputs:
    lists = {"genotypes": [key], "index_ranking": [key], "ranking": _list_trait_keys(plan, key)}
    return _read_all(plan, "checked", "metrics", "statistics") | lists


def _list_report_inputs(plan: Plan, key: Key) -> Inputs:
    lists = {name: plan.list_keys(PRODUCERS[name]) for name in ("trial", "ranking", "selection")}
    return _read_all(plan, "checked", "metrics", "statistics", "figures") | lists


# By job kind. An input whose job the config does not request is dropped.
INPUTS: dict[str, Callable[[Plan, Key], Inputs]] = {
    "download": lambda plan, key: {},
    "simulate": lambda plan, key: {},
    "qc": lambda plan, key: _read_for(key, "simulated_phenotypes", "simulated_markers"),
    "partitions": lambda plan, key: _read_for(key, "trial"),
    "candidates": lambda plan, key: _read_for(key, "trial"),
    "checked": _list_checked_inputs,
    "relationship": lambda plan, key: _read_for(key, "trial"),
    "kernels": lambda plan, key: _read_for(key, "relationship"),
    "describe": lambda plan, key: _read_for(key, "trial", "relationship"),
    "fit": _list_fit_inputs,
    "train": lambda plan, key: _read_for(key, "trial", "relationship"),
    "validate": _list_validate_inputs,
    "cull": lambda plan, key: (
        _read_for(key, "candidates", "relationship")
        | {"trained": _list_trait_keys(plan, key, plan.rankings[key.dataset].list.limits)}
    ),
    # A list also quotes its validation, but is current without it; see the rule `rank`.
    "rank": lambda plan, key: (
        _read_for(key, "trained", "culled", "relationship", "candidates")
        | {"trained_details": _list_trait_keys(plan, key, plan.list_other_cross_traits(key))}
    ),
    "index": lambda plan, key: (
        _read_for(key, "candidates", "relationship")
        | dict.fromkeys(("ranking", "model"), _list_trait_keys(plan, key))
    ),
    "selection": _list_selection_inputs,
    "metrics": _list_metrics_inputs,
    "statistics": lambda plan, key: _read_for(
        key, "summary_table", "accuracy_table", "records_table"
    ),
    "figures": _list_figures_inputs,
    "report": _list_report_inputs,
}


def make_job(kind: str, key: Key) -> Job:
    """The job of this kind that serves `key`: fields that its paths lack are cleared."""
    fields = (
        name.replace("list_directory", "dataset") for name in get_wildcards(JOB_FILES[kind].log)
    )
    return Job(kind, Key(**{name: getattr(key, name) for name in fields}))


class JobGraph:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._settings: dict[Job, EncodedSettings] = {}
        self._fingerprints: dict[Job, str] = {}

    @cached_property
    def jobs(self) -> list[Job]:
        return [Job(kind, key) for kind in JOB_FILES for key in self.plan.list_keys(kind)]

    def list_inputs(self, job: Job) -> Inputs:
        return {
            name: [
                key for key in keys if not key.dataset or self.plan.has_job(PRODUCERS[name], key)
            ]
            for name, keys in INPUTS[job.kind](self.plan, job.key).items()
        }

    def list_outputs(self, job: Job) -> list[str]:
        """The declared outputs, relative to the output directory."""
        patterns = self.plan.get_output_patterns(job.kind).values()
        return [format_path(pattern, job.key) for pattern in patterns]

    def list_writable_paths(self, job: Job) -> Iterator[str]:
        """Every relative path that the job may write."""
        files = JOB_FILES[job.kind]
        yield from (*self.list_outputs(job), format_path(files.log, job.key))
        for pattern in files.side_outputs:
            keys = _list_trait_keys(self.plan, job.key) if "{trait}" in pattern else [job.key]
            yield from (format_path(pattern, key) for key in keys)

    def get_fingerprint(self, job: Job) -> str:
        if job not in self._fingerprints:
            self._fingerprints[job] = hash_json(self._get_settings(job))
        return self._fingerprints[job]

    def format_settings(self, job: Job) -> str:
        """The job's settings as JSON. A fit's lack `part`, and so serve a batch of fits too."""
        settings = {name: v for name, v in self._get_settings(job).items() if name != "part"}
        return json.dumps(settings, sort_keys=True)

    def _get_settings(self, job: Job) -> EncodedSettings:
        if job not in self._settings:
            dependencies = {
                self.get_fingerprint(make_job(PRODUCERS[name], key))
                for name, keys in self.list_inputs(job).items()
                for key in keys
            }
            lineage = hash_json([job.kind, job.key._replace(part=""), sorted(dependencies)])
            self._settings[job] = encode_value(get_job_settings(self.plan, *job)) | {
                LINEAGE: lineage
            }
        return self._settings[job]
