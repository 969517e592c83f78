"""CSV files of results, in which users' names stay text even in a spreadsheet."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from gxeflow.config.names import FORMULA_PATTERN, unescape_formula
from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import read_json, write_json

# Columns that hold users' names: `007` and `NA` must be read back as they are.
TEXT_COLUMNS = (
    *("dataset", "trait", "scheme", "partition", "model", "structure"),
    *(
        "line",
        "environment",
        "other_environment",
        "location",
        "treatment",
        "other_trait",
        "name",
        "note",
        "marker",
        "chromosome",
        "alleles",
        "allele",
        "other_markers",
        "reason",
        "field",
        "replicate",
        "block",
        "row",
        "column",
        "flags",
        "culled",
        "parent",
        "parent1",
        "parent2",
        "untested_parents",
        "pool",
        "relationship_source",
    ),
)


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write `table` as CSV, escaping text that a spreadsheet would evaluate as a formula."""
    escaped = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        formulas = [
            v for v in table[column].unique() if isinstance(v, str) and FORMULA_PATTERN.match(v)
        ]
        escaped[column] = table[column].replace({value: f"'{value}" for value in formulas})
    with write_atomically(path) as temporary_path:
        escaped.to_csv(temporary_path, index=False, float_format="%.10g", lineterminator="\n")


def read_table(path: Path, text_columns: Sequence[str] = TEXT_COLUMNS) -> pd.DataFrame:
    numeric_columns = pd.read_csv(path, nrows=0).columns.difference(list(text_columns))
    return pd.read_csv(
        path,
        converters=dict.fromkeys(text_columns, unescape_formula),
        keep_default_na=False,
        na_values={name: [""] for name in numeric_columns},
    )


def read_list_table(path: Path) -> pd.DataFrame:
    """Read a list, whose JSON file names its columns of text, such as those of `line_info`."""
    table = read_table(path, read_json(path.with_suffix(".json"))["text_columns"])
    integer_columns = table.filter(regex="^(rank($|_)|(first|last)_year$)")
    return table.astype(dict.fromkeys(integer_columns, "Int64"))


def list_text_columns(table: pd.DataFrame) -> list[str]:
    return table.select_dtypes(exclude=["number", "bool"]).columns.tolist()


def write_tables(
    tables: dict[str, pd.DataFrame], provenance_path: Path, provenance: Mapping[str, object]
) -> None:
    """Write each table as NAME.csv, and their hashes and `provenance` to `provenance_path`.

    The tables go into the output directory, of which `provenance_path` is in a subdirectory.
    """
    output_directory, output_hashes = provenance_path.parents[1], {}
    for name, table in tables.items():
        write_table(output_directory / f"{name}.csv", table)
        output_hashes[f"{name}.csv"] = hash_file(output_directory / f"{name}.csv")
    write_json(provenance_path, {**provenance, "outputs": output_hashes}, indent=1)
