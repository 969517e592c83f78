"""Simulates a breeding programme with selection and recombination. Shares no code with gxeflow.

Each year, the best lines by their records are crossed, and retested beside new doubled haploids
and a few checks. Every genetic effect is a sum over hidden loci. Trials differ in scale and noise.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

CHROMOSOME_COUNT, MARKER_COUNT, QTL_COUNT, FOUNDER_COUNT = 10, 600, 150, 20
FIRST_YEAR = 2015


class Programme(NamedTuple):
    records: pd.DataFrame  # line, location, year, yield
    markers: pd.DataFrame  # lines × markers
    truth: pd.DataFrame  # by line: first_year, is_check, value, season_value, and each location's
    pedigree: pd.DataFrame  # line, parent1, parent2


def simulate_programme(
    seed,
    year_count=5,
    new_count=80,
    location_count=4,
    is_selected=True,
    retested_fraction=0.15,
    check_count=3,
):
    """`value` is the mean over the locations in an average year; `season_value` in one new year."""
    rng = np.random.default_rng(seed)
    locus_count = MARKER_COUNT + QTL_COUNT
    switch_rates = np.full(locus_count, 1.5 * CHROMOSOME_COUNT / locus_count)
    switch_rates[:: locus_count // CHROMOSOME_COUNT] = 0.5
    is_qtl = rng.permutation(locus_count) < QTL_COUNT

    parent_names = []

    def cross_parents(parents, names, count, step=1):
        pairs = np.array(
            [rng.choice(len(parents), 2, replace=False) for _ in range(count // 8 + 1)]
        )
        pairs = pairs[np.arange(count) // 8]
        is_first = np.cumsum(rng.random((count, locus_count)) < switch_rates, axis=1) % 2 == 0
        parent_names.extend(names[pairs[::step]])
        return np.where(is_first, parents[pairs[:, 0]], parents[pairs[:, 1]])[::step]

    founders = np.where(rng.random((FOUNDER_COUNT, locus_count)) < 0.5, 1.0, -1.0)

    def draw_effects(variance, count=1):
        return rng.normal(0, np.sqrt(variance / QTL_COUNT), (count, QTL_COUNT))

    location_variance, year_variance, trial_variance = rng.uniform(
        [0.05, 0.05, 0.2], [0.5, 0.5, 0.8]
    )
    error_variance = rng.uniform(0.8, 2)
    site_effects = draw_effects(1) + draw_effects(location_variance, location_count)
    locations = np.array([f"Site{chr(65 + i)}" for i in range(location_count)])
    line_count = check_count + year_count * new_count
    names = np.array([f"Check{i}" if i < check_count else f"L{i:04}" for i in range(line_count)])
    founder_names = np.array([f"Founder{i}" for i in range(FOUNDER_COUNT)])
    genotypes = cross_parents(founders, founder_names, 8 * check_count, step=8)
    first_years, frames = [FIRST_YEAR] * check_count, []
    parents, retested = (founders, founder_names), np.zeros(0, int)
    for year in range(FIRST_YEAR, FIRST_YEAR + year_count):
        new_rows = len(genotypes) + np.arange(new_count)
        genotypes = np.vstack([genotypes, cross_parents(*parents, new_count)])
        first_years += [year] * new_count
        rows = np.concatenate([np.arange(check_count), retested, new_rows])
        effects = (
            site_effects
            + draw_effects(year_variance)
            + draw_effects(trial_variance, location_count)
        )
        scales, error_scales = np.exp(rng.normal(0, 0.15, (2, location_count, 1)))
        errors = error_scales * rng.normal(0, np.sqrt(error_variance), (location_count, len(rows)))
        deviations = scales * (effects @ genotypes[rows][:, is_qtl].T + errors)
        values = 50 + rng.normal(0, 4, (location_count, 1)) + deviations
        frames.append(
            pd.DataFrame(
                {
                    "line": np.tile(rows, location_count),
                    "location": np.repeat(locations, len(rows)),
                    "year": year,
                    "yield": values.ravel(),
                }
            )
        )
        best_rows = rows[check_count:][np.argsort(-deviations.mean(axis=0)[check_count:])]
        retested = best_rows[: int(retested_fraction * new_count)]
        if is_selected:
            parents = genotypes[best_rows[:10]], names[best_rows[:10]]
    records = pd.concat(frames, ignore_index=True)
    site_values = site_effects @ genotypes[:, is_qtl].T
    season_effects = draw_effects(year_variance) + draw_effects(trial_variance, location_count)
    truth = {
        "first_year": first_years,
        "is_check": np.arange(len(names)) < check_count,
        "value": site_values.mean(axis=0),
        "season_value": (site_values + season_effects @ genotypes[:, is_qtl].T).mean(axis=0),
        **dict(zip(locations, site_values, strict=True)),
    }
    return Programme(
        records.assign(line=names[records["line"]]),
        pd.DataFrame(genotypes[:, ~is_qtl] + 1, names).add_prefix("m"),
        pd.DataFrame(truth, names),
        pd.DataFrame(
            np.column_stack([names, parent_names]), columns=["line", "parent1", "parent2"]
        ),
    )


def compute_inbred_relationships(pedigree):
    """Return the relationship matrix of inbred lines by the tabular method; parents come first."""
    founders = sorted({*pedigree["parent1"], *pedigree["parent2"]} - set(pedigree["line"]))
    names = [*founders, *pedigree["line"]]
    matrix = 2 * np.eye(len(names))
    for row, (_, *parents) in enumerate(pedigree.to_numpy(), start=len(founders)):
        parent_rows = [names.index(parent) for parent in parents]
        matrix[row, :row] = matrix[:row, row] = matrix[parent_rows, :row].mean(axis=0)
    return pd.DataFrame(matrix, names, names)


def corrupt_pedigree(programme, rng, fraction=0.1):
    """Give `fraction` of each cohort the parents of a line from another family of that cohort."""
    pedigree = programme.pedigree.copy()
    parents = programme.pedigree[["parent1", "parent2"]].to_numpy()
    for rows in programme.truth.groupby("first_year").indices.values():
        for row in rng.choice(rows, round(fraction * len(rows)), replace=False):
            other_rows = rows[(parents[rows] != parents[row]).any(axis=1)]
            pedigree.iloc[row, 1:] = parents[rng.choice(other_rows)]
    return pedigree
