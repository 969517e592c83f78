"""The settings of a download."""

from dataclasses import dataclass

from gxeflow.config.job import JobSettings
from gxeflow.config.origin import RemoteFile


@dataclass(frozen=True)
class DownloadSettings(JobSettings):
    origin: RemoteFile
