"""Predicts and plans crosses from some fits, with the user's keys over the saved ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from gxeflow.api.keys import CrossesKeywords, ListInput, MeritInput
from gxeflow.api.list_models import INDEX_REQUIRED_MESSAGE, export_table, gather_models, rank_models
from gxeflow.api.trials import Table
from gxeflow.config.json_codec import encode_value
from gxeflow.config.parsing import parse_value
from gxeflow.config.ranking import CrossesConfig
from gxeflow.config.resolve.ranking import require_parent_files
from gxeflow.errors import GxeflowError
from gxeflow.selection.crosses.table import predict_crosses, require_crossable
from gxeflow.selection.result import TableResult

if TYPE_CHECKING:
    from gxeflow.api.fits import Fit


def plan_crosses(
    fits: Sequence[Fit], parents: Any, candidates: Table | None, keys: CrossesKeywords
) -> pd.DataFrame:
    """Implement `gxeflow.crosses` for opened `fits`."""
    list_keys = {k: v for k, v in keys.items() if k in MeritInput.__optional_keys__}
    plan_keys = {k: v for k, v in keys.items() if k not in list_keys}
    saved = fits[0]._saved.crosses or CrossesConfig()
    if parents is not None:  # it replaces any saved `females` and `males` too
        plan_keys["parents"], saved = parents, replace(saved, females=None, males=None)
    cross_settings = parse_value(CrossesConfig, encode_value(saved) | plan_keys, "")
    cross_settings = require_parent_files(cross_settings, "")
    models, settings = gather_models(fits, cast(ListInput, list_keys))
    if len(fits) > 1 and not (settings.index or settings.limits):
        raise GxeflowError(INDEX_REQUIRED_MESSAGE)
    first_fit = fits[0]
    require_crossable(first_fit._saved.genotypes)
    new_lines = first_fit._read_candidates(candidates)
    if (
        cross_settings.has_only_named_parents
        and not settings.limits
        and not first_fit._saved.index_traits
    ):
        # Named parents without limits need no ranking.
        names = [*first_fit._saved.genotypes.lines, *(new_lines.names if new_lines else ())]
        ranking = TableResult(pd.DataFrame({"line": names}))
    else:
        ranking = rank_models(models, settings, new_lines)
    result = predict_crosses(models, ranking.table, settings, cross_settings, new_lines)
    omissions = [
        f for f in ranking.findings if f.code in ("limits_not_applied", "index_not_applied")
    ]
    return export_table(replace(result, findings=[*result.findings, *omissions]))
