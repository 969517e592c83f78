"""Simulates a breeding programme: yearly cohorts bred from the best lines of the year before."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gxeflow.config.dataset import SimulationConfig
from gxeflow.data.sources.fields import simulate_plots
from gxeflow.data.sources.genomes import (
    Alleles,
    draw_causal_loci,
    draw_genome,
    simulate_doubled_haploids,
    simulate_founder_progeny,
    tabulate_markers,
)
from gxeflow.trial import Array, Indices

FIRST_YEAR = 2021
CHECK_COUNT = 3
RETESTED_FRACTION = 0.15  # of a cohort's size
MIN_PARENT_COUNT = 8
# The shares of line × location, line × year and line × trial in the interaction variance.
INTERACTION_FRACTIONS = np.array([0.3, 0.3, 0.4])
TRIAL_SD_RANGE = (0.55, 0.7)


class GeneticEffects(NamedTuple):
    """Effects of the terms that `_build_terms` returns; together of variance 1 in cohort 1."""

    by_location: Array  # (locations, terms), with the main effects
    by_trial: Array  # (years + 1, locations, terms), the sum of all effects


def simulate_programme(
    design: SimulationConfig, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the tables of a `Simulation`. The checks are the first of `design.lines`."""
    genome, location_count = draw_genome(design, rng), design.environments
    cohorts = np.array_split(np.arange(CHECK_COUNT, design.lines), design.years)
    check_rows, first_count = np.arange(CHECK_COUNT), CHECK_COUNT + len(cohorts[0])
    names = np.array(
        [f"Check{i + 1}" for i in check_rows]
        + [f"L{i + 1:0{len(str(design.lines))}}" for i in range(design.lines - CHECK_COUNT)]
    )
    families = np.zeros(design.lines, np.intp)
    families[check_rows] = rng.integers(design.families, size=CHECK_COUNT)
    for year, cohort in enumerate(cohorts):
        families[cohort] = np.arange(len(cohort)) * design.families // len(cohort)
        families[cohort] += year * design.families
    alleles = np.zeros((design.lines, len(genome.distances)), np.int8)
    alleles[:first_count] = simulate_founder_progeny(genome.distances, families[:first_count], rng)
    is_causal = draw_causal_loci(alleles[:first_count], design.qtl, rng)
    partners = rng.permutation(design.qtl)
    base_terms = _build_terms(alleles[:first_count, is_causal], partners)
    base_means = base_terms.mean(axis=0)
    effects = _draw_effects(base_terms - base_means, design, rng)
    means = rng.uniform(3, 8, (location_count, 1)) + rng.normal(
        0, 0.5, (design.years, location_count, 1)
    )
    sds = rng.uniform(*TRIAL_SD_RANGE, means.shape)
    genetic_sds = sds * np.sqrt(design.heritability)

    records, ranked_rows = [], check_rows[:0]
    for year, cohort in enumerate(cohorts):
        if year:
            parents = ranked_rows[: max(MIN_PARENT_COUNT, design.families)]
            crosses = [alleles[rng.permutation(parents)[:2]] for _ in range(design.families)]
            alleles[cohort] = simulate_doubled_haploids(
                crosses, families[cohort] % design.families, genome.distances, rng
            )
        retested_rows = ranked_rows[: int(np.ceil(RETESTED_FRACTION * len(cohort)))]
        rows = np.concatenate([check_rows, np.sort(retested_rows), cohort])
        terms = _build_terms(alleles[rows][:, is_causal], partners) - base_means
        values = means[year] + genetic_sds[year] * (effects.by_trial[year] @ terms.T)
        cells = _tabulate_cells(names[rows], location_count, year).assign(
            entry_type=np.tile(np.where(rows < CHECK_COUNT, "check", "test"), location_count),
            family=np.tile(families[rows] + 1, location_count),
            **{"yield": values.ravel()},
        )
        records.append(_observe_cells(cells, np.repeat(sds[year], len(rows)), design, rng))
        ranked_rows = _rank_lines(records[-1], names, rows[CHECK_COUNT:])

    terms = (_build_terms(alleles[:, is_causal], partners) - base_means).T
    first_years = np.repeat(
        FIRST_YEAR + np.append(0, np.arange(design.years)), [CHECK_COUNT, *map(len, cohorts)]
    )
    typical_sd = np.mean(TRIAL_SD_RANGE) * np.sqrt(design.heritability)
    truth = [
        _tabulate_cells(names, location_count, year).assign(
            genetic=(means[year] + genetic_sds[year] * (effects.by_trial[year] @ terms)).ravel(),
            first_year=np.tile(first_years, location_count),
            expected=typical_sd * (effects.by_location @ terms).ravel(),
            next_season=typical_sd * (effects.by_trial[-1] @ terms).ravel(),
        )
        for year in range(design.years)
    ]
    return (
        pd.concat(records, ignore_index=True).drop(columns="environment"),
        tabulate_markers(names, alleles, genome, is_causal, design.missing_calls, rng),
        pd.concat(truth, ignore_index=True),
    )


