"""Expands paths, and checks that their files exist."""

import os
from dataclasses import replace
from pathlib import Path

from gxeflow.config.files import FileEntry, InMemoryTable
from gxeflow.config.names import make_natural_sort_key
from gxeflow.config.parsing import parse_value
from gxeflow.errors import GxeflowError

# Files that belong to a .bed or a VCF, and that a pattern therefore skips.
COMPANION_SUFFIXES = (".bim", ".fam", ".tbi", ".csi")


def resolve_path(path: object, key_path: str) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise GxeflowError(f"{key_path!r} is {path!r:.200}, but it must be a path.")
    if (path := Path(path).expanduser()).is_dir():
        raise GxeflowError(f"{key_path!r} is the directory {path}, but it must be a file's path.")
    return path


def resolve_file(
    value: object, key_path: str, entry_type: type[FileEntry] = FileEntry
) -> FileEntry:
    """Resolve a path, a mapping with `file`, or a data frame, as for the key `candidates`."""
    return require_file_set(parse_value(entry_type, value, key_path), key_path)


def expand_file_patterns[T: FileEntry](entries: tuple[T, ...]) -> tuple[T, ...]:
    """Replace each entry whose `file` is a glob pattern by one per matching file, sorted by name.

    A pattern without matches is kept, for `require_file_set` to refuse. A file that has an entry
    of its own is not matched again.
    """
    listed = {Path(e.file).expanduser().resolve() for e in entries if isinstance(e.file, str)}

    def list_matches(entry: T) -> list[T]:
        if not isinstance(entry.file, str) or (pattern := Path(entry.file).expanduser()).exists():
            return [entry]
        matches = Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor)))
        paths = sorted((str(path) for path in matches if path.is_file()), key=make_natural_sort_key)
        paths = [path for path in paths if not path.endswith(COMPANION_SUFFIXES)]
        paths = [path for path in paths if not Path(path).name.startswith("~$")]  # Excel's locks
        unlisted = [path for path in paths if Path(path).resolve() not in listed]
        return [replace(entry, file=path, is_match=True) for path in unlisted] if paths else [entry]

    return tuple(match for entry in entries for match in list_matches(entry))


def require_file_set(entry: FileEntry, key_path: str) -> FileEntry:
    """Return `entry` with its `file` expanded, after checking that all its parts exist."""
    entry = replace(entry, file=require_file(entry.file, key_path))
    for path in entry.list_paths():
        require_file(path, key_path)
    return entry


def require_file(path: str | InMemoryTable, key_path: str) -> str | InMemoryTable:
    """Return `path` with `~` expanded; raise `GxeflowError` if there is no such file."""
    if isinstance(path, InMemoryTable):
        return path
    path = str(Path(path).expanduser())
    if not Path(path).is_file() and Path(f"{path}.bed").is_file():
        return f"{path}.bed"  # PLINK names a file set by its stem
    if not Path(path).is_file():
        raise GxeflowError(
            f"{key_path!r}: there is no file {path!r}. Correct the path; "
            f"a relative one starts at the working directory, {Path.cwd()}."
        )
    return path
