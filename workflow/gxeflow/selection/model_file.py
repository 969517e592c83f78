"""Serialises a `SavedModel` as an .npz of plain arrays and JSON, without pickle.

Users keep these files, so every released `FORMAT` must open in every later release. Each stored
key is spelt out next to its attribute, so renaming an attribute does not change a file.
"""

import tokenize
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from gxeflow.config.json_codec import decode_value, encode_value
from gxeflow.config.ranking import CrossesConfig, ListConfig
from gxeflow.config.registry import get_registered_models
from gxeflow.config.version import VERSION
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding, make_finding
from gxeflow.kernels.panel import Panel
from gxeflow.models.bounded_fit import BoundedFit, attach_response
from gxeflow.models.interface import import_model
from gxeflow.models.response import Response
from gxeflow.models.trial_fit import FitPart, TrialFit
from gxeflow.selection.saved_model import SavedModel, StudyValues
from gxeflow.storage.codec import Codec, NamedArrays
from gxeflow.storage.files import Provenance, read_arrays, write_arrays
from gxeflow.storage.trial_file import SCALE_CODEC, TrialMetadata, pack_trial, unpack_trial
from gxeflow.trial import Trial

FILE_KIND, FORMAT = "gxeflow model", 3
# What numpy, zipfile and json raise on a corrupt file or one of another type.
CORRUPT_FILE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError),
    *(LookupError, TypeError, ValueError, AttributeError, tokenize.TokenError),
)
STUDY_VALUES_CODEC = Codec(
    StudyValues,
    lines="study_values/lines",
    traits="study_values/traits",
    values="study_values/values",
    call_digests="study_values/call_digests",
    is_unchecked="study_values/is_unchecked",
)
RESPONSE_CODEC = Codec(
    Response,
    scale=SCALE_CODEC,
    widths="response/widths",
    offsets="response/offsets",
    gains="response/gains",
    dispersions="response/dispersions",
    slopes="response/slopes",
    error_scales="response/error_scales",
)


def write_model(path: Path, model: SavedModel, provenance: Provenance | None = None) -> None:
    trial_arrays, trial_metadata = pack_trial(model.genotypes)
    arrays = dict(trial_arrays)
    other_models = enumerate(model.other_models.values())
    metadata = {
        "kind": FILE_KIND,
        "format": FORMAT,
        "version": VERSION,
        **trial_metadata,
        **_pack_model(model, "", arrays),
        "other_models": [_pack_model(other, f"model{i}/", arrays) for i, other in other_models],
        "arrays": list(arrays),
        "provenance": provenance,
    }
    write_arrays(path, arrays, metadata)


def read_model(path: Path) -> SavedModel:
    if not path.is_file():
        raise GxeflowError(f"there is no file {str(path)!r}. Correct the path.")
    try:
        arrays, metadata = read_arrays(path)
        if metadata["kind"] != FILE_KIND:
            raise ValueError(metadata["kind"])
        if metadata["format"] > FORMAT:
            raise GxeflowError(
                f"{path} has format {metadata['format']}, from gxeflow {metadata.get('version')}, "
                f"but this gxeflow ({VERSION}) reads up to format {FORMAT}. Upgrade it."
            )
        # Reading an array verifies its checksum.
        arrays = {name: arrays[name] for name in metadata["arrays"]}
        trial = unpack_trial(arrays, cast(TrialMetadata, metadata))
        unpack = partial(_unpack_model, arrays, trial, Panel.from_trial(trial))
        other_models = map(unpack, metadata.get("other_models", ()))
        return replace(
            unpack(metadata), other_models={other.trait: other for other in other_models}
        )
    except CORRUPT_FILE_ERRORS:
        raise GxeflowError(
            f"{path} is damaged, or is not a gxeflow model. Name a study's selection.npz or "
            "model.npz; if this is one, copy it again."
        ) from None


def is_model_file(path: Path) -> bool:
    """Return True for a model file, and for an empty file, which is also safe to replace."""
    with suppress(*CORRUPT_FILE_ERRORS):
        return not path.stat().st_size or read_arrays(path)[1]["kind"] == FILE_KIND
    return False


