"""Maximises a unimodal function on a fixed grid with few evaluations."""

from collections.abc import Callable
from functools import cache


def find_peak(objective: Callable[[int], float], size: int, start: int) -> int:
    """Return the index in `range(size)` that maximises the unimodal `objective`.

    Ascends from `start` in growing steps until the maximum is bracketed, then shrinks the bracket.
    """

    @cache
    def get_value(index: int) -> float:
        return objective(index) if 0 <= index < size else float("-inf")

    direction = 1 if get_value(start) < get_value(start + 1) else -1
    previous, best, step = start - direction, start, 1
    while True:
        following = min(max(best + direction * step, 0), size - 1)
        if following == best:
            following += direction
        if get_value(following) <= get_value(best):
            break
        previous, best, step = best, following, step + abs(best - start) // 2 + (best != start)
    low, high = sorted((previous, following))
    while high - low > 2:
        probe = (best + high) // 2 if high - best > best - low else (low + best + 1) // 2
        if get_value(probe) > get_value(best):
            low, high = (best, high) if probe > best else (low, best)
            best = probe
        else:
            low, high = (low, probe) if probe > best else (probe, high)
    return best
