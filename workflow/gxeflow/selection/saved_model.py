"""A fitted model with everything that ranking needs, independent of the phenotype files."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from gxeflow.config.model import ModelConfig
from gxeflow.config.model_settings import ModelSettings
from gxeflow.config.ranking import CrossesConfig, ListConfig
from gxeflow.data.genotypes.samples import MAX_DISCORDANCE_RATE
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding
from gxeflow.findings.rendering import summarise_data_findings
from gxeflow.findings.templates import DROPPED_ENVIRONMENT_CODES
from gxeflow.kernels.imputation import get_assayed_calls
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.kernels.pedigree_lines import build_pedigree_lines
from gxeflow.models.interface import Task, import_model
from gxeflow.models.noise import add_excess_noise, compute_signal_fractions
from gxeflow.models.runner import fit_trial, require_device
from gxeflow.models.separation import compute_target_shares
from gxeflow.models.trial_fit import TrialFit
from gxeflow.selection.alignment import Candidates
from gxeflow.trial import Array, Indices, Mask, Records, Trial
from gxeflow.trial.calls import decode_calls
from gxeflow.trial.genotypes import compute_pedigree_rows
from gxeflow.trial.hybrids import CrossCalls
from gxeflow.trial.tables import Labels

MAX_UNLISTED_LINES = 200  # those with the most plots


@dataclass(frozen=True, eq=False)
class StudyValues:
    """A study's values of the limited traits that a single trait's model cannot predict."""

    lines: NDArray[np.str_]  # (k,)
    traits: NDArray[np.str_]  # (t,)
    values: Array  # (k, t)
    call_digests: NDArray[np.uint64]  # (k,); zero for the trial's own lines
    is_unchecked: Mask  # (k, t); see `LimitedTraits`


@dataclass(frozen=True, eq=False)
class SavedModel:
    trait: str
    model: str  # its name in the registry
    structure: str
    settings: ModelSettings
    genotypes: Trial  # without traits
    observed: Mask  # (m, n), the training cells
    spread: float  # pooled SD of the records within environments
    fitted: TrialFit
    panel: Panel
    ranking: ListConfig | None = None  # default settings of its lists, once it is saved with any
    # Values, by environment, of the checks that were supplied as candidates.
    known_checks: dict[str, list[float]] = field(default_factory=dict)
    data_findings: list[Finding] = field(default_factory=list)  # see `summarise_data_findings`
    has_secondary_input: bool = False  # whether the trial had secondary traits, used or not
    left_out: list[str] = field(default_factory=list)  # environments that cleaning removed
    # Each environment's multiple of an equal share; see `gxeflow.models.separation`.
    target_shares: list[float] = field(default_factory=list)
    # Cross-validated accuracy for "new" and "retested" lines, if a full run measured it.
    accuracy: dict[str, float] = field(default_factory=dict)
    # The same by test year, if `accuracy` is forward accuracy; None if it is from random folds.
    accuracy_by_year: dict[str, dict[str, float]] | None = None
    # Records, by environment, of possible checks that the fit lacks; see `compute_check_values`.
    unlisted_records: dict[str, list[float]] = field(default_factory=dict)
    records: Array | None = None  # (2, m, n) values and noise, if the state lacks them
    # A saved selection also has its other traits' models, and the config's `crosses`.
    other_models: dict[str, SavedModel] = field(default_factory=dict)
    crosses: CrossesConfig | None = None
    # A single trait's model has these instead.
    study_values: StudyValues | None = None
    index_traits: list[str] = field(default_factory=list)

    def retain_posterior(self) -> SavedModel:
        """Return a copy that solves the model once; see `TrialFit.retain_posterior`."""
        return replace(self, fitted=self.fitted.retain_posterior())

    def replace_panel(self, panel: Panel) -> SavedModel:
        """Return a copy with an equal `panel`, such as one whose relationships are computed."""
        return replace(self, panel=panel, fitted=replace(self.fitted, panel=panel))

    def select_horizon(self, horizon: str) -> SavedModel:
        """Return a copy whose values are for `horizon`; "auto" is next season, if it can be."""
        has_seasons = self.fitted.get_season_posterior() is not None
        if horizon == "next_season" and self.fitted.parts and not has_seasons:
            raise GxeflowError(
                f"`horizon: next_season` needs records of {self.trait!r} from two or more years, "
                "fitted by gblup, gk or ak with the structure `auto` or `seasons`. If `gxeflow "
                "check` shows no years, name their column in `columns: {year:}`."
            )
        for_next_season = has_seasons and horizon != "observed"
        return replace(self, fitted=replace(self.fitted, for_next_season=for_next_season))

    def get_training_records(self) -> Records:
        """Return the (m, n) records of the panel's lines, on the scale of the posteriors."""
        if self.records is not None:
            return Records(*self.records)
        values, noise = np.full((2, len(self.observed), len(self.panel.core)), [[[np.nan]], [[0]]])
        for environments, posterior in self.fitted.iter_posteriors():
            if (records := posterior.restore_records()) is None:
                raise GxeflowError("this model file is too old to hold its records. Fit it again.")
            values[environments], noise[environments] = records.values, records.noise
        return Records(values, noise)

    @property
    def chance_of_signal(self) -> float:
        return min(float(row.get("chance_of_signal", 1)) for row in self.fitted.details)

    @property
    def levels(self) -> Array:
        """(m,) environment means. An environment without records has the others' average."""
        return self.fitted.restore_values(self.fitted.compute_levels()[:, None])[:, 0]

    @property
    def has_auxiliary_records(self) -> Mask | None:
        """(n,) mask of lines with auxiliary records; None if the fit has no auxiliary trait."""
        masks = [
            posterior.auxiliary_traits.columns.observed
            for _, posterior in self.fitted.iter_posteriors()
            if posterior.auxiliary_traits
        ]
        if not masks:
            return None
        has_records = np.zeros(len(self.genotypes.lines), dtype=bool)
        has_records[self.panel.core] = np.vstack(masks).any(axis=0)
        return has_records

    def group_candidates(self, candidates: Candidates) -> list[tuple[Indices, Lines]]:
        """Split the candidates into (indices, lines) groups: tested lines first, then new ones."""
        rows, has_other_calls = self.match_candidate_names(candidates)
        is_tested = (rows >= 0) & ~has_other_calls & self.recorded[rows]
        candidate_lines = self._get_candidate_lines(candidates)
        parts = [
            (
                np.flatnonzero(is_tested),
                Lines(rows=np.searchsorted(self.panel.core, rows[is_tested])),
            ),
            (
                np.flatnonzero(~is_tested),
                candidate_lines[np.flatnonzero(~is_tested)] if is_tested.any() else candidate_lines,
            ),
        ]
        return [part for part in parts if len(part[0])]

    @property
    def recorded(self) -> Mask:
        """(n,) mask of lines with records of any trait in the fit."""
        return (
            np.vstack(
                [
                    self.observed,
                    *([] if self.has_auxiliary_records is None else [self.has_auxiliary_records]),
                ]
            ).any(axis=0)
            != 0
        )

    def list_candidate_sources(self, candidates: Candidates) -> Labels:
        """Return the (k,) `relationship_source` of `candidates`, as in `group_candidates`."""
        if candidates.parents and isinstance(candidates.calls, CrossCalls):
            return candidates.parents.list_relationship_sources(candidates.calls.pairs)
        rows, has_other_calls = self.match_candidate_names(candidates)
        is_tested = (rows >= 0) & ~has_other_calls & self.recorded[rows]
        sources = np.full(len(rows), "markers")
        if candidates.relationships is not None:
            sources = np.where(candidates.relationships[:, :-1].any(axis=1), "pedigree", "none")
        return np.where(is_tested, self.genotypes.relationship_sources[rows], sources)

    def _get_candidate_lines(self, candidates: Candidates) -> Lines:
        trial, names = self.genotypes, candidates.names
        if candidates.relationships is not None:
            return build_pedigree_lines(trial, self.panel, candidates.relationships)
        if trial.pedigree is None:
            return Lines(dosages=candidates.calls)
        if trial.parentage:
            rows = compute_pedigree_rows(trial.parentage, trial.lines, names)
        else:
            row_by_name = {n: i for i, n in enumerate([*trial.lines, *trial.pedigree.others])}
            rows = trial.pedigree.rows[[row_by_name.get(name, -1) for name in names]]
        return Lines(dosages=candidates.calls, pedigree_rows=rows)

    def match_candidate_names(self, candidates: Candidates) -> tuple[Indices, Mask]:
        """Match k candidates to the trial's lines by name.

        Return their (k,) rows in the trial, with −1 for no match, and a (k,) mask of the matches
        whose calls disagree.
        """
        if candidates.parents:  # untested crosses, which may have no calls
            return np.full(len(candidates.names), -1), np.zeros(len(candidates.names), dtype=bool)
        row_by_name = {name: i for i, name in enumerate(self.genotypes.lines)}
        rows = np.array([row_by_name.get(name, -1) for name in candidates.names])
        has_other_calls = np.zeros(len(rows), dtype=bool)
        if candidates.relationships is not None:
            return rows, has_other_calls
        calls = self.panel.all_calls
        assert calls is not None
        for i in np.flatnonzero((rows >= 0) & (rows < len(calls))):
            differences: Array = np.abs(
                decode_calls(candidates.calls[i]) - get_assayed_calls(self.panel, rows[i])
            )
            has_other_calls[i] = (differences > 0.5).sum() > MAX_DISCORDANCE_RATE * (
                ~np.isnan(differences)
            ).sum()
        return rows, has_other_calls


