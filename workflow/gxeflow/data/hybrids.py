"""Derives the tested hybrids' genotypes or kinship from what is known of their parents."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.parent_regression import (
    ParentRegression,
    compute_within_pool_variance,
    regress_on_pedigree,
    regress_on_pools,
)
from gxeflow.data.phenotypes.parentage import Pairs
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array, Indices, Markers
from gxeflow.trial.calls import NO_CALL, CodedCalls, compute_call_sums, iterate_marker_blocks
from gxeflow.trial.hybrids import (
    MAX_CROSS_COUNT,
    MIN_HYBRID_COUNT,
    CrossCalls,
    Parents,
    compute_heterozygosity,
    find_nearest_pools,
    impute_parent_calls,
)
from gxeflow.trial.parentage import Parentage

MIN_OPPOSITE_COSINE = 0.25  # absolute cosine between two components' pool differences
MAX_WITHIN_POOL_FRACTION = 0.05  # of all crosses
MIN_HETEROZYGOSITY_CV = 0.15  # above this, heterozygosity is fitted as a covariate


class KnownParents(NamedTuple):
    """The g parents that have `markers` after quality control, or else a (g, g) `kinship`."""

    names: list[str]
    markers: Markers | None = None
    kinship: Array | None = None
    second_pool_names: Collection[str] = ()  # the lines of a second marker file
    parentage: Parentage | None = None  # relates them to the other parents


class Hybrids(NamedTuple):
    lines: list[str]
    markers: Markers | None
    kinship: Array | None  # (n, n), if there are no `markers`
    parents: Parents
    findings: list[Finding]


def form_hybrids(
    tested_hybrids: Collection[str],
    pairs: Pairs,
    known: KnownParents,
    headings: list[str],
    dataset: DatasetConfig,
) -> Hybrids:
    """Relate the `tested_hybrids` through their parents. `headings` label the two pools.

    A parent that is not `known` is regressed on those that are, through `known.parentage`. Without
    that, it deviates from its pool's mean independently of all others.
    """
    lines, findings = _select_hybrids(tested_hybrids, pairs, known)
    unknown_names = sorted(
        {parent for line in lines for parent in pairs[line]}.difference(known.names),
        key=make_natural_sort_key,
    )
    names = [*unknown_names, *known.names]
    index_by_name = {name: i for i, name in enumerate(names)}
    parent_rows = np.array([[index_by_name[parent] for parent in pairs[line]] for line in lines])
    unknown_count, pedigree = len(unknown_names), np.eye(len(unknown_names), len(names))
    if known.parentage and unknown_names:
        pedigree = known.parentage.compute_relationships(names, names)
    pools = _assign_pools(parent_rows, known, pedigree[:unknown_count]) * (not dataset.diallel)
    if pools[parent_rows[:, 0]].mean() > 0.5:
        pools = 1 - pools
    pool_labels = np.array(headings if pools.any() else ["all"])
    no_calls = np.zeros((len(names), 0), np.int8)
    parents = Parents(np.array(names), pools, pool_labels, parent_rows, no_calls, np.array(False))
    _check_cross_count(parents)
    markers = kinship = regression = None
    if known.parentage and unknown_names:
        regression = regress_on_pedigree(pedigree, pools, unknown_count)
    if known.markers:
        markers, parents, marker_findings = _add_markers(
            parents, known.markers, regression, dataset
        )
        findings += marker_findings
    else:
        parents = replace(parents, covariance=_extend_kinship(known.kinship, pools, regression))
        kinship = parents.compute_nonmarker_relationships(parent_rows, parent_rows)
    if known.names:
        relative_counts = np.count_nonzero(pedigree[:unknown_count], axis=1) - 1
        findings += [
            make_finding(
                "parent_related_by_pedigree" if count else "parent_is_unrelated", name=name
            )
            for name, count in zip(unknown_names, relative_counts, strict=True)
        ]
    pool_sizes = " and ".join(
        f"{np.sum(pools == i):,} in {name!r}" for i, name in enumerate(pool_labels.tolist())
    )
    design = f"a diallel of {len(names):,}" if parents.is_diallel else f"two pools, {pool_sizes}"
    findings.insert(0, make_finding("file_read", name="parents", description=design))
    return Hybrids(lines, markers, kinship, parents, findings)


def _add_markers(
    parents: Parents, markers: Markers, regression: ParentRegression | None, dataset: DatasetConfig
) -> tuple[Markers, Parents, list[Finding]]:
    """Return the hybrids' markers, and `parents` with calls. `markers` are of the last parents."""
    unknown_count, parent_calls = len(parents.names) - len(markers.calls), markers.calls
    if unknown_count:
        missing_code = NO_CALL if parent_calls.dtype == np.int8 else np.nan
        parent_calls = np.pad(
            parent_calls, ((unknown_count, 0), (0, 0)), constant_values=missing_code
        )
    parent_calls = impute_parent_calls(parent_calls, parents.pools)
    if regression:
        parent_calls[:unknown_count] = regression.weights @ parent_calls[unknown_count:]
    calls = np.asfortranarray(CrossCalls(parent_calls, parents.pairs))
    # Markers that separate the pools, or a few parents from the rest, barely vary among hybrids.
    call_counts, dosage_sums, squared_sums, _ = compute_call_sums(calls)
    variances = squared_sums / call_counts - (dosage_sums / call_counts) ** 2
    is_varying = variances > max(dataset.qc.min_maf / 5, 1e-6)
    findings = [
        make_finding("marker_is_constant_in_hybrids", name=str(name))
        for name in markers.names[~is_varying]
    ]
    if not is_varying.any():
        raise GxeflowError(
            "no marker varies among the hybrids. Check their parents' names and calls."
        )
    markers = replace(markers, calls=calls).select_calls(
        np.arange(len(calls)), np.flatnonzero(is_varying)
    )
    parents = replace(parents, calls=parent_calls[:, is_varying])
    if unknown_count:
        variance = _compute_parent_variance(
            parents.calls[unknown_count:], parents.pools[unknown_count:], variances[is_varying]
        )
        covariance = regression.covariance if regression else np.eye(unknown_count)
        parents = replace(parents, covariance=variance * covariance)
    heterozygosities = compute_heterozygosity(markers.calls)
    # Expected calls give the expected heterozygosity only beside a genotyped parent's, and only if
    # their pool's allele frequencies are known.
    has_heterozygosities = parents.is_genotyped[parents.pairs].any(axis=1).all() and set(
        parents.pools[unknown_count:]
    ) == set(parents.pools)
    heterosis = has_heterozygosities and (
        parents.is_diallel
        or heterozygosities.std() > MIN_HETEROZYGOSITY_CV * heterozygosities.mean()
    )
    return markers, replace(parents, heterosis=np.array(heterosis)), findings


