"""What jobs need of a machine: memory, time, and whether they are worth submitting.

These are estimates from the data's size. They never enter a job's settings, so they rerun nothing.
"""

import json
import math
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gxeflow.config.bundle import get_public_datasets
from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES, MAX_TEST_YEAR_COUNT
from gxeflow.config.memory import INTERPRETER_BYTES, TrialSize
from gxeflow.config.model_settings import get_max_sweep_count
from gxeflow.config.names import LIST_MODEL, make_file_name
from gxeflow.config.registry import has_free_correlations
from gxeflow.errors import GxeflowError
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.layout import Key

# Bytes of memory while reading, per byte of file.
EXPANSION = {
    ".bed": 14,
    ".gz": 20,
    ".bgz": 20,
    ".bcf": 20,
    ".xlsx": 50,
    ".xlsm": 50,
    ".xlsb": 50,
    ".ods": 200,
    ".xls": 20,
    ".rdata": 300,
    ".rda": 300,
    ".rds": 300,
}
TEXT_EXPANSION = 5
# Operations a minute that a modest core keeps up, with room to spare.
OPERATIONS_PER_MINUTE = 3e11
# Up to these sizes a fit takes seconds.
MAX_QUICK_RECORDS, MAX_QUICK_FREE_RECORDS, MAX_QUICK_CALLS = 4000, 2500, 3_000_000
# Beyond this many calls, or entries of a kinship, a trial may have any number of lines.
MAX_QUICK_GENOTYPES = 10_000_000
MEMORY_MARGIN = 1.5
JOB_BASE_BYTES = 400e6  # the interpreter, and the Snakemake process around a submitted job
COMPILER_BYTES = 250e6  # numba, in a Bayesian fit
MAX_BATCH_BYTES = 4e8  # of the candidates that a list predicts at once
BYTES_PER_RECORD, BYTES_PER_TRAIT = 30, 5
# Of a record in the result tables and their CSV text, with its plots.
TABLE_BYTES_PER_RECORD = 2000
READING_STEPS = ("qc", "candidates")
# BLAS gains from threads above this many lines or equations, and up to this many threads.
MAX_SINGLE_THREAD_ORDER, MAX_THREAD_COUNT = 2000, 16


