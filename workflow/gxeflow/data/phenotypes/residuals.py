"""Tests the columns that have no role against the residuals of line + environment + design.

Rows of one line in one environment are averaged as plots. That is wrong if an unused column, such
as a treatment, a date or a block, distinguishes them. Blank is a level like any other.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import DATE, Columns, Labels
from gxeflow.data.tables.numbers import is_missing
from gxeflow.data.tables.structure import (
    FRACTION,
    MIN_BALANCE,
    YEAR,
    are_numbers,
    are_replicate_labels,
    combine_codes,
    count_levels,
    extract_years,
    is_nested,
    is_subdivision,
    measure_balance,
)
from gxeflow.trial import Array, Indices

MAX_P_VALUE, MAX_P_VALUE_OF_DESIGNED = 1e-4, 1e-3
# The fraction of variance (ω²) that a column must explain: of the residuals; of the residuals if it
# has few numeric levels and may be a scored trait; and of the records, which include genetic
# differences between lines.
MIN_RESIDUAL_FRACTION, MIN_SCORE_FRACTION, MIN_RECORD_FRACTION = 0.08, 0.2, 0.4
MIN_BIAS_FRACTION = 0.03  # of the records' variance that averaging the levels would add to lines
MIN_MIXED_TRAIT_FRACTION = 0.9  # levels this far apart are different traits
MAX_TREATMENT_LEVELS, MAX_NUMERIC_LEVELS, MAX_SCORE_LEVELS = 12, 100, 3
SEASON_GAP = np.timedelta64(240, "D")
SWEEP_COUNT = 5


class Factor(NamedTuple):
    """An unused column, by plot."""

    column: int
    levels: Labels
    is_time_or_site: bool = False  # its heading or labels indicate years, sites or trials
    is_season: bool = False  # its many dates were grouped into seasons


class Effect(NamedTuple):
    """A factor's effect in the environment where the evidence is strongest."""

    factor: Factor
    environment: str
    means: dict[str, float]  # by level
    is_biasing: bool  # averaging over its levels would favour some lines, or mix traits
    is_blocking: bool  # each level has only a small part of the lines


class ResidualTest:
    """`lines`, `environments`, `design` and `traits` have an entry per plot."""

    def __init__(
        self, lines: Labels, environments: Labels, design: dict[str, Labels], traits: list[Array]
    ) -> None:
        self.lines, self.environments, self.design = lines, environments, design
        self.traits = [_TraitModel(self, values) for values in traits if not np.isnan(values).all()]

    @cached_property
    def cells(self) -> Indices:
        return combine_codes(self.lines.codes, self.environments.codes)

    def find_effects(
        self, columns: Columns, unused: Sequence[int], rows: Indices
    ) -> Iterator[Effect]:
        """`rows` are the plots' rows in `columns`."""
        for column in unused:
            factor = _read_factor(columns, column, rows, self.environments)
            if factor and (effect := self._test_factor(factor, columns.table.header[column])):
                yield effect

    def find_unlabelled_effect(self) -> Effect | None:
        """Test whether lines' first and later rows in an environment differ as two years would."""
        environments = self.environments.codes
        repeat_fractions = np.bincount(environments, 1 - 1 / np.bincount(self.cells)[self.cells])
        repeat_fractions /= np.bincount(environments)
        for trait in self.traits if repeat_fractions.max(initial=0) > MIN_BIAS_FRACTION / 2 else ():
            is_later = np.zeros(len(self.cells), np.intp)
            is_later[trait.rows] = pd.Series(self.cells[trait.rows]).duplicated()
            factor = Factor(
                -1, Labels(is_later, ["first rows", "later rows"]), is_time_or_site=True
            )
            effect = trait.test_factor(factor, None, MIN_RECORD_FRACTION, MAX_P_VALUE)
            if effect and effect.is_biasing:
                return effect
        return None

    def _test_factor(self, factor: Factor, heading: str) -> Effect | None:
        levels, environments = factor.levels, self.environments.codes
        subgroups = combine_codes(environments, levels.codes)
        level_count = np.bincount(environments[np.unique(subgroups, return_index=True)[1]]).max()
        is_balanced = measure_balance(self.cells, levels.codes) >= MIN_BALANCE
        has_many_levels = level_count > MAX_TREATMENT_LEVELS and not factor.is_time_or_site
        describes_lines = is_nested(self.lines.codes, levels.codes)
        # With a single environment, a factor that is crossed with the lines may be the sites.
        is_crossed = count_levels(self.lines.codes, levels.codes) > 1.4 * len(self.lines.names)
        is_textual = not (are_numbers(levels) or all(map(DATE.match, filter(None, levels.names))))
        may_be_sites = len(self.environments.names) == 1 and (
            is_balanced or (is_crossed and is_textual and not are_replicate_labels(levels))
        )
        may_be_sites &= not (has_many_levels and self.design)
        if has_many_levels and (describes_lines or "row" in self.design):
            return None  # families, or patches of a field whose trend is fitted anyway

        min_fractions: tuple[float | None, float] = MIN_RESIDUAL_FRACTION, MIN_RECORD_FRACTION
        if factor.is_time_or_site or is_balanced:
            min_fractions = 0, 0 if factor.is_time_or_site else MIN_RECORD_FRACTION
        elif not (is_textual or _is_designed_factor(subgroups, environments)):
            if describes_lines or level_count > MAX_SCORE_LEVELS:
                return None  # a scored trait
            min_fractions = MIN_SCORE_FRACTION, MIN_RECORD_FRACTION
        if describes_lines:
            if headings.has_word(heading, headings.FAMILY_WORDS):
                return None
            min_fractions = None, min_fractions[1]

        splits_cells = not is_nested(self.cells, levels.codes)
        is_certain = (factor.is_time_or_site and splits_cells) or (may_be_sites and is_balanced)
        max_p_value = MAX_P_VALUE if min_fractions[0] else MAX_P_VALUE_OF_DESIGNED
        effects = (
            t.test_factor(factor, *min_fractions, max_p_value, is_certain) for t in self.traits
        )
        effect = max(filter(None, effects), key=lambda effect: effect.is_biasing, default=None)
        # Differences between replicates are harmless if every line is in each.
        is_replicate = has_many_levels or are_replicate_labels(levels)
        if (
            effect
            and is_replicate
            and not (effect.is_biasing or factor.is_time_or_site or may_be_sites)
        ):
            return None
        return effect


