"""Simulates a bounded trait from a liability. Shares no code, and no transformation, with gxeflow.

Disease pressure runs from none to an epidemic. A record is a logistic function of the liability, a
thresholded liability, or a Poisson draw.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

KINDS = ("percent", "score", "count", "binary")
BOUNDS = {"percent": (0, 100), "score": (1, 9), "count": (0, np.inf), "binary": (0, 1)}
MARKER_COUNT, QTL_COUNT, FAMILY_SIZE, TRUTH_SAMPLE_COUNT = 300, 60, 10, 400


class DiseaseTrial(NamedTuple):
    records: pd.DataFrame  # line, environment or location and year, trait
    markers: pd.DataFrame  # lines × markers
    truth: pd.DataFrame  # lines × environments: the expected record


def draw_records(kind, liabilities, rng):
    noisy = liabilities + rng.normal(0, 0.8, liabilities.shape)
    match kind:
        case "percent":
            return np.round(100 * expit(noisy))
        case "score":
            return 1.0 + np.digitize(noisy, np.linspace(-3, 3, 8))
        case "count":
            return 1.0 * rng.poisson(np.exp(2.5 + 0.7 * noisy))
    return 1.0 * (noisy > -1.5)


def simulate_disease(kind, seed, line_count=120, environment_count=6, replicate_count=1):
    rng = np.random.default_rng(seed)
    locus_count = MARKER_COUNT + QTL_COUNT
    founders = rng.choice([-1.0, 1.0], (12, locus_count))
    pairs = np.array([rng.choice(12, 2, replace=False) for _ in range(line_count // FAMILY_SIZE)])
    pairs = np.repeat(pairs, FAMILY_SIZE, axis=0)
    is_first = np.cumsum(rng.random((line_count, locus_count)) < 0.04, axis=1) % 2 == 0
    genotypes = np.where(is_first, founders[pairs[:, 0]], founders[pairs[:, 1]])
    is_qtl = rng.permutation(locus_count) < QTL_COUNT
    effects = rng.normal(0, 1, QTL_COUNT) + rng.normal(0, 0.5, (environment_count, QTL_COUNT))
    pressures = np.linspace(-6.5, 0, environment_count)[:, None]
    liabilities = pressures + effects @ genotypes[:, is_qtl].T / np.sqrt(QTL_COUNT)
    lines = [f"L{index:03}" for index in range(line_count)]
    environments = [f"Site{chr(65 + index)}" for index in range(environment_count)]
    values = draw_records(kind, np.tile(liabilities, (replicate_count, 1, 1)), rng)
    index = pd.MultiIndex.from_product(
        [range(replicate_count), environments, lines], names=["sample", "environment", "line"]
    )
    samples = draw_records(kind, np.tile(liabilities, (TRUTH_SAMPLE_COUNT, 1, 1)), rng)
    return DiseaseTrial(
        pd.DataFrame({"disease": values.ravel()}, index).droplevel(0).reset_index(),
        pd.DataFrame(genotypes[:, ~is_qtl] + 1, lines).add_prefix("m"),
        pd.DataFrame(samples.mean(axis=0).T, lines, environments),
    )
