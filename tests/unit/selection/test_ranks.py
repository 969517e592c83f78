"""The columns of a list that compare lines."""

import numpy as np
import pandas as pd

from gxeflow.selection.ranks import assign_ranks


def test_a_listed_check_differs_from_itself_by_exactly_zero():
    table = pd.DataFrame({"line": [*"ABC"], "genomic": [2.0, 1, 0], "sd": 1.0, "status": "tested"})
    checks = pd.Series({"B": 1 + 2.6e-9, "C": 0.25, "unlisted": 0.5})
    ranked = assign_ranks(table, checks, 1, False, lambda names: np.eye(len(names)))
    assert ranked["vs_B"].tolist() == [1, 0, -1]
    assert ranked["vs_C"].tolist() == [1.75, 0.75, -0.25]
    assert ranked["vs_unlisted"].tolist() == [1.5, 0.5, -0.5]
