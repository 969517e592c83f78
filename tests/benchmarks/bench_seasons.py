"""Forward accuracy and calibration of the default list, on public programmes."""

from dataclasses import replace

import numpy as np
import pandas as pd

import gxeflow

FIRST_TEST_YEARS = {"soy_uniform": 2011, "illinois_wheat": 2023, "cimmyt_eyt": 2015}
MIN_LINE_COUNT = 8  # of one kind in one environment


def compute_accuracy(records, column):
    """Return the mean correlation of `column` with the records, within environments."""
    groups = records.groupby("environment")[["observed", column]]
    return np.mean([table.corr().iloc[0, 1] for _, table in groups])


def compute_error_ratio(records):
    """Return the mean product of a line's errors in two environments, over its claimed variance."""
    errors = records["observed"] - records["value"]
    errors -= errors.groupby(records["environment"]).transform("mean")
    by_line = records.assign(error=errors, square=errors**2).groupby("line")
    counts = by_line.size()
    products = (by_line["error"].sum() ** 2 - by_line["square"].sum()) / (counts * (counts - 1))
    return products[counts > 1].mean() / (by_line["sd"].first()[counts > 1] ** 2).mean()


def score_year(trial, records, year, structure):
    """Yield the scores of new and of retested lines in `year`, from the years before it."""
    holdout = records.loc[records["year"] >= year, ["line", "environment"]]
    ranking = gxeflow.fit(trial, model="ak", structure=structure, holdout=holdout).rank()
    ranking, test = ranking.set_index("line"), records[records["year"] == year]
    test = test.assign(
        value=test["line"].map(ranking["genomic"]),
        sd=test["line"].map(ranking.get("sd_season", ranking["sd"])),
        local=[
            ranking.at[line, f"genomic_{name}"]
            for line, name in test[["line", "environment"]].to_numpy()
        ],
        kind=np.where(
            test["line"].isin(records["line"][records["year"] < year]), "retested", "new"
        ),
    )
    test = test[test.groupby(["kind", "environment"])["line"].transform("size") >= MIN_LINE_COUNT]
    for kind, table in test.groupby("kind"):
        yield {
            "kind": kind,
            "accuracy": compute_accuracy(table, "value"),
            "accuracy by location": compute_accuracy(table, "local"),
            "error ratio": compute_error_ratio(table),
        }


def score_programme(source, structure):
    trial = replace(gxeflow.load(source=source), all_lines=None)  # the genotyped lines alone
    years = dict(zip(trial.environments, trial.environment_table.years, strict=True))
    records = trial.records.assign(year=lambda table: table["environment"].map(years))
    test_years = sorted({year for year in years.values() if year >= FIRST_TEST_YEARS[source]})
    scores = [row for year in test_years for row in score_year(trial, records, year, structure)]
    return pd.DataFrame(scores).groupby("kind").mean()


def generate_rows():
    for source in FIRST_TEST_YEARS:
        default, published = (score_programme(source, name) for name in ("auto", "gxe"))
        for (kind, measure), value in default.stack().items():
            task = f"{source}, {kind} lines: {measure}"
            yield task, f"{value:.3f}", "ak gxe", f"{published.at[kind, measure]:.3f}"
