"""The trial's genotypes as models receive them: without phenotypes, so all fits share them."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, cast
from weakref import WeakKeyDictionary, proxy

import numpy as np

from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES
from gxeflow.kernels import equations
from gxeflow.kernels.lines import KernelKey, Lines
from gxeflow.kernels.single_step import (
    ConditionalCovariance,
    ConditionalScales,
    SingleStep,
    build_single_step,
)
from gxeflow.kernels.tagging import DEFAULT_UNTAGGED_FRACTION, estimate_untagged_fraction
from gxeflow.trial import Array, Indices, Mask, Trial
from gxeflow.trial.calls import CodedCalls, count_calls_per_line, iterate_marker_blocks
from gxeflow.trial.hybrids import CrossCalls, Parents, compute_heterozygosity

NO_MARKERS = np.zeros(0, np.intp)


@dataclass(eq=False)
class KernelArrays:
    """One kernel's cached arrays. Each is None until it is computed."""

    matrix: Array | None = None
    decomposition: Array | None = None
    centring_constants: Array | None = None


class Panel:
    """Markers or kinship of the trial's n lines, with lazily cached derived arrays.

    `dosages` is (n, p) and `kinship` is (n, n). `fixed_marker_indices` are the markers to fit as
    fixed effects, and `pedigree` is `Pedigree.rows`. `decompositions` are precomputed; see
    `gxeflow.kernels.shared`.

    If the trial has k ungenotyped lines, they are the last rows. `dosages` then has only the other
    n − k, and `relationship` is H; see `gxeflow.kernels.single_step`.
    """

    def __init__(
        self,
        dosages: CodedCalls | None = None,
        kinship: Array | None = None,
        fixed_marker_indices: Indices = NO_MARKERS,
        pedigree: Array | None = None,
        decompositions: Mapping[str, Array] | None = None,
    ) -> None:
        self.dosages, self.fixed_marker_indices, self.pedigree = (
            dosages,
            fixed_marker_indices,
            pedigree,
        )
        self.all_calls = dosages  # includes the trial's lines outside `core`
        self.imputation_scales: Array | None = None  # of the rows of `all_calls`
        self.decompositions = {} if decompositions is None else decompositions
        if kinship is not None:
            self.relationship = kinship
        self.kernels: dict[KernelKey, KernelArrays] = {}
        # LRU cache of decompositions of submatrices, least recently used first.
        self.subset_decompositions: dict[tuple[KernelKey, bytes], tuple[Array, Array]] = {}
        self.mean_heterozygosity: float | None = None  # set only if heterozygosity is a regressor
        self.hybrid_parents: Parents | None = None  # set only if some of them have no markers
        # The last parents' calls, their G with the panel's lines, and G among them.
        self.parent_relationships: tuple[CodedCalls, Array, Array] | None = None
        self.parent_panel: Panel | None = None  # the panel that this is a subset of
        self._subset_cache: dict[bytes, Panel] = {}
        self.ungenotyped_count = 0
        self._source: tuple[Trial, Panel] | None = None  # the trial, and its genotyped lines' panel
        self.conditional_scales = ConditionalScales()
        self.relative_variances: Array | None = None  # (n,); see `rescale_variances`
        self._rescaled_cache: dict[Hashable, Panel] = {}

    @classmethod
    def from_trial(
        cls,
        trial: Trial,
        summary: Mapping[str, Array] | None = None,
        decompositions: Mapping[str, Array] | None = None,
    ) -> Panel:
        """Build the panel of `trial`. Given a precomputed `summary`, kernels need no calls."""
        markers, pedigree = trial.markers, trial.pedigree.rows if trial.pedigree else None
        fixed_marker_indices = np.flatnonzero(
            np.isin(markers.names if markers else [], trial.fixed_markers)
        )
        core = trial.core[: len(trial.core) - trial.ungenotyped_count]
        if summary is not None and trial.ungenotyped_count:
            summary = summary if np.array_equal(summary["core"], core) else None
        elif summary is not None:
            core = summary["core"].astype(np.intp)
        calls = markers.select_calls(core, np.arange(len(markers.names))).calls if markers else None
        unrelated = markers is None and trial.kinship is None and summary is None
        kinship = np.eye(len(core)) if unrelated else trial.kinship
        panel = cls(calls, kinship, fixed_marker_indices, pedigree, decompositions)
        panel.core, panel.all_calls = core, markers.calls if markers else None
        panel.imputation_scales = markers.imputation_scales if markers else None
        if trial.parents and trial.parents.covariance is not None:
            panel.hybrid_parents = trial.parents
        if markers and trial.parents and trial.parents.heterosis:
            panel.mean_heterozygosity = float(compute_heterozygosity(markers.calls).mean())
        if summary is not None:
            panel.relationship, panel.fixed = summary["relationship"], summary["fixed"]
            panel.untagged_variance_fraction = float(summary["missed_share"])
            if "moments" in summary:
                panel.moments = summary["moments"]
        return panel._add_ungenotyped_lines(trial) if trial.ungenotyped_count else panel

    def _add_ungenotyped_lines(self, trial: Trial) -> Panel:
        panel = Panel(self.dosages, None, self.fixed_marker_indices, self.pedigree)
        panel.core, panel.all_calls = trial.core, self.all_calls
        panel.imputation_scales = self.imputation_scales
        panel.ungenotyped_count, panel._source = trial.ungenotyped_count, (trial, self)
        return panel

    @cached_property
    def _single_step(self) -> SingleStep | None:
        if self._source is None:
            return None
        trial, panel = self._source
        return build_single_step(trial, panel.core, panel.relationship)

    @property
    def regression(self) -> Array | None:
        """R, of the ungenotyped lines on the others."""
        return self._single_step.regression if self._single_step else None

    @cached_property
    def conditional(self) -> ConditionalCovariance | None:
        """C, before `conditional_scales`."""
        return self._single_step.conditional if self._single_step else None

    @property
    def line_count(self) -> int:
        return len(self.core)

    @property
    def genotyped_count(self) -> int:
        """The number of leading rows that have markers or a kinship."""
        return self.line_count - self.ungenotyped_count

    @property
    def genotyped_rows(self) -> Indices:
        """The trial's rows of the first `genotyped_count` lines."""
        return self.core[: self.genotyped_count]

    def find_ungenotyped(self, lines: Lines) -> Mask:
        """Return the (k,) mask of `lines` whose genotypes are expectations."""
        if lines.rows is not None:
            return lines.rows >= self.genotyped_count
        if lines.regression is None or lines.variance_deficit is None:
            return np.zeros(len(lines), dtype=bool)
        return lines.variance_deficit > 0

    def extend_rows(self, values: Array, rows: Indices) -> Array:
        """Return `rows` of the genotyped lines' (g, s) `values`, or else their expectations."""
        if self.regression is None:
            return values[rows]
        is_genotyped = rows < len(values)
        extended = values[rows * is_genotyped]
        extended[~is_genotyped] = self.regression[rows[~is_genotyped] - len(values)] @ values
        return extended

    def transfer_weights(self, weights: Array) -> Array:
        """Return (q, g) weights on the genotyped lines' markers, equivalent to (q, n) `weights`."""
        count, result = self.genotyped_count, weights
        if self.regression is not None:
            result = weights[:, :count] + weights[:, count:] @ self.regression
        if self.imputation_scales is not None:
            result = result * self.imputation_scales[self.genotyped_rows, 0]
        return result.astype(weights.dtype, copy=False)

    @property
    def nonmarker_relationship(self) -> Array:
        """The part of `relationship` that `dosages` do not give: (q, q), for the last q lines."""
        if self.dosages is None:
            return self.relationship
        if self.conditional is None:
            return np.zeros((0, 0))
        return self.conditional.scale_matrix(self.conditional_scales)

    def rescale_conditional(self, scales: ConditionalScales) -> Panel:
        """Return the panel whose H has C under `scales`. The most recent one is cached."""
        if self.conditional is None or scales == self.conditional_scales:
            return self
        if scales not in self._rescaled_cache:
            panel, start = self._copy_for_rescaling(scales), self.genotyped_count
            panel.conditional_scales = scales
            panel.relationship[start:, start:] += self.conditional.scale_matrix(
                scales
            ) - self.conditional.scale_matrix(self.conditional_scales)
        return self._rescaled_cache[scales]

    def rescale_variances(self, relative_variances: Array) -> Panel:
        """Return this `unrelated` panel with its diagonal times the (n,) `relative_variances`."""
        if (key := relative_variances.tobytes()) not in self._rescaled_cache:
            panel = self._copy_for_rescaling(key)
            panel.relative_variances, panel.decompositions = relative_variances, {}
            panel.relationship *= relative_variances
        return self._rescaled_cache[key]

    def _copy_for_rescaling(self, key: Hashable) -> Panel:
        """Return a copy without the arrays derived from `relationship`, cached under `key`."""
        self._rescaled_cache.clear()
        panel = self._rescaled_cache[key] = copy(self)
        panel.relationship = self.relationship.copy()
        panel.kernels, panel.subset_decompositions, panel._subset_cache = {}, {}, {}
        vars(panel).pop("median_distance", None)
        return panel

    @property
    def rescaling_key(self) -> Hashable:
        """Identifies this panel among the rescaled copies of one panel."""
        variances = self.relative_variances
        return self.conditional_scales if variances is None else variances.tobytes()

    @cached_property
    def core(self) -> Indices:
        """The trial's rows that the panel holds; see `Trial.core`."""
        return np.arange(len(self.relationship if self.dosages is None else self.dosages))

    def group_lines(self, rows: Indices) -> list[tuple[Indices, Lines]]:
        """Split the trial's `rows` into (indices into `rows`, lines): core lines, then others."""
        in_core = np.isin(rows, self.core)
        parts = [(np.flatnonzero(in_core), Lines(rows=np.searchsorted(self.core, rows[in_core])))]
        if not in_core.all():
            calls = cast(CodedCalls, self.all_calls)[rows[~in_core]]
            lines = Lines(dosages=calls)
            if (scales := self.imputation_scales) is not None:
                lines = replace(lines, imputation_scales=scales[rows[~in_core]])
            parts.append((np.flatnonzero(~in_core), lines))
        return [part for part in parts if len(part[0])]

    def summary(self) -> dict[str, Array]:
        """Return the arrays that take a pass over the markers, for reuse by `Panel.of`."""
        arrays: dict[str, np.ndarray] = {
            "relationship": self.relationship,
            "core": self.core,
            "fixed": self.fixed,
            "missed_share": np.array(self.untagged_variance_fraction),
        }
        return arrays if self.dosages is None else arrays | {"moments": self.moments}

    def evict_kernel(self, kernel: KernelKey) -> None:
        """Evict the cached arrays of `kernel`."""
        self.kernels.pop(kernel, None)

    @property
    def calls(self) -> CodedCalls:
        assert self.dosages is not None, "this panel has no markers"
        return self.dosages

    @cached_property
    def moments(self) -> Array:
        if self._source:
            return self._source[1].moments
        return equations.compute_marker_moments(cast(CodedCalls, self.all_calls))

    @cached_property
    def relationship(self) -> Array:
        """G, or H if there are ungenotyped lines; (n, n)."""
        if not (self._source and self._single_step):
            matrix = equations.compute_relationship(self.calls, self.moments)
            if self.imputation_scales is not None:
                equations.attenuate_submatrix(matrix, self.imputation_scales[self.core])
            if parents := self.hybrid_parents:
                matrix += parents.compute_nonmarker_relationships(*[parents.pairs[self.core]] * 2)
            return matrix
        is_large = self.line_count > MAX_SHARED_KERNEL_LINES and self.dosages is not None
        return self._single_step.extend_relationship(
            self._source[1].relationship, np.float32 if is_large else float
        )

    @cached_property
    def unrelated(self) -> bool:
        """Whether there are no markers and the relationship matrix is diagonal."""
        if self.dosages is not None:
            return False
        matrix = self.relationship
        return bool(not matrix[0, 1:].any() and np.count_nonzero(matrix) == len(matrix))

    @cached_property
    def median_distance(self) -> float:
        if self.parent_panel is not None:
            return self.parent_panel.median_distance
        return float(equations.compute_median_distance(self.relationship))

    @cached_property
    def untagged_variance_fraction(self) -> float:
        """The fraction of a locus's variance that the markers do not tag."""
        if self.dosages is None:
            return DEFAULT_UNTAGGED_FRACTION
        return estimate_untagged_fraction(self.dosages, self.moments, self.relationship)

    def standardise_dosages(self, lines: Lines, markers: slice | Indices = slice(None)) -> Array:
        """Return the (k, p) standardised calls X of `lines`, optionally only at `markers`."""
        if lines.rows is not None and lines.rows.max(initial=0) >= len(self.calls):
            x = equations.standardise_calls(self.calls[:, markers], self.moments[:, markers])
            return self.extend_rows(x, lines.rows)
        calls = (
            self.calls[:, markers][lines.rows]
            if lines.dosages is None
            else lines.dosages[:, markers]
        )
        return equations.standardise_calls(calls, self.moments[:, markers])

    @cached_property
    def fixed(self) -> Array:
        """(n, f) centred fixed covariates: the fixed markers' dosages, then heterozygosity."""
        if self.dosages is None:
            return np.zeros((len(self.relationship), 0))
        fixed = self.compute_fixed_covariates(Lines(dosages=self.dosages))
        return self.extend_rows(fixed, np.arange(self.line_count))

    def compute_fixed_covariates(self, lines: Lines) -> Array:
        """Return the (k, f) fixed covariates of `lines`; see `fixed`."""
        if lines.dosages is None:
            return self.fixed[lines.rows]
        fixed = np.zeros((len(lines), 0))
        if len(self.fixed_marker_indices):
            fixed = (
                self.standardise_dosages(lines, self.fixed_marker_indices)
                * self.moments[1, self.fixed_marker_indices]
            )
        if self.mean_heterozygosity is None:
            return fixed
        return np.column_stack(
            [fixed, compute_heterozygosity(lines.dosages) - self.mean_heterozygosity]
        )

    def compute_mean_genotype(self, lines: Lines) -> Array:
        """Return the (p,) mean of the standardised calls of `lines`."""
        return np.hstack(
            [
                self.standardise_dosages(lines, block).mean(axis=0)
                for block in iterate_marker_blocks(self.calls)
            ]
        )

    def compute_call_rates(self, lines: Lines) -> Array:
        """Return the (k,) fractions of the panel's markers that are called; 1 without markers.

        An ungenotyped line has 1, since the kernel already holds the uncertainty of its calls.
        """
        if self.dosages is None or isinstance(lines.dosages, CrossCalls):
            return np.ones(len(lines))
        if lines.dosages is None:
            return self._core_call_rates[lines.rows]
        return count_calls_per_line(lines.dosages) / self.calls.shape[1]

    @cached_property
    def _core_call_rates(self) -> Array:
        rates = self.compute_call_rates(Lines(dosages=self.calls))
        return np.pad(rates, (0, self.line_count - len(rates)), constant_values=1)

    def compute_completeness(self, lines: Lines) -> Array:
        """Return the (k,) call rates of `lines` relative to the panel's highest, capped at 1."""
        max_call_rate = self.compute_call_rates(Lines(rows=np.arange(self.genotyped_count))).max()
        return np.minimum(self.compute_call_rates(lines) / max_call_rate, 1)

    def get_subset(self, rows: Indices) -> Panel:
        """Return a panel of sorted `rows` with this panel's `median_distance`.

        Bandwidths therefore carry over. The most recent subset is cached, with its derived arrays.
        """
        if rows.tobytes() not in self._subset_cache:
            self._subset_cache = {rows.tobytes(): self._build_subset(rows)}
        return self._subset_cache[rows.tobytes()]

    def _build_subset(self, rows: Indices) -> Panel:
        panel = Panel(kinship=equations.select_submatrix(self.relationship, rows))
        panel.parent_panel, panel.fixed = proxy(self), self.fixed[rows]
        if self.conditional is not None:
            ungenotyped_rows = rows[rows >= self.genotyped_count] - self.genotyped_count
            panel.conditional = self.conditional.select_lines(ungenotyped_rows)
            panel.conditional_scales = self.conditional_scales
            panel.ungenotyped_count = len(ungenotyped_rows)
        if self.pedigree is not None:
            panel.pedigree = self.pedigree[np.ix_(rows, np.append(rows, -1))]
        return panel


def cache_per_panel[Result](
    compute: Callable[..., Result], get_owner: Callable[[Any], object] = lambda subject: subject
) -> Callable[..., Result]:
    """Memoise `compute(panel, *arguments)` for the lifetime of the panel.

    For another type of first argument, `get_owner` maps it to the object whose lifetime bounds the
    cache.
    """
    caches: WeakKeyDictionary[object, dict[Hashable, Result]] = WeakKeyDictionary()

    @wraps(compute)
    def call_memoised(subject: Any, *arguments: Hashable) -> Result:
        cache = caches.setdefault(get_owner(subject), {})
        if arguments not in cache:
            cache[arguments] = compute(subject, *arguments)
        return cache[arguments]

    return call_memoised
