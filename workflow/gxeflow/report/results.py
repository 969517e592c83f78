"""Reads the result tables, filtered to one data set and trait."""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import pandas as pd

from gxeflow.config.names import (
    LIST_MODEL,
    get_ranking_directory,
    make_file_name,
    make_natural_sort_key,
)
from gxeflow.config.ranking import ListConfig
from gxeflow.evaluation.comparisons import widen_intervals
from gxeflow.evaluation.metrics import OVERALL, summarise_accuracy
from gxeflow.evaluation.tables import MIN_REPORTED_TEST_LINES
from gxeflow.findings import Finding
from gxeflow.selection.gain import GeneticGain, read_gain
from gxeflow.storage.files import read_json
from gxeflow.storage.layout import Key, get_relative_path
from gxeflow.storage.result_tables import read_table

BOUNDS_BY_SCALE = {
    "linear": (-math.inf, math.inf),
    "percent": (0, 100),
    "binary": (0, 1),
    "count": (0, math.inf),
}
_read_cached_table = cache(read_table)


def select_shortlist(ranking: pd.DataFrame) -> pd.DataFrame:
    """Return the 15 best lines, the 10 best without records, and up to 10 checks."""
    ranking = ranking[ranking["rank"].notna()].astype({"rank": int})
    parts = (
        ranking.head(15),
        ranking.query("records == 0").head(10),
        ranking.query("status == 'check'").head(10),
    )
    return ranking[ranking.index.isin(pd.concat(parts).index)].reset_index(drop=True)


