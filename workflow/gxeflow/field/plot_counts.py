"""Accounts for every plot that was read: it is either used, or lost to exactly one cause."""

from collections import Counter
from collections.abc import Iterator
from typing import cast

import numpy as np
import pandas as pd

from gxeflow.data.phenotypes.plots import Plots
from gxeflow.field.all_lines import UNFITTED_ENVIRONMENT_CODES
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.rendering import render_cause
from gxeflow.findings.templates import DROPPED_LINE_CODES
from gxeflow.trial import Trial

COLUMNS = ["trait", "code", "cause", "plots"]
REMOVED_PLOT_CODES = ("gross_error", "record_outside_scale")


def count_plots(raw_plots: Plots, trial: Trial) -> pd.DataFrame:
    """Return each trait's plots by the finding that removed them, and last the `plots_used`.

    A trait's rows add up to the plots read. Used plots are those that a list is fitted to.
    """
    rows = []
    list_trial = trial if trial.parents else trial.all_lines or trial
    for trait in trial.traits:
        fitted = list_trial if trait in list_trial.traits else trial
        counts: Counter[tuple[str, str]] = Counter()
        for finding, count in _attribute_lost_plots(raw_plots, fitted, trait, trial.findings):
            counts[finding.code, render_cause(finding)] += count
        rows += [(trait, *key, count) for key, count in counts.items() if count]
        rows.append((trait, "plots_used", "", int(fitted.traits[trait].plots.sum())))
    return pd.DataFrame(rows, columns=COLUMNS)


def _attribute_lost_plots(
    raw_plots: Plots, fitted: Trial, trait: str, findings: tuple[Finding, ...]
) -> Iterator[tuple[Finding, int]]:
    """Yield (cause, plot count). A plot with several causes has its own, else its line's."""
    for finding in (f for f in raw_plots.findings if f.code == "summary_rows"):
        yield finding, cast(dict[str, int], finding.values)["plot_count"]
    has_value = ~np.isnan(raw_plots.values[trait])
    yield make_finding("plots_without_value"), int(np.count_nonzero(~has_value))

    findings = tuple(finding for finding in findings if finding.trait in ("", trait))
    lost_counts = _count_lost_plots(raw_plots.select_rows(has_value), fitted, trait)
    for finding in (f for f in findings if f.code in REMOVED_PLOT_CODES and f.trait):
        if lost_counts[cell := (finding.values["environment"], finding.values["line"])] > 0:
            lost_counts[cell] -= 1
            yield finding, 1
    # Later entries win, so a more specific cause replaces `line_not_genotyped`.
    findings = tuple(sorted(findings, key=lambda finding: finding.code != "line_not_genotyped"))
    by_line, by_environment = (
        {finding.values["name"]: finding for finding in findings if finding.code in codes}
        for codes in (DROPPED_LINE_CODES, UNFITTED_ENVIRONMENT_CODES)
    )
    unattributed = make_finding("plots_unattributed")
    for (environment, line), count in lost_counts.items():
        yield by_line.get(line) or by_environment.get(environment, unattributed), count


def _count_lost_plots(plots: Plots, fitted: Trial, trait: str) -> Counter[tuple[str, str]]:
    """By (environment, line), the number of `plots` that `fitted` does not have."""
    counts = Counter(
        zip(plots.environments.by_row.tolist(), plots.lines.by_row.tolist(), strict=True)
    )
    used_counts = fitted.traits[trait].plots
    rows, columns = np.nonzero(used_counts)
    for row, column, count in zip(rows, columns, used_counts[rows, columns].tolist(), strict=True):
        counts[fitted.environments[row], fitted.lines[column]] -= int(count)
    return +counts
