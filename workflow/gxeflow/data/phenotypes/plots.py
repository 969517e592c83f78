"""`Plots`, the phenotypes with one entry per plot, and the selection of its environments."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from gxeflow.data.phenotypes.factors import Factors
from gxeflow.data.spellings import Aliases
from gxeflow.data.tables.columns import Labels
from gxeflow.errors import GxeflowError, format_examples, suggest_choice
from gxeflow.findings import Finding
from gxeflow.trial import Array, Indices, Mask
from gxeflow.trial.scales import Scale

DEFAULT_ENVIRONMENT = "trial"
MAX_ENVIRONMENT_COUNT = 1000
FILLER = re.compile(r"(fill|filler|border|buffer|guard)[\W_]*\d*", re.IGNORECASE)


@dataclass(frozen=True)
class Plots:
    """Phenotypes with one entry per plot, in the file's order."""

    source: str
    lines: Labels
    environments: Labels
    rows: Indices  # row indices into the source `Columns`
    values: dict[str, Array]  # by trait; NaN where unobserved
    errors: dict[str, Array]  # standard errors, for the traits that have them; NaN if unknown
    findings: list[Finding]
    design: dict[str, Labels] = field(default_factory=dict)  # by role, for each row of the table
    # By trait and row of the table: whether the cell is blank, as opposed to a code of `missing`.
    blanks: dict[str, Mask] = field(default_factory=dict)
    fillers: frozenset[str] = frozenset()  # lines that the table marks as such
    factors: dict[str, Factors] = field(default_factory=dict)  # by environment
    # For each row of the table: its labels by heading, and whether it is marked as a check's.
    record_labels: dict[str, Labels] = field(default_factory=dict)
    is_check: Mask | None = None
    scales: dict[str, Scale] = field(default_factory=dict)  # of the bounded traits, once cleaned
    # By bounded trait: its plots as adjusted on the transformed scale, where they may pass a bound.
    transformed: dict[str, Array] = field(default_factory=dict)

    def is_filler(self, line: str) -> bool:
        """Whether the table marks `line` as a filler, or its name is that of one."""
        return line in self.fillers or bool(FILLER.fullmatch(line))

    def select_rows(self, mask: Mask) -> Plots:
        values, errors, transformed = (
            {name: array[mask] for name, array in arrays.items()}
            for arrays in (self.values, self.errors, self.transformed)
        )
        labels = self.lines.select_rows(mask), self.environments.select_rows(mask)
        return replace(
            self,
            lines=labels[0],
            environments=labels[1],
            rows=self.rows[mask],
            values=values,
            errors=errors,
            transformed=transformed,
        )

    @property
    def recorded(self) -> Mask:
        return np.logical_or.reduce([~np.isnan(values) for values in self.values.values()])


def select_environments(plots: Plots, names: list[str], aliases: Aliases) -> Plots:
    """Select the environments in `names`, or all if it is empty, and enforce the limit."""
    names = [aliases.names.get(name, name) for name in names]
    for name in (name for name in names if name not in plots.environments.names):
        suggestion = suggest_choice(name, plots.environments.names)
        raise GxeflowError(f"{plots.source}: no row is from the environment {name!r}. {suggestion}")
    plots = plots.select_rows(plots.environments.is_in(names)) if names else plots
    if len(plots.environments.names) > MAX_ENVIRONMENT_COUNT:
        raise GxeflowError(
            f"{plots.source} has {len(plots.environments.names):,} environments "
            f"({format_examples(plots.environments.names)}); the limit is "
            f"{MAX_ENVIRONMENT_COUNT:,}. Check `columns`, or list some in `environments`."
        )
    return plots
