"""Reads VCF files in batches of records.

The text is parsed here because htslib terminates the process on many minor format errors.
"""

import gzip
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gxeflow.data.genotypes import bcf
from gxeflow.data.genotypes.coding import (
    DIPLOID,
    Coding,
    KnownCoding,
    infer_dose_coding,
    rescale_dosages,
)
from gxeflow.data.genotypes.markers import (
    Calls,
    Site,
    build_calls_from_sites,
    get_site_name,
    make_half_call_findings,
)
from gxeflow.data.genotypes.vcf_fields import FieldValues, InvalidCellError, read_field
from gxeflow.data.tables.bgzf import check_bgzf_eof
from gxeflow.data.tables.text import clean_name
from gxeflow.errors import GxeflowError
from gxeflow.trial.calls import CodedCalls, stack_calls

SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")
COLUMNS = (b"#CHROM", b"POS", b"ID", b"REF", b"ALT", b"QUAL", b"FILTER", b"INFO", b"FORMAT")
PASSING_FILTERS = ("PASS", ".", "", "NA")
GZIP_MAGIC = b"\x1f\x8b"
# Small enough that a batch's index arrays stay in the processor's cache.
BATCH_BYTES = 2**18


class Record(NamedTuple):
    line_number: int
    site: Site
    field: tuple[bytes, int]  # GT or DS, and its index in FORMAT
    cells: bytes  # the samples' columns


def read_vcf(path: Path, known_coding: KnownCoding) -> Calls:
    """Read dosages of the ALT allele. Half calls are missing; unusable sites are dropped."""
    source, half_call_count = str(path), 0
    sites: list[Site] = []
    rows: list[CodedCalls] = []
    dose_sites: dict[int, Site] = {}  # the rows that hold DS, which has yet to be scaled
    ploidy_counts: Counter[int] = Counter()
    with closing(_iterate_lines(path)) as text_lines:
        numbered_lines = enumerate(text_lines, start=1)
        samples = _read_sample_names(numbered_lines, path)
        for batch in _iterate_batches(_iterate_records(numbered_lines, len(samples), path)):
            sites += [record.site for record in batch]
            usable_records = (record for record in batch if not record.site.drop_code)
            for (key, _), group in groupby(usable_records, lambda record: record.field):
                records = list(group)
                values = _parse_records(records, samples, path)
                if key == b"DS":
                    dose_sites.update(enumerate((record.site for record in records), len(rows)))
                rows.extend(values.rows)
                half_call_count += values.half_call_count
                ploidy_counts.update([values.ploidy] * len(records) if values.ploidy else [])
    coding: Coding = (0, max(2, max(ploidy_counts, key=ploidy_counts.__getitem__, default=2)))
    if dose_sites:
        if coding != DIPLOID and not known_coding.stated:
            known_coding = KnownCoding(stated=coding)
        allele_counts = stack_calls([rows[row] for row in dose_sites]).T
        coding = infer_dose_coding(
            allele_counts, list(map(get_site_name, dose_sites.values())), source, known_coding
        )
        for row, dosages in zip(dose_sites, rescale_dosages(allele_counts, coding).T, strict=True):
            rows[row] = dosages
    description = (
        "VCF" if coding == DIPLOID else f"VCF; dosages from {coding[0]:g} to {coding[1]:g}"
    )
    findings = make_half_call_findings(half_call_count)
    return build_calls_from_sites(
        source, description, samples, sites, rows, findings, coding, drop_duplicates=True
    )


def _iterate_lines(path: Path) -> Generator[bytes]:
    check_bgzf_eof(path)
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file
        try:
            if (signature := stream.peek(len(bcf.SIGNATURE))).startswith(bcf.MAGIC):
                bcf.check_version(signature, path)
                yield from bcf.iterate_vcf_lines(path)
                return
            while chunk := stream.read(BATCH_BYTES):
                yield from BytesIO(chunk + stream.readline())
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise GxeflowError(
                f"{path}: cannot decompress it ({error}), so it is damaged or truncated. "
                "Copy or export it again."
            ) from None