def list_dropped_environments(trial: Trial) -> list[str]:
    dropped = {f.values["name"] for f in trial.findings if f.code in DROPPED_ENVIRONMENT_CODES}
    return sorted(dropped - set(trial.environments))


def select_list_trial(config: ModelConfig, trial: Trial) -> Trial:
    """Return `trial.all_lines` if the model can fit ungenotyped lines, and otherwise `trial`."""
    return select_module_trial(config.module if config.inputs else None, trial)


def select_module_trial(module: str | None, trial: Trial) -> Trial:
    """As `select_list_trial`, given the model's `module`; None if the model has no `inputs`."""
    if trial.all_lines is None or trial.parents:
        return trial
    return trial if module and import_model(module).needs_genotypes else trial.all_lines


def _collect_unlisted_records(trial: Trial, trait: str) -> dict[str, list[float]]:
    """Return, by ungenotyped line, its means in the environments of `trial`."""
    if (all_lines := trial.all_lines) is None or trait not in all_lines.traits:
        return {}
    records, start = all_lines.traits[trait], all_lines.genotyped_count
    plot_counts = sum(other.plots[:, start:].sum(axis=0) for other in all_lines.traits.values())
    rows = start + np.sort(np.argsort(-np.asarray(plot_counts), kind="stable")[:MAX_UNLISTED_LINES])
    is_environment = np.array(trial.environments)[:, None] == all_lines.environments
    means = records.means[np.ix_(is_environment.argmax(axis=1), rows)]
    means[~(is_environment.any(axis=1) & trial.traits[trait].observed.any(axis=1))] = np.nan
    return dict(zip(np.array(all_lines.lines)[rows].tolist(), means.T.tolist(), strict=True))


