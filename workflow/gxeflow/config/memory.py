"""Estimates the memory that a trial's kernel models need, and reads the machine's limit."""

from pathlib import Path
from typing import NamedTuple

from gxeflow.config.limits import (
    MAX_DIRECT_EQUATION_COUNT,
    MAX_FACTOR_ENVIRONMENTS,
    MAX_JOINT_COLUMNS,
    MAX_JOINT_TRAITS,
    MAX_SHARED_KERNEL_LINES,
)
from gxeflow.errors import GxeflowError

INTERPRETER_BYTES = 170e6  # bytes used by Python and its libraries
MAX_TREND_REGRESSORS = 16  # approximate, since old cohorts share one
TRAINING_FRACTION = 0.85  # of the records: between a list's fit and one of five folds
PRECONDITIONER_ORDER = 1500  # approximate, of the iterative solver's normal matrix


class TrialSize(NamedTuple):
    """The dimensions of a trial, from which memory and run time are estimated."""

    lines: int = 0  # in the kernels
    environments: int = 0
    markers: int = 0
    records: int = 0  # the maximum over traits
    calls: int = 0  # bytes of the genotype calls
    genotyped: int = 0  # lines to rank, including those outside the kernels
    doubles: bool = False  # whether kernels are in double precision even if large
    ungenotyped: int = 0  # of `lines`
    years: int = 0
    traits: int = 1  # ranked ones
    secondary_columns: int = 0  # of `environments`, which counts every column of a fit

    def join_traits(self, structure: str) -> TrialSize:
        """Return the size of a fit with `joint`, or raise `GxeflowError` if it is past a limit."""
        if self.traits == 1:
            return self
        environment_count = self.environments - self.secondary_columns
        column_count = self.traits * environment_count + self.secondary_columns
        is_single = structure == "single"
        if self.traits > MAX_JOINT_TRAITS or (column_count > MAX_JOINT_COLUMNS and not is_single):
            raise GxeflowError(
                f"`joint` takes at most {MAX_JOINT_TRAITS} traits and {MAX_JOINT_COLUMNS:,} "
                f"columns, one for each trait in each environment; this data set has "
                f"{self.traits:,} traits and {column_count:,} columns. Name fewer `traits`, or "
                "set `joint: false`."
            )
        if is_single:
            return self
        records = self.records * column_count // max(self.environments, 1)
        return self._replace(
            environments=column_count,
            records=records,
            traits=1,
            secondary_columns=column_count - environment_count,
        )

    @property
    def kernel_bytes(self) -> float:
        return (8 if self.doubles or self.lines <= MAX_SHARED_KERNEL_LINES else 4) * self.lines**2

    @property
    def equations(self) -> float:
        """The order of the largest linear system that a fit may solve directly."""
        return min(self._count_equations(self.records, 0.7), MAX_DIRECT_EQUATION_COUNT)

    def _count_equations(self, dense_count: float, training_fraction: float) -> float:
        missing_cell_count = self.environments * self.lines - training_fraction * self.records
        return min(dense_count, max(missing_cell_count, self.lines))

    @property
    def solver_bytes(self) -> float:
        """The largest factorised matrix with its work arrays, and each line's blocks."""
        order = min(
            self._count_equations(self.records, TRAINING_FRACTION), MAX_DIRECT_EQUATION_COUNT
        )
        smallest_order = self._count_equations(TRAINING_FRACTION * self.records, TRAINING_FRACTION)
        if smallest_order > MAX_DIRECT_EQUATION_COUNT:
            order = PRECONDITIONER_ORDER
        return 20 * order**2 + 30 * self.records**2 / max(self.lines, 1)

    @property
    def blend_bytes(self) -> float:
        """The (m, m) matrices of `auto`: estimation errors, and a block for each scored line."""
        if self.environments > MAX_FACTOR_ENVIRONMENTS and not self.secondary_columns:
            return 500 * self.environments**2  # few parameters, and no holdout
        scored_line_count = self.lines * min(1, 4000 / max(self.records, 1))
        return (3000 + 24 * scored_line_count) * min(
            self.environments, MAX_FACTOR_ENVIRONMENTS
        ) ** 2

    @property
    def fit_bytes(self) -> float:
        """The peak memory of a kernel model's fit and ranking, for n lines and m environments."""
        n, m = self.lines, self.environments
        if n <= MAX_SHARED_KERNEL_LINES:
            all_kernel_bytes = 30 * self.kernel_bytes  # a search caches every kernel it evaluates
        else:
            # G, K and the linear kernel; then either eigenvectors or iterative work arrays.
            all_kernel_bytes = (5 if self.doubles else 3) * self.kernel_bytes + 20 * min(
                n, 4600
            ) ** 2
            all_kernel_bytes += 20_000 * n + 100 * MAX_SHARED_KERNEL_LINES**2  # and the search's
        if self.ungenotyped:  # R, C and a rescaled H
            all_kernel_bytes += 8 * n * self.ungenotyped + self.kernel_bytes
        cell_bytes = 300 * m * n + 100 * m * self.genotyped
        if self.years > 1:  # each regressor of the trend is solved for on the whole grid
            cell_bytes += 50 * min(self.years, MAX_TREND_REGRESSORS) * m * n
        return 2 * self.calls + all_kernel_bytes + self.solver_bytes + self.blend_bytes + cell_bytes


def read_memory_limit() -> float:
    """Return the physical memory, or the cgroup's limit if that is lower."""
    import psutil  # takes 12 ms, and most jobs require no memory

    limit_path = Path("/sys/fs/cgroup/memory.max")
    limit_text = limit_path.read_text().strip() if limit_path.exists() else ""
    physical_bytes = psutil.virtual_memory().total
    return min(physical_bytes, int(limit_text)) if limit_text.isdigit() else physical_bytes


def require_memory(required_bytes: float) -> None:
    """Raise `GxeflowError` if `required_bytes` exceeds the machine's memory."""
    if required_bytes and required_bytes > (available_bytes := read_memory_limit()):
        raise GxeflowError(
            f"this data set needs about {required_bytes / 1e9:,.1f} GB of memory, and this "
            f"machine has {available_bytes / 1e9:,.1f} GB. Use a larger one or a cluster, or "
            "fewer lines with records."
        )