def _read_sample_names(numbered_lines: Iterator[tuple[int, bytes]], path: Path) -> list[str]:
    """Read up to the header line, and return its sample names."""
    line_number, line = 1, b""
    for line_number, line in numbered_lines:  # noqa: B007
        # A spreadsheet puts quotation marks round the ## lines that hold commas.
        line = line.removeprefix(BOM_UTF8).strip()
        if line.upper().startswith(COLUMNS[0]) or line.lstrip(b'"')[:1] not in (b"", b"#"):
            break
    location, cells = f"{path}, line {line_number}", line.split(b"\t")
    if not line.upper().startswith(COLUMNS[0]):
        raise GxeflowError(
            f"{location}: expected the header line, which starts with #CHROM. Restore "
            "it, and save the file as tab-separated UTF-8 text with Unix or Windows line endings."
        )
    names = tuple(cell.strip().upper() for cell in cells[: len(COLUMNS)])
    if names not in (COLUMNS, COLUMNS[:-1]) or b"\r" in line or b"\0" in line:
        raise GxeflowError(
            f"{location}: a VCF's header has the columns {b' '.join(COLUMNS).decode()} and then "
            "the samples, separated by tabs. Restore these, and separate all columns by tabs."
        )
    samples = [clean_name(_decode_text(cell, location)) for cell in cells[len(COLUMNS) :]]
    if not samples:
        raise GxeflowError(
            f"{location}: this VCF has no sample columns, so it holds no calls. "
            "Export it with its genotypes."
        )
    if "" in samples:
        raise GxeflowError(f"{location}: sample {samples.index('') + 1} has no name. Fill it in.")
    return samples


def _iterate_records(
    numbered_lines: Iterable[tuple[int, bytes]], sample_count: int, path: Path
) -> Iterator[Record]:
    expected_count = len(COLUMNS) + sample_count
    for line_number, line in numbered_lines:
        if line.isspace():
            continue
        location = f"{path}, line {line_number}"
        if line.startswith((b"#", BOM_UTF8)):
            raise GxeflowError(
                f"{location}: a header line follows the first header, as when two VCFs are joined "
                "end to end. Combine them with `bcftools concat` (same samples) or `bcftools "
                "merge`."
            )
        line = line.rstrip(b"\r\n")
        column_count = int(np.count_nonzero(np.frombuffer(line, np.uint8) == ord("\t"))) + 1
        if column_count > expected_count and line.endswith(b"\t" * (column_count - expected_count)):
            line, column_count = line[: expected_count - column_count], expected_count
        if column_count != expected_count or b"\0" in line:
            cause = f"it has {column_count:,} columns, but the header has {expected_count:,}"
            raise GxeflowError(
                f"{location}: "
                f"{cause if column_count != expected_count else 'it contains NUL bytes'}. "
                "Check that the file is complete, and that tabs separate its columns."
            )
        *fixed_fields, _, format_keys, cells = line.split(b"\t", len(COLUMNS))
        site, field = (
            _parse_site(_decode_text(b"\t".join(fixed_fields), location).split("\t"), location),
            _find_call_field(format_keys),
        )
        if not field[0] and not site.drop_code:
            site = site._replace(drop_code="marker_has_no_genotype_field")
        yield Record(line_number, site, field, cells)


def _parse_site(fixed_fields: list[str], location: str) -> Site:
    chromosome, position_text, name, reference, alternative, _, filter_value = map(
        str.strip, fixed_fields
    )
    try:
        position = float(position_text)
    except ValueError:
        position = -1.0
    if position < 0 or not position.is_integer():
        raise GxeflowError(
            f"{location}: POS is {position_text[:30]!r}, which is not a position. "
            "Write a whole number, or 0 if it is unknown."
        )
    drop_code = "marker_is_multiallelic" if "," in alternative else ""
    if filter_value.upper() not in PASSING_FILTERS:
        drop_code = "marker_failed_filter"
    return Site(
        name, chromosome, position, f"{reference}/{alternative or '.'}", drop_code, filter_value
    )


def _find_call_field(format_keys: bytes) -> tuple[bytes, int]:
    names = format_keys.strip().split(b":")
    return next(((key, names.index(key)) for key in (b"GT", b"DS") if key in names), (b"", 0))


def _decode_text(data: bytes, location: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise GxeflowError(f"{location}: this is not UTF-8 text. Save the file in UTF-8.") from None


def _iterate_batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, byte_count = [], 0
    for record in records:
        batch.append(record)
        byte_count += len(record.cells) + 1
        if byte_count >= BATCH_BYTES:
            yield batch
            batch, byte_count = [], 0
    yield batch


def _parse_records(records: list[Record], samples: list[str], path: Path) -> FieldValues:
    try:
        return read_field([record.cells for record in records], *records[0].field)
    except InvalidCellError as error:
        record_index, sample_index, cause = error.args
        raise GxeflowError(
            f"{path}, line {records[record_index].line_number}, sample {samples[sample_index]!r}: "
            f"{cause}."
        ) from None
