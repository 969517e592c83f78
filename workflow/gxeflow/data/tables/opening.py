"""Opens a table from a text file, a workbook, an R file or a data frame."""

from pathlib import Path

from gxeflow.config.files import FileEntry, InMemoryTable
from gxeflow.data.tables import rfiles, workbooks
from gxeflow.data.tables.bgzf import check_bgzf_eof
from gxeflow.data.tables.frames import convert_frame_to_table, read_in_memory_table
from gxeflow.data.tables.text import Table, read_text_table
from gxeflow.errors import GxeflowError


def open_table(entry: FileEntry, role: str = "phenotypes") -> Table:
    if isinstance(entry.file, InMemoryTable):
        return read_in_memory_table(entry.file)
    path = Path(entry.file)
    if path.suffix.lower() in rfiles.SUFFIXES:
        frame = rfiles.read_object(path, entry.object, role, entry.answer_key)
        return convert_frame_to_table(frame, str(path))
    if path.suffix.lower() in workbooks.SUFFIXES:
        if isinstance(entry.sheet, list):
            raise GxeflowError(f"{path}: only `phenotypes` may list several sheets. Name one.")
        return workbooks.read_sheet(path, entry.sheet, entry.answer_key)
    check_bgzf_eof(path)
    return read_text_table(path, entry.encoding)
