"""Runs a comparison of models in one process, with the functions that the workflow's jobs call."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.fit_settings import FitSettings, PartitionSettings
from gxeflow.config.model_settings import get_kernel_choice
from gxeflow.config.study import ComparisonConfig
from gxeflow.evaluation.comparisons import compare_models
from gxeflow.evaluation.cross_validation import fit_partitions
from gxeflow.evaluation.metrics import OVERALL
from gxeflow.evaluation.tables import build_study_tables, list_unsupported_fits
from gxeflow.kernels.panel import Panel
from gxeflow.kernels.shared import Decompositions, compute_max_coverage
from gxeflow.models.runner import require_device
from gxeflow.partitions.listing import list_partitions
from gxeflow.progress import Progress
from gxeflow.trial import Array, Trial


@dataclass(frozen=True, repr=False)
class Study:
    """The workflow's tables of the same names."""

    predictions: pd.DataFrame
    accuracy: pd.DataFrame
    summary: pd.DataFrame
    fits: pd.DataFrame
    comparisons: pd.DataFrame

    def __repr__(self) -> str:
        columns = ["scheme", "model", "structure", "partitions", "pearson_mean", "msep_mean"]
        columns += ["auc_mean"] * ("auc_mean" in self.summary)
        return self.summary.loc[self.summary["environment"] == OVERALL, columns].to_string(
            index=False
        )


def run_study(
    trial: Trial,
    trait: str,
    config: ComparisonConfig,
    summary: Mapping[str, Array],
    dataset: DatasetConfig | None,
    lower_is_better: bool,
) -> Study:
    """Cross-validate `trait`. `summary` is from the panel.

    `dataset` has the files on disk, for the schemes that read a further column of the phenotypes.
    """
    trait_key, schemes = (trial.name, trait), {}
    for scheme, design in config.schemes.items():
        settings = PartitionSettings(
            dataset=trial.name, trait=trait, scheme=scheme, seed=config.seed, design=design
        )
        schemes[scheme] = settings, list_partitions(trial, settings, dataset)
    fits = list(list_unsupported_fits([trait_key], config))
    with Progress() as progress:
        for label, model in config.models.items():
            require_device(model)
            decompositions = Decompositions(
                summary["relationship"],
                *get_kernel_choice(model.settings),
                compute_max_coverage(trial),
            )
            panel = Panel.from_trial(trial, summary, decompositions)
            for scheme, (settings, partitions) in schemes.items():
                selected_partitions = dict(islice(partitions.items(), model.max_partitions))
                fit_settings = FitSettings(
                    **vars(settings),
                    model=label,
                    module=model.module,
                    inputs=model.inputs,
                    settings=model.settings,
                    structures=config.list_structures(model),
                )
                for fit in fit_partitions(trial, panel, selected_partitions, fit_settings):
                    progress.update(f"{label}, {scheme}: partition {fit['names']['partition']}")
                    fits.append(fit)
    record_counts = {trait_key: int(trial.traits[trait].observed.sum())}
    tables = build_study_tables(fits, record_counts, [trait_key] * lower_is_better)
    comparisons = compare_models(tables["accuracy"], trial.records).reset_index(drop=True)
    return Study(**tables, comparisons=comparisons)
