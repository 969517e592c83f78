"""Cleaning steps for a bounded trait: its scale, and the records that lie off it."""

import numpy as np

from gxeflow.data.qc.outliers import classify_outliers
from gxeflow.data.qc.scale_inference import MAX_STRAY_FRACTION
from gxeflow.data.qc.trait_records import TraitRecords
from gxeflow.data.qc.value_cleaning import ask_if_missing, set_aside_errors
from gxeflow.findings.questions import Answer
from gxeflow.trial import Mask
from gxeflow.trial.scales import Scale

# A mean that was adjusted elsewhere may pass a bound by this fraction of the records' range.
MAX_OVERSHOOT = 0.2
# With more distinct values or more records off the scale, the scale is wrong, not the records.
MAX_CODE_COUNT, MAX_CODE_FRACTION = 5, 0.25


def ask_about_scale(trait: TraitRecords) -> None:
    """Ask about a scale that many records contradict, and continue with a linear trait."""
    if (scale := trait.scale) is None:
        return
    records = trait.values[np.isfinite(trait.values)]
    strays = trait.values[_find_stray_records(trait, scale)]
    levels = [int(x) if x.is_integer() else x for x in np.unique(records).tolist()]
    if scale.kind == "binary" and len(levels) == 2 and len(strays) > 1:
        answer: Answer = {"scales": {trait.name: {"min": levels[0], "max": levels[1]}}}
        trait.add_question("binary_has_other_codes", [answer], low=levels[0], high=levels[1])
        trait.scale = None
    elif len(strays) > _get_max_stray_count(trait) and (
        len(np.unique(strays)) > MAX_CODE_COUNT or len(strays) > MAX_CODE_FRACTION * len(records)
    ):
        trait.add_question(
            "scale_excludes_records",
            [{"scales": {trait.name: "linear"}}],
            record_count=len(strays),
            scale=scale.label,
            low=levels[0],
            high=levels[-1],
        )
        trait.scale = None


def clean_bounded_values(trait: TraitRecords, scale: Scale) -> None:
    """Set aside the records beyond the bounds, and flag the outliers on the transformed scale.

    A record within two bounds is never an error: a resistant or a susceptible line may be alone.
    """
    is_stray = _find_stray_records(trait, scale)
    if is_stray.sum() > _get_max_stray_count(trait):
        ask_if_missing(
            trait,
            "records_off_scale",
            np.unique(trait.raw_values[is_stray]).tolist(),
            {"scales": {trait.name: "linear"}},
            record_count=int(is_stray.sum()),
            scale=scale.label,
            example=float(trait.values[is_stray][0]),
        )
        is_stray[:] = False
    transformed = scale.transform_values(trait.values)
    outliers = classify_outliers(transformed, trait.plots.lines.codes, trait.groups, None)
    is_outlying = outliers.is_gross_error | outliers.is_extreme
    is_excessive = outliers.is_gross_error & (transformed > outliers.medians)
    is_error = is_stray | (is_excessive & (scale.kind == "count"))
    set_aside_errors(trait, is_error, is_outlying, scale.restore_values(outliers.medians))
    trait.values = np.clip(trait.values, scale.minimum, scale.maximum)


def _get_max_stray_count(trait: TraitRecords) -> float:
    """Up to this many records off the scale are set aside without a question."""
    return max(MAX_STRAY_FRACTION * int(np.isfinite(trait.values).sum()), 1)


def _find_stray_records(trait: TraitRecords, scale: Scale) -> Mask:
    values = trait.values
    excess = np.abs(values - np.clip(values, scale.minimum, scale.maximum))
    extent = max(min(scale.maximum, np.nanmax(values)) - scale.minimum, 0)
    return np.asarray((excess > MAX_OVERSHOOT * extent * (values % 1 != 0)) & ~trait.is_real)
