"""Writes a BCF file to standard output as VCF text. `bcf` runs this file as a script."""

import sys
from typing import Any

import numpy as np

IMPORT_ERROR_STATUS = 69  # EX_UNAVAILABLE in sysexits.h
# By allele index. htslib's −1 is an unknown allele, and its −2 lies beyond a sample's ploidy.
ALLELE_SYMBOLS = np.frombuffer(b"0123456789 .", np.uint8)


def _format_record(record: Any) -> bytes:
    """Return a VCF line, with only GT if present: other fields are several times slower."""
    if "GT" not in record.FORMAT or len(record.FORMAT) == 1:
        return str(record).encode()
    alleles = np.array(record.genotype.array()[:, :-1].T, order="C").clip(-2, 9)
    cells = np.empty((alleles.shape[1], 2 * len(alleles)), np.uint8)
    for copy_index, indices in enumerate(alleles):
        cells[:, 2 * copy_index] = (
            np.where(indices == -2, ord(" "), ord("/")) if copy_index else ord("\t")
        )
        cells[:, 2 * copy_index + 1] = ALLELE_SYMBOLS.take(indices)
    alt_alleles, filter_value = ",".join(record.ALT), record.FILTER
    fixed_fields = (
        record.CHROM,
        record.POS,
        record.ID,
        record.REF,
        alt_alleles,
        ".",
        filter_value,
        ".",
        "GT",
    )
    text = "\t".join("." if cell is None else str(cell) for cell in fixed_fields)
    return text.encode() + cells.tobytes() + b"\n"


if __name__ == "__main__":
    try:
        import cyvcf2
    except ImportError:
        sys.exit(IMPORT_ERROR_STATUS)

    reader = cyvcf2.VCF(sys.argv[1])
    sys.stdout.buffer.write(reader.raw_header.encode())
    sys.stdout.buffer.writelines(map(_format_record, reader))
