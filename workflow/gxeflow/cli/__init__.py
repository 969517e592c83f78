"""The command line."""

from gxeflow.cli.commands import main

__all__ = ["main"]