class _TraitModel:
    """One trait's recorded plots. Ranks keep a typing error from hiding or making an effect."""

    def __init__(self, test: ResidualTest, values: Array) -> None:
        self.parent, self.all_values = test, values

    @cached_property
    def rows(self) -> Indices:
        return np.flatnonzero(~np.isnan(self.all_values))

    @cached_property
    def environments(self) -> Indices:
        return self.parent.environments.codes[self.rows]

    @cached_property
    def ranks(self) -> Array:
        """Within environments, with a mean of zero."""
        values = pd.Series(self.all_values[self.rows])
        return _subtract_group_means(
            values.groupby(self.environments).rank(pct=True).to_numpy(), self.environments
        )

    @cached_property
    def residuals(self) -> tuple[Array, float]:
        """The ranks' backfitted residuals, and their fraction of the degrees of freedom."""
        design = {role: labels.codes[self.rows] for role, labels in self.parent.design.items()}
        field = combine_codes(self.environments, design.get("field", self.environments))
        replicate = combine_codes(field, design.get("replicate", field))
        terms = [
            self.parent.lines.codes[self.rows],
            combine_codes(replicate, design.get("block", field)),
        ]
        terms += [
            combine_codes(field, design[role]) for role in ("row", "column") if role in design
        ]
        residuals = self.ranks
        for codes in terms * SWEEP_COUNT:
            residuals = _subtract_group_means(residuals, codes)
        return residuals, 1 - (sum(map(count_levels, terms)) - 1) / len(residuals)

    def test_factor(
        self,
        factor: Factor,
        min_residual_fraction: float | None,
        min_record_fraction: float,
        max_p_value: float,
        is_certain: bool = False,
    ) -> Effect | None:
        """Test `factor` against the ranks and, unless `min_residual_fraction` is None, residuals.

        If `is_certain`, the effect need not be significant.
        """
        levels = factor.levels.codes[self.rows]
        if is_nested(self.environments, levels):
            return None
        subgroups = combine_codes(self.environments, levels)
        # A cell's plots in one level share the G×E effect, so they count as one observation.
        plot_weight = count_levels(self.parent.cells[self.rows], levels) / len(levels)
        responses = [(self.ranks, plot_weight, min_record_fraction)]
        if min_residual_fraction is not None:
            responses.append(
                (self.residuals[0], min(self.residuals[1], plot_weight), min_residual_fraction)
            )
        evidence = np.zeros(self.environments.max() + 1)
        for values, weight, min_fraction in responses:
            fractions, p_values = _compute_anova(values, subgroups, self.environments, weight)
            is_significant = (p_values < max_p_value / max(np.isfinite(fractions).sum(), 1)) & (
                fractions >= min_fraction
            )
            strength = np.where(is_significant, 2 + fractions, 1e-3 * np.exp(fractions))[:-1]
            evidence = np.fmax(evidence, strength + 2 * is_significant[-1] * (strength > 0))
        if not (evidence.max() > 1 or (is_certain and evidence.any())):
            return None
        return self._describe_effect(factor, int(evidence.argmax()), bool(evidence.max() > 1))

    def _describe_effect(self, factor: Factor, environment: int, is_significant: bool) -> Effect:
        is_inside = self.environments == environment
        levels = factor.levels.select_rows(self.rows[is_inside])
        lines = self.parent.lines.select_rows(self.rows[is_inside]).codes
        ranks, values = self.ranks[is_inside], self.all_values[self.rows[is_inside]]
        level_effects = ranks - _subtract_group_means(ranks, levels.codes)
        biases = np.bincount(lines, level_effects) / np.bincount(lines)
        mixes_traits = (
            _subtract_group_means(values, levels.codes).var()
            < (1 - MIN_MIXED_TRAIT_FRACTION) * values.var()
        )
        is_biasing = biases.var() > MIN_BIAS_FRACTION * ranks.var() or (
            mixes_traits and not factor.is_time_or_site
        )
        means = np.bincount(levels.codes, values) / np.bincount(levels.codes)
        line_fraction = count_levels(lines, levels.codes) / (len(levels.names) * len(biases))
        return Effect(
            factor,
            self.parent.environments.names[environment],
            dict(zip(levels.names, means.tolist(), strict=True)),
            bool(is_significant and is_biasing),
            len(levels.names) > MAX_SCORE_LEVELS
            and line_fraction < 0.5
            and not factor.is_time_or_site,
        )


