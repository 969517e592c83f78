"""`combining_ability.csv`: the table of parents for a list of hybrids."""

from dataclasses import replace
from functools import partial

import pandas as pd

from gxeflow.config.ranking import ListConfig
from gxeflow.errors import GxeflowError
from gxeflow.selection.alignment import Candidates
from gxeflow.selection.error_correlations import compute_error_correlations
from gxeflow.selection.hybrids import compute_combining_ability, list_untested_crosses
from gxeflow.selection.ranking import rank_lines
from gxeflow.selection.saved_model import SavedModel


def tabulate_parents(
    model: SavedModel, ranking: pd.DataFrame, settings: ListConfig, new_parents: Candidates | None
) -> pd.DataFrame:
    """Each parent's GCA, from the `ranking` that was made with `settings` and `new_parents`."""
    if model.genotypes.parents is None:
        raise GxeflowError("combining ability needs a trial of hybrids, with their `parents`.")
    if settings.entries:  # a GCA is a mean over all of a parent's crosses
        ranking = rank_lines(model, replace(settings, entries={}, limits={}), new_parents).table
    crosses = list_untested_crosses(model.genotypes, new_parents)
    assert crosses.parents is not None
    correlate = partial(compute_error_correlations, model, settings, crosses, True)
    return compute_combining_ability(
        ranking, crosses.parents, correlate, model.trait in settings.lower_is_better
    )
