"""Simulates the plots of replicated field trials with a spatial trend."""

import numpy as np
import pandas as pd

from gxeflow.trial import Array, Mask

WAVE_COUNT = 12  # random cosine waves, summed to give a field's spatial trend


def simulate_plots(
    cells: pd.DataFrame, is_observed: Mask, scales: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """Lay out two randomised replicates of the observed `cells` in each environment.

    `scales` is (2, cells): the standard deviations of the spatial trend and of the plot error.
    """
    fields = []
    for _, environment_cells in cells[is_observed].groupby("environment"):
        line_count, (trend_sd, error_sd) = (
            len(environment_cells),
            scales[:, environment_cells.index[0]],
        )
        plots = environment_cells.iloc[
            np.append(rng.permutation(line_count), rng.permutation(line_count))
        ]
        rows, columns = np.divmod(np.arange(2 * line_count), int(np.sqrt(2 * line_count)))
        phases = rng.normal(0, 0.2, (WAVE_COUNT, 2)) @ [rows, columns] + rng.uniform(
            0, 7, (WAVE_COUNT, 1)
        )
        surface = np.cos(phases).sum(axis=0) * np.sqrt(2 / WAVE_COUNT)
        yields = plots["yield"] + trend_sd * surface + error_sd * rng.normal(size=len(plots))
        design = {
            "replicate": np.repeat([1, 2], line_count),
            "row": rows + 1,
            "column": columns + 1,
        }
        fields.append(plots.drop(columns="yield").assign(**design, **{"yield": yields.round(4)}))
    return pd.concat(fields)
