"""The trial's quality tables: plots.csv, fields.csv and environments.csv."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gxeflow.config.names import make_natural_sort_key
from gxeflow.field.environment import EFFECTIVE_ERROR, Adjustment
from gxeflow.field.layout import DESIGN_TERMS
from gxeflow.field.terms import ERROR, LINE
from gxeflow.findings.rendering import render_cause
from gxeflow.trial import Array, Indices, Mask, Trial
from gxeflow.trial.agreement import correlate_with_other_environments
from gxeflow.trial.tables import FACTORS

VARIANCE_COLUMNS = [f"var_{name}" for name in (LINE, *DESIGN_TERMS, ERROR)]
FLAGGING_CODES = (
    "environment_is_noisy",
    "environment_is_reversed",
    "environment_sets_level",
    "field_layout_is_broken",
)
QUALITY_COLUMNS = ["lines", "plots", "lost", "mean", "cv", "heritability"]
COLUMNS = {
    "plots": [
        *("trait", "environment", "field", "line", "replicate", "block", "row", "column"),
        *("observed", "trend", "adjusted", "adjusted_with_kinship", "residual", "status", "x", "y"),
    ],
    "fields": [
        "trait",
        "environment",
        "field",
        *QUALITY_COLUMNS,
        "trend_share",
        "flags",
        *VARIANCE_COLUMNS,
    ],
    "environments": [
        *("trait", "environment", "fields", "lines", "all_lines", *QUALITY_COLUMNS[1:]),
        *("agreement", "trend_share", "flags"),
        *VARIANCE_COLUMNS,
        *FACTORS,
        "scale",
    ],
}
LOW_HERITABILITY, HIGH_CV_RATIO, MAX_MISSING_FRACTION, LOW_AGREEMENT = 0.3, 1.75, 0.2, 0.1
MIN_ERROR_DF = 5  # a field's error variance is not reported with fewer degrees of freedom
MAP_GAP = 2  # plots between fields on a map


class TraitPlots(NamedTuple):
    """One trait's (N,) plot values. The mappings are keyed by environment code."""

    raw: Array
    cleaned: Array
    rows: Mapping[int, Indices]
    adjustments: Mapping[int, Adjustment]
    ranking_values: Array | None = None  # adjusted with the kinship, or with other environments

    def collect_column(self, name: str) -> Array:
        """Return the (N,) attribute `name` of the adjustments, over all environments."""
        values = np.full(len(self.raw), np.nan)
        for code, adjustment in self.adjustments.items():
            values[self.rows[code]] = getattr(adjustment, name)
        return values


def build_quality_tables(
    trial: Trial,
    labels: pd.DataFrame | None = None,
    layout: pd.DataFrame | None = None,
    traits: Mapping[str, TraitPlots] | None = None,
) -> dict[str, pd.DataFrame]:
    """Return the tables of `COLUMNS`. `labels` and `layout` describe the plots of `traits`."""
    pieces: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for name in trial.traits:
        table = _summarise_trait(trial, name)
        if traits and name in traits:
            plots = _build_plot_table(labels, layout, traits[name])
            fields = _build_field_table(plots, traits[name])
            codes = zip(fields["environment"].cat.codes, fields["field"].cat.codes, strict=True)
            layout_flags = {
                "broken layout": [
                    f in traits[name].adjustments[e].unlocated_plots for e, f in codes
                ]
            }
            table = _summarise_environments(plots, fields).combine_first(table).reindex(table.index)
            table["lines"] = table["lines"].clip(upper=table["all_lines"])  # without the fillers
            pieces["plots"].append(plots.sort_values(COLUMNS["plots"][1:9]).assign(trait=name))
            pieces["fields"].append(
                fields.assign(trait=name, flags=_format_flags(fields, layout_flags))
            )
        table = _add_constant_environments(table, trial, name)
        flags = _format_flags(table, _collect_qc_flags(trial, name, table.index))
        scale = trial.traits[name].scale
        table = table.assign(trait=name, flags=flags, scale=scale.label if scale else "linear")
        pieces["environments"].append(table.reset_index())
    tables = {name: pd.concat(parts, ignore_index=True) for name, parts in pieces.items()}
    return {n: tables.get(n, pd.DataFrame()).reindex(columns=names) for n, names in COLUMNS.items()}


