"""Finds the environments that several files record, and asks before merging doubtful ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from gxeflow.config.dataset import PhenotypeFileEntry
from gxeflow.data.answers import get_user_keys
from gxeflow.data.phenotypes.file_environments import list_distinct_labels
from gxeflow.data.phenotypes.files import PhenotypeFile
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.spellings import Aliases
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import Answer, ask

# Trials at one named location that share no more of their lines than this are its fields.
MAX_SHARED_LINE_FRACTION = 0.5


def find_shared_environments(parts: Sequence[Plots]) -> dict[str, list[int]]:
    """Map each environment in which several files record one trait to those files' indices."""
    holders = defaultdict(list)
    for k, plots in enumerate(parts):
        for trait, values in plots.values.items():
            for name in plots.environments.select_rows(~np.isnan(values)).names:
                holders[name, trait].append(k)
    return {name: indices for (name, _), indices in holders.items() if len(indices) > 1}


def check_shared_environments(
    shared: dict[str, list[int]],
    files: Sequence[PhenotypeFile],
    parts: Sequence[Plots],
    aliases: Aliases,
) -> list[Finding]:
    """Report the `shared` environments. Ask if their files may differ in a factor."""
    indices = sorted({k for holders in shared.values() for k in holders})
    labels = dict(zip(indices, list_distinct_labels([files[k] for k in indices]), strict=True))
    proper_labels = {k: aliases.names.get(label, label) for k, label in labels.items()}
    doubtful = {
        name: holders
        for name, holders in shared.items()
        if any(
            labels[j]
            and labels[k]
            and proper_labels[j] != proper_labels[k]
            and not _are_fields(name, (files[j], files[k]), (parts[j], parts[k]))
            for j, k in combinations(holders, 2)
        )
    }
    # Files whose labels are aliases of each other are declared to be of one environment.
    doubtful_indices = sorted({k for ks in doubtful.values() for k in ks if labels[k]})
    distinct_labels = [*dict.fromkeys(proper_labels[k] for k in doubtful_indices)]
    merge_answer: Answer = {}
    if doubtful:
        merge_answer["aliases"] = dict.fromkeys(distinct_labels[1:], distinct_labels[0])
    if undated := [name for name, ks in shared.items() if parts[ks[0]].factors[name].year is None]:
        entries = sorted({file.index for file in files if file.year is None})
        if len(entries) > 1 or not doubtful:
            answers: list[Answer] = [
                {"phenotypes": {index: {"year": 1 + k} for k, index in enumerate(entries)}},
                merge_answer | {"phenotypes": {index: {"year": 1} for index in entries}},
            ]
            raise ask(
                "file_years_unknown",
                answers[len(entries) < 2 :],
                environments=undated,
                sources=[files[k].source for k in shared[undated[0]]],
                meanings=["different years, in this order", "one year"][len(entries) < 2 :],
            )
    if doubtful:
        factors = [f for k in doubtful_indices for f in parts[k].factors.values()]
        file_labels = {k: labels[k] for k in doubtful_indices}
        choices = {
            f"different {factor}s": _make_factor_answer(files, factor, file_labels)
            for factor in ("location", "treatment")
            if not any(getattr(f, factor) for f in factors)
        }
        choices["parts of the same environments"] = merge_answer
        raise ask(
            "files_share_environments",
            list(choices.values()),
            environments=list(doubtful),
            sources=[files[k].source for k in next(iter(doubtful.values()))],
            labels=distinct_labels,
            meanings=list(choices),
        )
    return [
        make_finding(
            "environment_in_several_files", name=name, sources=[files[k].source for k in ks]
        )
        for name, ks in shared.items()
    ]


def _are_fields(name: str, files: Sequence[PhenotypeFile], parts: Sequence[Plots]) -> bool:
    """Whether two files with the environment `name` are known to be fields of one location."""
    if all(file.entry.location is not None for file in files):
        return True
    first, second = (set(p.lines.select_rows(p.environments.is_in([name])).names) for p in parts)
    factors = parts[0].factors[name]
    is_located = factors.location or factors.names_environment
    shared_fraction = len(first & second) / min(len(first), len(second))
    return bool(is_located) and shared_fraction <= MAX_SHARED_LINE_FRACTION


def _make_factor_answer(
    files: Sequence[PhenotypeFile], factor: str, levels: dict[int, str]
) -> Answer:
    """Set `factor` in the entries of the files in `levels`, with an entry per sheet."""
    dataset = files[0].dataset
    changed = {files[k].index for k in levels}
    if sum(file.index in changed for file in files) == len(changed):
        return {"phenotypes": {files[k].index: {factor: level} for k, level in levels.items()}}
    entries = []
    for index, entry in enumerate(dataset.phenotypes):
        sheets = [
            _set_factor(replace(entry, sheet=file.entry.sheet), factor, levels.get(k))
            for k, file in enumerate(files)
            if file.index == index
        ]
        entries += sheets if index in changed else [entry]
    user_keys: Any = get_user_keys(replace(dataset, phenotypes=tuple(entries)))
    return {"phenotypes": user_keys["phenotypes"]}


def _set_factor(entry: PhenotypeFileEntry, factor: str, level: str | None) -> PhenotypeFileEntry:
    """Return `entry` with `level` as its location or treatment; unchanged if `level` is None."""
    if level is None:
        return entry
    return (
        replace(entry, location=level) if factor == "location" else replace(entry, treatment=level)
    )
