"""Simulated trials with additive traits from a few loci or hundreds, many not on the panel."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

import gxeflow
from gxeflow.trial import Trait


@dataclass(frozen=True)
class Design:
    lines: int = 200  # with records
    untested: int = 100
    environments: int = 4
    loci: int = 100
    markers: int = 1000
    heritability: float = 0.4
    missing_fraction: float = 0.1
    has_unequal_environments: bool = False
    real_markers: bool = False  # a test that sets it must take the fixture `real_data`


@cache
def load_panels(real_markers):
    """Return two sources of genotypes: public wheat trials if `real_markers`, else simulated."""
    if real_markers:
        return [gxeflow.load(source=name) for name in ("wheat599", "wheat_htp")]
    return [gxeflow.load(simulate={"lines": 500, "missing_calls": 0}, seed=s) for s in (1, 2)]


def list_trait_arrays(trait):
    return trait.means, trait.plots, trait.squares, trait.variances


def simulate_trial(design, rng):
    """Return a trial and its (m, n) genetic values. Causal loci are on the panel only by chance."""
    return simulate_trial_with_loci(design, rng)[:2]


def simulate_trial_with_loci(design, rng):
    """Return a trial, its (m, n) genetic values, and the (n, loci) causal dosages."""
    source, m = load_panels(design.real_markers)[rng.integers(2)], design.environments
    rows = np.sort(rng.permutation(len(source.lines))[: design.lines + design.untested])
    dosages = source.markers.dosages[rows]
    polymorphic = np.flatnonzero(dosages.std(axis=0) > 0.25)
    causal = dosages[:, rng.choice(polymorphic, design.loci, replace=False)]
    panel_indices = np.sort(
        rng.permutation(polymorphic)[: min(design.markers, 2 * len(polymorphic) // 3)]
    )
    shared_fraction = (
        rng.uniform(0.1, 0.9, (m, 1)) if design.has_unequal_environments else rng.uniform(0.4, 0.8)
    )
    effects = np.sqrt(shared_fraction) * rng.normal(size=design.loci)
    effects = effects + np.sqrt(1 - shared_fraction) * rng.normal(size=(m, design.loci))
    genetic = effects @ (causal - causal.mean(axis=0)).T
    genetic *= np.sqrt(design.heritability / genetic.var())
    errors = np.sqrt(1 - design.heritability) * rng.normal(size=genetic.shape)
    missing_fraction = design.missing_fraction * (m > 1)
    if design.has_unequal_environments:
        scales = rng.uniform(0.5, 1.5, (m, 1))
        genetic, errors = scales * genetic, scales * errors * rng.uniform(0.6, 1.8, (m, 1))
        missing_fraction = rng.permutation(np.linspace(0, 0.7, m))[:, None]
    observed = (rng.random(genetic.shape) >= missing_fraction) & (
        rng.permutation(len(rows)) < design.lines
    )
    trait = Trait(
        np.where(observed, 5 + genetic + errors, np.nan),
        1.0 * observed,
        *np.zeros((2, *observed.shape)),
    )
    trial = replace(
        source,
        lines=tuple(source.lines[i] for i in rows),
        environments=tuple(f"E{e + 1}" for e in range(m)),
        environment_table=None,
        line_table=None,
        traits={"yield": trait},
        markers=source.markers.select_calls(rows, panel_indices),
        findings=(),
    )
    return trial, genetic, causal


def split_off_candidates(trial):
    """Return the trial of the lines with records, and the other lines' calls."""
    trait = trial.traits["yield"]
    tested, markers = trait.observed.any(axis=0), trial.markers
    calls = pd.DataFrame(markers.dosages, pd.Index(trial.lines, name="line"), markers.names)
    polymorphic = np.flatnonzero(markers.dosages[tested].std(axis=0) > 0)
    tested_trial = replace(
        trial,
        lines=tuple(calls.index[tested]),
        traits={"yield": Trait(*(values[:, tested] for values in list_trait_arrays(trait)))},
        markers=replace(
            markers.select_calls(np.flatnonzero(tested), polymorphic), coding=np.array([0.0, 2])
        ),
    )
    return tested_trial, calls[~tested]
