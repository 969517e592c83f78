"""A fitted mixed model, and its keys in model files.

M counts the columns of the records: the m fitted environments, then c of auxiliary traits.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.kernels.single_step import ConditionalScales
from gxeflow.models.mixed.loci.effects import Loci
from gxeflow.models.mixed.seasons.model import SeasonModel
from gxeflow.models.mixed.seasons.terms import Terms
from gxeflow.models.mixed.seasons.trend import Trend
from gxeflow.models.posterior import EnvironmentCovariance, TraitCorrelations
from gxeflow.storage.codec import Codec, Converted
from gxeflow.trial import Array, Indices, Records


@dataclass(frozen=True, eq=False)
class KernelState:
    """A `Kernel` without its panel."""

    name: str
    parameter: float
    pedigree_weight: float
    mixture: tuple[tuple[float, float], ...] = ()
    conditional_scales: ConditionalScales | None = None  # if the panel has ungenotyped lines
    relative_variances: Array | None = None  # (n,), if unrelated lines differ in variance

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> KernelState:
        mixture = _convert_mixture(np.array(kernel.mixture))
        scales = kernel.panel.conditional_scales if kernel.panel.conditional else None
        return cls(
            kernel.name,
            float(kernel.parameter),
            float(kernel.pedigree),
            mixture,
            scales,
            kernel.panel.relative_variances,
        )

    def build_kernel(self, panel: Panel) -> Kernel:
        panel = panel.rescale_conditional(self.conditional_scales or ConditionalScales())
        if self.relative_variances is not None:
            panel = panel.rescale_variances(self.relative_variances)
        return Kernel(panel, self.name, self.parameter, self.pedigree_weight, self.mixture)


@dataclass(frozen=True, eq=False)
class Covariances:
    """The covariances between columns, on the standardised scale."""

    genetic: Array  # A, (M, M)
    residual: Array  # B, (M, M)
    line_effects: Array | None = None  # C, (M, M): the part of B that is genetic
    # Independent estimation errors: (q, 2, M, M) in A and B, or (q, 3, M, M) in C as well.
    errors: Array | None = None


@dataclass(frozen=True, eq=False)
class AuxiliaryState:
    """The c auxiliary columns, whose values are the last rows of the state's records."""

    traits: NDArray[np.str_]  # (c,)
    environment_indices: Indices  # (c,); m or more if not among the m fitted
    standard_deviations: Array  # (c,), in each trait's units
    # (2, M, M): A and B of the blend without the single-trait candidate, for use in an index.
    joint_covariances: Array
    correlations: TraitCorrelations


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedModelState:
    records: Records  # (M, n), standardised
    means: Array  # (m,), subtracted from the records
    scale: float  # the pooled SD, by which they were then divided
    kernel: KernelState
    solver_name: str
    covariances: Covariances
    environment_covariance: EnvironmentCovariance  # includes the loci's
    is_posterior_mean: bool = False  # whether A, B and the kernel are posterior means, not REML's
    loci: Loci | None = None
    trend: Trend | None = None
    seasons: SeasonModel | None = None  # if the records span several years
    unseen_weights: Array | None = None  # (u, m), from the environments' covariates
    auxiliary: AuxiliaryState | None = None


def _convert_mixture(array: Array) -> tuple[tuple[float, float], ...]:
    return tuple((float(parameter), float(weight)) for parameter, weight in array)


STATE_CODEC = Codec(
    MixedModelState,
    records=Codec(Records, values="values", noise="noise"),
    means="means",
    scale=Converted("scale", np.float64),
    kernel=Codec(
        KernelState,
        name=Converted("kernel", str),
        parameter=Converted("parameter", float),
        pedigree_weight=Converted("pedigree", float),
        mixture=Converted("mixture", _convert_mixture, omit_if_falsy=True),
        conditional_scales=Converted(
            "conditional_scales", lambda array: ConditionalScales(*array.tolist())
        ),
        relative_variances="relative_variances",
    ),
    solver_name=Converted("route", str),
    covariances=Codec(
        Covariances, genetic="genetic", residual="residual", line_effects="own", errors="doubts"
    ),
    environment_covariance=Codec(
        EnvironmentCovariance,
        genomic="covariance",
        line_effects="own_covariance",
        mean_correlation=Converted("correlation", float),
    ),
    is_posterior_mean=Converted("averaged", bool, omit_if_falsy=True),
    loci=Codec(
        Loci,
        markers="loci/markers",
        effects="loci/effects",
        errors="loci/errors",
        error_weights="loci/sizes",
        inclusion_probabilities="loci/chances",
        reported_effects="loci/claims",
    ),
    trend=Codec(
        Trend,
        design="trend/design",
        kinds="trend/kinds",
        standard_deviations="trend/standard_deviations",
        is_dated="trend/is_dated",
        loadings="trend/loadings",
        link_errors="trend/link_errors",
    ),
    seasons=Codec(
        SeasonModel,
        terms=Codec(
            Terms,
            names="seasons/names",
            levels="seasons/levels",
            future_levels="seasons/future_levels",
            scales="seasons/scales",
            residual_scales="seasons/residual_scales",
        ),
        variances="seasons/variances",
        errors="seasons/errors",
        trial_line_variance=Converted("seasons/trial_line_variance", float),
    ),
    unseen_weights="unseen",
    auxiliary=Codec(
        AuxiliaryState,
        traits="columns/traits",
        environment_indices="columns/places",
        standard_deviations="columns/spreads",
        joint_covariances="shared",
        correlations=Codec(TraitCorrelations, genetic="traits/genetic", residual="traits/residual"),
    ),
)
