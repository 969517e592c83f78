"""The manifest of an output directory: which files gxeflow wrote, and for which job.

gxeflow owns a file only if an entry has its path and its content's digest. Each job appends to a
journal of its own before it writes, so a kill leaves no file unlisted and jobs share no file. The
main process merges the journals into the snapshot while it holds the lock.
"""

import json
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.digest import DigestCache, hash_file
from gxeflow.storage.layout import STATE_DIRECTORY


class Entry(NamedTuple):
    path: str  # relative to the output directory
    digest: str
    fingerprint: str  # of the job that wrote the file; see `gxeflow.pipeline.job_graph`
    renamed_to: str = ""  # only in the entry that reports a user's file kept under a dated name


type EntriesByPath = dict[str, list[Entry]]


class Manifest:
    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.state_directory = output_directory / STATE_DIRECTORY
        self.snapshot_path = self.state_directory / "manifest.jsonl"
        self.digests = DigestCache(self.state_directory / "digests.json")
        # Journals sort in the order of their creation.
        journal_name = f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.jsonl"
        self._journal_path = self.state_directory / "journals" / journal_name

    @cached_property
    def snapshot(self) -> EntriesByPath:
        return _read_entries([self.snapshot_path])

    def list_journals(self) -> list[Path]:
        return sorted(self._journal_path.parent.glob("*.jsonl"))

    def read_entries(self) -> EntriesByPath:
        """The snapshot's entries and the journals', oldest first."""
        return _read_entries([self.snapshot_path, *self.list_journals()])

    def find_match(self, entries: list[Entry]) -> Entry | None:
        """Among one path's `entries`, the latest that describes the file now at that path."""
        if not entries:
            return None
        path = self.output_directory / entries[0].path
        if path.is_symlink() or not path.is_file():
            return None
        digest = self.digests.get_digest(path)
        return next((entry for entry in reversed(entries) if entry.digest == digest), None)

    def get_relative_path(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.output_directory)).as_posix()

    def append_entry(self, entry: Entry) -> None:
        self._journal_path.parent.mkdir(parents=True, exist_ok=True)
        _write_entries(self._journal_path, [entry], "a")

    def record_write(self, path: Path, temporary_path: Path, fingerprint: str) -> None:
        """Call before `temporary_path` replaces `path`."""
        self.preserve_user_file(path)
        digest = hash_file(temporary_path)
        self.append_entry(Entry(self.get_relative_path(path), digest, fingerprint))

    def preserve_user_file(self, path: Path) -> None:
        """Rename the file at `path` to a dated name, unless gxeflow owns it."""
        relative_path = self.get_relative_path(path)
        if (
            not os.path.lexists(path)
            or is_empty_log(path)
            or self.find_match(self.snapshot.get(relative_path, []))
            or self.find_match(self.read_entries().get(relative_path, []))
        ):
            return
        stem = f"{path.stem}.edited-{time.strftime('%Y-%m-%d')}"
        names = (f"{stem}{f'-{n}' * (n > 1)}{path.suffix}" for n in count(1))
        new_path = next(p for p in map(path.with_name, names) if not os.path.lexists(p))
        self.append_entry(Entry(relative_path, "", "", self.get_relative_path(new_path)))
        path.rename(new_path)

    def write_snapshot(self, entries: Iterable[Entry], merged_journals: list[Path]) -> None:
        """Replace the snapshot, save the digest cache, and delete `merged_journals`."""
        with write_atomically(self.snapshot_path) as temporary_path:
            _write_entries(temporary_path, entries, "w")
        with write_atomically(self.digests.path) as temporary_path:
            temporary_path.write_text(json.dumps(self.digests.saved))
        for path in merged_journals:
            path.unlink()
        vars(self).pop("snapshot", None)


def is_empty_log(path: Path) -> bool:
    """Snakemake creates one for a job that failed before it started."""
    return path.suffix == ".log" and not path.lstat().st_size


def _read_entries(paths: list[Path]) -> EntriesByPath:
    entries: EntriesByPath = {}
    for entry in (entry for path in paths for entry in _parse_entries(path)):
        entries.setdefault(entry.path, []).append(entry)
    return entries


def _parse_entries(path: Path) -> Iterator[Entry]:
    with suppress(FileNotFoundError, NotADirectoryError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a line that a kill truncated
                yield Entry(*json.loads(line))


def _write_entries(path: Path, entries: Iterable[Entry], mode: str) -> None:
    with path.open(mode, encoding="ascii") as file:
        file.writelines(f"{json.dumps(entry)}\n" for entry in entries)
        file.flush()
        os.fsync(file.fileno())  # after a power cut, no file may exist without its entry
