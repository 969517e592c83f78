"""The default fit and list over lines, environments and traits: CPU time and peak memory.

Each size runs in a process of its own: `python bench_sweeps.py '[60, 100]'` takes a `Size`.
"""

import json
import resource
import subprocess
import sys
import time
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

import gxeflow
from gxeflow.config.memory import INTERPRETER_BYTES
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Trait
from gxeflow.trial.secondary import Secondary


class Size(NamedTuple):
    lines: int
    environments: int
    missing_cells: float = 0.1
    ranked_traits: int = 1  # more than one are fitted jointly
    secondary_traits: int = 0


ENVIRONMENT_COUNTS = (2, 5, 10, 20, 30, 50, 100, 150, 160, 300)
LINE_COUNTS = (30, 100, 300, 1000, 3000)
SWEEPS = {
    "60 lines, by environments": [Size(60, m) for m in ENVIRONMENT_COUNTS],
    "60 lines, complete, by environments": [Size(60, m, 0) for m in ENVIRONMENT_COUNTS],
    "300 lines, 80% missing, by environments": [Size(300, m, 0.8) for m in ENVIRONMENT_COUNTS[1:]],
    "10 environments, by lines": [Size(n, 10) for n in LINE_COUNTS],
    "40 environments, 70% missing, by lines": [Size(n, 40, 0.7) for n in LINE_COUNTS],
    "100 lines × 40 environments, by joint traits": [
        Size(100, 40, ranked_traits=t) for t in (2, 4, 8, 12)
    ],
    "100 lines × 8 secondary traits, by environments": [
        Size(100, m, secondary_traits=8) for m in (1, 4, 10, 20, 40)
    ],
}


def simulate_trial(size, seed=0):
    """Return a trial whose traits share missing cells, and the first trait's true line means."""
    design = {key: getattr(size, key) for key in ("lines", "environments", "missing_cells")}
    trial = gxeflow.load(simulate=design | {"markers": 500}, seed=seed)
    trait_count = size.ranked_traits + size.secondary_traits
    if trait_count == 1:
        return trial, None
    rng, observed = np.random.default_rng(seed), trial.traits["yield"].observed
    x = Panel.from_trial(trial).standardise_dosages(Lines(rows=np.arange(len(trial.lines))))[:, ::5]
    mixing = np.linalg.cholesky(0.5 + 0.5 * np.eye(trait_count))
    effects = rng.normal(size=(trait_count, 1, x.shape[1]))
    effects = effects + 0.8 * rng.normal(size=(trait_count, len(observed), x.shape[1]))
    truth = np.tensordot(mixing, effects @ x.T, 1) / np.sqrt(x.shape[1] * 1.64)
    records = truth + 1.5 * np.tensordot(mixing, rng.normal(size=truth.shape), 1)
    records[:, ~observed] = np.nan
    names = np.array([f"t{t}" for t in range(trait_count)])
    ranked, secondary = slice(size.ranked_traits), slice(size.ranked_traits, None)
    traits = {
        str(name): Trait(values, 1.0 * observed, *np.zeros((2, *observed.shape)))
        for name, values in zip(names[ranked], records[ranked], strict=True)
    }
    columns = Secondary(
        np.repeat(names[secondary], len(observed)),
        np.tile(trial.environments, size.secondary_traits),
        records[secondary].reshape(-1, observed.shape[1]),
    )
    trial = replace(trial, traits=traits, secondary=columns if size.secondary_traits else None)
    return trial, truth[0].mean(axis=0)


def fit_and_rank(trial):
    keys = {"model": "ak", "structure": "auto", "joint": len(trial.traits) > 1}
    return gxeflow.fit(trial, next(iter(trial.traits)), **keys).rank()


def measure_size(size):
    """Return CPU seconds, peak bytes and their estimate, on which `check`'s figure is built."""
    command = [sys.executable, __file__, json.dumps(size)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def generate_rows():
    for name, sizes in SWEEPS.items():
        seconds, peaks, estimates = np.transpose([measure_size(size) for size in sizes])
        for size, *figures in zip(sizes, seconds, peaks / 1e6, estimates / 1e6, strict=True):
            label = "{} × {}, {:.0%} missing, {} + {} traits".format(*size)
            yield label, "{:.1f} s, {:,.0f} MB (estimated: {:,.0f} MB)".format(*figures)
        ratio = max(smaller / larger for smaller, larger in combinations(seconds, 2))
        yield f"{name}: the largest ratio of a size's time to a larger one's", f"{ratio:.2f}"


if __name__ == "__main__":
    trial = simulate_trial(Size(*json.loads(sys.argv[1])))[0]
    start_time = time.process_time()
    fit_and_rank(trial)
    seconds = time.process_time() - start_time
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        json.dumps(
            [seconds, peak_bytes, INTERPRETER_BYTES + trial.size.join_traits("auto").fit_bytes]
        )
    )
