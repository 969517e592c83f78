"""Where a file is downloaded from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RemoteFile:
    """A file of a public `source`, or else of the Dataverse data set `handle` on `server`."""

    file: str
    source: str = ""
    checksum: str = ""
    server: str = ""
    handle: str = ""
