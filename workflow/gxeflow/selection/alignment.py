"""Aligns candidates' calls with the training set's markers and alleles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.alleles import adopt_marker_names, match_markers
from gxeflow.data.genotypes.formats import read_markers
from gxeflow.data.genotypes.reconciliation import has_reversed_frequencies, reconcile_coding
from gxeflow.data.genotypes.samples import merge_samples
from gxeflow.data.pedigrees.candidates import (
    PedigreeCandidates,
    is_pedigree_table,
    read_pedigree_candidates,
)
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.trial import Array, Markers, Trial
from gxeflow.trial.calls import (
    NO_CALL,
    CodedCalls,
    compute_call_ranges,
    count_calls_per_line,
    is_missing,
)
from gxeflow.trial.hybrids import Parents

# The fraction of the training markers that a file must have, and that each line must have called.
MIN_MARKER_FRACTION = 0.2
MAX_LISTED_NAMES = 50


@dataclass(frozen=True)
class Candidates:
    source: str
    names: list[str]
    calls: CodedCalls  # (k, p), on the training set's markers
    notes: list[str]  # on the coding, on the overlap, and on lines that were left out
    parents: Parents | None = None  # set if the candidates are hybrids of these parents
    # If they have only a pedigree: `PedigreeCandidates.relationships`. `calls` is then (k, 0).
    relationships: Array | None = None

    def select_lines(self, rows: list[int]) -> Candidates:
        return replace(
            self,
            names=[self.names[row] for row in rows],
            calls=self.calls[rows],
            relationships=None if self.relationships is None else self.relationships[rows],
        )


def read_trial_candidates(entry: FileEntry, trial: Trial) -> Candidates:
    """Read the file `entry`, which has either marker calls or parents."""
    if trial.parents:
        if trial.markers is None or is_pedigree_table(entry, trial):
            raise GxeflowError(
                "for hybrids, `candidates` must be the marker calls of new parents, and the model "
                "must be fitted with `markers`. Parents that have only a pedigree cannot be "
                "candidates."
            )
    elif pedigree := read_pedigree_candidates(entry, trial.all_lines or trial):
        calls = np.zeros((len(pedigree.names), 0))
        notes = _describe_pedigree_candidates(pedigree, (trial.all_lines or trial).lines)
        return Candidates(
            pedigree.source, pedigree.names, calls, notes, None, pedigree.relationships
        )
    elif trial.markers is None and (trial.kinship is None or trial.parentage):
        raise GxeflowError(
            "new lines' markers require a model fitted with `markers`, and this one has none. "
            "Give a table of their parents as `candidates` instead."
        )
    return read_candidates(entry, trial.markers)


def _describe_pedigree_candidates(
    candidates: PedigreeCandidates, trial_lines: Iterable[str]
) -> list[str]:
    """Return notes that count the candidates, and name those whose parents were not used."""
    is_related = candidates.relationships[:, :-1].any(axis=1)
    predicted_count = is_related.sum() - len(set(candidates.names).intersection(trial_lines))
    share = "" if predicted_count == len(is_related) else f"of which {predicted_count:,} are "
    names_by_template = {
        "The order of crosses in the Purdy strings of {} is ambiguous, so those strings were "
        "ignored. Write `A/B//C` for (A × B) × C.": candidates.ambiguous_lines,
        "Candidates without a known relative in the trial were taken as unrelated: {}.": np.array(
            candidates.names
        )[~is_related].tolist(),
        "Parents that are in neither the trial nor its pedigree were taken as unrelated: "
        "{}.": candidates.unknown_parents,
        "The rows for {} were ignored: the data set has those lines, and its `pedigree` does not "
        "give them those parents. Correct the `pedigree`, or give new lines new "
        "names.": candidates.conflicting_lines,
    }
    return [
        f"{candidates.source} has {len(is_related):,} lines without markers, {share}predicted "
        "from their pedigree.",
        *(
            template.format(format_examples(names, MAX_LISTED_NAMES))
            for template, names in names_by_template.items()
            if names
        ),
    ]


def read_candidates(entry: FileEntry, training_markers: Markers | None) -> Candidates:
    """Read the file `entry`, and align its calls with `training_markers`.

    Markers that the file lacks become missing calls, and swapped alleles are recoded.
    """
    if training_markers is None:
        raise GxeflowError(
            "new lines' markers require a model fitted with `markers`, and this one has none. "
            "Add the lines to `kinship`, where they are predicted without phenotypes."
        )
    marker_names, coding = training_markers.names.tolist(), tuple(training_markers.coding.tolist())
    calls = read_markers(entry, markers=marker_names, trained_coding=coding)
    calls = adopt_marker_names(calls, training_markers)
    calls = reconcile_coding(calls, training_markers, "the training set")
    source, (names, markers, _) = calls.source, merge_samples(calls)
    del calls
    training_indices, file_indices, signs = match_markers(training_markers, markers)
    overlap_note = (
        f"{source} has {np.count_nonzero(signs):,} of the model's {len(marker_names):,} markers "
        f"({np.count_nonzero(signs) / len(marker_names):.0%})"
    )
    if mismatch_count := np.count_nonzero(signs == 0):
        overlap_note += f", and {mismatch_count:,} more with other alleles, which were set aside"
    if np.count_nonzero(signs) < MIN_MARKER_FRACTION * len(marker_names):
        raise GxeflowError(
            f"{overlap_note}; at least {MIN_MARKER_FRACTION:.0%} are needed. It has "
            f"{format_examples(markers.names.tolist(), 3)}; the model has "
            f"{format_examples(marker_names, 3)}. Export both panels with the same names and "
            "alleles."
        )
    if swapped_count := np.count_nonzero(signs < 0):
        overlap_note += f"; {swapped_count:,} count the other allele, and were turned round"

    values, coding_notes = markers.calls, _describe_coding(markers, training_markers, source)
    aligned = np.full(
        (len(marker_names), len(names)),
        NO_CALL if values.dtype == np.int8 else np.nan,
        values.dtype,
    )
    for row, column, sign in zip(
        training_indices[signs != 0], file_indices[signs != 0], signs[signs != 0], strict=True
    ):
        marker_calls = values[:, column]
        aligned[row] = (
            marker_calls
            if sign > 0
            else np.where(is_missing(marker_calls), marker_calls, 2 - marker_calls)
        )
    del values, markers
    if has_reversed_frequencies(aligned.T, training_markers.calls):
        raise GxeflowError(
            f"{source}: alleles that are common in the training set are rare here, so this file "
            "seems to count the other allele. Code both alike, or use a format that names alleles."
        )
    has_enough_calls = count_calls_per_line(aligned.T) >= MIN_MARKER_FRACTION * len(marker_names)
    notes = [*coding_notes, f"{overlap_note}."]
    if not has_enough_calls.all():
        dropped_names = format_examples(np.array(names)[~has_enough_calls], MAX_LISTED_NAMES)
        call_rate_note = f"{dropped_names} have calls at under {MIN_MARKER_FRACTION:.0%} of them"
        if not has_enough_calls.any():
            raise GxeflowError(f"{overlap_note}, but {call_rate_note}. No line is left to predict.")
        notes.append(f"{call_rate_note}, and were left out.")
        names, aligned = (
            np.array(names)[has_enough_calls].tolist(),
            aligned.compress(has_enough_calls, axis=1),
        )
    return Candidates(source, names, aligned.T, notes)


def _describe_coding(markers: Markers, training_markers: Markers, source: str) -> list[str]:
    """A note if the file's numeric coding is not the training set's, or lacks a homozygote."""
    if (markers.alleles != "").any():
        return []
    (low, high), (training_low, training_high) = markers.coding, training_markers.coding
    if (low, high) != (training_low, training_high):
        return [
            f"{source} was read as coded from {low:g} to {high:g}, and the training set from "
            f"{training_low:g} to {training_high:g}."
        ]
    ranges = compute_call_ranges(markers.calls)
    absent_codes = [low] * (not (ranges[0] < 1).any()) + [high] * (not (ranges[1] > 1).any())
    return [
        f"{source} was read on the training set's coding, from {low:g} to {high:g}, though no call "
        f"is {value:g}."
        for value in absent_codes[:1]
    ]
