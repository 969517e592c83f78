"""Sample swaps in simulated programmes, with 1% wrong and 5% missing calls."""

import numpy as np
import pytest

import gxeflow
from gxeflow.data.qc import pedigree_conflicts
from pedigrees import corrupt_samples, make_phenotypes, read_parentage, simulate_pedigree
from programmes import simulate_programme

SENSITIVITY_SD, FALSE_ALARM_RATE_SD = 0.05, 0.002  # between programmes


def load_trial(table, doses, ploidy=2):
    phenotypes = make_phenotypes(doses.fillna(1))
    return gxeflow.load(phenotypes=phenotypes, markers=doses, pedigree=table, coding=[0, ploidy])


def measure_rates(seeds, design, inbred, ploidy=2):
    """Return the fraction of swapped lines that are found, and that of others that are flagged."""
    counts = np.zeros(4)
    for seed in seeds:
        table, doses = simulate_pedigree(seed, inbred, ploidy=ploidy)
        if design == "no_parents":
            doses = doses[
                ~doses.index.isin([*table.female, *table.male]) & (table.cycle > 0).values
            ]
        elif design == "sample":
            doses = doses.sample(frac=0.3, random_state=seed)
        doses, swapped = corrupt_samples(doses, seed)
        flagged = set(load_trial(table, doses, ploidy).pedigree_conflicts["line"])
        counts += len(flagged & swapped), len(swapped), len(flagged - swapped), len(doses)
    return counts[0] / counts[1], counts[2] / (counts[3] - counts[1])


@pytest.mark.parametrize(("design", "inbred"), [("all", True), ("no_parents", False)])
def test_swaps_are_found_also_across_blocks(design, inbred, monkeypatch):
    monkeypatch.setattr(pedigree_conflicts, "MAX_BLOCK_SIZE", 250)
    sensitivity, false_alarm_rate = measure_rates([0], design, inbred)
    assert sensitivity >= 0.9
    assert false_alarm_rate < 0.005


@pytest.mark.slow
@pytest.mark.parametrize("design", ["all", "no_parents", "sample"])
@pytest.mark.parametrize(("inbred", "ploidy"), [(True, 2), (False, 2), (False, 4)])
def test_nine_in_ten_swaps_are_found(get_replicates, design, inbred, ploidy):
    replicates = get_replicates(30 if design == "sample" else 10)
    seeds = replicates.list_seeds(100)
    sensitivity, false_alarm_rate = measure_rates(seeds, design, inbred, ploidy)
    print(f"{design} {inbred=} {ploidy=}: {sensitivity:.1%} found, {false_alarm_rate:.2%} false")
    assert sensitivity >= 0.9 - replicates.compute_margin(SENSITIVITY_SD)
    assert false_alarm_rate < 0.005 + replicates.compute_margin(FALSE_ALARM_RATE_SD)


def test_lines_with_few_relatives_in_a_small_trial_are_not_flagged():
    for seed in range(5):
        records, markers, _, table = simulate_programme(seed, 2, 32, 3)
        trial = gxeflow.load(phenotypes=records, markers=markers[1::2], pedigree=table)
        assert trial.pedigree_conflicts.empty


def test_a_wrong_parent_is_named_and_its_link_is_cut(tmp_path):
    table, doses = simulate_pedigree(1, family_count=10, cycle_count=1)
    line, female, male = table.iloc[-1, :3]
    wrong_male = next(name for name in table.line if name not in (female, male))
    table.loc[table.line == line, "male"] = wrong_male
    trial = load_trial(table, doses)
    conflict = trial.pedigree_conflicts.set_index("parent").loc[wrong_male]
    assert set(trial.pedigree_conflicts["line"]) == {line}
    assert (conflict["expected"], conflict["compared_with"]) == (1, wrong_male)
    assert conflict["observed"] < 0.6
    assert read_parentage(tmp_path, table, doses).compute_relationships([line], [wrong_male]) == 0
    assert any(line in note and "pedigree_conflicts.csv" in note for note in trial.notes)


def test_a_mislabelled_parent_is_blamed_and_its_progeny_remain_sibs(tmp_path):
    table, doses = simulate_pedigree(2, family_count=10, cycle_count=1)
    parent = table.female.iloc[-1]
    doses.loc[parent] = doses.loc[min(set(table.line[:20]) - {*table.female, *table.male})]
    trial = load_trial(table, doses)
    assert trial.pedigree_conflicts[["line", "parent"]].to_numpy().tolist() == [[parent, ""]]
    first_sib, second_sib = table.line.iloc[-2:]
    relationships = read_parentage(tmp_path, table, doses).compute_relationships(
        [first_sib], [second_sib, parent]
    )
    np.testing.assert_array_equal(relationships, [[1, 0]])
