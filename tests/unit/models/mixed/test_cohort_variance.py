"""The decline of the genetic variance over cohorts, in programmes without markers."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.models.mixed.seasons.cohort_variance import estimate_sd_decline
from gxeflow.trial import Records
from model_states import get_state


def simulate_cohorts(decline, year_count=8, line_count=200, location_count=4, seed=0):
    """Return records and true values of independent cohorts, linked by four constant lines."""
    rng = np.random.default_rng(seed)
    frames, constant_values = [], pd.Series(rng.normal(size=4)).add_prefix("constant")
    truth = [constant_values]
    for year in range(year_count):
        values = np.exp(-decline * year) * rng.normal(size=line_count)
        truth.append(pd.Series(values).add_prefix(f"y{year}n"))
        entries = pd.concat([constant_values, truth[-1]])
        for location in "ABCDEF"[:location_count]:
            records = rng.normal(entries + rng.normal(20, 3))
            frames.append(
                pd.DataFrame(
                    {
                        "line": entries.index,
                        "location": location,
                        "year": 2010 + year,
                        "yield": records,
                    }
                )
            )
    return pd.concat(frames, ignore_index=True), pd.concat(truth)


def fit_default_model(records):
    return gxeflow.fit(gxeflow.load(phenotypes=records), model="ak", structure="auto")


def estimate_decline(records):
    trial = gxeflow.load(phenotypes=records)
    means = trial.traits["yield"].means
    standardised = Records(means, np.zeros(means.shape)).standardise_values()[0]
    return estimate_sd_decline(standardised, trial.line_table, trial.environment_table)


def test_a_decline_is_found():
    # The environments' scales take up the rest of it.
    assert 0.07 < estimate_decline(simulate_cohorts(0.15)[0]) < 0.17


@pytest.mark.parametrize(
    "design",
    [
        {"decline": -0.1},
        {"decline": 0.3, "year_count": 2},
        {"decline": 0.3, "location_count": 1},
        {"decline": 0.3, "line_count": 3},
    ],
    ids=["growth", "two cohorts", "one location", "tiny cohorts"],
)
def test_without_evidence_there_is_no_decline(design):
    assert estimate_decline(simulate_cohorts(**design)[0]) == 0


def test_differences_within_the_first_and_last_cohort_are_near_their_true_size():
    records, truth = simulate_cohorts(0.15, year_count=7, line_count=80, location_count=3)
    table = fit_default_model(records).rank().set_index("line")
    for prefix in "y0", "y6":
        values = table["genomic"].filter(like=prefix)
        assert np.polyfit(values, truth[values.index], 1)[0] == pytest.approx(1, abs=0.35)


def test_a_saved_model_keeps_the_variances(tmp_path):
    records = simulate_cohorts(0.4, year_count=4, line_count=50, location_count=3)[0]
    fit = fit_default_model(records)
    variances = get_state(fit).kernel.relative_variances
    assert variances.max() > 1.3 * variances.min()
    fit.save(tmp_path / "model.npz")
    restored = gxeflow.load_model(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(restored.rank(), fit.rank())


def test_ungenotyped_lines_narrow_beside_genotyped_ones_and_in_the_saved_model(tmp_path):
    records, truth = simulate_cohorts(0.4, year_count=4, line_count=60, location_count=3)
    lines = truth.index[::2]
    markers = pd.DataFrame(2 * np.random.default_rng(0).integers(2, size=(len(lines), 80)), lines)
    trial = gxeflow.load(phenotypes=records, markers=markers.add_prefix("m"))
    fit = gxeflow.fit(trial, model="gblup", structure="seasons")
    table = fit.rank().set_index("line").drop(lines)
    first, last = (table["sd"].filter(like=prefix).mean() for prefix in ("y0", "y3"))
    assert first > 1.2 * last
    fit.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(gxeflow.load_model(tmp_path / "model.npz").rank(), fit.rank())


def test_progeny_inherit_their_parents_values_with_the_gain_in_every_trait():
    records = simulate_cohorts(0.4, year_count=4, line_count=50, location_count=3)[0]
    records["oil"] = simulate_cohorts(0, 4, 50, 3, seed=1)[0]["yield"]
    records["yield"] += records["line"].str.extract(r"y(\d)", expand=False).fillna("0").astype(int)
    crosses = pd.DataFrame(
        [["old", "y0n1", "y0n2"], ["new", "y3n1", "y3n2"], ["selfed", "y3n3", "y3n3"]],
        columns=["line", "parent1", "parent2"],
    )
    trial, ranking = gxeflow.load(phenotypes=records), {"index": {"yield": 1, "oil": 1}}
    selection = gxeflow.select_lines(trial, ranking=ranking, candidates=crosses).selection
    table = selection.set_index("line")[["genomic_yield", "genomic_oil"]]
    midparents = sum(table.loc[crosses[parent]].to_numpy() for parent in ("parent1", "parent2")) / 2
    np.testing.assert_allclose(table.loc[crosses["line"]], midparents, atol=0.05)
