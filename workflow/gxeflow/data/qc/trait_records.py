"""The state of one trait during cleaning: its values, findings and questions."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import get_trait_setting
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.qc.scale_inference import resolve_scale
from gxeflow.data.qc.trait_keys import get_unit_factors
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import Answer, ask
from gxeflow.trial import Array, Indices, Mask
from gxeflow.trial.scales import Scale

MAX_STANDARD_ERROR_RATIO = 1e4  # to the median; more than any change of units explains


class TraitRecords:
    """A copy of one trait's values, which each cleaning step mutates."""

    def __init__(self, plots: Plots, name: str, dataset: DatasetConfig) -> None:
        self.plots, self.name, self.dataset = plots, name, dataset
        self.values, self.errors = plots.values[name].copy(), plots.errors.get(name)
        self.real = list(get_trait_setting(dataset.real, name) or ())
        self.missing = list(get_trait_setting(dataset.missing, name) or ())
        self.units = get_unit_factors(dataset, name)
        self.scale = plots.scales.get(name)
        self.rare_codes: list[float] = []
        self.findings: list[Finding] = []
        self.questions: list[Finding] = []

    @property
    def groups(self) -> list[Indices]:
        """Each environment's recorded plots, except those over `MAX_STANDARD_ERROR_RATIO`."""
        is_usable = ~np.isnan(self.values)
        if self.errors is not None and is_usable.any():
            is_usable &= ~(
                self.errors
                > MAX_STANDARD_ERROR_RATIO * (np.median(self.errors[is_usable]) or np.inf)
            )
        return self.plots.environments.groups(is_usable)

    def find_scale(self, excluded_codes: Collection[float] = ()) -> Scale | None:
        """Return the scale that `scales` gives, or that records other than those codes show."""
        is_excluded = np.isin(self.raw_values, [*excluded_codes, *self.rare_codes])
        groups = [remaining for rows in self.groups if len(remaining := rows[~is_excluded[rows]])]
        setting = get_trait_setting(self.dataset.scales, self.name)
        scale = resolve_scale(setting, self.name, self.values, groups) if groups else None
        if scale is None or scale.is_declared:
            return scale
        # A record that the config keeps disproves an inferred bound.
        is_kept = self.is_real | (self.dataset.qc.keep_outliers and not excluded_codes)
        kept = self.values[is_kept]
        return None if ((kept < scale.minimum) | (kept > scale.maximum)).any() else scale

    def get_environment_name(self, plot: int | np.intp) -> str:
        return self.plots.environments.names[self.plots.environments.codes[plot]]

    @property
    def raw_values(self) -> Array:
        """The remaining records before `units` are applied, as `missing` must list them."""
        return np.where(np.isnan(self.values), np.nan, self.plots.values[self.name])

    @property
    def is_real(self) -> Mask:
        return np.isin(self.raw_values, self.real) | np.isin(self.values, self.real)

    def add_finding(self, code: str, **values: Any) -> None:
        self.findings.append(make_finding(code, self.name, **values))

    def add_question(self, code: str, answers: list[Answer], **values: Any) -> None:
        error = ask(code, answers, self.name, source=self.plots.source, **values)
        self.questions += error.questions

    @property
    def has_other_traits(self) -> bool:
        return len(self.plots.values) > 1 or bool(self.dataset.secondary)

    def compute_line_means(self, groups: list[Indices]) -> Array:
        """(len(groups), n), with NaN where a line has no record."""
        line_means = np.full((len(groups), len(self.plots.lines.names)), np.nan)
        for index, rows in enumerate(groups):
            lines = self.plots.lines.codes[rows]
            totals, counts = (
                np.bincount(lines, w, line_means.shape[1]) for w in (self.values[rows], None)
            )
            np.divide(totals, counts, out=line_means[index], where=counts > 0)
        return line_means
