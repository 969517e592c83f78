"""Every plot that is read is used, or lost to one cause."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.pipeline.steps.checked import _count_findings
from gxeflow.report.tables import tabulate_causes

LINES = [f"L{index}" for index in range(30)]


def make_plots(has_design):
    """2 replicates of 30 lines and a filler in 4 environments, with known losses."""
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [["A", "B", "C", "D"], [1, 2], [*LINES, "filler"]], names=["environment", "rep", "line"]
    )
    plots = index.to_frame(index=False)
    plots["yield"] = 50 + np.tile(rng.normal(0, 2, 31), 8) + rng.normal(size=len(plots))
    plots.loc[plots["environment"] == "D", "yield"] = 50
    plots.loc[[0, 1, 2], "yield"] = np.nan
    plots.loc[5, "yield"] = 5000
    return plots if has_design else plots.drop(columns="rep")


@pytest.mark.parametrize("has_design", [False, True])
@pytest.mark.parametrize("genotyped_count", [0, 25])
def test_causes_add_up_to_plots_read_less_plots_used(has_design, genotyped_count):
    calls = np.random.default_rng(1).integers(0, 3, (genotyped_count, 200))
    markers = pd.DataFrame(calls, pd.Index(LINES[:genotyped_count], name="line")).add_prefix("m")
    keys = {"markers": markers} if genotyped_count else {}
    trial = gxeflow.load(phenotypes=make_plots(has_design), traits=["yield"], **keys)
    plot_counts = trial.tables["plot_counts"].to_dict("records")
    table = tabulate_causes(_count_findings(trial), plot_counts, ["yield"])
    totals = table[table["kind"] == "all plots"].set_index("action")["plots of yield"]
    assert totals.to_dict() == {"lost in all": 72, "used": 176, "read": 248}
    losses = table[(table["kind"] != "all plots") & (table["plots of yield"] > 0)].fillna(0)
    assert losses[["kind", "action", "items", "plots of yield"]].to_numpy().tolist() == [
        ["environment", "dropped", 1, 60],
        ["line", "dropped", 1, 8],
        ["plot", "set aside", 1, 1],
        ["plot", "skipped", 0, 3],
    ]
