"""Converts a bounded trait's adjusted plots from the transformed scale to its own."""

from dataclasses import replace

from gxeflow.field.tables import TraitPlots
from gxeflow.trial import Array
from gxeflow.trial.scales import Scale, compute_sd_ratios


def restore_trait_plots(transformed: TraitPlots, records: Array, scale: Scale) -> TraitPlots:
    """Return `transformed` on the scale of the (N,) `records` that it was fitted to.

    Errors and variances are converted by each environment's ratio of SDs on the two scales.
    """
    ratios = compute_sd_ratios(records, transformed.cleaned, list(transformed.rows.values()))
    adjustments = {}
    for code, adjustment in transformed.adjustments.items():
        rows = transformed.rows[code]
        ratio = float(ratios[rows[0]])
        adjustments[code] = replace(
            adjustment,
            adjusted=scale.restore_adjusted_values(adjustment.adjusted, records[rows]),
            residuals=ratio * adjustment.residuals,
            errors=ratio * adjustment.errors,
            variances={
                field: {term: ratio**2 * variance for term, variance in variances.items()}
                for field, variances in adjustment.variances.items()
            },
        )
    ranking_values = transformed.ranking_values
    if ranking_values is not None:
        ranking_values = scale.restore_adjusted_values(ranking_values, records)
    return TraitPlots(transformed.raw, records, transformed.rows, adjustments, ranking_values)
