"""What a column's heading, values and genotyped names say of its role."""

from collections.abc import Collection
from functools import cache, cached_property
from typing import NamedTuple

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.phenotypes.factor_columns import get_configured_factors
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import DATE, Columns
from gxeflow.data.tables.structure import (
    FRACTION,
    NUMBER,
)
from gxeflow.data.tables.text import clean_name
from gxeflow.trial import Indices

REMEDY = "Correct `columns` in the config."
LINE_HEADING_POINTS, VAGUE_HEADING_POINTS, OTHER_HEADING_POINTS = 5, 1, -4
MIN_MATCH_COUNT = 3  # fewer genotyped names than this match by chance


class Assignment(NamedTuple):
    line: int
    environment: list[int]
    score: float = 0
    is_inferred: bool = False  # whether the environment has no known heading
    alternatives: tuple[int, ...] = ()  # other environment columns with a similar score


class ColumnEvidence:
    """`excluded` columns have other roles; `variable` is any column of traits' names."""

    def __init__(
        self,
        columns: Columns,
        dataset: DatasetConfig,
        genotyped: Collection[str],
        excluded: set[int],
        variable: int | None,
    ) -> None:
        self.columns, self.table, self.genotyped = columns, columns.table, genotyped
        self.dataset, self.configured = dataset, dataset.columns
        self.excluded, self.variable = excluded, variable
        self.factors = get_configured_factors(self.table, self.configured)
        self.count_matches = cache(self._count_matches)

    @cached_property
    def candidates(self) -> list[int]:
        """Columns of labels. Fractional numbers and dates are measurements."""
        environment_columns = {
            i for name in self.configured.environment for i in self.table.find([name])
        } | set(self.factors.values())
        candidates = []
        for i, heading in enumerate(self.table.header):
            if i in self.excluded | environment_columns or headings.is_variable(heading):
                continue
            sample = self.columns.sample(i)[:50]
            is_measured = self.columns.is_numeric_column(i) and any(map(FRACTION.search, sample))
            is_measured = is_measured or all(DATE.match(cell.strip()) for cell in sample)
            is_matched = 2 * sum(cell in self.genotyped for cell in sample) > len(sample)
            if i in self.headed_lines or is_matched or not is_measured:
                candidates.append(i)
        return candidates

    @cached_property
    def headed_lines(self) -> list[int]:
        headed = (i for name in headings.UNAMBIGUOUS_LINE for i in self.table.find([name]))
        return [i for i in headed if i not in self.excluded and self.columns.sample(i)]

    @cached_property
    def best_match_count(self) -> float:
        best_count = max(map(self.count_matches, self.candidates), default=0)
        return best_count if best_count > MIN_MATCH_COUNT else 0

    def _count_matches(self, column: int) -> float:
        """Count genotyped names, weighted by their row fraction: plot numbers match by chance."""
        if not self.genotyped:
            return 0
        is_headed = self.score_heading(column) > 0
        if not (
            is_headed or any(clean_name(c) in self.genotyped for c in self.columns.sample(column))
        ):
            return 0
        labels = self.columns.get_labels(column)
        names = [name for name in labels.names if name in self.genotyped]
        return len(names) * float(labels.is_in(names).mean())

    def is_text(self, column: int) -> bool:
        return not all(NUMBER.fullmatch(cell.strip()) for cell in self.columns.sample(column))

    def score_heading(self, column: int) -> float:
        if column in self.headed_lines:
            return LINE_HEADING_POINTS
        if column in self.table.find(headings.AMBIGUOUS_LINE) or not self.table.header[column]:
            return VAGUE_HEADING_POINTS
        is_time_or_site = self.has_word(column, headings.TIME_WORDS - {"treatment"})
        return OTHER_HEADING_POINTS * (is_time_or_site or self.is_descriptive(column))

    def get_codes(self, column: int) -> Indices:
        return self.columns.get_labels(column).codes

    def has_word(self, column: int, words: Collection[str]) -> bool:
        return headings.has_word(self.table.header[column], words)

    def is_descriptive(self, column: int) -> bool:
        """Whether the heading is that of a plot's position or note, or of a database's key."""
        is_known = column in self.table.find(headings.METADATA)
        is_key = self.table.header[column].lower().endswith("dbid")
        return is_known or is_key or self.has_word(column, headings.PLOT_WORDS)


def can_name_environments(columns: Columns, column: int) -> bool:
    """Blank is a level of a treatment, but a blank site or year is an omission."""
    heading = columns.table.header[column]
    is_time_or_site = headings.has_word(heading, headings.TIME_WORDS - {"treatment"})
    return not (is_time_or_site and "" in columns.get_labels(column).names)


def get_line_heading(dataset: DatasetConfig) -> str:
    """The config's line column. A list of columns stands for the one that joins them."""
    heading = dataset.columns.line
    return heading if isinstance(heading, str) else " + ".join(heading or ())
