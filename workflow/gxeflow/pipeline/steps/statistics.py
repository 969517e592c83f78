"""Writes the ANOVA tables and the paired comparisons."""

from pathlib import Path

from gxeflow.config.names import LIST_MODEL
from gxeflow.evaluation.anova import compute_two_way_anova
from gxeflow.evaluation.comparisons import compare_models
from gxeflow.evaluation.contrasts import build_contrast_table
from gxeflow.pipeline.job_types.accuracy import StatisticsSettings
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import build_provenance
from gxeflow.storage.result_tables import read_table, write_tables


def run(settings: StatisticsSettings, output: Path) -> None:
    paths = [output.parents[1] / f"{name}.csv" for name in ("summary", "accuracy", "records")]
    summary, accuracy, records = map(read_table, paths)
    # The papers' tests cover the configured models, without the row that the list adds.
    study_summary, study_accuracy = (t[t["model"] != LIST_MODEL] for t in (summary, accuracy))
    tables = {
        "anova": compute_two_way_anova(study_summary),
        "anova_blocked": compute_two_way_anova(study_summary, blocked=True),
        "comparisons": compare_models(accuracy, records),
        "contrasts": build_contrast_table(study_accuracy, settings.models),
    }
    write_tables(
        tables, output, build_provenance(settings, {path.name: hash_file(path) for path in paths})
    )
