"""Compares an output directory with the job graph, and changes nothing."""

import os
from collections.abc import Container
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from gxeflow.errors import GxeflowError
from gxeflow.pipeline.adoption import adopt_files, list_recorded_datasets
from gxeflow.pipeline.job_graph import Job, JobGraph
from gxeflow.storage.layout import ARCHIVE_DIRECTORY, Key, is_cached
from gxeflow.storage.manifest import EntriesByPath, Entry, is_empty_log

DEMO_DATASET = "simulated"
# No job reads these, so an edited one stays in use until its result changes.
UNREAD_SUFFIXES = (".xlsx", ".html", ".pdf")
MAX_NAMED_FILES = 20


type Status = Literal["owned", "edited", "missing"]


class FileState(NamedTuple):
    entry: Entry
    status: Status


class OutputDirectory:
    def __init__(self, graph: JobGraph) -> None:
        self.graph, self.plan, self.manifest = graph, graph.plan, graph.plan.manifest
        self.path = self.manifest.output_directory
        self.journal_paths = self.manifest.list_journals()

    @cached_property
    def entries(self) -> EntriesByPath:
        return self.manifest.read_entries()

    @cached_property
    def files(self) -> dict[str, FileState]:
        """By relative path, every file that gxeflow has written."""
        files = {}
        for relative_path, entries in (self.entries or adopt_files(self.plan)).items():
            if not (written := [entry for entry in entries if not entry.renamed_to]):
                continue
            if match := self.manifest.find_match(written):
                files[relative_path] = FileState(match, "owned")
            elif os.path.lexists(self.path / relative_path):
                files[relative_path] = FileState(written[-1], "edited")
            else:
                files[relative_path] = FileState(written[-1], "missing")
        return files

    @cached_property
    def fingerprints(self) -> set[str]:
        return set(map(self.graph.get_fingerprint, self.graph.jobs))

    def is_current(self, path: str) -> bool:
        """Whether `path` holds a result of this config, in a form that gxeflow can read."""
        state = self.files.get(self.manifest.get_relative_path(Path(path)))
        return (
            state is not None
            and state.entry.fingerprint in self.fingerprints
            and (state.status == "owned" or _is_harmless_edit(state))
        )

    def list_outdated_results(self, status: Status = "owned") -> list[str]:
        """Results of other settings, inputs or code, and those no longer requested."""
        return [
            relative_path
            for relative_path, state in self.files.items()
            if state.status == status
            and not is_cached(relative_path)
            and state.entry.fingerprint not in self.fingerprints
        ]

    def needs_rerun(self, job: Job) -> bool:
        """Whether the job must run although Snakemake, by its own evidence, may think not."""
        if job.kind == "download":
            return False
        fingerprint = self.graph.get_fingerprint(job)
        states = filter(None, map(self.files.get, self.graph.list_outputs(job)))
        return fingerprint in self._damaged_fingerprints or any(
            state.status != "missing" and state.entry.fingerprint != fingerprint for state in states
        )

    def list_due_fits(self) -> list[Key]:
        keys = self.plan.list_keys("fit")
        return [key for key in keys if not self.is_current(self.plan.get_path("fit", key))]

    @cached_property
    def _damaged_fingerprints(self) -> set[str]:
        """Of jobs with a deleted result, or with an edited output that another job may read."""
        return {
            state.entry.fingerprint
            for relative_path, state in self.files.items()
            if (state.status == "missing" and not is_cached(relative_path))
            or (state.status == "edited" and not _is_harmless_edit(state))
        }

    @cached_property
    def _writable_paths(self) -> set[str]:
        jobs = (job for job in self.graph.jobs if job.kind != "download")
        return {path for job in jobs for path in self.graph.list_writable_paths(job)}

    def verify_ownership(self) -> None:
        """Raise `GxeflowError` if a run would harm a file that gxeflow does not own."""
        self._verify_demo_is_alone()
        writable_paths = self._writable_paths
        self.verify_inputs(self.files)
        directories = {str(p) for path in writable_paths for p in PurePosixPath(path).parents}
        directories |= {ARCHIVE_DIRECTORY, self.manifest.state_directory.name}
        conflicts = [
            path
            for path in map(self.path.joinpath, writable_paths - self.files.keys())
            if os.path.lexists(path) and not is_empty_log(path)
        ] + [
            path
            for path in map(self.path.joinpath, directories)
            if os.path.lexists(path) and not path.is_dir()
        ]
        if conflicts:
            names = [str(path) for path in sorted(conflicts)[:MAX_NAMED_FILES]]
            names += [f"and {len(conflicts) - len(names):,} more"] * (len(conflicts) > len(names))
            raise GxeflowError(
                "results would replace these files, which gxeflow did not write:\n  "
                + "\n  ".join(names)
                + "\nMove or rename them, or choose another `output`. Nothing was changed."
            )

    def _verify_demo_is_alone(self) -> None:
        datasets = self.plan.datasets
        if list(datasets) != [DEMO_DATASET] or not datasets[DEMO_DATASET].simulate:
            return
        if others := sorted(list_recorded_datasets(self.path) - {DEMO_DATASET}):
            raise GxeflowError(
                f"this is the demo, but {self.path} holds another study, of {', '.join(others)}. "
                "Pass that study's config with `--configfile FILE` (or `make run CONFIG=FILE`), "
                "or run the demo elsewhere with `--config output=DIRECTORY`. Nothing was changed."
            )

    def verify_inputs(self, written_paths: Container[str] = ()) -> None:
        """Raise `GxeflowError` if an input is a job's output, or one of `written_paths`."""
        names = [
            path
            for key in map(Key, self.plan.datasets)
            for path in self.plan.list_user_files(key) + self.plan.list_candidate_files(key)
        ]
        names += [p for name in self.plan.datasets for p in self.plan.list_parent_files(Key(name))]
        names += [str(scheme.file) for scheme in self.plan.schemes.values() if scheme.file]
        for name in names:
            path, root = Path(name).resolve(), self.path.resolve()
            if not path.is_relative_to(root) or path.is_relative_to(root / "downloads"):
                continue
            relative_path = path.relative_to(root).as_posix()
            if relative_path in self._writable_paths or relative_path in written_paths:
                raise GxeflowError(
                    f"the input {name} lies where this study writes its results. "
                    "Move it, or choose another `output`."
                )


def _is_harmless_edit(state: FileState) -> bool:
    return state.status == "edited" and state.entry.path.endswith(UNREAD_SUFFIXES)
