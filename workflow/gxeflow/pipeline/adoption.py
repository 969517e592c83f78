"""Builds manifest entries for an output directory that has none, from the provenance in it.

Releases up to 0.4.0 kept no manifest. A file is adopted only if its job's provenance lies beside
it, and it belongs to a data set and trait of that study, so a user's backup copy never is.
"""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from gxeflow.config.names import get_ranking_directory, make_file_name
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.digest import hash_file
from gxeflow.storage.layout import JOB_FILES, JobFiles, get_wildcards, is_cached
from gxeflow.storage.manifest import EntriesByPath, Entry

if TYPE_CHECKING:  # the Snakefile imports this module, but no numpy
    from gxeflow.storage.files import Provenance

WILDCARD = re.compile(r"\{(\w+)\}")
MTIME_TOLERANCE_SECONDS = 1  # Snakemake touches all outputs of a job together
EDITED_DIGEST = "edited"  # matches no content
# Release 0.2.0 wrote only these beside a list; any other name there is the user's.
LIST_FILES_OF_0_2 = ("ranking", "model", "genetic_correlations")
UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile)


def list_recorded_datasets(output_directory: Path) -> set[str]:
    """The path-safe names of the data sets that were run in this directory."""
    names = {path.stem for path in output_directory.glob("work/trials/*.npz")}
    if provenance := _read_provenance(output_directory / "provenance/qc.json"):
        names |= set(map(make_file_name, provenance["settings"].get("datasets", ())))
    return names


def adopt_files(plan: Plan) -> EntriesByPath:
    """The entries have no fingerprint, so every adopted file counts as outdated."""
    root, entries = Path(plan.output), {}
    datasets = list_recorded_datasets(root)
    trait_names = {make_file_name(key.trait) for key in plan.list_trait_keys()}
    trait_names |= {path.name for path in root.glob("work/partitions/*/*")}
    trait_names |= {path.stem for path in root.glob("work/models/*/*.npz")}
    known_names = {
        "dataset": datasets | set(map(make_file_name, plan.datasets)),
        "list_directory": datasets | set(map(get_ranking_directory, [*datasets, *plan.datasets])),
        "trait": trait_names,
    }
    for kind, files in JOB_FILES.items() if root.is_dir() else ():
        for pattern in files.log, *files.outputs.values(), *files.side_outputs:
            for path, wildcards in _find_files(root, pattern, known_names):
                if (is_unedited := _classify_file(root, kind, pattern, wildcards)) is not None:
                    digest = (
                        plan.manifest.digests.get_digest(path) if is_unedited else EDITED_DIGEST
                    )
                    relative_path = path.relative_to(root).as_posix()
                    entries[relative_path] = [Entry(relative_path, digest, "")]
    return entries


def _find_files(
    root: Path, pattern: str, known_names: dict[str, set[str]]
) -> Iterator[tuple[Path, dict[str, str]]]:
    names = get_wildcards(pattern)
    expression = re.compile(WILDCARD.sub("(.+?)", pattern.replace(".", r"\.")))
    glob = WILDCARD.sub("*", pattern.replace("{file}", "**/*"))
    for path in root.glob(glob, recurse_symlinks=True):
        match = expression.fullmatch(path.relative_to(root).as_posix())
        if match and path.is_file() and not path.is_symlink():
            wildcards = dict(zip(names, match.groups(), strict=True))
            if all(value in known_names.get(name, [value]) for name, value in wildcards.items()):
                yield path, wildcards


