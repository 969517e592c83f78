"""Chooses the columns of lines and environments by scoring whole assignments.

The score uses the genotyped names, the headings and the table's structure, but never a column's
position. The best assignment is accepted only if it leads by `MIN_MARGIN`; otherwise a question is
raised.
"""

import math
from functools import cached_property

import numpy as np

from gxeflow.data.phenotypes.assignment_questions import (
    ask_about_environments,
    ask_about_families,
    ask_about_lines,
    ask_about_parents,
    require_rows_of_lines,
)
from gxeflow.data.phenotypes.column_evidence import (
    MIN_MATCH_COUNT,
    REMEDY,
    Assignment,
    ColumnEvidence,
    get_line_heading,
)
from gxeflow.data.phenotypes.factor_columns import combine_factors, find_factor_columns
from gxeflow.data.tables import headings
from gxeflow.data.tables.structure import (
    MIN_BALANCE,
    YEAR,
    are_numbers,
    are_replicate_labels,
    combine_codes,
    compute_blank_fraction,
    count_levels,
    is_nested,
    is_one_to_one,
    measure_balance,
)
from gxeflow.errors import GxeflowError

# Score terms for a column as the line column. The best must lead by `MIN_MARGIN`.
GENOTYPE_POINTS = 10
TEXT_POINTS, RECURRENCE_POINTS, ENTRY_NUMBER_POINTS, OUTNUMBERED_POINTS = 3, 2, -4, -2
MAX_COARSENESS_PENALTY, MAX_CROWDING_PENALTY, USUAL_ROWS_PER_CELL = 2.5, 6, 3
MIN_MARGIN = 2


