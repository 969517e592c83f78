"""Selects the reader for a file by its suffix, or else by its header."""

from collections.abc import Collection, Sequence
from pathlib import Path

from gxeflow.config.files import FileEntry, InMemoryTable
from gxeflow.data.genotypes import dart, hapmap, plink, vcf
from gxeflow.data.genotypes.coding import KnownCoding
from gxeflow.data.genotypes.kinship_pairs import build_matrix_from_pairs, detect_pair_list
from gxeflow.data.genotypes.markers import Calls, build_calls_from_matrix, has_lines_in_columns
from gxeflow.data.genotypes.matrices import (
    Matrix,
    build_matrix_from_frame,
    build_matrix_from_table,
    convert_numeric_frame,
)
from gxeflow.data.tables import rfiles
from gxeflow.data.tables.frames import convert_frame_to_table
from gxeflow.data.tables.opening import open_table
from gxeflow.errors import GxeflowError


def open_matrix(
    entry: FileEntry,
    role: str,
    lines: Collection[str] = (),
    known_coding: KnownCoding | None = None,
) -> Matrix | Calls:
    """Return a numeric matrix, or `Calls` if the file is in a genotype format.

    `lines` are the expected line names. They select the ID where a format has two per sample.
    """
    path, has_row_names = Path(str(entry.file)), not entry.follow_phenotypes
    known_coding, may_be_pairs = known_coding or KnownCoding(), role == "kinship" and has_row_names
    if isinstance(entry.file, InMemoryTable) and (
        matrix := convert_numeric_frame(entry.file, has_row_names)
    ):
        return matrix
    if path.suffix.lower() in rfiles.SUFFIXES:
        frame = rfiles.read_object(path, entry.object, role, entry.answer_key)
        if may_be_pairs and len(frame) > len(frame.columns) == 3:
            return build_matrix_from_pairs(convert_frame_to_table(frame, str(path)))
        return build_matrix_from_frame(
            frame, str(path), has_row_names, allow_letters=role == "markers"
        )
    if path.name.lower().endswith(vcf.SUFFIXES):
        return vcf.read_vcf(path, known_coding)
    if path.suffix in plink.SUFFIXES:
        return plink.read_bed(path, lines)
    if path.suffix in plink.PLINK2_SUFFIXES:
        plink.reject_unsupported_format(path)
    table = open_table(entry)
    if table.header[:3] == ["#CHROM", "POS", "ID"]:
        return vcf.read_vcf(path, known_coding)
    if hapmap.is_hapmap(table):
        return hapmap.read_hapmap(table)
    if plink.is_traw(table):
        return plink.read_traw(table, lines)
    if dart.is_dart(table):
        return dart.read_dart(table, lines, known_coding)
    if may_be_pairs:
        table, is_pairs = detect_pair_list(table)
        if is_pairs:
            return build_matrix_from_pairs(table)
    matrix = build_matrix_from_table(table, has_row_names, allow_letters=role == "markers")
    return plink.assign_line_names(matrix, lines)


def read_markers(
    entry: FileEntry,
    lines: Sequence[str] = (),
    markers: Collection[str] = (),
    coding: Sequence[float] | None = None,
    trained_coding: Sequence[float] | None = None,
) -> Calls:
    """Read the marker calls of `entry`, in any supported format.

    The expected `lines` and `markers` determine a numeric matrix's orientation. The entry's coding,
    or else `coding`, always applies; `trained_coding` applies to candidates whose values fit it.
    """
    known_coding = KnownCoding(entry.coding or coding, trained_coding)
    try:
        matrix = open_matrix(entry, "markers", lines, known_coding)
        if isinstance(matrix, Calls):
            return matrix
        if entry.follow_phenotypes:
            return build_calls_from_matrix(matrix, False, known_coding, list(lines))
        return build_calls_from_matrix(
            matrix, has_lines_in_columns(matrix, lines, markers), known_coding
        )
    except GxeflowError:
        # Checked only after a failure, because a plain table may have any suffix, even .ped.
        plink.reject_unsupported_format(Path(str(entry.file)))
        raise
