"""Findings on how `limits` affected a list: culled lines, and lines without information."""

from collections.abc import Iterator

import pandas as pd

from gxeflow.config.ranking import Limits
from gxeflow.findings import Finding, make_finding

UNCHECKED_PREFIX = "unchecked_"  # of a limited trait's column, true for lines without information
MAX_EXAMPLE_LINES = 5


def list_unchecked_lines(ranking: pd.DataFrame) -> dict[str, list[str]]:
    """By limited trait, the sorted lines of `ranking` that have no information on it."""
    return {
        column.removeprefix(UNCHECKED_PREFIX): sorted(ranking["line"][ranking[column]])
        for column in ranking.filter(regex=f"^{UNCHECKED_PREFIX}")
        if ranking[column].any()
    }


def describe_limits(ranking: pd.DataFrame, limits: Limits) -> Iterator[Finding]:
    if "culled" in ranking:
        culled_count = int(ranking["rank"].isna().sum())
        yield make_finding(
            "lines_culled",
            culled_count=culled_count,
            line_count=len(ranking),
            limits=limits,
            checks=sorted(ranking["line"][ranking["rank"].notna() & (ranking["culled"] != "")]),
        )
    for trait, lines in list_unchecked_lines(ranking).items():
        yield make_finding(
            "limit_unchecked", trait, line_count=len(lines), first_lines=lines[:MAX_EXAMPLE_LINES]
        )


def describe_predicted_limit(
    ranking: pd.DataFrame, trait: str, limits: Limits
) -> Iterator[Finding]:
    """Count the trial's lines that pass the limit on `trait` by prediction alone."""
    if trait in limits and "culled" in ranking:
        is_predicted = (ranking["status"] == "untested") & (ranking["culled"] == "")
        is_predicted &= ~ranking[UNCHECKED_PREFIX + trait]
        if line_count := int(is_predicted.sum()):
            yield make_finding("limit_judged_by_prediction", trait, line_count=line_count)
