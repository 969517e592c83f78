"""All fields of a table of plots, and their adjustment for each trait."""

import numpy as np
import pandas as pd

from gxeflow.data.phenotypes.plots import Plots
from gxeflow.field.coordinates import build_layout, collect_labels
from gxeflow.field.environment import Adjustment, adjust_environment
from gxeflow.field.sowing_order import estimate_repeated_trend
from gxeflow.field.tables import TraitPlots
from gxeflow.trial import Array, Indices


class Fields:
    """The plots' layout, with a cache of the adjustments that cleaning has already fitted."""

    def __init__(self, plots: Plots) -> None:
        self.labels = collect_labels(plots)
        self.layout = build_layout(self.labels)
        self._cache: dict[tuple[str, int], tuple[Array, Adjustment]] = {}

    def group_recorded_rows(self, values: Array) -> dict[int, Indices]:
        """Return the indices of the recorded plots, by environment code."""
        recorded = np.flatnonzero(~np.isnan(values))
        groups = self.layout.iloc[recorded].groupby("environment").indices
        return {int(code): recorded[rows] for code, rows in groups.items()}

    def fit_adjustments(self, trait: str, values: Array) -> dict[int, Adjustment]:
        """Adjust the (N,) `values` of `trait` in each environment, by environment code."""
        adjustments, groups = {}, self.group_recorded_rows(values)
        for code, rows in groups.items():
            cached = self._cache.get((trait, code))
            if cached is None or not np.array_equal(cached[0], values[rows]):
                plots = self.layout.iloc[rows].assign(value=values[rows])
                cached = (
                    values[rows],
                    adjust_environment(plots, is_only_environment=len(groups) == 1),
                )
            self._cache[trait, code], adjustments[code] = cached, cached[1]
        return adjustments

    def adjust_for_ranking(
        self, trait: TraitPlots, components: pd.DataFrame | None, has_genotypes: bool
    ) -> TraitPlots:
        """Return `trait` with `ranking_values`, which also use relatives and other environments.

        They would leak test records into training, so cross-validation does not use them.
        """
        ranking_values = None
        if components is not None:
            line_names, ranking_values = self.labels["line"].cat.categories, trait.cleaned.copy()
            line_components = components.reindex(line_names, fill_value=0).to_numpy()
            for code, rows in trait.rows.items():
                plots = self.layout.iloc[rows].assign(value=trait.cleaned[rows])
                ranking_values[rows] = adjust_environment(
                    plots, False, line_components, trait.adjustments[code]
                ).adjusted
        if not has_genotypes and len(trait.rows) > 1:
            adjusted = (
                trait.collect_column("adjusted") if ranking_values is None else ranking_values
            )
            if (
                genetic_trend := estimate_repeated_trend(self.layout, trait.cleaned - adjusted)
            ).any():
                ranking_values = adjusted + genetic_trend
        return trait._replace(ranking_values=ranking_values)

    def estimate_trend(self, trait: str, values: Array) -> Array:
        """Return the (N,) differences between `values` and their adjusted values."""
        trend, adjustments = np.zeros(len(values)), self.fit_adjustments(trait, values)
        for code, rows in self.group_recorded_rows(values).items():
            trend[rows] = values[rows] - adjustments[code].adjusted
        return trend
