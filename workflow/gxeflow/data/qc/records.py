"""Cleans each trait's plots, in this order:

1. `units` from the config are applied, and environments that only summarise others are dropped.
2. Suspected missing codes, dates, and an environment in two units are asked about.
3. The scale is found, and gross errors are removed. In a field, a linear trait's are tested
   against its spatial trend.
4. Constant environments are dropped, and so are a linear trait's failed ones. A bounded trait's
   constant environment loses its records, but its value stays in a finding.
5. A linear trait's environment in other units is asked about, and so are such standard errors.

After a question, cleaning assumes its first answer and continues, so that one `QuestionError` has
the questions of all traits.

Noisy environments are retained; `gxeflow.models.noise` weights them in each fit.
"""

from collections.abc import Callable
from dataclasses import replace

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.qc.environment_cleaning import (
    drop_failed_environments,
    drop_invariant_environments,
    drop_summary_environments,
)
from gxeflow.data.qc.missing_codes import flag_empty_environments
from gxeflow.data.qc.scale_cleaning import ask_about_scale, clean_bounded_values
from gxeflow.data.qc.trait_records import TraitRecords
from gxeflow.data.qc.unit_cleaning import (
    ask_about_mixed_units,
    ask_about_standard_errors,
    ask_about_units,
    convert_units,
)
from gxeflow.data.qc.value_cleaning import Trend, ask_about_missing_codes, remove_gross_errors
from gxeflow.errors import GxeflowError
from gxeflow.findings import make_finding
from gxeflow.findings.questions import QuestionError
from gxeflow.trial import Array

MAX_UNASKED_FRACTION = 0.02  # of the traits


def clean_records(plots: Plots, dataset: DatasetConfig, trend: Trend | None = None) -> Plots:
    """Clean every trait. Each removed record becomes NaN and is reported in a finding."""
    return _clean_each_trait(plots, dataset, lambda trait: _clean_trait(trait, trend))


def clean_secondary(plots: Plots, dataset: DatasetConfig, trend: Trend | None) -> Plots:
    """Clean secondary traits. Units are not compared, since each environment has its own scale."""
    traits = [TraitRecords(plots, name, dataset) for name in plots.values]
    for trait in traits:
        _clean_values(trait, trend)
    _raise_questions(traits)
    constant_findings = [
        make_finding("trait_is_constant", name=t.name) for t in traits if not t.groups
    ]
    # These findings apply to every ranked trait. Dropped environments are not reported, because the
    # trial retains them.
    findings = [
        f._replace(trait="")
        for t in traits
        for f in t.findings
        if f.code in ("gross_error", "record_outside_scale", "outlying_record")
    ]
    values = {trait.name: trait.values for trait in traits if trait.groups}
    return replace(
        plots,
        values=values or plots.values,
        findings=[*plots.findings, *findings, *constant_findings],
    )


def drop_constant_environments(plots: Plots, dataset: DatasetConfig) -> Plots:
    """Drop the environments that became constant when lines were removed from cleaned `plots`."""
    return _clean_each_trait(plots, dataset, drop_invariant_environments)


def _raise_questions(traits: list[TraitRecords]) -> None:
    if questions := [question for trait in traits for question in trait.questions]:
        raise QuestionError(questions)


def _clean_each_trait(
    plots: Plots, dataset: DatasetConfig, clean: Callable[[TraitRecords], None]
) -> Plots:
    values: dict[str, Array] = {}
    errors: dict[str, Array] = {}
    findings = list(plots.findings)
    # The traits append their assumed answers to this copy of the list.
    dataset = replace(dataset, ignore_standard_errors=list(dataset.ignore_standard_errors))
    traits = [TraitRecords(plots, name, dataset) for name in plots.values]
    for trait in traits:
        clean(trait)
    # Without `traits`, drop a few questionable traits of a large export instead of raising.
    questioned_count = sum(bool(trait.questions) for trait in traits)
    if dataset.traits or questioned_count > MAX_UNASKED_FRACTION * len(traits):
        _raise_questions(traits)
    for name, trait in zip(plots.values, traits, strict=True):
        if trait.questions:
            findings.append(make_finding("trait_has_question", name=name))
        elif trait.groups:
            values[name], findings = trait.values, findings + trait.findings
            errors |= {} if trait.errors is None else {name: trait.errors}
        elif not dataset.traits and (values or name != list(plots.values)[-1]):
            findings.append(make_finding("trait_is_constant", name=name))
        else:
            raise GxeflowError(
                f"{plots.source}: the trait {name!r} is constant or empty among the genotyped "
                "lines of every environment, so there is nothing to predict. Check it and the "
                "environment's column, or leave it out of `traits`."
            )
    scales = {trait.name: trait.scale for trait in traits if trait.scale and trait.name in values}
    return replace(plots, values=values, errors=errors, findings=findings, scales=scales)


def _clean_trait(trait: TraitRecords, trend: Trend | None) -> None:
    if trait.name in trait.dataset.ignore_standard_errors:
        trait.errors = None
    trait.findings += flag_empty_environments(trait.plots, trait.name, trait.dataset)
    convert_units(trait)
    drop_summary_environments(trait)
    _clean_values(trait, trend)
    if trait.scale is None:  # a disease may be absent, or a hundred times as severe
        drop_failed_environments(trait)
        ask_about_units(trait)
    elif not trait.scale.is_declared:
        trait.add_finding("scale_inferred", name=trait.name, scale=trait.scale.label)
    ask_about_standard_errors(trait)


def _clean_values(trait: TraitRecords, trend: Trend | None) -> None:
    ask_about_missing_codes(trait)
    trait.scale = trait.find_scale()
    ask_about_scale(trait)
    scale = trait.scale
    # Records in two units also crowd against zero, but none is exactly at it.
    if scale is None or not (scale.is_declared or (trait.values == scale.minimum).any()):
        ask_about_mixed_units(trait)
    if scale is None:
        remove_gross_errors(trait, trend)
    else:
        clean_bounded_values(trait, scale)
    drop_invariant_environments(trait)
