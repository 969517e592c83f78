"""Progress of a long fit: one updating line in a terminal, or periodic lines in a log."""

import sys
from time import monotonic
from typing import Self

# Set by the workflow's jobs, whose standard output is their log.
to_log = False
_active_stack: list[Progress] = []


def report_progress(text: str) -> None:
    """Pass `text` to the innermost active `Progress`, if any."""
    if _active_stack:
        _active_stack[-1].update(text)


class Progress:
    """A progress line. It prints nothing for the first 2 s, or without a terminal or log."""

    def __init__(self) -> None:
        self.is_terminal = not to_log and sys.stderr is not None and sys.stderr.isatty()
        self.start_time = monotonic()
        self.next_print_time, self.line_length = self.start_time + 2, 0

    def update(self, text: str) -> None:
        now = monotonic()
        if now < self.next_print_time:
            return
        line = f"[{now - self.start_time:.0f} s] {text}"
        if self.is_terminal:
            self._overwrite_line(line)
        elif to_log:
            print(line, flush=True)
        self.next_print_time = now + (0.2 if self.is_terminal else 10)

    def __enter__(self) -> Self:
        _active_stack.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _active_stack.remove(self)
        if self.line_length:
            self._overwrite_line("")

    def _overwrite_line(self, line: str) -> None:
        """Erases with spaces, since the console of Windows 10 would print an escape sequence."""
        print(f"\r{' ' * self.line_length}\r{line}", end="", file=sys.stderr, flush=True)
        self.line_length = len(line)