def _compute_parent_variance(calls: CodedCalls, pools: Indices, hybrid_variances: Array) -> float:
    """Return the within-pool variance of (g, p) `calls`, on the scale of the hybrids' G."""
    pool_ids = np.unique(pools)
    square_sum = sum(
        (pools == pool).sum() * (calls[pools == pool, block].var(0) / hybrid_variances[block]).sum()
        for block in iterate_marker_blocks(calls)
        for pool in pool_ids
    )
    return float(square_sum) / calls.shape[1] / max(len(calls) - len(pool_ids), 1)


def _extend_kinship(
    kinship: Array | None, pools: Indices, regression: ParentRegression | None
) -> Array:
    """Return the (P, P) covariance of all parents, from the `kinship` of the last g."""
    if kinship is None:
        return np.eye(len(pools))
    weights, covariance = regression or regress_on_pools(pools, len(pools) - len(kinship))
    variance = compute_within_pool_variance(kinship, pools[len(weights) :])
    cross = weights @ kinship
    return np.block([[cross @ weights.T + variance * covariance, cross], [cross.T, kinship]])


def _select_hybrids(
    tested_hybrids: Collection[str], pairs: Pairs, known_parents: KnownParents
) -> tuple[list[str], list[Finding]]:
    """Return the sorted hybrids of two distinct parents, and a finding for each other line.

    If any parents are known, each of the two must be known, be a relative of a known one, or be
    crossed with either. That excludes a commercial check whose own parents are given.
    """
    known = set(known_names := known_parents.names)
    named_pairs = {
        hybrid: list(filter(None, pair))
        for hybrid, pair in pairs.items()
        if hybrid in tested_hybrids
    }
    crosses = {hybrid: pair for hybrid, pair in named_pairs.items() if len(set(pair)) == 2}
    if (parentage := known_parents.parentage) and (
        others := sorted(set().union(*crosses.values()) - known)
    ):
        is_relative = parentage.compute_relationships(others, known_names).any(axis=1)
        known.update(np.array(others)[is_relative].tolist())
    parents = known.union(*(p for p in crosses.values() if not known or known.intersection(p)))
    lines, findings = [], []
    for hybrid in sorted(tested_hybrids, key=make_natural_sort_key):
        if hybrid not in crosses:
            is_parent = max(named_pairs.get(hybrid) or [hybrid]) in parents
            code = "line_is_parent" if is_parent else "hybrid_has_no_parents"
            findings.append(make_finding(code, name=hybrid))
        elif not parents.issuperset(crosses[hybrid]):
            names = " and ".join(crosses[hybrid])
            findings.append(make_finding("parent_not_genotyped", name=hybrid, parents=names))
        else:
            lines.append(hybrid)
    if len(lines) < MIN_HYBRID_COUNT:
        listed_parents = dict.fromkeys(parent for pair in pairs.values() for parent in pair)
        raise GxeflowError(
            f"only {len(lines)} hybrids have records and two usable parents; at least "
            f"{MIN_HYBRID_COUNT} are needed. The hybrids are "
            f"{format_examples(sorted(tested_hybrids))}, and their parents "
            f"{format_examples(listed_parents) or 'are not named'}."
            + f" The genotyped lines are {format_examples(known_names)}. Spell them alike, or pair "
            "the spellings under `aliases`." * bool(known)
        )
    return lines, findings


