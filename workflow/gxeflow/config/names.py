"""Reserved names, and the sort keys, file names and random seeds derived from users' names."""

import hashlib
import json
import re
from functools import cache
from typing import Any

# The scheme of the fit on all records, which every model gets.
ALL_RECORDS = "all"
# The label of the list's model in a comparison that has no equal model, and the schemes that
# validate it for new and tested lines if the study has none of their kind.
LIST_MODEL, LIST_SCHEMES = "the-list", {"cv1": "list-new", "cv2": "list-tested"}
RESERVED_DIRECTORIES = (
    *("diagnostics", "downloads", "figures", "fits", "genotypes", "logs", "partitions"),
    *("outdated", "provenance", "simulations", "work"),
)
# Windows takes these for devices in any directory, even with a suffix.
DEVICE_NAME_PATTERN = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
# In a mapping by trait, the key for every trait that the mapping does not name.
OTHER_TRAITS = "*"
# Text that a spreadsheet would evaluate as a formula. It is escaped with a leading apostrophe.
FORMULA_PATTERN = re.compile(r"'*[=+\-@\t\r]")


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that escapes a formula-like `text` for spreadsheets."""
    return text[1:] if text.startswith("'") and FORMULA_PATTERN.match(text) else text


def make_natural_sort_key(name: str) -> tuple[list[str], str]:
    """Sort key that puts ``L2`` before ``L10``."""
    parts = re.split(r"([0-9]+)", name)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return parts, name


@cache
def make_file_name(name: str) -> str:
    """Return a path-safe form of `name`. Distinct names give distinct results."""
    # A name such as `ranking.csv` could collide with a result file.
    is_safe = re.fullmatch(r"[A-Za-z0-9][\w-]*(\.[\w-]+)*", name, re.ASCII)
    if (
        is_safe
        and len(name) <= 60
        and not DEVICE_NAME_PATTERN.match(name)
        and not name.lower().endswith((".csv", ".xlsx", ".json", ".html"))
    ):
        return name
    prefix = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:50] or "name"
    return f"{prefix}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def get_ranking_directory(dataset: str) -> str:
    """Return the name of the directory of `dataset`'s rankings, avoiding reserved names."""
    name = make_file_name(dataset)
    return f"{name}-lists" if name.lower() in RESERVED_DIRECTORIES else name


def list_file_set(path: str) -> list[str]:
    """Return all files of the data set at `path`: PLINK's .bed, .bim and .fam, or just `path`."""
    stem, _, suffix = path.rpartition(".")
    plink_suffixes = ("bed", "bim", "fam")
    return (
        [f"{stem}.{extension}" for extension in plink_suffixes]
        if suffix in plink_suffixes
        else [path]
    )


def get_trait_setting(setting: Any, trait: str) -> Any:
    """Return `setting`, or its value for `trait` if it is a mapping; None if it has none."""
    return setting.get(trait, setting.get(OTHER_TRAITS)) if isinstance(setting, dict) else setting


def derive_seed(seed: int, *names: object) -> int:
    """Hash `seed` and `names` into a seed that is independent of other tasks and their order."""
    return int(hashlib.sha256(json.dumps([seed, *names]).encode()).hexdigest()[:15], 16)
