"""Chooses a grid point from inner splits of the training records."""

from dataclasses import dataclass, replace
from itertools import groupby
from math import ceil
from statistics import median_low

import numpy as np

from gxeflow.config.names import derive_seed
from gxeflow.models.interface import DetailsRow, DiagnosticTable, Task
from gxeflow.models.neural import training
from gxeflow.models.neural.batches import Examples
from gxeflow.models.neural.device import get_max_group_size
from gxeflow.models.neural.grid import GridPoint, build_network, list_grid_points
from gxeflow.models.neural.journal import Journal, Score
from gxeflow.models.neural.networks import Network
from gxeflow.models.neural.settings import NetworkSettings
from gxeflow.models.neural.validation import ScoredTraining, build_inner_splits
from gxeflow.progress import Progress

# Each round of successive halving keeps a third of the architectures and triples their epochs.
REDUCTION_FACTOR = 3
FIRST_ROUND_EPOCHS = 12
FINAL_ROUND_POINTS = 2
# The best unfinished networks stay in memory up to this size, and continue in the next round.
MAX_PAUSED_BYTES = 150e6


@dataclass(frozen=True)
class Round:
    point_count: int  # the number of best points that advance to this round
    fold_count: int
    epochs: int
    # Whether the best architecture is also tried with every dropout and learning rate.
    expands_best: bool = False


@dataclass(frozen=True)
class SearchRow:
    """The score of one grid point in one fold of one round."""

    round_number: int
    point_index: int
    fold_index: int
    score: Score


def plan_rounds(
    point_count: int, architecture_count: int, fold_count: int, settings: NetworkSettings
) -> list[Round]:
    """Return the rounds of the search. An exhaustive search is one round with all points."""
    if settings.search != "halving" or point_count <= FINAL_ROUND_POINTS + 1:
        return [Round(point_count, fold_count, settings.epochs)]
    counts = [architecture_count]
    while (count := ceil(counts[-1] / REDUCTION_FACTOR)) > REDUCTION_FACTOR:
        counts.append(count)
    rounds = [
        Round(
            count,
            min(i + 1, fold_count),
            min(FIRST_ROUND_EPOCHS * REDUCTION_FACTOR**i, settings.epochs),
        )
        for i, count in enumerate(counts)
    ]
    if point_count > architecture_count:
        rounds.append(replace(rounds[-1], expands_best=True))
    return [*rounds, Round(FINAL_ROUND_POINTS, fold_count, settings.epochs)]


