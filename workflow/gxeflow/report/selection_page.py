"""Renders `selection_page.html`: the decision, lists and crosses, without cross-validation."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gxeflow.config.names import make_file_name
from gxeflow.config.version import VERSION
from gxeflow.findings.rendering import render_notes_by_code
from gxeflow.report.cells import drop_empty_columns
from gxeflow.report.figure_metadata import EmbeddedFigure
from gxeflow.report.selection_section import build_selection_view
from gxeflow.report.templating import render_template
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.storage.result_tables import write_table
from gxeflow.trial import Trial

MAX_CELL_COUNT = 400_000  # of a file; a larger one would not fit the page, and is not written


def render_selection_page(result: SelectionResult, trial: Trial) -> str:
    """A self-contained HTML page for `result`, which was computed from `trial`."""
    view, gca = build_selection_view(result, trial, "", "crosses.csv"), result.combining_ability
    noise_notes = render_notes_by_code(result.list_findings, "records_may_be_noise")
    with TemporaryDirectory() as directory:
        return render_template(
            "selection_page.html",
            True,
            Path(directory),
            list(_write_files(result, Path(directory))),
            location_of_files="too large for the page; save it from Python",
            name=trial.name,
            version=VERSION,
            selection=view,
            warnings=[*noise_notes, *view.warnings, *trial.notes],
            combining_ability=None if gca is None else drop_empty_columns(gca),
            gain_figures=[*_draw_gain_figures(result, trial)],
        )


def _write_files(result: SelectionResult, directory: Path) -> Iterator[str]:
    """Write the workbook and the tables, and yield their paths in `directory`."""
    tables = {
        "selection.csv": result.selection,
        "crosses.csv": result.crosses,
        "combining_ability.csv": result.combining_ability,
        **{f"{make_file_name(t)}_ranking.csv": table for t, table in result.rankings.items()},
    }
    if sum(table.size for table in tables.values() if table is not None) <= MAX_CELL_COUNT:
        SelectionResult.write_workbook(result, directory / "selection.xlsx")
        yield "selection.xlsx"
    for path, table in tables.items():
        if table is not None and table.size <= MAX_CELL_COUNT:
            write_table(directory / path, table)
            yield path


def _draw_gain_figures(result: SelectionResult, trial: Trial) -> Iterator[EmbeddedFigure]:
    for trait, trait_list in result.trait_lists.items():
        if trait_list.gain:
            # Deferred, since matplotlib is slow to import.
            from gxeflow.report.figures import encode_figure
            from gxeflow.report.gain_figure import plot_cohorts

            lower_is_better = trait in result.config.ranking.lower_is_better
            plot = partial(plot_cohorts, trait_list.gain, lower_is_better, trait)
            if scale := trial.traits[trait].scale:
                plot = partial(plot, bounds=(scale.minimum, scale.maximum))
            yield encode_figure("genetic_gain", plot)
