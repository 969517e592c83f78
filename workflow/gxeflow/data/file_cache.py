"""Caches large files in memory while a data set is reread after each question."""

from collections.abc import Callable
from typing import Any, cast

from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import read_markers
from gxeflow.data.genotypes.markers import Calls
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.opening import open_table


class FileCache:
    """Disabled by default, so that a data set without questions retains no raw file contents."""

    def __init__(self, is_enabled: bool = False) -> None:
        self.is_enabled = is_enabled
        self._contents: dict[str, Columns | Calls] = {}

    def read_table(self, entry: FileEntry, decimal: str | None) -> Columns:
        return self._get_or_read(
            ["table", entry, decimal], lambda: Columns.from_table(open_table(entry), decimal)
        )

    def read_markers(
        self, entry: FileEntry, expected_lines: list[str], coding: list[float] | None
    ) -> Calls:
        key = ["markers", entry, coding, entry.follow_phenotypes and expected_lines]
        return self._get_or_read(key, lambda: read_markers(entry, expected_lines, coding=coding))

    def _get_or_read[T: (Columns, Calls)](self, key: list[Any], read: Callable[[], T]) -> T:
        if not self.is_enabled:
            return read()
        name = repr(key)  # that of an `InMemoryTable` holds its identity
        if name not in self._contents:
            self._contents[name] = read()
        return cast(T, self._contents[name])
