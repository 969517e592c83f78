"""The record of one finding."""

from typing import NamedTuple, TypedDict, cast

from gxeflow.findings.keys import Answer
from gxeflow.findings.template import Severity
from gxeflow.findings.templates import TEMPLATES


class ConflictLink(TypedDict):
    """A row of pedigree_conflicts.csv, without its `line`."""

    parent: str
    expected: float
    observed: float
    compared_with: str


class FindingValues(TypedDict, total=False):
    """The values that code reads by name. Any others only fill in the finding's template."""

    accuracy_by_year: dict[str, dict[str, float]]  # by kind of line, then by year
    name: str  # of the line, marker, environment or file
    line: str
    environment: str
    value: float  # of all records of a constant environment
    proper_name: str  # that `name` was merged into
    original: str  # the line that `name` nearly duplicates
    traits: list[str]  # that a fit used beside its own
    links: list[ConflictLink]
    sites: dict[str, float]  # by site, its share of a list's target
    keys: Answer  # the data set keys that would state how a file was read
    answers: list[Answer]  # of a question, the likeliest first
    meanings: list[str]  # of `answers`


class Finding(NamedTuple):
    """It is stored as a JSON array, so `values` hold only what JSON can."""

    code: str  # a key of `TEMPLATES`
    severity: Severity
    trait: str  # the only trait that it concerns, or empty for all
    values: FindingValues


class FindingRecord(TypedDict):
    """A `Finding` as a JSON object."""

    code: str
    severity: Severity
    trait: str
    values: FindingValues


def make_finding(code: str, trait: str = "", **values: object) -> Finding:
    return Finding(code, TEMPLATES[code].severity, trait, cast(FindingValues, values))
