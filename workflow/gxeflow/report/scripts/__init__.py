"""The page's JavaScript modules and libraries, encoded so that the page needs no other file."""

import base64
import gzip
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

# By name: the package that bundles a library's file, and its path there.
LIBRARY_FILES = {
    "tables": ("itables", "html/dt_bundle.js"),
    "table_styles": ("itables", "html/dt_bundle.css"),
    "charts": ("plotly", "package_data/plotly.min.js"),
}


def compress_to_base64(content: bytes) -> str:
    """The inverse of `decompressElement` in files.js."""
    return base64.b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode()


def read_library(name: str) -> bytes:
    """Read a library without importing its package, which is slow."""
    package, relative_path = LIBRARY_FILES[name]
    return (Path(cast(Any, find_spec(package)).origin).parent / relative_path).read_bytes()


@cache
def encode_library(name: str) -> str:
    return compress_to_base64(read_library(name))


def build_import_map() -> dict[str, dict[str, str]]:
    """Map each module's specifier, `gxeflow/NAME.js`, to a data URL."""
    urls = {
        f"gxeflow/{path.name}": "data:text/javascript;base64,"
        + base64.b64encode(path.read_bytes()).decode()
        for path in sorted(Path(__file__).parent.glob("*.js"))
    }
    return {"imports": urls}
