"""Estimates the kernel, any large loci, A and B from standardised records."""

from dataclasses import dataclass, field, replace

import numpy as np

from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES
from gxeflow.config.registry import KERNEL_SETTINGS
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.kernels.single_step import ConditionalScales
from gxeflow.models.interface import DetailsRow, DiagnosticTable
from gxeflow.models.mixed.averaging import DEPTHS, average_over_depths
from gxeflow.models.mixed.blend import Blend, build_candidate_structures
from gxeflow.models.mixed.kernel_selection import choose_kernel
from gxeflow.models.mixed.likelihood import (
    compute_parameter_errors,
    condense_errors,
    fit_covariances,
)
from gxeflow.models.mixed.line_effects import is_replicated
from gxeflow.models.mixed.loci.effects import Loci
from gxeflow.models.mixed.loci.search import find_loci
from gxeflow.models.mixed.parameterisation import Structure
from gxeflow.models.mixed.seasons.estimation import (
    build_slope_trend,
    estimate_trend,
    has_several_years,
)
from gxeflow.models.mixed.seasons.terms import SeasonStructure
from gxeflow.models.mixed.seasons.trend import Trend
from gxeflow.models.mixed.settings import MixedModelTask
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.base import Solver
from gxeflow.models.mixed.solvers.dispatch import (
    choose_solver,
    choose_solver_for_prediction,
    choose_solver_for_refits,
    create_solver,
)
from gxeflow.models.mixed.structures import build_structure
from gxeflow.reml.newton import Optimum
from gxeflow.trial import Array, Records

# Log-likelihood tolerances. Unpenalised structures report their few components to many digits.
TOLERANCE, PENALISED_TOLERANCE = 1e-6, 0.1
# Tolerances in a blend. The final step is still taken, and leaves about a tenth of the tolerance.
BLEND_TOLERANCE, TOLERANCE_PER_PARAMETER, TOLERANCE_PER_RECORD = 3, 0.05, 0.001
MAX_COVARIANCE_ERRORS = 100
MIN_RETAINED_FRACTION = 0.5  # of A, after subtracting the loci's posterior variance
MIN_LOCI_RATIO, MAX_LOCI_RATIO = 0.1, 4  # of their variance to A, for `_add_untyped_loci`


@dataclass(frozen=True)
class Estimation:
    """The fitted kernel, loci, A (`genetic`) and B (`residual`), on the standardised scale."""

    kernel: Kernel
    solver_name: str
    genetic: Array
    residual: Array
    loci: Loci | None
    details: DetailsRow  # the kernel's columns of `fits.csv`
    tables: dict[str, DiagnosticTable] = field(default_factory=dict)
    # Each structure's fit and blend weight. Both are empty for a single-environment posterior mean.
    fits: dict[str, tuple[Structure, Optimum]] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    trend: Trend | None = None
    has_several_years: bool = False

    @property
    def season_fit(self) -> tuple[SeasonStructure, Optimum] | None:
        """The fit of the structure `seasons`, if the records span several years."""
        structure, optimum = self.fits.get("seasons", (None, None))
        if isinstance(structure, SeasonStructure) and optimum and self.has_several_years:
            return structure, optimum
        return None

    def split_blend(self) -> tuple[float, Array]:
        """Return the weight of `season_fit`, and the other structures' mean (2, m, m) A and B."""
        covariances = np.array([self.genetic, self.residual])
        if not self.season_fit:
            return 0, covariances
        others = {
            name: weight + 1e-300 for name, weight in self.weights.items() if name != "seasons"
        }
        if others:
            matrices = [
                self.fits[name][0].compute_covariances(self.fits[name][1].parameters)
                for name in others
            ]
            covariances = np.average(matrices, 0, list(others.values()))
        return self.weights["seasons"], covariances

    def compute_covariance_errors(self, polygenic_fraction: float) -> Array:
        """Return (q, 2, m, m) independent errors in A and B, within and between structures.

        Predictions double their variance to correct the bias of plug-in variances. That bias does
        not apply to differences between structures, nor where A is a small `polygenic_fraction` of
        the genetic variance and the penalty inflates it. Those errors are scaled to count once.
        """
        covariances = [
            structure.compute_covariances(optimum.parameters)
            for structure, optimum in self.fits.values()
        ]
        differences = covariances - np.tensordot(list(self.weights.values()), covariances, 1)
        # The errors are condensed before they become matrices, of which there could be thousands.
        counts = [len(optimum.parameters) + 1 for _, optimum in self.fits.values()]
        weights = np.repeat(list(self.weights.values()), counts)
        mixing = condense_errors(np.diag(np.sqrt(weights / 2))[weights > 0], MAX_COVARIANCE_ERRORS)
        errors = np.zeros((len(mixing), *differences.shape[1:]))
        parts = np.split(mixing, np.cumsum(counts)[:-1], axis=1)
        for part, (structure, optimum), difference in zip(
            parts, self.fits.values(), differences, strict=True
        ):
            if part.any():
                coefficients = part[:, :-1] @ compute_parameter_errors(structure, optimum)
                coefficients *= np.sqrt(1 + polygenic_fraction)
                errors += structure.compute_jacobian(optimum.parameters).combine(coefficients)
                errors += np.multiply.outer(part[:, -1], difference)
        return errors


