"""The wording of every finding code, by topic. Notes are shown in this order."""

from gxeflow.findings.templates import (
    accuracy,
    columns,
    criteria,
    crosses,
    fields,
    genotypes,
    lists,
    pedigrees,
    records,
)

TEMPLATES = (
    records.TEMPLATES
    | fields.TEMPLATES
    | genotypes.TEMPLATES
    | pedigrees.TEMPLATES
    | columns.TEMPLATES
    | lists.TEMPLATES
    | accuracy.TEMPLATES
    | criteria.TEMPLATES
    | crosses.TEMPLATES
)
FORMATTERS = lists.FORMATTERS | accuracy.FORMATTERS | criteria.FORMATTERS | crosses.FORMATTERS
# Warnings about the list itself, which the terminal and the page repeat beside those on the data.
LIST_WARNING_CODES = (
    *("limit_unchecked", "limit_judged_by_prediction", "sheet_truncated", "top_lines_retired"),
    *("target_lacks_covariate", "target_has_no_records"),
    *("checks_have_no_records", "check_has_no_value"),
)
DROPPED_ENVIRONMENT_CODES, DROPPED_LINE_CODES = (
    {code for code, item in TEMPLATES.items() if (item.kind, item.action) == (kind, "dropped")}
    for kind in ("environment", "line")
)
