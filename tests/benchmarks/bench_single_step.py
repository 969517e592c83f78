"""The single step's accuracy on `pine`, and its cost with a large pedigree.

python tests/benchmarks/bench_single_step.py pine
python tests/benchmarks/bench_single_step.py scale all|genotyped
"""

import logging
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gxeflow

FOLD_COUNT, REPEAT_COUNT = 5, 3


def cross_validate_pine():
    """Print the correlation of held-out trees' records with their values, by genotype status."""
    directory = Path(os.environ["GXEFLOW_DATA"], "pine")
    keys = {"phenotypes": directory / "pheno.pine.rda", "traits": ["DBH_Adj"]}
    markers, pedigree = (
        {"markers": directory / "geno.pine655.rda"},
        {"pedigree": directory / "ped.pine.rda"},
    )
    trials = {
        "pedigree alone": gxeflow.load(**keys, **pedigree),
        "single step": gxeflow.load(**keys, **markers, **pedigree),
    }
    records = trials["pedigree alone"].records.set_index("line", drop=False)
    is_genotyped = records["line"].isin(trials["single step"].lines)
    trials["markers alone"] = gxeflow.load(
        phenotypes=records.loc[is_genotyped, ["line", "environment", "observed"]],
        traits=["observed"],
        **markers,
    )
    rows = []
    for repeat in range(REPEAT_COUNT):
        folds = np.random.default_rng(repeat).permutation(len(records)) % FOLD_COUNT
        for name, trial in trials.items():
            is_listed = is_genotyped | (name != "markers alone")
            values = pd.Series(np.nan, records.index)
            for fold in range(FOLD_COUNT):
                cells = records.loc[is_listed & (folds == fold), ["line", "environment"]]
                cells = cells.reset_index(drop=True)
                fit = gxeflow.fit(trial, model="ak", structure="auto", holdout=cells)
                values.update(fit.predict(cells=cells).set_index("line")["genomic"])
            for group, mask in ("genotyped", is_genotyped), ("ungenotyped", ~is_genotyped):
                accuracy = values[mask].corr(records["observed"][mask])
                rows.append((name, f"{group} ({mask.sum()})", accuracy))
    table = pd.DataFrame(rows, columns=["relationship", "trees", "accuracy"])
    print(table.pivot_table("accuracy", "relationship", "trees").round(3))


def simulate_large_pedigree(generation_count=20, size=5000, marker_count=2000):
    """Return a pedigree of inbred lines, and the last generation's calls and records."""
    rng = np.random.default_rng(0)
    rates = np.where(np.arange(marker_count) % 200 == 0, 0.5, 0.0075)
    parent_rows, calls = np.arange(200), rng.integers(0, 2, (200, marker_count), np.int8) * 2
    names = np.array([f"G{g}-{i}" for g in range(generation_count) for i in range(size)])
    parents = np.full((len(names), 2), "", names.dtype)
    for generation in range(1, generation_count):
        pairs = rng.integers(len(parent_rows), size=(size // 10, 2)).repeat(10, axis=0)
        parents[generation * size : (generation + 1) * size] = names[parent_rows[pairs]]
        is_last = generation == generation_count - 1
        rows = np.arange(size) if is_last else rng.choice(size, 200, replace=False)
        is_first = np.cumsum(rng.random((len(rows), marker_count)) < rates, axis=1) % 2 == 0
        calls = np.where(is_first, calls[pairs[rows, 0]], calls[pairs[rows, 1]])
        parent_rows = generation * size + rows
    effects = rng.normal(size=marker_count) + 0.6 * rng.normal(size=(3, marker_count))
    values = effects @ calls.T
    values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    records = pd.DataFrame(
        {
            "line": np.tile(names[-size:], 3),
            "environment": np.repeat(["North", "South", "West"], size),
            "yield": 20 + (values + 1.2 * rng.normal(size=values.shape)).ravel(),
        }
    )
    pedigree = pd.DataFrame({"line": names, "female": parents[:, 0], "male": parents[:, 1]})
    return pedigree, pd.DataFrame(calls, names[-size:]).add_prefix("m"), records


def measure_scale(lines):
    """Print the CPU seconds and peak memory of the default list of "all" or "genotyped" `lines`."""
    pedigree, calls, records = simulate_large_pedigree()
    markers = calls.sample(3000, random_state=0)
    keys = {"phenotypes": records, "pedigree": pedigree}
    if lines == "genotyped":
        keys = {"phenotypes": records[records["line"].isin(markers.index)]}
    start = time.process_time()
    trial = gxeflow.load(markers=markers, **keys)
    load_seconds = time.process_time() - start
    line_count = len(gxeflow.select_lines(trial).selection)
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{line_count:,} lines: {time.process_time() - start:.1f} s, of which "
        f"{load_seconds:.1f} s to load; {peak_bytes / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    {"pine": cross_validate_pine, "scale": measure_scale}[sys.argv[1]](*sys.argv[2:])
