"""The approximations for large trials, against the exact fit of the same small trial."""

import numpy as np
import pytest

import gxeflow
from programmes import simulate_programme
from size_limits import patch_size_limits

# Years, locations, the fraction of cells with a record, and the fraction of lines with markers.
DESIGNS = {
    "many sparse environments": (1, 24, 0.25, 1),
    "few complete environments": (1, 5, 1, 1),
    "many environments, partly genotyped": (1, 16, 0.4, 0.6),
    "long programme": (7, 4, 0.85, 1),
}


@pytest.mark.parametrize("has_secondary_trait", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_default_list_barely_changes_above_the_size_limits(
    monkeypatch, design, has_secondary_trait
):
    year_count, location_count, recorded_fraction, genotyped_fraction = DESIGNS[design]
    programme = simulate_programme(0, year_count, 200 // year_count, location_count)
    rng = np.random.default_rng(0)
    records = programme.records.sample(frac=recorded_fraction, random_state=rng)
    true_values = programme.truth["value"][records["line"]].to_numpy()
    keys = {
        "phenotypes": records.assign(canopy=80 + rng.normal(true_values, 2)),
        "markers": programme.markers.sample(frac=genotyped_fraction, random_state=rng),
        "traits": ["yield"],
    } | ({"secondary": ["canopy"]} if has_secondary_trait else {})

    def rank_lines():
        return gxeflow.select_lines(gxeflow.load(**keys)).selection.set_index("line")

    exact = rank_lines()
    patch_size_limits(monkeypatch)
    approximate = rank_lines()
    assert 0.98 < approximate["genomic"].corr(exact["genomic"]) < 1 - 1e-9
    assert (approximate["sd"] / exact["sd"]).median() == pytest.approx(1, abs=0.15)
