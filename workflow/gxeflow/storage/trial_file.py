"""Serialises a `Trial` as plain arrays and JSON, for a trial file or a part of a model file.

The string keys here are part of the model file format. Each is spelt out next to its attribute,
so renaming an attribute does not change a file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

import numpy as np

from gxeflow.findings import Finding
from gxeflow.storage.codec import Codec, Converted, NamedArrays, Prefixed
from gxeflow.storage.files import Provenance, read_arrays, write_arrays
from gxeflow.storage.parentage_codec import decode_parentage, encode_parentage
from gxeflow.trial import Markers, Pedigree, Trait, Trial
from gxeflow.trial.hybrids import Parents
from gxeflow.trial.scales import Scale
from gxeflow.trial.secondary import Secondary
from gxeflow.trial.tables import EnvironmentTable, LineInfo, LineTable, RecordLabels

if TYPE_CHECKING:
    import pandas as pd

SCALE_CODEC = Codec(
    Scale,
    kind=Converted("scale/kind", str),
    minimum=Converted("scale/minimum", float),
    maximum=Converted("scale/maximum", float),
    is_declared=Converted("scale/is_declared", bool),
)
TRAIT_CODEC = Codec(
    Trait,
    means="means",
    plots="plots",
    squares="squares",
    variances="variances",
    scale=SCALE_CODEC,
    transformed=Codec(
        Trait,
        means="transformed/means",
        plots="transformed/plots",
        squares="transformed/squares",
        variances="transformed/variances",
    ),
)
MARKERS_CODEC = Codec(
    Markers,
    names="markers/names",
    calls="markers/calls",
    chromosomes="markers/chromosomes",
    positions="markers/positions",
    alleles="markers/alleles",
    coding="markers/coding",
    # Added in format 3.
    genetic_positions="markers/genetic_positions",
    map_unit=Converted("markers/map_unit", str),
    is_letter_coded=Converted("markers/is_letter_coded", bool),
    imputation_scales="markers/imputation_scales",
)
PEDIGREE_CODEC = Codec(Pedigree, others="pedigree/others", rows="pedigree/rows")
SECONDARY_CODEC = Codec(
    Secondary,
    traits="secondary/traits",
    environments="secondary/environments",
    values="secondary/values",
)
PARENTS_CODEC = Codec(
    Parents,
    names="parents/names",
    pools="parents/pools",
    pool_names="parents/pool_names",
    pairs="parents/pairs",
    calls="parents/calls",
    heterosis="parents/heterosis",
    covariance="parents/covariance",
)
ENVIRONMENT_TABLE_CODEC = Codec(
    EnvironmentTable,
    names="environment_table/names",
    locations="environment_table/locations",
    years="environment_table/years",
    treatments="environment_table/treatments",
    attributes=Prefixed("environment_table/attributes/"),
)
LINE_TABLE_CODEC = Codec(
    LineTable,
    first_years="line_table/first_years",
    last_years="line_table/last_years",
    is_check="line_table/is_check",
    attributes=Prefixed("line_table/attributes/"),
    observed="line_table/observed",
    other_lines=Codec(
        LineInfo,
        names="other_lines/names",
        is_check="other_lines/is_check",
        attributes=Prefixed("other_lines/attributes/"),
    ),
)
RECORD_LABELS_CODEC = Codec(RecordLabels, values="values", mask="mask")
ALL_LINES_PREFIX = "all_lines/"


class TrialMetadata(TypedDict):
    """The JSON part of a stored trial. Older model files lack the keys that are not required."""

    lines: Sequence[str]
    environments: Sequence[str]
    traits: NotRequired[list[str]]
    with_kinship: NotRequired[list[str]]
    fixed_markers: Sequence[str]
    findings: NotRequired[Sequence[Finding]]  # read back as lists
    covariates: NotRequired[Mapping[str, list[float]]]
    record_labels: NotRequired[list[str]]  # the headings of `LineTable.record_labels`


def pack_trial(trial: Trial) -> tuple[NamedArrays, TrialMetadata]:
    """Return the trial's arrays by stored name, and its JSON metadata."""
    arrays: dict[str, np.ndarray | None] = {}
    for prefix, traits in {"trait": trial.traits, "with_kinship": trial.with_kinship}.items():
        for index, trait in enumerate(traits.values()):
            arrays |= TRAIT_CODEC.encode(trait, f"{prefix}{index}/")
    record_labels = trial.line_table.record_labels if trial.line_table else {}
    for index, labels in enumerate(record_labels.values()):
        arrays |= RECORD_LABELS_CODEC.encode(labels, f"record_labels{index}/")
    arrays |= {
        **ENVIRONMENT_TABLE_CODEC.encode(trial.environment_table),
        **LINE_TABLE_CODEC.encode(trial.line_table),
        **MARKERS_CODEC.encode(trial.markers),
        **PEDIGREE_CODEC.encode(trial.pedigree),
        **encode_parentage(trial.parentage),
        **SECONDARY_CODEC.encode(trial.secondary),
        **PARENTS_CODEC.encode(trial.parents),
        "ungenotyped_sources": trial.ungenotyped_sources if trial.ungenotyped_count else None,
        "kinship": trial.kinship,
        "similarity": trial.similarity,
        "saved_core": trial.saved_core,
    }
    metadata: TrialMetadata = {
        "lines": trial.lines,
        "environments": trial.environments,
        "traits": list(trial.traits),
        "with_kinship": list(trial.with_kinship),
        "fixed_markers": trial.fixed_markers,
        "findings": trial.findings,
        "covariates": trial.covariates,
        "record_labels": list(record_labels),
    }
    return {name: array for name, array in arrays.items() if array is not None}, metadata


