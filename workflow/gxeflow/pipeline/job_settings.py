"""The settings that each job of a plan depends on. A job reruns just when they change."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from gxeflow.config.fit_settings import FitSettings, PartitionSettings
from gxeflow.config.job import JobSettings, KernelSettings
from gxeflow.config.limits import LIST_TEST_RECORD_QUOTA
from gxeflow.config.model import ModelConfig
from gxeflow.config.model_settings import get_kernel_choice
from gxeflow.config.names import LIST_MODEL, LIST_SCHEMES, make_file_name
from gxeflow.config.ranking import ListConfig
from gxeflow.config.registry import needs_phenotypes
from gxeflow.config.scheme import SchemeConfig
from gxeflow.pipeline.job_types.accuracy import StatisticsSettings, ValidateSettings
from gxeflow.pipeline.job_types.datasets import (
    CandidatesSettings,
    PartitionsJobSettings,
    QcSettings,
    SimulateSettings,
)
from gxeflow.pipeline.job_types.download import DownloadSettings
from gxeflow.pipeline.job_types.lists import (
    CheckedDataset,
    CheckedSettings,
    FiguresSettings,
    IndexSettings,
    MultiTraitSettings,
    RankSettings,
    SelectionSettings,
    TrainSettings,
)
from gxeflow.pipeline.job_types.study import StudySettings
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.digest import hash_code
from gxeflow.storage.layout import PEDIGREE_CONFLICTS, Key, format_path


def get_job_settings(plan: Plan, step: str, key: Key) -> JobSettings:
    """All that a job depends on beside its input files, a digest of its code included."""
    modules = [f"gxeflow.pipeline.steps.{step}"]
    if step in ("fit", "train", "validate", "cull", "rank", "index"):
        modules.append(plan.get_model(key).module)
    return replace(SETTINGS_BY_KIND[step](plan, key), code=hash_code(*modules))


def get_partition_settings(plan: Plan, key: Key) -> PartitionSettings:
    design = replace(plan.schemes[key.scheme], datasets=[])
    return PartitionSettings(
        dataset=key.dataset,
        trait=key.trait,
        scheme=key.scheme,
        seed=plan.config.seed,
        design=design,
        file_digests=_list_digests(plan, [str(design.file)] if design.file else []),
    )


def _list_digests(plan: Plan, paths: Iterable[str]) -> list[str]:
    return [plan.manifest.digests.get_input_digest(Path(path))[:16] for path in paths]


def _list_optional_tables(plan: Plan, kind: str) -> list[str]:
    """The file names of the tables beside a list that only some studies have."""
    names = (Path(pattern).name for pattern in plan.get_output_patterns(kind).values())
    return [name for name in names if name.startswith(("cross", "combining"))]


def _reset_resources(model: ModelConfig) -> ModelConfig:
    """`model` with the defaults of the keys that change no result."""
    return replace(model, threads=ModelConfig.threads, gpu=ModelConfig.gpu)


def _get_download_settings(plan: Plan, key: Key) -> DownloadSettings:
    return DownloadSettings(plan.downloads[f"{make_file_name(key.source)}/{key.file}"])


def _get_simulate_settings(plan: Plan, key: Key) -> SimulateSettings:
    design = plan.datasets[key.dataset].simulate
    assert design is not None
    return SimulateSettings(plan.config.seed, design)


def _get_qc_settings(plan: Plan, key: Key) -> QcSettings:
    dataset = plan.locate_dataset(key)
    return QcSettings(
        replace(dataset, candidates=None, traits=sorted(dataset.traits)),
        _list_digests(plan, plan.list_user_files(key)),
        format_path(PEDIGREE_CONFLICTS, key) if dataset.pedigree and dataset.markers else None,
    )


def _get_candidates_settings(plan: Plan, key: Key) -> CandidatesSettings:
    entry = plan.datasets[key.dataset].candidates
    assert entry is not None
    return CandidatesSettings(entry, _list_digests(plan, plan.list_candidate_files(key)))


def _get_partitions_settings(plan: Plan, key: Key) -> PartitionsJobSettings:
    is_labelled = needs_phenotypes(plan.schemes[key.scheme])
    return PartitionsJobSettings(
        get_partition_settings(plan, key), _get_qc_settings(plan, key) if is_labelled else None
    )


def _get_checked_settings(plan: Plan, key: Key) -> CheckedSettings:
    datasets = {}
    for name in plan.datasets:
        ranking = plan.rankings.get(name)
        datasets[name] = CheckedDataset(
            trial=plan.get_path("trial", Key(name)),
            candidates=plan.get_optional_paths("candidates", Key(name)),
            ranking=ranking.list if ranking else None,
            crosses=ranking.crosses if ranking else None,
            relationship=plan.get_path("relationship", Key(name)) if ranking else "",
            allows_next_season=bool(ranking and ranking.allows_next_season),
            model_module=ranking.model.module if ranking and ranking.model.inputs else None,
        )
    return CheckedSettings(datasets)


def _get_kernels_settings(plan: Plan, key: Key) -> KernelSettings:
    name, parameter = get_kernel_choice(plan.kernels[key.kernel].settings)
    return KernelSettings(kernel=name, parameter=parameter)


def _get_fit_settings(plan: Plan, key: Key) -> FitSettings:
    partitions, model = get_partition_settings(plan, key), plan.get_model(key)
    # A partition does not depend on how many follow it.
    quota = LIST_TEST_RECORD_QUOTA if key.model == LIST_MODEL else None
    design = replace(partitions.design, repeats=1, test_record_quota=quota)
    partitions = replace(partitions, design=design)
    return FitSettings(
        **vars(partitions),
        model=key.model,
        module=model.module,
        inputs=model.inputs,
        settings=model.settings,
        structures=plan.list_structures(key),
        part=int(key.part),
        max_partitions=plan.get_max_partitions(key) if design.shards else None,
        is_for_one_season=key.scheme in LIST_SCHEMES.values()
        and plan.rankings[key.dataset].allows_next_season,
    )


def _get_train_settings(plan: Plan, key: Key) -> TrainSettings:
    # Neither the model's description nor its other structures affect this fit.
    model = replace(plan.get_model(key), max_partitions=None, method="", about="", structures=[])
    return TrainSettings(
        seed=plan.config.seed,
        trait=key.trait,
        structure=plan.rankings[key.dataset].structure,
        model=_reset_resources(model),
        has_candidates=plan.datasets[key.dataset].candidates is not None,
    )


def _get_validate_settings(plan: Plan, key: Key) -> ValidateSettings:
    fits = {
        kind: [plan.get_path("fit", fit) for fit in keys]
        for kind, keys in plan.get_validation_fits(key).items()
    }
    ranking = plan.rankings[key.dataset]
    # The names give the fits the seeds that they have under the study's scheme `forward`.
    forward = FitSettings(
        dataset=key.dataset,
        trait=key.trait,
        scheme="forward",
        seed=plan.config.seed,
        design=SchemeConfig("forward"),
        model=plan.find_matching_model(key.dataset) or ranking.model.name,
        module=ranking.model.module,
        inputs=ranking.model.inputs,
        settings=ranking.model.settings,
        structures=[ranking.structure],
    )
    return ValidateSettings(
        fits,
        ranking.structure,
        ranking.list.weights,
        forward if ranking.allows_next_season else None,
    )


def _get_cull_settings(plan: Plan, key: Key) -> MultiTraitSettings:
    keys = plan.rankings[key.dataset].list
    return MultiTraitSettings(
        ranking=ListConfig(
            limits=keys.limits,
            lower_is_better=[trait for trait in keys.lower_is_better if trait in keys.limits],
            checks=keys.checks,
            weights=keys.weights,
            horizon=keys.horizon,
            entries=keys.entries,
        ),
        traits=plan.get_trait_paths("trained", key, keys.limits),
        candidates=plan.get_optional_paths("candidates", key),
        relationship=plan.get_path("relationship", key),
    )


def _get_rank_settings(plan: Plan, key: Key) -> RankSettings:
    ranking = plan.rankings[key.dataset]
    return RankSettings(
        ranking=replace(ranking.list, index={}),
        index_traits=sorted(ranking.list.index),
        files=_list_optional_tables(plan, "rank"),
        crosses=ranking.crosses,
        parent_digests=_list_digests(plan, plan.list_parent_files(key)),
        other_models=plan.get_trait_paths("trained", key, plan.list_other_cross_traits(key)),
    )


def _get_index_settings(plan: Plan, key: Key) -> IndexSettings:
    ranking = plan.rankings[key.dataset]
    return IndexSettings(
        ranking=ranking.list,
        traits=plan.get_trait_paths("ranking", key, plan.datasets[key.dataset].traits),
        candidates=plan.get_optional_paths("candidates", key),
        relationship=plan.get_path("relationship", key),
        files=_list_optional_tables(plan, "index"),
        crosses=ranking.crosses,
    )


def _get_selection_settings(plan: Plan, key: Key) -> SelectionSettings:
    settings = replace(_get_index_settings(plan, key), files=_list_optional_tables(plan, "rank"))
    leading_trait = plan.config.leading_traits[key.dataset]
    return SelectionSettings(**vars(settings), leading_trait=leading_trait)


def _get_report_settings(plan: Plan, key: Key) -> StudySettings:
    # Sorted, and without the keys that only schedule jobs, so that neither reruns anything.
    config = replace(
        plan.config,
        structures=sorted(plan.config.structures),
        local_fits=True,
        models={label: _reset_resources(model) for label, model in plan.models.items()},
        datasets={name: replace(d, traits=sorted(d.traits)) for name, d in plan.datasets.items()},
        rankings={
            name: replace(ranking, model=_reset_resources(ranking.model))
            for name, ranking in plan.rankings.items()
        },
    )
    return StudySettings(config)


def _get_metrics_settings(plan: Plan, key: Key) -> StudySettings:
    config = _get_report_settings(plan, key).config
    rankings = {  # of a list's keys, only the direction changes a metric
        name: replace(r, list=ListConfig(lower_is_better=r.list.lower_is_better), crosses=None)
        for name, r in config.rankings.items()
    }
    return StudySettings(replace(config, figures="", leading_traits={}, rankings=rankings))


def _get_statistics_settings(plan: Plan, key: Key) -> StatisticsSettings:
    return StatisticsSettings({label: model.name for label, model in plan.models.items()})


def _get_figures_settings(plan: Plan, key: Key) -> FiguresSettings:
    dataset, ranking = plan.datasets[key.dataset], plan.rankings.get(key.dataset)
    return FiguresSettings(
        dataset=key.dataset,
        traits=sorted(dataset.traits),
        leading_trait=plan.config.leading_traits[key.dataset],
        is_simulated=dataset.simulate is not None,
        with_all_figures=plan.config.figures == "all",
        output_directory=plan.output,
        list_structure=ranking.structure if ranking else "",
        ranking=ranking.list if ranking else None,
        crosses=ranking.crosses if ranking else None,
    )


SETTINGS_BY_KIND: dict[str, Callable[[Plan, Key], JobSettings]] = {
    "download": _get_download_settings,
    "simulate": _get_simulate_settings,
    "qc": _get_qc_settings,
    "candidates": _get_candidates_settings,
    "partitions": _get_partitions_settings,
    "checked": _get_checked_settings,
    "relationship": lambda plan, key: JobSettings(),
    "describe": lambda plan, key: JobSettings(),
    "kernels": _get_kernels_settings,
    "fit": _get_fit_settings,
    "train": _get_train_settings,
    "validate": _get_validate_settings,
    "cull": _get_cull_settings,
    "rank": _get_rank_settings,
    "index": _get_index_settings,
    "selection": _get_selection_settings,
    "metrics": _get_metrics_settings,
    "statistics": _get_statistics_settings,
    "figures": _get_figures_settings,
    "report": _get_report_settings,
}
