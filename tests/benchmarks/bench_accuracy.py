"""`ak` under `auto` against its best fixed structure, on seeded partitions of public trials."""

import numpy as np
from bench_kernels import list_cells, predict_holdout

import gxeflow
from gxeflow.config.scheme import SchemeConfig
from gxeflow.partitions.random import draw_partitions

REPEATS = {"wheat599": 1, "wheat_htp": 1, "barley": 2, "rice_japonica": 3}
PARTITION_SEED = 2027  # these partitions played no part in choosing any default
FIXED_STRUCTURES = ("single", "main", "gxe", "unstructured", "factor", "covariates")


def compute_accuracy(records, test, predicted):
    """Return the mean within-environment correlation; constant predictions score 0."""
    grid = np.zeros(test.shape)
    grid[test] = predicted
    pairs = [(y[t], p[t]) for y, p, t in zip(records, grid, test, strict=True) if t.sum() > 2]
    return np.mean([np.corrcoef(y, p)[0, 1] if np.ptp(p) else 0 for y, p in pairs])


def compute_mean_accuracy(trial, tests, **settings):
    (trait,) = trial.traits.values()
    return np.mean(
        [
            compute_accuracy(
                trait.means, t, predict_holdout(trial, list_cells(trial, t), **settings)
            )
            for t in tests
        ]
    )


def generate_rows():
    for source, repeats in REPEATS.items():
        trial = gxeflow.load(source=source)
        (trait,) = trial.traits.values()
        names = [
            name
            for name in FIXED_STRUCTURES
            if name != "covariates" or trial.similarity is not None
        ]
        for scheme in "cv1", "cv2":
            design = SchemeConfig(scheme, folds=5, repeats=repeats)
            tests = draw_partitions(trait.observed, design, seed=PARTITION_SEED).values()
            scores = {
                s: compute_mean_accuracy(trial, tests, model="ak", structure=s)
                for s in (*names, "auto")
            }
            best = max(names, key=scores.get)
            peer = f"best fixed: `{best}` (`gxe` {scores['gxe']:.3f})"
            yield f"{source}, {scheme}", f"{scores['auto']:.3f}", peer, f"{scores[best]:.3f}"
