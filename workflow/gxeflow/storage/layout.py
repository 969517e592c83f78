"""The table of job kinds and their files. Paths are relative to a study's output directory.

Rules declare their outputs from this table, and the ownership checks read the same one.
"""

from functools import cache
from string import Formatter
from typing import NamedTuple

from gxeflow.config.names import get_ranking_directory, make_file_name

STATE_DIRECTORY = ".gxeflow"  # the manifest, the lock, cached digests and search checkpoints
ARCHIVE_DIRECTORY = "outdated"
ACCEPTED_MARKER = "work/accepted"
# Files here stay when the config no longer requests them, so that requesting them again is free.
CACHE_DIRECTORIES = ("downloads", "fits", "logs", "simulations", "work")
PEDIGREE_CONFLICTS = "{list_directory}/pedigree_conflicts.csv"
FIGURE_NAMES = (
    *("best_lines", "stability", "crossing_plan", "combining_ability", "trait_correlations"),
    *("large_loci", "genetic_correlations", "field_maps", "connections", "phenotypes"),
    *("correlations", "accuracy", "behind_the_best", "accuracy_by_environment", "msep"),
    *("predicted_and_observed", "schemes", "gains", "networks_and_traditional", "network_pairs"),
    *("population", "genotypes", "heritabilities", "likelihood", "marker_effects", "traces"),
    *("grid_search", "time_per_fit", "genetic_gain", "index_best_lines", "index_crossing_plan"),
)
DIAGNOSTIC_NAMES = (
    *("likelihood", "genetic_correlations", "fixed_effects"),
    *("marker_effects", "traces", "search"),
)


class Key(NamedTuple):
    """The subject of a job, in the user's names. Rules' wildcards carry these fields."""

    dataset: str = ""
    trait: str = ""
    scheme: str = ""
    part: str = ""
    model: str = ""
    kernel: str = ""
    source: str = ""
    file: str = ""


class JobFiles(NamedTuple):
    """Path patterns of one job kind.

    `outputs` are declared to Snakemake, by a name that is unique in the table; the first one holds
    the job's provenance. `side_outputs` are written only if the data call for them. No output is
    a directory, because Snakemake would delete a directory with all its contents.
    """

    log: str
    outputs: dict[str, str]
    side_outputs: tuple[str, ...] = ()


def _make_table_patterns(*names: str) -> dict[str, str]:
    return {f"{name}_table": f"{name}.csv" for name in names}


