"""The parents of a crossing plan, as one group or as females and males, and their pairs."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from gxeflow.config.ranking import CrossesConfig
from gxeflow.errors import GxeflowError, require_choice
from gxeflow.trial import Indices

MAX_PARENTS = 2000


def select_parent_groups(
    ranking: pd.DataFrame, settings: CrossesConfig, trial_lines: Sequence[str]
) -> list[list[str]]:
    """Return the lines of `settings.parent_groups`. A count takes the best within the limits.

    `settings` must have no `parent_files`.
    """
    eligible_lines = ranking.query("culled == ''") if "culled" in ranking else ranking
    lines = dict.fromkeys([*ranking["line"], *trial_lines])  # a named parent need not be an entry
    for key, name in settings.list_named_parents():
        if name not in lines:
            require_choice(name, list(lines), "line", f"crosses.{key}")
    groups = [
        eligible_lines["line"][:value].tolist()
        if isinstance(value, int)
        else cast(list[str], value)
        for _, value in settings.parent_groups
    ]
    remedy = " Widen the `limits`." * (len(eligible_lines) < 2 <= len(ranking))
    if not 2 <= (parent_count := len(set().union(*groups))) <= MAX_PARENTS:
        raise GxeflowError(
            f"crosses need from 2 to {MAX_PARENTS:,} `parents`, not {parent_count:,}.{remedy}"
        )
    if not all(groups):
        raise GxeflowError(f"`females` and `males` each need at least one line.{remedy}")
    return groups


def list_parent_pairs(names: list[str], order: Indices, groups: list[list[str]]) -> Indices:
    """Return the (k, 2) indices into `names` of all crosses, without selfings and reciprocals.

    The female is first. Where either parent can be the female, the earlier in `order` is.
    """
    pairs = order[np.transpose(np.triu_indices(len(names), 1))]
    is_female, is_male = np.isin(names, groups[0]), np.isin(names, groups[-1])
    pairs = np.where((is_female[pairs[:, :1]] & is_male[pairs[:, 1:]]), pairs, pairs[:, ::-1])
    return pairs[is_female[pairs[:, 0]] & is_male[pairs[:, 1]]]


def compute_default_max_uses(groups: list[list[str]], cross_count: int) -> int:
    """Return a fifth of `cross_count`, or else one more than even use of the parents needs."""
    even_uses = max(
        2 * cross_count / len(set().union(*groups)), cross_count / min(map(len, groups))
    )
    return int(max(np.ceil(even_uses) + 1, np.ceil(cross_count / 5)))
