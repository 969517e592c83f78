"""Culling limits: which lines lie outside them, and for which trait."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gxeflow.config.ranking import Limits, ListConfig
from gxeflow.config.registry import get_registered_models
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding, make_finding
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.appraisal import appraise_lines
from gxeflow.selection.entries import list_entries
from gxeflow.selection.limit_findings import UNCHECKED_PREFIX
from gxeflow.selection.pressure import PRESSURE_COLUMN
from gxeflow.selection.saved_model import SavedModel, StudyValues
from gxeflow.trial.calls import decode_calls

# Below this reliability, the prediction for a line without records is little more than the mean.
MIN_RELIABILITY = 0.1


class LimitedTraits(NamedTuple):
    """Two tables of lines × limited traits."""

    values: pd.DataFrame
    is_unchecked: pd.DataFrame  # true where the line has no information on the trait


def predict_limited_traits(
    models: Mapping[str, SavedModel],
    settings: ListConfig,
    candidates: Candidates | None,
    with_trial: bool = True,
) -> LimitedTraits:
    """Predict the traits of `settings.limits`. With `with_trial`, raise if they cull every line.

    A trait that is not in `models` has the values that the first model's study stored, and NaN
    for lines that were not in that study.
    """
    values, is_unchecked, first_model = {}, {}, next(iter(models.values()))
    appraises_trial = with_trial or bool(first_model.genotypes.parents)
    for trait in settings.limits:
        if trait in models:
            table = appraise_lines(
                models[trait], replace(settings, targets={}), candidates, appraises_trial
            )[1].set_index("line")
            values[trait] = table[_get_limited_column(settings.limits, trait, table)]
            has_inputs = bool(get_registered_models()[models[trait].model]["inputs"])
            uses_relatives = has_inputs and not models[trait].panel.unrelated
            is_unchecked[trait] = find_uninformed_lines(table, uses_relatives)
        else:
            _require_stored_pressure(first_model, settings.limits, trait)
            values[trait], is_unchecked[trait] = _look_up_study_values(
                first_model, trait, candidates
            )
    # A line that one trait's table lacks is NaN there, and so unchecked.
    traits = LimitedTraits(pd.DataFrame(values), pd.DataFrame(is_unchecked).ne(False))
    if with_trial:
        _require_lines_within_limits(traits, settings, first_model)
    return traits


def _has_high_pressure(limits: Limits, trait: str) -> bool:
    return limits.get(trait, {}).get("pressure") == "high"


def _get_limited_column(limits: Limits, trait: str, appraisal: pd.DataFrame) -> str:
    if not _has_high_pressure(limits, trait):
        return "genomic"
    if PRESSURE_COLUMN not in appraisal:
        raise GxeflowError(
            f"'ranking.limits.{trait}' has `pressure: high`, but {trait!r} was not fitted as a "
            "bounded trait. Fit it with the structure `auto`, or give its scale, such as "
            f"`scales: {{{trait}: percent}}`."
        )
    return PRESSURE_COLUMN


def _require_stored_pressure(model: SavedModel, limits: Limits, trait: str) -> None:
    """Raise unless `model` stores the values of `trait` for the pressure that `limits` name."""
    saved_limits = model.ranking.limits if model.ranking else {}
    if _has_high_pressure(limits, trait) != _has_high_pressure(saved_limits, trait):
        raise GxeflowError(
            f"the model of {model.trait!r} has the values of {trait!r} only for the `pressure` of "
            "its study's limit. Use the study's selection.npz."
        )


def find_uninformed_lines(appraisal: pd.DataFrame, uses_relatives: bool | pd.Series) -> pd.Series:
    """True for lines whose prediction is little more than the prior mean.

    If a model `uses_relatives` but has no reliabilities, every predicted line counts as informed.
    """
    reliability = appraisal["reliability"].fillna(1.0 * uses_relatives)
    is_prior_mean = (appraisal["records"] == 0) & (reliability < MIN_RELIABILITY)
    return is_prior_mean | appraisal["genomic"].isna()


def apply_limits(traits: LimitedTraits, limits: Limits) -> pd.DataFrame | None:
    """By line, the list's columns `culled` and `unchecked_TRAIT`; None without limits."""
    if not limits:
        return None
    reasons = pd.Series("", traits.values.index, dtype=object)
    for trait, bounds in limits.items():
        tests = (bounds.get("min"), "under", np.less), (bounds.get("max"), "over", np.greater)
        for bound, word, is_outside in tests:
            if bound is not None:
                reason = f"; {trait} {word} {bound:g}"
                reason += " under high pressure" * _has_high_pressure(limits, trait)
                reasons += np.where(is_outside(traits.values[trait], bound), reason, "")
    flags = {UNCHECKED_PREFIX + trait: traits.is_unchecked[trait] for trait in sorted(limits)}
    return pd.DataFrame({"culled": reasons.str[2:], **flags})