def list_training_digests(path: Path) -> list[str]:
    """Return the SHA-256 of each input file of the study that saved this model."""
    with suppress(*CORRUPT_FILE_ERRORS):
        return list(read_arrays(path)[1]["provenance"]["inputs"].values())
    return []


def _pack_model(model: SavedModel, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Add one trait's arrays to `arrays`, named with `prefix`, and return its JSON metadata."""
    arrays |= {f"{prefix}observed": model.observed, f"{prefix}unseen": model.fitted.unseen}
    arrays |= {} if model.records is None else {f"{prefix}records": model.records}
    arrays |= STUDY_VALUES_CODEC.encode(model.study_values, prefix)
    if isinstance(model.fitted, BoundedFit):
        arrays |= RESPONSE_CODEC.encode(model.fitted.response, prefix)
    parts, codec = [], import_model(model.fitted.module).state_codec
    names_by_id: dict[int, str] = {}
    for index, (environments, state) in enumerate(model.fitted.parts):
        state_arrays = codec.encode(state)
        # Under `single`, parts may share one large array, which is stored once.
        names = {
            key: names_by_id.setdefault(id(array), f"{prefix}part{index}/{key}")
            for key, array in state_arrays.items()
        }
        arrays |= {names[key]: array for key, array in state_arrays.items()}
        parts.append({"environments": environments, "arrays": names})
    return {
        "trait": model.trait,
        "model": model.model,
        "structure": model.structure,
        "settings": model.settings,
        "spread": model.spread,
        "ranking": encode_value(model.ranking) or {},
        "known_checks": model.known_checks,
        "left_out": model.left_out,
        "worth": model.target_shares,
        "accuracy": model.accuracy,
        "accuracy_by_year": model.accuracy_by_year,
        "ungenotyped": model.unlisted_records,
        "crosses": encode_value(model.crosses) or {},
        "index_traits": model.index_traits,
        "has_secondary_input": model.has_secondary_input,
        "data_findings": model.data_findings,
        "prefix": prefix,
        "parts": parts,
        "details": model.fitted.details,
    }


def _unpack_model(
    arrays: NamedArrays, trial: Trial, panel: Panel, metadata: dict[str, Any]
) -> SavedModel:
    """Invert `_pack_model`. A key that an older format lacks takes a default."""
    prefix, module = (
        metadata.get("prefix", ""),
        get_registered_models()[metadata["model"]]["module"],
    )
    codec = import_model(module).state_codec
    parts = [
        FitPart(
            np.array(part["environments"]),
            codec.decode({key: arrays[name] for key, name in part["arrays"].items()}),
        )
        for part in metadata["parts"]
    ]
    unseen = arrays[f"{prefix}unseen"]
    fitted = TrialFit(module, panel, len(trial.environments), parts, unseen, metadata["details"])
    response = RESPONSE_CODEC.decode_optional(arrays, prefix)
    findings = [Finding(*finding) for finding in metadata.get("data_findings", ())]
    # Format 2 stores rendered text in place of findings.
    findings += [make_finding("data_summary", text=n, codes=[]) for n in metadata.get("notes", ())]
    return SavedModel(
        trait=metadata["trait"],
        model=metadata["model"],
        structure=metadata["structure"],
        settings=metadata["settings"],
        spread=metadata["spread"],
        ranking=decode_value(ListConfig, metadata["ranking"] or None),
        known_checks=metadata["known_checks"],
        genotypes=trial,
        panel=panel,
        observed=arrays[f"{prefix}observed"],
        fitted=attach_response(fitted, response) if response else fitted,
        # Added in format 2.
        records=arrays.get(f"{prefix}records"),
        left_out=metadata.get("left_out", []),
        target_shares=metadata.get("worth", []),
        accuracy=metadata.get("accuracy", {}),
        unlisted_records=metadata.get("ungenotyped", {}),
        # Added in format 3.
        accuracy_by_year=metadata.get("accuracy_by_year"),
        crosses=decode_value(CrossesConfig, metadata.get("crosses") or None),
        index_traits=metadata.get("index_traits", []),
        has_secondary_input=metadata.get("has_secondary_input", False),
        data_findings=findings,
        study_values=STUDY_VALUES_CODEC.decode_optional(arrays, prefix),
    )
