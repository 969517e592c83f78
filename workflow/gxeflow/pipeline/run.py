"""What a run changes in its output directory besides its jobs' writes, all under a lock.

A result that is outdated, or about to be made again, moves to this run's archive directory. Its
archived copy is deleted once there is a new one, so a failure or a kill loses no result.
"""

import os
import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from gxeflow.errors import GxeflowError, format_examples
from gxeflow.pipeline.job_graph import JobGraph
from gxeflow.pipeline.output_directory import OutputDirectory
from gxeflow.pipeline.summary import format_summary
from gxeflow.storage.layout import ARCHIVE_DIRECTORY, is_cached

ARCHIVE_VARIABLE = "GXEFLOW_ARCHIVE_DIRECTORY"  # tells the Snakemake processes on cluster nodes


class Run:
    def __init__(self, graph: JobGraph) -> None:
        self.graph, self.manifest = graph, graph.plan.manifest
        self.output_directory = self.manifest.output_directory
        self._lock = FileLock(self.manifest.state_directory / "lock", thread_local=False)
        self._messages: list[str] = []

    def acquire_directory(self, planned_state: OutputDirectory) -> None:
        """`planned_state` is the directory as it was when the jobs to run were chosen."""
        planned_state.verify_ownership()
        try:
            self._lock.acquire(blocking=False)
            state = OutputDirectory(self.graph)
            is_contended = state.entries != planned_state.entries
        except Timeout:
            is_contended = True
        if is_contended:
            raise GxeflowError(
                f"another run is writing to {self.output_directory}. Wait until it ends, or choose "
                "another `output`. Nothing was changed."
            )
        self._save_state(state)
        name = time.strftime("%Y-%m-%d_%H%M%S")
        paths = (self.output_directory / ARCHIVE_DIRECTORY / f"{name}{'~' * n}" for n in count())
        os.environ[ARCHIVE_VARIABLE] = str(next(path for path in paths if not path.exists()))
        for relative_path in state.list_outdated_results():
            self._archive_file(relative_path)

    def remove_output(self, path: Path) -> None:
        """Replaces Snakemake's deletion of a job's output or log."""
        relative_path = self.manifest.get_relative_path(path)
        if relative_path.startswith("downloads/"):
            return  # it may be the user's copy; the job verifies it
        self.manifest.preserve_user_file(path)
        entries = self.manifest.snapshot.get(relative_path, [])
        is_archivable = ARCHIVE_VARIABLE in os.environ and not is_cached(relative_path)
        if is_archivable and self.manifest.find_match(entries):
            self._archive_file(relative_path)
        path.unlink(missing_ok=True)

    def release_directory(self, succeeded: bool) -> str:
        """Return the message that ends the run."""
        state, archive = OutputDirectory(self.graph), Path(os.environ[ARCHIVE_VARIABLE])
        archived_paths = []
        for relative_path, (entry,) in self.manifest.snapshot.items():
            if is_cached(relative_path) or not (path := archive / relative_path).exists():
                continue
            # An adopted file has no fingerprint, and no proof that it is unedited.
            if entry.fingerprint and state.is_current(str(self.output_directory / relative_path)):
                path.unlink()
                _remove_empty_parents(path, self.output_directory)
            else:
                archived_paths.append(relative_path)
                _remove_empty_parents(self.output_directory / relative_path, self.output_directory)
        stale_paths = state.list_outdated_results("edited")
        if stale_paths:
            self._messages.append(
                f"These edited results in {self.output_directory} are out of date, and were left "
                f"in place: {format_examples(stale_paths)}"
            )
        summary = [format_summary(self.graph.plan, state.is_current)] if succeeded else []
        self._save_state(state)
        self._lock.release()
        if archived_paths:
            names = format_examples(sorted(archived_paths), 4)
            self._messages.append(f"Outdated results were moved to {archive.resolve()}: {names}")
            self._messages += ["Keep that directory until a run succeeds."] * (not succeeded)
        return "\n".join([*summary, *self._messages])

    def _archive_file(self, relative_path: str) -> None:
        target = Path(os.environ[ARCHIVE_VARIABLE], relative_path)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.move(path := self.output_directory / relative_path, target)
        except PermissionError as error:  # as on Windows, for a workbook that is open in Excel
            target.unlink(missing_ok=True)
            raise GxeflowError(
                f"cannot replace {path}: {error.strerror}. Close it in other programs, and run "
                "again."
            ) from None

    def _save_state(self, state: OutputDirectory) -> None:
        """Merge the journals. A missing file stays listed while its job is current."""
        entries = [
            entry
            for entry, status in state.files.values()
            if status != "missing" or entry.fingerprint in state.fingerprints
        ]
        self.manifest.write_snapshot(entries, state.journal_paths)
        self._messages += [
            f"{entry.path} was edited, so that version is kept as "
            f"{(self.output_directory / entry.renamed_to).absolute()}"
            for path_entries in state.entries.values()
            for entry in path_entries
            if entry.renamed_to
        ]


def _remove_empty_parents(path: Path, output_directory: Path) -> None:
    with suppress(OSError):
        for directory in path.relative_to(output_directory).parents[:-1]:
            (output_directory / directory).rmdir()
