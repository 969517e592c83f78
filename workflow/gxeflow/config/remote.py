"""The origins and local paths of a data set's downloaded files."""

import re
from dataclasses import asdict, replace

from gxeflow.config.bundle import get_public_datasets
from gxeflow.config.dataset import DatasetConfig, PhenotypeFileEntry
from gxeflow.config.files import FileEntry, MarkerFileEntry
from gxeflow.config.names import make_file_name
from gxeflow.config.origin import RemoteFile


def get_download_path(dataset: DatasetConfig, file: str) -> str:
    """Return DIRECTORY/FILE, the path of the remote `file` relative to the downloads directory."""
    directory = make_file_name(dataset.dataverse.handle) if dataset.dataverse else dataset.source
    if "/" in file or not file.isascii():
        # Sanitised names could collide, so add a directory per stem, which PLINK's files share.
        directory = f"{directory}/{make_file_name(file.rpartition('.')[0] or file)}"
    return f"{directory}/{re.sub(r'[^A-Za-z0-9_.-]|^[.]', '_', file.rpartition('/')[2])}"


def get_remote_origins(dataset: DatasetConfig) -> dict[str, RemoteFile]:
    """Return each downloaded file's origin, by its path in the downloads directory."""
    source = dataset.source or ""
    dataverse_keys = asdict(dataset.dataverse) if dataset.dataverse else {}
    checksums = get_public_datasets()[source]["files"] if source else {}
    return {
        get_download_path(dataset, file): RemoteFile(
            file, source, checksums.get(file, ""), **dataverse_keys
        )
        for entry in dataset.list_trial_files()
        if entry.is_remote
        for file in entry.list_paths()
    }


def locate_files(
    dataset: DatasetConfig, downloads_directory: str, simulated_paths: tuple[str, str]
) -> DatasetConfig:
    """Return `dataset` with its files' paths on disk.

    `simulated_paths` are those of the phenotypes and the markers, if it is simulated.
    """

    def locate_file(key: str, entry: FileEntry) -> FileEntry:
        if not entry.is_remote:
            return entry
        relative_path = get_download_path(dataset, str(entry.file))
        return replace(entry, file=f"{downloads_directory}/{relative_path}")

    if dataset.simulate:
        phenotypes, markers = simulated_paths
        return replace(
            dataset,
            phenotypes=(PhenotypeFileEntry(phenotypes),),
            markers=(MarkerFileEntry(markers),),
        )
    return dataset.replace_files(locate_file)
