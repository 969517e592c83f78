"""Hybrids against the classical model, crosses against PopVar, and both at the largest sizes."""

import sys
import time

import numpy as np
import pandas as pd
from measure import (
    BENCHMARK_DIRECTORY,
    ROOT,
    format_comparison,
    format_duration,
    has_r_package,
    measure_process,
    run_r,
)
from scipy.optimize import minimize

import gxeflow
from gxeflow.selection.crosses.effects import compute_additive_effects

sys.path.append(str(ROOT / "tests"))
from breeding import simulate_hybrid_trial, simulate_population

DEFAULT = {"model": "ak", "structure": "auto"}


def build_classical_patterns(parents):
    """Between hybrids: each pool's GCA, SCA as their product, and error."""
    patterns = []
    for pool in 0, 1:
        x = parents.calls[parents.pools == pool].astype(float)
        x -= x.mean(axis=0)
        rows = np.searchsorted(np.flatnonzero(parents.pools == pool), parents.pairs[:, pool])
        patterns.append((x @ x.T / (x**2).sum(axis=1).mean())[np.ix_(rows, rows)])
    return np.array([*patterns, patterns[0] * patterns[1], np.eye(len(parents.pairs))])


def predict_classical_blup(patterns, values, test):
    training_patterns, y = patterns[:, ~test][:, :, ~test], values[~test] - values[~test].mean()

    def compute_projection(log_variances):
        inverse = np.linalg.inv(np.tensordot(np.exp(log_variances), training_patterns, 1))
        sums = inverse.sum(axis=0)
        return inverse - np.outer(sums, sums) / sums.sum(), np.log(sums.sum()) - np.linalg.slogdet(
            inverse
        )[1]

    def compute_deviance(log_variances):
        projection, log_det = compute_projection(log_variances)
        weights = projection @ y
        gradient = (
            np.tensordot(training_patterns, projection, 2) - training_patterns @ weights @ weights
        )
        return log_det + y @ weights, np.exp(log_variances) * gradient

    log_variances = minimize(
        compute_deviance, np.full(4, np.log(y.var() / 4)), jac=True, method="L-BFGS-B", tol=1e-6
    ).x
    return (
        np.tensordot(np.exp(log_variances), patterns[:, test][:, :, ~test], 1)
        @ compute_projection(log_variances)[0]
        @ y
    )


def measure_maize_hybrids():
    trial = gxeflow.load(source="maize_hybrids")
    keys = {
        "models": ["ak"],
        "structures": ["gxe", "auto"],
        "schemes": {"parents": {"repeats": 10}},
    }
    table = gxeflow.cross_validate(trial, **keys).predictions
    patterns = build_classical_patterns(trial.parents)
    oracle = {}
    for name, part in table.query("structure == 'gxe'").groupby("partition"):
        test = np.isin(trial.lines, part["line"])
        values = predict_classical_blup(patterns, trial.traits["GY"].means[0], test)
        oracle |= {
            (name, line): v for line, v in zip(np.array(trial.lines)[test], values, strict=True)
        }
    table["oracle"] = [oracle[key] for key in zip(table["partition"], table["line"], strict=True)]
    groups = table.groupby(["structure", "tested_parents", "partition"])
    correlations = groups[["observed", "predicted", "oracle"]].corr()["observed"].unstack()
    for (structure, count), row in correlations.groupby(level=[0, 1]).mean().iterrows():
        task = f"maize_hybrids, `ak` `{structure}`, {count} parents tested"
        yield task, f"{row['predicted']:.3f}", "GCA + GCA + SCA", f"{row['oracle']:.3f}"
    start_time = time.perf_counter()
    fit = gxeflow.fit(gxeflow.load(source="maize_hybrids"), **DEFAULT)
    count, _ = len(fit.rank()), fit.combining_ability()
    yield (
        f"maize_hybrids, file to {count:,} crosses and GCA",
        format_duration(time.perf_counter() - start_time),
    )


