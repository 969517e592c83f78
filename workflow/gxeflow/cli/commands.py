"""The command line."""

import argparse
import io
import json
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from gxeflow.cli import launch
from gxeflow.config.version import VERSION
from gxeflow.errors import GxeflowError
from gxeflow.pipeline.job_runner import run_job
from gxeflow.storage.protection import preserve_edited_result, require_distinct_output

CROSS_OPTIONS = {
    "count": "crosses in the plan (20)",
    "progeny": "dh, inbred or f2 (dh)",
    "selected": "the share of progeny that will be kept (0.1)",
    "max_uses": "of one parent",
    "max_kinship": "the plan's mean",
    "map_unit": "cM, M, Mb or bp (from the map's heading, or else its positions)",
    "cm_per_mb": "for a physical map (such that a chromosome has 150 cM)",
}


class RepeatableOption(TypedDict):
    nargs: str
    action: str


# Values may follow one option, or each have its own.
REPEATABLE: RepeatableOption = {"nargs": "+", "action": "extend"}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="gxeflow", description="Genomic prediction in multi-environment plant breeding trials."
    )
    parser.add_argument("--version", action="version", version=f"gxeflow {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write a config for your files, or example configs")
    init.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="phenotypes, and any markers or other tables; or a directory for examples",
    )
    init.add_argument("--output", "-o", type=Path, metavar="CONFIG", help="(config/config.yaml)")
    init.set_defaults(command=run_init)

    commands.add_parser("run", help="run the workflow here; further arguments go to Snakemake")

    check = commands.add_parser("check", help="show how a config's files are read, and fit nothing")
    check.add_argument("config", type=Path)
    check.set_defaults(command=run_check)

    predict = commands.add_parser("predict", help="rank new lines from a saved model")
    predict.add_argument("model", type=Path, help="a study's selection.npz, or a model.npz")
    predict.add_argument("markers", type=Path, help="the lines' calls, in any supported format")
    predict.add_argument(
        "--output", "-o", type=Path, required=True, metavar="FILE", help="the list: .csv or .xlsx"
    )
    predict.add_argument(
        "--top", type=int, metavar="K", help="give the chance of being in the best K"
    )
    predict.set_defaults(command=run_predict)

    crosses = commands.add_parser("crosses", help="plan crosses from a saved model")
    crosses.add_argument(
        "models",
        type=Path,
        nargs="+",
        metavar="MODEL",
        help="a study's selection.npz; or a model.npz for each trait of the index and the limits",
    )
    crosses.add_argument(
        "--output", "-o", type=Path, required=True, metavar="FILE", help=".csv or .xlsx"
    )
    crosses.add_argument(
        "--parents",
        **REPEATABLE,
        metavar="LINE",
        help="their names, one number of the best (50), or a file such as decisions.csv",
    )
    for option in "--females", "--males":
        crosses.add_argument(
            option, **REPEATABLE, metavar="LINE", help="one side of each cross, given as --parents"
        )
    crosses.add_argument("--candidates", type=Path, metavar="FILE", help="calls of further lines")
    crosses.add_argument("--index", **REPEATABLE, metavar="TRAIT=WEIGHT")
    crosses.add_argument("--min", **REPEATABLE, metavar="TRAIT=VALUE", help="culling limits")
    crosses.add_argument("--max", **REPEATABLE, metavar="TRAIT=VALUE")
    crosses.add_argument(
        "--high-pressure",
        **REPEATABLE,
        metavar="TRAIT",
        help="apply its --min or --max to its value under the highest pressure",
    )
    crosses.add_argument(
        "--entries", **REPEATABLE, metavar="COLUMN=VALUE", help="the lines eligible as parents"
    )
    for key, text in CROSS_OPTIONS.items():
        crosses.add_argument(f"--{key.replace('_', '-')}", help=text)
    crosses.set_defaults(command=run_crosses)
    for command in predict, crosses:
        command.add_argument("--no-limits", action="store_true", help="ignore the saved limits")
        command.add_argument("--horizon", help="next_season or observed (as saved)")
        command.add_argument(
            "--coding",
            nargs=2,
            type=float,
            metavar=("LOW", "HIGH"),
            help="the candidates' numbers for the two homozygotes (inferred)",
        )

    step = commands.add_parser("step", help="run one job of the workflow; its rules call this")
    step.add_argument("name")
    step.add_argument("settings_path", type=Path, metavar="SETTINGS", help="a JSON file")
    step.add_argument("paths", nargs="*", metavar="NAME=PATH")
    step.add_argument("--fits", nargs="+", type=Path, help="the outputs of one or more partitions")
    step.add_argument("--needs-mb", type=int, default=0, help="refuse on a machine with less")
    step.add_argument("--gpus", type=int, default=0, help="unless 0, refuse without a GPU")
    step.add_argument("--log", type=Path)
    step.set_defaults(command=run_steps)

    server = commands.add_parser("serve-forks")  # not listed: only the workflow starts it
    server.add_argument("descriptor", type=int, help="of a listening socket")
    server.set_defaults(command=run_server)

    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["run"]:
        launch.run(arguments[1:])
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")  # as for a pipe on Windows
    try:
        return options.command(options)
    except (GxeflowError, OSError) as error:
        print(f"gxeflow: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def run_init(options: argparse.Namespace) -> int:
    paths = options.paths or [Path()]
    if len(paths) > 1 or paths[0].is_file() or (paths[0].suffix and not paths[0].is_dir()):
        from gxeflow.cli.init import write_config

        print(*write_config(paths, options.output), sep="\n")
        return 0
    for path in launch.copy_example_configs(paths[0]):
        print(f"Wrote {path}")
    print(f"`gxeflow run` runs {paths[0] / launch.CONFIG}: for now, a simulated trial.")
    return 0


def run_check(options: argparse.Namespace) -> int:
    from gxeflow.cli.check import check_config

    for line in check_config(options.config):
        print(line, flush=True)
    return 0


def run_predict(options: argparse.Namespace) -> int:
    from gxeflow.api import predict
    from gxeflow.api.keys import ListInput

    _check_output(options.output, [options.model], [options.markers])
    settings: ListInput = {} if options.top is None else {"top": options.top}
    if options.no_limits:
        settings["limits"] = {}
    if options.horizon:
        settings["horizon"] = options.horizon
    candidates = _attach_coding(options.markers, options.coding)
    return _write_table(options.output, predict(options.model, candidates, **settings), "line")


def run_crosses(options: argparse.Namespace) -> int:
    from gxeflow.api import crosses

    keys = {key: value for key in CROSS_OPTIONS if (value := getattr(options, key)) is not None}
    if options.no_limits and (options.min or options.max):
        raise GxeflowError("give `--no-limits`, or `--min` and `--max`, but not both.")
    keys |= {"limits": {}} if options.no_limits else {}
    keys |= {"horizon": options.horizon} if options.horizon else {}
    for column, _, value in (term.partition("=") for term in options.entries or ()):
        keys.setdefault("entries", {}).setdefault(column, []).append(value)
    if options.index:
        terms = (term.rpartition("=") for term in options.index)
        keys["index"] = {
            trait or weight: _parse_number(weight) if trait else 1 for trait, _, weight in terms
        }
    for key in "min", "max":
        for trait, _, value in (term.partition("=") for term in getattr(options, key) or ()):
            keys.setdefault("limits", {}).setdefault(trait, {})[key] = _parse_number(value)
    for trait in options.high_pressure or ():
        if trait not in keys.get("limits", {}):
            raise GxeflowError(
                f"`--high-pressure {trait}` needs a limit, such as `--max {trait}=20`."
            )
        keys["limits"][trait]["pressure"] = "high"
    if len(options.models) > 1 and not keys.keys() & {"index", "limits"}:
        raise GxeflowError(
            "with several models, give an `--index`, or limits by `--min` or `--max`."
        )
    for key in "parents", "females", "males":
        if names := getattr(options, key):
            keys[key] = _parse_parents(names)
    parent_paths = [value for value in keys.values() if isinstance(value, Path)]
    _check_output(options.output, options.models, [options.candidates, *parent_paths])
    parents = keys.pop("parents", None)
    if options.coding and not options.candidates:
        raise GxeflowError("`--coding` describes `--candidates`, which is not given.")
    candidates = _attach_coding(options.candidates, options.coding)
    return _write_table(
        options.output, crosses(options.models, parents, candidates, **keys), "cross"
    )


def _parse_parents(values: list[str]) -> int | Path | list[str]:
    """One value is a count if it is a whole number, and a file if it has a table's suffix."""
    from gxeflow.config.dataset import TABLE_SUFFIX

    if len(values) == 1 and values[0].isdecimal():
        return int(values[0])
    is_file = len(values) == 1 and TABLE_SUFFIX.search(values[0])
    return Path(values[0]).expanduser() if is_file else values


def _attach_coding(path: Path | None, coding: list[float] | None) -> Any:
    return {"file": path, "coding": coding} if coding else path


def _parse_number(text: str) -> float | str:
    """Other text is left for the config's checks to refuse."""
    with suppress(ValueError):
        return float(text)
    return text


def _check_output(output: Path, models: list[Path], other_inputs: list[Path | None]) -> None:
    from gxeflow.selection.model_file import list_training_digests

    if output.suffix.lower() not in (".csv", ".xlsx"):
        raise GxeflowError(f"--output is {output}, but it must end in .csv or .xlsx.")
    digests = [digest for model in models for digest in list_training_digests(model)]
    require_distinct_output(output, [*models, *other_inputs], "--output", digests)


def _write_table(output: Path, table: Any, row_name: str) -> int:
    from gxeflow.selection.workbook import write_ranking

    preserve_edited_result(output)
    write_ranking(output, table)
    if len(table) != 1:
        row_name += "es" if row_name.endswith("s") else "s"
    print(*table.attrs["notes"], f"Wrote {len(table):,} {row_name} to {output}", sep="\n")
    return 0


def run_server(options: argparse.Namespace) -> int:
    from gxeflow.pipeline.fork_server import serve_forks

    serve_forks(options.descriptor, main)
    return 0


def run_steps(options: argparse.Namespace) -> int:
    """One job, or a batch of fits whose paths differ only in their partition's directory."""
    paths = {name: Path(path) for name, path in (pair.split("=", 1) for pair in options.paths)}
    settings = json.loads(options.settings_path.read_bytes())
    resources = options.needs_mb, options.gpus
    if not options.fits:
        return run_job(options.name, settings, paths, options.log, *resources)
    status = 0
    for output in options.fits:
        fit_settings = settings | {"part": int(output.parent.name)}
        log_path = options.log and options.log.parents[1] / output.parent.name / options.log.name
        status |= run_job("fit", fit_settings, paths | {"output": output}, log_path, *resources)
    return status
