"""Chooses the result files that a page embeds, so that it is whole when mailed."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gxeflow.report.scripts import compress_to_base64

MAX_PAGE_BYTES = 14_000_000
MAX_FILE_BYTES = 3_000_000  # as embedded
MAX_COMPRESSION_RATIO = 5  # a file that would need more is not even read


@dataclass(frozen=True)
class Attachment:
    path: str  # relative to the output directory
    byte_count: int
    content: str = ""  # compressed; empty if the page does not hold the file


def list_attachments(directory: Path, paths: Iterable[str]) -> dict[str, Attachment]:
    """Return, by path, those of `paths` that exist in `directory`, none of them embedded."""
    existing_paths = (path for path in paths if (directory / path).is_file())
    return {path: Attachment(path, (directory / path).stat().st_size) for path in existing_paths}


def embed_attachments(
    directory: Path, attachments: dict[str, Attachment], page_byte_count: int
) -> dict[str, Attachment]:
    """Embed each of `attachments` in turn that fits a page of `page_byte_count` without them."""
    available_bytes, result = MAX_PAGE_BYTES - page_byte_count, dict(attachments)
    for path, attachment in attachments.items():
        max_bytes = min(available_bytes, MAX_FILE_BYTES)
        if attachment.byte_count <= MAX_COMPRESSION_RATIO * max_bytes:
            content = compress_to_base64((directory / path).read_bytes())
            if len(content) <= max_bytes:
                result[path] = Attachment(path, attachment.byte_count, content)
                available_bytes -= len(content)
    return result
