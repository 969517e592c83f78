"""The immutable trial: n lines, m environments, p markers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES, MIN_TESTED_FRACTION
from gxeflow.config.memory import TrialSize
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding
from gxeflow.findings.rendering import render_data_notes
from gxeflow.trial.arrays import Array, Indices, Mask
from gxeflow.trial.genotypes import Markers, Pedigree
from gxeflow.trial.hybrids import Parents
from gxeflow.trial.matching import find_heading, make_column_error, match_labels, require_labels
from gxeflow.trial.parentage import Parentage
from gxeflow.trial.records import Records, Trait
from gxeflow.trial.secondary import Secondary
from gxeflow.trial.tables import EnvironmentTable, Labels, LineTable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """A trial after quality control. Names are sorted, so the files' order changes nothing.

    If there are genotypes, the trial has only the genotyped lines, on which models are compared.
    Lists are fitted on its `all_lines`, which has the same lines followed by k ungenotyped ones.
    There, `markers` and `kinship` cover only the first n − k lines.
    """

    lines: tuple[str, ...]
    environments: tuple[str, ...]
    traits: Mapping[str, Trait]
    markers: Markers | None
    kinship: Array | None  # (n, n), in place of markers; without either, lines are unrelated
    findings: tuple[Finding, ...]
    pedigree: Pedigree | None = None
    parentage: Parentage | None = None  # what `pedigree` was computed from
    similarity: Array | None = None  # Ω, (m, m), from the environments' covariates
    fixed_markers: tuple[str, ...] = ()
    name: str = "trial"  # the data set's, in tables and in seeds
    saved_core: Indices | None = None  # `core`, for a trial saved without its traits
    # Traits with plots adjusted using the kinship. Never used in cross-validation.
    with_kinship: Mapping[str, Trait] = field(default_factory=dict)
    secondary: Secondary | None = None
    covariates: Mapping[str, list[float]] = field(default_factory=dict)  # each by environment
    parents: Parents | None = None  # if the lines are hybrids
    all_lines: Trial | None = None  # if some lines have records but no usable genotypes
    # (k,) in `all_lines`: "pedigree" for a line with a relative in the trial, or else "none".
    ungenotyped_sources: Labels = field(default_factory=lambda: np.zeros(0, str))
    environment_table: EnvironmentTable | None = None
    line_table: LineTable | None = None
    input_paths: tuple[str, ...] = ()  # absolute, of the files that it was loaded from
    tabulate: Callable[[], Mapping[str, pd.DataFrame]] = dict  # see `gxeflow.field.tables`

    @property
    def ungenotyped_count(self) -> int:
        return len(self.ungenotyped_sources)

    @property
    def genotyped_count(self) -> int:
        return len(self.lines) - self.ungenotyped_count

    @property
    def relationship_sources(self) -> Labels:
        """(n,) labels of what relates each line to the others: markers, pedigree or none."""
        if self.parents:
            return self.parents.list_relationship_sources(self.parents.pairs)
        if self.parentage and self.kinship is not None and not self.pedigree:  # only a pedigree
            return np.where(np.count_nonzero(self.kinship, axis=1) > 1, "pedigree", "none")
        source = "none" if self.markers is None and self.kinship is None else "markers"
        return np.append(np.full(self.genotyped_count, source), self.ungenotyped_sources)

    def replace_all_lines(self, all_lines: Trial) -> Trial:
        """Return a copy with `all_lines`, which gets this trial's genotypes and findings."""
        all_lines = replace(
            all_lines,
            markers=self.markers,
            kinship=self.kinship,
            parentage=self.parentage,
            fixed_markers=self.fixed_markers,
            findings=self.findings,
        )
        return replace(self, all_lines=all_lines)

    def select_training_records(
        self, trait: str, held_out: Mask, is_transformed: bool = False
    ) -> Records:
        """Return the training records of `trait`, without the cells in (m, n) `held_out`.

        Records adjusted with the kinship contain information from relatives, so they are used only
        if nothing is held out. `is_transformed` affects only a bounded trait.
        """
        traits = self.traits if held_out.any() else {**self.traits, **self.with_kinship}
        return ((is_transformed and traits[trait].transformed) or traits[trait]).build_records(
            held_out
        )

    def get_constant_values(self, trait: str) -> Array:
        """Return the (m,) value that all records of a bounded `trait` had; NaN where they vary.

        Such an environment has no records to fit, but it belongs to a list's target.
        """
        value_by_name = {
            finding.values["name"]: finding.values["value"]
            for finding in self.findings
            if finding.code == "environment_sets_level" and finding.trait == trait
        }
        values = np.array([value_by_name.get(name, np.nan) for name in self.environments])
        return np.where(self.traits[trait].observed.any(axis=1), np.nan, values)

    def find_compared_cells(self, trait: str) -> Mask:
        """Return the (m, n) recorded cells of `trait` that cross-validation trains and tests on."""
        observed = self.traits[trait].observed
        compared = observed & self.parents.is_compared if self.parents else observed
        return compared if compared.any() else observed

    def match_lines(self, column: str, values: Sequence[object]) -> Mask:
        """Return the (n,) mask of the lines with one of `values` in `column`.

        That is a column of `line_info`, or a label of a record of any trait or of its environment.
        """
        lines, environments = self.line_table, self.environment_table
        if lines is None or environments is None or lines.observed is None:
            raise GxeflowError(
                f"the model is from an older gxeflow, which saved no {column!r}. Fit it again."
            )
        mask, labels = np.zeros(len(self.lines), dtype=bool), environments.list_labels(column)
        for environment_labels in labels:
            mask |= lines.observed[match_labels(environment_labels, values)].any(axis=0)
        if heading := find_heading(column, lines.record_labels):
            records = lines.record_labels[heading]
            mask |= records.mask[match_labels(records.values, values)].any(axis=0)
            labels.append(records.values)
        if heading := find_heading(column, lines.attributes):
            mask |= match_labels(lines.attributes[heading], values)
            labels.append(lines.attributes[heading])
            labels += [lines.other_lines.attributes[heading]] if lines.other_lines else []
        if not labels:
            headings = [*environments.headings, *lines.attributes, *lines.record_labels]
            raise make_column_error(column, headings)
        require_labels(column, np.concatenate(labels), values)
        return mask

    @property
    def plots(self) -> pd.DataFrame:
        """Each plot as it was read and adjusted, as in `plots.csv`."""
        return self._get_table("plots")

    @property
    def fields(self) -> pd.DataFrame:
        """Each field's quality and variance components, as in `fields.csv`."""
        return self._get_table("fields")

    @property
    def quality(self) -> pd.DataFrame:
        """Each environment's size, mean, CV, heritability and flags, as in `environments.csv`."""
        return self._get_table("environments")

    @property
    def pedigree_conflicts(self) -> pd.DataFrame:
        """A row per recorded link that the markers contradict, as in `pedigree_conflicts.csv`."""
        import pandas as pd  # deferred, so that fit jobs do not import it

        rows = [
            {"line": finding.values["name"], **link}
            for finding in self.findings
            if finding.code == "pedigree_conflict"
            for link in finding.values["links"]
        ]
        columns = ["line", "parent", "expected", "observed", "compared_with"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return self.tabulate()

    def _get_table(self, name: str) -> pd.DataFrame:
        table = self.tables[name].copy()
        table.insert(0, "dataset", self.name)
        return table.astype(dict.fromkeys(table.select_dtypes("category"), str))

    @cached_property
    def core(self) -> Indices:
        """Indices of the lines for which kernels are stored.

        If many lines have no records, they are excluded, and predicted from their calls as
        candidates are.
        """
        all_indices = np.arange(len(self.lines))
        if not self.traits:
            return all_indices if self.saved_core is None else self.saved_core
        if self.markers is None or self.pedigree or self.genotyped_count <= MAX_SHARED_KERNEL_LINES:
            return all_indices
        is_tested = np.any([trait.observed.any(axis=0) for trait in self.traits.values()], axis=0)
        if self.secondary:
            is_tested |= self.secondary.observed.any(axis=0)
        is_tested[self.genotyped_count :] = True
        tested_fraction = is_tested[: self.genotyped_count].mean()
        return np.flatnonzero(is_tested) if tested_fraction < MIN_TESTED_FRACTION else all_indices

    @property
    def size(self) -> TrialSize:
        """The dimensions of the largest fit, which is that of a list."""
        if self.all_lines and not self.parents:
            return self.all_lines.size
        calls = self.markers.calls if self.markers else self.kinship
        marker_count, byte_count = (0, 0) if calls is None else (calls.shape[1], calls.nbytes)
        record_count = max((int(trait.observed.sum()) for trait in self.traits.values()), default=0)
        column_count = self.secondary.fitted_column_count if self.secondary else 0
        if self.secondary:
            record_count += int(self.secondary.observed.sum(axis=1).mean() * column_count)
        shape = len(self.core), len(self.environments) + column_count, marker_count
        ranked_count = len(self.parents.list_crosses()) if self.parents else len(self.lines)
        needs_float64 = self.markers is None or self.pedigree is not None
        counts = record_count, byte_count, ranked_count
        year_count = self.environment_table.year_count if self.environment_table else 0
        return TrialSize(
            *shape,
            *counts,
            needs_float64,
            self.ungenotyped_count,
            year_count,
            len(self.traits),
            column_count,
        )

    @property
    def records(self) -> pd.DataFrame:
        """A row per trait, line and environment, as in `records.csv`."""
        import pandas as pd  # deferred, so that fit jobs do not import it

        pieces = []
        for name, trait in self.traits.items():
            environments, lines = np.nonzero(trait.observed)
            columns = {
                "dataset": self.name,
                "trait": name,
                "line": np.array(self.lines)[lines],
                "environment": np.array(self.environments)[environments],
                "observed": trait.means[trait.observed],
                "plots": trait.plots[trait.observed].astype(int),
            }
            pieces.append(pd.DataFrame(columns))
        return pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame()

    @cached_property
    def duplicate_indices(self) -> Indices:
        """(n,) index of each line's first near-duplicate, or the line's own index."""
        row_by_name = {line: row for row, line in enumerate(self.lines)}
        first_indices = np.arange(len(self.lines))
        for finding in (f for f in self.findings if f.code == "line_is_near_duplicate"):
            name, earlier_name = finding.values["name"], finding.values["original"]
            if name in row_by_name and earlier_name in row_by_name:
                first_indices[row_by_name[name]] = first_indices[row_by_name[earlier_name]]
        return first_indices

    @property
    def notes(self) -> list[str]:
        """The findings on the data, rendered as sentences."""
        return render_data_notes(self.findings)

    def __repr__(self) -> str:
        genotypes = "no markers" if self.kinship is None else "kinship"
        genotypes = f"{len(self.markers.names):,} markers" if self.markers else genotypes
        count = self.all_lines.ungenotyped_count if self.all_lines and not self.parents else 0
        ungenotyped = f" and {count:,} ungenotyped" if count else ""
        return (
            f"Trial({len(self.lines):,} lines{ungenotyped}, {len(self.environments)} environments, "
            f"{genotypes}, traits {list(self.traits)})"
        )