def _require_lines_within_limits(
    traits: LimitedTraits, settings: ListConfig, model: SavedModel
) -> None:
    """Raise if the limits cull every entry and candidate, checks aside."""
    other_lines = set(model.genotypes.lines) - set(list_entries(model.genotypes, settings))
    traits = LimitedTraits(*(table[~table.index.isin(other_lines)] for table in traits))
    flags, values = apply_limits(traits, settings.limits), traits.values
    if flags is not None and (flags["culled"] != "")[~flags.index.isin(settings.checks)].all():
        ranges = (f"{t} runs from {v.min():.4g} to {v.max():.4g}" for t, v in values.items())
        raise GxeflowError(
            f"'ranking.limits' cull every line. Of the predicted values, {', and '.join(ranges)}. "
            "Check the limits' units, or widen them."
        )


def make_study_values(
    traits: LimitedTraits, model: SavedModel, candidates: Candidates | None
) -> StudyValues | None:
    """The other limited traits' values, which `model` stores to reproduce its study's culling."""
    values = traits.values.drop(columns=model.trait, errors="ignore")
    if values.empty:
        return None
    digests = _hash_calls(model, candidates).reindex(values.index, fill_value=0)
    names = np.array(values.index, dtype=str), np.array(values.columns, dtype=str)
    is_unchecked = traits.is_unchecked.loc[values.index, values.columns].to_numpy(bool)
    return StudyValues(*names, values.to_numpy(float), digests.to_numpy(np.uint64), is_unchecked)


def describe_omissions(
    models: Mapping[str, SavedModel], settings: ListConfig, values: pd.DataFrame, lines: pd.Series
) -> list[Finding]:
    """Report the limits and index of the first model's study that `models` cannot apply.

    `values` are `LimitedTraits.values`, and `lines` the names in the list.
    """
    model, findings = next(iter(models.values())), []
    limits = {trait: bounds for trait, bounds in settings.limits.items() if trait not in models}
    unchecked = lines[values.reindex(lines)[list(limits)].isna().any(axis=1).to_numpy()]
    if len(unchecked):
        findings.append(
            make_finding(
                "limits_not_applied",
                model.trait,
                limits=limits,
                line_count=len(unchecked),
                first_lines=unchecked[:3].tolist(),
            )
        )
    if model.index_traits and not settings.index:
        findings.append(make_finding("index_not_applied", model.trait, traits=model.index_traits))
    return findings


def _look_up_study_values(
    model: SavedModel, trait: str, candidates: Candidates | None
) -> tuple[pd.Series, pd.Series]:
    """The values of `trait` that `model` stores, and `is_unchecked`, both by line.

    A candidate matches the study's line of the same name only if their calls agree.
    """
    stored = model.study_values
    assert stored is not None
    column = stored.traits.tolist().index(trait)
    values = pd.Series(stored.values[:, column], stored.lines)
    is_unchecked = pd.Series(stored.is_unchecked[:, column], stored.lines)
    if candidates is None or model.genotypes.parents:
        return values, is_unchecked
    rows, has_other_calls = model.match_candidate_names(candidates)
    stored_digests = pd.Series(stored.call_digests, stored.lines)
    is_same = np.where(
        rows >= 0,
        ~has_other_calls,
        stored_digests.reindex(candidates.names, fill_value=0) == _hash_calls(model, candidates),
    )
    values = values.drop(np.array(candidates.names)[~is_same], errors="ignore")
    return values, is_unchecked.loc[values.index]


def _hash_calls(model: SavedModel, candidates: Candidates | None) -> pd.Series:
    """By candidate, 64 bits of a hash of its calls. Hybrids are identified by their names."""
    if candidates is None or model.genotypes.parents:
        return pd.Series(dtype=np.uint64)
    dosages = (
        np.nan_to_num(decode_calls(calls).astype(np.float32), nan=-1) for calls in candidates.calls
    )
    digests = [int.from_bytes(hashlib.sha256(row.tobytes()).digest()[:8]) for row in dosages]
    return pd.Series(digests, candidates.names, dtype=np.uint64)