def _classify_file(root: Path, kind: str, pattern: str, wildcards: dict[str, str]) -> bool | None:
    """True for a file that is as gxeflow left it, False if edited, None if it is not gxeflow's."""
    files, relative_path = JOB_FILES[kind], pattern.format_map(wildcards)
    path, provenance_path = root / relative_path, root / _locate_provenance(files, wildcards)
    if pattern == files.log:
        lines = path.read_text(encoding="utf-8", errors="replace").strip().splitlines() or [""]
        return lines[-1].startswith("Done in") if lines[0].startswith(f"{kind} {{") else None
    if kind == "report":
        text = path.read_bytes()
        if b"gxeflow report</title>" not in text:
            return None
        log_path = root / files.log
        is_newer = log_path.exists() and _get_delay(path, log_path) > MTIME_TOLERANCE_SECONDS
        return not is_newer and text.rstrip().endswith(b"</html>")
    if (provenance := _read_provenance(provenance_path)) is None:
        return None
    if "outputs" in provenance and path.parent == root:
        digest = provenance["outputs"].get(path.name)
        return digest == hash_file(path) if digest else None
    if not _is_listed_file(provenance, path, "list_directory" in wildcards):
        return None
    if path.name == "ranking.csv" and (digests := _list_digests_read(path)):
        return hash_file(path) in digests
    delay = _get_delay(path, provenance_path)
    if pattern in files.side_outputs or is_cached(relative_path):
        return delay <= MTIME_TOLERANCE_SECONDS
    # A copy may have new times, so the content must not show an edit either.
    is_intact = {".xlsx": _is_saved_once, ".csv": _is_canonical_csv}.get(path.suffix, bool)
    return abs(delay) <= MTIME_TOLERANCE_SECONDS and is_intact(path)


def _list_digests_read(list_path: Path) -> list[str]:
    """The digests that the index and the selection recorded when they read this trait's list."""
    readers = (list_path.parents[1] / name for name in ("selection.json", "ranking.json"))
    return [
        digest
        for provenance in filter(None, map(_read_provenance, readers))
        for name, digest in provenance["inputs"].items()
        if Path(name).parts[-3:] == list_path.parts[-3:]
    ]


def _is_listed_file(provenance: Provenance, path: Path, is_list_file: bool) -> bool:
    """Whether the job that left `provenance` wrote a file of this name, as far as it tells."""
    if "figures" in provenance:
        return path.stem in ["figures", *(figure["name"] for figure in provenance["figures"])]
    if path.stem == "genetic_gain":  # it came in the same release as this key
        return "accuracy_by_year" in provenance
    if is_list_file and provenance["versions"]["gxeflow"].startswith("0.2"):
        return path.stem in LIST_FILES_OF_0_2
    if is_list_file and path.stem.startswith(("cross", "combining")):
        return path.name in provenance["settings"].get("files", ())
    return True


def _locate_provenance(files: JobFiles, wildcards: dict[str, str]) -> str:
    """The job's first output; each trait's figures have provenance of their own."""
    is_per_trait = (
        files.side_outputs and "{trait}" in files.side_outputs[0] and "trait" in wildcards
    )
    pattern = files.side_outputs[0] if is_per_trait else next(iter(files.outputs.values()))
    return pattern.format_map({"dataset": wildcards.get("list_directory")} | wildcards)


def _get_delay(path: Path, reference_path: Path) -> float:
    """Seconds from the reference's last modification to the path's."""
    return path.stat().st_mtime - reference_path.stat().st_mtime


def _read_provenance(path: Path) -> Provenance | None:
    with suppress(*UNREADABLE):
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                text = archive.read("about.npy").partition(b"\n")[2]  # after the array's header
        else:
            text = path.read_bytes()
        metadata = json.loads(text)
        provenance = metadata.get("provenance", metadata)
        return provenance if provenance["versions"]["gxeflow"] else None
    return None


def _is_canonical_csv(path: Path) -> bool:
    """gxeflow writes full rows and bare line feeds; spreadsheets and appended notes do not."""
    text = path.read_bytes().decode(errors="replace")
    widths = set(map(len, csv.reader(io.StringIO(text))))
    return "\r" not in text and text.endswith("\n") and len(widths) == 1 and widths != {1}


def _is_saved_once(workbook_path: Path) -> bool:
    """Spreadsheet programs update a workbook's time of modification, but not of creation."""
    with suppress(*UNREADABLE), zipfile.ZipFile(workbook_path) as archive:
        times = re.findall(r"\d{4}-[\d-]+T[\d:]+", archive.read("docProps/core.xml").decode())
        created, modified = map(datetime.fromisoformat, times)
        return abs((modified - created).total_seconds()) <= MTIME_TOLERANCE_SECONDS
    return False
