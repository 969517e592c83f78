"""Selects the cheapest direct solver, or the iterative one if all of them would be slow."""

import numpy as np

from gxeflow.config.limits import (
    MAX_DIRECT_OPERATIONS,
    MAX_SHARED_KERNEL_LINES,
    TYPICAL_ITERATION_COUNT,
)
from gxeflow.kernels.kernel import Kernel
from gxeflow.models.mixed.solvers.base import Solver
from gxeflow.models.mixed.solvers.dense import DenseSolver
from gxeflow.models.mixed.solvers.grid import GridSolver
from gxeflow.models.mixed.solvers.iterative import IterativeSolver, Purpose
from gxeflow.trial import Records

FITS_PER_BLEND = 6  # approximate, including the kernel search
DECOMPOSITION_COST = 7  # of an n × n eigendecomposition, in units of n³ operations


def choose_solver(records: Records, kernel: Kernel) -> str:
    costs = {name: sum(parts) for name, parts in _estimate_direct_costs(records, kernel).items()}
    costs["iterative"] = MAX_DIRECT_OPERATIONS
    return min(costs, key=costs.__getitem__)


def choose_solver_for_refits(records: Records, kernel: Kernel, charge_decomposition: bool) -> str:
    """Return the name of the solver for fitting several structures or kernels.

    Set `charge_decomposition` if only these fits would use the kernel's eigendecomposition.
    """
    name = choose_solver(records, kernel)
    if name == "iterative":
        return name
    fit_cost, setup_cost = _estimate_direct_costs(
        records, kernel, is_decomposition_shared=not charge_decomposition
    )[name]
    cost = fit_cost + (3 if charge_decomposition else name == "grid") * setup_cost
    return name if cost < MAX_DIRECT_OPERATIONS / FITS_PER_BLEND else "iterative"


def choose_solver_for_prediction(records: Records, kernel: Kernel, estimation_solver: str) -> str:
    """As `choose_solver`, but decompose no large kernel for one solve."""
    name = choose_solver(records, kernel)
    setup_cost = _estimate_direct_costs(records, kernel).get(name, (0, 0))[1]
    is_slow = setup_cost > DECOMPOSITION_COST * MAX_SHARED_KERNEL_LINES**3
    return estimation_solver if is_slow else name


def has_cheap_direct_solver(records: Records, kernel: Kernel) -> bool:
    """Whether one exact likelihood costs less than an iterative fit."""
    costs = _estimate_direct_costs(records, kernel).values()
    return min(map(sum, costs)) < MAX_DIRECT_OPERATIONS / 5


def _estimate_direct_costs(
    records: Records, kernel: Kernel, is_decomposition_shared: bool = True
) -> dict[str, tuple[float, float]]:
    """Return the operation counts (per fit, for setup) of each direct solver."""
    observed = records.observed
    environment_count, line_count = observed.shape
    record_count, offset_count = int(observed.sum()), int(np.count_nonzero(records.noise_offsets))

    def estimate_grid_cost(n: int, decomposed: bool) -> tuple[float, float]:
        fixed_effect_count = environment_count * (n + 1) - record_count + offset_count
        return TYPICAL_ITERATION_COUNT * fixed_effect_count**2 * (
            fixed_effect_count + 2.5 * n
        ), 0 if decomposed else DECOMPOSITION_COST * n**3

    is_decomposed = kernel.is_decomposed or (
        is_decomposition_shared and line_count <= MAX_SHARED_KERNEL_LINES
    )
    return {
        "dense": (TYPICAL_ITERATION_COUNT * record_count**3, 0),
        "grid": estimate_grid_cost(line_count, is_decomposed),
        "narrow": estimate_grid_cost(int(observed.any(axis=0).sum()), decomposed=False),
    }


def create_solver(
    records: Records, kernel: Kernel, name: str | None = None, purpose: Purpose = "prediction"
) -> Solver:
    """Create the solver `name`, by default the cheapest.

    `purpose` sets the iterative solver's precision.
    """
    name = name or choose_solver(records, kernel)
    if name == "narrow":
        return GridSolver(records, kernel, np.flatnonzero(records.observed.any(axis=0)))
    if name == "iterative":
        return IterativeSolver(records, kernel, purpose)
    return {"grid": GridSolver, "dense": DenseSolver}[name](records, kernel)
