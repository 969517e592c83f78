"""Inner splits of the training records, and the score of networks on them."""

from collections.abc import Callable, Sequence

import numpy as np

from gxeflow.models.interface import Task
from gxeflow.models.neural.batches import Examples
from gxeflow.models.neural.journal import Score
from gxeflow.models.neural.settings import NetworkSettings
from gxeflow.models.neural.training import Trainer
from gxeflow.partitions.inner import draw_inner_folds
from gxeflow.trial import Array, Mask


def build_inner_splits(observed: Mask, task: Task[NetworkSettings]) -> list[Mask]:
    """Return each fold's (m, n) validation mask. `inner_folds: 1` gives a single 80/20 split."""
    split, fold_count = task.settings.inner_split, task.settings.inner_folds
    by_line = task.untested if split == "auto" else split == "lines"
    return draw_inner_folds(
        observed, fold_count if fold_count > 1 else 5, by_line, task.seed, task.duplicate_indices
    )[:fold_count]


def compute_validation_loss(
    predicted: Array, examples: Examples, cells: Mask, criterion: str
) -> float:
    """Return the weighted MSE at `cells`, or minus the mean correlation within environments."""
    if not np.isfinite(predicted[cells]).all():
        return np.inf
    if criterion == "mse":
        squared_errors = (predicted - examples.targets)[cells] ** 2
        return float(np.average(squared_errors, weights=examples.sample_weights[cells]))
    pairs = [
        (a[c], b[c]) for a, b, c in zip(predicted, examples.targets, cells, strict=True) if c.any()
    ]
    return -float(
        np.mean([np.corrcoef(a, b)[0, 1] if np.ptp(a) * np.ptp(b) else 0 for a, b in pairs])
    )


class ScoredTraining:
    """Trains the runs of `trainer`, and scores each at its mask in `validation_masks`.

    With early stopping, the best epoch gives the score; otherwise the last one does.
    """

    def __init__(
        self, trainer: Trainer, validation_masks: Sequence[Mask], settings: NetworkSettings
    ) -> None:
        self.trainer, self.validation_masks, self.settings = trainer, validation_masks, settings
        self.epoch = 0
        self._reset_scores()

    def train_until(self, max_epochs: int, report_epoch: Callable[[int], None]) -> list[Score]:
        """Continue up to `max_epochs` in all. The scores equal those of one uninterrupted call."""
        uses_early_stopping = self.settings.uses_early_stopping
        if not uses_early_stopping:
            self._reset_scores()
        while self.active_runs and self.epoch < max_epochs:
            self.trainer.train_epoch()
            self.epoch += 1
            report_epoch(self.epoch)
            if uses_early_stopping or self.epoch == max_epochs:
                self._update_scores()
        return list(self.scores)

    def _reset_scores(self) -> None:
        self.scores = [Score(np.inf, 0, 0)] * len(self.validation_masks)
        self.active_runs = set(range(len(self.scores)))

    def _update_scores(self) -> None:
        scores, epoch, masks = self.scores, self.epoch, self.validation_masks
        predicted = self.trainer.predict_cells(masks)
        for run in sorted(self.active_runs):
            loss = compute_validation_loss(
                predicted[run], self.trainer.examples, masks[run], self.settings.criterion
            )
            has_improved = loss < scores[run].loss
            scores[run] = (
                Score(loss, epoch, epoch) if has_improved else scores[run]._replace(epochs=epoch)
            )
            if loss == np.inf or epoch - scores[run].best_epoch == self.settings.patience:
                self.active_runs.remove(run)