def compare_with_popvar():
    trial = gxeflow.load(source="barley_parents")
    fit, markers = gxeflow.fit(trial), trial.markers
    start_time = time.perf_counter()
    table = fit.crosses(list(trial.lines))
    seconds_per_pair = (time.perf_counter() - start_time) / len(table)
    if has_r_package("PopVar"):
        sampled_crosses, model = table.sample(150, random_state=0), fit._saved
        effects = (
            compute_additive_effects(model, np.ones(1), [])[0].effects / model.panel.moments[1]
        )
        pairs = [
            pd.Index(trial.lines).get_indexer(sampled_crosses[side]) + 1
            for side in ("parent1", "parent2")
        ]
        marker_table = np.column_stack(
            [markers.chromosomes.astype(float), markers.positions, effects]
        )
        peer = run_r(
            "popvar", x=markers.dosages - 1, y=marker_table, pairs=1.0 * np.transpose(pairs)
        )
        max_relative_error = np.abs(
            np.sqrt(peer["variances"]) / sampled_crosses["sd_predicted"] - 1
        ).max()
        yield (
            "barley_parents, the largest gap in `sd_predicted`",
            f"{max_relative_error:.1e}",
            "PopVar",
        )
        yield format_comparison(
            "barley_parents, a pair",
            seconds_per_pair,
            "PopVar",
            peer["seconds"][0] / len(sampled_crosses),
        )


def validate_soynam_families():
    """Each family from its two parents' calls, with a fifth of the families left out at a time."""
    trial = gxeflow.load(source="soynam")
    calls, records = pd.DataFrame(trial.markers.dosages, trial.lines), trial.records
    records["family"] = records["line"].str.extract(r"^DS1.-(\d\d)")
    records["deviation"] = records["observed"] - records.groupby("environment")[
        "observed"
    ].transform("mean")
    founders, rows = calls[~calls.index.str.startswith("DS")].drop("IA3023"), []
    families = records["family"].dropna().unique()
    for fold in np.array_split(np.random.default_rng(0).permutation(families), 5):
        fit = gxeflow.fit(trial, structure="auto", holdout=records[records["family"].isin(fold)])
        table = fit.crosses(["IA3023", *founders.index], progeny="inbred", cm_per_mb=2.5)
        for family in fold:
            family_records = records[records["family"] == family]
            other_parent = (
                (
                    founders
                    - (2 * calls.loc[family_records["line"].unique()].mean() - calls.loc["IA3023"])
                )
                .abs()
                .mean(axis=1)
                .idxmin()
            )
            cross = table[
                table[["parent1", "parent2"]].isin(["IA3023", other_parent]).all(axis=1)
            ].iloc[0]
            # The covariance between environments estimates the genetic variance.
            covariances = (
                family_records.pivot(index="line", columns="environment", values="observed")
                .cov(min_periods=30)
                .to_numpy()
            )
            genetic_sd = np.sqrt(np.nanmean(covariances[np.triu_indices(len(covariances), 1)]))
            rows.append(
                (cross["mean"], family_records["deviation"].mean(), cross["sd"], genetic_sd)
            )
    table = pd.DataFrame(rows, columns=["mean", "observed", "sd", "genetic_sd"])
    yield "soynam, correlation of family means", f"{table['mean'].corr(table['observed']):.2f}"
    ratio = (table["sd"] / table["genetic_sd"]).mean()
    yield (
        "soynam, correlation of family SDs; their ratio",
        f"{table['sd'].corr(table['genetic_sd']):.2f}; {ratio:.2f}",
    )


def rank_many_hybrids():
    keys = simulate_hybrid_trial(0, (1000, 200), 2000, loci=6000)[0]
    fit = gxeflow.fit(gxeflow.load(**keys), **DEFAULT)
    assert len(fit.rank()) == 200_000


def cross_many_parents():
    rng = np.random.default_rng(0)
    population = simulate_population(1000, rng, loci=12_000, founders=20)
    values = 2 * population.alleles @ (rng.normal(size=12_000) * population.causal)
    phenotypes = pd.Series(
        values / values.std() + rng.normal(size=1000), population.calls().index, name="yield"
    )
    trial = gxeflow.load(
        phenotypes=phenotypes.to_frame(),
        markers=population.calls().astype("int8"),
        map=population.map,
        qc={"min_maf": 0},
    )
    assert len(gxeflow.fit(trial, **DEFAULT).crosses(1000)) == 499_500


def generate_rows():
    yield from measure_maize_hybrids()
    yield from compare_with_popvar()
    yield from validate_soynam_families()
    tasks = {
        "rank_many_hybrids": "1,000 × 200 parents' hybrids, 5,000 markers",
        "cross_many_parents": "all pairs of 1,000 parents, 10,000 markers",
    }
    for name, task in tasks.items():
        wall_seconds, _, peak_mb = measure_process(
            [sys.executable, BENCHMARK_DIRECTORY / "bench_parents.py", name]
        )
        yield task, f"{format_duration(wall_seconds)}, {peak_mb:,.0f} MB"


if __name__ == "__main__":
    globals()[sys.argv[1]]()
