"""`Fit`, the user's handle on a model of one trait, and the loading of one from a model file."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from gxeflow.api.cross_plans import plan_crosses
from gxeflow.api.keys import CrossesKeywords, ListInput
from gxeflow.api.list_models import export_table, gather_models, rank_models, require_fitted
from gxeflow.api.trials import File, Table
from gxeflow.config.files import CandidateFileEntry
from gxeflow.config.ranking import ListConfig
from gxeflow.config.resolve import (
    resolve_file,
    resolve_path,
)
from gxeflow.data.tables.opening import open_table
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings.rendering import render_list_notes
from gxeflow.partitions.folds import read_cell_masks
from gxeflow.selection.alignment import Candidates, read_trial_candidates
from gxeflow.selection.gain import estimate_gain
from gxeflow.selection.loci_table import tabulate_loci
from gxeflow.selection.model_file import is_model_file, read_model, write_model
from gxeflow.selection.parents import tabulate_parents
from gxeflow.selection.predictions import predict_all, predict_candidates, predict_cells
from gxeflow.selection.ranking import rank_lines, store_list_settings
from gxeflow.selection.result import TableResult
from gxeflow.selection.saved_model import SavedModel
from gxeflow.selection.trait_table import tabulate_trait_correlations
from gxeflow.storage.protection import preserve_edited_result, require_distinct_output
from gxeflow.trial import Mask, Trial


@dataclass(frozen=True, repr=False)
class Fit:
    """A model fitted to one trait of a trial. The `trial` of a loaded one has no phenotypes."""

    trial: Trial
    _saved: SavedModel
    _last_candidates: list[Candidates] = field(default_factory=list)  # at most one, for `save`
    _fit_trait: Callable[[str], SavedModel] | None = None  # fits another trait likewise
    _input_paths: list[Path] = field(default_factory=list)  # in addition to the trial's

    @property
    def trait(self) -> str:
        return self._saved.trait

    @property
    def model(self) -> str:
        return self._saved.model

    @property
    def structure(self) -> str:
        return self._saved.structure

    def __repr__(self) -> str:
        return f"Fit({self.model}, {self.structure}, trait {self.trait!r}, {self.trial})"

    @property
    def details(self) -> pd.DataFrame:
        """Variance components, heritabilities and choices: this fit's rows of `fits.csv`."""
        return pd.DataFrame(self._saved.fitted.details)

    @property
    def diagnostics(self) -> dict[str, pd.DataFrame]:
        """By name: marker effects, traces, likelihood curves; as far as the model has them."""
        return {
            name: pd.concat(map(pd.DataFrame, tables), ignore_index=True)
            for name, tables in self._saved.fitted.tables.items()
        }

    @property
    def loci(self) -> pd.DataFrame:
        """The large loci, as in `loci.csv`; empty if the model found none, or looked for none."""
        return tabulate_loci(self._saved)

    @property
    def genetic_correlations(self) -> pd.DataFrame:
        """A row per ordered pair of environments; empty for a model that estimates none."""
        environments = self._saved.genotypes.environments
        return pd.DataFrame(self._saved.fitted.tabulate_correlations(environments))

    @property
    def trait_correlations(self) -> pd.DataFrame:
        """A row per ordered pair of traits, as in `trait_correlations.csv`; empty for one trait."""
        return tabulate_trait_correlations(self._saved)

    def predict(self, markers: Table | None = None, cells: Table | None = None) -> pd.DataFrame:
        """Return line, environment, predicted, genomic and sd for every line of the fit.

        `markers` has other lines to predict instead. `cells`, with the columns line and
        environment, restricts the prediction to those pairs, which is faster.
        """
        if markers is not None and cells is not None:
            raise GxeflowError("give `markers` or `cells`, not both.")
        if markers is not None:
            return export_table(
                predict_candidates(self._saved, self._read_markers(markers, "markers"))
            )
        if cells is None:
            return export_table(TableResult(predict_all(self._saved)))
        prediction_mask = read_cell_mask(cells, self._saved.genotypes, "cells")
        return export_table(TableResult(predict_cells(self._saved, prediction_mask)))

    def rank(self, candidates: Table | None = None, **keys: Unpack[ListInput]) -> pd.DataFrame:
        """The trial's lines, and any `candidates`, as in `ranking.csv`.

        `keys` are the fields of `ListConfig`. An `index` or `limits` fits the other traits with
        this fit's settings. `attrs["notes"]` describe the list in sentences, and
        `attrs["findings"]` as records with a code.
        """
        models, settings = gather_models([self], keys)
        return export_table(rank_models(models, settings, self._read_candidates(candidates)))

    def estimate_gain(self, **keys: Unpack[ListInput]) -> pd.DataFrame:
        """The cohorts' means, as in `genetic_gain.csv`; `keys` are the list's weights and checks.

        `attrs["per_year"]` is their slope, and `attrs["se"]` its standard error.
        """
        settings = gather_models([self], keys)[1]
        gain, findings = estimate_gain(self._saved, settings.weights, settings.checks)
        if gain is None:
            raise GxeflowError(
                " ".join(render_list_notes(findings))
                or "genetic gain needs lines first tested in two or more years, fitted by gblup, "
                "gk or ak with the structure `auto` or `seasons`."
            )
        gain.cohorts.attrs = {"per_year": gain.per_year, "se": gain.standard_error}
        return gain.cohorts

    def combining_ability(
        self, candidates: Table | None = None, **keys: Unpack[ListInput]
    ) -> pd.DataFrame:
        """The GCA of a hybrid trial's parents and `candidates`, as in `combining_ability.csv`."""
        new_parents = self._read_candidates(candidates)
        settings = gather_models([self], keys | {"index": {}, "limits": {}})[1]
        return tabulate_parents(
            self._saved, rank_lines(self._saved, settings, new_parents).table, settings, new_parents
        )

    def crosses(
        self, parents: Any = None, candidates: Table | None = None, **keys: Unpack[CrossesKeywords]
    ) -> pd.DataFrame:
        """Every pair of `parents`, with a plan, as in `crosses.csv`; see `gxeflow.crosses`."""
        return plan_crosses([self], parents, candidates, keys)

    def save(self, path: File, candidates: Table | None = None, **keys: Unpack[ListInput]) -> None:
        """Write a model file. `keys` are as for `rank`, and become its lists' defaults.

        With an `index` or `limits`, the file also has those traits' models. A check that is not in
        the trial comes from `candidates`, or else from those ranked last.
        """
        output_path = resolve_path(path, "path")
        if candidates is not None:
            self._read_markers(candidates, "candidates")
        require_distinct_output(
            output_path, [*self.trial.input_paths, *self._input_paths], "`path`"
        )
        if output_path.exists() and not is_model_file(output_path):
            raise GxeflowError(
                f"`path` is {output_path}, which exists and is no model file. Choose another name."
            )
        preserve_edited_result(output_path)
        models, settings = gather_models([self], keys)
        models = {trait: self._store_checks(model, settings) for trait, model in models.items()}
        selection = replace(models.pop(self.trait), other_models=models)
        write_model(output_path, selection)

    def _store_checks(self, model: SavedModel, settings: ListConfig) -> SavedModel:
        known_lines = {*model.genotypes.lines, *model.known_checks, *model.unlisted_records}
        if not (other_checks := set(settings.checks) - known_lines):
            return store_list_settings(model, settings, None)
        if not self._last_candidates:
            raise GxeflowError(
                f"the trial lacks the checks {format_examples(sorted(other_checks))}. Correct "
                "their names, or pass their calls as `candidates`."
            )
        ranking = rank_lines(model, settings, self._last_candidates[0], with_trial=False)
        return store_list_settings(model, settings, ranking.table)

    def _read_candidates(self, candidates: Table | None) -> Candidates | None:
        return None if candidates is None else self._read_markers(candidates, "candidates")

    def _read_markers(self, markers: Table, argument: str) -> Candidates:
        entry = resolve_file(markers, argument, CandidateFileEntry)
        if isinstance(entry.file, str):
            self._input_paths.append(Path(entry.file).absolute())
        self._last_candidates[:] = [read_trial_candidates(entry, self.trial)]
        return self._last_candidates[0]


def load_model(path: File) -> Fit:
    """Open a model file: a study's model.npz or selection.npz, or one from `Fit.save`."""
    saved = read_model(model_path := resolve_path(path, "model"))
    require_fitted(saved)
    return Fit(saved.genotypes, saved, _input_paths=[model_path.absolute()])


def read_cell_mask(cells: Table, trial: Trial, argument: str) -> Mask:
    """The (m, n) mask of the line and environment pairs in `cells`, passed as `argument`."""
    empty_mask = np.zeros((len(trial.environments), len(trial.lines)), dtype=bool)
    if isinstance(cells, pd.DataFrame) and cells.empty:
        return empty_mask
    return read_cell_masks(open_table(resolve_file(cells, argument)), trial).get("", empty_mask)
