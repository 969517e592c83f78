"""The table of figures, and their export as PNG and PDF."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import matplotlib
import numpy as np
from fontTools import subset
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from gxeflow.config.version import VERSION
from gxeflow.report import accuracy_figures as accuracy
from gxeflow.report import comparison_figures as comparison
from gxeflow.report import cross_figures as crosses
from gxeflow.report import diagnostic_figures as diagnostic
from gxeflow.report import field_figures, gain_figure, loci_figure, stability_figures
from gxeflow.report import ranking_figures as ranking
from gxeflow.report import trial_figures as trial
from gxeflow.report.figure_metadata import EmbeddedFigure, FigureMetadata
from gxeflow.report.results import Results
from gxeflow.report.style import RC_PARAMS, list_fonts, shorten_trait, truncate_name

DPI = 150
TITLE_MARGIN = 0.05  # inches
MAX_TITLE_WIDTH = 95  # characters
MISSING_FONT_WARNING = (
    "Some names are not legible in this figure, since no font here has their script. Install one, "
    "such as Noto Sans, and delete the figures' directory; the tables have them in full."
)

# A PDF's glyphs are already positioned, so it needs none of these tables. Subsetting them takes
# half of the time for a small figure, and matplotlib has no option for it.
subset.Options._drop_tables_default += ["GSUB", "GPOS", "GDEF", "MATH", "kern"]


class FigureEntry(NamedTuple):
    name: str  # the stem of its files; one of `FIGURE_NAMES` in storage/layout.py
    section: str  # of the page
    # Its docstring is the caption. It returns None if the study has no data for the figure.
    plot: Callable[[Results], Figure | None]
    title: str
    # Plotted for every trait, for a data set's leading one, or only with `figures: all`.
    scope: Literal["trait", "dataset", "all"] = "trait"
    is_of_index: bool = False
    neutral_title: str = ""  # replaces `title` for a trait with no known better direction


FIGURES = [
    FigureEntry(
        "index_best_lines",
        "list",
        ranking.plot_index_lines,
        "The best lines by the index",
        is_of_index=True,
    ),
    FigureEntry(
        "index_crossing_plan",
        "list",
        crosses.plot_index_plan,
        "The crossing plan for the index",
        is_of_index=True,
    ),
    FigureEntry(
        "best_lines",
        "list",
        ranking.plot_best_lines,
        "The best lines",
        neutral_title="The highest lines",
    ),
    FigureEntry(
        "crossing_plan",
        "list",
        crosses.plot_crossing_plan,
        "The crossing plan",
        neutral_title="The crosses with the highest values",
    ),
    FigureEntry(
        "stability", "list", stability_figures.plot_stability, "Stability across environments"
    ),
    FigureEntry("genetic_gain", "list", gain_figure.plot_genetic_gain, "Genetic gain"),
    FigureEntry(
        "combining_ability", "list", crosses.plot_combining_ability, "General combining ability"
    ),
    FigureEntry(
        "trait_correlations", "list", ranking.plot_trait_correlations, "Correlations between traits"
    ),
    FigureEntry("large_loci", "list", loci_figure.plot_large_loci, "Large loci"),
    FigureEntry(
        "genetic_correlations",
        "trials",
        ranking.plot_genetic_correlations,
        "Which environments behave alike",
    ),
    FigureEntry("field_maps", "trials", field_figures.plot_field_maps, "The fields"),
    FigureEntry(
        "connections", "trials", trial.plot_shared_lines, "Lines that environments share", "dataset"
    ),
    FigureEntry("phenotypes", "trials", trial.plot_phenotypes, "The records", "all"),
    FigureEntry(
        "correlations", "trials", trial.plot_correlations, "Correlations between records", "all"
    ),
    FigureEntry("accuracy", "results", accuracy.plot_accuracy, "Accuracy", "dataset"),
    FigureEntry(
        "behind_the_best",
        "results",
        comparison.plot_differences_from_best,
        "Differences from the most accurate",
        "all",
    ),
    FigureEntry(
        "accuracy_by_environment",
        "results",
        accuracy.plot_accuracy_by_environment,
        "Accuracy by environment",
        "all",
    ),
    FigureEntry("msep", "results", accuracy.plot_msep, "Error of prediction", "all"),
    FigureEntry(
        "predicted_and_observed",
        "results",
        accuracy.plot_predicted_and_observed,
        "Predicted and observed",
        "all",
    ),
    FigureEntry("schemes", "contrasts", accuracy.plot_schemes, "Schemes side by side", "all"),
    FigureEntry(
        "gains", "contrasts", comparison.plot_gains, "Gains of structures and schemes", "all"
    ),
    FigureEntry(
        "networks_and_traditional",
        "contrasts",
        comparison.plot_network_gains,
        "Networks against other models",
        "all",
    ),
    FigureEntry(
        "network_pairs",
        "contrasts",
        comparison.plot_network_pairs,
        "Networks against each other",
        "all",
    ),
    FigureEntry("population", "details", trial.plot_population, "The population", "dataset"),
    FigureEntry("genotypes", "details", trial.plot_genotypes, "The marker calls", "all"),
    FigureEntry(
        "heritabilities", "details", diagnostic.plot_heritabilities, "Heritabilities", "all"
    ),
    FigureEntry("likelihood", "details", diagnostic.plot_likelihood, "The choice of kernel", "all"),
    FigureEntry(
        "marker_effects", "details", diagnostic.plot_marker_effects, "Marker effects", "all"
    ),
    FigureEntry("traces", "details", diagnostic.plot_traces, "The samplers' chains", "all"),
    FigureEntry(
        "grid_search", "details", diagnostic.plot_grid_search, "The networks' search", "all"
    ),
    FigureEntry("time_per_fit", "details", comparison.plot_time_per_fit, "Time per fit", "all"),
]


def save_figures(
    results: Results, output_directory: Path, is_leading_trait: bool, include_all: bool
) -> list[FigureMetadata]:
    """Save each requested figure in `output_directory`, and return their metadata for the page."""
    is_requested = {"trait": True, "dataset": is_leading_trait or include_all, "all": include_all}
    with matplotlib.rc_context(RC_PARAMS | {"font.family": list_fonts()}):
        metadata = (
            _save_figure(results, output_directory, entry)
            for entry in FIGURES
            if is_requested[entry.scope]
        )
        return list(filter(None, metadata))


def get_caption(plot: Callable[[Results], Figure | None]) -> str:
    return " ".join(str(plot.__doc__).replace("`", "").split())


def encode_figure(name: str, plot: Callable[[], Figure]) -> EmbeddedFigure:
    """Return the figure that `plot` makes, with the title and caption of `name` in `FIGURES`."""
    entry = next(entry for entry in FIGURES if entry.name == name)
    with matplotlib.rc_context(RC_PARAMS | {"font.family": list_fonts()}):
        (figure := plot()).savefig(content := io.BytesIO(), format="png", dpi=DPI)
    return {
        **_describe_figure(entry, figure, Image.open(content).size, ""),
        "png": base64.b64encode(content.getvalue()).decode(),
        "file": "",
    }


def _describe_figure(
    entry: FigureEntry, figure: Figure, size: tuple[int, int], warning: str
) -> FigureMetadata:
    return {
        "name": entry.name,
        "section": entry.section,
        "title": entry.title,
        "size": size,
        "finding": str(figure.get_label()),
        "caption": get_caption(entry.plot),
        "warning": warning,
    }


def _save_figure(
    results: Results, output_directory: Path, entry: FigureEntry
) -> FigureMetadata | None:
    creator, path = f"gxeflow {VERSION}", output_directory / entry.name
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.filterwarnings("always", "Glyph .* missing")
        if (figure := entry.plot(results)) is None:
            return None
        simulated_suffix = ", simulated" * (results.simulated and results.dataset != "simulated")
        if entry.neutral_title and not results.is_objective:
            entry = entry._replace(title=entry.neutral_title)
        title = entry.title + f": {shorten_trait(results.trait)}" * (not entry.is_of_index)
        title += f" ({truncate_name(results.dataset)}{simulated_suffix})"
        # A layout engine positions the title itself.
        y = None if figure.get_layout_engine() else 1 - TITLE_MARGIN / figure.get_figheight()
        figure.suptitle(textwrap.fill(title, MAX_TITLE_WIDTH), y=y)
        figure.set_dpi(DPI)
        (canvas := FigureCanvasAgg(figure)).draw()
        # A palette makes the page a third of the size.
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        image.quantize(255, Image.Quantize.MAXCOVERAGE).save(path.with_suffix(".png"))
        figure.set_layout_engine(None)  # reuse the layout, which is slow to compute
        figure.savefig(
            path.with_suffix(".pdf"), dpi=300, metadata={"Creator": creator, "CreationDate": None}
        )
    has_missing_glyphs = any("Glyph" in str(warning.message) for warning in caught_warnings)
    return _describe_figure(entry, figure, image.size, MISSING_FONT_WARNING * has_missing_glyphs)
