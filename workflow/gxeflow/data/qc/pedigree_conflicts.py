"""Finds the lines whose markers contradict their recorded relatives, as after a sample swap.

The pedigree predicts each line's dosages from those of all other genotyped lines. A line's
concordance is how much of that prediction its own dosages show: 1 in expectation if the pedigree
is right, about ½ if one parent is wrong, and 0 for a random line. Markers are weighted by how
nearly the relatives fix them, so a line of two genotyped inbred parents is judged only where they
agree, and Mendelian sampling adds no noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gxeflow.errors import format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array, Indices, Markers, Mask
from gxeflow.trial.calls import decode_calls
from gxeflow.trial.parentage import UNKNOWN, PedigreeTable

SAMPLED_MARKER_COUNT, MIN_MARKER_COUNT = 2000, 50
MAX_BLOCK_SIZE = 1000  # lines that are tested together
RELATIVES_PER_LINE = 4  # from other blocks
NUGGET = 0.02  # for genotyping errors, as a fraction of the mean diagonal
SEGMENT_COUNT = 30  # independently segregating, per genome
MIN_DEFICIT, MIN_Z_SCORE = 0.2, 3.5
MIN_MEDIAN_CONCORDANCE = 0.85
# A swapped parent makes its progeny discordant too. It is blamed if it is this much more so.
PARENT_MARGIN = 0.2
MIN_PARTIAL_CORRELATION = 0.05
MAX_ROUND_COUNT = 20
MIN_LINK_DEFICIT = 0.3  # of the expected relationship above the mean


class Link(NamedTuple):
    """A line's relationship with a recorded parent, or with its progeny if `parent` is empty."""

    parent: str
    relatives: list[str]  # the genotyped lines that stand for the parent, or the progeny
    expected: float
    observed: float
    deficit: float


