"""Converts BCF to VCF text with htslib, in a child process because a corrupt file can crash it."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from gxeflow.data.genotypes import bcf_to_vcf
from gxeflow.errors import GxeflowError

MAGIC = b"BCF"
SIGNATURE = MAGIC + b"\x02\x02"  # version 2.2, the only one that htslib reads
CONVERTER_SCRIPT = Path(bcf_to_vcf.__file__)


def check_version(signature: bytes, path: Path) -> None:
    """Raise unless `signature`, the first decompressed bytes, is that of BCF 2.2."""
    if len(signature) >= len(SIGNATURE) and not signature.startswith(SIGNATURE):
        major, minor = signature[len(MAGIC) : len(SIGNATURE)]
        version = "1" if major == 4 else f"{major}.{minor}"  # BCF 1 starts with BCF\4
        raise GxeflowError(
            f"{path}: this is BCF version {version}, and htslib reads only 2.2. Export it as VCF "
            "with the program that wrote it, such as GATK or Picard."
        )


def iterate_vcf_lines(path: Path) -> Iterator[bytes]:
    """Yield the BCF file at `path` as lines of VCF text."""
    # -P keeps the script's directory off sys.path, so that it cannot shadow a module.
    command = [sys.executable, "-P", str(CONVERTER_SCRIPT), str(path.absolute())]
    with subprocess.Popen(
        command, 2**20, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout is not None
        record_count = 0
        for line in process.stdout:
            if line.endswith(b"\n"):  # a crash can truncate the last line
                record_count += not line.startswith(b"#")
                yield line
    if process.returncode == bcf_to_vcf.IMPORT_ERROR_STATUS:
        raise GxeflowError(
            f"{path}: reading BCF requires the package cyvcf2, which cannot be imported. Install "
            "it with `pip install cyvcf2` (Linux and macOS only), or convert the file to VCF with "
            "`bcftools view -Oz`."
        )
    if process.returncode:
        raise GxeflowError(
            f"{path}: this BCF file cannot be read after {record_count:,} records, so it is "
            "damaged or truncated. Copy or export it again."
        )
