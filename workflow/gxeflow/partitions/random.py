"""Random schemes, whose number of partitions the config fixes.

Masks have the shape (m, n): environments by lines. A draw gets the mask of observed cells, never
their values. Fit jobs import this module, so it must import neither YAML nor pandas.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gxeflow.config.names import derive_seed
from gxeflow.config.scheme import SchemeConfig
from gxeflow.trial import Indices, Mask

type Draw = Callable[[Mask, SchemeConfig, np.random.Generator], Iterator[Mask]]

DRAWS: dict[str, Draw] = {}


class Partition(NamedTuple):
    test: Mask
    hidden: Mask  # excluded from training: the test cells, and any that would leak their values


def register_draw(kind: str) -> Callable[[Draw], Draw]:
    """Decorate the function that draws one repeat of `kind` in `config/schemes.yaml`.

    It takes (observed, design, rng), and yields `design.folds` masks of test cells, or one mask
    if that is None. Keys that are no field of `SchemeConfig` are in `design.options`.
    """

    def register(draw: Draw) -> Draw:
        DRAWS[kind] = draw
        return draw

    return register


def draw_partitions(
    observed: Mask,
    design: SchemeConfig,
    seed: int,
    repeats: Iterable[int] | None = None,
    representatives: Indices | None = None,
) -> dict[str, Mask]:
    """Return the test cells by partition number, for the zero-based `repeats` (default: all).

    Each repeat has an independent seed. `representatives` (n,) is the index of each line's first
    near-duplicate. Near-duplicates are drawn as one line, since either would leak the other.
    """
    representatives = np.arange(observed.shape[1]) if representatives is None else representatives
    draw, fold_count = DRAWS[design.kind], design.folds or 1
    tests: dict[int, Mask] = {}
    for repeat in range(design.repeats) if repeats is None else repeats:
        rng = np.random.default_rng(derive_seed(seed, repeat))
        masks = draw(merge_duplicate_cells(observed, representatives), design, rng)
        folds = [observed & mask[:, representatives] for mask in masks]
        assert len(folds) == fold_count, f"{len(folds)} masks, but `folds` is {fold_count}"
        tests |= dict(enumerate(folds, start=repeat * fold_count + 1))
    return {str(number): test for number, test in tests.items()}


def merge_duplicate_cells(cells: Mask, representatives: Indices) -> Mask:
    """Return `cells` with each line's column moved, by logical or, to its representative's."""
    result = cells.copy()
    duplicates = np.flatnonzero(representatives != np.arange(len(representatives)))
    result[:, duplicates] = False
    np.logical_or.at(result.T, representatives[duplicates], cells.T[duplicates])
    return result


@register_draw("cv1")
def draw_lines(observed: Mask, design: SchemeConfig, rng: np.random.Generator) -> Iterator[Mask]:
    """Hold out whole lines: `folds` disjoint folds, or else one random `fraction`."""
    lines = rng.permutation(np.flatnonzero(observed.any(axis=0)))
    if design.folds:
        groups = np.array_split(lines, design.folds)
    else:
        groups = [lines[: max(1, round(design.fraction * len(lines)))]]
    for group in groups:
        yield observed & np.isin(np.arange(observed.shape[1]), group)


@register_draw("cv2")
def draw_cells(observed: Mask, design: SchemeConfig, rng: np.random.Generator) -> Iterator[Mask]:
    """Split the cells into `folds` folds, stratified by environment."""
    environments = np.nonzero(observed)[0]
    order = np.lexsort((rng.random(len(environments)), environments))
    folds = np.full(observed.shape, -1)
    fold_count = design.folds or 1
    folds[observed] = np.argsort(order) % fold_count
    for fold in range(fold_count):
        yield folds == fold


@register_draw("cv2_sparse")
def draw_sparse_cells(
    observed: Mask, design: SchemeConfig, rng: np.random.Generator
) -> Iterator[Mask]:
    """Hold out `fraction` of the cells, one per line and round. Each line keeps one or more."""
    rounds = np.where(observed, rng.random(observed.shape), np.inf).argsort(axis=0).argsort(axis=0)
    is_removable = rounds < observed.sum(axis=0) - 1
    priorities = np.where(is_removable, rounds + rng.random(observed.shape), np.inf)
    test_count = min(round(design.fraction * observed.sum()), is_removable.sum())
    test = np.zeros(observed.shape, dtype=bool)
    test.flat[np.argsort(priorities, axis=None)[:test_count]] = True
    yield test
