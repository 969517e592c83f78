"""Simulates a breeding trial whose true genetic values are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gxeflow.config.dataset import SimulationConfig
from gxeflow.data.sources.fields import simulate_plots
from gxeflow.data.sources.genomes import (
    draw_causal_loci,
    draw_genome,
    simulate_founder_progeny,
    tabulate_markers,
)
from gxeflow.data.sources.programme import simulate_programme
from gxeflow.storage.result_tables import write_table
from gxeflow.trial import Array


@dataclass(frozen=True)
class Simulation:
    phenotypes: pd.DataFrame  # line, environment or location and year, family, any design, yield
    markers: pd.DataFrame  # marker, chromosome, position, then a column per line
    truth: pd.DataFrame  # every cell; `genetic` includes the environment's mean

    def write(self, output_directory: Path) -> None:
        for name, table in vars(self).items():
            write_table(output_directory / f"{name}.csv", table)


def simulate(design: SimulationConfig, seed: int) -> Simulation:
    """Simulate one year's trials, or a programme of several `years`."""
    rng = np.random.default_rng(seed)
    if design.years > 1:
        return Simulation(*simulate_programme(design, rng))
    line_count, environment_count = design.lines, design.environments
    genome = draw_genome(design, rng)
    families = np.arange(line_count) * design.families // line_count
    alleles = simulate_founder_progeny(genome.distances, families, rng)
    is_causal = draw_causal_loci(alleles, design.qtl, rng)
    genetic_values = _simulate_genetic_values(2.0 * alleles[:, is_causal] - 1, design, rng)
    heritability = design.heritability
    means, standard_deviations = (
        rng.uniform(3, 8, (environment_count, 1)),
        rng.uniform(0.55, 0.7, (environment_count, 1)),
    )
    truth = means + standard_deviations * np.sqrt(heritability) * genetic_values
    yields = truth + standard_deviations * np.sqrt(1 - heritability) * rng.normal(
        size=(environment_count, line_count)
    )

    lines = np.array([f"L{i + 1:0{len(str(line_count))}}" for i in range(line_count)])
    markers = tabulate_markers(lines, alleles, genome, is_causal, design.missing_calls, rng)
    environments = np.repeat([f"E{e + 1}" for e in range(environment_count)], line_count)
    cells = pd.DataFrame({"line": np.tile(lines, environment_count), "environment": environments})
    records = cells.assign(
        family=np.tile(families + 1, environment_count), **{"yield": yields.ravel().round(4)}
    )
    is_observed = rng.random(environment_count * line_count) >= design.missing_cells
    if design.trend is not None:
        scales = np.repeat(standard_deviations, line_count) * np.sqrt(
            [[design.trend], [2 * (1 - heritability)]]
        )
        records = simulate_plots(
            records.assign(**{"yield": truth.ravel()}), is_observed, scales, rng
        )
    return Simulation(
        records if design.trend is not None else records[is_observed],
        markers,
        cells.assign(genetic=truth.ravel()),
    )


def _simulate_genetic_values(
    genotypes: Array, design: SimulationConfig, rng: np.random.Generator
) -> Array:
    """Return (environments, lines) values of unit variance from (lines, QTL) genotypes coded ±1."""
    qtl_count, environment_count = genotypes.shape[1], design.environments
    # Environments load unequally on a shared factor, so some pairs agree more than others.
    common_fractions = design.correlation ** rng.uniform(0.5, 1.5, (environment_count, 1))

    def standardise_rows(values: Array) -> Array:
        deviations = values.std(axis=1, keepdims=True)
        return (values - values.mean(axis=1, keepdims=True)) / np.where(
            deviations > 0, deviations, 1
        )

    def draw_values(terms: Array) -> Array:
        common_effects, specific_effects = (
            rng.normal(size=qtl_count),
            rng.normal(size=(environment_count, qtl_count)),
        )
        return standardise_rows(
            (
                np.sqrt(common_fractions) * common_effects
                + np.sqrt(1 - common_fractions) * specific_effects
            )
            @ terms.T
        )

    order = rng.permutation(qtl_count)
    additive, epistatic = (
        draw_values(genotypes),
        draw_values(genotypes[:, order] * genotypes[:, np.roll(order, 1)]),
    )
    epistatic_fraction = design.epistasis
    return standardise_rows(
        np.sqrt(1 - epistatic_fraction) * additive + np.sqrt(epistatic_fraction) * epistatic
    )
