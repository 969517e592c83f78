"""Chooses the crosses of highest merit, under limits on mean kinship and uses per parent."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gxeflow.errors import GxeflowError
from gxeflow.trial import Array, Indices

# Above MAX_PAIRS, only pairs that rank high under one of KINSHIP_PENALTIES enter the solver.
MAX_PAIRS, SHORTLIST_PAIRS_PER_CROSS = 3000, 15
FRONTIER_PLAN_COUNT = 7
KINSHIP_PENALTIES = (0, 0.125, 0.25, 0.5, 1, 2, 4, 8, 1e6)
TIMEOUT_SECONDS = 20  # for each plan
TIMEOUT_STATUS = 1  # of `scipy.optimize.milp`
INITIAL_PAIRS_PER_CROSS, COST_TOLERANCE = 5, 1e-7


class PlanTimeoutError(GxeflowError):
    """The solver reached `TIMEOUT_SECONDS` without a feasible plan."""


class Plan(NamedTuple):
    rows: Indices  # of the chosen pairs
    gap: float  # the most by which its mean objective misses the optimum; 0 unless it timed out


@dataclass(frozen=True, eq=False)
class Planner:
    """An integer programme over k `pairs` of parents, each with a `merit` and a `kinship`."""

    pairs: Indices  # (k, 2)
    merit: Array
    kinship: Array
    cross_count: int
    max_uses: int  # per parent

    @cached_property
    def shortlist(self) -> Indices:
        """The rows of `pairs` that are searched."""
        if len(self.pairs) <= MAX_PAIRS:
            return np.arange(len(self.pairs))
        penalty_scale, shortlists = self.merit.std() / (self.kinship.std() or 1), []
        for penalty in KINSHIP_PENALTIES:
            order = np.argsort(penalty * penalty_scale * self.kinship - self.merit, kind="stable")
            # Cap the pairs per parent, or a few good parents would fill the shortlist.
            parent_indices = self.pairs[order].ravel()
            by_parent = np.argsort(parent_indices, kind="stable")
            occurrences = np.empty(len(parent_indices), np.intp)
            occurrences[by_parent] = np.arange(len(parent_indices)) - np.searchsorted(
                parent_indices[by_parent], parent_indices[by_parent]
            )
            occurrences = occurrences.reshape(-1, 2).max(axis=1)
            shortlists.append(
                order[occurrences < 2 * self.cross_count][
                    : SHORTLIST_PAIRS_PER_CROSS * self.cross_count
                ]
            )
        return np.unique(np.concatenate([*shortlists, self._find_feasible_plan()]))

    def _find_feasible_plan(self) -> Indices:
        """A greedy plan within `max_uses`, so that the shortlist contains a feasible one."""
        use_counts = np.zeros(self.pairs.max() + 1, np.intp)
        chosen: list[int] = []
        for row in np.argsort(-self.merit, kind="stable"):
            if len(chosen) == self.cross_count:
                break
            if (use_counts[self.pairs[row]] < self.max_uses).all():
                use_counts[self.pairs[row]] += 1
                chosen.append(row)
        return np.array(chosen, np.intp)

    def maximise_merit(self, max_kinship: float = np.inf) -> Plan | None:
        """The best plan with a mean kinship up to `max_kinship`; None if infeasible."""
        return self._solve_plan(-self.merit, max_kinship)

    def minimise_kinship(self) -> Plan | None:
        return self._solve_plan(self.kinship, np.inf)

    def compute_frontier(self, chosen: Plan) -> list[Plan]:
        """`chosen` and the best plans at evenly spaced kinship limits, by increasing kinship."""
        plans: list[Plan | None] = []
        with suppress(PlanTimeoutError):  # the frontier then ends early
            extremes = filter(None, (self.minimise_kinship(), self.maximise_merit()))
            lowest, highest = (self.kinship[plan.rows].mean() for plan in extremes)
            for limit in np.linspace(lowest, highest, FRONTIER_PLAN_COUNT):
                plans.append(self.maximise_merit(limit))
        unique_plans = {tuple(plan.rows): plan for plan in (*plans, chosen) if plan}
        return sorted(unique_plans.values(), key=lambda plan: self.kinship[plan.rows].mean())

    def _solve_plan(self, costs: Array, max_kinship: float) -> Plan | None:
        from scipy import sparse  # slow to import

        rows = self.shortlist
        coordinates = self.pairs[rows].ravel(), np.repeat(np.arange(len(rows)), 2)
        matrix = sparse.csc_array((np.ones(2 * len(rows)), coordinates))
        limits = np.full(matrix.shape[0], float(self.max_uses))
        if np.isfinite(max_kinship):
            matrix = sparse.vstack([matrix, self.kinship[None, rows]], "csc")
            limits = np.append(limits, max_kinship * self.cross_count + 1e-9)
        scale = costs[rows].std() or 1
        scaled_costs = (costs[rows] - costs[rows].min()) / scale
        plan = _choose_columns(scaled_costs, matrix, limits, self.cross_count)
        return plan and Plan(rows[plan.rows], float(plan.gap * scale / self.cross_count))


def _choose_columns(costs: Array, matrix: Any, limits: Array, count: int) -> Plan | None:
    """Minimise `costs` @ x over binary x with `count` ones and `matrix` @ x ≤ `limits`.

    To change a variable from its value in the linear relaxation adds at least its reduced cost. So
    only those whose reduced cost is below a known plan's excess over the relaxation are searched.
    """
    from scipy.optimize import Bounds, LinearConstraint, linprog, milp  # slow to import

    deadline, ones = time.monotonic() + TIMEOUT_SECONDS, np.ones((1, len(costs)))
    relaxation = linprog(costs, matrix, limits, ones, [count], (0, 1), options={"presolve": False})
    if not relaxation.success:
        return None
    if np.allclose(relaxation.x, relaxation.x.round(), rtol=0, atol=1e-9):
        return Plan(np.flatnonzero(relaxation.x > 0.5), 0)
    reduced_costs = relaxation.lower.marginals + relaxation.upper.marginals
    threshold = max(np.sort(reduced_costs)[: INITIAL_PAIRS_PER_CROSS * count][-1], 0)
    best_columns, best_cost = None, np.inf
    while True:
        columns = np.flatnonzero(reduced_costs <= threshold + COST_TOLERANCE)
        solution = milp(
            costs[columns],
            constraints=[
                LinearConstraint(matrix[:, columns], ub=limits),
                LinearConstraint(ones[:, columns], count, count),
            ],
            integrality=1,
            bounds=Bounds(reduced_costs[columns] < -threshold - COST_TOLERANCE, 1),
            options={"mip_rel_gap": 1e-9, "time_limit": max(deadline - time.monotonic(), 0)},
        )
        if solution.x is not None and solution.fun < best_cost:
            best_columns, best_cost = columns[solution.x > 0.5], solution.fun
        excess = best_cost - relaxation.fun
        if solution.status == TIMEOUT_STATUS:
            if best_columns is None:
                raise PlanTimeoutError(
                    f"no plan of {count} crosses was found within {TIMEOUT_SECONDS} s. Lower "
                    "`count`, or raise `max_kinship` or `max_uses`."
                )
            return Plan(best_columns, max(excess, 0))
        if excess <= threshold:
            return None if best_columns is None else Plan(best_columns, 0)
        threshold = excess