def _assign_pools(pairs: Indices, known: KnownParents, pedigree: Array) -> Indices:
    """Return each parent's pool, 0 or 1, from the (hybrids, 2) parent indices `pairs`.

    The first q of P parents are not `known`, and `pedigree` has their (q, P) relationships. Without
    a second marker file, all parents are in pool 0 unless nearly all crosses are between two
    groups.
    """
    unknown_count, parent_count = pedigree.shape
    if known.second_pool_names:
        is_second = np.isin(known.names, list(known.second_pool_names))
        signs = np.pad(2 * is_second - 1, (unknown_count, 0))
        # Known partners decide; failing those, known relatives; failing those, any partners.
        for relative_scores in 0, pedigree @ signs, 0:
            partner_scores = np.bincount(pairs.ravel(), signs[pairs[:, ::-1]].ravel(), parent_count)
            scores = np.where(relative_scores, relative_scores, -partner_scores[:unknown_count])
            signs[:unknown_count] += (signs[:unknown_count] == 0) * np.sign(scores).astype(int)
        return (signs > 0).astype(np.intp)
    cross_counts = np.array([np.bincount(side, minlength=parent_count) for side in pairs.T])
    pools = cross_counts.argmax(axis=0)
    if (pools[pairs[:, 0]] == pools[pairs[:, 1]]).mean() > MAX_WITHIN_POOL_FRACTION:
        pools = _colour_crossing_graph(pairs, pools)
        if (pools[pairs[:, 0]] == pools[pairs[:, 1]]).any():
            return np.zeros(parent_count, np.intp)
    # Rows of a kinship are as far apart as the genotypes behind them.
    if (features := known.markers.calls if known.markers else known.kinship) is None:
        return pools
    pools = _align_pools(pools, pairs, features)
    is_crossed, known_pools = cross_counts.any(axis=0)[unknown_count:], pools[unknown_count:]
    if not is_crossed.all():
        known_pools[~is_crossed] = find_nearest_pools(
            features[~is_crossed],
            impute_parent_calls(features[is_crossed], known_pools[is_crossed]),
            known_pools[is_crossed],
        )
    return pools


def _align_pools(pools: Indices, pairs: Indices, features: CodedCalls) -> Indices:
    """Make pool labels consistent across the connected components of the crossing graph.

    Components that share no parent may list the pools in opposite columns, as when each pool's
    testers come from the other. A component is flipped if its difference in mean `features` between
    the pools is opposite to that of the largest component. `features` are of the last g parents.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import

    adjacency = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(pools),) * 2)
    components = connected_components(adjacency, directed=False)[1]
    component_ids, sizes = np.unique(components[pairs[:, 0]], return_counts=True)
    pools, rows = pools.copy(), slice(-len(features), None)
    features = impute_parent_calls(features[:, :: 1 + features.shape[1] // 2000], 0 * pools[rows])

    def compute_difference(component_id: int) -> Array:
        sides = [features[((components == component_id) & (pools == p))[rows]] for p in (0, 1)]
        if not all(map(len, sides)):
            return np.zeros(features.shape[1])
        return sides[0].mean(axis=0) - sides[1].mean(axis=0)

    differences = list(map(compute_difference, component_ids))
    reference = differences[sizes.argmax()]
    for component_id, difference in zip(component_ids, differences, strict=True):
        if difference @ reference < -MIN_OPPOSITE_COSINE * np.linalg.norm(
            difference
        ) * np.linalg.norm(reference):
            pools[components == component_id] ^= 1
    return pools


def _colour_crossing_graph(pairs: Indices, default_pools: Indices) -> Indices:
    """Two-colour the parents by breadth-first search; each root takes its `default_pools` entry."""
    pools = np.full(len(default_pools), -1)
    while (pending_crosses := np.flatnonzero((pools[pairs] < 0).any(axis=1))).size:
        frontier = pairs[pending_crosses][(pools[pairs[pending_crosses]] >= 0).any(axis=1)]
        if not frontier.size:
            pools[pairs[pending_crosses[0], 0]] = default_pools[pairs[pending_crosses[0], 0]]
        for sources, targets in (frontier.T, frontier.T[::-1]):
            pools[targets[pools[targets] < 0]] = 1 - pools[sources[pools[targets] < 0]]
    return np.maximum(pools, 0)


def _check_cross_count(parents: Parents) -> None:
    pool_sizes = np.bincount(parents.pools)
    cross_count = (
        pool_sizes[0] * (pool_sizes[0] - 1) // 2 if parents.is_diallel else pool_sizes.prod()
    )
    if cross_count > MAX_CROSS_COUNT:
        raise GxeflowError(
            f"the parents give {cross_count:,} possible crosses, and the limit is "
            f"{MAX_CROSS_COUNT:,}. Move some that are in no tested hybrid out of `markers` or "
            "`kinship`. With markers, `gxeflow predict` ranks them later."
        )
