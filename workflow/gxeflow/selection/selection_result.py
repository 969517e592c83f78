"""The result of a selection: every list, the crosses, and one table of all traits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from gxeflow.findings import Finding, make_finding
from gxeflow.findings.rendering import render_list_notes
from gxeflow.selection.entries import ENTRY_CODES
from gxeflow.selection.pressure import PRESSURE_COLUMN
from gxeflow.selection.result import TableResult, deduplicate_findings
from gxeflow.selection.settings import SelectionConfig
from gxeflow.selection.workbook import write_workbook


@dataclass(frozen=True, eq=False, repr=False)
class SelectionResult:
    config: SelectionConfig
    trait_lists: dict[str, TableResult]
    leading_list: TableResult  # the index's, or else the leading trait's
    cross_list: TableResult | None = None
    combining_ability: pd.DataFrame | None = None  # for the leading trait of hybrids

    @property
    def rankings(self) -> dict[str, pd.DataFrame]:
        """By trait, its `ranking.csv`."""
        return {trait: trait_list.table for trait, trait_list in self.trait_lists.items()}

    @cached_property
    def selection(self) -> pd.DataFrame:
        """`selection.csv`: the leading list, with columns by trait instead of by environment."""
        table = self.leading_list.table
        trait_columns = {
            f"{column}_{trait}": table["line"].map(ranking.set_index("line")[column])
            for trait, ranking in self.rankings.items()
            if self.config.ranking.index or trait != self.config.leading_trait
            for column in ("genomic", "sd", PRESSURE_COLUMN)
            if column in ranking
        }
        return table.drop(columns=table.filter(regex="^genomic_").columns).assign(**trait_columns)

    @property
    def crosses(self) -> pd.DataFrame | None:
        """`crosses.csv`, or None if no crosses were planned."""
        return self.cross_list.table if self.cross_list else None

    @property
    def response(self) -> pd.DataFrame | None:
        """`response.csv`, or None without an index."""
        rows = self.leading_list.response
        return pd.DataFrame(rows) if rows else None

    @property
    def genetic_gain(self) -> dict[str, pd.DataFrame]:
        """By trait, its `genetic_gain.csv`, if a gain could be measured."""
        return {t: result.gain.cohorts for t, result in self.trait_lists.items() if result.gain}

    @property
    def list_findings(self) -> list[Finding]:
        """The leading list's notes and those on bounded traits, then the warnings of all lists."""
        notes = [f for f in self.leading_list.findings if f.severity != "warning"]
        notes += [
            finding
            for result in self.trait_lists.values()
            for finding in result.findings
            if finding.code == "values_are_bounded" and finding not in notes
        ]
        return notes + deduplicate_findings(
            finding
            for result in (*self.trait_lists.values(), self.leading_list)
            for finding in result.findings
            if finding.severity == "warning"
            and (result is self.leading_list or finding.code not in ENTRY_CODES)
        )

    @property
    def cross_findings(self) -> Sequence[Finding]:
        return self.cross_list.findings if self.cross_list else ()

    @property
    def findings(self) -> list[Finding]:
        """The findings of the lists and of the crosses."""
        return [*self.list_findings, *self.cross_findings]

    @property
    def notes(self) -> list[str]:
        """`findings` as sentences, with warnings last."""
        return render_list_notes(self.findings)

    def __repr__(self) -> str:
        objective = "an index" if self.config.ranking.index else repr(self.config.leading_trait)
        cross_count = 0 if self.crosses is None else self.crosses["chosen"].sum()
        return (
            f"{type(self).__name__}({len(self.selection):,} lines ranked by {objective}, "
            f"traits {list(self.trait_lists)}, {cross_count} crosses chosen)"
        )

    def _tabulate_gains(self) -> pd.DataFrame | None:
        """Every trait's cohorts, each row with the trait's slope; None if no trait has a gain."""
        tables = {
            trait: gain.cohorts.assign(per_year=gain.per_year, per_year_se=gain.standard_error)
            for trait, result in self.trait_lists.items()
            if (gain := result.gain)
        }
        return pd.concat(tables, names=["trait"]).reset_index("trait") if tables else None

    def write_workbook(self, path: Path) -> None:
        """Write `selection.xlsx`: the selection, crosses and GCA, each trait's list, and gain."""
        trait = self.config.leading_trait
        sheets = [
            ("selection", self.selection),
            ("crosses", self.crosses),
            (f"combining ability, {trait}", self.combining_ability),
            *self.rankings.items(),
            ("genetic gain", self._tabulate_gains()),
        ]
        definition = make_finding(
            "selection_sheet_defined",
            has_index=bool(self.config.ranking.index),
            leading_trait=trait,
        )
        write_workbook(
            path,
            [(name, table) for name, table in sheets if table is not None],
            [definition, *self.findings],
        )
