"""A line's features, scaled so that their inner products are the genomic relationships."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gxeflow.config.names import derive_seed
from gxeflow.errors import GxeflowError
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel, cache_per_panel
from gxeflow.models.neural.batches import Floats
from gxeflow.models.neural.settings import InputType
from gxeflow.trial import Array, Indices

CHOLESKY_JITTER = 1e-4


@dataclass(frozen=True, eq=False)
class FeatureBasis:
    """Defines one fit's features, for the panel's n lines."""

    input_type: InputType
    root_mapping: Array | None = None  # (n, r), for `root`
    line_order: Indices | None = None  # (n,), for `cholesky`; format 1 has none


def build_basis(input_type: InputType, panel: Panel, seed: int) -> FeatureBasis:
    if input_type == "root":
        # Eigenvectors of repeated eigenvalues differ between machines, so the mapping is saved.
        return FeatureBasis(input_type, root_mapping=_get_root_mapping(panel))
    if input_type == "cholesky":
        # A triangular factor leaks each line's index, and so its name; shuffle the order.
        rng = np.random.default_rng(derive_seed(seed, "order"))
        return FeatureBasis(input_type, line_order=rng.permutation(len(panel.relationship)))
    return FeatureBasis(input_type)


def compute_features(
    basis: FeatureBasis, panel: Panel, lines: Lines, is_convolutional: bool
) -> Floats:
    """Return the (k, r) features of `lines`.

    A convolution's output depends on a few features, not on their sum of squares, so if
    `is_convolutional` they are scaled to a mean square of 1. Without that, training takes twice as
    many epochs.
    """
    kernel = Kernel(panel, "gblup")
    if basis.root_mapping is not None:
        values = kernel.compute_root_rows(lines, basis.root_mapping)[0]
    elif basis.input_type == "cholesky":
        order = np.arange(len(kernel.matrix)) if basis.line_order is None else basis.line_order
        jittered = kernel.matrix[np.ix_(order, order)] + CHOLESKY_JITTER * np.eye(len(order))
        factor = cholesky(jittered, lower=True)
        values = solve_triangular(factor, kernel.rows(lines)[0].T[order], lower=True).T
    elif panel.dosages is None:
        raise GxeflowError("`inputs: markers` needs markers, not a kinship. Use `inputs: root`.")
    else:
        values = panel.standardise_dosages(lines) / np.sqrt(panel.dosages.shape[1])
    return np.ascontiguousarray(
        values * (np.sqrt(values.shape[1]) if is_convolutional else 1), dtype=np.float32
    )


def pad_features(values: Floats, multiple: int) -> Floats:
    """Append zero columns up to a multiple of `multiple`, which preserves inner products."""
    return np.pad(values, ((0, 0), (0, -values.shape[1] % multiple)))


@cache_per_panel
def _get_root_mapping(panel: Panel) -> Array:
    return Kernel(panel, "gblup").compute_root_mapping()
