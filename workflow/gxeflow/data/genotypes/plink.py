"""Reads PLINK's .bed and .traw files, and decides which of a sample's two IDs names its line."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from gxeflow.data.genotypes.coding import DIPLOID, KnownCoding, infer_table_coding
from gxeflow.data.genotypes.markers import Calls, build_calls_from_sites, make_sites
from gxeflow.data.genotypes.matrices import Matrix, build_matrix_from_table
from gxeflow.data.genotypes.positions import read_plink_positions
from gxeflow.data.tables.text import Table, clean_name, normalise_heading
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.trial.calls import CodedCalls, decode_calls

SUFFIXES = (".bed", ".bim", ".fam")
BED_MAGIC = b"\x6c\x1b"
TRAW_COLUMNS = ["chr", "snp", "cm", "pos", "counted", "alt"]
PLINK2_SUFFIXES = (".pgen", ".pvar", ".psam")
CONVERSION_COMMANDS = {
    **dict.fromkeys(PLINK2_SUFFIXES, "plink2 --pfile {} --max-alleles 2"),
    **dict.fromkeys([".ped", ".map"], "plink --file {}"),
    **dict.fromkeys([".tped", ".tfam"], "plink --tfile {}"),
}
# Sufficient to distinguish duplicate samples of a line from different lines.
COMPARED_MARKER_COUNT = 2000


def read_bed(path: Path, expected_lines: Collection[str]) -> Calls:
    """Read dosages of the .bim file's first allele, as PLINK's export does."""
    from bed_reader import open_bed

    bed, bim, fam = (path.with_suffix(suffix) for suffix in SUFFIXES)
    for file_path in bed, bim, fam:
        if not file_path.is_file():
            raise GxeflowError(
                f"{file_path} is missing. Keep PLINK's .bed, .bim and .fam in one directory."
            )
    family_ids, individual_ids = (
        [clean_name(name) for name in ids] for ids in _read_columns(fam)[:2]
    )
    chromosomes, names, genetic, physical, counted_alleles, other_alleles = _read_columns(bim)[:6]
    alleles = map("{}/{}".format, other_alleles, counted_alleles, strict=True)
    positions = read_plink_positions(genetic, physical)
    sites = make_sites(names, chromosomes, positions, alleles)
    _check_bed(bed, len(individual_ids), len(sites))
    with open_bed(bed, len(individual_ids), len(sites), num_threads=1) as reader:
        rows = reader.read(dtype="int8", order="F").T
    for block in np.array_split(rows, 1 + len(rows) // 512):
        block -= block < 0  # bed-reader's −127 becomes NO_CALL
    lines = _select_line_names(family_ids, individual_ids, rows.T, expected_lines, str(fam))
    description = "PLINK" if lines is individual_ids else "PLINK; lines are the FIDs"
    return build_calls_from_sites(str(path), description, lines, sites, rows, drop_duplicates=True)


def is_traw(table: Table) -> bool:
    return [normalise_heading(name) for name in table.header[: len(TRAW_COLUMNS)]] == TRAW_COLUMNS


def read_traw(table: Table, expected_lines: Collection[str]) -> Calls:
    """Read dosages of the allele in the column COUNTED."""
    # Rename COUNTED to a side heading, so that the column is kept as text.
    header = ["chr", "snp", "cm", "pos", "ref", "alt", *table.header[len(TRAW_COLUMNS) :]]
    matrix = build_matrix_from_table(replace(table, header=header))
    names, side_columns, calls = matrix.rows or [], matrix.side_columns, matrix.values.T
    infer_table_coding(calls, names, table.source, KnownCoding(stated=DIPLOID))
    alleles = map("{}/{}".format, side_columns["alt"], side_columns["ref"], strict=True)
    positions = read_plink_positions(side_columns["cm"], side_columns["pos"])
    sites = make_sites(names, side_columns["chr"], positions, alleles)
    lines = matrix.columns or []
    if not set(lines).intersection(expected_lines) and all("_" in line for line in lines):
        lines = _select_line_names(
            *_split_ids(lines, table.source), calls, expected_lines, table.source
        )
    return build_calls_from_sites(
        table.source, "PLINK .traw", lines, sites, calls.T, drop_duplicates=True
    )


def assign_line_names(matrix: Matrix, expected_lines: Collection[str]) -> Matrix:
    """Name the rows of a .raw table by FID or IID, by the same rule as for a .fam file."""
    if (
        matrix.rows is None
        or normalise_heading(matrix.row_heading) != "iid"
        or "fid" not in matrix.side_columns
    ):
        return matrix
    lines = _select_line_names(
        matrix.side_columns["fid"], matrix.rows, matrix.values, expected_lines, matrix.source
    )
    description = (
        matrix.description if lines is matrix.rows else f"{matrix.description}; lines are the FIDs"
    )
    return replace(matrix, rows=lines, description=description)


def reject_unsupported_format(path: Path) -> None:
    """Raise, with the conversion command, if `path` has an unsupported PLINK suffix."""
    uncompressed_path = path.with_suffix("") if path.suffix in (".gz", ".zst") else path
    if command := CONVERSION_COMMANDS.get(uncompressed_path.suffix.lower()):
        stem = uncompressed_path.with_suffix("")
        raise GxeflowError(
            f"{path}: PLINK's {uncompressed_path.suffix} format is not read. Convert it with "
            f"`{command.format(stem)} --allow-extra-chr --make-bed --out {stem}`, "
            f"and name {stem}.bed instead."
        ) from None


def _read_columns(path: Path) -> list[tuple[str, ...]]:
    """Return the columns of a .fam or .bim file, which must have at least six."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GxeflowError(f"{path}: this is not UTF-8 text. Save the file in UTF-8.") from None
    rows: list[list[str]] = []
    for line_number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line:
            continue
        # Between tabs, a name may hold spaces.
        cells = line.split("\t") if " " in line and line.count("\t") >= 5 else line.split()
        column_count = len(rows[0]) if rows else max(len(cells), 6)
        if len(cells) != column_count:
            raise GxeflowError(
                f"{path}, line {line_number}: it has {len(cells)} columns, where {column_count} "
                "are expected. Check that the file is complete, and that no name holds a space."
            )
        rows.append(cells)
    if not rows:
        raise GxeflowError(f"{path} is empty. Export the PLINK files again.")
    return list(zip(*rows, strict=True))


