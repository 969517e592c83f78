"""Predicts the traits that have culling limits, once for all of a data set's lists."""

from pathlib import Path

from gxeflow.pipeline.job_types.lists import MultiTraitSettings
from gxeflow.pipeline.steps.list_files import open_models
from gxeflow.selection.limits import predict_limited_traits
from gxeflow.storage.files import build_provenance, write_json


def run(settings: MultiTraitSettings, output: Path) -> None:
    model_paths = {trait: Path(path) for trait, path in settings.traits.items()}
    models, candidates = open_models(model_paths, settings)
    limited_traits = predict_limited_traits(models, settings.ranking, candidates)
    tables = {name: table.to_dict("split") for name, table in limited_traits._asdict().items()}
    write_json(output, build_provenance(settings, {}) | tables)
