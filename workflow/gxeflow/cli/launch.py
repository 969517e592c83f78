"""`gxeflow init` and `gxeflow run`: the workflow from an installed package, in any directory."""

import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from gxeflow.config.bundle import BUNDLE_DIRECTORY
from gxeflow.errors import GxeflowError

CONFIG = Path("config", "config.yaml")
# With any of these, the user wants Snakemake's own words.
SNAKEMAKE_OUTPUT_OPTION = re.compile(
    r"-[npq]|--(dry|logger|verbose|quiet|printshell|dag|rulegraph|summary|detailed|list|lint|report|unlock|touch)"
)
HELP = """\
usage: gxeflow run [CONFIG] [TARGET] [--cores N] [further options]

Runs the workflow in this directory, and ends with the best lines and where the results are.
CONFIG is a YAML or JSON file; by default config/config.yaml, or else a simulated trial.

targets:
  (none)            everything: the lists, cross-validation and report.html
  lists             only the lists, crosses and saved models, which is much quicker
  up_to_qc          only read and clean the files; also up_to_kernels, up_to_fits,
                    up_to_tables and up_to_figures

options:
  --configfile FILE the same as CONFIG
  --cores N         by default all
  -n, --dry-run     show what would run, and run nothing
  -R FILE           make this file again, and all that follows from it
  --profile PATH    submit to a cluster, as with config/profiles/slurm
  -p                show every job, in Snakemake's own words

Any other option goes to Snakemake; `snakemake --help` lists them.
"""
STAGE = re.compile(r"lists|up_to_[a-z]+")
CONFIG_OPTIONS = "--configfile", "--configfiles"
# Snakemake's options that take one path, and those that take all paths up to the next option.
PATH_OPTIONS = "--profile", "--workflow-profile"
PATH_LIST_OPTIONS = "-R", "--forcerun", "-U", "--until", "-O", "--omit-from"


def copy_example_configs(directory: Path) -> list[Path]:
    """Copy the example configs and the cluster profile. Returns those that were not there yet."""
    written = []
    for source in sorted((BUNDLE_DIRECTORY / "config").rglob("*.yaml")):
        target = directory / source.relative_to(BUNDLE_DIRECTORY)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            written.append(shutil.copyfile(source, target))
    return written


def _split_config_paths(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return the config files, named with or without `--configfile`, and the other arguments."""
    config_paths, others, option = [], [], ""
    for previous, argument in pairwise(["", *arguments]):
        if argument.startswith("-"):
            option, _, value = argument.partition("=")
            if option not in CONFIG_OPTIONS:
                others.append(argument)
            elif value:
                config_paths.append(value)
                option = ""
        elif option in CONFIG_OPTIONS:
            if STAGE.fullmatch(argument):
                others.insert(0, argument)
            else:
                config_paths.append(argument)
        elif (
            previous not in PATH_OPTIONS
            and option not in PATH_LIST_OPTIONS
            and _is_config(argument)
        ):
            config_paths.append(argument)
        else:
            others.append(argument)
    if not config_paths and option in CONFIG_OPTIONS:
        raise GxeflowError(f"{option} needs a path.")
    return config_paths, others


def _is_config(argument: str) -> bool:
    """A JSON file may also be a target, such as a list's ranking.json."""
    path = Path(argument)
    if path.suffix == ".json":
        return path.is_file() and '"datasets"' in path.read_text("utf-8", "replace")
    return path.suffix.lower() in (".yaml", ".yml") and "=" not in argument


def run(arguments: list[str]) -> NoReturn:
    """Become Snakemake, on all cores and with the directory's config unless told otherwise."""
    if {"-h", "--help"}.intersection(arguments):
        print(HELP, end="")
        sys.exit()
    from gxeflow.config.reader import read_config  # fit jobs import this module, but no YAML
    from gxeflow.pipeline.startup import exit_on_error

    with exit_on_error():
        config_paths, arguments = _split_config_paths(arguments)
        if not config_paths and CONFIG.is_file():
            config_paths = [str(CONFIG)]
        for path in config_paths:
            read_config(path)  # Snakemake's errors name no line
    command = [
        sys.executable,
        "-P",
        "-Xutf8",  # Snakemake opens its log in the default encoding
        "-m",
        "snakemake",
        "--snakefile",
        str(BUNDLE_DIRECTORY / "Snakefile"),
        *arguments,
    ]
    if not any(re.match(r"-c|-j|--cores|--jobs|--profile", argument) for argument in arguments):
        command += ["--cores", "all"]
    if config_paths:
        command += ["--configfile", *config_paths]
    if not any(map(SNAKEMAKE_OUTPUT_OPTION.match, arguments)):
        command += ["--logger", "gxeflow"]
    replace_process(command)


def replace_process(command: list[str]) -> NoReturn:
    """Run `command` in place of this process, so that the caller gets its exit status."""
    if sys.platform == "win32":
        # There `os.execv` exits at once, and leaves arguments with spaces unquoted.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console also sends Ctrl-C to the child
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