def unpack_trial(arrays: NamedArrays, metadata: TrialMetadata, genotypes: bool = True) -> Trial:
    """Invert `pack_trial`. Markers, kinship and parentage are read only with `genotypes`."""

    def unpack_traits(prefix: str, names: list[str]) -> dict[str, Trait]:
        return {
            name: TRAIT_CODEC.decode(arrays, f"{prefix}{index}/")
            for index, name in enumerate(names)
        }

    record_labels = {
        heading: RECORD_LABELS_CODEC.decode(arrays, f"record_labels{index}/")
        for index, heading in enumerate(metadata.get("record_labels", ()))
    }
    line_table = LINE_TABLE_CODEC.decode_optional(arrays)
    return Trial(
        environment_table=ENVIRONMENT_TABLE_CODEC.decode_optional(arrays),
        line_table=line_table and replace(line_table, record_labels=record_labels),
        lines=tuple(metadata["lines"]),
        environments=tuple(metadata["environments"]),
        traits=unpack_traits("trait", metadata.get("traits", [])),
        with_kinship=unpack_traits("with_kinship", metadata.get("with_kinship", [])),
        markers=MARKERS_CODEC.decode_optional(arrays) if genotypes else None,
        kinship=arrays.get("kinship") if genotypes else None,
        findings=tuple(Finding(*finding) for finding in metadata.get("findings", ())),
        pedigree=PEDIGREE_CODEC.decode_optional(arrays),
        parentage=decode_parentage(arrays) if genotypes else None,
        secondary=SECONDARY_CODEC.decode_optional(arrays),
        parents=PARENTS_CODEC.decode_optional(arrays),
        ungenotyped_sources=arrays.get("ungenotyped_sources", np.zeros(0, str)),
        covariates=metadata.get("covariates", {}),
        similarity=arrays.get("similarity"),
        fixed_markers=tuple(metadata["fixed_markers"]),
        saved_core=arrays.get("saved_core"),
    )


def write_trial(path: Path, trial: Trial, provenance: Provenance) -> None:
    trial_arrays, metadata = pack_trial(trial)
    arrays, all_lines_metadata = dict(trial_arrays), None
    if trial.all_lines:  # stored without what `Trial.replace_all_lines` restores
        all_lines_arrays, all_lines_metadata = pack_trial(
            replace(trial.all_lines, markers=None, kinship=None, parentage=None, findings=())
        )
        arrays |= {ALL_LINES_PREFIX + key: array for key, array in all_lines_arrays.items()}
    table_columns = {name: list(table) for name, table in trial.tables.items()}
    for name, table in trial.tables.items():
        for column, values in table.items():
            if values.dtype.kind not in "fi":
                values, labels = values.factorize()
                arrays[f"{name}/{column}/labels"] = np.array(labels.tolist(), dtype=str)
            arrays[f"{name}/{column}"] = np.asarray(values)
    # "size" comes first, so that `gxeflow.pipeline.resources` can read it without numpy.
    write_arrays(
        path,
        arrays,
        {
            "size": trial.size,
            **metadata,
            "all_lines": all_lines_metadata,
            "tables": table_columns,
            "provenance": provenance,
        },
    )


def read_trial(
    path: Path, genotypes: bool = False, all_lines: bool = False
) -> tuple[Trial, dict[str, str]]:
    """Return the trial and its input files' hashes. See `unpack_trial` for `genotypes`.

    `Trial.all_lines` is read only if `all_lines` is true.
    """
    arrays, metadata = read_arrays(path)
    trial = unpack_trial(arrays, cast(TrialMetadata, metadata), genotypes)
    if all_lines and metadata.get("all_lines"):
        keys = [key for key in arrays if key.startswith(ALL_LINES_PREFIX)]
        all_lines_arrays = {key.removeprefix(ALL_LINES_PREFIX): arrays[key] for key in keys}
        trial = trial.replace_all_lines(unpack_trial(all_lines_arrays, metadata["all_lines"]))
    return replace(trial, tabulate=partial(_read_tables, path)), metadata["provenance"]["inputs"]


def _read_tables(path: Path) -> dict[str, pd.DataFrame]:
    import pandas as pd  # deferred, so that fit jobs do not import it

    arrays, metadata = read_arrays(path)

    def read_column(key: str) -> Any:
        labels = arrays.get(f"{key}/labels")
        return arrays[key] if labels is None else pd.Categorical.from_codes(arrays[key], labels)

    return {
        name: pd.DataFrame({column: read_column(f"{name}/{column}") for column in columns})
        for name, columns in metadata["tables"].items()
    }


def read_trial_provenance(path: Path) -> dict[str, Any]:
    """Read the settings, code digest and input hashes that a trial file was made from."""
    provenance = read_arrays(path)[1]["provenance"]
    return {"settings": provenance["settings"], "inputs": provenance["inputs"]}