JOB_FILES = {
    "download": JobFiles(
        "logs/download/{source}/{file}.log", {"download": "downloads/{source}/{file}"}
    ),
    "simulate": JobFiles(
        "logs/simulate/{dataset}.log",
        {
            "simulation": "simulations/{dataset}/provenance.json",
            "simulated_phenotypes": "simulations/{dataset}/phenotypes.csv",
            "simulated_markers": "simulations/{dataset}/markers.csv",
            "simulated_truth": "simulations/{dataset}/truth.csv",
        },
    ),
    "qc": JobFiles(
        "logs/qc/{dataset}.log", {"trial": "work/trials/{dataset}.npz"}, (PEDIGREE_CONFLICTS,)
    ),
    "partitions": JobFiles(
        "logs/partitions/{dataset}/{trait}/{scheme}.log",
        {
            "partitions": "work/partitions/{dataset}/{trait}/{scheme}.npz",
            "folds": "partitions/{dataset}/{trait}/{scheme}.csv",
        },
    ),
    "candidates": JobFiles(
        "logs/candidates/{dataset}.log", {"candidates": "work/candidates/{dataset}.npz"}
    ),
    "checked": JobFiles(
        "logs/checked.log",
        {"checked": "provenance/qc.json"}
        | _make_table_patterns(
            "datasets", "qc", "notes", "records", "plots", "fields", "environments"
        ),
    ),
    "relationship": JobFiles(
        "logs/relationship/{dataset}.log", {"relationship": "work/relationships/{dataset}.npz"}
    ),
    "kernels": JobFiles(
        "logs/kernels/{dataset}/{kernel}.log", {"kernels": "work/kernels/{dataset}/{kernel}.npz"}
    ),
    "describe": JobFiles(
        "logs/describe/{dataset}.log",
        {"genotypes": "genotypes/{dataset}/provenance.json"},
        tuple(
            f"genotypes/{{dataset}}/{name}.csv"
            for name in ("lines", "markers", "components", "kinship")
        ),
    ),
    "fit": JobFiles(
        "logs/fit/{dataset}/{trait}/{scheme}/{part}/{model}.log",
        {"fit": "fits/{dataset}/{trait}/{scheme}/{part}/{model}.json"},
    ),
    "train": JobFiles(
        "logs/train/{dataset}/{trait}.log",
        {
            "trained": "work/models/{dataset}/{trait}.npz",
            "trained_details": "work/models/{dataset}/{trait}.json",
        },
    ),
    "validate": JobFiles(
        "logs/validate/{dataset}/{trait}.log",
        {"validation": "work/validation/{dataset}/{trait}.json"},
    ),
    "cull": JobFiles("logs/cull/{dataset}.log", {"culled": "work/culled/{dataset}.json"}),
    "rank": JobFiles(
        "logs/rank/{list_directory}/{trait}.log",
        {
            "ranking_metadata": "{list_directory}/{trait}/ranking.json",
            "ranking": "{list_directory}/{trait}/ranking.csv",
            "ranking_workbook": "{list_directory}/{trait}/ranking.xlsx",
            "model": "{list_directory}/{trait}/model.npz",
            "genetic_correlations": "{list_directory}/{trait}/genetic_correlations.csv",
            "genetic_gain": "{list_directory}/{trait}/genetic_gain.csv",
            "loci": "{list_directory}/{trait}/loci.csv",
            "trait_correlations": "{list_directory}/{trait}/trait_correlations.csv",
            "crosses": "{list_directory}/{trait}/crosses.csv",
            "crossing_plans": "{list_directory}/{trait}/crossing_plans.csv",
            "combining_ability": "{list_directory}/{trait}/combining_ability.csv",
        },
    ),
    "index": JobFiles(
        "logs/index/{list_directory}.log",
        {
            "index_metadata": "{list_directory}/ranking.json",
            "index_ranking": "{list_directory}/ranking.csv",
            "index_workbook": "{list_directory}/ranking.xlsx",
            "response": "{list_directory}/response.csv",
            "index_crosses": "{list_directory}/crosses.csv",
            "index_crossing_plans": "{list_directory}/crossing_plans.csv",
        },
    ),
    "selection": JobFiles(
        "logs/selection/{list_directory}.log",
        {
            "selection_metadata": "{list_directory}/selection.json",
            "selection": "{list_directory}/selection.csv",
            "selection_workbook": "{list_directory}/selection.xlsx",
            "selection_model": "{list_directory}/selection.npz",
        },
    ),
    "metrics": JobFiles(
        "logs/metrics.log",
        {"metrics": "provenance/metrics.json"}
        | _make_table_patterns("predictions", "accuracy", "summary", "fits"),
        tuple(f"diagnostics/{name}.csv" for name in DIAGNOSTIC_NAMES),
    ),
    "statistics": JobFiles(
        "logs/statistics.log",
        {"statistics": "provenance/statistics.json"}
        | _make_table_patterns("anova", "anova_blocked", "comparisons", "contrasts"),
    ),
    "figures": JobFiles(
        "logs/figures/{dataset}.log",
        {"figures": "figures/{dataset}/provenance.json"},
        (
            "figures/{dataset}/{trait}/figures.json",
            *(f"figures/{{dataset}}/{{trait}}/{name}.png" for name in FIGURE_NAMES),
            *(f"figures/{{dataset}}/{{trait}}/{name}.pdf" for name in FIGURE_NAMES),
        ),
    ),
    "report": JobFiles("logs/report.log", {"report": "report.html"}),
}
# By output name: the job kind that writes it.
PRODUCERS = {name: kind for kind, files in JOB_FILES.items() for name in files.outputs}


@cache
def get_wildcards(pattern: str) -> tuple[str, ...]:
    """The wildcard names in a path pattern."""
    return tuple(name for _, name, _, _ in Formatter().parse(pattern) if name)


def format_path(pattern: str, key: Key) -> str:
    """`pattern` with each wildcard replaced by the path-safe form of `key`'s field."""
    values = {"file": key.file, "list_directory": get_ranking_directory(key.dataset)}
    for name in get_wildcards(pattern):
        if name not in values:
            values[name] = make_file_name(getattr(key, name))
    return pattern.format_map(values)


def get_relative_path(name: str, key: Key) -> str:
    """The path of the output called `name` in `JOB_FILES`."""
    return format_path(JOB_FILES[PRODUCERS[name]].outputs[name], key)


def is_cached(relative_path: str) -> bool:
    """Whether a file is an intermediate one, as opposed to a result that users read."""
    return relative_path.partition("/")[0] in CACHE_DIRECTORIES


def get_figures_directory(key: Key) -> str:
    """The directory with the figures of `key`'s data set and trait."""
    return format_path("figures/{dataset}/{trait}", key)
