"""Fingerprints of what Snakemake cannot see by itself: the code that a step runs, and contents."""

import hashlib
import json
import re
import time
from functools import cache, cached_property
from importlib.util import resolve_name
from pathlib import Path

from gxeflow.config.bundle import PACKAGE_DIRECTORY

# Every run searches all sources for imports, which takes twice as long with `ast.parse`.
IMPORT_STATEMENT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^()]*\)|.*)", re.MULTILINE)
IMPORTED_NAME = re.compile(r"([\w.]+)(?: as \w+)?")
TYPE_CHECKING_BLOCK = re.compile(r"^( *)if TYPE_CHECKING:.*\n(?:\1 .*\n?|\n)*", re.MULTILINE)
# A file changed this recently could change again without a new timestamp.
TIMESTAMP_RESOLUTION_NS = 2 * 10**9


def hash_file(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DigestCache:
    """File digests that are reused while a file's inode, size, mtime and ctime are unchanged.

    No user can set a ctime, so a change is seen even if the size and the mtime are restored.
    On Windows the ctime is the time of creation, so only the size and the mtime show an edit.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_frozen = False  # whether `get_input_digest` trusts the saved digests

    @cached_property
    def saved(self) -> dict[str, tuple[str, str]]:
        """By file path: its stat signature and its digest."""
        try:
            return json.loads(self.path.read_bytes())
        except OSError, ValueError:
            return {}

    def get_digest(self, path: Path) -> str:
        stat = path.stat()
        signature = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        saved_signature, digest = self.saved.get(str(path), ("", ""))
        if signature != saved_signature:
            change_time_ns = max(stat.st_mtime_ns, stat.st_ctime_ns)
            is_settled = time.time_ns() - change_time_ns > TIMESTAMP_RESOLUTION_NS
            digest = hash_file(path)
            self.saved[str(path)] = signature if is_settled else "", digest
        return digest

    def get_input_digest(self, path: Path) -> str:
        if self.is_frozen and str(path) in self.saved:
            return self.saved[str(path)][1]
        return self.get_digest(path)


@cache
def hash_code(*modules: str) -> str:
    """A hash of these modules, all of gxeflow that they import, and their templates and scripts."""
    files: set[Path] = set()
    pending = list(modules)
    while pending:
        module = pending.pop()
        path = _find_source(module)
        if path and path not in files:
            files |= {path, *path.parent.glob(f"{path.stem}.*"), *path.parent.glob("*.js")}
            pending += [module.rpartition(".")[0], *_list_imports(path)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]


@cache
def _find_source(module: str) -> Path | None:
    """None for another package's module, and for a name that is no module."""
    top, *parts = module.split(".")
    module_path = PACKAGE_DIRECTORY.joinpath(*parts)
    options = [module_path / "__init__.py", *([module_path.with_suffix(".py")] if parts else [])]
    return next(
        (path for path in options if top == PACKAGE_DIRECTORY.name and path.is_file()), None
    )


@cache
def _list_imports(path: Path) -> list[str]:
    """Names that may be modules. Imports for type checkers alone do not count."""
    package = ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).parts[:-1])
    source = TYPE_CHECKING_BLOCK.sub("", path.read_text("utf-8"))
    names = []
    for origin, targets in IMPORT_STATEMENT.findall(source):
        imported = IMPORTED_NAME.findall(re.sub("#.*", "", targets))
        if origin:
            module = resolve_name(origin, package)
            imported = [module, *(f"{module}.{name}" for name in imported)]
        names += imported
    return names
