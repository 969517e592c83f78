"""Hands a job to the run's fork server. Every job imports this module, so it imports little."""

import marshal
import os
import socket
import sys
from contextlib import suppress

SOCKET_VARIABLE = "GXEFLOW_FORK_SERVER"  # the path of its socket; unset if the run has no server
STANDARD_STREAMS = 0, 1, 2
INTERRUPT_TIMEOUT_SECONDS = 5  # for an interrupted job to remove its temporary files
INTERRUPTED_STATUS = 130


def can_delegate_job() -> bool:
    """BLAS fixes its thread count at import, and the server's is 1."""
    return (
        sys.argv[1:2] == ["step"]
        and SOCKET_VARIABLE in os.environ
        and os.environ.get("OMP_NUM_THREADS") == "1"
    )


def delegate_job() -> int:
    """Run this process's command in a fork of the server, and return its exit status.

    The fork gets this process's arguments, directory, environment and standard streams. If a signal
    kills the fork, this process dies of the same one. If this process dies, the fork is killed.
    """
    request = marshal.dumps((sys.argv[1:], os.getcwd(), dict(os.environ)))  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[SOCKET_VARIABLE])
            socket.send_fds(connection, [b"\0"], STANDARD_STREAMS)
            connection.sendall(request)
            status = int(connection.recv(16))
        except OSError, ValueError:
            print("gxeflow: the process that starts jobs has ended. Run again.", file=sys.stderr)
            return 1
        except KeyboardInterrupt:  # Ctrl-C also reaches the fork, which is in this process group
            connection.settimeout(INTERRUPT_TIMEOUT_SECONDS)
            with suppress(OSError, KeyboardInterrupt):
                connection.recv(16)
            return INTERRUPTED_STATUS
    if status < 0:
        os.kill(os.getpid(), -status)
    return status
