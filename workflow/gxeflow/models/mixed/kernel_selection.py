"""Selects the kernel's settings by training likelihood, one after the other.

They are the independent lines' variance, the layers or bandwidth, and the pedigree weight.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES
from gxeflow.config.registry import KERNEL_SETTINGS
from gxeflow.kernels.equations import PARAMETER_GRIDS
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.kernels.single_step import ConditionalScales
from gxeflow.models.interface import DetailsRow, DiagnosticTable
from gxeflow.models.mixed.likelihood import fit_covariances
from gxeflow.models.mixed.peak_search import find_peak
from gxeflow.models.mixed.seasons.estimation import build_slope_trend, estimate_model_decline
from gxeflow.models.mixed.settings import MixedModelTask
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.dispatch import (
    choose_solver_for_refits,
    create_solver,
    has_cheap_direct_solver,
)
from gxeflow.models.mixed.structures import FACTOR_STRUCTURES, build_structure
from gxeflow.reml.newton import Optimum
from gxeflow.trial import Array, Indices, Records

INITIAL_VALUES = {"gk": 1, "ak": 3, "pedigree": 0.2}
PEDIGREE_WEIGHTS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1)
# Variances of lines with neither markers nor pedigree, relative to G's. The prior is log-normal.
INDEPENDENT_VARIANCES, INDEPENDENT_LOG_VARIANCE_SD = (0.25, 0.5, 1, 2, 4, 8), 0.5
MIN_INDEPENDENT_LINES = 20  # with fewer, that variance is 1
# Log-likelihood tolerance. Adding the last Newton step's predicted gain leaves a far smaller error.
TOLERANCE = 0.1
BLEND_TOLERANCES = 1, 3  # for the first kernel, and for warm-started neighbours
# A blend's line effect is confounded with depth, so the prior on l layers is (1 + l)^−exponent.
DEPTH_PRIOR_EXPONENT = 2
# A subsample with fewer records per parameter is searched under the `gxe` structure.
MIN_RECORDS_PER_PARAMETER = 20
# A long programme is searched on its last years, which have at least this many years and records.
MIN_SEARCH_YEARS, MIN_SEARCH_RECORDS = 3, 4000
# A factor structure's parameters grow with the environments, so it is searched on the largest ones.
MAX_SEARCH_ENVIRONMENTS = 50


class KernelChoice(NamedTuple):
    details: DetailsRow
    tables: dict[str, DiagnosticTable]
    start: Array | None  # the structure's parameters at the chosen kernel, after a full search
    # A and B, after a search on a subsample of lines
    covariances: tuple[Array, Array] | None
    components: dict[str, float]  # by name, after a search on the last years


def choose_kernel(
    records: Records, panel: Panel, task: MixedModelTask
) -> tuple[Kernel, KernelChoice]:
    """Return the kernel of `task.settings`, after optimising each setting that is "auto"."""
    panel = _choose_independent_variance(records, panel, task)
    name, parameter = task.settings.kernel, task.settings.kernel_parameter
    has_pedigree = panel.pedigree is not None and "pedigree" in task.inputs
    pedigree_weight = task.settings.pedigree_weight if has_pedigree else 0
    setting, search = KERNEL_SETTINGS.get(name, ""), None
    tables: dict[str, DiagnosticTable] = {}
    if parameter == "auto" or pedigree_weight == "auto":
        search = _KernelSearch(records, panel, task)
        if parameter == "auto":
            base_kernel = Kernel(
                search.panel, name, pedigree=0 if pedigree_weight == "auto" else pedigree_weight
            )
            # Even one layer makes a quarter of a line's variance line-specific, unlike an additive
            # trait. So a blend may choose zero layers, which is the linear kernel.
            allows_linear = name == "ak" and task.blended
            grid = (0, *PARAMETER_GRIDS[name]) if allows_linear else PARAMETER_GRIDS[name]
            log_prior = {
                layers: -DEPTH_PRIOR_EXPONENT * allows_linear * np.log1p(layers) for layers in grid
            }
            initial_value = INITIAL_VALUES[name] - allows_linear
            profile = search.profile_likelihood(
                lambda value: replace(base_kernel, parameter=value),
                grid,
                initial_value,
                task.with_diagnostics,
                log_prior,
            )
            parameter = max(profile, key=lambda value: profile[value] + log_prior[value])
            if task.with_diagnostics:
                log_likelihood_differences = np.array(list(profile.values())) - profile[parameter]
                tables["likelihood"] = {
                    "setting": setting,
                    "value": list(profile),
                    "from_best": log_likelihood_differences,
                }
        if pedigree_weight == "auto":
            base_kernel = Kernel(search.panel, name, parameter)
            profile = search.profile_likelihood(
                lambda value: replace(base_kernel, pedigree=value),
                PEDIGREE_WEIGHTS,
                INITIAL_VALUES["pedigree"],
            )
            pedigree_weight = max(profile, key=profile.__getitem__)
    elif records.observed.any(axis=0).sum() > 2 * MAX_SHARED_KERNEL_LINES and task.blended:
        # A fit to a subsample of lines gives cheap starting values.
        search = _KernelSearch(records, panel, task)
        search.profile_likelihood(
            lambda value: Kernel(search.panel, name, value, pedigree_weight), [parameter], parameter
        )
    start, covariances, estimates = None, None, {}
    if search and not search.has_all_environments:
        estimates = dict(zip(search.structure.names, search.start.tolist(), strict=False))
    elif search and search.panel is panel:
        start = search.start
    elif search:
        covariances = search.structure.compute_unfloored_covariances(search.start)
    details: DetailsRow = {setting: parameter} if setting else {}
    if has_pedigree:
        details["pedigree_weight"] = pedigree_weight
    if panel.conditional and panel.conditional.is_independent.any():
        details["independent_variance"] = panel.conditional_scales.independent
    return Kernel(panel, name, parameter, pedigree_weight), KernelChoice(
        details, tables, start, covariances, estimates
    )


def _choose_independent_variance(records: Records, panel: Panel, task: MixedModelTask) -> Panel:
    """Return `panel` with the likeliest of `INDEPENDENT_VARIANCES`, under the linear kernel."""
    if panel.conditional is None:
        return panel
    is_tested = records.observed[:, panel.genotyped_count :].any(axis=0)
    if (is_tested & panel.conditional.is_independent).sum() < MIN_INDEPENDENT_LINES:
        return panel
    search = _KernelSearch(records, panel, task)
    scales = ConditionalScales(sd_decline=estimate_model_decline(records, task))
    log_prior = {
        value: -((np.log(value) / INDEPENDENT_LOG_VARIANCE_SD) ** 2) / 2
        for value in INDEPENDENT_VARIANCES
    }
    profile = search.profile_likelihood(
        lambda value: Kernel(
            search.panel.rescale_conditional(scales._replace(independent=value)), "gblup"
        ),
        INDEPENDENT_VARIANCES,
        1,
        log_prior=log_prior,
    )
    variance = max(profile, key=lambda value: profile[value] + log_prior[value])
    return panel.rescale_conditional(scales._replace(independent=float(variance)))


class _KernelSearch:
    """Profiles the likelihood over a kernel parameter, on a subsample if the trial is large."""

    def __init__(self, records: Records, panel: Panel, task: MixedModelTask) -> None:
        self.is_expensive = self.is_subsampled = records.values.shape[1] > MAX_SHARED_KERNEL_LINES
        self.blended = task.blended
        self.records, self.panel, rows = records, panel, None
        self.has_all_environments = (recent := _select_recent_years(records, task)) is None
        if recent is not None and task.environment_table:
            records = Records(records.values[recent], records.noise[recent])
            task = replace(task, environment_table=task.environment_table.select_rows(recent))
            self.is_expensive = self.is_subsampled = True
        elif (
            task.blended
            and task.structure in FACTOR_STRUCTURES
            and len(records.values) > MAX_SEARCH_ENVIRONMENTS
        ):
            largest = np.argsort(-records.observed.sum(axis=1), kind="stable")[
                :MAX_SEARCH_ENVIRONMENTS
            ]
            self.records = records = Records(records.values[largest], records.noise[largest])
            self.has_all_environments = False
        if self.is_subsampled:
            rows = _subsample_lines(records, task.seed)
            self.records, self.panel = records.select_lines(rows), panel.get_subset(rows)
        self.trend = build_slope_trend(self.records, task, rows)
        self.structure = build_structure(task.structure, self.records, task)
        parameter_count = len(self.structure.start)
        if (
            self.is_subsampled
            and self.blended
            and self.records.observed.sum() < MIN_RECORDS_PER_PARAMETER * parameter_count
        ):
            self.structure = build_structure("gxe", self.records, task)
        self.start = self.structure.start

    def profile_likelihood(
        self,
        build_kernel: Callable[[float], Kernel],
        grid: Sequence[float],
        initial_value: float,
        full_grid: bool = False,
        log_prior: dict[float, float] | None = None,
    ) -> dict[float, float]:
        """Return the maximised log-likelihood at each value of `grid` that the peak search visits.

        The search starts at `initial_value` and maximises the log-likelihood plus any `log_prior`.
        With `full_grid`, the remaining values are evaluated too, unless fits are expensive.
        """
        optima: dict[int, Optimum] = {}
        log_priors = [log_prior[value] if log_prior else 0 for value in grid]

        def compute_log_posterior(index: int) -> float:
            return optima[index].log_likelihood + log_priors[index]

        def evaluate_index(index: int) -> float:
            start, kernel = self.start, build_kernel(grid[index])
            if optima:
                start = optima[min(optima, key=lambda other: abs(other - index))].parameters
            solver_name = (
                choose_solver_for_refits(self.records, kernel, self.is_subsampled)
                if self.blended
                else None
            )
            solver = create_solver(self.records, kernel, solver_name, "search")
            tolerance = BLEND_TOLERANCES[bool(optima)] if self.blended else TOLERANCE
            solver = solver.add_trend(self.trend)
            # A value that is far behind the best needs no precise likelihood.
            threshold = -np.inf
            if optima and (self.blended or not solver.is_exact):
                threshold = max(map(compute_log_posterior, optima)) - log_priors[index]
            optima[index] = fit_covariances(solver, self.structure, start, tolerance, threshold)[0]
            if not (solver.is_exact or self.is_subsampled) and has_cheap_direct_solver(
                self.records, kernel
            ):
                # Depths differ by less than the probes' noise, and one exact evaluation is cheap.
                covariances = self.structure.compute_covariances(optima[index].parameters)
                log_likelihood = Solution(
                    create_solver(self.records, kernel).add_trend(self.trend), *covariances
                ).log_likelihood
                optima[index] = replace(optima[index], log_likelihood=log_likelihood)
            elif not solver.is_exact:
                self.is_expensive = True
                self.panel.evict_kernel(kernel.key)
            return compute_log_posterior(index)

        self.start = optima[
            peak := find_peak(evaluate_index, len(grid), grid.index(initial_value))
        ].parameters
        for index in sorted(set(range(len(grid))) - set(optima), key=lambda i: abs(i - peak)):
            if full_grid and not self.is_expensive and not self.structure.is_penalised:
                evaluate_index(index)
        return {grid[index]: optima[index].log_likelihood for index in sorted(optima)}


def _select_recent_years(records: Records, task: MixedModelTask) -> Indices | None:
    """Return the environments of the last years that suffice for a search; None if all do."""
    if task.structure != "seasons" or task.environment_table is None:
        return None
    years, counts = (
        task.environment_table.years[: len(records.values)],
        records.observed.sum(axis=1),
    )
    for year in np.unique(years[~np.isnan(years)])[-MIN_SEARCH_YEARS::-1]:
        if (record_count := counts[years >= year].sum()) >= MIN_SEARCH_RECORDS:
            return np.flatnonzero(years >= year) if record_count < 0.6 * counts.sum() else None
    return None


def _subsample_lines(records: Records, seed: int) -> Indices:
    """Select `MAX_SHARED_KERNEL_LINES` lines, so that only the chosen kernel is built in full."""
    observed = records.observed
    rows = np.sort(
        np.random.default_rng(0).permutation(observed.shape[1])[:MAX_SHARED_KERNEL_LINES]
    )
    # If most lines have records, all fits use the same subsample and share its decompositions.
    if observed.any(axis=0).mean() < 0.6 or not observed[:, rows].any(axis=1).all():
        shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(observed.any(axis=0)))
        # Each environment keeps a record, without which its mean has no estimate.
        required_rows = shuffled[observed[:, shuffled].argmax(axis=1)]
        rows = np.union1d(shuffled[: MAX_SHARED_KERNEL_LINES - len(required_rows)], required_rows)
    return rows
