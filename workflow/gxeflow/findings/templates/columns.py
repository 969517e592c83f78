"""Findings and questions about tables: their columns' roles, and the spelling of names."""

from gxeflow.findings.template import Template, define_item

INVALID_CELLS = "{cell} is not {expected}. The text among the values of {trait!r} is: {counts}. "


def _define_question(sentence: str) -> Template:
    return Template("question", sentence)


TEMPLATES: dict[str, Template] = {
    "file_read": define_item("file", "read", "{description}", severity="info"),
    "factors_read": define_item("file", "read", "{description}", name="factors", severity="info"),
    "short_years_assumed": define_item(
        "environment",
        "assumed",
        "two digits of each name are its year",
        "{year}",
        sentence="Assumed that {cause}, as in {names}. If not, add a column of years, or rename "
        "the environments.",
    ),
    "environment_has_no_year": define_item(
        "environment",
        "flagged",
        "no year",
        sentence="Found no year for {count}, unlike the others: {names}. Give all their years in "
        "a column `year`, or leave these out with `exclude`.",
    ),
    "environment_column_assumed": define_item(
        "column",
        "assumed",
        "its labels tell each line's rows apart",
        sentence="Took {names} as the environment, since {cause}.",
    ),
    "trait_assumed": define_item(
        "trait",
        "assumed",
        "the only matching variable",
        "{variable}",
        sentence="Took {cause} for the trait {names}.",
    ),
    "column_is_no_environment": define_item("column", "set aside", "no environment", "{evidence}"),
    "summary_rows": define_item(
        "rows", "set aside", "summaries of other rows", name="{row_count:,} with {column} {label}"
    ),
    "column_averaged": define_item("column", "flagged", "averaged as plots", "{means}"),
    "entry_sets_pooled": define_item(
        "column",
        "flagged",
        "divides an environment's lines into sets",
        "{means}",
        sentence="Took as genetic the differences between the sets of lines in {names}. If they "
        "grew in different fields, add that column to `columns: {{environment: }}`.",
    ),
    "file_lacks_trait": define_item(
        "table", "flagged", "no such trait", sentence="Found no {trait} in {count}: {names}."
    ),
    "file_lacks_errors": define_item(
        "table",
        "flagged",
        "no standard errors",
        sentence="Used no standard errors of {trait}, since there are none in {count}: {names}.",
    ),
    "environment_in_several_files": define_item(
        "environment",
        "merged",
        "the same name and year in several files",
        "{sources:examples}",
    ),
    "line_renamed": define_item("line", "renamed", "by `aliases`", "to {proper_name}"),
    "environment_renamed": define_item(
        "environment", "renamed", "by `aliases`", "to {proper_name}"
    ),
    "line_spellings_joined": define_item("line", "renamed", "another spelling", "of {proper_name}"),
    "hybrids_merged": define_item("line", "merged", "the same parents", "with {proper_name}"),
    "covariate_is_constant": define_item("covariate", "dropped", "constant"),
    "environment_without_covariates": define_item(
        "environment", "kept", "absent from the covariates, so fitted without them"
    ),
    "decimal_mark_unclear": _define_question(
        "{cell} has a mark that may be a decimal or separate thousands. Name the decimal mark: "
        "{choices}."
    ),
    "text_may_be_numbers": _define_question(
        INVALID_CELLS + "Correct it; or check these suggested values, and set {0}. If it all "
        "stands for a missing value, set {1}."
    ),
    "text_may_be_missing": _define_question(
        INVALID_CELLS
        + "If it stands for a missing value, set {0}. Otherwise correct it, or give its "
        "values under `recode`, in the form {example:yaml}."
    ),
    "line_column_unclear": _define_question(
        "{source}: which column holds the lines? {evidence}. Name it: {choices}. A parent, a site "
        "or an entry's number is no line, and a table with a column per line must be "
        "turned round."
    ),
    "environment_column_unclear": _define_question(
        "{source}: the environment could be any of the columns {candidates:examples}. Combine "
        "them, or name one without empty cells: {choices}."
    ),
    "lines_or_environments": _define_question(
        "{source}: one of the columns {headings:examples} holds the lines, and the other the "
        "environments, but which? Set {choices}."
    ),
    "lines_repeat_in_families": _define_question(
        "{source}: the names in {line!r} recur under several values of {family!r}. If the two "
        "columns name a line together, set {0}. If not, set {1}."
    ),
    "rows_are_hybrids": _define_question(
        "{source}: its rows look like hybrids of the lines in {parents:examples}. If they are, set "
        "{0}. If not, set {1}."
    ),
    "rows_are_testcrosses": _define_question(
        "{source}: its rows look like hybrids of the lines in {parents:examples}, but those in "
        "{tester!r} have no genotypes. To rank the crosses and their parents, set {0}. To rank "
        "only the genotyped lines, with each tester as an environment, set {1}. If that column "
        "says nothing of the rows, set {2}."
    ),
    "names_are_hybrids": _define_question(
        "{source}: lines such as {lines:examples} look like hybrids of the genotyped lines. If "
        "they are, set {0}."
    ),
    "trait_column_absent": _define_question(
        "{source}: there is no column {name!r}. {suggestion} Name the traits to rank, as in {0}."
    ),
    "file_has_no_trait": _define_question(
        "{source} has no trait {name!r}, but it has {candidates:examples}. If one of those is "
        "meant, set {choices}. If they are environments, add `layout: wide` to the file's entry. "
        "Otherwise remove the file from `phenotypes`."
    ),
    "trait_names_differ": _define_question(
        "{sources[0]} has the trait {names[0]!r}, and {sources[1]} has {names[1]!r}. If they are "
        "the same trait, set {0}. If they are different, set {1}."
    ),
    "file_years_unknown": _define_question(
        "{sources:examples} each have plots of {environments:examples}, and no year. Give each "
        "file its `year`, such as 2024; or number the years. If they are from{choices}"
    ),
    "files_share_environments": _define_question(
        "{sources:examples} each have plots of {environments:examples}, which would be averaged "
        "as plots. If {labels:examples} are{choices}"
    ),
    "factor_levels_nearly_match": _define_question(
        "{source}: the {factor}s {pairs} have near names, and never occur in the same year. If "
        "each pair is one {factor}, set {0}. If they are different, set {1}."
    ),
    "factor_is_blank_in_some_years": _define_question(
        "{source}: the plots of {years} have no {factor}, but other years have "
        "{levels:examples}, so they would count as sites of their own. If a column holds it, name "
        "it as `{factor}` under `columns`, or fill in its cells. If all are of{choices}"
    ),
    "lines_repeat_in_wide_table": _define_question(
        "{source}: lines such as {line!r} have several rows, but no column is called environment "
        "or {name!r}. If its columns are traits, set {0}. If they are environments and the rows "
        "are plots, set {1}."
    ),
    "columns_may_be_traits": _define_question(
        "{source}: are the columns {columns:examples} different traits, or {name!r} in different "
        "environments? {evidence} If they are{choices}"
    ),
    "column_explains_records": _define_question(
        "{source}: the column {column!r} splits the plots into parts that would be averaged as "
        "plots, but {means}. If its values are{choices}"
    ),
    "rows_differ_as_years": _define_question(
        "{source}: some lines have several rows, which differ far more than plots do: {means}. If "
        "they are from different years or trials, add a column that says which. If they are plots, "
        "set {choices}."
    ),
    "names_differ_in_spelling": _define_question(
        "{source}: the {kind} {pairs} differ only in spelling or letter case. If they are{choices}"
    ),
    "line_names_nearly_match": _define_question(
        "{sources[0]} has records of {names:examples}, which have no genotypes, and {sources[1]} "
        "has {genotyped_names:examples}, which have no records. If they are the same lines, set "
        "{0}. If they are different, set {1}."
    ),
    "pedigree_names_nearly_match": _define_question(
        "{source} has {names:examples}, which the trial lacks, and the trial has "
        "{trial_names:examples}. If they are the same lines, set {0}. If they are different, "
        "set {1}."
    ),
    "secondary_environments_unknown": _define_question(
        "{source} has the environments {names:examples}, but the phenotypes have "
        "{environments:examples}. If they are the same fields, pair them, perhaps as in {0}. If "
        "they are other fields, set {1}."
    ),
}
