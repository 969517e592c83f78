"""Schemes whose number of partitions depends on the data: those with the setting `shards`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.fit_settings import PartitionSettings
from gxeflow.config.names import derive_seed, make_natural_sort_key
from gxeflow.config.registry import needs_phenotypes
from gxeflow.config.scheme import SchemeConfig
from gxeflow.errors import GxeflowError
from gxeflow.partitions.folds import read_folds
from gxeflow.partitions.forward import make_forward_partition
from gxeflow.partitions.labels import get_year_labels, read_labels
from gxeflow.partitions.random import Partition, merge_duplicate_cells
from gxeflow.trial import Mask, Trial

REMEDY = "Name the scheme's data sets under `datasets`."


@dataclass(frozen=True)
class SplitContext:
    """A splitter's input: a trial, and the `settings` of its partitions job."""

    trial: Trial
    settings: PartitionSettings
    dataset: DatasetConfig | None = None  # for `read_labels`

    @property
    def design(self) -> SchemeConfig:
        return self.settings.design

    @property
    def observed(self) -> Mask:
        """The (m, n) recorded cells of the trait that models are compared on."""
        return self.trial.find_compared_cells(self.settings.trait)

    @property
    def seed(self) -> int:
        return self.settings.scheme_seed

    @property
    def subject(self) -> str:
        """The trait and the data set, for error messages."""
        return f"{self.settings.trait!r} in {self.settings.dataset!r}"

    def read_labels(self) -> tuple[NDArray[np.str_], list[str]]:
        """Return the (m, n) labels of a scheme with `labels`, and their sorted distinct values."""
        if needs_phenotypes(self.design):
            assert self.dataset is not None
            labels = read_labels(self.dataset, self.design, self.trial, self.settings.trait)
        else:
            labels = get_year_labels(self.trial, self.observed)
        return labels, sorted(set(labels[self.observed].tolist()) - {""}, key=make_natural_sort_key)

    def make_partition(self, test: Mask) -> Partition:
        """The partition that hides the cells `test`, and those of the lines' near-duplicates."""
        representatives = self.trial.duplicate_indices
        return Partition(
            test, self.observed & merge_duplicate_cells(test, representatives)[:, representatives]
        )


type NamedPartitions = Iterator[tuple[str, Partition]]
type Splitter = Callable[[SplitContext], NamedPartitions]

SPLITTERS: dict[str, Splitter] = {}


def register_splitter(kind: str) -> Callable[[Splitter], Splitter]:
    """Decorate the function that yields (name, partition) for `kind` in `config/schemes.yaml`."""

    def register(splitter: Splitter) -> Splitter:
        SPLITTERS[kind] = splitter
        return splitter

    return register


@register_splitter("cv0")
def split_by_environment(context: SplitContext) -> NamedPartitions:
    """Hold out each environment that has records."""
    observed = context.observed
    for index in np.flatnonzero(observed.any(axis=1)).tolist():
        test = observed & (np.arange(len(observed)) == index)[:, None]
        yield context.trial.environments[index], Partition(test, test)


@register_splitter("cv00")
def split_by_environment_and_line(context: SplitContext) -> NamedPartitions:
    """Test a fold of an environment's lines; hide that environment, and those lines everywhere."""
    observed, representatives = context.observed, context.trial.duplicate_indices
    permutation = np.random.default_rng(context.seed).permutation(observed.shape[1])
    line_folds = (permutation % (context.design.folds or 1))[representatives]
    for environment, (environment_cells, _) in split_by_environment(context):
        has_record = environment_cells.any(axis=0)
        for fold in np.unique(line_folds[has_record]):
            is_test_line = has_record & (line_folds == fold)
            is_hidden_line = np.isin(representatives, representatives[is_test_line])
            hidden = environment_cells | (observed & is_hidden_line)
            yield f"{environment}/{fold + 1}", Partition(environment_cells & is_test_line, hidden)


@register_splitter("group")
def split_by_group(context: SplitContext) -> NamedPartitions:
    """Hold out each group, or each of `folds` random sets of groups."""
    labels, names = context.read_labels()
    _require_two_labels(context, names, "groups")
    folds = {name: [name] for name in names}
    if fold_count := context.design.folds:
        shuffled = np.random.default_rng(context.seed).permutation(names).tolist()
        folds = {
            str(fold + 1): shuffled[fold::fold_count] for fold in range(min(fold_count, len(names)))
        }
    for name, members in folds.items():
        yield name, context.make_partition(context.observed & np.isin(labels, members))


@register_splitter("forward")
def split_by_year(context: SplitContext) -> NamedPartitions:
    """Test each year but the first; hide that year and all later ones."""
    labels, years = context.read_labels()
    _require_two_labels(context, years, "years")
    table = None if needs_phenotypes(context.design) else context.trial.environment_table
    for index, year in enumerate(years[1:], start=1):
        if table:
            yield year, make_forward_partition(context.observed, table.years, int(year))
            continue
        hidden = context.observed & np.isin(labels, years[index:])
        yield year, Partition(context.observed & (labels == year), hidden)


def _require_two_labels(context: SplitContext, names: list[str], unit: str) -> None:
    if len(names) < 2:
        raise GxeflowError(
            f"the scheme {context.settings.scheme!r} needs two {unit}, but {context.subject} "
            f"has fewer. {REMEDY}"
        )


@register_splitter("parents")
def split_by_parent(context: SplitContext) -> NamedPartitions:
    """Hold out all hybrids of `fraction` of each pool's parents, and `fraction` / 2 of the rest."""
    if (parents := context.trial.parents) is None:
        raise GxeflowError(
            f"the scheme {context.settings.scheme!r} is for hybrids, but {context.subject} has "
            f"no `parents`. {REMEDY}"
        )
    fraction, representatives = context.design.fraction, context.trial.duplicate_indices
    tested_parents = np.unique(parents.pairs[context.observed.any(axis=0)])
    for repeat in range(context.design.repeats):
        rng, held_out_parents = np.random.default_rng(derive_seed(context.seed, repeat)), []
        for pool in np.unique(parents.pools):
            members = rng.permutation(tested_parents[parents.pools[tested_parents] == pool])
            held_out_count = min(round(fraction * len(members)), len(members) - 1)
            held_out_parents += members[:held_out_count].tolist()
        is_test_line = np.isin(parents.pairs, held_out_parents).any(axis=1)
        is_test_line |= (rng.random(len(representatives)) < fraction / 2)[representatives]
        yield str(repeat + 1), context.make_partition(context.observed & is_test_line)


@register_splitter("file")
def split_by_file(context: SplitContext) -> NamedPartitions:
    """Hold out the observed cells that the table `file` lists under each partition."""
    path = context.design.file or ""
    folds = read_folds(path, context.trial, context.design.encoding)
    tests = {name: cells & context.observed for name, cells in folds.items()}
    if not any(test.any() for test in tests.values()):
        raise GxeflowError(f"{path}: none of its cells has a record of {context.subject}. {REMEDY}")
    for name, test in tests.items():
        yield name, Partition(test, test)