class JobResources:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def get_memory_function(self, step: str, key: Key | None = None) -> Callable[..., int]:
        """For a rule's `mem_mb`. Naming `input` makes Snakemake ask again once the inputs exist."""
        return lambda wildcards, input, attempt: self._estimate_resources(
            step, key or self.plan.get_key(wildcards), attempt
        )[0]

    def get_runtime_function(self, step: str) -> Callable[..., int]:
        return lambda wildcards, input, attempt: self._estimate_resources(
            step, self.plan.get_key(wildcards), attempt
        )[1]

    def get_threads_function(
        self, step: str, workflow: Any, due_fit_count: int
    ) -> Callable[..., int]:
        """For a rule's `threads`: the model's, or a large trial's share of a local run's cores."""

        def count_threads(wildcards: Any, input: Any) -> int:
            key = self.plan.get_key(wildcards)
            if step in ("fit", "train", "validate"):
                model = self.plan.get_model(key)
                if model.threads > 1 or model.family != "kernel":
                    return model.threads
            if not (workflow.is_main_process and workflow.local_exec):
                return 1
            # Jobs side by side use cores better than threads do, and so come first.
            job_count = len(self.plan.list_trait_keys())
            job_count += 0 if set(workflow.dag_settings.targets) == {"lists"} else due_fit_count
            share = min((workflow.resource_settings.cores or 1) // job_count, MAX_THREAD_COUNT)
            if share <= 1:
                return 1
            size = self._read_size(key.dataset)
            return share if max(size.lines, size.equations) > MAX_SINGLE_THREAD_ORDER else 1

        return count_threads

    def get_peak_memory_function(self, workflow: Any) -> Callable[..., int]:
        """For `run_mb`: what this machine must have to finish the job's data set, if it is to."""

        def get_megabytes(wildcards: Any, input: Any) -> int:
            dataset = self.plan.get_key(wildcards).dataset
            is_local = workflow.is_main_process and workflow.local_exec
            return math.ceil(
                is_local * self.estimate_peak_bytes(dataset, self._read_size(dataset)) / 1e6
            )

        return get_megabytes

    def estimate_peak_bytes(self, dataset: str, size: TrialSize) -> float:
        """Bytes that the largest of a data set's jobs needs, after quality control."""
        jobs = [("fit", Key(dataset, model=label)) for label in self.plan.models]
        jobs += [("rank", Key(dataset))] if dataset in self.plan.rankings else []
        return INTERPRETER_BYTES + max(
            self._estimate_computing(step, key, size)[0] for step, key in jobs
        )

    def get_quick_fit_pattern(self) -> str:
        """A pattern for the wildcard `dataset` that matches only in the path of a quick fit."""
        options = []
        has_no_free_structure = not any(map(has_free_correlations, self.plan.config.structures))
        for name in self.plan.datasets:
            records, calls = self._estimate_size(name)
            ranking = self.plan.rankings.get(name)
            models = self.plan.models | ({LIST_MODEL: ranking.model} if ranking else {})
            quick = [
                re.escape(make_file_name(label))
                for label, model in models.items()
                if records
                <= (
                    MAX_QUICK_RECORDS
                    if has_no_free_structure and label != LIST_MODEL
                    else MAX_QUICK_FREE_RECORDS
                )
                and not model.accelerated
                and calls <= (MAX_QUICK_CALLS if "calls" in model.inputs else MAX_QUICK_GENOTYPES)
            ]
            if quick and self.plan.config.local_fits:
                options.append(
                    rf"{re.escape(make_file_name(name))}(?=/.*/(?:{'|'.join(quick)})\.json)"
                )
        return f"(?:{'|'.join(options) or '(?!)'})"

    def _estimate_resources(self, step: str, key: Key, attempt: int) -> tuple[int, int]:
        if step == "checked":
            size, operations = self._estimate_checking()
        elif step in READING_STEPS:
            size, operations = self._estimate_reading(key, step)
        else:
            size, operations = self._estimate_computing(step, key, self._read_size(key.dataset))
        growth = 2 ** (attempt - 1)
        return math.ceil(MEMORY_MARGIN * (JOB_BASE_BYTES + size) / 1e6) * growth, math.ceil(
            10 + operations / OPERATIONS_PER_MINUTE
        ) * growth

    def _estimate_reading(self, key: Key, step: str = "qc") -> tuple[float, float]:
        names = (
            self.plan.list_raw_files(key) if step == "qc" else self.plan.list_candidate_files(key)
        )
        paths = [path for path in map(Path, names) if path.exists()]
        size = sum(
            p.stat().st_size * EXPANSION.get(p.suffix.lower(), TEXT_EXPANSION) for p in paths
        )
        return size, 1000 * size

    def _estimate_checking(self) -> tuple[float, float]:
        """Bytes and operations to hold all data sets' tables, and the largest panel of a list."""
        table_bytes = panel_bytes = operations = 0.0
        for name, dataset in self.plan.datasets.items():
            trial = self._read_size(name)
            table_bytes += len(dataset.traits) * (
                TABLE_BYTES_PER_RECORD * trial.records + 100 * trial.environments * trial.genotyped
            )
            if name in self.plan.rankings:
                size = 2 * trial.kernel_bytes
                if trial.ungenotyped:  # the calls, and the pedigree's matrices in double precision
                    size += 2 * trial.calls + 32 * trial.lines**2
                    operations += 4 * trial.lines**3
                panel_bytes = max(panel_bytes, size)
        return table_bytes + panel_bytes, operations + 1000 * table_bytes

    def _estimate_computing(self, step: str, key: Key, trial: TrialSize) -> tuple[float, float]:
        """Bytes and operations of a step that comes after quality control."""
        (n, m, p, records, calls, *_), square = trial, trial.kernel_bytes
        if step == "simulate" and (design := self.plan.datasets[key.dataset].simulate):
            calls = design.lines * design.markers
            return 30 * calls, 2e4 * calls
        if step in ("relationship", "describe"):
            return 2 * calls + 4 * square + 20_000 * min(trial.genotyped, 50_000), n * n * p
        kernels = 30 if n <= MAX_SHARED_KERNEL_LINES else 1
        if step == "kernels":
            return kernels * square + 56 * n * n * (
                n <= MAX_SHARED_KERNEL_LINES or records > n / 2
            ), 10 * kernels * n**3
        model = self.plan.get_model(key)
        settings = model.settings
        if model.family == "network":
            inputs = (m + 1) * (p if settings["inputs"] == "markers" else n)
            width = max(settings.get("filters", [0])) ** 2 or max(settings["units"])
            points = math.prod(len(value) for value in settings.values() if isinstance(value, list))
            epochs = (
                settings["epochs"] * settings["inner_folds"]
                if settings["search"] == "exhaustive"
                else 60
            )
            return (
                1e9 + calls + 56 * n * n + 100 * inputs * width,
                10 * points * epochs * records * inputs * width,
            )
        if settings.get("joint"):
            # A size past the limit is refused by `check`, and by its fit job as it starts.
            with suppress(GxeflowError):
                trial = trial.join_traits("auto")
        system, size = trial.equations, trial.fit_bytes
        # Under `single`, environments may decompose kernels of their own.
        records_per_environment = records / max(m, 1)
        operations = (
            200 * (system**3 + m * min(records_per_environment, MAX_SHARED_KERNEL_LINES) ** 3)
            + 10 * m * min(2 * records_per_environment, n) ** 3
        )
        if step == "validate":
            operations *= MAX_TEST_YEAR_COUNT
        if step in ("rank", "index"):
            candidate_bytes = self._estimate_reading(key, "candidates")[0]
            batch_bytes = 20 * candidate_bytes + 20 * trial.genotyped * (n + system)
            size += candidate_bytes + min(batch_bytes, MAX_BATCH_BYTES)
            operations += 10 * trial.genotyped * (n * p + system**2)
        if model.family == "bayesian":
            sweeps = get_max_sweep_count(settings)
            return COMPILER_BYTES + size + 5 * calls + 40 * n * n * (
                settings["prior"] == "ridge"
            ), operations + 20 * sweeps * m * n * p
        return size, operations

    def _read_size(self, dataset: str) -> TrialSize:
        """Zeros before quality control."""
        path = Path(self.plan.get_path("trial", Key(dataset)))
        if not path.exists():
            return TrialSize()
        with zipfile.ZipFile(path) as archive:
            match = re.search(rb'"size": (\[.*?\])', archive.open("about.npy").read(1000))
        return TrialSize(*json.loads(match[1])) if match else TrialSize()

    def _estimate_size(self, name: str) -> tuple[float, float]:
        """Records and calls, as far as they can be told without opening the data."""
        dataset = self.plan.datasets[name]
        if design := dataset.simulate:
            return design.lines * design.environments, design.lines * design.markers
        if dataset.source:
            entry = get_public_datasets()[dataset.source]
            return entry["records"], entry["calls"]
        if dataset.dataverse:
            return math.inf, math.inf
        byte_count = sum(Path(path).stat().st_size for path in set(dataset.list_phenotype_paths()))
        row = BYTES_PER_RECORD + BYTES_PER_TRAIT * (len(dataset.traits) - 1)
        return byte_count / row, self._estimate_reading(Key(name))[0] / 10
