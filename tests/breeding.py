"""Inbred parents on a map, their progeny by simulated meiosis, and trials of their hybrids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

CHROMOSOME_COUNT, CHROMOSOME_LENGTH = 5, 120


@dataclass(frozen=True)
class Population:
    alleles: np.ndarray  # (lines, loci), 0 or 1; every sixth locus is causal and off the panel
    locus_map: pd.DataFrame  # chromosome and position in cM, by locus

    @property
    def causal(self):
        return np.arange(self.alleles.shape[1]) % 6 == 3

    @property
    def map(self):
        return self.locus_map[~self.causal].reset_index()

    def calls(self, dosages=None, prefix="P"):
        dosages = 2 * self.alleles if dosages is None else dosages
        names = pd.Index([f"{prefix}{i}" for i in range(len(dosages))], name="line")
        return pd.DataFrame(dosages, names, self.locus_map.index).loc[:, ~self.causal]

    def draw_gametes(self, first, second, rng):
        """Draw a gamete from each row of two (k, loci) haplotypes, by Haldane's map function."""
        distances = np.diff(self.locus_map["position"], prepend=0) / 100
        recombination_rates = np.where(
            np.diff(self.locus_map["chromosome"], prepend=-1),
            0.5,
            (1 - np.exp(-2 * np.abs(distances))) / 2,
        )
        return np.where(
            np.cumsum(rng.random(first.shape) < recombination_rates, axis=1) % 2, first, second
        )

    def progeny(self, a, b, kind, count, rng):
        """Return (count, loci) dosages from lines `a` × `b`. `kind` is dh, f2 or inbred."""
        pair = np.tile(self.alleles[a], (count, 1)), np.tile(self.alleles[b], (count, 1))
        if kind == "dh":
            return 2 * self.draw_gametes(*pair, rng)
        for _ in range(1 if kind == "f2" else 12):
            pair = self.draw_gametes(*pair, rng), self.draw_gametes(*pair, rng)
        return pair[0] + pair[1]


def simulate_population(lines, rng, loci=480, founders=10):
    """Simulate doubled haploids after three generations of random crosses among `founders`."""
    positions = np.sort(
        rng.uniform(0, CHROMOSOME_LENGTH, (CHROMOSOME_COUNT, loci // CHROMOSOME_COUNT)), axis=1
    )
    locus_map = {
        "chromosome": np.repeat(np.arange(CHROMOSOME_COUNT) + 1, loci // CHROMOSOME_COUNT),
        "position": positions.ravel(),
    }
    population = Population(
        1 * (rng.random((founders, loci)) < 0.5),
        pd.DataFrame(locus_map).rename("M{}".format).rename_axis("marker"),
    )
    for _ in range(3):
        parents = population.alleles[rng.integers(len(population.alleles), size=(2, lines))]
        population = Population(population.draw_gametes(*parents, rng), population.locus_map)
    return population


def simulate_line_trial(seed, lines=200, environments=2):
    """Return a population, its (loci,) effects, and the data set's keys."""
    rng = np.random.default_rng(seed)
    population = simulate_population(lines, rng)
    effects = rng.normal(size=len(population.causal)) * population.causal
    effects /= (2 * population.alleles @ effects).std()
    values = 20 + 2 * population.alleles @ effects + 1.2 * rng.normal(size=(environments, lines))
    phenotypes = pd.DataFrame(values.T, population.calls().index).add_prefix("E")
    return (
        population,
        effects,
        {
            "phenotypes": phenotypes,
            "markers": population.calls(),
            "map": population.map,
            "layout": "wide",
        },
    )


def simulate_hybrid_trial(seed, sizes=(30, 20), tested=200, loci=480):
    """Return the data set's keys and each cross's true value. One pool in `sizes` is a diallel."""
    rng = np.random.default_rng(seed)
    pools = [simulate_population(size, rng, loci) for size in sizes]
    causal, female_pool, male_pool = pools[0].causal, pools[0], pools[-1]
    additive, dominance = rng.normal(size=causal.sum()), rng.normal(0.3, 0.3, causal.sum())
    a, b = female_pool.alleles[:, causal], male_pool.alleles[:, causal]
    truth = (
        (a @ additive)[:, None]
        + b @ additive
        + (a * dominance) @ (1 - b).T
        + ((1 - a) * dominance) @ b.T
    )
    calls = [pool.calls(prefix=prefix) for pool, prefix in zip(pools, "DF", strict=False)]
    truth = pd.DataFrame(
        truth / truth.std(), calls[0].index.rename("female"), calls[-1].index.rename("male")
    )
    if len(sizes) == 1:
        truth = truth.where(np.triu(np.ones(truth.shape, bool), 1))
    truth = truth.stack().dropna()
    records = truth.sample(tested, random_state=seed)
    records += 10 + 0.8 * rng.normal(size=tested)
    keys = {"phenotypes": records.rename("yield").reset_index(), "markers": pd.concat(calls)}
    return keys | {"columns": {"parents": ["female", "male"]}}, truth
