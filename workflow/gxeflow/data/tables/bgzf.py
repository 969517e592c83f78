"""Detects truncation of BGZF files, which gzip cannot: every block is a complete gzip member."""

import os
import re
from pathlib import Path

from gxeflow.errors import GxeflowError

BLOCK_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{8}BC\x02\x00", re.DOTALL)
# The empty block that ends the file (SAM specification, section 4.1.2).
EOF_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def check_bgzf_eof(path: Path) -> None:
    """Raise if `path` is in BGZF format and lacks the end-of-file block."""
    with path.open("rb") as file:
        if not BLOCK_HEADER.match(file.read(len(EOF_BLOCK))):
            return
        file.seek(max(file.seek(0, os.SEEK_END) - len(EOF_BLOCK), 0))
        if file.read() != EOF_BLOCK:
            raise GxeflowError(
                f"{path}: the BGZF end-of-file block is missing, so the file is truncated (cut "
                "short) and markers may be absent. Copy or export it again."
            )
