"""`snakemake --logger gxeflow`: one progress display, and only what the user must read."""

import re
from logging import WARNING, LogRecord
from pathlib import Path
from signal import Signals
from typing import NotRequired, TypedDict, cast

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

# What the user is told a rule does, by the start of its name.
STAGES = {
    ("download",): "Downloading",
    ("simulate", "qc", "checked", "candidates", "partitions"): "Reading and cleaning",
    ("relationship", "kernels", "describe"): "Relating the lines",
    ("fit", "quick_fit", "validate"): "Cross-validating",
    ("train", "cull", "rank", "trait_index", "selection"): "Ranking",
    ("metrics", "statistics", "figures", "report"): "Writing the report",
}
# Snakemake's own words on a failure, which the job has already put better.
REDUNDANT_MESSAGES = (
    *("RuleException:\nCalledProcessError", "WorkflowError:\nAt least one job", "Error in rule"),
    *("Exiting because a job", "Shutting down", "Complete log", "Will exit after"),
)
# A shell reports a signal either by name, or as an exit status of 128 plus its number.
KILLED = re.compile(r"(?:died with <Signals\.(\w+): \d+>|exit status (129|1[3-5]\d))\.\s*(?:\n|$)")
DISK_FULL = re.compile(r"(?:No space left on device|Disk quota exceeded).*")
# The command line of a refused submission, and a pointer to logs that may not exist.
EXECUTOR_DETAILS = re.compile(r"\s+sbatch call:.*|For further error details.*", re.DOTALL)
ADVICE = {
    "SIGKILL": "The system usually does that when memory runs out; try fewer `--cores`.",
    "OUT_OF_MEMORY": "Give it more memory with `--set-resources RULE:mem_mb=N`.",
    "TIMEOUT": "Give it more minutes with `--set-resources RULE:runtime=N`.",
}
PROGRESS_LINE_COUNT = 5


class JobErrorFields(TypedDict):
    """The attributes of Snakemake's log record of a failed job."""

    rule_name: str
    rule_msg: NotRequired[str | None]
    log: list[str]


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
        self.progress = Progress(
            *columns,
            TimeElapsedColumn(),
            console=self.console,
            transient=True,
            refresh_per_second=2,
            disable=not self.console.is_terminal,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.task, self.shown = self.progress.add_task("Planning", total=None), 0
        self.signals: list[str] = []  # Snakemake logs a killed command just before its job's error

    def emit(self, record: LogRecord) -> None:
        event, text, fields = getattr(record, "event", None), record.getMessage(), vars(record)
        if event == LogEvent.JOB_INFO:
            stage = next(
                (s for rules, s in STAGES.items() if fields["rule_name"].startswith(rules)), None
            )
            self.progress.update(self.task, description=stage)
            self.progress.start()
        elif event == LogEvent.PROGRESS:
            self._update_progress(fields["done"], fields["total"])
        elif event == LogEvent.JOB_ERROR:
            self._print_message(self._describe_failure(cast(JobErrorFields, fields)))
        elif record.levelno >= WARNING and (match := KILLED.search(text)):
            self.signals.append(match[1] or Signals(int(match[2]) - 128).name)
        elif record.levelno >= WARNING and (match := DISK_FULL.search(text)):
            self._print_message(f"gxeflow: {match[0]}. Free some space, and run again.")
        elif text.startswith("Terminating processes on user request"):
            self._print_message("Interrupted. Finished jobs are kept; run again to continue.")
        elif text.startswith("Nothing to be done"):
            self._print_message("Nothing to be done: the results are up to date.")
        elif record.levelno >= WARNING and text.strip() and not text.startswith(REDUNDANT_MESSAGES):
            self._print_message(text)

    def _describe_failure(self, fields: JobErrorFields) -> str:
        """A job that could report its own failure has done so. This adds what it could not."""
        cause = EXECUTOR_DETAILS.sub("", fields.get("rule_msg") or "").strip()
        if self.signals:
            cause = f"It was killed by {self.signals.pop(0)}."
        if "SIGINT" in cause:
            return f"A job of {fields['rule_name']} was interrupted."
        advice = [text for pattern, text in ADVICE.items() if re.search(pattern, cause)]
        paths = (Path(name.split(" (")[0]) for name in fields["log"][-2:])
        logs = [str(path) for path in paths if path.is_file() and path.stat().st_size]
        reference = [f"See {' and '.join(logs)}"] * bool(logs)
        parts = [f"A job of {fields['rule_name']} failed.", cause, *advice, *reference]
        return " ".join(filter(None, parts)).replace("RULE", fields["rule_name"])

    def _update_progress(self, done: int, total: int) -> None:
        self.progress.update(self.task, completed=done, total=total)
        if done == total:
            self.progress.stop()
        elif not self.console.is_terminal and PROGRESS_LINE_COUNT * done // total > self.shown:
            self.shown = PROGRESS_LINE_COUNT * done // total
            self._print_message(f"{done:,} of {total:,} jobs done")

    def _print_message(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    def close(self) -> None:
        if self.console.is_terminal:
            self.progress.stop()
        super().close()