@dataclass(frozen=True)
class Results:
    """The results of one data set and trait in a study's `output_directory`."""

    output_directory: Path
    dataset: str
    trait: str
    simulated: bool = False
    list_structure: str = ""  # empty if the study ranks nothing
    list_settings: ListConfig = field(default_factory=ListConfig)
    is_leading_trait: bool = True

    @property
    def direction(self) -> int:
        """See `ListConfig.get_direction`."""
        return self.list_settings.get_direction(self.trait)

    @property
    def is_objective(self) -> bool:
        """Whether the head of the trait's list is known to hold its best lines."""
        return bool(self.direction) or (self.is_leading_trait and not self.list_settings.index)

    def read_table(self, name: str) -> pd.DataFrame:
        """Return this data set's and trait's rows of NAME.csv; empty if there is no such file."""
        path = self.output_directory / f"{name}.csv"
        table = _read_cached_table(path) if path.exists() else pd.DataFrame()
        for column in {"dataset", "trait"} & set(table) if "dataset" in table else ():
            table = table[table[column] == getattr(self, column)]
        return table

    def read_genotype_table(self, name: str) -> pd.DataFrame:
        return self.read_table(f"genotypes/{make_file_name(self.dataset)}/{name}")

    def read_ranking_table(self, name: str) -> pd.DataFrame:
        """Return a table from the ranking's directory; empty if the study ranks nothing."""
        directory = f"{get_ranking_directory(self.dataset)}/{make_file_name(self.trait)}"
        return self.read_table(f"{directory}/{name}") if self.list_structure else pd.DataFrame()

    def read_index_table(self, name: str) -> pd.DataFrame:
        """Return a table of the index; empty without one, or unless this is the leading trait."""
        if not (self.list_settings.index and self.is_leading_trait):
            return pd.DataFrame()
        return self.read_table(f"{get_ranking_directory(self.dataset)}/{name}")

    def read_list_findings(self) -> list[Finding]:
        """Return the findings of this trait's list; none if the study ranks nothing."""
        if not self.list_structure:
            return []
        path = get_relative_path("ranking_metadata", Key(self.dataset, self.trait))
        return [Finding(**fields) for fields in read_json(self.output_directory / path)["findings"]]

    def read_gain(self) -> tuple[GeneticGain, bool] | None:
        """Return the list's genetic gain, if any, and whether lower values are better."""
        if not self.list_structure:
            return None
        path = self.output_directory / get_relative_path("ranking", Key(self.dataset, self.trait))
        metadata = read_json(path.with_suffix(".json"))
        gain = read_gain(path, metadata.get("genetic_gain"))
        return gain and (gain, self.trait in metadata["settings"]["ranking"]["lower_is_better"])

    @property
    def scale(self) -> str:
        """The trait's `Scale.label`, or `linear`."""
        return str(next(iter(self.read_table("environments").get("scale", ())), "linear"))

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest possible record."""
        low, separator, high = self.scale.partition(" to ")
        return (float(low), float(high)) if separator else BOUNDS_BY_SCALE[self.scale]

    @property
    def records(self) -> pd.DataFrame:
        """The observed values, with a row per line and a column per environment."""
        table = self.read_table("records").pivot(
            index="line", columns="environment", values="observed"
        )
        return table[self.environments]

    @property
    def environments(self) -> list[str]:
        """The environments with records, by year and then by name."""
        names = sorted(
            self.read_table("records")["environment"].unique(), key=make_natural_sort_key
        )
        table = self.read_table("environments").reindex(columns=["environment", "year"])
        years = dict(zip(table["environment"], table["year"].fillna(0), strict=True))
        return sorted(names, key=lambda name: years.get(name, 0))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """As `summary.csv`, but models are compared only on the partitions that they share.

        A scheme has the models that ran on all of its partitions and environments. Each smaller set
        of those that some model ran on adds a scheme, such as `cv2, 1 partition`. `is_list_subset`
        marks one that only `LIST_MODEL` adds.
        """
        accuracy, pieces, list_subsets = self.read_table("accuracy"), [], []
        for scheme, rows in accuracy.groupby("scheme", sort=False):
            # Omit the accuracy of new or retested lines if folds have too few of them.
            rare_kinds = [
                kind
                for kind in ("new", "retested")
                if rows[f"n_{kind}"].mean() < MIN_REPORTED_TEST_LINES
            ]
            rows = rows.assign(**{f"pearson_{kind}": float("nan") for kind in rare_kinds})
            cell_ids = rows.groupby(["partition", "environment"]).ngroup()
            fit_ids = rows.groupby(["model", "structure"]).ngroup()
            cell_sets = [frozenset(fit_cells) for _, fit_cells in cell_ids.groupby(fit_ids)]
            labels = rows["model"].groupby(fit_ids).first()
            study_cell_sets = {
                cells for cells, label in zip(cell_sets, labels, strict=True) if label != LIST_MODEL
            }
            names: set[str] = set()
            for cell_set in sorted(
                set(cell_sets), key=lambda cell_set: (-len(cell_set), sorted(cell_set))
            ):
                covering_fit_ids = [
                    index for index, fit_cells in enumerate(cell_sets) if fit_cells >= cell_set
                ]
                shared_rows = rows[fit_ids.isin(covering_fit_ids) & cell_ids.isin(cell_set)]
                name = _label_subset(scheme, shared_rows, rows) if names else scheme
                name += "*" * sum(other.rstrip("*") == name for other in names)
                if names and cell_set not in study_cell_sets:
                    list_subsets.append(name)
                names.add(name)
                pieces.append(shared_rows.assign(scheme=name))
        records = {(self.dataset, self.trait): len(self.read_table("records"))}
        summary = summarise_accuracy(pd.concat(pieces) if pieces else accuracy, records)
        return summary.assign(is_list_subset=summary["scheme"].isin(list_subsets))

    @property
    def study_summary(self) -> pd.DataFrame:
        """`summary` without the subsets that would repeat every environment for the list's sake."""
        return self.summary[~self.summary["is_list_subset"]]

    @property
    def by_environment(self) -> pd.DataFrame:
        return self.study_summary[self.study_summary["environment"] != OVERALL]

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The means over environments, most accurate first within each scheme."""
        overall = self.summary[self.summary["environment"] == OVERALL].dropna(subset="pearson_mean")
        return overall.sort_values(["scheme", "pearson_mean"], ascending=[True, False])

    @property
    def best(self) -> pd.DataFrame:
        """Each scheme's most accurate model, among those that ran on all of its partitions."""
        is_complete_scheme = self.overall["scheme"].isin(self.read_table("accuracy")["scheme"])
        return self.overall[is_complete_scheme].groupby("scheme").head(1)

    @cached_property
    def against_best(self) -> pd.DataFrame:
        """Each model's accuracy minus that of its scheme's best, from `comparisons.csv`.

        A scheme's intervals are simultaneous, at 95% confidence. `clear` is True if the interval
        excludes zero; text and figures both use it.
        """
        table = self.read_table("comparisons").query("metric == 'pearson'")
        other_columns = {"model": "other_model", "structure": "other_structure"}
        reversed_pairs = table.rename(
            columns=other_columns | {new: old for old, new in other_columns.items()}
        )
        reversed_pairs = reversed_pairs.assign(
            difference=-table["difference"], low=-table["high"], high=-table["low"]
        )
        table = pd.concat([table, reversed_pairs]).merge(
            self.best[["scheme", *other_columns]].rename(columns=other_columns)
        )
        table = widen_intervals(table, table.groupby("scheme")["high"].transform("count"))
        return table.assign(clear=(table["high"] < 0) | (table["low"] > 0))


def _label_subset(scheme: str, shared_rows: pd.DataFrame, all_rows: pd.DataFrame) -> str:
    """Label the subset `shared_rows` of a scheme by its count of partitions or environments."""
    for column in "partition", "environment":
        if (count := shared_rows[column].nunique()) < all_rows[column].nunique():
            return f"{scheme}, {count} {column}{'s' * (count > 1)}"
    return f"{scheme}, in part"
