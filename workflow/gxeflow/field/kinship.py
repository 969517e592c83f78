"""The kinship's leading principal components, used as covariates in a field's model."""

import numpy as np

from gxeflow.kernels.equations import compute_marker_moments, standardise_calls
from gxeflow.trial import Array, Markers
from gxeflow.trial.centring import centre_kernel, compute_centring_constants

MAX_COMPONENT_COUNT, MAX_MARKER_COUNT, POWER_ITERATIONS = 150, 3000, 2


def compute_principal_components(markers: Markers | None, kinship: Array | None) -> Array:
    """Return an (n, r) F such that FFᵀ approximates the centred kinship, by subspace iteration."""
    if markers:
        calls = markers.calls[:, :: 1 + len(markers.names) // MAX_MARKER_COUNT]
        x = (
            standardise_calls(calls, compute_marker_moments(calls).astype(np.float32))
            / calls.shape[1] ** 0.5
        )
        factors = [x, x.T]
    else:
        assert kinship is not None
        factors = [centre_kernel(kinship, np.diag(kinship), compute_centring_constants(kinship))[0]]
    line_count = len(factors[0])
    product = np.random.default_rng(0).standard_normal(
        (line_count, min(MAX_COMPONENT_COUNT, line_count))
    )
    for _ in range(1 + POWER_ITERATIONS):
        basis = np.linalg.qr(product)[0].astype(factors[0].dtype)
        product = np.linalg.multi_dot([*factors, basis])
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ product)
    return (basis @ eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).astype(float)