class Search:
    """A grid search, exhaustive or by successive halving, with points indexed from 0."""

    def __init__(self, examples: Examples, task: Task[NetworkSettings], progress: Progress) -> None:
        self.examples, self.task, self.progress = examples, task, progress
        self.points = list_grid_points(task.settings)
        self.observed = examples.sample_weights > 0
        self.splits = build_inner_splits(self.observed, task)
        self.journal = Journal(task.scratch and task.scratch / f"{task.seed}.jsonl")
        self.rows: list[SearchRow] = []
        self.paused: dict[tuple[tuple[int, int], ...], ScoredTraining] = {}  # by (point, fold)s

    def rank_points(self) -> list[tuple[GridPoint, float, int]]:
        """Return the last round's points, best first, each with its mean loss and best epoch."""
        candidates = list(range(len(self.points)))
        architectures = [
            list(siblings) for _, siblings in groupby(candidates, self._get_architecture)
        ]
        rounds = plan_rounds(
            len(candidates), len(architectures), len(self.splits), self.task.settings
        )
        if len(rounds) > 1:
            candidates = [self._select_median_point(siblings) for siblings in architectures]
        scores: dict[tuple[int, int], Score] = {}
        for round_number, current_round in enumerate(rounds, start=1):
            candidates = candidates[: current_round.point_count]
            if current_round.expands_best:
                candidates = sorted(
                    {
                        *candidates,
                        *next(siblings for siblings in architectures if candidates[0] in siblings),
                    }
                )
            pairs = [
                (point, fold)
                for point in sorted(candidates)
                for fold in range(current_round.fold_count)
            ]
            # A network that stopped early under the previous budget would stop at the same epoch.
            previous_budget = rounds[round_number - 2].epochs
            pending = [
                pair
                for pair in pairs
                if pair not in scores
                or scores[pair].epochs == previous_budget < current_round.epochs
            ]
            self.paused = {key: kept for key, kept in self.paused.items() if key[0] in pairs}
            self._train_pending(
                pending, current_round.epochs, f"round {round_number} of {len(rounds)}"
            )
            scores |= {pair: self.journal.scores[(*pair, current_round.epochs)] for pair in pending}
            self.rows += [SearchRow(round_number, p, f, scores[p, f]) for p, f in pairs]
            mean_scores = {
                p: np.mean([scores[p, f] for f in range(current_round.fold_count)], axis=0)
                for p in candidates
            }
            candidates.sort(key=lambda point: mean_scores[point][0])
        return [
            (self.points[p], float(mean_scores[p][0]), max(1, round(mean_scores[p][1])))
            for p in candidates
        ]

    def tabulate_scores(self, chosen: GridPoint) -> DiagnosticTable:
        """Return every score of every round as columns, with the rows of `chosen` flagged."""
        rows: list[DetailsRow] = [
            {
                "round": row.round_number,
                "point": row.point_index + 1,
                **self.points[row.point_index].columns,
                "fold": row.fold_index + 1,
                "loss": row.score.loss,
                "best_epoch": row.score.best_epoch,
                "epochs": row.score.epochs,
                "chosen": self.points[row.point_index] is chosen,
            }
            for row in self.rows
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def count_diverged_points(self) -> int:
        return len({row.point_index for row in self.rows if row.score.loss == np.inf})

    def build_trainer(self, point: GridPoint, runs: list[training.Run]) -> training.Trainer:
        network, optimiser = self._build_network(point), self.task.settings.optimiser
        return training.Trainer(network, optimiser, point.batch, self.examples, runs)

    def _build_network(self, point: GridPoint) -> Network:
        return build_network(point, self.examples, self.task.structure == "gxe")

    def _get_architecture(self, point: int) -> GridPoint:
        """Return the hyperparameters of `point` that determine its array shapes."""
        return self.points[point].architecture

    def _select_median_point(self, siblings: list[int]) -> int:
        """Return the point among `siblings` with the median dropout and learning rate."""
        medians = median_low(self.task.settings.dropout), median_low(self.task.settings.rate)
        return next(p for p in siblings if (self.points[p].dropout, self.points[p].rate) == medians)

    def _train_pending(self, pairs: list[tuple[int, int]], epochs: int, stage: str) -> None:
        """Score the (point, fold) `pairs` that the journal lacks for a budget of `epochs`."""
        pending = [pair for pair in pairs if (*pair, epochs) not in self.journal.scores]
        completed_count = len(pairs) - len(pending)
        for architecture, siblings in groupby(
            pending, lambda pair: self._get_architecture(pair[0])
        ):
            members = list(siblings)
            max_group_size = get_max_group_size(
                self._build_network(architecture), architecture.batch
            )
            for start in range(0, len(members), max_group_size):
                group = members[start : start + max_group_size]
                status = f"{stage}: network {completed_count + 1} of {len(pairs)}, epoch {{}}"
                for pair, score in zip(
                    group, self._score_group(group, epochs, status), strict=True
                ):
                    self.journal.add_score((*pair, epochs), score)
                completed_count += len(group)

    def _score_group(
        self, pairs: list[tuple[int, int]], epochs: int, status_template: str
    ) -> list[Score]:
        key = tuple(pairs)
        scored = self.paused.pop(key, None) or self._start_training(pairs)
        scores = scored.train_until(
            epochs, lambda epoch: self.progress.update(status_template.format(epoch))
        )
        if scored.active_runs and epochs < self.task.settings.epochs:
            self.paused[key] = scored
        while sum(entry.trainer.byte_count for entry in self.paused.values()) > MAX_PAUSED_BYTES:
            del self.paused[max(self.paused, key=lambda group: min(self.paused[group].scores))]
        return scores

    def _start_training(self, pairs: list[tuple[int, int]]) -> ScoredTraining:
        # All points use the same seed in a fold, which reduces the variance of their differences.
        runs = [
            training.Run(
                self.points[point].dropout,
                self.points[point].rate,
                self.observed & ~self.splits[fold],
                derive_seed(self.task.seed, "fold", fold),
            )
            for point, fold in pairs
        ]
        return ScoredTraining(
            self.build_trainer(self.points[pairs[0][0]], runs),
            [self.splits[fold] for _, fold in pairs],
            self.task.settings,
        )
