"""Builds a `Trial` from a data set's config keys, adjusting the plots if there is a design."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.answers import apply_answer, get_user_keys
from gxeflow.data.assemble import assemble_trial
from gxeflow.data.file_cache import FileCache
from gxeflow.data.inputs import Inputs, read_inputs
from gxeflow.data.phenotypes.join import tabulate_plots
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.qc.missing_codes import flag_empty_environments
from gxeflow.data.qc.records import clean_records, drop_constant_environments
from gxeflow.data.qc.trait_keys import check_trait_keys, check_unit_environments
from gxeflow.data.tables.numbers import is_missing
from gxeflow.errors import GxeflowError
from gxeflow.field.all_lines import attach_all_lines, extend_inputs
from gxeflow.field.fields import Fields
from gxeflow.field.kinship import MAX_COMPONENT_COUNT, compute_principal_components
from gxeflow.field.plot_counts import count_plots
from gxeflow.field.scales import restore_trait_plots
from gxeflow.field.secondary import add_secondary_traits
from gxeflow.field.sowing_order import find_unrandomised_environments
from gxeflow.field.tables import TraitPlots, build_quality_tables
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import QuestionError, get_first_answer
from gxeflow.progress import Progress
from gxeflow.trial import Trial

type TrialBuilder = Callable[[Inputs], Trial]
type TableBuilder = Callable[[Trial], dict[str, pd.DataFrame]]

TERM_DESCRIPTIONS = {
    "field": "fields",
    "replicate": "replicates",
    "block": "blocks",
    "trend": "rows, columns and trends",
}


def prepare_trial(dataset: DatasetConfig) -> Trial:
    """Build the trial of `dataset`.

    Its files must be on disk. Raises one `QuestionError` with all the questions about them.
    """
    trial, questions = explore_dataset(dataset, build_trial, FileCache())
    if questions or isinstance(trial, GxeflowError):
        epilogue = f"\n\nAfter that, this remains: {trial}" * (type(trial) is GxeflowError)
        raise QuestionError(questions, get_user_keys(dataset), epilogue)
    return trial


def explore_dataset[Result](
    dataset: DatasetConfig, read: Callable[[DatasetConfig, FileCache], Result], cache: FileCache
) -> tuple[Result | GxeflowError, list[Finding]]:
    """Call `read`, continuing after each question with its first answer.

    Returns the result under those answers, or the error that they cause; and the questions.
    """
    questions: list[Finding] = []
    while True:
        try:
            return read(dataset, cache), questions
        except GxeflowError as error:
            new_questions = error.questions if isinstance(error, QuestionError) else ()
            if not new_questions or any(question in questions for question in new_questions):
                if not questions:
                    raise
                return error, questions
            questions += new_questions
            for question in new_questions:
                dataset = apply_answer(dataset, get_first_answer(question))
            cache.is_enabled = True


def build_trial(dataset: DatasetConfig, cache: FileCache, adjust_fields: bool = True) -> Trial:
    """Build the trial of `dataset`, or raise the first questions about it.

    Without `adjust_fields` its records are plain means, which suffice to describe it.
    """
    inputs = read_inputs(dataset, cache)
    check_trait_keys(dataset, [*inputs.plots.values, *(inputs.secondary or inputs.plots).values])
    check_unit_environments(dataset, inputs.plots)
    with Progress():
        build, build_tables = (
            _adjust_plots(inputs, adjust_fields)
            if inputs.plots.design
            else (_build_from_means, build_quality_tables)
        )
        trial = _add_ungenotyped_lines(add_secondary_traits(build(inputs), inputs), inputs, build)
    return replace(trial, tabulate=partial(_build_all_tables, build_tables, inputs.plots, trial))


def _build_all_tables(
    build_tables: TableBuilder, raw_plots: Plots, trial: Trial
) -> dict[str, pd.DataFrame]:
    return build_tables(trial) | {"plot_counts": count_plots(raw_plots, trial)}


def _add_ungenotyped_lines(trial: Trial, inputs: Inputs, build: TrialBuilder) -> Trial:
    if (all_inputs := extend_inputs(inputs)) is None:
        return trial
    try:
        return attach_all_lines(trial, add_secondary_traits(build(all_inputs), all_inputs))
    except GxeflowError as error:
        if not trial.parents:
            raise
        # Among hybrids, the other lines are only checks, whose records are optional.
        finding = make_finding("checks_have_faulty_records", message=str(error))
        return replace(trial, findings=(*trial.findings, finding))


def _build_from_means(inputs: Inputs) -> Trial:
    raw_plots, dataset = inputs.plots, inputs.dataset
    trial = assemble_trial(inputs, clean_records(inputs.select_retained_plots(raw_plots), dataset))
    # Cleaning saw no environment whose rows are all unrecorded.
    unreported = [
        finding
        for name in raw_plots.values
        for finding in flag_empty_environments(raw_plots, name, dataset)
        if finding not in trial.findings
    ]
    return replace(trial, findings=(*trial.findings, *unreported))


def _adjust_plots(inputs: Inputs, adjust_fields: bool) -> tuple[TrialBuilder, TableBuilder]:
    """Adjust the plots of all lines. Return builders of a trial of some lines, and its tables."""
    raw_plots, fields = inputs.plots, Fields(inputs.plots)
    cleaned = clean_records(raw_plots, inputs.dataset, fields.estimate_trend)
    components, traits = _compute_line_components(inputs), {}
    adjustment_findings: list[Finding] = []
    transformed: dict[str, TraitPlots] = {}
    # A record with a standard error is already an adjusted mean.
    for name in (name for name in cleaned.values if adjust_fields and name not in cleaned.errors):
        scale, records = cleaned.scales.get(name), cleaned.values[name]
        values = scale.transform_values(records) if scale else records
        trait = TraitPlots(
            raw_plots.values[name],
            values,
            fields.group_recorded_rows(values),
            fields.fit_adjustments(name, values),
        )
        traits[name] = trait = fields.adjust_for_ranking(trait, components, inputs.has_genotypes)
        if scale:
            transformed[name], traits[name] = trait, restore_trait_plots(trait, records, scale)
        adjustment_findings += _list_adjustment_findings(fields, trait)
    if traits and components is None:
        adjustment_findings += _flag_unrandomised_fields(fields, traits)
    errors = cleaned.errors | {
        name: trait.collect_column("errors") for name, trait in traits.items()
    }
    adjusted_values = cleaned.values | {
        name: trait.collect_column("adjusted") for name, trait in traits.items()
    }
    findings = [
        *cleaned.findings,
        *{repr(finding): finding for finding in adjustment_findings}.values(),
    ]
    adjusted = replace(
        cleaned,
        values=adjusted_values,
        errors=errors,
        findings=findings,
        transformed={name: trait.collect_column("adjusted") for name, trait in transformed.items()},
    )
    ranking_values, transformed_values = (
        {name: t.ranking_values for name, t in group.items() if t.ranking_values is not None}
        for group in (traits, transformed)
    )
    ranking_plots = replace(adjusted, values=ranking_values, transformed=transformed_values)
    return (
        partial(_assemble_adjusted_plots, adjusted=adjusted, ranking_plots=ranking_plots),
        partial(build_quality_tables, labels=fields.labels, layout=fields.layout, traits=traits),
    )


def _assemble_adjusted_plots(inputs: Inputs, adjusted: Plots, ranking_plots: Plots) -> Trial:
    """Build the trial of `inputs.lines`. `ranking_plots` become `Trial.with_kinship`."""
    used = drop_constant_environments(inputs.select_retained_plots(adjusted), inputs.dataset)
    trial = assemble_trial(inputs, used)
    if not (names := [name for name in ranking_plots.values if name in used.values]):
        return trial
    ranking_plots = inputs.select_retained_plots(
        replace(ranking_plots, values=adjusted.values | ranking_plots.values)
    )
    retained_values = {
        name: np.where(np.isnan(values), np.nan, ranking_plots.values[name])
        for name, values in used.values.items()
    }
    ranking_plots = replace(used, values=retained_values, transformed=ranking_plots.transformed)
    traits = tabulate_plots(ranking_plots, inputs.lines)[1]
    return replace(trial, with_kinship={name: traits[name] for name in names})


def _compute_line_components(inputs: Inputs) -> pd.DataFrame | None:
    """Return (lines, r) kinship components; without genotypes, family indicators or None."""
    plots = inputs.plots
    if inputs.has_genotypes:
        return pd.DataFrame(
            compute_principal_components(inputs.markers, inputs.kinship), inputs.lines
        )
    if "family" not in plots.design:
        return None
    families = pd.Series(plots.design["family"].by_row[plots.rows], plots.lines.by_row)
    families = families[~families.map(is_missing)].groupby(level=0).min()
    largest_families = (
        families.value_counts().sort_index().nlargest(MAX_COMPONENT_COUNT).loc[lambda n: n > 1]
    )
    indicators = pd.get_dummies(families, dtype=float)[largest_families.index]
    return indicators if len(largest_families) > 1 else None


def _list_adjustment_findings(fields: Fields, trait: TraitPlots) -> Iterator[Finding]:
    environments, field_names = (
        fields.labels[name].cat.categories for name in ("environment", "field")
    )
    terms = {
        term
        for adjustment in trait.adjustments.values()
        for variances in adjustment.variances.values()
        for term in variances
    }
    descriptions = [
        TERM_DESCRIPTIONS[term]
        for term in TERM_DESCRIPTIONS
        if term in terms or (term == "field" and len(field_names) > 1)
    ]
    for code, adjustment in trait.adjustments.items():
        name = environments[code]
        if descriptions and adjustment.variances:
            yield make_finding("plots_adjusted", name=name, terms=", ".join(descriptions))
        if adjustment.is_unconnected:
            yield make_finding("fields_are_unconnected", name=name)
        if adjustment.sample_row_count:
            yield make_finding(
                "plot_samples_averaged", name=name, row_count=adjustment.sample_row_count
            )
        for field, (plot_count, has_coordinates) in adjustment.unlocated_plots.items():
            field_label = ", field ".join(filter(None, [name, field_names[field]]))
            consequence = "they have no trend" if has_coordinates else "no trend was fitted"
            yield make_finding(
                "field_layout_is_broken",
                name=field_label,
                environment=name,
                plot_count=plot_count,
                consequence=consequence,
            )


def _flag_unrandomised_fields(fields: Fields, traits: dict[str, TraitPlots]) -> Iterator[Finding]:
    """Flag unrandomised fields, unless some trait has `ranking_values`.

    Without a kinship or other environments, family effects are confounded with the trend.
    """
    if all(trait.ranking_values is None for trait in traits.values()):
        for code in find_unrandomised_environments(fields.layout):
            name = fields.labels["environment"].cat.categories[code]
            yield make_finding("field_is_unrandomised", name=name)
