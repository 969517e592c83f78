import numpy as np
import pandas as pd
import pytest

import gxeflow
from helpers import make_small_tables

PHENOTYPES, CALLS = make_small_tables()
TRIAL = gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"candidates": CALLS}, "fit.rank"),
        ({"ranking": {"top": 5}}, "fit.rank"),
        ({"markers": CALLS.to_numpy()}, "must be a path"),
        ({"markers": CALLS["M1"]}, "is a Series"),
        ({"markers": CALLS[:0]}, "the data frame `markers` is empty"),
        ({"traits": PHENOTYPES}, "is a DataFrame"),
        ({"phenotypes": PHENOTYPES.pivot(index="line", columns="environment")}, "headings"),
        ({"phenotypes": PHENOTYPES.replace({"line": {"L2": None}})}, "the data frame `phenotypes`"),
        ({"seed": "one"}, "whole number"),
    ],
)
def test_load(keys, message):
    with pytest.raises(gxeflow.GxeflowError, match=message):
        gxeflow.load(**{"phenotypes": PHENOTYPES, "markers": CALLS} | keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"trial": PHENOTYPES}, "gxeflow.load"),
        ({"trait": ["yield"]}, "unknown trait"),
        ({"model": "gblup"}, "Did you mean 'models'"),
        ({"models": ["gblub"]}, "Did you mean 'gblup'"),
        ({"models": []}, "a list of different names"),
        ({"models": ["brr"], "structures": ["auto"]}, "are for gblup, gk and ak"),
        ({"schemes": {"cv2": {"folds": 1}}}, "schemes.cv2.folds"),
        ({"schemes": ["group"]}, "column"),
        ({"settings": {"ak": {"depth": 2}}}, "settings.ak.depth"),
        ({"seed": -1}, "0 or more"),
        ({"lower_is_better": "no"}, "True or False"),
    ],
)
def test_cross_validate(keys, message):
    with pytest.raises(gxeflow.GxeflowError, match=message):
        gxeflow.cross_validate(**{"trial": TRIAL} | keys)


@pytest.mark.parametrize(
    "invalid_value", [None, 3.5, object(), np.ones((2, 2)), pd.Series([1]), [{}], {"a": 1}]
)
def test_no_kind_of_value_gives_another_error(invalid_value):
    fit = gxeflow.fit(TRIAL)
    calls = [
        lambda: gxeflow.fit(invalid_value),
        lambda: gxeflow.fit(TRIAL, model=invalid_value),
        lambda: gxeflow.fit(TRIAL, structure=invalid_value),
        lambda: gxeflow.load(phenotypes=invalid_value, markers=CALLS),
        lambda: gxeflow.predict(fit, invalid_value),
        lambda: gxeflow.load_model(invalid_value),
        lambda: fit.save(invalid_value),
    ]
    if invalid_value is not None:
        calls += [
            lambda: gxeflow.fit(TRIAL, holdout=invalid_value),
            lambda: gxeflow.fit(TRIAL, seed=invalid_value),
            lambda: fit.rank(top=invalid_value),
            *(
                lambda key=key: gxeflow.cross_validate(TRIAL, **{key: invalid_value})
                for key in ("trait", "models", "structures", "schemes", "settings", "seed")
            ),
        ]
    for call in calls:
        with pytest.raises(gxeflow.GxeflowError):
            call()
