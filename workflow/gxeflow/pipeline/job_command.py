"""What a job's shell command needs, under bash and cmd.exe alike: its Python and its settings."""

import hashlib
import os
import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path

from gxeflow.config.bundle import BUNDLE_DIRECTORY, PACKAGE_DIRECTORY
from gxeflow.config.names import make_file_name
from gxeflow.pipeline.job_runner import OUTPUT_VARIABLE
from gxeflow.storage.atomic import write_atomically

# Not in the output directory, which a dry run or a refused run must not change.
SCRATCH_DIRECTORY = Path(".snakemake", "gxeflow")
# Python is found through PATH, since `sys.executable` would bypass a conda environment.
# Snakemake clears PYTHONPATH before it activates one, so the prefix sets that afterwards.
if sys.platform == "win32":
    PYTHON = "python"
    SHELL_PREFIX = 'set "PYTHONPATH=%GXEFLOW_PYTHONPATH%" &&'
else:
    PYTHON = "python3"
    SHELL_PREFIX = 'set -euo pipefail; export PYTHONPATH="$GXEFLOW_PYTHONPATH";'
PACKAGE_LOADER_TEMPLATE = """\
import importlib.util
import sys

spec = importlib.util.spec_from_file_location("gxeflow", {init_path!a})
sys.modules["gxeflow"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["gxeflow"])
"""


def format_command(kind: str, *arguments: str) -> str:
    """A rule's `shell:` template. The rule's `params.job` is a result of `write_settings_file`."""
    return " ".join(
        [PYTHON, "-m gxeflow step", kind, "{params.job:q}", *arguments, "--log {log[0]:q}"]
    )


@cache
def write_settings_file(settings_json: str) -> str:
    """Return the path of a file with `settings_json`, which no command line need hold or quote.

    The file is named by its digest, so Snakemake sees changed settings as a changed param.
    """
    digest = hashlib.sha256(settings_json.encode()).hexdigest()[:32]
    path = SCRATCH_DIRECTORY / "settings" / f"{digest}.json"
    _write_if_changed(path, settings_json)
    return path.as_posix()


def write_package_loader() -> Path:
    """Return a directory from which this gxeflow can be imported, but none of its neighbours.

    It holds a loader and not a symlink, which Windows reserves for administrators.
    """
    directory = SCRATCH_DIRECTORY / "loaders" / make_file_name(str(PACKAGE_DIRECTORY))
    source = PACKAGE_LOADER_TEMPLATE.format(init_path=str(PACKAGE_DIRECTORY / "__init__.py"))
    _write_if_changed(directory / "gxeflow" / "__init__.py", source)
    return directory.resolve()


def get_job_environment(output_directory: str, deployment: Collection[object]) -> dict[str, str]:
    """Variables with which a job runs this Python and this code, activated or not.

    With a `deployment` method such as conda, the environment's own Python comes first instead.
    """
    is_installed = BUNDLE_DIRECTORY.parent == PACKAGE_DIRECTORY
    import_paths = [] if is_installed else [str(PACKAGE_DIRECTORY.parent)]
    if not deployment:
        import_paths += os.environ.get("PYTHONPATH", "").split(os.pathsep)
    elif is_installed:  # its site-packages must not shadow the environment's libraries
        import_paths.append(str(write_package_loader()))
    return {
        "PATH": os.pathsep.join(
            [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
        ),
        "GXEFLOW_PYTHONPATH": os.pathsep.join(filter(None, import_paths)),
        OUTPUT_VARIABLE: output_directory,
        "PYTHONUTF8": "1",
        "PYTHONSAFEPATH": "1",
    }


def _write_if_changed(path: Path, text: str) -> None:
    content = text.encode()
    if not path.exists() or path.read_bytes() != content:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
