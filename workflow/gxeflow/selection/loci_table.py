"""`loci.csv`: the position, probability and effect of each large locus of a model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gxeflow.findings import Finding, make_finding
from gxeflow.kernels.linkage import DUPLICATE_MARKER_R2, compute_marker_correlations
from gxeflow.models.posterior import LargeLoci
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.saved_model import SavedModel
from gxeflow.trial import Array, Indices
from gxeflow.trial.calls import is_missing

# Markers with this squared correlation to a locus's likeliest one count towards it.
MIN_LINKAGE_R2 = 0.25
MIN_PROBABILITY, MIN_CONFIDENT_PROBABILITY, CREDIBLE_LEVEL, MAX_LISTED_MARKERS = 0.1, 0.9, 0.95, 20


class LocusRow(NamedTuple):
    """The columns of `loci.csv` before the effects by environment."""

    marker: str  # the likeliest one
    chromosome: str
    position: float
    probability: float
    effect: float  # per copy of `allele`, averaged over environments
    allele: str
    variance_share: float
    start: float  # of the credible markers on `chromosome`
    end: float
    markers: int  # the number of credible markers
    other_markers: str


def tabulate_loci(model: SavedModel) -> pd.DataFrame:
    """A row per locus, by decreasing probability."""
    effect_columns = [f"effect_{name}" for name in model.genotypes.environments]
    rows = [
        row._asdict()
        | dict(zip(np.array(effect_columns)[environments].tolist(), effects.tolist(), strict=True))
        for environments, posterior in model.fitted.iter_posteriors()
        if posterior.large_loci
        for row, effects in _summarise_loci(model, posterior.large_loci, environments)
        if row.probability >= MIN_PROBABILITY
    ]
    table = pd.DataFrame(rows, columns=[*LocusRow._fields, *effect_columns])
    sort_columns = ["probability", "variance_share"]
    return table.round({"probability": 3}).sort_values(
        sort_columns, ascending=False, ignore_index=True
    )


def describe_loci(model: SavedModel, candidates: Candidates | None) -> list[Finding]:
    """Findings on the high-probability loci, and on those without calls in most candidates."""
    if not any("loci" in row for row in model.fitted.details):
        return []
    assert model.genotypes.markers is not None
    table = tabulate_loci(model)
    if not (
        confident_markers := list(
            dict.fromkeys(table["marker"][table["probability"] >= MIN_CONFIDENT_PROBABILITY])
        )
    ):
        return [make_finding("loci_not_found", model.trait)]
    findings = [make_finding("loci_included", model.trait, markers=confident_markers)]
    if candidates and candidates.relationships is None:
        columns = np.flatnonzero(np.isin(model.genotypes.markers.names, confident_markers))
        uncalled_columns = columns[is_missing(candidates.calls[:, columns]).mean(axis=0) > 0.5]
        if names := model.genotypes.markers.names[uncalled_columns].tolist():
            findings.append(make_finding("loci_not_called", model.trait, markers=names))
    return findings


def _summarise_loci(
    model: SavedModel, loci: LargeLoci, environments: Indices
) -> Iterator[tuple[LocusRow, Array]]:
    """Yield each locus's row and its effects by environment. Linked effects form one locus."""
    panel, markers = model.panel, model.genotypes.markers
    assert markers is not None
    marker_correlations = compute_marker_correlations(panel, loci.markers)  # (s, p)
    lead_indices, is_unassigned = (
        loci.inclusion_probabilities.argmax(axis=1),
        np.ones(len(loci.inclusion_probabilities), dtype=bool),
    )
    for effect_index in np.argsort(-loci.inclusion_probabilities.max(axis=1), kind="stable"):
        if not is_unassigned[effect_index]:
            continue
        lead_marker, lead_correlations = (
            loci.markers[lead_indices[effect_index]],
            marker_correlations[lead_indices[effect_index], loci.markers],
        )
        is_linked = lead_correlations**2 >= MIN_LINKAGE_R2
        is_linked[lead_indices[effect_index]] = True
        is_same_locus = is_unassigned & is_linked[lead_indices]
        is_unassigned &= ~is_same_locus
        # Effects at one locus share their evidence, so take the maximum and not the sum.
        probability = (loci.inclusion_probabilities[is_same_locus] @ is_linked).max()
        effects = (
            (np.sign(lead_correlations) * is_linked)
            @ loci.effects[is_same_locus].sum(axis=0)
            / probability
        )
        marker_probabilities = (
            loci.inclusion_probabilities[effect_index]
            * is_linked
            / (loci.inclusion_probabilities[effect_index] @ is_linked)
        )
        marker_order = np.argsort(-marker_probabilities, kind="stable")
        credible_set = marker_order[
            : 1 + np.searchsorted(np.cumsum(marker_probabilities[marker_order]), CREDIBLE_LEVEL)
        ]
        members = np.union1d(
            np.flatnonzero(
                (marker_correlations[credible_set] ** 2 > DUPLICATE_MARKER_R2).any(axis=0)
            ),
            lead_marker,
        )
        allele_effects = effects * loci.scale / panel.moments[1, lead_marker]
        allele_effects *= model.fitted.get_slopes()[environments]
        positions = markers.positions[
            members[markers.chromosomes[members] == markers.chromosomes[lead_marker]]
        ]
        other_names = markers.names[members[members != lead_marker]].tolist()
        row = LocusRow(
            marker=str(markers.names[lead_marker]),
            chromosome=str(markers.chromosomes[lead_marker]),
            position=markers.positions[lead_marker],
            probability=float(probability),
            effect=float(allele_effects.mean()),
            allele=str(markers.alleles[lead_marker]).rpartition("/")[2],
            variance_share=float(np.mean(effects**2)),
            start=np.fmin.reduce(positions),
            end=np.fmax.reduce(positions),
            markers=len(members),
            other_markers=" ".join(
                other_names[:MAX_LISTED_MARKERS] + ["…"] * (len(other_names) > MAX_LISTED_MARKERS)
            ),
        )
        yield row, allele_effects
