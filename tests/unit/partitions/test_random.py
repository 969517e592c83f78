import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gxeflow.config.scheme import SchemeConfig
from gxeflow.partitions.random import draw_partitions

observed_masks = st.integers(0, 10**6).map(
    lambda seed: np.random.default_rng(seed).random((4, 50)) < 0.8
)


def draw_test_masks(observed, scheme, seed=1, **design):
    return np.array(list(draw_partitions(observed, SchemeConfig(scheme, **design), seed).values()))


@given(observed_masks)
def test_cv1_holds_out_whole_lines(observed):
    for test in draw_test_masks(observed, "cv1", fraction=0.2, repeats=3):
        lines = test.any(axis=0)
        assert (test == observed & lines).all()
        assert lines.sum() == round(0.2 * observed.any(axis=0).sum())
    assert (draw_test_masks(observed, "cv1", folds=4, repeats=1).sum(axis=0) == observed).all()


@given(observed_masks)
def test_cv2_tests_each_cell_once_a_repeat_and_stratifies_by_environment(observed):
    tests = draw_test_masks(observed, "cv2", folds=5, repeats=2)
    assert (tests[:5].sum(axis=0) == observed).all()
    assert (tests[:5] != tests[5:]).any()
    assert np.ptp(tests[:5].sum(axis=2), axis=0).max() <= 1


@given(observed_masks)
def test_cv2_sparse_leaves_every_line_a_record(observed):
    (test,) = draw_test_masks(observed, "cv2_sparse", fraction=0.3, repeats=1)
    assert test.sum() == round(0.3 * observed.sum())
    assert not (test & ~observed).any()
    assert ((observed & ~test).any(axis=0) == observed.any(axis=0)).all()


def test_more_repeats_do_not_change_earlier_partitions():
    observed = np.ones((3, 30), dtype=bool)
    few, many = (draw_test_masks(observed, "cv2", folds=3, repeats=repeats) for repeats in (2, 5))
    assert (few == many[:6]).all()
    assert (few != draw_test_masks(observed, "cv2", seed=2, folds=3, repeats=2)).any()


@pytest.mark.parametrize("scheme", ["cv1", "cv2", "cv2_sparse"])
def test_near_duplicates_are_never_split(scheme):
    observed, representatives = np.ones((3, 30), dtype=bool), np.arange(30)
    representatives[[7, 20, 21]] = 2, 2, 9
    design = {"kind": scheme, "repeats": 4, "fraction": 0.3} | (
        {"folds": 3} if scheme == "cv2" else {}
    )
    tests = np.array(
        list(
            draw_partitions(
                observed, SchemeConfig(**design), 0, representatives=representatives
            ).values()
        )
    )
    assert (tests == tests[..., representatives]).all()
    assert tests[..., 20].any()
