"""Simulates inbred lines' genomes and marker calls.

Founders are mosaics of a few ancestors, which gives linkage disequilibrium. Lines are doubled
haploids of crosses. The causal loci are hidden among the markers' positions.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gxeflow.config.dataset import SimulationConfig
from gxeflow.trial import Array, Indices, Mask

CHROMOSOME_COUNT = 10
CHROMOSOME_CM = 150
ANCESTOR_COUNT = 8
ANCESTRAL_GENERATIONS = 10

Alleles = NDArray[np.int8]  # (lines, loci), 0 or 1


class Genome(NamedTuple):
    chromosomes: Array
    positions: Array  # in cM
    distances: Array  # from the previous locus, in morgans


def draw_genome(design: SimulationConfig, rng: np.random.Generator) -> Genome:
    locus_count = design.markers + design.qtl
    genome_positions = np.sort(rng.uniform(0, CHROMOSOME_COUNT * CHROMOSOME_CM, locus_count))
    chromosomes, positions = np.divmod(genome_positions, CHROMOSOME_CM)
    distances = (
        np.where(np.diff(chromosomes, prepend=-1) > 0, np.inf, np.diff(genome_positions, prepend=0))
        / 100
    )
    return Genome(chromosomes, positions, distances)


def draw_causal_loci(alleles: Alleles, qtl_count: int, rng: np.random.Generator) -> Mask:
    """Return a (loci,) mask of `qtl_count` loci, polymorphic in `alleles` as far as possible."""
    weights = np.ptp(alleles, axis=0) + 1e-9
    indices = rng.choice(len(weights), qtl_count, replace=False, p=weights / weights.sum())
    return np.isin(np.arange(len(weights)), indices)


def tabulate_markers(
    lines: NDArray[np.str_],
    alleles: Alleles,
    genome: Genome,
    is_causal: Mask,
    missing_rate: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the columns marker, chromosome and position, then one of calls per line."""
    calls = 2 * alleles[:, ~is_causal].T.astype(np.float32)
    # As in real assays, a few markers account for most of the missing calls.
    missing_rates = missing_rate * rng.gamma(0.3, 1 / 0.3, (len(calls), 1))
    calls[rng.random(calls.shape, dtype=np.float32) < missing_rates] = np.nan
    marker_map = {
        "marker": [f"M{i + 1}" for i in range(len(calls))],
        "chromosome": genome.chromosomes[~is_causal].astype(int) + 1,
        "position": genome.positions[~is_causal].round(4),
    }
    return pd.concat([pd.DataFrame(marker_map), pd.DataFrame(calls, columns=lines)], axis=1)


def simulate_founder_progeny(
    distances: Array, families: Indices, rng: np.random.Generator
) -> Alleles:
    """Return (lines, loci) alleles, 0 or 1. `distances` between adjacent loci are in morgans."""
    frequencies = rng.uniform(0.1, 0.9, len(distances))
    ancestors = (rng.random((ANCESTOR_COUNT, len(distances))) < frequencies).astype(np.int8)
    founder_count = families.max() + 2
    founders = np.array(
        [
            _recombine_haplotypes(ancestors, ANCESTRAL_GENERATIONS * distances, rng)
            for _ in range(founder_count)
        ]
    )
    # Each cross shares a parent with an earlier one, as in a closed programme.
    crosses = [
        founders[[family + 1, int(rng.integers(family + 1))]] for family in range(founder_count - 1)
    ]
    return simulate_doubled_haploids(crosses, families, distances, rng)


def simulate_doubled_haploids(
    crosses: list[Alleles], families: Indices, distances: Array, rng: np.random.Generator
) -> Alleles:
    """Return a line of the two parents `crosses[family]` for each of `families`."""
    # A switch may land on the same parent, so twice the distance gives Haldane's map function.
    return np.array(
        [_recombine_haplotypes(crosses[family], 2 * distances, rng) for family in families]
    )


def _recombine_haplotypes(
    parents: NDArray[np.int8], distances: Array, rng: np.random.Generator
) -> NDArray[np.int8]:
    """Return a (loci,) mosaic of `parents`, redrawing the parent at rate 1 per unit distance."""
    segments = np.cumsum(rng.random(len(distances)) >= np.exp(-distances))
    donors = rng.integers(len(parents), size=segments[-1] + 1)
    return parents[donors[segments], np.arange(len(distances))]
