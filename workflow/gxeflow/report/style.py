"""The figures' shared style, and helpers for their layout and labels."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any, TypedDict

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.


class MarkerStyle(TypedDict):
    color: str
    marker: str


COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
MARKER_SHAPES = "osD^vPX*<"
STATUS_STYLES: dict[str, MarkerStyle] = {
    "tested": {"color": COLOURS[0], "marker": "o"},
    "untested": {"color": COLOURS[1], "marker": "s"},
    "candidate": {"color": COLOURS[2], "marker": "D"},
    "check": {"color": COLOURS[6], "marker": "^"},
}
# Paul Tol's muted colours, so that structures and line statuses have distinct palettes.
STRUCTURE_COLOURS = ("#332288", "#999933", "#88CCEE", "#CC6677", "#117733", "#AA4499", "#44AA99")
# Fallback fonts for scripts that DejaVu Sans lacks, used if installed.
FALLBACK_FONT_PATTERN = re.compile(
    r"Noto Sans( CJK \w+| Devanagari| Bengali| Thai| Tamil| Ethiopic| Arabic)|WenQuanYi Micro Hei"
    r"|Microsoft YaHei|Malgun Gothic|Nirmala UI|PingFang SC|Arial Unicode MS"
)
ONTOLOGY_SUFFIX = re.compile(r"(?<=.)\|\w+:\d+$")  # as in Breedbase's `Yield|CO_321:0001218`
# By `ListConfig.get_direction`. The arrows rotate with the label of a y axis.
DIRECTION_LABELS = {-1: "\n← lower is better", 0: "", 1: "\nhigher is better →"}
STRUCTURE_ORDER = ("gxe", "main", "single", "auto", "unstructured", "factor", "covariates")
FIGURE_WIDTH = 7.5  # inches: a journal's full page

RC_PARAMS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1,  # the automatic position measures all tick labels at every draw
    "figure.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a `$` in a user's name is only a character
}


def list_fonts() -> list[str]:
    return [
        "DejaVu Sans",
        *sorted(filter(FALLBACK_FONT_PATTERN.fullmatch, fontManager.get_font_names())),
    ]


def attach_finding(figure: Figure, finding: str) -> Figure:
    """Attach `finding`, the first sentence of the caption, to `figure`, and return it."""
    figure.set_label(finding)
    return figure


def create_panels(
    titles: Sequence[str], height: float, column_count: int = 3, **subplot_options: Any
) -> tuple[Figure, list[Axes]]:
    """Create a figure with one panel per title, `height` inches high, wrapped into rows."""
    row_count = -(-len(titles) // column_count)
    column_count = -(-len(titles) // row_count)
    figure = Figure(figsize=(FIGURE_WIDTH, 0.6 + row_count * height), layout="constrained")
    axes = list(figure.subplots(row_count, column_count, squeeze=False, **subplot_options).flat)
    for axis, title in zip(axes, titles, strict=False):
        axis.set_title(textwrap.fill(title, 84 // column_count, max_lines=2))
    for index in range(len(titles), len(axes)):
        axes[index].remove()
        axes[index - column_count].xaxis.set_tick_params(labelbottom=True)
    return figure, axes[: len(titles)]


def assign_styles(names: Iterable[str], colours: Sequence[str] = COLOURS) -> dict[str, MarkerStyle]:
    """Assign each name a colour and a marker shape, so that colour is never the only cue."""
    combinations = zip(dict.fromkeys(names), cycle(colours), cycle(MARKER_SHAPES))
    return {name: {"color": colour, "marker": shape} for name, colour, shape in combinations}


def assign_structure_styles(structures: Iterable[str]) -> dict[str, MarkerStyle]:
    """Assign each of `structures` a style that is the same in every figure."""
    structures = list(structures)
    return {
        name: style
        for name, style in assign_styles([*STRUCTURE_ORDER, *structures], STRUCTURE_COLOURS).items()
        if name in structures
    }


def add_legend(figure: Figure, styles: dict[str, MarkerStyle]) -> None:
    handles = [Line2D([], [], linestyle="", **style) for style in styles.values()]
    labels = [truncate_name(name) for name in styles]
    figure.legend(handles, labels, loc="outside right center", ncols=1 + len(styles) // 13)


def shorten_trait(trait: str, max_length: int = 40) -> str:
    """Return `trait` without an ontology's identifier, so that its name and unit stay whole."""
    return truncate_name(ONTOLOGY_SUFFIX.sub("", trait), max_length)


def format_value_label(text: str, direction: int, width: int = 40) -> str:
    """Return an axis label wrapped at `width`, with an arrow towards any better `direction`."""
    return textwrap.fill(text, width) + DIRECTION_LABELS[direction]


def label_rows(axis: Axes, names: Sequence[str], max_length: int = 28) -> None:
    """Label the y axis with `names`, the first on top."""
    axis.set_yticks(range(len(names)), [truncate_name(name, max_length) for name in names])
    axis.set_ylim(len(names) - 0.5, -0.5)


def truncate_name(name: str, max_length: int = 28) -> str:
    """Replace the middle of `name` with an ellipsis if it exceeds `max_length` characters."""
    return (
        name
        if len(name) <= max_length
        else f"{name[: 3 * max_length // 5]}…{name[1 - 2 * max_length // 5 :]}"
    )


def label_columns(axis: Axes, names: Sequence[str]) -> None:
    """Label the x axis with `names`, subsampled if there are more than 40."""
    step = 1 + len(names) // 41
    labels = [truncate_name(name) for name in names[::step]]
    rotation, alignment = (45, "top") if len(labels) <= 20 else (90, "center")
    axis.set_xticks(
        range(0, len(names), step),
        labels,
        ha="right",
        rotation_mode="anchor",
        rotation=rotation,
        va=alignment,
    )
