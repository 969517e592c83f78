"""Converts data frames, from R files or from the Python API, to tables."""

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from gxeflow.config.files import InMemoryTable
from gxeflow.data.tables.headings import LINE
from gxeflow.data.tables.text import Table, clean_name, normalise_heading
from gxeflow.data.tables.workbooks import format_cell
from gxeflow.errors import GxeflowError

FRAME_DESCRIPTION = "data frame"


def convert_frame_to_table(frame: pd.DataFrame, source: str, description: str = "R table") -> Table:
    """Convert `frame`. Row names become a first column with no heading; row numbers are dropped."""
    if not is_integer_dtype(frame.index):
        frame = frame.rename_axis(index="").reset_index(allow_duplicates=True)
    cells = frame.to_numpy(dtype=object, na_value=None).tolist()
    rows = enumerate(([format_cell(value) for value in row] for row in cells), start=1)
    return Table(
        source, [clean_name(str(name)) for name in frame.columns], [([], rows)], form=description
    )


def has_name_column(frame: pd.DataFrame) -> bool:
    """Whether a column may name the rows, by its heading or because it holds text."""
    is_numeric = all(map(is_numeric_dtype, set(frame.dtypes)))
    return not is_numeric or not {"", *map(normalise_heading, LINE)}.isdisjoint(
        map(normalise_heading, frame.columns)
    )


def read_in_memory_table(in_memory: InMemoryTable) -> Table:
    frame = flatten_frame(in_memory)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind == "f" and dtype.itemsize < 8:  # read a float32 7.7 as 7.7, not 7.6999998
            numbers = frame.iloc[:, index].to_numpy(f"f{dtype.itemsize}", na_value=np.nan)
            frame.isetitem(index, numbers.astype(str).astype(float))
    return convert_frame_to_table(frame, str(in_memory), FRAME_DESCRIPTION)


def flatten_frame(in_memory: InMemoryTable) -> pd.DataFrame:
    """Return the frame with its index as leading columns, unless that only numbers the rows."""
    frame = in_memory.frame
    if frame.columns.nlevels > 1:
        raise GxeflowError(f"{in_memory} has several rows of headings. Join them into one.")
    if frame.empty:
        raise GxeflowError(f"{in_memory} is empty.")
    # pandas calls a column without a heading `Unnamed: 0`.
    frame = frame.set_axis(
        frame.columns.astype(str).str.replace(r"^Unnamed: \d+$", "", regex=True), axis=1
    )
    # A filtered frame also has an integer index, so that names lines only if no column does.
    is_row_numbers = isinstance(frame.index, pd.RangeIndex) or (
        is_integer_dtype(frame.index) and has_name_column(frame)
    )
    if is_row_numbers and frame.index.name is None:
        return frame.reset_index(drop=True)
    # `set_index(drop=False)` keeps a column in both the index and the columns.
    names = {i: "" if name is None else str(name) for i, name in enumerate(frame.index.names)}
    columns = [
        pd.Series(frame.index.get_level_values(i), name=name)
        for i, name in names.items()
        if not name or name not in frame
    ]
    return pd.concat([*columns, frame.reset_index(drop=True)], axis=1)
