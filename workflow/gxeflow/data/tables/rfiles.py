"""Reads tables and matrices from R's .RData and .rds files."""

import math
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from gxeflow.data.tables.headings import LINE
from gxeflow.data.tables.rframes import (
    convert_to_frame,
    convert_vector,
    get_list_elements,
    get_shape,
    is_data_frame,
)
from gxeflow.data.tables.rserialization import CHARACTER, PAIRLIST, S4, RObject, deserialize_object
from gxeflow.data.tables.text import normalise_heading
from gxeflow.data.tables.workbooks import format_cell
from gxeflow.errors import GxeflowError, format_examples, suggest_choice
from gxeflow.findings.questions import Answer, ask

SUFFIXES = (".rdata", ".rda", ".rds")


def read_object(
    path: Path, name: str | list[str] | None, role: str, key: str | None = None
) -> pd.DataFrame:
    """Read a data frame or matrix. An axis that has no names in R gets a RangeIndex.

    If `name` is None, select the only object whose shape fits `role`. If it is a list, concatenate
    those objects' rows. `key` is the data set key that names `path`.
    """
    if isinstance(name, list):
        frames = [read_object(path, object_name, role) for object_name in name]
        return pd.concat(frames, ignore_index=isinstance(frames[0].index, pd.RangeIndex))
    try:
        objects = _load_objects(path, path.stat().st_mtime_ns)
        name = _select_object(objects, path, role, key) if name is None else name
        if name not in objects:
            raise GxeflowError(f"{path} holds no object {name!r}. {suggest_choice(name, objects)}")
        # R's NA is a signalling NaN, about which numpy warns.
        with np.errstate(all="ignore"):
            return _convert_object(objects[name], path, name)
    except GxeflowError:
        raise
    except Exception as error:  # a corrupt file can have an object of any type at any position
        raise GxeflowError(
            f"{path}: cannot read this R file ({error}). Save it again from R, or as CSV."
        ) from None


def _select_object(objects: dict[str, RObject], path: Path, role: str, key: str | None) -> str:
    table_names = [name for name, value in objects.items() if get_shape(value) or _is_cross(value)]
    roles = {
        name: inferred_role for name in table_names if (inferred_role := _infer_role(objects[name]))
    }
    for candidates in (
        list(objects),
        table_names,
        list(roles),
        [n for n in roles if roles[n] == role],
    ):
        if len(candidates) == 1:
            return candidates[0]
    if not table_names:
        raise GxeflowError(f"{path} holds no data frame or matrix. Save one with saveRDS().")
    if key:
        table_names.sort(
            key=lambda name: (roles.get(name) != role, -math.prod(get_shape(objects[name])))
        )
        raise ask(
            "r_object_is_ambiguous",
            [cast(Answer, {key: {"file": str(path), "object": name}}) for name in table_names],
            source=str(path),
            objects=format_examples(table_names, 15),
            role=key,
        )
    raise GxeflowError(
        f"{path} holds {format_examples(table_names, 15)}, and it is not evident which is the "
        f"{role}. Name it: {{file: {path}, object: NAME}}, or [NAME, NAME] to join their rows."
    )


def _convert_object(value: RObject, path: Path, name: str) -> pd.DataFrame:
    if _is_cross(value):
        return _convert_cross(get_list_elements(value), path)
    if not get_shape(value):
        remedy = "Convert it with as.matrix()" if value.kind == S4 else "Name another"
        raise GxeflowError(f"{path}: {name!r} is neither a data frame nor a matrix. {remedy}.")
    if 0 in get_shape(value):
        raise GxeflowError(f"{path}: {name!r} is empty. Save it again from R, with its data.")
    return convert_to_frame(value)


def _infer_role(value: RObject) -> str | None:
    if _is_cross(value):
        return "markers"
    if value.kind == CHARACTER:  # a matrix of text is seldom the data
        return None
    row_count, column_count = get_shape(value)
    if is_data_frame(value) and column_count < min(row_count, 100):
        return "phenotypes"
    return (
        "kinship"
        if row_count == column_count
        else "markers"
        if column_count >= 20
        else "phenotypes"
    )


def _is_cross(value: RObject) -> bool:
    """Whether `value` is an R/qtl cross, and not a list of two tables named `geno` and `pheno`."""
    elements = get_list_elements(value)
    return (
        {"geno", "pheno"} <= elements.keys()
        and not get_shape(value)
        and not get_shape(elements["geno"])
    )


def _convert_cross(cross: dict[str, RObject], path: Path) -> pd.DataFrame:
    """Convert an R/qtl cross to one row per marker. Partial calls (codes above 3) become NaN."""
    column_by_heading = {
        normalise_heading(name): column
        for name, column in get_list_elements(cross["pheno"]).items()
    }
    column = next(
        (
            column_by_heading[normalise_heading(name)]
            for name in LINE
            if normalise_heading(name) in column_by_heading
        ),
        None,
    )
    if column is None:
        raise GxeflowError(f"{path}: the cross has no line names. Add them to it as `pheno$id`.")
    lines, frames = [format_cell(line) for line in convert_vector(column).tolist()], []
    for chromosome, value in get_list_elements(cross["geno"]).items():
        elements = get_list_elements(value)
        calls = convert_to_frame(elements["data"]).T.set_axis(lines, axis=1)
        marker_map = pd.DataFrame(
            {"chromosome": chromosome, "cM": convert_vector(elements["map"])}, calls.index
        )
        frames.append(pd.concat([marker_map, calls.where(calls <= 3) - 1], axis=1))
    return pd.concat(frames)


@lru_cache(maxsize=1)
def _load_objects(path: Path, mtime_ns: int) -> dict[str, RObject]:
    """Return the objects by name. Cached, because phenotypes and markers often share a file."""
    content = deserialize_object(path.read_bytes())
    if content.kind == PAIRLIST:
        return {str(name): value for name, value in content.value}
    if get_shape(content) or _is_cross(content):
        return {path.stem: content}
    return get_list_elements(content) or {path.stem: content}
