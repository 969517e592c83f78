"""The relationships, G or H, of lines outside a panel: with its lines, and with each other."""

from typing import cast

import numpy as np

from gxeflow.kernels import equations
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Array
from gxeflow.trial.calls import CodedCalls
from gxeflow.trial.hybrids import CrossCalls


def compute_relationship_rows(panel: Panel, lines: Lines) -> tuple[Array, Array]:
    """Return G or H between k new `lines` and the panel's, (k, n), and their diagonal."""
    if panel.dosages is None:
        cross, diagonal = np.zeros((len(lines), panel.line_count)), np.zeros(len(lines))
    else:
        cross, diagonal = _compute_marker_relationships(panel, cast(CodedCalls, lines.dosages))
        if (trial_scales := panel.imputation_scales) is not None:
            scales = lines.get_imputation_scales()
            equations.attenuate_relationships(cross, scales, trial_scales[panel.genotyped_rows])
            diagonal *= np.vecdot(scales, scales)
        if panel.regression is not None:
            cross = np.hstack([cross, cross @ panel.regression.T])
    if lines.regression is not None:
        nonmarker_rows = lines.regression @ panel.nonmarker_relationship
        cross[:, panel.line_count - nonmarker_rows.shape[1] :] += nonmarker_rows
        diagonal += np.vecdot(nonmarker_rows, lines.regression)
    if lines.variance_deficit is not None:
        scale = 1 if lines.regression is None else panel.conditional_scales.pedigree
        diagonal += scale * lines.variance_deficit
    if (parents := panel.hybrid_parents) and isinstance(lines.dosages, CrossCalls):
        pairs = lines.dosages.pairs
        cross += parents.compute_nonmarker_relationships(pairs, parents.pairs[panel.core])
        diagonal += parents.compute_nonmarker_diagonal(pairs)
    return cross, diagonal


def compute_new_submatrix(panel: Panel, lines: Lines) -> Array:
    """Return the (k, k) relationships among new `lines`, without their `variance_deficit`."""
    matrix = np.zeros((len(lines),) * 2)
    if panel.dosages is not None:
        x = panel.standardise_dosages(lines)
        matrix = x @ x.T / x.shape[1]
        if panel.imputation_scales is not None:
            equations.attenuate_submatrix(matrix, lines.get_imputation_scales())
    if lines.regression is not None:
        matrix += lines.regression @ panel.nonmarker_relationship @ lines.regression.T
    if (parents := panel.hybrid_parents) and isinstance(lines.dosages, CrossCalls):
        matrix += parents.compute_nonmarker_relationships(*[lines.dosages.pairs] * 2)
    return matrix


def _compute_marker_relationships(panel: Panel, calls: CodedCalls) -> tuple[Array, Array]:
    """Return G between the k lines of `calls` and the genotyped, (k, g), and their diagonal."""
    if not isinstance(calls, CrossCalls):
        return equations.compute_new_relationship(calls, panel.calls, panel.moments)
    if panel.parent_relationships is None or panel.parent_relationships[0] is not calls.parents:
        rows = (
            equations.compute_new_relationship(calls.parents, other, panel.moments)[0]
            for other in (panel.calls, calls.parents)
        )
        panel.parent_relationships = calls.parents, next(rows), next(rows)
    (_, cross, parent_matrix), (first, second) = panel.parent_relationships, calls.pairs.T
    diagonal = (
        parent_matrix[first, first]
        + parent_matrix[second, second]
        + 2 * parent_matrix[first, second]
    ) / 4
    return (cross[first] + cross[second]) / 2, diagonal
