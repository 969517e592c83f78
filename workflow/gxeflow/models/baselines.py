"""Two baseline predictors without markers, against which to measure the gain from markers."""

from dataclasses import dataclass

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Estimates, ModelDefinition, Task
from gxeflow.models.posterior import Posterior, Prediction
from gxeflow.storage.codec import Codec
from gxeflow.trial import Array, Mask, Records


@dataclass(frozen=True)
class BaselineSettings:
    use_lines: bool


@dataclass(frozen=True, eq=False)
class BaselineState:
    means: Array  # (m,), of the environments
    weights: Array  # (m, n), of the records; all zero without `use_lines`
    weighted_deviations: Array  # (m, n), of the records from `means`


def fit(records: Records, panel: Panel, task: Task[BaselineSettings]) -> Estimates[BaselineState]:
    standardised, means, scale = records.standardise_values()
    weights = records.weights * task.settings.use_lines
    weighted_deviations = weights * np.nan_to_num(standardised.values) * scale
    return Estimates(BaselineState(means, weights, weighted_deviations))


class BaselinePosterior(Posterior):
    def __init__(self, state: BaselineState, panel: Panel) -> None:
        self.state, self.means = state, state.means

    def predict_values(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        """Predict the environment's mean plus the line's mean deviation in the other ones."""
        values = self.means[:, None] + np.zeros(prediction_mask.shape)
        if lines.rows is not None:
            other_environments = 1 - np.eye(len(values))
            deviation_sums = other_environments @ self.state.weighted_deviations[:, lines.rows]
            weight_sums = other_environments @ self.state.weights[:, lines.rows]
            values += deviation_sums / np.maximum(weight_sums, 1e-300)
        return Prediction(values, values, np.full(values.shape, np.nan))


MODEL = ModelDefinition(
    settings_type=BaselineSettings,
    fit=fit,
    state_codec=Codec(
        BaselineState, means="means", weights="weights", weighted_deviations="deviations"
    ),
    build_posterior=BaselinePosterior,
    needs_genotypes=False,
)
