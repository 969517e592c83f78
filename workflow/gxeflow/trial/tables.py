"""What is known of each line and each environment, apart from records and genotypes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial.arrays import Array, Indices, Mask
from gxeflow.trial.matching import find_heading, make_column_error, match_labels, require_labels

type Labels = NDArray[np.str_]

FACTORS = ("location", "year", "treatment")


@dataclass(frozen=True, eq=False)
class EnvironmentTable:
    """The factors of m environments, as (m,) arrays. An unknown label is "", and year NaN."""

    locations: Labels
    years: Array
    treatments: Labels
    # By heading: the phenotypes' columns that are constant within each environment.
    attributes: Mapping[str, Labels] = field(default_factory=dict)
    names: Labels = field(default_factory=lambda: np.zeros(0, str))  # empty if built without them

    @classmethod
    def create_blank(cls, environment_count: int) -> EnvironmentTable:
        labels = np.full(environment_count, "")
        return cls(labels, np.full(environment_count, np.nan), labels)

    def select_rows(self, indices: Indices | Mask) -> EnvironmentTable:
        attributes = {name: labels[indices] for name, labels in self.attributes.items()}
        factors = self.locations[indices], self.years[indices], self.treatments[indices]
        names = self.names[indices] if len(self.names) else self.names
        return EnvironmentTable(*factors, attributes, names)

    @property
    def year_labels(self) -> Labels:
        return np.array(["" if np.isnan(year) else f"{year:.0f}" for year in self.years], dtype=str)

    @property
    def factors(self) -> dict[str, Labels]:
        """The (m,) labels of each of `FACTORS`."""
        return dict(zip(FACTORS, (self.locations, self.year_labels, self.treatments), strict=True))

    @property
    def headings(self) -> list[str]:
        return ["environment", *FACTORS, *self.attributes]

    def list_labels(self, column: str) -> list[Labels]:
        """List the (m,) labels that `column` may mean: a factor's, and those typed in the file."""
        names = {"environment": self.names} if len(self.names) else {}
        tables = (self.factors | names, self.attributes)
        return [table[heading] for table in tables if (heading := find_heading(column, table))]

    def match_rows(self, column: str, values: Sequence[object]) -> Mask:
        """Return the (m,) mask of the environments whose `column` has one of `values`."""
        if not (labels := self.list_labels(column)):
            raise make_column_error(column, self.headings)
        require_labels(column, np.concatenate(labels), values)
        return np.logical_or.reduce([match_labels(part, values) for part in labels])

    @property
    def year_count(self) -> int:
        return len(np.unique(self.years[~np.isnan(self.years)]))

    @property
    def sites(self) -> Labels:
        """(m,) labels of location and treatment together: what recurs from year to year."""
        pairs = zip(self.locations, self.treatments, strict=True)
        return np.array(["_".join(filter(None, pair)) for pair in pairs], dtype=str)


@dataclass(frozen=True, eq=False)
class RecordLabels:
    """The k labels in one column of the phenotypes."""

    values: Labels
    mask: Mask  # (k, n): whether the line has a record of any trait with the label


@dataclass(frozen=True, eq=False)
class LineInfo:
    """The k rows of `line_info` whose lines are not in the trial."""

    names: Labels
    is_check: Mask
    attributes: Mapping[str, Labels] = field(default_factory=dict)  # (k,), by heading


@dataclass(frozen=True, eq=False)
class LineTable:
    """The attributes of n lines, as (n,) arrays."""

    first_years: Array  # of a record of any trait; NaN if there is none, or its year is unknown
    last_years: Array
    is_check: Mask  # as the data set's files mark it; a check belongs to no cohort
    # By heading: the columns of `line_info`, with "" for a line that it lacks.
    attributes: Mapping[str, Labels] = field(default_factory=dict)
    observed: Mask | None = None  # (m, n): the cells with a record of any trait
    # By heading: the phenotypes' columns with few labels that vary within environments.
    record_labels: Mapping[str, RecordLabels] = field(default_factory=dict)
    other_lines: LineInfo | None = None

    @classmethod
    def from_records(cls, observed: Mask, years: Array) -> LineTable:
        """Date each line by the (m, n) mask of `observed` cells and the (m,) `years`."""
        record_years = np.where(observed, years[:, None], np.nan)
        first_years, last_years = (
            function.reduce(record_years, axis=0, initial=np.nan) for function in (np.fmin, np.fmax)
        )
        return cls(
            first_years, last_years, np.zeros(observed.shape[1], dtype=bool), observed=observed
        )

    def compute_cohort_offsets(self) -> Array:
        """Return (n,) centred first years: the oldest for a check, and 0 for an undated line."""
        years = self.first_years
        if np.isnan(years).all():
            return np.zeros(len(years))
        return np.nan_to_num(np.where(self.is_check, np.nanmin(years), years) - np.nanmean(years))

    def select_rows(self, indices: Indices | Mask) -> LineTable:
        attributes = {name: labels[indices] for name, labels in self.attributes.items()}
        return LineTable(
            self.first_years[indices],
            self.last_years[indices],
            self.is_check[indices],
            attributes,
            None if self.observed is None else self.observed[:, indices],
            {h: RecordLabels(r.values, r.mask[:, indices]) for h, r in self.record_labels.items()},
            self.other_lines,
        )
