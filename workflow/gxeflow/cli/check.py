"""`gxeflow check`: how a config's files are understood, before any fit."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.memory import read_memory_limit
from gxeflow.config.names import get_trait_setting
from gxeflow.config.ranking import RankingConfig
from gxeflow.config.reader import read_config
from gxeflow.data.assemble import provide_local_files
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.field.analysis import prepare_trial
from gxeflow.findings.rendering import render_cause, render_qc_row
from gxeflow.findings.templates import TEMPLATES
from gxeflow.partitions.listing import list_partitions
from gxeflow.pipeline.batches import count_batched_jobs
from gxeflow.pipeline.job_graph import JobGraph
from gxeflow.pipeline.job_settings import get_partition_settings
from gxeflow.pipeline.output_directory import OutputDirectory
from gxeflow.pipeline.plan import Plan
from gxeflow.pipeline.resources import JobResources
from gxeflow.pipeline.startup import count_available_cores, make_plan
from gxeflow.selection.alignment import read_trial_candidates
from gxeflow.selection.name_validation import validate_selection_names
from gxeflow.trial import Trial


def check_config(path: Path) -> Iterator[str]:
    """The lines to print. Nothing is written outside a temporary directory."""
    plan = make_plan(read_config(path), [path])
    OutputDirectory(JobGraph(plan)).verify_ownership()
    errors = []
    for name in plan.datasets:
        try:
            yield from _describe_dataset(plan, name)
        except GxeflowError as error:
            errors.append(f"{name}: {error}" if len(plan.datasets) > 1 else str(error))
    if errors:
        raise GxeflowError("\n\n".join(errors))
    yield _describe_jobs(plan)


def _describe_dataset(plan: Plan, name: str) -> Iterator[str]:
    yield name
    dataset, downloads = plan.datasets[name], Path(plan.output, "downloads")
    with provide_local_files(dataset, plan.config.seed, downloads, keep_downloads=False) as located:
        trial = prepare_trial(located)
        _validate_joint_fits(plan, name, trial)
        parts = (
            _describe_trial(trial, dataset),
            _describe_schemes(plan, name, trial, located),
            _describe_lists(dataset, plan.rankings.get(name), trial),
        )
        yield from (f"  {line}" for part in parts for line in part)
    yield f"  {_describe_memory(JobResources(plan).estimate_peak_bytes(name, trial.size))}"


def _validate_joint_fits(plan: Plan, name: str, trial: Trial) -> None:
    """Raise `GxeflowError` if a model with `joint` is past its limits."""
    fits = [
        (model, structure)
        for model in plan.models.values()
        for structure in plan.config.list_structures(model)
    ]
    if ranking := plan.rankings.get(name):
        fits.append((ranking.model, ranking.structure))
    for structure in {structure for model, structure in fits if model.settings.get("joint")}:
        trial.size.join_traits(structure)


def _describe_trial(trial: Trial, dataset: DatasetConfig) -> Iterator[str]:
    grouped = defaultdict(list)
    for finding in trial.findings:
        kind, name, action, reason = render_qc_row(finding)
        if kind == "file":
            yield f"{name}: {reason}"
        elif kind == "marker":
            grouped[action, kind, render_cause(finding)].append(name)
    for (action, kind, reason), names in sorted(grouped.items()):
        yield f"{action}, {len(names):,} × {kind} ({reason}): {format_examples(names, 3)}"
    yield from (f"NOTE: {note}" for note in trial.notes)
    genotypes = "a kinship" if dataset.kinship else "no markers"
    genotypes = "a pedigree" if dataset.has_only_pedigree else genotypes
    genotypes = f"{len(trial.markers.names):,} markers" if trial.markers else genotypes
    yield f"kept: {len(trial.lines):,} lines with {genotypes}"
    list_trial = trial if trial.parents else trial.all_lines or trial
    if list_trial is not trial:
        sources = list_trial.ungenotyped_sources
        yield (
            f"also ranked: {len(sources):,} lines without genotypes, of which "
            f"{(sources == 'pedigree').sum():,} have relatives in a pedigree"
        )
    environments = list_trial.environments
    yield f"environments ({len(environments)}): {format_examples(environments, 8)}"
    if list_only_names := [name for name in environments if name not in trial.environments]:
        yield f"in lists, but not in comparisons of models: {format_examples(list_only_names, 8)}"
    yield from _describe_factors(list_trial)
    for name, trait in trial.traits.items():
        recorded = int(trait.observed.any(axis=0).sum())
        yield (
            f"{name}: {trait.observed.sum():,} records from {trait.plots.sum():,.0f} plots; "
            f"{recorded:,} lines have records, and {len(trial.lines) - recorded:,} have none"
        )
        yield f"  {_describe_plot_counts(trial, name)}"
        source = (
            "set by `scales`"
            if get_trait_setting(dataset.scales, name) not in (None, "auto")
            else "inferred"
        )
        yield f"  scale: {trait.scale.label if trait.scale else 'linear'} ({source})"


def _describe_plot_counts(trial: Trial, trait: str) -> str:
    table = trial.tables["plot_counts"]
    *losses, used = table[table["trait"] == trait].itertuples()
    read_count = used.plots + sum(row.plots for row in losses)
    causes = (f"{row.plots:,} lost ({TEMPLATES[row.code].kind}: {row.cause})" for row in losses)
    return "; ".join([f"plots: {read_count:,} read", f"{used.plots:,} used", *causes])


def _describe_factors(trial: Trial) -> Iterator[str]:
    """A table with a row per environment, if any factor is known."""
    factors = trial.environment_table.factors if trial.environment_table else {}
    if not any(any(labels) for labels in factors.values()):
        return
    columns = [["environment", *trial.environments]]
    columns += [[name, *(label or "-" for label in labels)] for name, labels in factors.items()]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()


def _describe_schemes(plan: Plan, name: str, trial: Trial, located: DatasetConfig) -> Iterator[str]:
    for key in plan.list_design_keys():
        if key.dataset == name and plan.schemes[key.scheme].shards:
            settings = get_partition_settings(plan, key)
            tests = [
                partition.test for partition in list_partitions(trial, settings, located).values()
            ]
            source = settings.design.file or key.trait
            yield f"{source}: {len(tests)} partitions of {key.scheme}, {np.sum(tests):,} cells"


def _describe_lists(
    dataset: DatasetConfig, ranking: RankingConfig | None, trial: Trial
) -> Iterator[str]:
    names: list[str] = []
    if entry := dataset.candidates:
        candidates = read_trial_candidates(entry, trial)
        names = list(candidates.names)
        yield f"{len(names):,} candidates: {' '.join(candidates.notes)}"
    if trial.parents:
        yield f"{len(trial.parents.list_crosses()):,} possible crosses will be ranked"
    if ranking:
        validate_selection_names(trial, ranking.list, ranking.crosses, names)


def _describe_memory(required_bytes: float) -> str:
    text = f"memory: its largest job needs about {required_bytes / 1e9:,.1f} GB"
    if required_bytes > (available := read_memory_limit()):
        text += f". This machine has only {available / 1e9:,.1f} GB"
    return text


def _describe_jobs(plan: Plan) -> str:
    fits = Counter(key.model for key in plan.list_study_fits())
    each = ", ".join(f"{model} {count:,}" for model, count in fits.items())
    core_count = count_available_cores()
    job_count = count_batched_jobs(plan, JobResources(plan).get_quick_fit_pattern(), core_count)
    return (
        f"With `--cores {core_count}`, a first run has {job_count:,} jobs. It compares models in "
        f"{fits.total():,} fits ({each}); quick fits may share a job."
    )
