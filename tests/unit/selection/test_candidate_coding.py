"""The candidates' coding is inferred by comparison with the training set."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.cli.commands import main
from gxeflow.config.files import CandidateFileEntry, FileEntry
from gxeflow.selection.alignment import read_candidates
from helpers import load_trial_files, make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables(lines=30, markers=120)
INBRED = 2 * (CALLS // 2)
NEW = CALLS[:4].add_prefix("new", axis=0)


def align_candidates(directory, training, candidates, **keys):
    markers = load_trial_files(directory, PHENOTYPES, training, **keys).markers
    aligned = read_candidates(FileEntry(write_files(directory, new=candidates)["new"]), markers)
    return aligned, markers.names


def draw_inbred_calls(frequencies, line_count, seed, prefix="L"):
    calls = 2 * (np.random.default_rng(seed).random((line_count, len(frequencies))) < frequencies)
    names = pd.Index([f"{prefix}{i + 1}" for i in range(line_count)], name="line")
    return pd.DataFrame(calls, names, [f"M{i + 1}" for i in range(len(frequencies))])


FREQUENCIES = np.random.default_rng(0).uniform(0.1, 0.6, 300)
TRAINING = draw_inbred_calls(FREQUENCIES, 30, seed=1)
CODINGS = [(0, 1), (1, 2), (0, 2), (-1, 1), (-1, 0), (0, 4)]


def recode_calls(calls, coding):
    return coding[0] + calls * (coding[1] - coding[0]) // 2


@pytest.mark.parametrize("line_count", [1, 20])
@pytest.mark.parametrize("coding", CODINGS[:5], ids=str)
@pytest.mark.parametrize("training_coding", [*CODINGS[:4], (0, 4)], ids=str)
def test_inbred_candidates_are_read_alike_in_any_coding(
    tmp_path, training_coding, coding, line_count
):
    candidates = draw_inbred_calls(FREQUENCIES, line_count, seed=2, prefix="new")
    aligned, names = align_candidates(
        tmp_path,
        recode_calls(TRAINING, training_coding),
        recode_calls(candidates, coding),
        coding=training_coding,
    )
    np.testing.assert_array_equal(aligned.calls, candidates[names])
    assert ("was read as coded from" in aligned.notes[0]) == (coding != training_coding)


@pytest.mark.parametrize("shift", [0, -1], ids=["0/1/2", "-1/0/1"])
def test_heterozygotes_with_the_trial_frequencies_are_kept(tmp_path, shift):
    candidates = draw_inbred_calls(np.minimum(2 * FREQUENCIES, 1), 4, seed=2, prefix="new") // 2
    aligned, names = align_candidates(tmp_path, TRAINING + shift, candidates + shift)
    np.testing.assert_array_equal(aligned.calls, candidates[names])
    assert "was read on the training set's coding" in aligned.notes[0]


def test_a_backcross_of_a_biparental_trial_needs_a_stated_coding(tmp_path, capsys):
    switches = np.random.default_rng(0).random((40, 300)) < 0.03
    switches[:, ::60] = np.random.default_rng(1).random((40, 5)) < 0.5
    gametes = pd.DataFrame(switches.cumsum(axis=1) % 2, columns=TRAINING.columns)
    training = (2 * gametes[:30]).set_axis(TRAINING.index)
    candidates = gametes[30:].add_prefix("new", axis=0).rename_axis("line")
    fit = gxeflow.fit(load_trial_files(tmp_path, PHENOTYPES, training), model="gblup", loci=0)
    fit.save(tmp_path / "model.npz")
    paths = write_files(tmp_path, ambiguous=candidates, doubled=2 * candidates)
    command = ["predict", str(tmp_path / "model.npz"), "-o", str(tmp_path / "list.csv")]
    assert main([*command, paths["ambiguous"]]) == 1
    assert "coding: [0, 1]}`, or for candidates on the command line add `--coding 0 1`" in (
        capsys.readouterr().err
    )
    assert main([*command, paths["ambiguous"], "--coding", "0", "1"]) == 0
    ranking = pd.read_csv(tmp_path / "list.csv")
    assert main([*command, paths["doubled"]]) == 0
    pd.testing.assert_frame_equal(ranking, pd.read_csv(tmp_path / "list.csv"))
    markers = fit.trial.markers
    backcross = read_candidates(CandidateFileEntry(paths["ambiguous"], coding=[0, 2]), markers)
    np.testing.assert_array_equal(backcross.calls, candidates[markers.names])


def test_minus_one_as_a_missing_call_is_not_taken_for_a_homozygote(tmp_path):
    candidates = draw_inbred_calls(FREQUENCIES, 20, seed=2, prefix="new") // 2
    candidates = candidates.mask(np.random.default_rng(0).random(candidates.shape) < 0.05, -1)
    with pytest.raises(GxeflowError, match="State their codes"):
        align_candidates(tmp_path, TRAINING, candidates)


@pytest.mark.parametrize(
    ("training", "candidates"),
    [(INBRED // 2, NEW), (INBRED // 2, NEW - 1), (CALLS, NEW - 1), (CALLS - 1, NEW)],
)
def test_a_coding_that_is_clearly_another_is_converted(tmp_path, training, candidates):
    aligned, names = align_candidates(tmp_path, training, candidates)
    np.testing.assert_array_equal(aligned.calls, NEW[names])
    assert "was read as coded from" in aligned.notes[0]


def test_the_same_coding_needs_no_note(tmp_path):
    aligned, names = align_candidates(tmp_path, INBRED // 2, NEW // 2)
    np.testing.assert_array_equal(aligned.calls, 2 * (NEW // 2)[names])
    assert len(aligned.notes) == 1


def test_one_stray_value_does_not_change_the_coding(tmp_path):
    with pytest.raises(GxeflowError, match=r"'M7' do not fit.*as the training set is, from 0 to 1"):
        align_candidates(tmp_path, INBRED // 2, (NEW // 2).assign(M7=2))


def test_tetraploid_candidates_with_low_doses_stay_tetraploid(tmp_path):
    writers.write_vcf(path := tmp_path / "calls.vcf", CALLS)
    text = path.read_text()
    for call in "0/0", "1|0", "1/1":
        text = text.replace(f"\t{call}", f"\t{call}/{call}")
    path.write_text(text)
    trained = gxeflow.load(**write_files(tmp_path, phenotypes=PHENOTYPES), markers=path).markers
    writers.write_vcf(path, NEW)
    text = path.read_text().replace("\tGT\t", "\tDS\t")
    path.write_text(text.replace("0/0", "0").replace("1|0", "1").replace("1/1", "2"))
    table_entry = CandidateFileEntry(write_files(tmp_path, new=NEW)["new"], coding=[0, 4])
    for entry in FileEntry(path), table_entry:
        aligned = read_candidates(entry, trained)
        np.testing.assert_array_equal(aligned.calls, NEW[trained.names] / 2)