def _check_bed(path: Path, sample_count: int, marker_count: int) -> None:
    with path.open("rb") as file:
        signature = file.read(3)
    if signature not in (BED_MAGIC + b"\1", BED_MAGIC + b"\0"):
        raise GxeflowError(f"{path}: this is not a PLINK .bed file. Export one with `--make-bed`.")
    row_count, column_count = (
        (marker_count, sample_count) if signature[2] else (sample_count, marker_count)
    )
    size, expected_size = path.stat().st_size, len(signature) + row_count * -(-column_count // 4)
    if size != expected_size:
        raise GxeflowError(
            f"{path} has {size:,} bytes, but the {sample_count:,} samples of its .fam and the "
            f"{marker_count:,} markers of its .bim need {expected_size:,}. Use three complete "
            "files from one export, and remove samples or markers only with PLINK."
        )


def _split_ids(joined_ids: list[str], source: str) -> tuple[list[str], list[str]]:
    """Split FID_IID strings into FIDs and IIDs, either of which may contain underscores."""
    if all(name.count("_") == 1 for name in joined_ids):
        split_indices = [name.index("_") for name in joined_ids]
    elif all(name == "_".join([name[: len(name) // 2]] * 2) for name in joined_ids):
        split_indices = [len(name) // 2 for name in joined_ids]
    elif len({name.partition("_")[0] for name in joined_ids}) == 1:
        split_indices = [joined_ids[0].index("_")] * len(joined_ids)
    else:
        raise GxeflowError(
            f"{source}: cannot tell where the FID ends and the IID starts in "
            f"{format_examples(name for name in joined_ids if name.count('_') > 1)}. "
            "Export the data with PLINK's `--make-bed`, and name the .bed file instead."
        )
    pairs = list(zip(joined_ids, split_indices, strict=True))
    return [name[:index] for name, index in pairs], [name[index + 1 :] for name, index in pairs]


def _select_line_names(
    family_ids: list[str],
    individual_ids: list[str],
    calls: CodedCalls,
    expected_lines: Collection[str],
    source: str,
) -> list[str]:
    """Return the IIDs, or the FIDs if the IIDs are constant or only number the plants."""
    id_counts = Counter(individual_ids)
    if len(id_counts) == len(individual_ids):
        return individual_ids
    fid_matches, iid_matches = (
        len(set(ids).intersection(expected_lines)) for ids in (family_ids, id_counts)
    )
    if fid_matches and not iid_matches:
        return family_ids
    if len(set(family_ids)) < len(family_ids):
        return individual_ids
    if iid_matches > fid_matches or _has_concordant_duplicates(individual_ids, calls):
        return individual_ids
    if fid_matches > 2 * iid_matches or len(id_counts) <= len(individual_ids) / 2:
        return family_ids
    raise GxeflowError(
        f"{source}: the IIDs {format_examples(name for name in id_counts if id_counts[name] > 1)} "
        "appear more than once, for samples with different calls, while every FID is different. "
        "If the IIDs name the lines, rename the wrong samples. If the FIDs do, copy them into "
        "the IID column."
    )


def _has_concordant_duplicates(names: list[str], calls: CodedCalls) -> bool:
    """Whether samples with equal names have at most half the mismatch rate of other samples."""
    order = np.argsort(names, kind="stable")
    is_same_name = np.array(names)[order[1:]] == np.array(names)[order[:-1]]
    if is_same_name.all():
        return False
    dosages = decode_calls(calls[:, :: 1 + calls.shape[1] // COMPARED_MARKER_COUNT][order])
    differences = np.abs(np.diff(dosages, axis=0))
    mismatch_rates = (differences > 0.5).sum(axis=1) / np.maximum(
        (~np.isnan(differences)).sum(axis=1), 1
    )
    return bool(
        np.median(mismatch_rates[is_same_name]) <= np.median(mismatch_rates[~is_same_name]) / 2
    )
