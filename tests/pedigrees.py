"""Simulates the genotypes of a breeding programme along its pedigree."""

import numpy as np
import pandas as pd

from gxeflow.config.resolve.dataset import resolve_dataset
from gxeflow.data.file_cache import FileCache
from gxeflow.data.inputs import read_inputs
from helpers import write_files

CHROMOSOME_COUNT, CHROMOSOME_MORGANS = 10, 1.5


def simulate_pedigree(
    seed, inbred=True, family_count=25, family_size=12, cycle_count=2, marker_count=600, ploidy=2
):
    """Return the table of line, female, male and cycle, and the lines × markers doses.

    Each cycle crosses 20 lines of the one before. The founders are related, which the table
    does not record.
    """
    rng = np.random.default_rng(seed)
    is_chromosome_start = np.arange(marker_count) % (marker_count // CHROMOSOME_COUNT) == 0
    rates = np.where(is_chromosome_start, 0.5, CHROMOSOME_COUNT * CHROMOSOME_MORGANS / marker_count)

    def recombine(haplotypes):
        origins = np.cumsum(rng.random(marker_count) < rates) % 2
        return haplotypes[origins, np.arange(marker_count)]

    def draw_gamete(parent):
        return [*map(recombine, parent[rng.permutation(ploidy)].reshape(-1, 2, marker_count))]

    def cross(female, male):
        progeny = np.array(draw_gamete(female) + draw_gamete(male))
        return np.array([recombine(progeny)] * 2) if inbred else progeny

    base = rng.random((30, ploidy, marker_count)) < rng.beta(0.8, 0.8, marker_count)
    genomes = {f"P{i}": cross(*base[rng.choice(30, 2, replace=False)]) for i in range(20)}
    rows, parents = [(name, "", "", 0) for name in genomes], list(genomes)
    for cycle in range(1, cycle_count + 1):
        for family in range(family_count):
            female, male = map(str, rng.choice(parents, 2, replace=False))
            for sib in range(rng.integers((family_size + 1) // 2, 3 * family_size // 2 + 1)):
                name = f"C{cycle}-{family}-{sib}"
                genomes[name] = cross(genomes[female], genomes[male])
                rows.append((name, female, male, cycle))
        parents = rng.choice([row[0] for row in rows if row[3] == cycle], 20, replace=False)
    doses = pd.DataFrame(
        [genome.sum(axis=0) for genome in genomes.values()],
        pd.Index(genomes, name="line"),
        [f"m{i}" for i in range(marker_count)],
    )
    return pd.DataFrame(rows, columns=["line", "female", "male", "cycle"]), doses


def corrupt_samples(doses, seed, swap_fraction=0.02, error_rate=0.01, missing_rate=0.05):
    """Swap pairs of random lines, and add wrong and missing calls. Return the swapped lines too."""
    rng = np.random.default_rng(seed)
    values = doses.to_numpy(float, copy=True)
    pairs = rng.choice(len(values), (round(swap_fraction * len(values) / 2), 2), replace=False)
    values[pairs] = values[pairs[:, ::-1]]
    values = np.where(rng.random(values.shape) < error_rate, rng.permuted(values, axis=0), values)
    values[rng.random(values.shape) < missing_rate] = np.nan
    return pd.DataFrame(values, doses.index, doses.columns), set(doses.index[pairs.ravel()])


def read_parentage(directory, table, doses, coding=(0, 2), **keys):
    """Return the pedigree that models get from these files. `keys` are those of `pedigree`."""
    files = write_files(directory, phenotypes=make_phenotypes(doses), markers=doses, pedigree=table)
    files |= {"pedigree": {"file": files["pedigree"], **keys}, "coding": list(coding)}
    return read_inputs(resolve_dataset(files), FileCache()).parentage


def make_phenotypes(doses, seed=0):
    """Return a yield of each line in two environments, with a heritability of ½ in each."""
    rng = np.random.default_rng(seed)
    values = doses.to_numpy() @ rng.normal(size=doses.shape[1])
    values = (values - values.mean()) / values.std()
    return pd.concat(
        pd.DataFrame({"line": doses.index, "environment": name, "yield": 20 + values + errors})
        for name, errors in zip(("North", "South"), rng.normal(size=(2, len(values))), strict=True)
    ).reset_index(drop=True)
