"""Records the scores of finished inner trainings, so that an interrupted search can resume."""

import json
from pathlib import Path
from typing import NamedTuple


class Score(NamedTuple):
    loss: float  # lower is better; infinite for a network that diverged
    best_epoch: int
    epochs: int  # the number actually trained


class Journal:
    """Scores by (grid point, fold, epoch budget), appended to `path` unless it is None."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.scores: dict[tuple[int, ...], Score] = {}
        if path is not None and path.exists():
            # Text after the last newline is an incomplete write; truncate it.
            complete, newline, _ = path.read_bytes().rpartition(b"\n")
            with path.open("r+b") as file:
                file.truncate(len(complete + newline))
            for key, score in map(json.loads, complete.splitlines()):
                self.scores[tuple(key)] = Score(*score)

    def add_score(self, key: tuple[int, ...], score: Score) -> None:
        self.scores[key] = score
        if self.path is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write(json.dumps([key, score]) + "\n")
