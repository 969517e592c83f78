"""All possible crosses of a hybrid trial's parents, and the parents' combining abilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gxeflow.errors import GxeflowError
from gxeflow.selection.alignment import Candidates
from gxeflow.trial import Array, Indices, Trial
from gxeflow.trial.calls import decode_calls
from gxeflow.trial.hybrids import CrossCalls, Parents, find_nearest_pools, impute_parent_calls

COLUMNS = ["parent", "pool", "gca", "sd", "hybrids"]
# Above MAX_EXACT_CROSSES, GCA errors are estimated for groups of parents from sampled testers.
MAX_EXACT_CROSSES, TESTER_COUNT, MAX_GROUP_SIZE = 1200, 12, 60


def add_parents(parents: Parents, new_parents: Candidates | None) -> Parents:
    """Append the unknown lines of `new_parents`, each to the genetically nearest pool."""
    if new_parents is None or not (is_new := ~np.isin(new_parents.names, parents.names)).any():
        return parents
    rows = parents.is_genotyped
    pools = np.append(
        parents.pools,
        find_nearest_pools(new_parents.calls[is_new], parents.calls[rows], parents.pools[rows]),
    )
    calls = impute_parent_calls(
        np.vstack([decode_calls(parents.calls), decode_calls(new_parents.calls[is_new])]), pools
    )
    return replace(
        parents,
        names=np.append(parents.names, np.array(new_parents.names)[is_new]),
        pools=pools,
        calls=calls,
    )


def list_untested_crosses(trial: Trial, new_parents: Candidates | None) -> Candidates:
    """Every possible cross of the trial's parents and `new_parents` that the trial lacks."""
    assert trial.parents is not None
    parents = add_parents(trial.parents, new_parents)
    pairs = parents.list_crosses()
    pairs = pairs[~np.isin(parents.encode_pairs(pairs), parents.encode_pairs(parents.pairs))]
    calls: Any = CrossCalls(parents.calls, pairs)
    names = parents.format_names(pairs)
    if name_clashes := set(names).intersection(trial.lines):
        raise GxeflowError(
            f"the hybrid {min(name_clashes)!r} has other parents than its name says. Correct them."
        )
    return Candidates(
        new_parents.source if new_parents else "",
        names,
        calls,
        new_parents.notes if new_parents else [],
        parents,
    )


def add_parent_columns(table: pd.DataFrame, trial: Trial, crosses: Candidates) -> pd.DataFrame:
    """Insert `parent1` (from the first pool), `parent2` and `sca` into a table of all hybrids."""
    parents, calls = crosses.parents, crosses.calls
    assert parents is not None
    assert isinstance(calls, CrossCalls)
    rows = pd.Index([*trial.lines, *crosses.names]).get_indexer(table["line"])
    pairs = np.vstack([parents.pairs, calls.pairs])[rows]
    pairs = np.take_along_axis(pairs, parents.pools[pairs].argsort(axis=1, kind="stable"), 1)
    mean, gca = _compute_gca(parents, pairs, table["genomic"].to_numpy())
    table = table.copy()
    column_index = table.columns.get_loc("status")
    table.insert(column_index, "sca", table["genomic"] - mean - gca[pairs].sum(axis=1))
    for side in 1, 0:
        table.insert(
            column_index, f"parent{side + 1}", parents.names[pairs[:, side]].astype(object)
        )
    return table


def _find_unique_crosses(parents: Parents, pairs: Indices) -> Indices:
    """The rows of `pairs`, (k, 2), without reciprocals and without crosses within a pool."""
    rows = np.unique(parents.encode_pairs(pairs), return_index=True)[1]
    return rows[parents.is_diallel | (np.ptp(parents.pools[pairs[rows]], axis=1) > 0)]


def _compute_gca(parents: Parents, pairs: Indices, values: Array) -> tuple[float, Array]:
    """The mean of `values`, (k,), over all possible crosses, and each parent's GCA."""
    rows = _find_unique_crosses(parents, pairs)
    mean, parent_indices = float(values[rows].mean()), pairs[rows].ravel()
    sums = np.bincount(parent_indices, np.repeat(values[rows] - mean, 2))
    # In a diallel, a parent's partners are all but itself (Griffing 1956).
    return mean, sums / np.maximum(np.bincount(parent_indices) - parents.is_diallel, 1)


