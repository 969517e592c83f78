"""Resolves a whole config."""

from dataclasses import replace
from pathlib import Path

from gxeflow.config.dataset import DEFAULT_TRAIT, DatasetConfig, QcConfig
from gxeflow.config.parsing import parse_value
from gxeflow.config.resolve.comparison import resolve_comparison
from gxeflow.config.resolve.dataset import resolve_dataset
from gxeflow.config.resolve.ranking import resolve_crosses, resolve_ranking
from gxeflow.config.study import QcOverrides, StudyConfig, StudyKeys
from gxeflow.errors import GxeflowError


def resolve_config(raw_config: object) -> StudyConfig:
    """Return the config with all defaults, or raise `GxeflowError`."""
    keys = parse_value(StudyKeys, raw_config, "")
    parse_value(QcConfig, keys.qc, "qc")
    datasets = {name: _resolve_study_dataset(keys, name) for name in keys.datasets}
    any_genotypes = any(dataset.has_genotypes for dataset in datasets.values())
    comparison = resolve_comparison(keys, list(datasets), any_genotypes)
    rankings, leading_traits = {}, {}
    for name, dataset in datasets.items():
        ranking, leading_traits[name] = resolve_ranking(keys, name, datasets)
        crosses = resolve_crosses(keys, name, dataset, is_ranked=ranking is not None)
        if ranking:
            rankings[name] = replace(ranking, crosses=crosses)
    if keys.crosses is not False and not any(ranking.crosses for ranking in rankings.values()):
        raise GxeflowError("`crosses` needs a list of lines that have markers and are no hybrids.")
    return StudyConfig(
        **vars(comparison),
        output=Path(keys.output).expanduser().as_posix(),
        datasets=datasets,
        rankings=rankings,
        leading_traits=leading_traits,
        local_fits=keys.local_fits,
        figures=keys.figures or ("all" if keys.paper else "main"),
        paper=keys.paper,
    )


def _resolve_study_dataset(study: StudyKeys, name: str) -> DatasetConfig:
    """Resolve the data set `name`, with the study's `qc` and the default trait."""
    key_path, raw_keys = f"datasets.{name}", study.datasets[name]
    qc = study.qc | parse_value(QcOverrides, raw_keys.get("qc"), f"{key_path}.qc")
    dataset = resolve_dataset(raw_keys | {"qc": qc}, key_path)
    return replace(dataset, traits=dataset.traits or [DEFAULT_TRAIT])
