"""Findings of the adjustment of plots."""

from gxeflow.findings.template import define_item

TEMPLATES = {
    "field_layout_is_broken": define_item(
        "field",
        "flagged",
        "broken layout",
        "{plot_count:,} plots, so {consequence}",
        sentence="In {count}, plots lack a row and column or share them: {names}. Correct them, or "
        "name the column that tells fields apart: `columns: {{field: NAME}}`.",
    ),
    "fields_are_unconnected": define_item(
        "environment",
        "levelled",
        "its fields share no line",
        sentence="In {count}, the fields share no line, so that differences between them were "
        "taken for the soil's, except as far as the kinship explains them: {names}.",
    ),
    "field_is_unrandomised": define_item(
        "environment",
        "unrandomised",
        "sown in the order of the names",
        sentence="In {count}, lines were sown in the order of their names: {names}. If that put "
        "relatives together, their differences were taken for the soil's. Add markers or a column "
        "`family`, or else set `adjust_plots: false`.",
    ),
    "plot_samples_averaged": define_item(
        "environment",
        "averaged",
        "samples",
        "{row_count:,} rows",
        sentence="In {count}, some rows repeat a plot, and were averaged as samples of it: "
        "{names}.",
    ),
    "plots_adjusted": define_item(
        "environment", "adjusted", "for {terms}", sentence="Adjusted the plots of {count} {cause}."
    ),
}