def _summarise_trait(trial: Trial, name: str) -> pd.DataFrame:
    """Summarise the trait `name` in each environment of the comparisons or of the list.

    An environment that only the list uses has 0 `lines` and `plots`, and its other statistics are
    those of `trial.all_lines`.
    """
    table = _summarise_records(trial, name)
    if trial.all_lines is None or name not in trial.all_lines.traits:
        return table.assign(all_lines=table["lines"])
    all_lines_table = _summarise_records(trial.all_lines, name)
    if not trial.parents:
        extra_rows = all_lines_table.drop(table.index, errors="ignore").assign(lines=0, plots=0)
        table = pd.concat([table, extra_rows])
        table = table.loc[sorted(table.index, key=make_natural_sort_key)]
    return table.assign(all_lines=all_lines_table["lines"].reindex(table.index, fill_value=0))


def _add_constant_environments(table: pd.DataFrame, trial: Trial, name: str) -> pd.DataFrame:
    """Add a row, with its mean and no fitted lines, where the trait `name` is constant."""
    if trial.all_lines and name in trial.all_lines.traits and not trial.parents:
        trial = trial.all_lines
    columns = {"mean": trial.get_constant_values(name), "lines": 0, "all_lines": 0, "plots": 0}
    if factors := trial.environment_table:
        columns |= factors.factors | {"year": factors.years}
    rows = pd.DataFrame(columns, pd.Index(trial.environments, name="environment"))
    if (rows := rows.dropna(subset="mean").drop(table.index, errors="ignore")).empty:
        return table
    table = pd.concat([table, rows])
    return table.loc[sorted(table.index, key=make_natural_sort_key)]


def _summarise_records(trial: Trial, name: str) -> pd.DataFrame:
    """Summarise the cell means by environment. Heritability needs replicates or standard errors."""
    trait = trial.traits[name]
    records, has_records = trait.build_records(), trait.observed.any(axis=1)
    values, counts = records.values[has_records], trait.observed[has_records].sum(axis=1)
    means, variances = np.nanmean(values, axis=1), np.nanvar(values, axis=1, ddof=1)
    has_error_estimate = (trait.plots[has_records] > 1).any(axis=1) | trait.variances[
        has_records
    ].any(axis=1)
    noise = np.where(has_error_estimate & records.noise[has_records].any(axis=1), 1.0, np.nan)
    error = noise * (records.noise * trait.plots)[has_records].sum(axis=1) / counts
    noise *= records.noise[has_records].sum(axis=1) / counts
    agreement, errors = correlate_with_other_environments(values)
    columns = {
        "lines": counts,
        "plots": trait.plots[has_records].sum(axis=1).astype(int),
        "mean": means,
        "cv": _compute_cv(error, means),
        "heritability": np.clip(1 - noise / variances, 0, 1),
        "agreement": np.where((errors < 0.35) & (agreement != 0), agreement, np.nan),
    }
    environments = pd.Index(trial.environments, name="environment")
    table = pd.DataFrame(columns, environments[has_records])
    if factors := trial.environment_table:
        table = table.join(pd.DataFrame(factors.factors | {"year": factors.years}, environments))
    return table


def _compute_cv(error_variances: Any, means: Any) -> Array:
    """Return the CV in percent; NaN if the mean is below the error SD, as for centred data."""
    return np.where(
        means > np.sqrt(error_variances),
        100 * np.sqrt(error_variances) / np.maximum(means, 1e-300),
        np.nan,
    )


def _build_plot_table(labels: Any, layout: Any, trait: TraitPlots) -> pd.DataFrame:
    adjusted, is_missing = trait.collect_column("adjusted"), np.isnan(trait.cleaned)
    status = np.where(is_missing, 1 + ~np.isnan(trait.raw), 0)
    table = labels.assign(
        observed=np.where(is_missing, trait.raw, trait.cleaned),
        trend=trait.cleaned - adjusted,
        adjusted=adjusted,
        adjusted_with_kinship=np.nan if trait.ranking_values is None else trait.ranking_values,
        residual=trait.collect_column("residuals"),
        status=pd.Categorical.from_codes(status, ["used", "missing", "set aside"]),
        **_compute_map_coordinates(
            layout.assign(grid=trait.collect_column("grids"), is_missing=is_missing)
        ),
    )
    return table[layout["environment"].isin(trait.adjustments)]


