"""Renders `page.html`, which reads the fields of the dataclasses below."""

import base64
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gxeflow.config.bundle import PublicDataset, get_public_datasets
from gxeflow.config.json_codec import encode_value
from gxeflow.config.names import ALL_RECORDS, get_ranking_directory
from gxeflow.config.study import StudyConfig
from gxeflow.report import methods, tables, wording
from gxeflow.report.cells import drop_empty_columns
from gxeflow.report.figure_metadata import EmbeddedFigure
from gxeflow.report.results import Results
from gxeflow.report.selection_section import SelectionView, build_selection_view
from gxeflow.report.templating import render_template
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import Provenance, read_json
from gxeflow.storage.layout import (
    JOB_FILES,
    PEDIGREE_CONFLICTS,
    Key,
    format_path,
    get_figures_directory,
    get_relative_path,
)
from gxeflow.storage.result_tables import read_table
from gxeflow.trial import Trial
from gxeflow.trial.tables import FACTORS

# Columns of fits.csv that identify the job or describe the computation, not the estimates.
JOB_COLUMNS = [
    *("dataset", "trait", "scheme", "partition", "route", "iterations", "seconds", "note"),
    *("chains", "rhat_error", "ess_error", "log_likelihood"),
]


@dataclass(frozen=True)
class TraitView:
    """The page's content for one trait."""

    name: str
    scale: str
    figures: list[EmbeddedFigure]
    loci: pd.DataFrame
    environments: pd.DataFrame
    fields: pd.DataFrame
    best_methods: list[tuple[str, str]]  # headline and details, per scheme
    metrics: dict[str, pd.DataFrame]  # by scheme
    accuracy: pd.DataFrame | None  # this and `msep` are None unless the config has `figures: all`
    msep: pd.DataFrame | None
    contrasts: pd.DataFrame
    components: list[pd.DataFrame]  # variance components, per model family
    unconverged_models: list[str]
    notes: pd.DataFrame


@dataclass(frozen=True)
class DatasetView:
    """The page's content for one data set."""

    name: str
    traits: list[TraitView]  # the leading trait first
    is_simulated: bool
    source: PublicDataset | None
    size_sentence: str
    notes: list[str]
    selection: SelectionView | None  # None if ranking is disabled
    decision: list[tuple[str, str]]
    qc: pd.DataFrame  # items and lost plots by cause
    files: pd.DataFrame
    flagged: pd.DataFrame


def render_page(
    config: StudyConfig, selections: Mapping[str, tuple[SelectionResult, Trial]]
) -> str:
    """Return the report's HTML, from the resolved `config` and the files in its `output`.

    `selections` has each ranked data set's result, and the trial that it was computed from.
    """
    output_directory = Path(config.output)
    views = {name: _build_selection_view(config, name, *pair) for name, pair in selections.items()}
    datasets = [_build_dataset_view(config, name, views.get(name)) for name in config.datasets]
    methods_text = methods.write_methods(
        config,
        set(read_table(output_directory / "fields.csv")["dataset"]),
        {dataset.name: dataset.size_sentence for dataset in datasets},
        {dataset.name: dataset.selection.sites for dataset in datasets if dataset.selection},
        {dataset.name: {t.name: t.scale for t in dataset.traits} for dataset in datasets},
    )
    anova, blocked_anova = (
        drop_empty_columns(read_table(output_directory / name).dropna(subset="df"))
        for name in ("anova.csv", "anova_blocked.csv")
    )
    environment_counts = read_table(output_directory / "datasets.csv")["environments"]
    return render_template(
        "page.html",
        bool(selections),
        output_directory,
        _list_files(config, datasets),
        location_of_files="too large for the page; it is in the study's output directory",
        datasets=datasets,
        glossary=wording.build_glossary(config),
        schemes=wording.tabulate_schemes(config, environment_counts.max() == 1),
        has_markers=wording.has_markers(config),
        anova=anova,
        blocked_anova=blocked_anova,
        published=tables.read_published_tables(config.paper),
        methods=methods_text,
        references=methods.list_references(methods_text),
        provenance=_read_provenance(config),
        config=json.dumps(encode_value(config), indent=1, ensure_ascii=False),
    )