def train_model(
    config: ModelConfig,
    trial: Trial,
    trait: str,
    panel: Panel,
    task: Task,
    held_out: Mask | None = None,
) -> SavedModel:
    """Fit `trait` to the cells outside the (m, n) mask `held_out`, and return a savable model.

    `trial` is a result of `select_list_trial`, and `panel` is its panel.
    """
    require_device(config)
    held_out = np.zeros_like(trial.traits[trait].observed) if held_out is None else held_out
    fitted = fit_trial(
        config.module, trial, trait, held_out, panel, replace(task, inputs=config.inputs)
    )
    records, untransformed_records = (
        trial.select_training_records(trait, held_out, is_transformed).select_lines(panel.core)
        for is_transformed in (bool(fitted.scale), False)
    )
    pooled_sd = np.nan
    if fitted.parts:
        has_records = records.observed.any(axis=1)
        observed_records = Records(
            untransformed_records.values[has_records], untransformed_records.noise[has_records]
        )
        pooled_sd = add_excess_noise(
            observed_records, compute_signal_fractions(observed_records, panel)
        ).standardise_values()[2]
    genotypes = replace(
        trial,
        traits={},
        with_kinship={},
        tabulate=dict,
        findings=(),
        similarity=None,
        secondary=None,
        all_lines=None,
        saved_core=panel.core,
    )
    identifiers = trait, config.name, task.structure, task.settings
    return SavedModel(
        *identifiers,
        genotypes,
        trial.traits[trait].observed & ~held_out,
        pooled_sd,
        replace(fitted, single_trait_parts=[]),
        panel,
        data_findings=summarise_data_findings(trial.findings, trait),
        has_secondary_input=bool(trial.secondary),
        unlisted_records=_collect_unlisted_records(trial, trait),
        target_shares=compute_target_shares(trial, trait, held_out, panel).tolist(),
        left_out=list_dropped_environments(trial),
        records=None
        if all(posterior.restore_records() for _, posterior in fitted.iter_posteriors())
        else np.array([records.values, records.noise]),
    )
