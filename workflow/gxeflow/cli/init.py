"""`gxeflow init FILE…`: a config for a user's own files."""

import re
import textwrap
from collections.abc import Iterator
from functools import partial
from itertools import compress
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from gxeflow.cli.launch import CONFIG
from gxeflow.config.names import make_file_name
from gxeflow.config.resolve import resolve_dataset, resolve_path
from gxeflow.data.file_cache import FileCache
from gxeflow.data.file_roles import assign_files
from gxeflow.data.inputs import read_inputs
from gxeflow.data.tables import headings
from gxeflow.errors import GxeflowError, format_yaml
from gxeflow.field.analysis import build_trial, explore_dataset
from gxeflow.findings import Finding
from gxeflow.findings.keys import Answer, DatasetInput
from gxeflow.findings.questions import get_first_answer
from gxeflow.findings.rendering import format_first_answers, merge_keys, render_questions
from gxeflow.trial import Trial
from gxeflow.trial.scales import Scale

MAX_TRAIT_COUNT = 5  # each costs a list and its cross-validation
MAX_LISTED_TRAITS = 12
INDENT = " " * 4


def write_config(paths: list[Path], config_path: Path | None) -> Iterator[str]:
    """Yield the lines to print. No existing file is replaced."""
    for path in paths:
        if not resolve_path(path, "FILE").is_file():
            raise GxeflowError(f"there is no file {str(path)!r}. Correct the path.")
    paths_by_key, unclear_paths = assign_files(paths)
    keys, phenotypes = cast(DatasetInput, paths_by_key), paths_by_key["phenotypes"]
    stem = "trials" if isinstance(phenotypes, list) else Path(phenotypes).name.partition(".")[0]
    name = make_file_name(stem)
    config_path = config_path or (CONFIG.with_stem(name) if CONFIG.exists() else CONFIG)
    if config_path.exists():
        raise GxeflowError(f"{config_path} exists already. Name another file with `--output`.")

    cache = FileCache(is_enabled=True)
    chosen_traits, other_traits = _choose_traits(keys, cache)
    dataset = resolve_dataset(keys | {"traits": chosen_traits} if other_traits else keys)
    trial, questions = explore_dataset(dataset, partial(build_trial, adjust_fields=False), cache)
    role_keys: DatasetInput = {}
    comments: list[str] = []
    if other_traits:
        names = [f"`{format_yaml(trait)}`" for trait in other_traits[:MAX_LISTED_TRAITS]]
        count = f"{len(names)} of {len(other_traits)} " * (len(names) < len(other_traits))
        comments += [f"{count}further traits, to add to `traits`:".capitalize(), *names]
    if isinstance(trial, Trial):
        role_keys, role_comments = _list_role_keys(trial, phenotypes)
        comments += role_comments
    else:
        comments.append(f"After the questions, this remains: {trial}")
    keys |= _remove_assumed_keys(role_keys, questions)
    comments += [f"Not used, since its role is unclear: {path}" for path in unclear_paths]
    comments += [f"QUESTION: {render_questions([question], keys)}" for question in questions]
    if len(questions) > 1:
        comments.append("If every first answer is right, these keys give them all:")
        comments += [f"`{line}`" for line in format_first_answers(questions, keys)]

    lines = [f"output: {format_yaml(f'results/{name}')}", "datasets:", f"  {format_yaml(name)}:"]
    lines += [f"{INDENT}{key}: {format_yaml(value)}" for key, value in keys.items()]
    lines += [line for comment in comments for line in _format_comment(comment)]
    config_path.parent.mkdir(parents=True, exist_ok=True)
    config_path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    yield from (f"Wrote {config_path}:", "", *lines, "")
    if questions:
        yield "Answer each QUESTION there, by pasting its keys over any of the same name."
    yield f"Then run: gxeflow run --configfile {_quote_path(config_path)}"


def _quote_path(path: Path) -> str:
    """Double quotes are the only ones that bash, PowerShell and cmd.exe share."""
    text = path.as_posix()
    return text if re.fullmatch(r"[\w/.:-]+", text) else f'"{text}"'


