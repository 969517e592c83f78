"""A process that imports each step once, and forks for every job of a local run.

Imports take longer than most jobs' work. Each job still has a process of its own, so it shares no
state with another. The server has one thread and runs no job itself, which makes forking safe.
"""

import gc
import json
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, NoReturn

from gxeflow.pipeline.fork_client import SOCKET_VARIABLE, STANDARD_STREAMS
from gxeflow.pipeline.job_runner import import_step

# Those that Snakemake sets to a job's `threads`.
THREAD_VARIABLES = [
    *(f"{library}_NUM_THREADS" for library in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
]
# By default glibc returns freed arrays to the system, and a fit then pays for their pages again.
ALLOCATOR_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


class Fork(NamedTuple):
    pid: int
    connection: socket.socket  # to the client; readable once that has died


@contextmanager
def run_fork_server() -> Iterator[None]:
    """Serve the jobs that this process starts within the block.

    `os.environ` must hold the result of `get_job_environment`.
    """
    environment = ALLOCATOR_SETTINGS | dict(os.environ) | dict.fromkeys(THREAD_VARIABLES, "1")
    environment["PYTHONPATH"] = environment["GXEFLOW_PYTHONPATH"]
    # Not under TMPDIR, since a socket's path is limited to 107 bytes. Only its owner can enter.
    with (
        TemporaryDirectory(prefix="gxeflow-", dir="/tmp") as directory,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        listener.bind(path := str(Path(directory, "socket")))
        listener.listen(socket.SOMAXCONN)
        with subprocess.Popen(
            [sys.executable, "-m", "gxeflow", "serve-forks", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=environment,
        ):
            listener.close()
            os.environ[SOCKET_VARIABLE] = path
            try:
                yield
            finally:
                os.environ.pop(SOCKET_VARIABLE, None)


def serve_forks(listener_descriptor: int, run_command: Callable[[list[str]], int]) -> None:
    """Call `run_command` in a fork for each client, until standard input closes."""
    listener = socket.socket(fileno=listener_descriptor)
    interrupt_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    forks: dict[int, Fork] = {}  # by a pipe that closes when the fork exits
    while True:
        poller = select.poll()
        connections = [fork.connection for fork in forks.values()]
        for source in sys.stdin, listener, *forks, *connections:
            poller.register(source, select.POLLIN)
        ready = {descriptor for descriptor, _ in poller.poll()}
        is_closing = sys.stdin.fileno() in ready
        for pipe, fork in list(forks.items()):
            if pipe not in ready and (is_closing or fork.connection.fileno() in ready):
                os.kill(fork.pid, signal.SIGKILL)
            elif pipe not in ready:
                continue
            _report_exit(forks.pop(pipe))
            os.close(pipe)
        if is_closing:
            return
        if listener.fileno() not in ready:
            continue
        connection = listener.accept()[0]
        streams = []
        try:
            streams = socket.recv_fds(connection, 1, len(STANDARD_STREAMS))[1]
            with connection.makefile("rb") as file:
                arguments, directory, environment = marshal.load(file)
        except OSError, EOFError:  # the client was killed
            connection.close()
        else:
            _import_job_modules(arguments, directory)
            pipe, write_end = os.pipe()
            if not (pid := os.fork()):
                for inherited in listener, connection, *connections:
                    inherited.close()
                _inherit_client_state(streams, directory, environment)
                _run_and_exit(run_command, arguments, interrupt_handler)
            os.close(write_end)
            forks[pipe] = Fork(pid, connection)
        for descriptor in streams:
            os.close(descriptor)


def _report_exit(fork: Fork) -> None:
    status = os.waitstatus_to_exitcode(os.waitpid(fork.pid, 0)[1])
    with fork.connection, suppress(OSError):
        fork.connection.sendall(str(status).encode())


def _import_job_modules(arguments: list[str], directory: str) -> None:
    """Import a step, and the slow modules that it defers. JAX starts threads, and is left out."""
    with suppress(Exception):  # the job repeats a failed import, and reports it
        _, kind, settings_path, *_ = arguments
        import_module("psutil")
        import_step(kind)
        if kind in ("fit", "train"):
            import_module("gxeflow.models.mixed.model")
        if kind == "rank" and json.loads(Path(directory, settings_path).read_bytes()).get(
            "crosses"
        ):
            import_module("scipy.optimize")
    gc.freeze()  # or each fork's garbage collector would copy the pages of all modules


def _inherit_client_state(streams: list[int], directory: str, environment: dict[str, str]) -> None:
    for descriptor, target in zip(streams, STANDARD_STREAMS, strict=True):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)


def _run_and_exit(
    run_command: Callable[[list[str]], int], arguments: list[str], interrupt_handler: Any
) -> NoReturn:
    status = 1
    try:
        signal.signal(signal.SIGINT, interrupt_handler)
        status = run_command(arguments)
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)  # the interpreter's clean-up would write to, and so copy, every page
