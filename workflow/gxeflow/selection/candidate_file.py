"""Serialises aligned candidates, for the workflow's jobs to share."""

from pathlib import Path

from gxeflow.selection.alignment import Candidates
from gxeflow.storage.files import Provenance, read_arrays, write_arrays


def store_candidates(path: Path, candidates: Candidates, provenance: Provenance) -> None:
    metadata = dict(vars(candidates))
    arrays = {key: metadata.pop(key) for key in ("calls", "relationships")}
    write_arrays(path, {k: a for k, a in arrays.items() if a is not None}, metadata | provenance)


def load_candidates(path: Path) -> tuple[Candidates, dict[str, str]]:
    """Return the candidates, and the SHA-256 of each of their input files by path."""
    arrays, metadata = read_arrays(path)
    candidates = Candidates(
        metadata["source"],
        metadata["names"],
        arrays["calls"],
        metadata["notes"],
        relationships=arrays.get("relationships"),
    )
    return candidates, metadata["inputs"]
