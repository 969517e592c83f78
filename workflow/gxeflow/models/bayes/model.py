"""The model interface of the Bayesian regressions `brr`, `bayesa` and `bayesb`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gxeflow.config.names import derive_seed
from gxeflow.kernels.kernel import compute_basis_root
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.bayes import tables
from gxeflow.models.bayes.chain import Chain, Effects
from gxeflow.models.bayes.markers import MarkerEffects
from gxeflow.models.bayes.posterior import BayesianPosterior, iter_design_blocks
from gxeflow.models.bayes.priors import Priors
from gxeflow.models.bayes.ridge import RidgeEffects
from gxeflow.models.bayes.sampling import PosteriorSamples, sample_posterior
from gxeflow.models.bayes.settings import BayesianSettings
from gxeflow.models.bayes.state import STATE_CODEC, BayesianState, KernelRoot
from gxeflow.models.bayes.sweep import prepare_design
from gxeflow.models.interface import DetailsRow, Estimates, ModelDefinition, Task, add_note
from gxeflow.models.mixed.kernel_selection import choose_kernel
from gxeflow.models.mixed.settings import MixedModelSettings
from gxeflow.trial import Records


def fit(records: Records, panel: Panel, task: Task[BayesianSettings]) -> Estimates[BayesianState]:
    """Sample the posterior given `records`; the state holds posterior means and thinned draws."""
    records, means, scale = records.standardise_values()
    settings, has_interaction = task.settings, task.structure == "gxe"
    priors = Priors.from_settings(settings.priors, term_count=1 + has_interaction)
    kernel_settings = MixedModelSettings(
        kernel=settings.kernel, bandwidth=settings.bandwidth, layers=settings.layers
    )
    kernel, choice = choose_kernel(records, panel, task.replace_settings(kernel_settings))
    # Lines without records add nothing to the likelihood.
    recorded_lines = np.flatnonzero(records.observed.any(axis=0))
    all_recorded = len(recorded_lines) == records.values.shape[1]
    records = records.select_lines(recorded_lines)
    is_ridge = settings.prior == "ridge"
    kernel_root = None
    if is_ridge or panel.dosages is None:
        mapping = kernel.compute_root_mapping(
            recorded_lines if is_ridge and not all_recorded else None
        )
        kernel_root = KernelRoot(kernel.name, float(kernel.parameter), mapping)
        design_blocks = iter([compute_basis_root(mapping)[recorded_lines]])
    else:
        design_blocks = (
            block for block, _ in iter_design_blocks(None, panel, Lines(rows=recorded_lines))
        )
    create_effects: Callable[[np.random.Generator], Effects]
    if is_ridge:
        root = next(design_blocks).astype(np.float32)
        create_effects = partial(RidgeEffects, root, records.observed, has_interaction, priors)
    else:
        counts = (
            records.observed if has_interaction else records.observed.sum(axis=0, keepdims=True)
        )
        regressor_count = (
            len(panel.relationship) if panel.dosages is None else panel.dosages.shape[1]
        )
        create_effects = partial(
            MarkerEffects, prepare_design(design_blocks, regressor_count, counts), priors
        )

    chain_count = settings.chains
    if chain_count == "auto":
        chain_count = 2 if settings.iterations == "auto" else 1
    rngs = [
        np.random.Generator(np.random.SFC64(derive_seed(task.seed, i))) for i in range(chain_count)
    ]
    samples = sample_posterior(
        [Chain(records, create_effects(rng), priors, rng) for rng in rngs], settings
    )

    variances = {
        name: float(trace.mean()) * scale**2
        for name, trace in samples.traces.items()
        if name.startswith("var_")
    }
    samples.draws[...] *= scale
    if not is_ridge:
        # A term's variance on a kernel model's scale: mean squared effect × total column variance.
        total_column_variance = 1 if panel.dosages is None else panel.dosages.shape[1]
        term_variances = np.einsum("dtq,dtq->t", samples.draws, samples.draws, dtype=float)
        term_variances *= total_column_variance / samples.draws[:, 0].size
        variances |= {"var_main": term_variances[0]} | (
            {"var_gxe": term_variances[1:].mean()} if has_interaction else {}
        )
    state = BayesianState(
        effects=scale * samples.effects,
        draws=samples.draws,
        means=means + scale * samples.means,
        mean_draws=scale * samples.mean_draws,
        covariance=variances["var_main"] + variances.get("var_gxe", 0) * np.eye(len(means)),
        kernel_root=kernel_root,
    )
    details = choice.details | _build_details(samples, variances, records, scale)
    if not is_ridge and panel.dosages is None:
        add_note(details, "no markers: the kinship's root is the design")
    diagnostic_tables = dict(choice.tables)
    if task.with_diagnostics:
        diagnostic_tables["traces"] = tables.tabulate_traces(samples, settings, means[0], scale)
        if panel.dosages is not None and kernel.name == "gblup":
            diagnostic_tables["marker_effects"] = tables.tabulate_marker_effects(
                samples, state, panel
            )
    return Estimates(state, details, diagnostic_tables)


def _build_details(
    samples: PosteriorSamples, variances: dict[str, float], records: Records, scale: float
) -> DetailsRow:
    """Return the `fits.csv` columns: variances, heritability and convergence diagnostics."""
    inclusion_rates = {
        name: float(trace.mean())
        for name, trace in samples.traces.items()
        if name.startswith("inclusion")
    }
    plot_variance = records.compute_mean_noise() * scale**2
    heritability = 1 - (variances["var_error"] + plot_variance) / (
        sum(variances.values()) + plot_variance
    )
    note = "" if samples.diagnostics["converged"] else "did not converge"
    return {
        **variances,
        **({"var_plot": plot_variance} if plot_variance else {}),
        **inclusion_rates,
        "heritability": heritability,
        **samples.diagnostics,
        "note": note,
    }


MODEL = ModelDefinition(
    settings_type=BayesianSettings,
    fit=fit,
    state_codec=STATE_CODEC,
    build_posterior=BayesianPosterior,
)
