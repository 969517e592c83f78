"""JSON and array files, and the provenance that they carry."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from gxeflow.config.job import JobSettings
from gxeflow.config.json_codec import encode_value
from gxeflow.config.version import VERSION
from gxeflow.storage.atomic import write_atomically

LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels", "matplotlib")


class Provenance(TypedDict):
    """What every job records beside its output. A job may add keys."""

    settings: dict[str, Any]  # its encoded `JobSettings`, whose keys vary between releases
    versions: dict[str, str]
    inputs: dict[str, str]  # SHA-256 by path
    outputs: NotRequired[dict[str, str]]  # SHA-256 by file name, from `write_tables`
    figures: NotRequired[list[dict[str, str]]]


def build_provenance(settings: JobSettings, inputs: Mapping[str, str]) -> Provenance:
    """Return a job's settings, its libraries' versions and its input files' SHA-256 hashes."""
    versions = {"gxeflow": VERSION, "python": sys.version.split()[0]}
    versions |= {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    return {"settings": encode_value(settings), "versions": versions, "inputs": dict(inputs)}


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, default=lambda array: array.tolist())


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(to_json(value, indent) + "\n", "ascii", newline="\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_arrays(path: Path, arrays: Mapping[str, Any], metadata: Mapping[str, Any]) -> None:
    """Write an .npz of plain `arrays`, with `metadata` as JSON under the key "about"."""
    json_bytes = np.frombuffer(to_json(metadata).encode(), dtype=np.uint8)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, about=json_bytes, **arrays)


def read_arrays(path: Path) -> tuple[Mapping[str, Any], dict[str, Any]]:
    """Return the arrays, which are loaded lazily, and the JSON metadata."""
    arrays = np.load(path)
    return arrays, json.loads(arrays["about"].tobytes())
