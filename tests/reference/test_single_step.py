"""Accuracy and calibration of lists in which only some lines are genotyped."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.models.mixed.seasons import estimation
from programmes import corrupt_pedigree, simulate_programme
from replicates import ACCURACY_GAIN_SD, COVERAGE_SD

# Ungenotyped lines' gain under dense BLUP with the true variances and the textbook H, over the same
# with K = I. It is the mean of seeds 0 to 29, at 30, 60 and 90% genotyped.
ORACLE_GAINS = {"true": [0.047, 0.044, 0.043], "wrong": [0.039, 0.036, 0.037]}
MIN_ORACLE_GAIN_FRACTION = 0.85


def rank_lines(**keys):
    return gxeflow.fit(gxeflow.load(**keys), model="ak", structure="auto").rank().set_index("line")


def compute_accuracy(ranking, truth):
    """Return the correlation with the true values of the lines of `truth`, within cohorts."""
    values = pd.concat([ranking["genomic"][truth.index], truth["value"]], axis=1)
    return (values - values.groupby(truth["first_year"]).transform("mean")).corr().iloc[0, 1]


def score_programme(seed, fractions=(0.3, 0.6, 0.9), **design):
    """Yield a row per genotyped fraction, kind of pedigree and group of lines.

    `gain` is over the genotyped lines' trial alone, or over a list without markers or pedigree.
    That list has a variance per cohort; `gain_over_identity` has the oracle's baseline, K = I.
    """
    programme, rng = simulate_programme(seed, **design), np.random.default_rng(seed)
    records, truth = programme.records, programme.truth
    pedigrees = {
        "true": {"pedigree": programme.pedigree},
        "wrong": {"pedigree": corrupt_pedigree(programme, rng)},
        "no": {},
    }
    phenotypic_ranking, order = rank_lines(phenotypes=records), rng.permutation(len(truth))
    with patch.object(estimation, "estimate_sd_decline", return_value=0):
        identity_ranking = rank_lines(phenotypes=records)
    for fraction in fractions:
        is_genotyped = order < fraction * len(truth)
        markers = programme.markers[is_genotyped]
        genotyped_records = records[records["line"].isin(markers.index)]
        marker_ranking = rank_lines(phenotypes=genotyped_records, markers=markers)
        groups = {True: marker_ranking, False: phenotypic_ranking}
        for name, keys in pedigrees.items():
            ranking = rank_lines(phenotypes=records, markers=markers, **keys)
            assert sorted(ranking.index) == sorted(truth.index)
            errors = ranking["genomic"][truth.index] - truth["value"]
            is_covered = (errors - errors.mean()).abs() < 1.96 * ranking["sd"][truth.index]
            for has_markers, baseline in groups.items():
                lines = truth[is_genotyped == has_markers]
                accuracy = compute_accuracy(ranking, lines)
                yield {
                    "fraction": fraction,
                    "pedigree": name,
                    "has_markers": has_markers,
                    "accuracy": accuracy,
                    "gain": accuracy - compute_accuracy(baseline, lines),
                    "gain_over_identity": accuracy - compute_accuracy(identity_ranking, lines),
                    "coverage": is_covered[lines.index].mean(),
                }


def summarise_programmes(seeds, **keys):
    design = {"year_count": 3, "new_count": 64, "location_count": 2}
    scores = pd.DataFrame(row for seed in seeds for row in score_programme(seed, **design, **keys))
    return scores.groupby(["has_markers", "pedigree", "fraction"]).mean()


def test_relatives_improve_the_values_of_ungenotyped_lines():
    scores = summarise_programmes(range(2), fractions=[0.6])
    assert scores.loc[False, "true", 0.6]["gain"] > 0.02
    assert scores["coverage"].between(0.9, 1).all()


@pytest.mark.slow
def test_ungenotyped_lines_gain_at_no_cost_to_the_others(get_replicates):
    replicates = get_replicates(30)
    scores = summarise_programmes(replicates.list_seeds(0))
    print(scores.round(3))
    margin = replicates.compute_margin(COVERAGE_SD)
    assert scores["coverage"].between(0.92 - margin, 0.98 + margin).all()
    margin = replicates.compute_margin(ACCURACY_GAIN_SD)
    assert scores.loc[True, "gain"].min() > -0.005 - margin
    for pedigree, oracle_gains in ORACLE_GAINS.items():
        min_gains = MIN_ORACLE_GAIN_FRACTION * np.array(oracle_gains)
        assert (scores.loc[False].loc[pedigree, "gain_over_identity"] > min_gains - margin).all()
    assert scores.loc[False].loc["no", "gain"].min() > -0.005 - margin
