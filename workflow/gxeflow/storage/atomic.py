"""Writes files so that each is whole or absent."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from gxeflow.errors import GxeflowError

# Called with (path, temporary_path) just before the rename. A workflow job sets it.
before_replace: ContextVar[Callable[[Path, Path], None] | None] = ContextVar(
    "before_replace", default=None
)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for abandoned_path in path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.partial"):
            abandoned_path.unlink(missing_ok=True)
        yield temporary_path
        if callback := before_replace.get():
            callback(path, temporary_path)
        temporary_path.replace(path)
    except OSError as error:
        # Windows denies the replacement of a file that another program has open.
        is_denied = isinstance(error, PermissionError)
        advice = "Close it in other programs" if is_denied else "Free some space"
        raise GxeflowError(
            f"cannot write {path}: {error.strerror or error}. {advice}, or choose another location."
        ) from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()