def check_pedigree(
    table: PedigreeTable, lines: list[str], markers: Markers
) -> tuple[PedigreeTable, list[Finding]]:
    """Return `table` without the links that the `markers` of `lines` contradict, and findings."""
    rows = np.flatnonzero(table.find_indices(lines) != UNKNOWN)
    if len(rows) < 3 or len(markers.names) < MIN_MARKER_COUNT:
        return table, []
    calls = markers.calls[:, :: 1 + len(markers.names) // SAMPLED_MARKER_COUNT]
    links_by_line: dict[str, list[Link]] = {}
    names = np.array(lines)
    for block_rows, tested_count in _iterate_blocks(table, names, rows):
        block = _Block(table, names[block_rows], decode_calls(calls[block_rows]))
        is_conflict = block.find_conflicts()
        for index in np.flatnonzero(is_conflict[:tested_count]).tolist():
            if links := block.list_discordant_links(index, ~is_conflict):
                links_by_line[lines[block_rows[index]]] = links
    findings = [_make_finding(line, links_by_line[line]) for line in lines if line in links_by_line]
    wrong_parents = [n for n, links in links_by_line.items() if not all(k.parent for k in links)]
    return table.detach_lines(wrong_parents).remove_parents(links_by_line), findings


def _iterate_blocks(
    table: PedigreeTable, names: NDArray[np.str_], rows: Indices
) -> Iterator[tuple[Indices, int]]:
    """Yield a block of `rows` followed by their closest other relatives, and the block's size."""
    indices = table.find_indices(names[rows])
    parents = np.sort([table.first_parents[indices], table.second_parents[indices]], axis=0)
    rows = rows[np.lexsort((indices, *parents))]
    for block in np.array_split(rows, -(-len(rows) // MAX_BLOCK_SIZE)):
        others = np.setdiff1d(rows, block)
        relationships = table.compute_relationships(names[block], names[others])
        closest = np.argsort(-relationships, axis=1, kind="stable")[:, :RELATIVES_PER_LINE]
        relatives = others[closest[np.take_along_axis(relationships, closest, axis=1) > 0]]
        # Genotyped parents tie with sibs, but say more.
        indices = table.find_indices(names[block])
        block_parents = [table.first_parents[indices], table.second_parents[indices]]
        is_parent = np.isin(table.find_indices(names[others]), block_parents)
        yield np.append(block, np.union1d(relatives, others[is_parent])), len(block)


class _Block:
    """Genotyped lines that are few enough for dense matrices."""

    def __init__(self, table: PedigreeTable, names: NDArray[np.str_], dosages: Array) -> None:
        self.table, self.names, self.indices = table, names, table.find_indices(names)
        self.is_called = ~np.isnan(dosages)
        means = np.nansum(dosages, axis=0) / np.maximum(self.is_called.sum(axis=0), 1)
        self.means = means.astype(np.float32)
        self.deviations = np.nan_to_num(dosages - means).astype(np.float32)
        self.expected = table.compute_relationships(names, names)
        parents = [table.first_parents[self.indices], table.second_parents[self.indices]]
        self.parents = np.array(parents)

    def find_conflicts(self) -> Mask:
        """Set aside the most discordant of each group of relatives, and test the rest again."""
        is_conflict = np.zeros(len(self.names), dtype=bool)
        margins = PARENT_MARGIN * np.isin(self.indices, self.parents)
        for _ in range(MAX_ROUND_COUNT):
            rows = np.flatnonzero(~is_conflict)
            precision = self._compute_precision(rows)
            concordances, errors = self._compute_concordances(rows, precision)
            median = np.clip(np.median(concordances), MIN_MEDIAN_CONCORDANCE, 1)
            thresholds = median - np.maximum(MIN_DEFICIT, MIN_Z_SCORE * errors)
            if not len(suspects := np.flatnonzero(concordances < thresholds)):
                break
            scales = np.sqrt(precision.diagonal()[suspects])
            correlations = np.abs(precision[np.ix_(suspects, suspects)]) / np.outer(scales, scales)
            scores = (concordances + margins[rows])[suspects]
            is_explained = (correlations > MIN_PARTIAL_CORRELATION) & (scores < scores[:, None])
            blamed = rows[suspects[~is_explained.any(axis=1)]]
            # Progeny that were blamed earlier are tested again without their parent.
            is_conflict[np.isin(self.parents, self.indices[blamed]).any(axis=0)] = False
            is_conflict[blamed] = True
            if (~is_conflict).sum() < 3:
                break
        return is_conflict

    def _compute_covariance(self, rows: Indices) -> Array:
        """Return the expected relationships of `rows`, with `NUGGET` on the diagonal."""
        covariance = self.expected[np.ix_(rows, rows)]
        covariance[np.diag_indices(len(rows))] += NUGGET * covariance.diagonal().mean()
        return covariance

    def _compute_precision(self, rows: Indices) -> Array:
        """Return the inverse of the expected relationships, with the unknown mean projected out."""
        inverse = np.linalg.inv(self._compute_covariance(rows))
        sums = inverse.sum(axis=1)
        return inverse - np.outer(sums, sums) / sums.sum()

    def _compute_concordances(self, rows: Indices, precision: Array) -> tuple[Array, Array]:
        """Return the concordance of each of `rows`, and its standard error."""
        deviations, is_called = self.deviations[rows], self.is_called[rows]
        residuals = (precision / precision.diagonal()[:, None]).astype(np.float32) @ deviations
        predictions = np.clip(deviations - residuals + self.means, 0, 2)
        residuals = deviations + self.means - predictions
        weights = (predictions - 1) ** 3 * is_called
        signals = np.maximum(np.vecdot(weights, predictions - self.means), 1e-9)
        # The dosages' variance is p (2 − p) in inbred lines, and proportionally less in others.
        variances = predictions * (2 - predictions) * is_called
        ratio = np.median(np.vecdot(residuals, residuals * is_called)) / max(
            np.median(variances.sum(axis=1)), 1e-9
        )
        linkage = np.vecdot(np.abs(weights), variances) * min(ratio, 1)
        sampling = np.vecdot(weights**2, variances * ratio + 0.05)
        errors = np.sqrt(linkage**2 / SEGMENT_COUNT + sampling) / signals
        # A prediction shares the error of the estimated allele frequencies with its residual, which
        # biases a line with few relatives downwards. Stein's lemma gives that bias.
        mean_weights = 1 - np.vecdot(precision, self._compute_covariance(rows))
        slopes = 3 * (predictions - 1) ** 2 * is_called
        founder_variances = self.means * (2 - self.means) / self.table.ploidy
        biases = -mean_weights / precision.diagonal() * (slopes @ founder_variances)
        return 1 + (np.vecdot(weights, residuals) - biases) / signals, errors

    def list_discordant_links(self, index: int, is_trusted: Mask) -> list[Link]:
        """Return the links of the line at `index` that fall short, the furthest first.

        A sample with many wrong calls is discordant, but has no such link.
        """
        groups = {}
        for parent in self.table.list_named_parents(self.indices[index]):
            relationships = self.table.compute_relationships([parent], self.names)[0] * is_trusted
            is_parent = (self.names == parent) & is_trusted
            is_closest = (relationships > 0) & (relationships >= 0.9 * relationships.max())
            groups[parent] = is_parent if is_parent.any() else is_closest
        is_descendant = np.isin(self.indices, self.table.find_descendants(self.indices[index]))
        relationships = self.expected[index] * (is_descendant & is_trusted)
        groups[""] = (relationships > 0) & (relationships >= 0.9 * relationships.max())
        # Marker relationships are centred, so they get the pedigree's means and scale.
        row_means = self.expected.mean(axis=1)
        baselines = row_means[index] + row_means - row_means.mean()
        call_fractions = self.is_called.mean(axis=1)
        variance = np.mean((self.deviations**2).sum(axis=1) / call_fractions)
        products = (
            self.deviations @ self.deviations[index] / (call_fractions * call_fractions[index])
        )
        scale = (self.expected.diagonal().mean() - row_means.mean()) / variance
        links = []
        for parent, group in ((parent, group) for parent, group in groups.items() if group.any()):
            expected, baseline = self.expected[index, group].mean(), baselines[group].mean()
            observed = baseline + scale * products[group].mean()
            deficit = (expected - observed) / max(expected - baseline, 1e-9)
            links.append(Link(parent, self.names[group].tolist(), expected, observed, deficit))
        links.sort(key=lambda link: link.observed - link.expected)
        return [link for link in links if link.deficit > MIN_LINK_DEFICIT]


def _make_finding(line: str, links: list[Link]) -> Finding:
    rows = [
        {
            "parent": link.parent,
            "expected": round(float(link.expected), 3),
            "observed": round(float(link.observed), 3),
            "compared_with": format_examples(link.relatives, 3).replace("'", ""),
        }
        for link in links
    ]
    return make_finding(
        "pedigree_conflict",
        name=line,
        relative=links[0].parent or "its progeny",
        expected=rows[0]["expected"],
        observed=rows[0]["observed"],
        links=rows,
    )
