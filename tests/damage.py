"""Simulates clean trials for several kinds of trait, and injects common data errors."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

import gxeflow
from gxeflow.config.dataset import SimulationConfig
from gxeflow.data.sources.simulate import simulate
from helpers import load_trial_files

KINDS = ("normal", "skewed", "scores", "binary", "counts", "major gene")
HEADINGS = [
    ("line", "environment", "yield"),
    ("GID", "Env", "GY"),
    ("Sorte", "Ort", "Ertrag"),
    ("Genotipo", "Localidad", "Rendimiento"),
    ("品种", "地点", "产量"),
    ("Variety", "Site", "Response"),
]
SITES = [
    [f"E{i}" for i in range(1, 9)],
    ["Obregón", "Toluca", "Celaya", "Batán", "Mexicali", "Hermosillo", "Tepic", "Jalisco"],
    ["北京", "郑州", "济南", "石家庄", "西安", "合肥", "南京", "武汉"],
    [f"North {year}" for year in range(2015, 2023)],
]


@dataclass(frozen=True)
class Case:
    """A long table with the columns line, site, y and any others; or a wide table."""

    table: pd.DataFrame
    markers: pd.DataFrame
    truth: pd.Series
    headings: tuple[str, str, str]
    keys: dict = field(default_factory=dict)

    def load(self, directory):
        table = self.table.rename(
            columns=dict(zip(["line", "site", "y"], self.headings, strict=True))
        )
        return load_trial_files(
            directory, table, self.markers, **{"traits": [self.headings[2]]} | self.keys
        )

    def compute_accuracy(self, trial):
        ranking = gxeflow.fit(trial, model="ak", structure="auto").rank().set_index("line")
        return ranking["genomic"].corr(self.truth)

    def with_table(self, table, **keys):
        return replace(self, table=table, keys=keys)

    @property
    def wide(self):
        return self.with_table(
            self.table.pivot(index="line", columns="site", values="y").reset_index()
        )


def simulate_clean_case(rng, kind="normal", min_environment_count=1, max_line_count=250):
    design = {
        "lines": int(rng.integers(50, max_line_count)),
        "environments": int(rng.integers(min_environment_count, 7)),
        "heritability": rng.uniform(0.3, 0.8),
        "correlation": rng.uniform(0.5, 0.9),
        "missing_cells": rng.choice([0, 0.1, 0.3]),
    }
    design |= {"markers": 200, "families": 8, "qtl": 60, "epistasis": 0.1, "missing_calls": 0}
    simulation = simulate(SimulationConfig(**design), int(rng.integers(2**31)))
    table = simulation.phenotypes.rename(columns={"environment": "site", "yield": "y"})
    table = table[["line", "site", "y"]].reset_index(drop=True)
    markers = simulation.markers.drop(columns=["chromosome", "position"]).set_index("marker").T
    by_site = table.groupby("site")["y"]
    site_means, z = by_site.transform("mean"), (table["y"] - by_site.transform("mean")) / 0.62
    latent = z + 0.25 * (site_means - 5.5)
    if kind == "major gene":
        carriers = pd.Series(rng.random(len(markers)) < rng.uniform(0.03, 0.5), markers.index)
        markers["major"] = 2 * carriers
        table["y"] += rng.uniform(1.5, 5) * table["line"].map(carriers)
    scale = rng.choice([0.1, 1, 15, 1000])
    table["y"] = {
        "skewed": lambda: (scale * np.exp(rng.uniform(0.3, 1) * latent)).round(4),
        "scores": lambda: np.clip((rng.uniform(1, 6) + rng.uniform(1, 2) * latent).round(), 1, 9),
        "binary": lambda: 1 * (latent > rng.uniform(-1, 1)),
        "counts": lambda: (
            rng.poisson(np.exp(rng.uniform(-1, 2) + 0.7 * latent))
            * (rng.random(len(table)) > rng.uniform(0.2, 0.6))
        ),
    }.get(kind, lambda: (scale * table["y"]).round(3 - int(np.log10(scale))))()
    sites = SITES[rng.integers(len(SITES))]
    table["site"] = table["site"].map(lambda name: sites[int(name[1:]) - 1])
    truth = simulation.truth.groupby("line")["genetic"].mean()
    return Case(table, markers.rename_axis("line"), truth, HEADINGS[rng.integers(len(HEADINGS))])


def _draw_site_mask(case, rng):
    return case.table["site"] == rng.choice(case.table["site"].unique())


def _replace_records(case, rows, values):
    """Return the case with `values` in `rows`, and the case without those rows."""
    table = case.table.assign(y=case.table["y"].mask(rows, values))
    return case.with_table(table), case.with_table(case.table[~rows])


def inject_typos(case, rng):
    rows = case.table.index.isin(rng.choice(len(case.table), rng.integers(1, 4)))
    return _replace_records(case, rows, case.table["y"] * rng.choice([10, 100, 1000, 0.1, -1]))


def inject_missing_code(case, rng):
    rows = rng.random(len(case.table)) < rng.choice([0.01, 0.05, 0.2, 0.4])
    rows &= _draw_site_mask(case, rng) | (rng.random() < 0.7)
    codes = [0, 0, -9, -1, -99] + [c for c in (99, 888, 9999) if c > 2 * case.table["y"].max()]
    return _replace_records(case, rows, rng.choice(codes))


def inject_constant_environment(case, rng):
    return _replace_records(
        case, _draw_site_mask(case, rng), rng.choice([0, 1, case.table["y"].iloc[0]])
    )


def inject_failed_environment(case, rng):
    near_zero_values = np.abs(rng.normal(size=len(case.table))) * case.table["y"].mean() / 100
    return _replace_records(case, _draw_site_mask(case, rng), near_zero_values.round(5))


def inject_other_units(case, rng):
    factor = rng.choice([10, 15, 100, 1000, 0.1, 0.001])
    return _replace_records(case, _draw_site_mask(case, rng), case.table["y"] * factor)


def inject_mixed_units(case, rng):
    rows = _draw_site_mask(case, rng) & (rng.random(len(case.table)) < rng.uniform(0.05, 0.7))
    return _replace_records(case, rows, case.table["y"] * rng.choice([10, 1000]))


def inject_noisy_environment(case, rng):
    rows = _draw_site_mask(case, rng)
    noise = rng.normal(size=len(rows)) * case.table["y"][rows].std() * rng.uniform(1.5, 10)
    return _replace_records(case, rows, (case.table["y"] + noise).round(4))


def inject_derived_columns(case, rng):
    wide = case.wide.table
    values = wide.drop(columns="line")
    mean = values.mean(axis=1)
    extra = {
        "Ø": mean.round(2 - int(np.log10(mean.mean()))),
        "Platz": mean.rank(ascending=False, method="min"),
        "Nr": np.arange(len(wide)) + rng.choice([1, 101]),
        "Summe": values.sum(axis=1).round(4),
        "Streuung": values.std(axis=1).round(4),
        "rel": (100 * mean / mean.mean()).round(1),
    }
    damaged = wide.copy()
    for name in rng.choice(list(extra), rng.integers(1, 4), replace=False):
        damaged.insert(int(rng.choice([1, damaged.shape[1]])), name, extra[name])
    return case.with_table(damaged), case.wide


def inject_trait_columns(case, rng):
    site_table = case.table[_draw_site_mask(case, rng)].drop(columns="site")
    other_traits = {
        name: (site_table["y"].mean() * ratio * (1 + 0.1 * rng.normal(size=len(site_table)))).round(
            3
        )
        for name, ratio in zip(["Wuchs", "RP"], rng.choice([0.2, 2.5, 18], 2), strict=False)
    }
    return case.with_table(
        site_table.rename(columns={"y": "Korn"}).assign(**other_traits)
    ), case.with_table(site_table)


def inject_line_spellings(case, rng):
    respell = [str.lower, "{}_2".format, lambda n: n.replace("L", "L-"), "S {}".format]
    rows, lines = _draw_site_mask(case, rng), case.table["line"]
    lines = lines.mask(rows, lines.map(respell[rng.integers(len(respell))]))
    return case.with_table(case.table.assign(line=lines)), case


def inject_environment_spellings(case, rng):
    rows = _draw_site_mask(case, rng) & (rng.random(len(case.table)) < rng.choice([0.04, 0.5]))
    respell = ["{}.".format, lambda n: f"{n[0]} {n[1:]}", lambda n: f"{n[0]}_{n[1:]}", str.lower]
    sites = case.table["site"]
    sites = sites.mask(rows, sites.map(respell[rng.integers(len(respell))]))
    return case.with_table(case.table.assign(site=sites)), case


def inject_year_column(case, rng):
    """Pairs of environments are one site's two years, and the second tests only some lines."""
    site_indices = pd.factorize(case.table["site"])[0]
    years = [["2023", "2024"], ["C1", "C2"], ["wet", "dry"], ["1", "2"]][rng.integers(4)]
    heading = rng.choice(["Yr", "studyYear", "cycle", "trialName", "Anbau", "季"])
    is_retained = (site_indices % 2 == 0) | (rng.random(len(site_indices)) < rng.uniform(0.3, 0.9))
    sites = case.table["site"].unique()[site_indices // 2]
    site_means, site_sds = (case.table.groupby("site")["y"].transform(f) for f in ("mean", "std"))
    shift = (
        case.table["y"].mean()
        - site_means
        + (site_indices % 2) * site_sds.mean() * rng.uniform(1, 4)
    )
    case = case.with_table(case.table.assign(y=(case.table["y"] + shift).round(4)))
    table = case.table.assign(site=sites, **{heading: np.array(years)[site_indices % 2]})
    return case.with_table(table[is_retained]), case.with_table(case.table[is_retained])


def inject_observation_layout(case, rng):
    height = 20 * case.table["y"].mean() * (1 + 0.1 * rng.normal(size=len(case.table)))
    heading = rng.choice(["trait", "Merkmal", "variable"])
    parts = (
        case.table.assign(**{heading: "a"}),
        case.table.assign(y=height.round(1), **{heading: "b"}),
    )
    return case.with_table(pd.concat(parts).sample(frac=0.9, random_state=1)), case


# By name: the function that injects the fault, and the minimum number of environments it needs.
FAULTS = {
    "typos": (inject_typos, 1),
    "missing_code": (inject_missing_code, 1),
    "constant_environment": (inject_constant_environment, 2),
    "dead_environment": (inject_failed_environment, 2),
    "other_units": (inject_other_units, 2),
    "part_in_other_units": (inject_mixed_units, 1),
    "noisy_environment": (inject_noisy_environment, 2),
    "computed_columns": (inject_derived_columns, 2),
    "traits_as_columns": (inject_trait_columns, 1),
    "line_spellings": (inject_line_spellings, 2),
    "environment_spellings": (inject_environment_spellings, 2),
    "hidden_years": (inject_year_column, 2),
    "observations": (inject_observation_layout, 1),
}
