"""Ranks every line by an index of several traits."""

from pathlib import Path

import pandas as pd

from gxeflow.pipeline.job_types.lists import IndexSettings
from gxeflow.pipeline.steps.list_files import open_models, read_list, write_list
from gxeflow.selection.index import build_index_list
from gxeflow.selection.select_lines import plan_crosses
from gxeflow.storage.digest import hash_file
from gxeflow.storage.files import build_provenance
from gxeflow.storage.result_tables import write_table


def run(settings: IndexSettings, output: Path) -> None:
    paths = {trait: Path(path) for trait, path in settings.traits.items()}
    trait_lists = {trait: read_list(path) for trait, path in paths.items()}
    models, candidates = open_models(
        {t: path.with_name("model.npz") for t, path in paths.items()}, settings
    )
    index_list = build_index_list(trait_lists, models, settings.ranking, candidates)
    metadata = build_provenance(settings, {str(path): hash_file(path) for path in paths.values()})
    write_table(output.with_name("response.csv"), pd.DataFrame(index_list.response))
    crosses = plan_crosses(
        models, index_list.table, settings.ranking, settings.crosses, candidates, with_frontier=True
    )
    write_list(output, settings.files, metadata, index_list, crosses)
