"""Runs chains until their predictions have converged, and summarises the draws."""

from dataclasses import dataclass

import numpy as np

from gxeflow.models.bayes.chain import Chain
from gxeflow.models.bayes.convergence import compute_rhat_and_ess
from gxeflow.models.bayes.settings import BayesianSettings
from gxeflow.models.bayes.variates import Floats
from gxeflow.models.interface import DetailsRow
from gxeflow.progress import Progress
from gxeflow.trial import Array

MONITORED_CELL_COUNT = 40
MAX_RHAT = 1.05
MIN_ESS = 200
DRAWS_BEFORE_FIRST_CHECK = 500  # after burn-in and thinning, per chain
# Full draws of the effects are stored, to give the SD of any line's prediction. Their count is what
# fits in MAX_STORED_VALUES numbers, clipped to STORED_DRAW_RANGE.
MAX_STORED_VALUES = 12_000_000
STORED_DRAW_RANGE = (100, 500)


@dataclass(frozen=True)
class PosteriorSamples:
    """Summaries of all chains: t rows of q effects, d stored draws and m environments."""

    effects: Array  # (t, q) means
    inclusion: Array  # (t, q) inclusion probabilities; zero unless the prior is BayesB's
    draws: Floats  # (d, t, q)
    mean_draws: Array  # (d, m) the environments' means in the same draws
    means: Array  # (m,)
    traces: dict[str, Array]  # each (chains, kept draws)
    diagnostics: DetailsRow  # of convergence


class _Recorder:
    """Advances one chain and records its traces, and at most `capacity` evenly spaced draws."""

    def __init__(self, chain: Chain, capacity: int) -> None:
        self.chain, self.capacity = chain, capacity
        monitored = np.unique(
            np.linspace(0, len(chain.values) - 1, MONITORED_CELL_COUNT).astype(int)
        )
        self.environments, self.flat_indices = (
            chain.environments[monitored],
            chain.flat_indices[monitored].astype(np.intp),
        )
        self.sweep_count, self.draw_interval = 0, 1
        self.genetic: list[Floats] = []
        self.scalars: list[tuple[float, ...]] = []
        self.draws: list[Floats] = []

    def run_sweep(self, burn_in: int, thin: int) -> None:
        chain, effects = self.chain, self.chain.effects
        self.sweep_count += 1
        keep = self.sweep_count > burn_in and (self.sweep_count - burn_in) % thin == 0
        chain.run_sweep(keep)
        if not keep:
            return
        if len(self.scalars) % self.draw_interval == 0:
            self.draws.append(effects.effects.copy())
            if len(self.draws) > self.capacity:
                self.draws, self.draw_interval = self.draws[::2], 2 * self.draw_interval
        self.genetic.append(effects.genetic.take(self.flat_indices))
        self.scalars.append((chain.error, *effects.get_hyperparameters(), *chain.means.tolist()))

    def get_traces(self) -> tuple[Array, Array, Array]:
        """Return, per kept draw, the hyperparameters, the means and the monitored predictions."""
        scalars, means = np.hsplit(np.array(self.scalars), [-len(self.chain.means)])
        return scalars, means, np.array(self.genetic) + means[:, self.environments]


def sample_posterior(chains: list[Chain], settings: BayesianSettings) -> PosteriorSamples:
    """Run `chains` for `settings.iterations` sweeps or, if that is auto, until convergence."""
    burn_in, thin = settings.burn_in, settings.thin
    is_automatic = settings.iterations == "auto"
    max_sweeps = settings.max_iterations if settings.iterations == "auto" else settings.iterations
    target_sweeps = (
        min(max_sweeps, burn_in + DRAWS_BEFORE_FIRST_CHECK * thin) if is_automatic else max_sweeps
    )
    stored_draw_count = int(
        np.clip(MAX_STORED_VALUES // chains[0].effects.effects.size, *STORED_DRAW_RANGE)
    )
    recorders = [_Recorder(chain, -(-stored_draw_count // len(chains))) for chain in chains]
    status = ""
    with Progress() as progress:
        while True:
            for chain_number, recorder in enumerate(recorders, start=1):
                while recorder.sweep_count < target_sweeps:
                    recorder.run_sweep(burn_in, thin)
                    if recorder.sweep_count % 20 == 0:
                        progress.update(
                            f"chain {chain_number}: sweep {recorder.sweep_count:,} "
                            f"of {target_sweeps:,}{status}"
                        )
            scalars, means, monitored = map(
                np.array, zip(*(recorder.get_traces() for recorder in recorders), strict=True)
            )
            rhat, ess = compute_rhat_and_ess(np.concatenate([scalars[..., :1], monitored], axis=2))
            converged = bool(rhat[1:].max() < MAX_RHAT and ess[1:].min() >= MIN_ESS)
            if converged or target_sweeps == max_sweeps:
                break
            status = f"; R-hat {rhat[1:].max():.3f}, effective sample size {ess[1:].min():.0f}"
            target_sweeps = min(max_sweeps, target_sweeps + (target_sweeps - burn_in) // 2)

    sums = sum(chain.effects.sums.astype(float) for chain in chains)
    effects, inclusion = np.asarray(sums) / (len(chains) * scalars.shape[1])
    names = ["var_error", *chains[0].effects.hyperparameter_names]
    return PosteriorSamples(
        effects,
        inclusion,
        draws=np.array([draw for recorder in recorders for draw in recorder.draws]),
        mean_draws=np.concatenate(
            [m[:: recorder.draw_interval] for m, recorder in zip(means, recorders, strict=True)]
        ),
        means=means.mean(axis=(0, 1)),
        traces=dict(zip(names, scalars.transpose(2, 0, 1), strict=True))
        | {"prediction": monitored[..., 0]},
        diagnostics={
            "iterations": target_sweeps,
            "chains": len(chains),
            "rhat": float(rhat[1:].max()),
            "ess": int(ess[1:].min()),
            "rhat_error": float(rhat[0]),
            "ess_error": int(ess[0]),
            "converged": converged,
        },
    )
