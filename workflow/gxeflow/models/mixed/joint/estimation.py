"""Estimates A and B of a primary trait and its auxiliary traits.

The kernel and loci come from the single-trait fit. The joint structures are blended with that fit,
weighted by how well each predicts the primary trait's records. So uninformative auxiliary traits
cost little accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from gxeflow.models.interface import DetailsRow
from gxeflow.models.mixed.blend import (
    MAX_ERROR_DIRECTIONS,
    compute_stacking_weights,
    is_whole_line_prediction,
)
from gxeflow.models.mixed.estimation import BLEND_TOLERANCE, TOLERANCE_PER_PARAMETER, Estimation
from gxeflow.models.mixed.joint.columns import LINE_EFFECT_INDEX, JointColumns
from gxeflow.models.mixed.joint.correlations import compute_trait_correlations
from gxeflow.models.mixed.joint.empirical import (
    EMPIRICAL_WEIGHT,
    adjust_to_empirical_correlations,
    draw_sampling_errors,
)
from gxeflow.models.mixed.joint.sampling import Sample, draw_sample
from gxeflow.models.mixed.leave_out import HoldoutMasks, compute_holdout_errors, select_scored_lines
from gxeflow.models.mixed.likelihood import (
    compute_covariance_errors,
    condense_errors,
    fit_covariances,
)
from gxeflow.models.mixed.settings import MixedModelTask
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.dispatch import (
    choose_solver,
)
from gxeflow.models.mixed.state import AuxiliaryState, Covariances, MixedModelState
from gxeflow.trial import Array, Indices, Records

SINGLE_TRAIT = "alone"
DIRICHLET_CONCENTRATION = 0.5
MAX_COVARIANCE_ERRORS = 40
FOLD_COUNT = 5


@dataclass(frozen=True)
class _Candidate:
    solution: Solution  # of the estimation sample
    covariances: Array  # (2, M, M)
    errors: Array  # (q, 2, M, M), independent errors in `covariances`
    # Re-estimates the covariances without some lines. Set where there are too many parameters for
    # the optimism correction of `compute_holdout_errors`.
    solve_without_lines: Callable[[Indices], Solution] | None = None


def fit_joint_model(
    estimation: Estimation,
    records: Records,
    task: MixedModelTask,
    single_trait_state: MixedModelState,
) -> tuple[MixedModelState, DetailsRow]:
    """Return the joint fit's state, which extends `single_trait_state`, and its details."""
    assert task.auxiliary_traits is not None
    columns, m = JointColumns(records, task.auxiliary_traits), len(records.values)
    loci = estimation.loci and estimation.loci.pad_columns(len(columns.environment_indices))
    sample = draw_sample(columns, estimation, task.seed)
    unrelated = estimation.kernel.panel.unrelated
    structures = {"separable": columns.build_separable(estimation.genetic, unrelated)}
    if task.blended and not unrelated and (unstructured := columns.build_unstructured()):
        structures["unstructured"] = unstructured
    candidates, optima = {}, {}
    for name, structure in structures.items():
        tolerance = max(BLEND_TOLERANCE, TOLERANCE_PER_PARAMETER * len(structure.start))
        optimum, solution = fit_covariances(
            sample.solver, structure.select_columns(sample.columns), structure.start, tolerance
        )
        errors = compute_covariance_errors(structure, optimum, MAX_COVARIANCE_ERRORS)
        covariances = np.array(structure.compute_covariances(optimum.parameters))
        candidates[name], optima[name] = _Candidate(solution, covariances, errors), optimum
    separable = candidates["separable"]
    if (
        task.blended
        and not unrelated
        and columns.environment_indices.any()
        and len(structures) == 1
    ):
        candidates["empirical"] = _build_empirical_candidate(separable, columns, estimation, sample)
    candidates[SINGLE_TRAIT] = _build_single_trait_candidate(separable, estimation, columns, sample)
    blend_weights = _compute_blend_weights(columns, sample, list(candidates.values()), task)
    weights = dict(zip(candidates, blend_weights.tolist(), strict=True))
    genetic, residual = np.tensordot(
        blend_weights, [candidate.covariances for candidate in candidates.values()], 1
    )

    solver_name, scale = choose_solver(columns.records, estimation.kernel), single_trait_state.scale
    covariance_errors = None
    if solver_name != "iterative":
        covariance_errors = _combine_covariance_errors(list(candidates.values()), blend_weights)
    line_effects = single_trait_state.covariances.line_effects
    if line_effects is not None:
        line_effects = block_diag(line_effects, np.zeros((len(genetic) - m,) * 2))
        if m > 1:
            trait_covariance = structures["separable"].unpack_matrices(
                optima["separable"].parameters
            )[LINE_EFFECT_INDEX]
            column_covariance = trait_covariance[np.ix_(columns.traits, columns.traits)]
            line_effects += (1 - weights[SINGLE_TRAIT]) * (
                column_covariance
                * np.outer(*[columns.standard_deviations * ~columns.is_line_level] * 2)
                - line_effects
            )
        line_effects = line_effects / max(
            np.linalg.eigvals(np.linalg.solve(residual, line_effects)).real.max() / 0.95, 1
        )
    single_trait_covariance = single_trait_state.environment_covariance
    environment_covariance = replace(
        single_trait_covariance,
        genomic=single_trait_covariance.genomic + (genetic[:m, :m] - estimation.genetic) * scale**2,
        line_effects=None if line_effects is None else line_effects[:m, :m] * scale**2,
    )
    auxiliary = AuxiliaryState(
        task.auxiliary_traits.columns.traits,
        task.auxiliary_traits.environment_indices,
        task.auxiliary_traits.standard_deviations,
        # The blend is tuned to the primary trait. Covariances between traits are better estimated
        # without the single-trait candidate.
        joint_covariances=np.average(
            [candidate.covariances for candidate in candidates.values()][:-1],
            0,
            blend_weights[:-1] + 1e-9,
        ),
        correlations=compute_trait_correlations(
            columns, separable.covariances, separable.solution, sample, estimation
        ),
    )
    state = replace(
        single_trait_state,
        records=columns.records,
        solver_name=solver_name,
        covariances=Covariances(genetic, residual, line_effects, covariance_errors),
        environment_covariance=environment_covariance,
        is_posterior_mean=False,
        loci=loci,
        auxiliary=auxiliary,
    )
    details: DetailsRow = {
        "other_traits": len(task.auxiliary_traits.names),
        "columns": len(genetic),
    }
    details |= {f"weight_joint_{name}": weight for name, weight in weights.items()}
    return state, details | {"converged": all(optimum.converged for optimum in optima.values())}


