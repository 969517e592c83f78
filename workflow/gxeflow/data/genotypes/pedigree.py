"""Aligns a pedigree relationship matrix with the trial's lines."""

import numpy as np

from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Pedigree
from gxeflow.trial.parentage import UNKNOWN, Parentage


def align_pedigree(
    source: str, parentage: Parentage, lines: list[str]
) -> tuple[Pedigree, list[Finding]]:
    """Return `Pedigree.from_parentage`, after checking that `parentage` has enough of `lines`."""
    is_absent = parentage.find_indices(lines) == UNKNOWN
    pedigree = Pedigree.from_parentage(parentage, lines) if is_absent.mean() <= 0.5 else None
    if pedigree is None:
        raise GxeflowError(
            f"{source} tells {np.count_nonzero(~is_absent):,} of the {len(lines):,} genotyped "
            "lines apart; at least half are needed. It has "
            f"{format_examples(filter(None, parentage.names.tolist()), 3)}; the trial has "
            f"{format_examples(lines, 3)}."
        )
    absent_lines = np.array(lines)[is_absent].tolist()
    return pedigree, [make_finding("line_not_in_pedigree", name=line) for line in absent_lines]
