"""Expresses new lines that have only a pedigree as regressions on a trial's lines."""

from dataclasses import replace

import numpy as np

from gxeflow.kernels.equations import standardise_calls
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Array, Trial
from gxeflow.trial.calls import iterate_marker_blocks
from gxeflow.trial.kriging import compute_kriging, compute_mean_variance


def build_pedigree_lines(trial: Trial, panel: Panel, relationships: Array) -> Lines:
    """Return k new lines, conditioned on all lines of `trial`.

    Their pedigree `relationships` have a column per line of the trial, then for any lines that the
    fit left out, and last the diagonal. Their conditional variances are taken as independent.
    """
    lines, parentage = trial.lines, trial.parentage
    reference = parentage.compute_relationships(lines, lines) if parentage else np.eye(len(lines))
    kriging = compute_kriging(reference, relationships[:, : len(lines)])
    genotyped, pedigree_rows = slice(panel.genotyped_count), None
    variances = kriging.compute_variances(relationships[:, -1])
    if panel.pedigree is not None:
        cross = kriging.weights @ panel.pedigree[: panel.line_count, :-1]
        pedigree_rows = np.column_stack([cross, np.vecdot(cross, kriging.weights) + variances])
    # As for the trial's ungenotyped lines, the pedigree is scaled to G among the genotyped ones.
    rows = panel.core[genotyped]
    pedigree_block = reference[np.ix_(rows, rows)] + kriging.nugget * np.eye(len(rows))
    variances *= kriging.reference_variance / compute_mean_variance(pedigree_block)
    variances *= compute_mean_variance(panel.relationship[genotyped, genotyped])
    new_lines = Lines(pedigree_rows=pedigree_rows, variance_deficit=variances)
    if (calls := panel.all_calls) is None:
        return replace(new_lines, dosages=np.zeros((len(variances), 0)), regression=kriging.weights)
    weights, regression = np.hsplit(kriging.weights, [trial.genotyped_count])
    if panel.regression is not None:
        weights[:, panel.core[genotyped]] += regression @ panel.regression
    dosages = np.empty((len(variances), calls.shape[1]), np.float32)
    for block in iterate_marker_blocks(calls):
        moments = panel.moments[:, block]
        x = standardise_calls(calls[:, block], moments)
        dosages[:, block] = moments[0] + moments[1] * (weights @ x)
    return replace(new_lines, dosages=dosages, regression=regression)
