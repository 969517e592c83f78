"""The maximiser on a one-way random-effects model, independently of the kernel models."""

from types import SimpleNamespace

import numpy as np
import pytest

from gxeflow.reml.newton import maximise_log_likelihood

GROUP_COUNT, GROUP_SIZE = 12, 5
PATTERNS = np.array(
    [
        np.kron(np.eye(GROUP_COUNT), np.ones((GROUP_SIZE, GROUP_SIZE))),
        np.eye(GROUP_COUNT * GROUP_SIZE),
    ]
)
SPACE = SimpleNamespace(
    lower=np.array([0, 1e-6]), compute_penalty=lambda _: 0, is_nearly_linear=lambda _: True
)


@pytest.mark.parametrize("seed", range(8))
def test_balanced_variances_equal_anova_estimates_or_lie_on_the_bound(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(GROUP_COUNT, GROUP_SIZE)) + seed % 2 * rng.normal(
        size=(GROUP_COUNT, 1)
    )
    y = table.ravel()

    def evaluate(parameters, is_approximate):
        inverse = np.linalg.inv(np.tensordot(parameters, PATTERNS, 1))
        column_sums = inverse.sum(axis=0)
        projection = inverse - np.outer(column_sums, column_sums) / column_sums.sum()
        working_variates = PATTERNS @ projection @ y
        return SimpleNamespace(
            parameters=parameters,
            log_likelihood=(
                np.linalg.slogdet(inverse)[1] - np.log(column_sums.sum()) - y @ projection @ y
            )
            / 2,
            gradient=(working_variates @ projection @ y - (PATTERNS * projection).sum(axis=(1, 2)))
            / 2,
            information=working_variates @ projection @ working_variates.T / 2,
        )

    within_variance = table.var(axis=1, ddof=1).mean()
    between_variance = table.mean(axis=1).var(ddof=1) - within_variance / GROUP_SIZE
    expected = [between_variance, within_variance] if between_variance > 0 else [0, y.var(ddof=1)]
    optimum = maximise_log_likelihood(evaluate, SPACE, np.array([0.5, 0.5]), 1e-10)
    assert optimum.converged
    np.testing.assert_allclose(optimum.parameters, expected, atol=1e-5)
