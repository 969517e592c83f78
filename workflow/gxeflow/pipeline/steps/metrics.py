"""Gathers the fits that the config asks for, and no others, into the result tables."""

from collections.abc import Iterator
from pathlib import Path

from gxeflow.config.names import ALL_RECORDS
from gxeflow.evaluation.fit_record import FitRecord
from gxeflow.evaluation.metrics import FIT_COLUMNS
from gxeflow.evaluation.tables import (
    build_diagnostic_tables,
    build_study_tables,
    list_unsupported_fits,
)
from gxeflow.pipeline.job_types.study import StudySettings
from gxeflow.pipeline.plan import Plan
from gxeflow.storage.files import build_provenance, read_json
from gxeflow.storage.layout import Key
from gxeflow.storage.result_tables import write_table, write_tables
from gxeflow.storage.trial_file import read_trial


def run(settings: StudySettings, output: Path) -> None:
    plan = Plan(settings.config)
    fits: list[FitRecord] = []
    inputs: dict[str, str] = {}
    for path in sorted(plan.get_path("fit", key) for key in plan.list_study_fits()):
        job = read_json(Path(path))
        fits += job["fits"]
        inputs |= job["inputs"]
    trials = {
        name: read_trial(Path(plan.get_path("trial", Key(name))))[0] for name in plan.datasets
    }
    records = {
        (name, trait): int(values.observed.sum())
        for name, trial in trials.items()
        for trait, values in trial.traits.items()
    }
    fits += [*_read_list_fits(plan), *list_unsupported_fits(records, plan.config)]
    for name, table in build_diagnostic_tables(fits).items():
        write_table(Path(plan.output, "diagnostics", f"{name}.csv"), table)
    write_tables(
        build_study_tables(fits, records, _list_lower_is_better(plan)),
        output,
        build_provenance(settings, inputs),
    )


def _list_lower_is_better(plan: Plan) -> list[tuple[str, str]]:
    return [
        (name, trait)
        for name, ranking in plan.rankings.items()
        for trait in ranking.list.lower_is_better
    ]


def _read_list_fits(plan: Plan) -> Iterator[FitRecord]:
    """A list's fit on all records, where the study would otherwise make it again."""
    for key in plan.list_trait_keys():
        label = plan.find_matching_model(key.dataset)
        if label and plan.models[label].all_records:
            structure = plan.rankings[key.dataset].structure
            names = key.dataset, key.trait, ALL_RECORDS, "", label, structure
            record = read_json(Path(plan.get_path("trained", key)).with_suffix(".json"))
            yield FitRecord(
                names=dict(zip(FIT_COLUMNS, names, strict=True)),
                details=record["fit"]["details"],
                tables=record["fit"]["tables"],
            )
