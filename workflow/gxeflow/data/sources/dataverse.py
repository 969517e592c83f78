"""Downloads a file of a Dataverse data set, following Dataverse's native and access APIs."""

import hashlib
import os
from pathlib import Path, PurePosixPath
from typing import Any, NotRequired, TypedDict
from urllib.parse import urlsplit

import requests

from gxeflow.data.sources.retries import (
    TIMEOUT_SECONDS,
    TRANSIENT_STATUSES,
    RetryingSession,
    describe_status,
)
from gxeflow.errors import GxeflowError, suggest_choice
from gxeflow.storage.atomic import write_atomically

TOKEN_HEADER, TOKEN_VARIABLE = "X-Dataverse-key", "DATAVERSE_TOKEN"


class _Session(RetryingSession):
    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Remove the API token from a redirect to another origin, such as file storage."""
        super().rebuild_auth(prepared_request, response)
        if urlsplit(prepared_request.url)[:2] != urlsplit(response.request.url)[:2]:
            prepared_request.headers.pop(TOKEN_HEADER, None)


class DataFile(TypedDict):
    """A file's metadata in Dataverse's API."""

    id: int
    filename: str
    originalFileName: NotRequired[str]
    checksum: NotRequired[dict[str, str]]
    md5: str  # only older servers, which have no `checksum`


class FileListing(TypedDict):
    dataFile: DataFile
    directoryLabel: NotRequired[str]


def fetch_from_dataverse(
    server: str, handle: str, file_name: str, stored_path: Path, target: Path
) -> None:
    """Download to `target`. On failure, the message tells the user to save it as `stored_path`."""
    server = server.rstrip("/")
    try:
        with _Session() as session:
            if token := os.environ.get(TOKEN_VARIABLE, "").strip():
                session.headers[TOKEN_HEADER] = token
            _download_data_file(
                session, server, _find_data_file(session, server, handle, file_name), target
            )
    except (requests.RequestException, KeyError, GxeflowError) as error:
        # A library's message may contain the token or a signed URL, so only its type is shown.
        cause = (
            error
            if isinstance(error, GxeflowError)
            else f"the request failed ({type(error).__name__})."
        )
        raise GxeflowError(
            f"could not download {file_name!r} of {handle}: {cause}\nOr get it in a browser from\n"
            f"  {server}/dataset.xhtml?persistentId={handle}\nand save it as\n  "
            f"{stored_path.resolve()}"
        ) from None


def _find_data_file(
    session: requests.Session, server: str, handle: str, file_name: str
) -> DataFile:
    """Return the metadata of `file_name`, which is DIRECTORY/NAME or a unique NAME."""
    # The plain listing would show an unpublished draft to anyone whose token may see it.
    url = f"{server}/api/datasets/:persistentId/versions/:latest-published"
    entries = _request_url(session, url, persistentId=handle).json()["data"]["files"]
    files = [(_get_entry_path(entry), entry["dataFile"]) for entry in entries]
    matches = [(name, data_file) for name, data_file in files if name == file_name] or [
        (name, data_file) for name, data_file in files if PurePosixPath(name).name == file_name
    ]
    if not matches:
        raise GxeflowError(f"it has no such file. {suggest_choice(file_name, dict(files))}")
    if len(matches) > 1:
        names = ", ".join(repr(name) for name, _ in matches)
        raise GxeflowError(f"it has several files of that name. Give the directory too: {names}.")
    return matches[0][1]


def _get_entry_path(entry: FileListing) -> str:
    # Dataverse renames tables to .tab, and remembers the name that they were uploaded with.
    name = entry["dataFile"].get("originalFileName") or entry["dataFile"]["filename"]
    return str(PurePosixPath(entry.get("directoryLabel") or "", name))


def _download_data_file(
    session: requests.Session, server: str, entry: DataFile, target: Path
) -> None:
    checksum = entry.get("checksum") or {"type": "MD5", "value": entry["md5"]}
    digest = hashlib.new(checksum["type"].replace("-", "").lower(), usedforsecurity=False)
    response = _request_url(
        session, f"{server}/api/access/datafile/{entry['id']}", format="original"
    )
    with response, write_atomically(target) as temporary, temporary.open("wb") as output:
        try:
            for chunk in response.iter_content(2**20):
                digest.update(chunk)
                output.write(chunk)
        except requests.RequestException:
            raise GxeflowError("the transfer was cut short. Try again.") from None
        if digest.hexdigest() != checksum["value"].lower():
            raise GxeflowError("it arrived incomplete or damaged. Try again.")


def _request_url(session: requests.Session, url: str, **query: str) -> requests.Response:
    response = session.get(url, params=query, stream=True, timeout=TIMEOUT_SECONDS)
    if response.ok:
        return response
    if response.status_code in TRANSIENT_STATUSES:
        raise GxeflowError(describe_status(response.status_code))
    if response.status_code in (401, 403):
        raise GxeflowError(
            f"the server refused access. Put an entitled account's API token in {TOKEN_VARIABLE}."
        )
    if response.status_code == 400 and "guestbook" in response.text.lower():
        raise GxeflowError("the server wants its guestbook signed, which only a browser can do.")
    raise GxeflowError(
        f"the server answered {response.status_code}. Check `handle` and `server`, and that the "
        "data set is published."
    )
