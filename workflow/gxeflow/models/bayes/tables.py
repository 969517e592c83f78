"""A sampler's diagnostic tables."""

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.bayes.sampling import PosteriorSamples
from gxeflow.models.bayes.settings import BayesianSettings
from gxeflow.models.bayes.state import BayesianState
from gxeflow.models.interface import DiagnosticTable
from gxeflow.trial.calls import iterate_marker_blocks

MAX_TRACE_POINTS = 500


def tabulate_traces(
    samples: PosteriorSamples, settings: BayesianSettings, mean: float, scale: float
) -> DiagnosticTable:
    """Tabulate evenly spaced draws of the hyperparameters and the first record's genomic value."""
    chain_count, draw_count = samples.traces["prediction"].shape
    indices = np.arange(0, draw_count, -(-draw_count // MAX_TRACE_POINTS))
    columns = {
        "chain": np.repeat(np.arange(chain_count) + 1, len(indices)),
        "iteration": np.tile(settings.burn_in + settings.thin * (indices + 1), chain_count),
    }
    for name, trace in samples.traces.items():
        columns[name] = trace[:, indices].ravel() * (scale**2 if name.startswith("var_") else 1)
    return {**columns, "prediction": mean + scale * columns["prediction"]}


def tabulate_marker_effects(
    samples: PosteriorSamples, state: BayesianState, panel: Panel
) -> DiagnosticTable:
    """Tabulate posterior means per allele copy: main effects, then each environment's."""
    effects, marker_count = state.effects, panel.calls.shape[1]
    if state.kernel_root:
        # With genetic values u = Rγ, and K = RRᵀ = XXᵀ/c, the markers' effects are Xᵀ K⁺ u / c.
        lines = Lines(rows=np.arange(len(panel.calls)))
        weights = (
            effects
            @ state.kernel_root.mapping.T
            / (marker_count * np.diag(panel.relationship).mean())
        )
        blocks = iterate_marker_blocks(panel.calls)
        effects = np.hstack([weights @ panel.standardise_dosages(lines, block) for block in blocks])
    columns: DiagnosticTable = {
        "environment": np.repeat(np.arange(len(effects)) - 1, marker_count),
        "marker": np.tile(np.arange(marker_count), len(effects)),
        "effect": (effects[:, :marker_count] / panel.moments[1]).ravel(),
    }
    if samples.inclusion.any():
        columns["inclusion"] = samples.inclusion[:, :marker_count].ravel()
    return columns
