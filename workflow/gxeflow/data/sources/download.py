"""Fetches a public data set's files and verifies their checksums."""

import os
from pathlib import Path

from gxeflow.config.bundle import get_public_datasets
from gxeflow.config.origin import RemoteFile
from gxeflow.errors import GxeflowError
from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.digest import hash_file


def obtain_file(origin: RemoteFile, stored_path: Path, target: Path) -> None:
    """Copy or download the file described by `origin` to `target`.

    `stored_path` is where an earlier download, or the user, may have saved the file.
    """
    if origin.source:
        fetch_public_file(origin.source, origin.file, stored_path, target)
    elif stored_path.is_file():
        _copy_file(stored_path, target)
    else:
        from gxeflow.data.sources.dataverse import fetch_from_dataverse

        fetch_from_dataverse(origin.server, origin.handle, origin.file, stored_path, target)


def fetch_public_file(
    source: str, file: str, stored_path: Path, target: Path | None = None
) -> None:
    """Write a registered file to `target`, from `stored_path`, `GXEFLOW_DATA` or a download."""
    entry, target = get_public_datasets()[source], target or stored_path
    url = entry.get("file_addresses", {}).get(file, entry["address"]) + file
    checksum = entry["files"][file]
    data_directory = os.environ.get("GXEFLOW_DATA")
    relative_path = f"{entry.get('part_of', source)}/{file}"
    for path in [stored_path, *([Path(data_directory, relative_path)] if data_directory else [])]:
        if not path.is_file():
            continue
        if hash_file(path) != checksum:
            raise GxeflowError(
                f"{path} is not the file that {source} needs: its SHA-256 is not {checksum}. "
                f"Delete it, or replace it with {url}."
            )
        return _copy_file(path, target)

    try:
        _download_file(url, checksum, target)
    except GxeflowError as error:
        raise GxeflowError(
            f"could not download {file} of {source}: {error}\nOr get it from\n  {url}\n"
            f"and save it as\n  {stored_path.resolve()}\n"
            f"or as {relative_path} in the directory that the variable GXEFLOW_DATA names."
        ) from None


def _download_file(address: str, checksum: str, target: Path) -> None:
    import pooch

    from gxeflow.data.sources.retries import TIMEOUT_SECONDS, RetryingSession, describe_status

    def write_response(url: str, output_path: str, _: object) -> None:
        with RetryingSession() as session, Path(output_path).open("wb") as output:
            response = session.get(url, stream=True, timeout=TIMEOUT_SECONDS)
            if not response.ok:
                raise GxeflowError(describe_status(response.status_code))
            output.writelines(response.iter_content(2**20))

    pooch.get_logger().setLevel("WARNING")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        pooch.retrieve(
            address, f"sha256:{checksum}", target.name, target.parent, downloader=write_response
        )
    except (OSError, ValueError) as error:
        failure = f"the request failed ({type(error).__name__})."
        raise GxeflowError("its checksum is wrong." if "hash" in str(error) else failure) from None


def _copy_file(source_path: Path, target: Path) -> None:
    if source_path != target:
        with write_atomically(target) as temporary_path:
            source_path.copy(temporary_path)
