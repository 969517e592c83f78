"""Findings about marker files, kinships and the lines that they have."""

from gxeflow.findings.template import Severity, Template, define_item

_PANEL_IMPUTATION = (
    "{line_count:,} lines lack {absent_count:,} markers, and {shared_count:,} common markers "
    "explain {explained_fraction:.0%} of their variance"
)


def _define_dropped_line(cause: str, detail: str = "") -> Template:
    return define_item(
        "line", "dropped", cause, detail, sentence="Left out {count} ({cause}): {names}."
    )


def _define_ungenotyped_line(cause: str, detail: str = "") -> Template:
    sentence = "Kept {count} without markers ({cause}): {names}."
    return define_item("line", "flagged", cause, detail, sentence=sentence)


def _define_dropped_marker(
    cause: str, detail: str = "", severity: Severity = "warning"
) -> Template:
    return define_item("marker", "dropped", cause, detail, severity=severity)


TEMPLATES = {
    "line_ranked_without_genotypes": _define_ungenotyped_line("not genotyped"),
    "line_ranked_without_calls": _define_ungenotyped_line(
        "too few calls", "{call_count} of {marker_count}"
    ),
    "line_not_genotyped": _define_dropped_line("not genotyped"),
    "line_has_few_calls": _define_dropped_line("too few calls", "{call_count} of {marker_count}"),
    "line_is_filler": _define_dropped_line("a filler"),
    "line_has_only_secondary_records": _define_dropped_line(
        "with secondary records, but not among the `markers`"
    ),
    "line_is_parent": _define_dropped_line("a parent, and no hybrid"),
    "hybrid_has_no_parents": _define_dropped_line("no parents given"),
    "parent_not_genotyped": _define_dropped_line("neither parent is genotyped", "{parents}"),
    "parent_is_unrelated": define_item(
        "line",
        "flagged",
        "a parent without genotypes",
        sentence="Took {count} as unrelated to all other parents ({cause}): {names}. If such a "
        "parent is genotyped under another spelling, pair the two under `aliases`.",
    ),
    "parent_related_by_pedigree": define_item(
        "line",
        "flagged",
        "a parent without genotypes",
        sentence="Related {count} to the other parents through the pedigree ({cause}): {names}.",
    ),
    "parent_names_nearly_match": define_item(
        "line",
        "flagged",
        "a parent whose name nearly matches another's",
        "{other_name}",
        sentence="Kept {count} apart ({cause}): {names}. If that is a misspelling, pair the two "
        "names under `aliases`; if not, pair the name with itself.",
    ),
    "samples_merged": define_item(
        "line",
        "merged",
        "its {sample_count} samples differ in {conflict_count} of {shared_count} shared calls",
    ),
    "line_in_several_files": define_item(
        "line",
        "merged",
        "in several marker files",
        "{conflict_count} of {shared_count} shared calls differ",
        severity="info",
    ),
    "line_differs_between_files": define_item(
        "line",
        "flagged",
        "calls differ between marker files; used {used_source}, not {unused_source}",
        "{conflict_count} of {shared_count} shared calls",
    ),
    "coding_reconciled": define_item(
        "file", "recoded", "read as coded from {low:g} to {high:g}, to agree with the other files"
    ),
    "marker_allele_swapped": define_item(
        "marker", "recoded", "{source} counts the other allele", severity="info"
    ),
    "marker_allele_swap_inferred": define_item(
        "marker", "recoded", "{source} counts the other allele, by frequency and linkage"
    ),
    "marker_alleles_differ": define_item("marker", "set aside", "other alleles in {source}"),
    "marker_has_few_lines": _define_dropped_marker("only in files with too few lines"),
    "panel_imputed": define_item("panel", "imputed", _PANEL_IMPUTATION, severity="info"),
    "panel_shares_few_markers": define_item(
        "panel",
        "imputed",
        _PANEL_IMPUTATION,
        sentence="{names} shares too few markers with the other panels: {cause}. Its lines' "
        "relationships are uncertain; genotype more markers on both panels.",
    ),
    "line_is_near_duplicate": define_item("line", "flagged", "near-duplicate", "of {original}"),
    "line_not_in_pedigree": define_item("line", "flagged", "not in the pedigree"),
    # Dropping markers that carry little is the filter's purpose, and needs no note.
    "marker_has_one_allele": _define_dropped_marker("no alternative allele", severity="info"),
    "marker_is_constant": _define_dropped_marker("constant", severity="info"),
    "marker_is_constant_in_hybrids": _define_dropped_marker(
        "constant", "among the hybrids", "info"
    ),
    "marker_is_rare": _define_dropped_marker("rare allele", "frequency {frequency:.4f}", "info"),
    "marker_has_no_calls": _define_dropped_marker("no calls"),
    "marker_has_missing_calls": _define_dropped_marker("too many missing calls", "{missing:.1%}"),
    "marker_not_in_both_files": _define_dropped_marker("not in both files"),
    "marker_is_repeated": _define_dropped_marker("repeated ID"),
    "marker_is_multiallelic": _define_dropped_marker("more than two alleles"),
    "marker_has_no_genotype_field": _define_dropped_marker("no GT or DS calls"),
    "marker_failed_filter": _define_dropped_marker("failed the VCF's FILTER", "{filter}"),
    "markers_named_by_position": define_item(
        "markers", "named", "by chromosome and position", name="{marker_count} without an ID"
    ),
    "half_calls": define_item(
        "calls", "set missing", "one allele unknown", name="{call_count} half calls"
    ),
    "calls_outside_coding": define_item(
        "calls", "set missing", "outside the `coding`", name="all of {code_value}"
    ),
    "column_has_no_genotypes": define_item(
        "column", "set aside", "holds no genotypes", severity="info"
    ),
    "column_is_dominance_code": define_item("column", "set aside", "PLINK's dominance code"),
    "call_code_is_ambiguous": Template(
        "question",
        "{source}: its calls run from {low} to {high}, but {fraction:.1%} are {code_value}. If "
        "that stands for a missing call, set {0}. If it is a genotype, set {1}.",
    ),
    "ploidy_is_unknown": Template(
        "question",
        "{source}: dosages run up to {maximum:g}, at {marker!r}, and the ploidy is not evident. "
        "If it is {ploidy}, set {0}. If the lines are diploid, correct the dosages above 2.",
    ),
    "sheet_is_ambiguous": Template(
        "question", "{source} has the sheets {sheets}. Name one, as in {0}."
    ),
    "r_object_is_ambiguous": Template(
        "question",
        "{source} holds {objects}, and it is not evident which is the {role}. Name it, as in {0}, "
        "or list several to join their rows.",
    ),
    "kinship_repaired": define_item(
        "kinship", "repaired", "eigenvalues down to {eigenvalue:.2g} were set to zero"
    ),
}