def _read_provenance(config: StudyConfig) -> Provenance:
    """Return the comparison's provenance, with the inputs that only lists and crosses read."""
    provenance: Provenance = read_json(Path(config.output, "provenance", "metrics.json"))
    for name, ranking in config.rankings.items():
        path = get_relative_path("ranking_metadata", Key(name, config.leading_traits[name]))
        provenance["inputs"] |= read_json(Path(config.output, path))["inputs"]
        parent_paths = ranking.crosses.list_parent_paths() if ranking.crosses else []
        provenance["inputs"] |= {path: hash_file(Path(path)) for path in parent_paths}
    return provenance


def _build_dataset_view(
    config: StudyConfig, name: str, selection: SelectionView | None
) -> DatasetView:
    dataset, output_directory = config.datasets[name], Path(config.output)
    traits = sorted(dataset.traits, key=lambda trait: trait != config.leading_traits[name])
    structure = config.rankings[name].structure if name in config.rankings else ""
    trait_results = [
        Results(output_directory, name, trait, bool(dataset.simulate), structure)
        for trait in traits
    ]
    qc = trait_results[0].read_table("qc")
    checked = read_json(output_directory / get_relative_path("checked", Key()))
    return DatasetView(
        name=name,
        traits=[_build_trait_view(config, results) for results in trait_results],
        is_simulated=bool(dataset.simulate),
        source=get_public_datasets().get(dataset.source or ""),
        size_sentence=wording.describe_size(trait_results, dataset),
        notes=[
            *(selection.warnings if selection else ()),
            *trait_results[0].read_table("notes")["note"],
            *wording.describe_poor_trials(trait_results),
        ],
        selection=selection,
        decision=selection.decision if selection else [],
        qc=tables.tabulate_causes(checked["findings"][name], checked["plot_counts"][name], traits),
        files=qc[qc.kind == "file"],
        flagged=qc.loc[qc.action == "flagged", ["name", "kind", "reason"]],
    )


def _build_selection_view(
    config: StudyConfig, name: str, result: SelectionResult, trial: Trial
) -> SelectionView:
    key = Key(name, config.leading_traits[name])
    crosses_path = get_relative_path(
        "index_crosses" if result.config.ranking.index else "crosses", key
    )
    return build_selection_view(result, trial, f"{get_ranking_directory(name)}/", crosses_path)


def _list_files(config: StudyConfig, datasets: list[DatasetView]) -> Iterator[str]:
    """Yield the paths of the result files that the page offers, the most needed first."""
    ranked = [dataset for dataset in datasets if dataset.selection]
    for dataset in ranked:
        assert dataset.selection is not None
        yield get_relative_path("selection_workbook", Key(dataset.name))
        yield from [dataset.selection.crosses_path] * (dataset.selection.plan is not None)
        yield get_relative_path("selection", Key(dataset.name))
    paths = [figure["file"] for d in datasets for trait in d.traits for figure in trait.figures]
    keys = [Key(dataset.name, trait.name) for dataset in ranked for trait in dataset.traits]
    for kind in "checked", "metrics", "statistics", "index", "rank":
        files = JOB_FILES[kind]
        patterns = [p for p in (*files.outputs.values(), *files.side_outputs) if p.endswith(".csv")]
        paths += [format_path(p, key) for p in patterns for key in keys or [Key()]]
    paths += [format_path(PEDIGREE_CONFLICTS, Key(dataset.name)) for dataset in datasets]
    existing_paths = {Path(config.output, path): path for path in paths}
    sizes = {p: path.stat().st_size for path, p in existing_paths.items() if _has_rows(path)}
    yield from sorted(sizes, key=lambda path: (sizes[path], path))


