"""Maps of the fields. A function's docstring is its caption."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from gxeflow.config.names import make_natural_sort_key
from gxeflow.report.results import Results
from gxeflow.report.style import FIGURE_WIDTH, attach_finding, truncate_name

MAX_MAP_COUNT = 12
COLUMN_TITLES = {"observed": "Records", "trend": "Design and trend", "residual": "Residuals"}
TOP_MARGIN, BOTTOM_MARGIN, TICK_LABEL_HEIGHT = 0.45, 0.15, 0.25  # inches
MAPS_EXTENT, SCALE_EXTENT = (0.085, 0.815), (0.912, 0.011)  # left and width, as fractions
MAP_GAP = 0.05  # as a fraction of a map's width


def plot_field_maps(results: Results) -> Figure | None:
    """Each plot's record, what was taken off it for its place in the field, and what is left after
    the line's value too, which should show no pattern.

    A row of maps shares one scale, around the environment's mean. Several fields lie one above
    another. Grey plots have no record, and a cross marks one that was set aside. Of more than
    twelve environments, those shown are the flagged ones and those with the strongest trend.
    """
    plots = results.read_table("plots").dropna(subset=["x", "y"])
    if plots.empty:
        return None
    quality = results.read_table("environments")
    quality = quality[quality["environment"].isin(plots["environment"])]
    mapped_environments = quality.assign(flagged=quality["flags"] != "").nlargest(
        MAX_MAP_COUNT, ["flagged", "trend_share"]
    )
    names, groups = (
        sorted(mapped_environments["environment"], key=make_natural_sort_key),
        plots.groupby("environment"),
    )
    if not names:
        return None
    height = TOP_MARGIN + BOTTOM_MARGIN + len(names) * (1.7 if len(names) <= 4 else 1.15)
    row_height = (height - TOP_MARGIN - BOTTOM_MARGIN) / len(names)
    # The layout is fixed, since a layout engine takes longer than drawing this many axes.
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    for index, name in enumerate(names):
        bottom = height - TOP_MARGIN - (index + 1) * row_height + TICK_LABEL_HEIGHT
        axis, scale_axis = (
            figure.add_axes(
                (left, bottom / height, width, (row_height - TICK_LABEL_HEIGHT) / height)
            )
            for left, width in (MAPS_EXTENT, SCALE_EXTENT)
        )
        image = _draw_maps(axis, groups.get_group(name), has_titles=index == 0)
        axis.set_ylabel(truncate_name(name).replace(" ", "\n", len(name) > 14))
        axis.yaxis.set_label_coords(-0.045, 0.5)
        _draw_colour_scale(scale_axis, image)
    figure.supxlabel("Columns across, rows upwards", y=0.05 / height, fontsize=9)
    strongest_trend = quality.loc[quality["trend_share"].fillna(0).idxmax()]
    if not strongest_trend["trend_share"] >= 0.005:
        return attach_finding(figure, "A plot's place in the field explained next to nothing.")
    return attach_finding(
        figure,
        f"A plot's place mattered most in {strongest_trend['environment']}, where it explained "
        f"{strongest_trend['trend_share']:.0%} of the variance.",
    )


def _draw_maps(axis: Axes, plots: pd.DataFrame, has_titles: bool) -> AxesImage:
    """Draw one environment's maps side by side on one colour scale, and return the last."""
    observed = plots["observed"].where(plots["status"] == "used")
    plots = plots.assign(observed=observed - observed.mean())
    limit = plots["observed"].abs().quantile(0.98) or 1
    x, y = (_compress_coordinates(plots[name]) for name in "xy")
    width, height = x.max() + 1, y.max() + 1
    offsets = (1 + MAP_GAP) * width * np.arange(len(COLUMN_TITLES))
    colour_map = colormaps["BrBG"].with_extremes(bad="#b8b8b8")
    for offset, (column, title) in zip(offsets, COLUMN_TITLES.items(), strict=True):
        grid = np.full((height, width), np.nan)
        grid[y, x] = plots[column]
        image = axis.imshow(
            grid,
            colour_map,
            vmin=-limit,
            vmax=limit,
            origin="lower",
            extent=(offset + 0.5, offset + width + 0.5, 0.5, height + 0.5),
            aspect="auto",
            interpolation="nearest",
        )
        if has_titles:
            top_centre = offset + (width + 1) / 2, height + 0.5
            axis.annotate(
                title,
                top_centre,
                (0, 6),
                textcoords="offset points",
                ha="center",
                annotation_clip=False,
            )
    is_excluded = (plots["status"] == "set aside").to_numpy()
    marks = (
        np.add.outer(offsets, x[is_excluded] + 1).ravel(),
        np.tile(y[is_excluded] + 1, len(offsets)),
    )
    axis.plot(*marks, "x", color="#c00000", markersize=4)
    axis.spines[:].set_visible(False)
    axis.tick_params(labelsize=7, length=2)
    ticks = _list_ticks(width)
    axis.set_xticks(np.add.outer(offsets, ticks).ravel(), list(map(str, ticks)) * len(offsets))
    axis.set_yticks(_list_ticks(height))
    axis.set(xlim=(0.5, offsets[-1] + width + 0.5), ylim=(0.5, height + 0.5))
    return image


def _draw_colour_scale(axis: Axes, image: AxesImage) -> None:
    """Draw the scale as an image: for each `Figure.colorbar`, a PDF rasterises a whole page."""
    low, high = image.get_clim()
    gradient = np.linspace(low, high, image.cmap.N)[:, None]
    axis.imshow(gradient, image.cmap, origin="lower", extent=(0, 1, low, high), aspect="auto")
    axis.set_xticks([])
    axis.yaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    axis.yaxis.tick_right()
    axis.spines[:].set_visible(True)


def _list_ticks(plot_count: int) -> list[int]:
    """Return a few round numbers from 1 to `plot_count`."""
    locator = MaxNLocator(4, integer=True, min_n_ticks=1)
    return [int(t) for t in locator.tick_values(0.5, plot_count + 0.5) if 1 <= t <= plot_count]


def _compress_coordinates(coordinates: pd.Series) -> np.ndarray:
    """Map `coordinates` to grid indices, with steps capped at 4 so that outliers stay compact."""
    values, codes = np.unique(coordinates, return_inverse=True)
    return np.append(0, np.minimum(np.diff(values), 4).cumsum()).astype(int)[codes]
