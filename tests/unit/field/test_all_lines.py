"""Config keys, tables and names in a trial that has ungenotyped lines."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.config.files import CandidateFileEntry
from gxeflow.config.ranking import ListConfig
from gxeflow.config.resolve import resolve_file
from gxeflow.data.spellings import find_misspellings
from gxeflow.kernels.panel import Panel
from gxeflow.pipeline.job_types.lists import CheckedDataset
from gxeflow.pipeline.steps.checked import _tabulate_environments
from gxeflow.selection.alignment import read_trial_candidates
from gxeflow.storage.files import write_arrays
from gxeflow.storage.trial_file import write_trial

RNG = np.random.default_rng(0)
LINES = [f"WW{index:03}" for index in range(40)]
VALUES = dict(zip(LINES, RNG.normal(8, 1, 40), strict=True))
# Only the first 24 lines are genotyped, and West has none of them.
CALLS = pd.DataFrame(RNG.choice([0, 2], (24, 60)), LINES[:24]).add_prefix("M")
RECORDS = pd.DataFrame(
    [
        (line, environment, round(VALUES[line] + RNG.normal(0, 0.4), 2))
        for environment, lines in {"East": LINES, "North": LINES, "West": LINES[24:]}.items()
        for line in lines
    ],
    columns=["line", "environment", "yield"],
)
PEDIGREE = pd.DataFrame(
    {"line": LINES, "female": [""] * 24 + LINES[:16], "male": [""] * 24 + LINES[8:24]}
)


def load_trial(**keys):
    return gxeflow.load(**{"phenotypes": RECORDS, "markers": CALLS, "pedigree": PEDIGREE} | keys)


def list_flagged_names(trial, code):
    return [finding.values["name"] for finding in trial.findings if finding.code == code]


def test_units_convert_an_environment_without_genotyped_lines():
    records = RECORDS.copy()
    records.loc[records["environment"] == "West", "yield"] *= 1000
    trial = load_trial(phenotypes=records, units={"West": 0.001})
    expected = RECORDS.groupby("environment")["yield"].mean()["West"]
    assert np.nanmean(trial.all_lines.traits["yield"].means[2]) == pytest.approx(expected)
    assert list_flagged_names(trial, "units_converted") == ["West"]
    with pytest.raises(gxeflow.GxeflowError, match="`units` names 'Wset'"):
        load_trial(units={"Wset": 0.001})


def test_the_environment_table_has_the_environments_and_weights_of_the_list(tmp_path):
    trial, path = load_trial(), tmp_path / "trial.npz"
    write_trial(path, trial, {"inputs": {}})
    panel = Panel.from_trial(trial)
    summary = {"core": panel.core, "relationship": panel.relationship, "fixed": panel.fixed}
    write_arrays(tmp_path / "relationship.npz", summary | {"missed_share": np.zeros(())}, {})
    dataset = CheckedDataset(
        str(path),
        [],
        ListConfig(),
        relationship=str(tmp_path / "relationship.npz"),
        model_module="gxeflow.models.mixed.model",
    )
    table = _tabulate_environments(trial, dataset)
    assert table[["environment", "lines", "all_lines"]].to_numpy().tolist() == [
        ["East", 24, 40],
        ["North", 24, 40],
        ["West", 0, 16],
    ]
    np.testing.assert_allclose(table["weight"], 1 / 3)


def test_an_ungenotyped_line_outside_the_pedigree_is_named():
    trial = load_trial(pedigree=PEDIGREE[:-1])
    assert list_flagged_names(trial, "line_not_in_pedigree") == ["WW039"]


def test_a_misspelt_pedigree_name_raises_a_question_whose_answers_work():
    pedigree = PEDIGREE.replace({"WW030": "WW03O"})
    with pytest.raises(gxeflow.GxeflowError, match="WW03O: WW030"):
        load_trial(pedigree=pedigree)
    for proper_name, expected in ("WW030", []), ("WW03O", ["WW030"]):
        trial = load_trial(pedigree=pedigree, aliases={"WW03O": proper_name})
        assert list_flagged_names(trial, "line_not_in_pedigree") == expected


def test_members_of_a_series_are_no_misspellings():
    names = ["L001", "TesterA", "TESTERA", "WX060", "Cadensa", "WW0I0"]
    proper_names = ["L002", "L0011", "TesterB", "TESTERB", "WW060", "Cadenza", "WW010"]
    assert find_misspellings(names, proper_names) == {"Cadensa": "Cadenza", "WW0I0": "WW010"}


def test_candidates_whose_parents_are_not_used_are_named():
    strings = {
        "N1": "WW001/WW002",
        "N2": "WW001xWW002",
        "N3": "WW001/WW002/WW003",
        "N4": "see the crossing book",
        "WW024": "WW008/WW000",  # as in the pedigree
        "WW025": "WW005/WW006",
    }
    table = pd.DataFrame({"line": list(strings), "pedigree": list(strings.values())})
    entry = resolve_file(table, "candidates", CandidateFileEntry)
    candidates = read_trial_candidates(entry, load_trial())
    np.testing.assert_allclose(candidates.relationships[1], candidates.relationships[0])
    count_note, ambiguous_note, unrelated_note, conflict_note = candidates.notes
    assert "6 lines without markers, of which 2 are predicted" in count_note  # N1 and N2
    assert "strings of 'N3' is ambiguous" in ambiguous_note
    assert "'N3'" in unrelated_note
    assert "'N4'" in unrelated_note
    assert "rows for 'WW025' were ignored" in conflict_note


def test_hybrids_flag_a_misspelt_parent_and_refuse_pedigree_candidates():
    rows = [(f"D{i}", f"Tester{letter}") for i in range(8) for letter in "ABC"]
    records = pd.DataFrame([*rows, ("D8", "TseterC")], columns=["female", "male"])
    records["yield"] = np.random.default_rng(1).normal(8, 1, len(records))
    trial = gxeflow.load(phenotypes=records, columns={"parents": ["female", "male"]})
    assert list_flagged_names(trial, "parent_names_nearly_match") == ["TseterC"]
    table = pd.DataFrame({"line": ["D20"], "female": ["D1"], "male": ["D2"]})
    with pytest.raises(gxeflow.GxeflowError, match="marker calls of new parents"):
        read_trial_candidates(resolve_file(table, "candidates", CandidateFileEntry), trial)