def compute_combining_ability(
    ranking: pd.DataFrame,
    parents: Parents,
    correlate: Callable[[Sequence[str]], Array],
    lower_is_better: bool,
) -> pd.DataFrame:
    """Each parent's GCA and its SD, from the `ranking` of all crosses.

    `correlate` returns the error correlations of named hybrids.
    """
    index = pd.Index(parents.names)
    pairs = np.column_stack([index.get_indexer(ranking[side]) for side in ("parent1", "parent2")])
    rows, variances = _find_unique_crosses(parents, pairs), np.full(len(index), np.nan)

    def compute_covariance(cross_rows: Indices) -> Array:
        sd = ranking["sd"].to_numpy()[cross_rows]
        return correlate(ranking["line"].iloc[cross_rows].tolist()) * np.outer(sd, sd)

    if ranking["sd"].notna().all() and len(rows) <= MAX_EXACT_CROSSES:
        is_parent = (pairs[rows] == np.arange(len(index))[:, None, None]).any(axis=2)
        contrasts = is_parent - is_parent.mean(axis=1, keepdims=True)
        contrasts /= np.maximum(is_parent.sum(axis=1, keepdims=True) - parents.is_diallel, 1)
        variances = np.vecdot(contrasts @ compute_covariance(rows), contrasts)
    elif ranking["sd"].notna().all():
        row_by_pair = np.zeros((len(index),) * 2, np.intp)
        row_by_pair[tuple(pairs[rows].T)] = row_by_pair[tuple(pairs[rows].T[::-1])] = rows
        variances = _estimate_gca_variances(parents, row_by_pair, compute_covariance)
    columns = (
        parents.names,
        parents.pool_names[parents.pools],
        _compute_gca(parents, pairs, ranking["genomic"].to_numpy())[1],
        np.sqrt(np.maximum(variances, 0)),
        np.bincount(pairs[ranking["records"] > 0].ravel(), minlength=len(index)),
    )
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return table.sort_values(["pool", "gca"], ascending=[True, lower_is_better], ignore_index=True)


def _estimate_gca_variances(
    parents: Parents, row_by_pair: Indices, compute_covariance: Callable[[Indices], Array]
) -> Array:
    """The error variance of each parent's mean over sampled testers, relative to its group's mean.

    The SCA part is rescaled to a mean over all partners. `row_by_pair` gives each pair's row in the
    ranking, and `compute_covariance` the error covariance of such rows.
    """
    rng, variances = np.random.default_rng(0), np.zeros(len(row_by_pair))
    for pool in np.unique(parents.pools):
        pool_members = rng.permutation(np.flatnonzero(parents.pools == pool))
        for group in np.array_split(
            pool_members, max(-(-len(pool_members) // MAX_GROUP_SIZE), 1 + parents.is_diallel)
        ):
            possible_testers = np.setdiff1d(
                np.flatnonzero(parents.is_diallel | (parents.pools != pool)), group
            )
            testers = rng.permutation(possible_testers)[:TESTER_COUNT]
            group_size, tester_count = len(group), len(testers)
            errors = compute_covariance(row_by_pair[np.ix_(group, testers)].ravel()).reshape(
                group_size, tester_count, group_size, tester_count
            )
            errors = errors - errors.mean(axis=0)
            blocks = np.einsum("iaib->iab", errors - errors.mean(axis=2, keepdims=True))
            mean_variances = blocks.mean(axis=(1, 2))
            sca_variances = (np.einsum("iaa->i", blocks) - tester_count * mean_variances) / max(
                tester_count - 1, 1
            )
            partner_count = len(row_by_pair) - 1 if parents.is_diallel else len(possible_testers)
            variances[group] = mean_variances - sca_variances * (
                1 / tester_count - 1 / partner_count
            )
    return variances