def _compute_map_coordinates(layout: pd.DataFrame) -> dict[str, pd.Series]:
    """Return each plot's x and y on the map, where an environment's grids are stacked."""
    layout = layout.copy()
    for keys in ["replicate", "block"], ["replicate"], []:  # a missing plot takes its group's grid
        group_grids = layout.groupby(["environment", "field", *keys])["grid"].transform("first")
        layout["grid"] = layout["grid"].fillna(group_grids.where(layout["is_missing"]))
    located = layout.dropna(subset=["grid", "row", "column"])
    grids = located.groupby(["environment", "grid"])
    origins = grids[["row", "column"]].transform("min")
    heights = grids["row"].max() - grids["row"].min() + 1 + MAP_GAP
    offsets = (heights.groupby("environment").cumsum() - heights).to_numpy()[grids.ngroup()]
    return {
        "x": (located["column"] - origins["column"]).round() + 1,
        "y": (located["row"] - origins["row"] + offsets).round() + 1,
    }


def _build_field_table(plots: pd.DataFrame, trait: TraitPlots) -> pd.DataFrame:
    used = plots.assign(reliability=pd.Series(trait.collect_column("reliabilities")))
    used, keys = used[plots["status"] == "used"], ["environment", "field"]
    groups = used.groupby(keys, observed=True)
    table = groups.agg(lines=("line", "nunique"), plots=("line", "size"), mean=("observed", "mean"))
    table["lost"] = plots.groupby(keys, observed=True).size() - table["plots"]
    table["heritability"] = (
        used.drop_duplicates([*keys, "line"]).groupby(keys, observed=True)["reliability"].mean()
    )
    table["trend_share"] = (1 - groups["adjusted"].var() / groups["observed"].var()).clip(0, 1)
    table = table.reset_index()
    codes = zip(*(table[key].cat.codes for key in keys), strict=True)
    variances = pd.DataFrame([trait.adjustments[e].variances.get(field, {}) for e, field in codes])
    table[VARIANCE_COLUMNS] = variances.add_prefix("var_").reindex(columns=VARIANCE_COLUMNS)
    # Without repeated lines, the line and error variances are confounded.
    has_few_repeats = table["plots"] - table["lines"] < MIN_ERROR_DF
    table.loc[has_few_repeats, ["heritability", f"var_{LINE}", f"var_{ERROR}"]] = np.nan
    errors = variances.reindex(columns=[EFFECTIVE_ERROR])[EFFECTIVE_ERROR].mask(has_few_repeats)
    return table.assign(cv=_compute_cv(errors, table["mean"]))


def _summarise_environments(plots: pd.DataFrame, fields: pd.DataFrame) -> pd.DataFrame:
    """Average the fields' statistics by environment, weighted by their plot counts."""
    statistics = fields[["heritability", "cv", *VARIANCE_COLUMNS]]
    names = fields["environment"].astype(str)
    totals, weights = (
        part.mul(fields["plots"], axis=0).groupby(names).sum(min_count=1)
        for part in (statistics, statistics.notna())
    )
    used = plots[plots["status"] == "used"]
    groups = used.groupby(used["environment"].astype(str))
    return (totals / weights).assign(
        fields=names.value_counts(),
        lines=groups["line"].nunique(),
        plots=groups.size(),
        lost=fields["lost"].groupby(names).sum(),
        mean=groups["observed"].mean(),
        trend_share=(1 - groups["adjusted"].var() / groups["observed"].var()).clip(0, 1),
    )


def _collect_qc_flags(trial: Trial, trait: str, environments: pd.Index) -> dict[str, Mask]:
    """Return, by cause, a mask of the `environments` that quality control has flagged."""
    names = defaultdict(set)
    for finding in (f for f in trial.findings if f.trait in ("", trait)):
        if finding.code in FLAGGING_CODES:
            names[render_cause(finding)].add(
                finding.values.get("environment", finding.values["name"])
            )
    return {cause: environments.isin(flagged) for cause, flagged in names.items()}


def _format_flags(table: pd.DataFrame, extra_flags: Mapping[str, Mask | list[bool]]) -> list[str]:
    statistics = table.reindex(columns=[*QUALITY_COLUMNS, "agreement"])
    cv, agreement = statistics["cv"].dropna(), statistics["agreement"].dropna()
    flags = {
        "low heritability": statistics["heritability"] < LOW_HERITABILITY,
        "high CV": statistics["cv"] > HIGH_CV_RATIO * cv.quantile(0.5, "lower"),
        "unlike the others": (statistics["agreement"] < LOW_AGREEMENT)
        & (len(agreement) > 2 and agreement.median() > 2 * LOW_AGREEMENT),
        "many plots lost": statistics["lost"]
        > MAX_MISSING_FRACTION * (statistics["lost"] + statistics["plots"]),
        **extra_flags,
    }
    names = np.array(list(flags))
    return ["; ".join(names[row]) for row in np.transpose(list(flags.values()))]