def estimate_model(records: Records, panel: Panel, task: MixedModelTask) -> Estimation:
    """Estimate the model under `task.structure`, or as a blend if that is "auto"."""
    is_single_environment = task.blended and can_average(records)
    estimate = _estimate_single_environment if is_single_environment else _estimate_structures
    estimation = estimate(records, panel, task)
    if estimation.loci is None:
        return estimation
    # The loci's posterior variance inflates A; subtract it. Further rounds of the search would also
    # remove it, but converge slowly.
    loci_posterior_variance = np.trace(
        replace(estimation.loci, effects=0 * estimation.loci.effects).compute_covariance(panel)
    )
    retained_fraction = max(
        1 - loci_posterior_variance / max(np.trace(estimation.genetic), 1e-12),
        MIN_RETAINED_FRACTION,
    )
    return replace(estimation, genetic=retained_fraction * estimation.genetic)


def _estimate_structures(records: Records, panel: Panel, task: MixedModelTask) -> Estimation:
    """Choose the kernel and loci under the first structure, then fit and blend all structures."""
    if task.structure == "auto":
        structures = build_candidate_structures(records, task)
    else:
        structures = {task.structure: build_structure(task.structure, records, task)}
    first_name = next(iter(structures))
    kernel, choice = choose_kernel(records, panel, replace(task, structure=first_name))
    estimation_solver_name = choose_solver(records, kernel)
    tolerance = PENALISED_TOLERANCE if structures[first_name].is_penalised else TOLERANCE
    if len(structures) > 1:
        estimation_solver_name = choose_solver_for_refits(records, kernel, False)
    solver_name = choose_solver_for_prediction(records, kernel, estimation_solver_name)
    solver = create_solver(records, kernel, estimation_solver_name, "estimation")
    solver = solver.add_trend(build_slope_trend(records, task))
    blend = Blend(records, task, len(structures))
    blend_tolerance = max(BLEND_TOLERANCE, TOLERANCE_PER_RECORD * records.observed.sum())
    initial_covariances = choice.covariances
    fits = {}
    loci = trend = None
    for name, structure in structures.items():
        start = (
            structure.start
            if initial_covariances is None
            else structure.match_parameters(*initial_covariances)
        )
        if name == first_name and choice.start is not None:
            start = choice.start
        elif name == first_name and choice.components and structure.names:
            defaults = zip(structure.names, structure.start, strict=True)
            start = np.array([choice.components.get(*default) for default in defaults])
        if len(structures) > 1:
            tolerance = max(blend_tolerance, TOLERANCE_PER_PARAMETER * len(start))
        optimum, solution = fit_covariances(solver, structure, start, tolerance)
        if name == first_name and task.loci:
            optimum, solution, loci = _refit_with_loci(
                solver, structure, optimum, solution, tolerance
            )
            solver = solution.solver
            if inflated_kernel := _add_untyped_loci(kernel, loci, solution.genetic):
                kernel, slope_trend = inflated_kernel, solver.trend
                solver = create_solver(records, kernel, estimation_solver_name, "estimation")
                solver = solver.add_trend(slope_trend).condition_on_loci(loci)
                optimum, solution = fit_covariances(solver, structure, optimum, tolerance)
        if isinstance(structure, SeasonStructure):
            trend = estimate_trend(solution, structure, optimum, task)
        fits[name] = structure, optimum
        blend.add_fit(structure, optimum, solution)
        if name in (first_name, "unstructured"):
            initial_covariances = structure.compute_unfloored_covariances(optimum.parameters)
    weights = blend.compute_weights(solver)
    covariances = [
        structure.compute_covariances(optimum.parameters) for structure, optimum in fits.values()
    ]
    genetic, residual = np.tensordot(weights, covariances, 1)
    weights_by_name = dict(zip(fits, weights.tolist(), strict=True))
    model_fields = kernel, solver_name, genetic, residual, loci
    return Estimation(
        *model_fields,
        choice.details,
        choice.tables,
        fits,
        weights_by_name,
        trend,
        has_several_years(records, task),
    )


