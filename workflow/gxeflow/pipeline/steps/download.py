"""Downloads one file of a public data set."""

from pathlib import Path

from gxeflow.data.sources.download import obtain_file
from gxeflow.pipeline.job_types.download import DownloadSettings


def run(settings: DownloadSettings, output: Path) -> None:
    obtain_file(settings.origin, output, output)