def _has_rows(path: Path) -> bool:
    """Whether a file exists, and has more than its headings."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(file.readline() and file.readline())


def _build_trait_view(config: StudyConfig, results: Results) -> TraitView:
    fits, include_all = results.read_table("fits"), config.figures == "all"
    notes = fits[fits["note"] != ""].groupby(["scheme", "model", "structure", "note"]).size()
    is_unconverged = fits.reindex(columns=["converged"])["converged"].eq(False)
    return TraitView(
        name=results.trait,
        scale=results.scale,
        figures=_read_figures(results),
        loci=_format_loci_table(results.read_ranking_table("loci")),
        environments=_format_quality_table(results.read_table("environments")),
        fields=_format_quality_table(results.read_table("fields")),
        best_methods=[
            *wording.describe_list_accuracy(results, config),
            *wording.describe_best_methods(results, config),
        ],
        metrics=tables.tabulate_metrics(results, config.get_list_label(results.dataset)),
        accuracy=tables.tabulate_accuracy(results) if include_all else None,
        msep=tables.tabulate_msep(results) if include_all else None,
        contrasts=results.read_table("contrasts").drop(columns=["dataset", "trait"])
        if include_all
        else pd.DataFrame(),
        components=_tabulate_components(config, results),
        unconverged_models=fits["model"][is_unconverged].unique().tolist(),
        notes=notes.reset_index(name="fits"),
    )


def _read_figures(results: Results) -> list[EmbeddedFigure]:
    """Return the entries of figures.json, each with its PNG in base64 and the path of its PDF."""
    relative_directory = Path(get_figures_directory(Key(results.dataset, results.trait)))
    directory = results.output_directory / relative_directory
    figures = read_json(directory / "figures.json")["figures"]
    for figure in figures:
        name = figure["name"]
        figure["png"] = base64.b64encode((directory / f"{name}.png").read_bytes()).decode()
        figure["file"] = (relative_directory / f"{name}.pdf").as_posix()
    return figures


def _tabulate_components(config: StudyConfig, results: Results) -> list[pd.DataFrame]:
    """Return the estimates of the fits on all records: the ranking's, then one table per family."""
    fits = results.read_table("fits")
    fits = fits[fits["scheme"] == ALL_RECORDS].drop(columns=JOB_COLUMNS, errors="ignore")
    fits = fits.dropna(subset="records") if "records" in fits else fits[:0]
    # Families have different columns, and so has the structure `auto`.
    group_keys = [
        fits["model"].map(lambda label: config.models[label].family),
        fits["structure"] == "auto",
    ]
    components = [drop_empty_columns(rows) for _, rows in fits.groupby(group_keys, sort=False)]
    if results.list_structure:
        relative_path = get_relative_path("ranking_metadata", Key(results.dataset, results.trait))
        ranking_fit = pd.DataFrame(read_json(results.output_directory / relative_path)["fit"])
        ranking_fit.insert(0, "model", "the list's")
        ranking_fit = ranking_fit.drop(columns=JOB_COLUMNS, errors="ignore")
        components.insert(0, drop_empty_columns(ranking_fit))
    return components


def _format_quality_table(table: pd.DataFrame) -> pd.DataFrame:
    """Sort environments.csv or fields.csv with flagged rows first, and drop unneeded columns."""
    table = table.drop(columns=["dataset", "trait", *table.filter(regex="^(var_|scale$)")])
    table = table.sort_values("flags", key=lambda flags: flags == "", kind="stable")
    table = table.drop(columns=[c for c in ["fields"] if c in table and table[c].max() == 1])
    if "all_lines" in table and (table["all_lines"] == table["lines"]).all():
        table = table.drop(columns="all_lines")
    if "weight" in table:
        table.insert(1, "weight, %", 100 * table.pop("weight"))
    for factor in table.columns.intersection(FACTORS):
        labels = table.pop(factor).convert_dtypes().astype("string").fillna("")
        pairs = zip(labels, table["environment"], strict=True)
        if any(label not in name for label, name in pairs):  # else the names show it
            table.insert(1, factor, labels)
    return drop_empty_columns(table.rename(columns={"cv": "CV, %"}))


def _format_loci_table(table: pd.DataFrame) -> pd.DataFrame:
    """Replace the per-environment effects in loci.csv with their range."""
    effects = table.filter(regex="^effect_")
    table = table.drop(columns=[*effects.columns, "other_markers"], errors="ignore")
    if (effects.count(axis=1) > 1).any():
        table.insert(5, "lowest", effects.min(axis=1))
        table.insert(6, "highest", effects.max(axis=1))
    return drop_empty_columns(table)