def _read_factor(
    columns: Columns, column: int, rows: Indices, environments: Labels
) -> Factor | None:
    """Return None for a measurement, note or identifier, or a column constant per environment."""
    heading, sample = columns.table.header[column], columns.sample(column)
    is_time_or_site = headings.has_word(heading, headings.TIME_WORDS)
    is_dated = bool(sample) and all(DATE.match(cell.strip()) for cell in sample)
    is_metadata = column in columns.table.find([*headings.METADATA, *headings.DESIGN])
    is_metadata |= headings.has_word(heading, headings.NOTE_WORDS) or heading.lower().endswith(
        "dbid"
    )
    is_measured = headings.is_variable(heading) or (
        columns.is_numeric_column(column)
        and len(set(sample))
        > (MAX_TREATMENT_LEVELS if any(map(FRACTION.search, sample)) else MAX_NUMERIC_LEVELS)
    )
    if not sample or ((is_metadata or is_measured) and not (is_dated or is_time_or_site)):
        return None
    levels = columns.get_labels(column).select_rows(rows)
    levels = levels.rename_levels(["" if is_missing(name) else name for name in levels.names])
    if is_nested(environments.codes, levels.codes):
        return None
    if is_dated and is_subdivision(seasons := _group_seasons(levels), environments):
        is_grouped = len(seasons.names) < len(levels.names)
        return Factor(column, seasons if is_grouped else levels, True, is_grouped)
    if (is_metadata and not is_time_or_site) or len(levels.names) > len(columns) / 3:
        return None
    has_years = not is_dated and all(YEAR.search(name) for name in levels.names if name)
    is_time_or_site = is_time_or_site or (
        has_years and is_subdivision(extract_years(levels), environments)
    )
    return Factor(column, levels, is_time_or_site and is_subdivision(levels, environments))


def _group_seasons(dates: Labels) -> Labels:
    """Group `dates` into seasons at gaps over `SEASON_GAP`, since a season may span New Year."""
    days = pd.to_datetime([name[:10] for name in dates.names], format="%Y-%m-%d", errors="coerce")
    known_days = days.dropna().sort_values()
    starts = known_days[:1].append(known_days[1:][np.diff(known_days) > SEASON_GAP])
    return dates.rename_levels(
        ["" if pd.isna(d) else f"from {starts[starts <= d][-1]:%Y-%m}" for d in days]
    )


def _is_designed_factor(subgroups: Indices, environments: Indices) -> bool:
    """Whether the levels form contiguous rows or have equal sizes, unlike measured values."""
    if np.count_nonzero(np.diff(subgroups)) < count_levels(subgroups):
        return True
    sizes = np.bincount(subgroups)[subgroups].astype(float)
    return bool(_subtract_group_means(sizes, environments).var() < 0.1 * sizes.mean())


def _subtract_group_means(values: Array, groups: Indices) -> Array:
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


def _compute_anova(
    values: Array, subgroups: Indices, environments: Indices, row_weight: float
) -> tuple[Array, Array]:
    """Return the fraction of variance between `subgroups` (ω²) and its p-value, each (m + 1,).

    The last entry pools the environments that have several subgroups; the other environments are
    NaN. Each row has `row_weight` degrees of freedom.
    """
    values = _subtract_group_means(values, environments)
    sizes = np.bincount(environments)
    between_df = np.bincount(environments, 1 / np.bincount(subgroups)[subgroups]).round() - 1
    total = np.bincount(environments, values**2)
    within = np.bincount(environments, _subtract_group_means(values, subgroups) ** 2)
    sums = np.array([between_df, row_weight * sizes - between_df - 1, total, within])
    is_split = (sums[0] > 0) & (sums[1] >= 3) & (total > 1e-9 * sizes)
    sums = np.column_stack([np.where(is_split, sums, np.nan), sums[:, is_split].sum(axis=1)])
    between_df, error_df, total, within = np.where(sums[0] > 0, sums, np.nan)
    error = np.maximum(within, 1e-12 * total) / error_df
    f_ratios = (total - within) / between_df / error
    fractions = (total - within - between_df * error) / (total + error)
    if not (f_ratios > 1.5).any():
        return fractions, np.ones(len(fractions))
    from scipy.special import fdtrc  # slow to import, and most files never get here

    return fractions, fdtrc(between_df, error_df, f_ratios)