def _choose_traits(keys: DatasetInput, cache: FileCache) -> tuple[list[str], list[str]]:
    """Return the traits to rank and the others, without cleaning or adjusting any."""
    inputs = explore_dataset(resolve_dataset(keys), read_inputs, cache)[0]
    if isinstance(inputs, GxeflowError):
        return [], []
    values, environments = inputs.plots.values, inputs.plots.environments.codes
    varies = pd.DataFrame(values).groupby(environments).std().gt(0).any()
    traits = sorted(varies.index[varies], key=_get_trait_priority)
    if len(traits) <= MAX_TRAIT_COUNT:
        return traits, []
    # Among many traits, only those with a known name are ranked at first.
    known_traits = [trait for trait in traits if _get_trait_priority(trait) < 2]
    chosen = (known_traits or traits)[:MAX_TRAIT_COUNT]
    return chosen, [trait for trait in traits if trait not in chosen]


def _list_role_keys(trial: Trial, phenotypes: str | list[str]) -> tuple[DatasetInput, list[str]]:
    """The keys that spell out each column's role, and comments on them."""
    paths = [phenotypes] if isinstance(phenotypes, str) else phenotypes
    first_keys, *other_keys = (
        finding.values["keys"]
        for finding in trial.findings
        if finding.code == "file_read" and finding.values["name"].startswith(tuple(paths))
    )
    # Roles in which the files differ are left to be inferred for each.
    keys = {k: v for k, v in first_keys.items() if all(other.get(k) == v for other in other_keys)}
    chosen = sorted(trial.traits, key=_get_trait_priority)
    scales = {trait: _get_scale_setting(trial.traits[trait].scale) for trait in chosen}
    comments = [
        f"Inferred from the records; paste to change: `scales: {format_yaml(scales)}`",
        "If lower is better for a trait, add `ranking: {lower_is_better: [TRAIT]}`.",
        *_describe_programme(trial),
    ]
    return cast(DatasetInput, keys) | {"traits": chosen}, comments


def _describe_programme(trial: Trial) -> Iterator[str]:
    """Yield comments on the years and the marked checks, with the keys of `ranking` for them."""
    trial = trial.all_lines or trial
    if (table := trial.environment_table) and table.year_count > 1:
        first_year, last_year = int(np.nanmin(table.years)), int(np.nanmax(table.years))
        yield (
            f"The trials are of {first_year} to {last_year}. To rank only the last year's lines, "
            f"add `entries: {{year: [{last_year}]}}` to `ranking`."
        )
    if trial.line_table and (checks := list(compress(trial.lines, trial.line_table.is_check))):
        yield f"For gaps to the marked checks, add `checks: {format_yaml(checks)}` to `ranking`."


def _get_scale_setting(scale: Scale | None) -> str | dict[str, float]:
    if scale is None:
        return "linear"
    return {"min": scale.minimum, "max": scale.maximum} if scale.kind == "score" else scale.kind


def _get_trait_priority(trait: str) -> int:
    """0 for yield, which then leads; 1 for another known trait; 2 for the rest."""
    meanings = {headings.TRAIT_WORDS.get(word) for word in headings.split_words(trait)} - {None}
    return 0 if "yield" in meanings else 1 if meanings else 2


def _remove_assumed_keys(role_keys: DatasetInput, questions: list[Finding]) -> DatasetInput:
    """A role that only an assumed answer gave is left open, so that the run asks again."""
    assumed: Answer = {}
    for question in questions:
        assumed = merge_keys(assumed, get_first_answer(question))
    open_roles = set(assumed.get("columns", ()))
    open_roles |= {"line"} if "parents" in open_roles else set()
    keys = cast(
        DatasetInput, {k: v for k, v in role_keys.items() if k not in {*assumed, "columns"}}
    )
    roles = role_keys.get("columns", {})
    if columns := {role: column for role, column in roles.items() if role not in open_roles}:
        keys["columns"] = columns
    return keys


def _format_comment(text: str) -> Iterator[str]:
    """A line with keys to paste is never wrapped."""
    for line in text.splitlines():
        parts = [line] if "`" in line else textwrap.wrap(line, 94, break_long_words=False)
        yield from (f"{INDENT}# {part}" for part in parts)