class AssignmentSearch(ColumnEvidence):
    def rank_assignments(self) -> list[Assignment]:
        """Return an assignment for each competitive line column, sorted by descending score."""
        candidates = self.candidates
        if self.configured.line:
            line = self.table.column(get_line_heading(self.dataset), REMEDY)
            if self.count_matches(line) or not self.best_match_count:
                return [self.assign_environment(line)]
            candidates = [*{line, *candidates}]
        if not candidates:
            raise GxeflowError(f"{self.table.source}: no column holds names of lines. {REMEDY}")
        bounds = {i: self._bound_score(i) for i in candidates}
        assignments: list[Assignment] = []
        for i in sorted(candidates, key=lambda i: -bounds[i]):
            if assignments and bounds[i] <= max(a.score for a in assignments) - MIN_MARGIN:
                break
            assignment = self._score_structure(self.assign_environment(i))
            assignments.append(assignment._replace(score=assignment.score + self._score_names(i)))
        return sorted(assignments, key=lambda a: (-a.score, *self._get_preference(a.line)))

    def choose_assignment(self) -> Assignment:
        """Raise a question unless one assignment is clearly the best."""
        best, *others = self.rank_assignments()
        is_configured = self.configured.line and best.line in self.table.find(
            [get_line_heading(self.dataset)]
        )
        if not (is_configured or self.dataset.has_parents):
            require_rows_of_lines(self)
            ask_about_parents(self, best)
            ask_about_families(self, best)
            alternatives = [a.line for a in others if best.score - a.score < MIN_MARGIN]
            alternatives = [i for i in alternatives if not self._is_synonym(best.line, i)]
            if best.line not in self.headed_lines or self.configured.line:
                alternatives += [i for i in self.headed_lines if not self._is_synonym(best.line, i)]
            if best.line not in self.headed_lines and not self.best_match_count:
                alternatives += self._list_finer_entries(best.line)
            if alternatives or best.score < 0 or self.configured.line:
                raise ask_about_lines(self, best, alternatives)
        if best.alternatives:
            raise ask_about_environments(self, best)
        return best

    def lacks_evidence(self, line: int, environment: list[int]) -> bool:
        """Whether neither the config, the genotypes nor a heading supports this assignment."""
        is_known = self.configured.line or self.best_match_count or self.score_heading(line) > 0
        return not is_known and all(self.score_heading(i) == 0 for i in environment)

    def assign_environment(self, line: int) -> Assignment:
        """Choose the environment columns from the config, else the headings, else the structure."""
        if self.configured.environment:
            return Assignment(
                line, [self.table.column(n, REMEDY) for n in self.configured.environment]
            )
        if self.dataset.layout == "wide" or {"location", "year"} <= self.factors.keys():
            return Assignment(line, list(self.factors.values()))
        assignment = self._find_environment(line)
        environment, alternatives = combine_factors(
            self.columns,
            line,
            assignment.environment,
            assignment.alternatives,
            self.factors,
            self.excluded,
        )
        is_inferred = assignment.is_inferred and environment == assignment.environment
        is_inferred &= "treatment" not in find_factor_columns(self.columns, environment)
        return Assignment(line, environment, is_inferred=is_inferred, alternatives=alternatives)

    def _find_environment(self, line: int) -> Assignment:
        constant: list[int] = []
        for names in headings.ENVIRONMENT, *zip(headings.STUDY), headings.ENVIRONMENT_FACTOR:
            matches = [i for i in self.table.find(names) if i != line and i not in self.excluded]
            matches = [i for i in matches if any(self.columns.get_labels(i).names)]
            varying = [i for i in matches if len(set(self.columns.get_labels(i).names) - {""}) > 1]
            if varying:
                first = self.get_codes(varying[0])
                alternatives = (
                    i for i in varying[1:] if not is_one_to_one(first, self.get_codes(i))
                )
                return Assignment(line, varying[:1], alternatives=tuple(alternatives))
            if matches and names != headings.ENVIRONMENT_FACTOR:
                return Assignment(line, matches[:1])
            constant = matches[:1]
        return self._infer_environment(line) or Assignment(line, constant)

    def _infer_environment(self, line: int) -> Assignment | None:
        """Each line's rows are spread evenly over the environments, which have many lines each."""
        lines, scores = self.get_codes(line), {}
        line_count = count_levels(lines)
        for i in self._environment_candidates if len(lines) >= 1.2 * line_count else ():
            codes = self.get_codes(i)
            has_time_heading = self.has_word(i, headings.TIME_WORDS)
            may_outnumber = (
                has_time_heading or line in self.headed_lines or self.count_matches(line)
            )
            if i == line or (count_levels(codes) >= line_count and not may_outnumber):
                continue
            if (balance := measure_balance(lines, codes)) >= MIN_BALANCE:
                coverage = count_levels(lines, codes) / (line_count * count_levels(codes))
                scores[i] = 8 * balance + 4 * coverage + MIN_MARGIN * has_time_heading
        if not scores:
            return None
        best, *others = sorted(scores, key=lambda i: (-scores[i], self.table.header[i]))
        alternatives = (
            i
            for i in others
            if scores[best] - scores[i] < MIN_MARGIN
            and not is_one_to_one(self.get_codes(best), self.get_codes(i))
        )
        return Assignment(line, [best], is_inferred=True, alternatives=tuple(alternatives))

    @cached_property
    def _environment_candidates(self) -> list[int]:
        """Numbers other than years, and labels such as R1, may as well be replicates."""
        return [
            i
            for i in self.candidates
            for labels in [self.columns.get_labels(i)]
            if self.table.header[i]
            and 1 < len(labels.names) <= len(self.columns) / 3
            and "" not in labels.names
            and not (are_replicate_labels(labels) or self.is_descriptive(i))
            and (not are_numbers(labels) or all(map(YEAR.fullmatch, labels.names)))
            and not any(headings.has_word(name, headings.TRAIT_WORDS) for name in labels.names)
        ]

    @cached_property
    def _text_columns(self) -> list[int]:
        """Candidates that hold names, as opposed to numbers, notes or plots' identifiers."""
        return [
            i
            for i in self.candidates
            if self.score_heading(i) >= 0
            and self.is_text(i)
            and compute_blank_fraction(self.columns.get_labels(i)) < 0.5
        ]

    def _bound_score(self, column: int) -> float:
        """Return an upper bound on the column's score as the line column, from a sample of it."""
        points = self.score_heading(column) + TEXT_POINTS * self.is_text(column)
        return points + RECURRENCE_POINTS + GENOTYPE_POINTS * bool(self.count_matches(column))

    def _score_names(self, column: int) -> float:
        """Score the column's heading and values, independently of the other columns."""
        labels = self.columns.get_labels(column)
        points = self.score_heading(column) + TEXT_POINTS * self.is_text(column)
        if self.best_match_count:
            points += GENOTYPE_POINTS * self.count_matches(column) / self.best_match_count
        is_row_counter = len(labels.names) == len(self.columns) and all(
            name == str(index) for index, name in enumerate(labels.names, start=1)
        )
        is_sparse = len(labels.names) < 2 or compute_blank_fraction(labels) > 0.2
        return points + ENTRY_NUMBER_POINTS * (is_row_counter + 2 * is_sparse)

    def _score_structure(self, assignment: Assignment) -> Assignment:
        """Lines recur across environments, outnumber them, and have few rows in each."""
        line, row_count = assignment.line, len(self.columns)
        lines, parts = self.get_codes(line), [*assignment.environment, *assignment.alternatives]
        environments = combine_codes(np.zeros(row_count, np.intp), *map(self.get_codes, parts))
        cells, line_count = combine_codes(lines, environments), count_levels(lines)
        points: float = RECURRENCE_POINTS * (count_levels(cells) > 1.2 * line_count)
        points += OUTNUMBERED_POINTS * (line_count <= count_levels(environments))
        records = [cells] if self.variable is None else [cells, self.get_codes(self.variable)]
        crowding = np.median(np.bincount(combine_codes(*records))) / USUAL_ROWS_PER_CELL
        points -= np.clip(2 * math.log2(crowding), 0, MAX_CROWDING_PENALTY)
        # Penalise this column if another one has finer names, or names that this one only numbers.
        is_numbering = line not in self.headed_lines and not self.is_text(line)
        is_numbering &= self.count_matches(line) <= MIN_MATCH_COUNT
        coarseness, numbers_names = 1.0, False
        for other in (i for i in self._text_columns if i != line and i not in parts):
            names = self.get_codes(other)
            if count_levels(names) < row_count or not parts:
                coarseness = max(coarseness, count_levels(names) / line_count)
            numbers_names |= is_numbering and is_one_to_one(
                cells, combine_codes(names, environments)
            )
        points -= min(MIN_MARGIN * math.log2(coarseness), MAX_COARSENESS_PENALTY)
        return assignment._replace(score=points + ENTRY_NUMBER_POINTS * numbers_names)

    def _is_synonym(self, line: int, other: int) -> bool:
        """Whether choosing `other` would change nothing but the lines' names."""
        first, second = self.columns.get_labels(line), self.columns.get_labels(other)
        if not is_one_to_one(first.codes, second.codes):
            return False
        if first.names == second.names or not self.best_match_count:
            return True
        # Genotypes that are numbered match any column of entry numbers.
        is_numbered = all(name.isdigit() and len(name) < 5 for name in first.names)
        has_matches = 2 * self.count_matches(other) > self.count_matches(line)
        return not (has_matches or (is_numbered and other in self.headed_lines))

    def _list_finer_entries(self, line: int) -> list[int]:
        """List columns with a line heading that distinguish sister lines which `line` merges."""
        lines = self.get_codes(line)
        return [
            i
            for i in self.table.find(headings.AMBIGUOUS_LINE)
            if i in self.candidates and is_nested(self.get_codes(i), lines)
            if count_levels(lines) < count_levels(self.get_codes(i)) <= len(lines) / 2
        ]

    def _get_preference(self, column: int) -> tuple[int, str]:
        """Return the tie-breaking sort key: the heading's priority, then the heading itself."""
        headed = [i for name in headings.LINE for i in self.table.find([name])]
        return [*headed, column].index(column), self.table.header[column]
