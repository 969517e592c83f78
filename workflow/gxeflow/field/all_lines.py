"""Builds `Trial.all_lines`: the trial with the recorded lines that have no usable genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.inputs import Inputs
from gxeflow.data.line_genotypes import check_line_count
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.templates import DROPPED_ENVIRONMENT_CODES
from gxeflow.trial import Pedigree, Trial
from gxeflow.trial.parentage import UNKNOWN

# By the code of a finding that drops something: its code if lists still use that.
RETAINED_CODES = {
    "line_not_genotyped": "line_ranked_without_genotypes",
    "line_has_few_calls": "line_ranked_without_calls",
    "records_without_genotypes": "records_not_compared",
}
UNFITTED_ENVIRONMENT_CODES = {*DROPPED_ENVIRONMENT_CODES, "environment_sets_level"}


def extend_inputs(inputs: Inputs) -> Inputs | None:
    """Return `inputs` with any ungenotyped lines last and no genotypes, or None without such."""
    plots = inputs.plots
    names = set(plots.lines.select_rows(plots.recorded).names).difference(inputs.lines)
    names = {name for name in names if not plots.is_filler(name)}
    if not (inputs.has_genotypes and names):
        return None
    lines = [*inputs.lines, *sorted(names, key=make_natural_sort_key)]
    check_line_count(lines, plots.source)
    dataset = replace(inputs.dataset, pedigree=None)
    inputs = inputs._replace(secondary=None, parents=None) if inputs.parents else inputs
    return inputs._replace(dataset=dataset, lines=lines, markers=None, kinship=None, findings=[])


def attach_all_lines(trial: Trial, records: Trial) -> Trial:
    """Return `trial` with `all_lines`, from the `records` built from `extend_inputs`."""
    ungenotyped = records.lines[len(trial.lines) :]
    is_linked = np.zeros(len(ungenotyped), dtype=bool)
    pedigree = None
    if trial.parentage:
        pedigree = Pedigree.from_parentage(trial.parentage, records.lines)
        relationships = trial.parentage.compute_relationships(ungenotyped, records.lines)
        is_linked = np.count_nonzero(relationships, axis=1) > 1
    findings = trial.findings if trial.parents else _revise_findings(trial, records)
    known_keys = set(map(_identify_finding, trial.findings))
    new_findings = [
        finding
        for finding in records.findings
        if _identify_finding(finding) not in known_keys
        and (not trial.parents or finding.values.get("line") in ungenotyped)
    ]
    if trial.parentage:
        absent_lines = np.array(ungenotyped)[trial.parentage.find_indices(ungenotyped) == UNKNOWN]
        new_findings += [
            make_finding("line_not_in_pedigree", name=n) for n in absent_lines.tolist()
        ]
    trial = replace(trial, findings=(*findings, *new_findings))
    all_lines = replace(
        records,
        traits={name: records.traits[name] for name in trial.traits if name in records.traits},
        ungenotyped_sources=np.where(is_linked, "pedigree", "none"),
        pedigree=pedigree,
    )
    return trial.replace_all_lines(all_lines)


def _identify_finding(finding: Finding) -> tuple[str, ...]:
    """Return a key that omits the statistics, which depend on the lines that were cleaned."""
    names = (str(finding.values.get(key)) for key in ("name", "line", "environment"))
    return finding.code, finding.trait, *names


def _revise_findings(trial: Trial, records: Trial) -> Iterator[Finding]:
    """Reword the findings that drop a line, a record or an environment which `records` has."""
    lines = set(records.lines)
    for finding in trial.findings:
        name = finding.values.get("name")
        if finding.code in RETAINED_CODES and (name is None or name in lines):
            yield finding._replace(code=RETAINED_CODES[finding.code])
        elif finding.code in UNFITTED_ENVIRONMENT_CODES and _has_records(records, finding):
            yield make_finding("environment_not_compared", finding.trait, name=name)
        elif not (finding.code in DROPPED_ENVIRONMENT_CODES and _is_constant(records, finding)):
            yield finding


def _has_records(trial: Trial, finding: Finding) -> bool:
    """Whether the environment of `finding` has records of its trait, or else of any trait."""
    names: Sequence[str] = [finding.trait] if finding.trait else list(trial.traits)
    is_named = np.array(trial.environments) == finding.values["name"]
    return any(trial.traits[n].observed[is_named].any() for n in names if n in trial.traits)


def _is_constant(trial: Trial, finding: Finding) -> bool:
    """Whether `trial` keeps the environment of `finding`, for the level of its trait or of any."""
    return any(
        other.code == "environment_sets_level"
        and other.values["name"] == finding.values["name"]
        and finding.trait in ("", other.trait)
        for other in trial.findings
    )