def _build_empirical_candidate(
    joint: _Candidate, columns: JointColumns, estimation: Estimation, sample: Sample
) -> _Candidate:
    values = columns.records.values
    if estimation.loci:
        values = values - estimation.loci.pad_columns(len(values)).compute_panel_values(
            estimation.kernel.panel
        )

    def solve_without_lines(lines: Indices) -> Solution:
        training_values = np.delete(values, sample.rows[lines], 1)
        return sample.solve_model(
            adjust_to_empirical_correlations(joint.covariances, training_values)
        )

    covariances = adjust_to_empirical_correlations(joint.covariances, values)
    errors = np.vstack([joint.errors, draw_sampling_errors(covariances, values)])
    return _Candidate(joint.solution, covariances, errors, solve_without_lines)


def _build_single_trait_candidate(
    joint: _Candidate, estimation: Estimation, columns: JointColumns, sample: Sample
) -> _Candidate:
    m, errors = columns.environment_count, np.zeros(joint.errors.shape)
    single_trait_covariances = (
        estimation.genetic,
        estimation.residual + np.diag(columns.median_noise),
    )
    genetic, residual = (
        block_diag(a, b[m:, m:])
        for a, b in zip(single_trait_covariances, joint.covariances, strict=True)
    )
    errors[..., :m, :m] = joint.errors[..., :m, :m]
    covariances = np.array([genetic, residual])
    return _Candidate(sample.solve_model(covariances), covariances, errors)


def _compute_blend_weights(
    columns: JointColumns, sample: Sample, candidates: list[_Candidate], task: MixedModelTask
) -> Array:
    """Return stacking weights. A cell's ranked traits are held out together, as in a test set."""
    by_line, scored = is_whole_line_prediction(task), columns.traits == 0
    held_out = np.append(scored[: columns.environment_count], columns.auxiliary.ranked)
    rows, environments = sample.rows, columns.environment_indices[sample.columns]
    holdout_masks = HoldoutMasks(
        scored[sample.columns],
        held_out[sample.columns],
        by_line | (environments[:, None] == environments),
    )
    duplicate_groups = None if task.duplicate_indices is None else task.duplicate_indices[rows]
    records = sample.solver.records
    primary = Records(records.values[holdout_masks.scored], records.noise[holdout_masks.scored])
    lines = select_scored_lines(primary, duplicate_groups, task.seed)
    scores: list[tuple[Array, float]] = []
    for candidate in candidates:
        if candidate.solve_without_lines:  # it inherits part of the separable fit's optimism
            fold_errors = [
                compute_holdout_errors(
                    candidate.solve_without_lines(fold),
                    fold,
                    by_line,
                    sample.select_columns(candidate.errors[:0]),
                    holdout_masks,
                )[0]
                for fold in np.array_split(lines, min(FOLD_COUNT, len(lines)))
            ]
            scores.append((np.concatenate(fold_errors), (1 - EMPIRICAL_WEIGHT) * scores[0][1]))
        else:
            covariance_errors = condense_errors(
                sample.select_columns(candidate.errors), MAX_ERROR_DIRECTIONS
            )
            scores.append(
                compute_holdout_errors(
                    candidate.solution, lines, by_line, covariance_errors, holdout_masks
                )
            )
    errors, optimisms = map(np.array, zip(*scores, strict=True))
    return compute_stacking_weights(
        errors, np.full(len(candidates), DIRICHLET_CONCENTRATION), optimisms
    )


def _combine_covariance_errors(candidates: list[_Candidate], weights: Array) -> Array:
    """Return (q, 2, M, M) independent errors in A and B, within and between candidates.

    Predictions double their variance, because plug-in variances from unbiased estimates are too
    small. These estimates are shrunk towards uncorrelated traits, which enlarges the plug-in
    variances, so the errors are scaled to count once.
    """
    mean = np.tensordot(weights, [candidate.covariances for candidate in candidates], 1)
    counts = [len(candidate.errors) + 1 for candidate in candidates]
    scales = np.repeat(np.sqrt(weights / 2), counts)
    mixing = condense_errors(np.diag(scales), MAX_COVARIANCE_ERRORS)
    errors = np.zeros((len(mixing), *mean.shape))
    parts = np.split(mixing, np.cumsum(counts)[:-1], axis=1)
    for part, candidate in zip(parts, candidates, strict=True):
        errors += np.tensordot(part[:, :-1], candidate.errors, 1)
        errors += np.multiply.outer(part[:, -1], candidate.covariances - mean)
    return errors
