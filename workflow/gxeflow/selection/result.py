"""A list or a table of crosses, with the findings that describe it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict, cast

import pandas as pd

from gxeflow.findings import Finding
from gxeflow.findings.finding import FindingRecord
from gxeflow.findings.rendering import render_list_notes
from gxeflow.selection.gain import GainSlope, GeneticGain


class ResponseRow(TypedDict):
    """A row of an index's response.csv."""

    trait: str
    tested: float
    chosen: float
    response: float


class FrontierRow(TypedDict):
    """A row of crossing_plans.csv."""

    kinship: float
    mean: float
    usefulness: float
    parents: int
    chosen: bool


class ListMetadata(TypedDict):
    notes: list[str]
    data_notes: list[str]
    findings: list[FindingRecord]
    response: NotRequired[list[ResponseRow]]
    frontier: NotRequired[list[FrontierRow]]
    genetic_gain: NotRequired[GainSlope]


@dataclass(frozen=True, eq=False)
class TableResult:
    table: pd.DataFrame
    findings: Sequence[Finding] = ()
    response: Sequence[ResponseRow] = ()
    frontier: Sequence[FrontierRow] = ()
    gain: GeneticGain | None = None
    record_sd: float = math.nan  # of one trait's list; the unit of its weight in an index

    def build_metadata(self) -> ListMetadata:
        """The entries of ranking.json, and of `attrs` in the Python API. All are plain JSON."""
        metadata: ListMetadata = {
            "notes": render_list_notes(self.findings),
            "data_notes": render_list_notes(f for f in self.findings if f.severity == "warning"),
            "findings": [cast(FindingRecord, finding._asdict()) for finding in self.findings],
        }
        if self.response:
            metadata["response"] = list(self.response)
        if self.frontier:
            metadata["frontier"] = list(self.frontier)
        if self.gain:
            metadata["genetic_gain"] = {
                "per_year": self.gain.per_year,
                "se": self.gain.standard_error,
            }
        return metadata


def deduplicate_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Keep each first occurrence. Findings are unhashable, since their values are dicts."""
    unique_findings: list[Finding] = []
    for finding in findings:
        if finding not in unique_findings:
            unique_findings.append(finding)
    return unique_findings
