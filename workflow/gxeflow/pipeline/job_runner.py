"""Runs one job's step: with a log, with its writes recorded, and with its failure explained."""

import gc
import hashlib
import io
import json
import os
import sys
import time
import traceback
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from gxeflow import progress
from gxeflow.config.json_codec import decode_value
from gxeflow.config.memory import require_memory
from gxeflow.errors import GxeflowError
from gxeflow.storage.atomic import before_replace
from gxeflow.storage.manifest import Entry, Manifest

OUTPUT_VARIABLE = "GXEFLOW_OUTPUT_DIRECTORY"  # unset when a step is run outside the workflow
LINEAGE = "lineage"  # the setting that stands for the job's identity and dependencies

type EncodedSettings = dict[str, Any]  # a `JobSettings` as JSON, with its `LINEAGE`


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class JobLog(io.StringIO):
    """A log file whose digest enters the manifest before each flush extends the file."""

    def __init__(self, path: Path | None, manifest: Manifest | None) -> None:
        super().__init__()
        self._path, self._manifest = path, manifest
        self._digest, self._mode = hashlib.sha256(), "wb"

    def flush(self) -> None:
        text = self.getvalue().encode(errors="backslashreplace")
        self.seek(0)
        self.truncate()
        if not (text and self._path):
            return
        self._digest.update(text)
        if self._manifest:
            relative_path = self._manifest.get_relative_path(self._path)
            self._manifest.append_entry(Entry(relative_path, self._digest.hexdigest(), ""))
        with self._path.open(self._mode) as file:
            file.write(text)
        self._mode = "ab"


@cache
def import_step(kind: str) -> ModuleType:
    """Imports are most of a short job, and garbage collection during them is a fifth of that."""
    gc.disable()
    try:
        return import_module(f"gxeflow.pipeline.steps.{kind}")
    finally:
        gc.freeze()
        gc.enable()


def run_job(
    kind: str,
    settings: EncodedSettings,
    paths: dict[str, Path],
    log_path: Path | None,
    required_mb: int,
    gpu_count: int,
) -> int:
    """Return the exit status. A failure is reported in the log and on standard error."""
    start_time, progress.to_log = time.perf_counter(), True
    manifest = None
    if output_directory := os.environ.get(OUTPUT_VARIABLE):
        manifest = Manifest(Path(output_directory))
        before_replace.set(partial(manifest.record_write, fingerprint=hash_json(settings)))
        if kind == "fit":
            name = hash_json(manifest.get_relative_path(paths["output"]))
            paths = paths | {"checkpoints": manifest.state_directory / "checkpoints" / name}
    settings = {name: value for name, value in settings.items() if name != LINEAGE}
    log = JobLog(log_path, manifest)
    try:
        with redirect_stdout(log):
            print(kind, json.dumps(settings), flush=True)
            require_memory(required_mb * 1e6)
            if gpu_count:
                import_module("gxeflow.models.neural.device").require_gpu()
            run_step = import_step(kind).run
            run_step(decode_value(run_step.__annotations__["settings"], settings), **paths)
            print(f"Done in {time.perf_counter() - start_time:.2f} s.", flush=True)
        return 0
    except (GxeflowError, OSError) as error:
        cause = str(error)
    except MemoryError:
        cause = "it ran out of memory."
    except Exception:
        cause = f"\n{traceback.format_exc()}"
    message = f"gxeflow: the step {kind} failed to make {paths['output']}: {cause}"
    print(f"\n{message}\nIts log is {log_path}\n", file=sys.stderr)
    with suppress(OSError):
        print(message, file=log, flush=True)
    return 1
