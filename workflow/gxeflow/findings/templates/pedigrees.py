"""Findings about pedigrees."""

from gxeflow.findings.template import define_item

TEMPLATES = {
    "pedigree_conflict": define_item(
        "line",
        "flagged",
        "the markers contradict the pedigree",
        "relationship with {relative}: {observed:.2f}, expected {expected:.2f}",
        sentence="The markers contradict the pedigree of {count}: {names}. Usually the sample was "
        "swapped or mislabelled. These lines keep their markers, and lose their recorded parents; "
        "see pedigree_conflicts.csv.",
    ),
    "pedigree_is_sparse": define_item(
        "pedigree",
        "flagged",
        "has only {line_count:,} of the {total:,} genotyped lines",
        name="pedigree",
        sentence="The pedigree has only {line_count:,} of the {total:,} genotyped lines, so models "
        "are compared without it.",
    ),
    "purdy_string_is_ambiguous": define_item(
        "line",
        "flagged",
        "parents taken as unknown, since the order of crosses is ambiguous",
        "{text}",
    ),
    "pedigree_line_renamed": define_item(
        "line", "renamed", "in the pedigree", "to {proper_name}", severity="info"
    ),
}
