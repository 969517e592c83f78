"""Tabulates the cleaned data sets. A first run's fits wait for this, so bad input costs no fit."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gxeflow.findings.rendering import QcRow, render_cause, render_qc_row
from gxeflow.findings.templates import TEMPLATES
from gxeflow.kernels.panel import Panel
from gxeflow.pipeline.job_types.lists import CheckedDataset, CheckedSettings
from gxeflow.selection.name_validation import validate_selection_names
from gxeflow.selection.saved_model import select_module_trial
from gxeflow.selection.target_weights import tabulate_target_weights
from gxeflow.storage.files import build_provenance, read_arrays
from gxeflow.storage.result_tables import write_tables
from gxeflow.storage.trial_file import read_trial
from gxeflow.trial import Trial


def run(settings: CheckedSettings, output: Path) -> None:
    sizes, findings, notes, trials = [], [], [], []
    inputs: dict[str, str] = {}
    for name, dataset in settings.datasets.items():
        trial, hashes = read_trial(Path(dataset.trial), all_lines=True)
        if dataset.ranking:
            others = [line for p in dataset.candidates for line in read_arrays(Path(p))[1]["names"]]
            validate_selection_names(trial, dataset.ranking, dataset.crosses, others)
        inputs |= hashes
        arrays = read_arrays(Path(dataset.trial))[0]
        markers = len(arrays["markers/names"]) if "markers/names" in arrays else None
        sizes.append((name, len(trial.lines), markers, len(trial.environments)))
        findings += [(name, *render_qc_row(finding)) for finding in trial.findings]
        notes += [(name, note) for note in trial.notes]
        trials.append(replace(trial, name=name))
    tables = {
        "datasets": pd.DataFrame(sizes, columns=["dataset", "lines", "markers", "environments"]),
        "qc": pd.DataFrame(findings, columns=["dataset", *QcRow._fields]),
        "notes": pd.DataFrame(notes, columns=["dataset", "note"]),
        "records": pd.concat(trial.records for trial in trials),
        "plots": pd.concat(trial.plots for trial in trials),
        "fields": pd.concat(trial.fields for trial in trials),
        "environments": pd.concat(
            _tabulate_environments(trial, settings.datasets[trial.name]) for trial in trials
        ),
    }
    finding_counts = {trial.name: _count_findings(trial) for trial in trials}
    plot_counts = {trial.name: trial.tables["plot_counts"].to_dict("records") for trial in trials}
    counts = {"findings": finding_counts, "plot_counts": plot_counts}
    write_tables(tables, output, build_provenance(settings, inputs) | counts)


def _tabulate_environments(trial: Trial, dataset: CheckedDataset) -> pd.DataFrame:
    """`trial.quality`, with each environment's `weight` in the list's target if there is a list."""
    quality = trial.quality
    if dataset.ranking is None:
        return quality.assign(weight=float("nan"))
    list_trial = trial
    if trial.all_lines:  # the single-step panel needs the genotypes and the parentage
        list_trial = read_trial(Path(dataset.trial), genotypes=True, all_lines=True)[0]
        list_trial = select_module_trial(dataset.model_module, list_trial)
    panel = Panel.from_trial(list_trial, read_arrays(Path(dataset.relationship))[0])
    weights = tabulate_target_weights(
        list_trial, panel, dataset.ranking.weights, dataset.allows_next_season
    )
    return quality.merge(weights, "left", ["trait", "environment"])


def _count_findings(trial: Trial) -> list[dict[str, str | int]]:
    """The rows of qc.csv, counted by code, trait and cause."""
    counts = Counter((f.code, f.severity, f.trait, render_cause(f)) for f in trial.findings)
    return [
        {
            "code": code,
            "severity": severity,
            "trait": trait,
            "cause": cause,
            "count": count,
            "kind": TEMPLATES[code].kind,
            "action": TEMPLATES[code].action,
        }
        for (code, severity, trait, cause), count in counts.items()
    ]