def _refit_with_loci(
    solver: Solver, structure: Structure, optimum: Optimum, solution: Solution, tolerance: float
) -> tuple[Optimum, Solution, Loci | None]:
    """Alternate between the search for large loci and REML, starting from `optimum`."""

    def refit_covariances(loci: Loci | None) -> Solution:
        nonlocal optimum, solution
        optimum, solution = fit_covariances(
            solver.condition_on_loci(loci), structure, optimum, tolerance
        )
        return solution

    # The search takes its contrasts between environments from the records. Among many thin trials
    # those are mostly noise, or factors that the structure lacks, which it would then fit as loci.
    min_ratio = 2 if isinstance(structure, SeasonStructure) else 1
    is_thin = np.median(solver.records.observed.sum(axis=1)) < min_ratio * len(
        solver.records.values
    )
    loci = find_loci(solution, refit_covariances, bool(is_thin))
    return optimum, solution, loci


def _add_untyped_loci(kernel: Kernel, loci: Loci | None, genetic: Array) -> Kernel | None:
    """Return `kernel` with C inflated by the variance of `loci`; None if that changes little.

    An ungenotyped line's calls at the loci are unknown, and A (`genetic`) excludes their variance.
    """
    panel = kernel.panel
    if loci is None or panel.conditional is None:
        return None
    genotyped_lines = Lines(rows=np.arange(panel.genotyped_count))
    values = loci.truncate_errors(0).compute_values(panel, genotyped_lines)[0]
    ratio = min(values.var(axis=1).sum() / max(np.trace(genetic), 1e-12), MAX_LOCI_RATIO)
    if ratio < MIN_LOCI_RATIO:
        return None
    pedigree, independent, sd_decline = panel.conditional_scales
    scales = ConditionalScales(
        pedigree * float(1 + ratio), independent * float(1 + ratio), sd_decline
    )
    return replace(kernel, panel=panel.rescale_conditional(scales))


def can_average(records: Records) -> bool:
    """Whether to use a posterior mean: one unreplicated environment, with few enough lines.

    More lines, or replicates, determine the heritability well enough for REML.
    """
    is_single_environment = (
        len(records.values) == 1 and records.values.shape[1] <= MAX_SHARED_KERNEL_LINES
    )
    return is_single_environment and not is_replicated(records)


def _estimate_single_environment(
    records: Records, panel: Panel, task: MixedModelTask
) -> Estimation:
    name, parameter = task.settings.kernel, task.settings.kernel_parameter
    # Fix the depth, so that `choose_kernel` optimises only the pedigree weight.
    settings = task.settings
    if parameter == "auto":
        settings = settings.replace_kernel_parameter(DEPTHS[name][1])
    kernel, choice = choose_kernel(records, panel, task.replace_settings(settings))
    estimation = without_loci = estimate_posterior_mean(records, kernel, parameter == "auto", None)

    def solve_with_loci(loci: Loci | None) -> Solution:
        nonlocal estimation
        estimation = (
            estimate_posterior_mean(records, kernel, parameter == "auto", loci)
            if loci
            else without_loci
        )
        solver = create_solver(
            records, estimation.kernel, None if estimation.kernel.is_decomposed else "dense"
        )
        return Solution(solver.condition_on_loci(loci), estimation.genetic, estimation.residual)

    loci = find_loci(solve_with_loci(None), solve_with_loci) if task.loci else None
    if inflated_kernel := _add_untyped_loci(kernel, loci, estimation.genetic):
        estimation = estimate_posterior_mean(records, inflated_kernel, parameter == "auto", loci)
    return replace(estimation, loci=loci, details=choice.details | estimation.details)


def estimate_posterior_mean(
    records: Records, kernel: Kernel, is_depth_free: bool, loci: Loci | None
) -> Estimation:
    """Return one environment's posterior mean, also over kernel depths if `is_depth_free`."""
    kernel, genetic, residual = average_over_depths(records, kernel, is_depth_free, loci)
    details: DetailsRow = {KERNEL_SETTINGS[kernel.name]: kernel.parameter} if is_depth_free else {}
    return Estimation(kernel, choose_solver(records, kernel), genetic, residual, loci, details)
