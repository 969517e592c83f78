"""The Python interface: the workflow's own readers, models and cross-validation.

>>> import gxeflow
>>> trial = gxeflow.load(simulate={"lines": 60, "markers": 200})
>>> list(gxeflow.fit(trial, model="ak", layers=3).predict().columns)
['line', 'environment', 'predicted', 'genomic', 'sd']
"""

from gxeflow.api.fits import Fit, load_model
from gxeflow.api.lists import crosses, predict, rank_index
from gxeflow.api.selections import Selection, select_lines
from gxeflow.api.training import fit
from gxeflow.api.trials import cross_validate, load
from gxeflow.evaluation.study import Study

__all__ = [
    "Fit",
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