def _build_terms(qtl_alleles: Alleles, partners: Indices) -> Array:
    """Return (lines, 2 · QTL): the genotypes coded ±1, then their products with `partners`."""
    genotypes = 2.0 * qtl_alleles - 1
    return np.hstack([genotypes, genotypes * genotypes[:, partners]])


def _draw_effects(
    base_terms: Array, design: SimulationConfig, rng: np.random.Generator
) -> GeneticEffects:
    """Draw effects whose variances among the lines of the centred `base_terms` are the design's."""
    is_epistatic = np.arange(2 * design.qtl) >= design.qtl

    def draw_component(variance: float, *shape: int) -> Array:
        total = np.zeros((*shape, 2 * design.qtl))
        for mask, fraction in (
            (~is_epistatic, 1 - design.epistasis),
            (is_epistatic, design.epistasis),
        ):
            effects = rng.normal(size=total.shape) * mask
            sds = (effects @ base_terms.T).std(axis=-1, keepdims=True)
            total += effects * np.sqrt(variance * fraction) / np.where(sds > 0, sds, 1)
        return total

    location, year, trial = (1 - design.correlation) * INTERACTION_FRACTIONS
    by_location = draw_component(design.correlation) + draw_component(location, design.environments)
    return GeneticEffects(
        by_location,
        by_location
        + draw_component(year, design.years + 1, 1)
        + draw_component(trial, design.years + 1, design.environments),
    )


def _tabulate_cells(lines: NDArray[np.str_], location_count: int, year_index: int) -> pd.DataFrame:
    locations = np.repeat([f"Site{i + 1}" for i in range(location_count)], len(lines))
    year = FIRST_YEAR + year_index
    return pd.DataFrame(
        {
            "line": np.tile(lines, location_count),
            "environment": np.strings.add(locations, f" {year}"),
            "location": locations,
            "year": year,
        }
    )


def _observe_cells(
    cells: pd.DataFrame, sds: Array, design: SimulationConfig, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the records of `cells`, whose `yield` is the true value and `sds` their trials' SD."""
    is_observed = rng.random(len(cells)) >= design.missing_cells
    is_observed[rng.integers(len(cells))] = True  # selection needs at least one record a year
    error_variance = 1 - design.heritability
    if design.trend is not None:
        scales = sds * np.sqrt([[design.trend], [2 * error_variance]])
        return simulate_plots(cells, is_observed, scales, rng)
    yields = cells["yield"] + sds * np.sqrt(error_variance) * rng.normal(size=len(cells))
    return cells.assign(**{"yield": yields.round(4)})[is_observed]


def _rank_lines(records: pd.DataFrame, names: NDArray[np.str_], rows: Indices) -> Indices:
    """Sort `rows` by their mean deviation from their trials' means in `records`, best first."""
    deviations = records["yield"] - records.groupby("environment")["yield"].transform("mean")
    line_means = deviations.groupby(records["line"].to_numpy()).mean().reindex(names[rows])
    return rows[np.argsort(-line_means.to_numpy(), kind="stable")]
