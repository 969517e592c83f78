"""Ranks every line for one trait, and saves the model with the list's settings."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from gxeflow.kernels.panel import Panel
from gxeflow.pipeline.job_types.lists import RankSettings
from gxeflow.pipeline.steps.list_files import write_list
from gxeflow.selection import gain
from gxeflow.selection.candidate_file import load_candidates
from gxeflow.selection.limits import LimitedTraits, make_study_values
from gxeflow.selection.loci_table import tabulate_loci
from gxeflow.selection.model_file import read_model, write_model
from gxeflow.selection.ranking import store_list_settings
from gxeflow.selection.select_lines import plan_crosses, rank_parents, rank_trait
from gxeflow.selection.trait_table import tabulate_trait_correlations
from gxeflow.storage.files import build_provenance, read_arrays, read_json
from gxeflow.storage.result_tables import write_table

CORRELATION_COLUMNS = ["environment", "other_environment", "covariance", "correlation"]


def run(
    settings: RankSettings,
    trained: Path,
    relationship: Path,
    output: Path,
    candidates: Path | None = None,
    validation: Path | None = None,
    culled: Path | None = None,
) -> None:
    model, training_provenance, new_lines = (
        read_model(trained),
        read_arrays(trained)[1]["provenance"],
        None,
    )
    panel = Panel.from_trial(model.genotypes, read_arrays(relationship)[0])
    model, inputs = model.replace_panel(panel), training_provenance["inputs"]
    if candidates and candidates.is_file():
        new_lines, hashes = load_candidates(candidates)
        inputs = inputs | hashes
    if validation and validation.is_file():
        stored = read_json(validation)
        model = replace(model, **{name: stored[name] for name in ("accuracy", "accuracy_by_year")})
    stored_tables = read_json(culled) if culled and culled.is_file() else {}
    limited_traits = LimitedTraits(
        *(pd.DataFrame(**stored_tables.get(name, {})) for name in LimitedTraits._fields)
    )
    list_settings = settings.ranking
    trait_list = rank_trait(model, list_settings, new_lines, limited_traits)
    ranking, study_values = trait_list.table, make_study_values(limited_traits, model, new_lines)
    model = replace(model, study_values=study_values, index_traits=settings.index_traits)
    write_model(
        output.with_name("model.npz"),
        store_list_settings(model, list_settings, ranking),
        training_provenance,
    )
    correlation_rows = model.fitted.tabulate_correlations(model.genotypes.environments)
    write_table(
        output.with_name("genetic_correlations.csv"),
        pd.DataFrame(correlation_rows, columns=CORRELATION_COLUMNS),
    )
    cohorts = trait_list.gain.cohorts if trait_list.gain else pd.DataFrame(columns=gain.COLUMNS)
    write_table(output.with_name("genetic_gain.csv"), cohorts)
    write_table(output.with_name("loci.csv"), tabulate_loci(model))
    write_table(output.with_name("trait_correlations.csv"), tabulate_trait_correlations(model))
    combining_ability = rank_parents(model, ranking, list_settings, new_lines)
    other_models = {
        trait: read_model(Path(path)).replace_panel(panel)
        for trait, path in settings.other_models.items()
    }
    crosses = plan_crosses(
        {model.trait: model, **other_models},
        ranking,
        list_settings,
        settings.crosses,
        new_lines,
        with_frontier=True,
    )
    metadata: dict[str, object] = {
        "spread": model.spread,
        "accuracy": model.accuracy,
        "fit": model.fitted.details,
    }
    metadata |= {"accuracy_by_year": model.accuracy_by_year} | build_provenance(settings, inputs)
    write_list(output, settings.files, metadata, trait_list, crosses, combining_ability)
