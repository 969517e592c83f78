"""Genomic prediction in multi-environment plant breeding trials.

`load` reads a trial, `select_lines` ranks its lines and plans crosses, `cross_validate` compares
models on it, `fit` fits one, and `predict` ranks new lines; see `gxeflow.api`.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gxeflow.config.version import VERSION
from gxeflow.errors import GxeflowError

if TYPE_CHECKING:
    from gxeflow.api import (
        Fit,
        Selection,
        Study,
        cross_validate,
        crosses,
        fit,
        load,
        load_model,
        predict,
        rank_index,
        select_lines,
    )

# numpy and scipy each bundle an OpenBLAS, whose idle threads spin for 2^28 cycles and so take cores
# from the other's. Two threads were slower than one. Each reads this exponent when it is loaded.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")

__version__ = VERSION
__all__ = [
    "Fit",
    "GxeflowError",
    "Selection",
    "Study",
    "cross_validate",
    "crosses",
    "fit",
    "load",
    "load_model",
    "predict",
    "rank_index",
    "select_lines",
]


def __getattr__(name: str) -> Any:
    # The Snakefile and every job import this package; lazy imports keep pandas out of them.
    if name in __all__:
        return getattr(import_module("gxeflow.api"), name)
    raise AttributeError(f"module 'gxeflow' has no attribute {name!r}")
