"""Turns R's data frames and matrices into pandas frames, with the cells that R would print."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gxeflow.data.tables.headings import DESIGN, ENVIRONMENT, ENVIRONMENT_FACTOR, LINE, MARKER
from gxeflow.data.tables.rserialization import (
    CHARACTER,
    DOUBLE,
    INTEGER,
    LIST,
    LOGICAL,
    NA_INTEGER,
    NULL,
    RObject,
)
from gxeflow.data.tables.text import normalise_heading
from gxeflow.data.tables.workbooks import format_cell

ATOMIC = (LOGICAL, INTEGER, DOUBLE, CHARACTER)
# How R spells a round number that it turns into a name or a factor's level: 100000 as 1e+05.
ROUND_NUMBER = re.compile(r"[1-9](\.\d+)?e\+(0[5-9]|1[0-4])")


def is_data_frame(value: RObject) -> bool:
    return value.kind == LIST and "data.frame" in _get_classes(value)


def get_shape(value: RObject) -> tuple[int, ...]:
    """Return (rows, columns) of a data frame or matrix, or () for any other object."""
    if is_data_frame(value):
        return len(_get_row_names(value)), len(value.value)
    dimensions = value.get_attribute("dim")
    return tuple(map(int, dimensions)) if value.kind in ATOMIC and len(dimensions) == 2 else ()


def get_list_elements(value: RObject) -> dict[str, RObject]:
    """Return the elements of an R list, by name."""
    names = value.get_attribute("names") if value.kind == LIST else ()
    return dict(zip(map(str, names), value.value, strict=True)) if len(names) else {}


def convert_to_frame(value: RObject) -> pd.DataFrame:
    """Convert a data frame or matrix. Names may repeat; an unnamed axis gets a RangeIndex."""
    if not is_data_frame(value):
        index, columns = _get_dimnames(value)
        cells = np.asarray(convert_vector(value)).reshape(get_shape(value), order="F")
        return pd.DataFrame(cells, index, columns, copy=False)
    row_names = _get_row_names(value)
    named_columns = list(_iterate_columns(value, "", len(row_names)))
    frame = pd.DataFrame(dict(enumerate(column for _, column in named_columns)))
    frame.columns = pd.Index([name for name, _ in named_columns])
    if isinstance(row_names, list) or not (
        _has_automatic_row_names(value) or _has_name_column(frame)
    ):
        frame.index = pd.Index(_format_names(map(format_cell, row_names)))
    return frame


def convert_vector(value: RObject) -> NDArray[Any]:
    """Return the values, with NaN or None for NA. Factors and dates become text."""
    if value.kind == CHARACTER:
        return np.array([text and _expand_exponent(text) for text in value.value], dtype=object)
    classes, numbers = _get_classes(value), np.asarray(value.value)
    if "integer64" in classes:  # data.table's type for long numbers, stored in a double's bits
        integers = numbers.astype(float).view(np.int64).tolist()
        return np.array(
            [None if number == -(2**63) else number for number in integers], dtype=object
        )
    is_na = np.isnan(numbers) if value.kind == DOUBLE else numbers == NA_INTEGER
    if "factor" in classes:
        levels = np.array([None, *convert_vector(value.attributes["levels"])], dtype=object)
        return levels[np.where(is_na, 0, numbers)]
    native_dtype = numbers.dtype.newbyteorder("=")
    numbers = np.where(is_na, np.nan, numbers) if is_na.any() else numbers.astype(native_dtype)
    if "Date" in classes or "POSIXct" in classes:
        seconds = np.floor(numbers) * 86400 if "Date" in classes else numbers
        # Without `tzone`, R shows a time in the machine's zone, as `astimezone` does.
        zone = "UTC" if "Date" in classes else next(iter(value.get_attribute("tzone")), None)
        instants = pd.to_datetime(seconds, unit="s", utc=True, errors="coerce")
        texts = [None if pd.isna(time) else _format_time(time, zone) for time in instants]
        return np.array(texts, dtype=object)
    return numbers


def _format_time(instant: pd.Timestamp, zone: str | None) -> str:
    time = instant.tz_convert(zone) if zone else instant.to_pydatetime(warn=False).astimezone()
    return format_cell(time.replace(tzinfo=None))


def _iterate_columns(value: RObject, name: str, row_count: int) -> Iterator[tuple[str, Any]]:
    """Yield (name, values), flattening nested data frames and matrices, as from scale()."""
    if is_data_frame(value):
        for column_name, column in zip(
            _format_names(value.get_attribute("names")), value.value, strict=True
        ):
            yield from _iterate_columns(
                column, f"{name}.{column_name}" if name else column_name, row_count
            )
    elif dimensions := get_shape(value):
        _check_length(name, dimensions[0], row_count)
        cells, column_names = (
            convert_vector(value).reshape(dimensions, order="F"),
            _get_dimnames(value)[1],
        )
        for index in range(dimensions[1]):
            column_name = str(index + 1) if column_names is None else column_names[index]
            yield name if dimensions[1] == 1 else f"{name}.{column_name}", cells[:, index]
    elif value.kind in ATOMIC:
        _check_length(name, len(value.value), row_count)
        cells = convert_vector(value)
        yield name, pd.array(cells, dtype="boolean") if value.kind == LOGICAL else cells
    elif (
        value.kind == LIST
        and len(value.value) == row_count
        and "POSIXlt" not in _get_classes(value)
    ):
        yield name, np.array([_convert_list_cell(element) for element in value.value], dtype=object)
    else:
        yield name, np.broadcast_to(np.array("<R object>", dtype=object), row_count)


def _convert_list_cell(element: RObject) -> Any:
    """Return a scalar, or placeholder text that fails to parse if the column is used."""
    if element.kind not in ATOMIC:
        return None if element.kind == NULL else "<R object>"
    count = len(element.value)
    return f"<{count} values>" if count > 1 else next(iter(convert_vector(element).tolist()), None)


def _check_length(name: str, length: int, row_count: int) -> None:
    if length != row_count:
        raise ValueError(f"its column {name!r} has {length:,} values for {row_count:,} rows")


def _get_classes(value: RObject) -> list[str]:
    return list(value.get_attribute("class"))


def _expand_exponent(text: str) -> str:
    return format_cell(float(text)) if "e+" in text and ROUND_NUMBER.fullmatch(text) else text


def _format_names(texts: Any) -> list[str]:
    return ["NA" if text is None else _expand_exponent(text) for text in texts]


def _get_dimnames(matrix: RObject) -> list[list[str] | None]:
    axes = [axis.value for axis in matrix.get_attribute("dimnames")] or [None, None]
    return [_format_names(axis) if axis else None for axis in axes]


def _get_row_names(frame: RObject) -> Any:
    """Return the row names. R stores 1 to n as (NA, n), or as (NA, -n) if they are automatic."""
    names = frame.get_attribute("row.names")
    if len(names) == 2 and names[0] == NA_INTEGER:
        return range(1, abs(int(names[1])) + 1)
    return _format_names(names) if isinstance(names, list) else names


def _has_automatic_row_names(frame: RObject) -> bool:
    names = frame.get_attribute("row.names")
    return len(names) == 2 and names[0] == NA_INTEGER and names[1] <= 0


def _has_name_column(frame: pd.DataFrame) -> bool:
    """Whether a column names the rows, so that integer row names are left over from subsetting."""
    headings = [normalise_heading(name) for name in frame.columns]
    if not set(headings).isdisjoint(
        map(normalise_heading, (*LINE, *MARKER, *ENVIRONMENT, *ENVIRONMENT_FACTOR))
    ):
        return True
    design_headings = set(map(normalise_heading, DESIGN))
    if not (
        other_indices := [i for i, heading in enumerate(headings) if heading not in design_headings]
    ):
        return True
    if not all(map(pd.api.types.is_numeric_dtype, set(frame.dtypes.iloc[other_indices]))):
        return True
    first_column = frame.iloc[:, other_indices[0]].to_numpy(dtype=float, na_value=np.nan)
    is_unique = len(np.unique(first_column)) == len(first_column)
    return bool(
        is_unique and (first_column == np.floor(first_column)).all() and (first_column > 2).any()
    )
