"""Inner folds, on which a model selects hyperparameters without seeing a test record."""

from gxeflow.config.names import derive_seed
from gxeflow.config.scheme import SchemeConfig
from gxeflow.partitions.random import draw_partitions
from gxeflow.trial import Indices, Mask


def draw_inner_folds(
    observed: Mask, fold_count: int, by_line: bool, seed: int, representatives: Indices | None
) -> list[Mask]:
    """Return the (m, n) validation mask of each fold that has validation and training cells."""
    design = SchemeConfig("cv1" if by_line else "cv2", folds=fold_count)
    folds = draw_partitions(
        observed, design, derive_seed(seed, "inner"), representatives=representatives
    )
    return [cells for cells in folds.values() if cells.any() and (observed & ~cells).any()]
