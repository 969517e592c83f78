"""Ungenotyped lines in crosses, and beside a list's accuracy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from breeding import simulate_line_trial
from gxeflow.config.ranking import ListConfig
from gxeflow.selection.ranking import rank_lines

KEYS = simulate_line_trial(0, 120)[2]
NAMES = [f"P{i}" for i in range(12)]
INTENSITY = 1.755  # of selecting a tenth


@pytest.fixture(scope="module")
def fit():
    return gxeflow.fit(gxeflow.load(**KEYS | {"markers": KEYS["markers"].drop(NAMES[:4])}))


def compute_implied_sds(crosses):
    sds = (crosses["usefulness"] - crosses["mean"]) / INTENSITY
    return sds.set_axis(crosses[["parent1", "parent2"]].apply(frozenset, axis=1))


@pytest.mark.parametrize("parent_count", [2, 12])
def test_the_expected_sd_is_near_that_with_the_parents_genotyped(fit, parent_count):
    crosses = fit.crosses(NAMES[:parent_count], count=1)
    actual = compute_implied_sds(crosses[crosses["sd"].isna()])
    genotyped = compute_implied_sds(gxeflow.fit(gxeflow.load(**KEYS)).crosses(NAMES, count=1))
    assert crosses["usefulness"].notna().all()
    np.testing.assert_allclose(actual, genotyped.mean(), rtol=0.2)


def test_a_cross_of_relatives_has_a_smaller_expected_sd(fit):
    candidates = pd.DataFrame({"line": ["New"], "pedigree": ["P4/P5"]})
    crosses = fit.crosses(["New", *NAMES[4:]], candidates, count=1)
    sds = compute_implied_sds(crosses)
    # A line differs from its parent at half of the loci at which its parents differ.
    ratio = sds[frozenset(["New", "P4"])] / crosses["sd"].mean()
    assert ratio == pytest.approx(np.sqrt(0.5), abs=0.1)
    assert sds[frozenset(["New", "P6"])] == pytest.approx(crosses["sd"].mean(), rel=0.15)


def test_the_quoted_accuracy_says_that_it_covers_only_genotyped_lines(fit):
    for model, is_partial in (fit, True), (gxeflow.fit(gxeflow.load(**KEYS)), False):
        result = rank_lines(replace(model._saved, accuracy={"new": 0.5}), ListConfig())
        (note,) = [note for note in result.build_metadata()["notes"] if "0.50" in note]
        assert ("for genotyped lines only" in note) == is_partial
