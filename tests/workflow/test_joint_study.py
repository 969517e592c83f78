"""Secondary traits and a joint index through the workflow."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.storage.result_tables import read_table
from helpers import make_small_tables, run_snakemake, write_files


@pytest.mark.studies
def test_the_lists_are_pythons_and_the_report_shows_the_gain(tmp_path):
    (table, calls), rng = make_small_tables(lines=60), np.random.default_rng(0)
    table["protein"] = 20 - table["yield"] + rng.normal(size=180)
    canopy = table[["line", "environment"]].assign(canopy=table["yield"] + rng.normal(size=180) / 2)
    keys = write_files(
        tmp_path, phenotypes=table[table["line"] != "L7"], markers=calls, secondary=canopy
    )
    keys["traits"], index = ["yield", "protein"], {"yield": 2, "protein": 1}
    schemes = {
        "cv1": {"folds": 3},
        "cv2": {"folds": 3},
        "bare": {"scheme": "cv1", "repeats": 1, "hide_secondary": True},
    }
    config = {"datasets": {"own": keys}, "models": ["gblup"], "schemes": schemes}
    config |= {"settings": {"gblup": {"joint": True}}}
    config["ranking"] = {"model": "gblup", "structure": "gxe", "index": index}
    assert "without the other traits" in run_snakemake(tmp_path, config)
    results, fit = tmp_path / "results", gxeflow.fit(gxeflow.load(**keys), "yield", joint=True)
    columns = ["line", "genomic", "sd", "chance_top"]
    for directory, expected in ("own/yield", fit.rank()), ("own", fit.rank(index=index)):
        written = read_table(results / directory / "ranking.csv")
        pd.testing.assert_frame_equal(written[columns], expected[columns], check_dtype=False)
    written = read_table(results / "own/yield/trait_correlations.csv")
    pd.testing.assert_frame_equal(written, fit.trait_correlations, check_dtype=False)
    assert sorted(read_table(results / "own/response.csv")["trait"]) == sorted(index)
    assert (results / "figures/own/yield/trait_correlations.png").exists()
    summary = read_table(results / "summary.csv").query(
        "environment == '(all)' and model == 'gblup' and trait == 'yield'"
    )
    kept, bare = (summary.set_index("scheme").loc[name] for name in ("cv1", "bare"))
    assert kept["pearson_mean"] == pytest.approx(kept["pearson_genomic"])
    assert kept["pearson_mean"] < kept["pearson_records"]
    assert bare["pearson_mean"] == pytest.approx(bare["pearson_records"])
    page = (results / "report.html").read_text()
    for text in "gain from other traits", "kept the secondary ones", "the secondary ones too":
        assert text in page
