"""What the Snakefile does before and after its rules."""

import atexit
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from gxeflow.config.bundle import BUNDLE_DIRECTORY, read_yaml
from gxeflow.config.names import make_file_name
from gxeflow.config.reader import read_config
from gxeflow.config.resolve import resolve_config
from gxeflow.errors import GxeflowError
from gxeflow.pipeline.fork_server import run_fork_server
from gxeflow.pipeline.job_graph import JobGraph
from gxeflow.pipeline.output_directory import OutputDirectory
from gxeflow.pipeline.plan import Plan


def reload_config(config: dict[str, Any], config_settings: Any) -> dict[str, Any]:
    """Snakemake's `config`, with each `--configfile` parsed again by `read_config`.

    `config_settings` is the workflow's. Values of `--config` take precedence, and so does any
    top-level key that an including Snakefile has changed.
    """
    from snakemake.utils import update_config

    reloaded: dict[str, Any] = {}
    for source in *map(read_config, config_settings.configfiles), config_settings.config:
        update_config(reloaded, source)
    parsed = config_settings.overwrite_config
    return {
        key: reloaded[key] if key in reloaded and value == parsed.get(key) else value
        for key, value in config.items()
    }


def make_plan(config: dict[str, Any], files: Sequence[object]) -> Plan:
    """Plan the user's config, or the demo where it has no data sets: a study inherits nothing."""
    check_working_directory(Path.cwd())
    if "datasets" not in config:
        demo = read_yaml(BUNDLE_DIRECTORY / "config" / "config.yaml")
        config = demo | config
    try:
        plan = Plan(resolve_config(config))
        _check_writable(plan.output)
        if sys.platform in ("win32", "darwin"):
            check_name_case(plan)
        # Snakemake would report a cycle while it builds its graph, before `Run.start` verifies.
        OutputDirectory(JobGraph(plan)).verify_inputs()
        return plan
    except GxeflowError as error:
        raise GxeflowError(f"{', '.join(map(str, files)) or 'config'}: {error}") from None


def count_available_cores() -> int:
    """The number that `--cores all` stands for."""
    from snakemake.utils import available_cpu_count

    return int(available_cpu_count())


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the process with the error's message, where Snakemake would print a traceback."""
    try:
        yield
    except (GxeflowError, OSError) as error:
        print(f"gxeflow: {error}", file=sys.stderr)
        raise SystemExit(1) from None


def prepare_local_jobs(workflow: Any) -> None:
    """Cut the cost of starting each job, if the run's jobs are all on this machine."""
    if not workflow.local_exec:
        return
    # The limiter is for a cluster's queue. It adds a timer for each job, which then wakes the
    # scheduler every second until the run ends.
    workflow.scheduler.job_rate_limiter = None
    # A conda environment has another Python, and macOS's libraries do not survive a fork.
    if sys.platform == "linux" and not workflow.deployment_settings.deployment_method:
        stack = ExitStack()
        atexit.register(stack.close)
        with suppress(OSError):  # without a writable /tmp, each job imports for itself
            stack.enter_context(run_fork_server())


def check_working_directory(directory: PurePath) -> None:
    """cmd.exe, which starts the jobs on Windows, cannot run in a UNC path."""
    if directory.drive.startswith("\\\\"):
        raise GxeflowError(
            f"jobs cannot start in the network path {directory}. Map {directory.drive} to a drive "
            "letter and run from there, or use a local directory."
        )


def check_name_case(plan: Plan) -> None:
    """Refuse two names that would share a file on a case-insensitive file system."""
    name_groups: list[Iterable[str]] = [plan.datasets, plan.schemes, plan.models]
    name_groups += [dataset.traits for dataset in plan.datasets.values()]
    for names in name_groups:
        names_by_file: dict[str, str] = {}
        for name in names:
            if (other := names_by_file.setdefault(make_file_name(name).lower(), name)) != name:
                raise GxeflowError(
                    f"the names {other!r} and {name!r} differ only in case, so on this system "
                    "their results would share a file. Rename one."
                )


def _check_writable(output: str) -> None:
    directory = next(
        path for path in [Path(output), *Path(output).absolute().parents] if path.exists()
    )
    if not directory.is_dir() or not os.access(directory, os.W_OK | os.X_OK):
        raise GxeflowError(
            f"'output': cannot write in {directory}. Allow it, or choose another directory."
        )
