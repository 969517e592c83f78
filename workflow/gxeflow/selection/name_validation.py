"""Validates the line and environment names in the settings of lists and crosses."""

from collections.abc import Collection, Sequence

from gxeflow.config.ranking import CrossesConfig, ListConfig
from gxeflow.errors import GxeflowError, require_choice
from gxeflow.findings.rendering import render_qc_row
from gxeflow.findings.templates import DROPPED_LINE_CODES
from gxeflow.selection.crosses.parent_files import read_parent_files
from gxeflow.selection.entries import list_entries
from gxeflow.selection.saved_model import list_dropped_environments
from gxeflow.selection.targets import resolve_target
from gxeflow.trial import Trial


def validate_list_names(
    settings: ListConfig, environments: Collection[str], lines: Sequence[str]
) -> None:
    for name in settings.weights:
        require_choice(name, environments, "environment", "ranking.weights")
    for name in settings.checks:
        require_choice(name, lines, "line", "ranking.checks")


def validate_selection_names(
    trial: Trial, settings: ListConfig, crosses: CrossesConfig | None, candidates: list[str]
) -> None:
    """Validate the resolved `ranking` and `crosses` against the trial, before any fit."""
    all_lines = trial.all_lines or trial
    trial = trial if trial.parents else all_lines
    lines = [*trial.lines, *candidates]
    for key, parent in read_parent_files(crosses, lines).list_named_parents() if crosses else ():
        require_choice(parent, lines, "line", f"crosses.{key}")
    if trial.parents and settings.checks:  # any cross may be a check
        lines = [*trial.lines, *trial.parents.format_names(trial.parents.list_crosses())]
    lines += all_lines.lines[all_lines.genotyped_count :]
    for name in set(settings.checks) - set(lines):
        if any(f.code in DROPPED_LINE_CODES and f.values["name"] == name for f in trial.findings):
            reasons = [
                render_qc_row(f).reason
                for f in trial.findings
                if f.code == "checks_have_faulty_records"
            ]
            raise GxeflowError(
                f"the check {name!r} has no genotypes, and its own records cannot stand for them: "
                f"{reasons[0] if reasons else 'it has too few that can be used.'}"
            )
    environments = [*trial.environments, *list_dropped_environments(trial)]
    validate_list_names(settings, environments, lines)
    list_entries(trial, settings)
    for name, target in settings.targets.items():
        resolve_target(trial, name, target, environments)
