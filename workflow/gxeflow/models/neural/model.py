"""`mlp`, `ann` and `cnn`: search the grid, then train the best point on all training records."""

import jax
import numpy as np

from gxeflow.config.names import derive_seed
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import CannotFitError, DetailsRow, Estimates, ModelDefinition, Task
from gxeflow.models.neural.batches import Examples
from gxeflow.models.neural.convolution import CONVOLUTION_COUNT
from gxeflow.models.neural.inputs import FeatureBasis, build_basis, compute_features, pad_features
from gxeflow.models.neural.networks import LayerWeights
from gxeflow.models.neural.search import Search
from gxeflow.models.neural.settings import NetworkSettings
from gxeflow.models.neural.state import STATE_CODEC, NetworkState
from gxeflow.models.neural.steps import compile_forward_pass
from gxeflow.models.neural.training import Run, predict_in_batches
from gxeflow.models.posterior import Posterior, Prediction
from gxeflow.progress import Progress
from gxeflow.trial import Array, Mask, Records


def fit(records: Records, panel: Panel, task: Task[NetworkSettings]) -> Estimates[NetworkState]:
    """Search the grid, then train its best point that does not diverge on all `records`."""
    feature_basis = build_basis(task.settings.inputs, panel, task.seed)
    examples, means, scales = _build_examples(records, panel, task.settings, feature_basis)
    observed, diverged_count = records.observed, 0
    with Progress() as progress:
        search = Search(examples, task, progress)
        if not search.splits:
            raise CannotFitError("too few lines for an inner split")
        finite_points = [entry for entry in search.rank_points() if entry[1] < np.inf]
        for point, loss, epoch_count in finite_points:  # noqa: B007
            run = Run(point.dropout, point.rate, observed, derive_seed(task.seed, "final"))
            trainer = search.build_trainer(point, [run])
            for epoch in range(epoch_count):
                trainer.train_epoch()
                progress.update(f"final network: epoch {epoch + 1} of {epoch_count}")
            fitted = trainer.predict_cells([observed])[0]
            if np.isfinite(fitted[observed]).all():
                break
            diverged_count += 1
        else:
            raise CannotFitError("every network diverged; lower `rate`")

    diverged_count += search.count_diverged_points()
    notes = [f"{diverged_count} grid points diverged"] if diverged_count else []
    is_constant = np.nanmax(fitted, axis=1) - np.nanmin(fitted, axis=1) < 1e-6
    if (is_constant & (observed.sum(axis=1) > 1)).any():
        notes.append("constant predictions")
    details: DetailsRow = {
        **{
            "hidden_layers" if name == "layers" else name: value
            for name, value in point.columns.items()
        },
        "epochs": epoch_count,
        "inner_loss": loss,
        "note": "; ".join(notes),
    }
    weights: LayerWeights = {name: np.array(value) for name, value in trainer.weights.items()}
    state = NetworkState(trainer.network, weights, trainer.slots, feature_basis, means, scales)
    return Estimates(state, details, {"search": search.tabulate_scores(point)})


class NetworkPosterior(Posterior):
    """Point predictions, without uncertainty."""

    def __init__(self, state: NetworkState, panel: Panel) -> None:
        self.state, self.panel, self.means = state, panel, state.means

    def predict_values(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        """Predict the (m, k) cells in `prediction_mask`. Other cells and all SDs are NaN."""
        state, network = self.state, self.state.network
        features = compute_features(state.feature_basis, self.panel, lines, bool(network.filters))
        features = pad_features(features, network.feature_count)
        forward, weights = compile_forward_pass(network, False), jax.device_put(state.weights)
        outputs = predict_in_batches(
            lambda rows: forward(weights, features[rows]), [prediction_mask], state.slot_count
        )[0]
        values = state.means[:, None] + state.standard_deviations[:, None] * outputs
        return Prediction(values, values, np.full(values.shape, np.nan))


def _build_examples(
    records: Records, panel: Panel, settings: NetworkSettings, feature_basis: FeatureBasis
) -> tuple[Examples, Array, Array]:
    """Return examples standardised within environments, and the (m,) means and SDs used."""
    records, means, pooled_sd = records.standardise_values()
    relative_sds = np.sqrt(np.nanmean(records.weights * records.values**2, axis=1))
    relative_sds[relative_sds < 1e-6] = 1
    # Rounding makes the targets, and so the whole training, the same in any unit of measure.
    targets = np.nan_to_num(records.values / relative_sds[:, None]).round(4)
    sample_weights = records.weights
    all_lines = Lines(rows=np.arange(targets.shape[1]))
    x = compute_features(feature_basis, panel, all_lines, settings.convolutional)
    if settings.convolutional:
        # The two copies of a line's features under `gxe` can then share their convolutions.
        x = pad_features(x, min(max(settings.pool) ** CONVOLUTION_COUNT, x.shape[1]))
    return (
        Examples(x, targets.astype(np.float32), sample_weights.astype(np.float32)),
        means,
        pooled_sd * relative_sds,
    )


MODEL = ModelDefinition(
    settings_type=NetworkSettings,
    fit=fit,
    state_codec=STATE_CODEC,
    build_posterior=NetworkPosterior,
)
