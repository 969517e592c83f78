import functools
import hashlib
import http.server
import threading

import pytest

from gxeflow import GxeflowError
from gxeflow.data.sources import download

CONTENT = b"some trial"


@pytest.fixture
def server_directory(tmp_path, monkeypatch):
    """A directory on a loopback server, registered as the source `toy` with the file `a.csv`."""
    directory = tmp_path / "served"
    directory.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        entry = {
            "address": f"http://127.0.0.1:{server.server_port}/",
            "files": {"a.csv": hashlib.sha256(CONTENT).hexdigest()},
        }
        monkeypatch.setattr(download, "get_public_datasets", lambda: {"toy": entry})
        monkeypatch.delenv("GXEFLOW_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield directory
        server.shutdown()


def test_download(server_directory, tmp_path):
    (server_directory / "a.csv").write_bytes(CONTENT)
    download.fetch_public_file("toy", "a.csv", tmp_path / "out" / "a.csv")
    assert (tmp_path / "out" / "a.csv").read_bytes() == CONTENT


def test_a_file_may_have_its_own_address(server_directory, tmp_path):
    entry = download.get_public_datasets()["toy"]
    entry["file_addresses"] = {"a.csv": entry["address"] + "other/"}
    (server_directory / "other").mkdir()
    (server_directory / "other" / "a.csv").write_bytes(CONTENT)
    download.fetch_public_file("toy", "a.csv", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == CONTENT


@pytest.mark.parametrize("content", [None, CONTENT[:4]])
def test_a_failure_reports_the_url_and_the_target_path(server_directory, tmp_path, content):
    if content:
        (server_directory / "a.csv").write_bytes(content)
    target = tmp_path / "out" / "a.csv"
    with pytest.raises(GxeflowError, match=rf"(?s)http://127.*/a.csv.*{target}.*GXEFLOW_DATA"):
        download.fetch_public_file("toy", "a.csv", target)
    assert not list(target.parent.iterdir())


def test_a_local_copy_is_used_and_verified(server_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("GXEFLOW_DATA", str(tmp_path))
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "a.csv").write_bytes(b"other")
    with pytest.raises(GxeflowError, match="SHA-256"):
        download.fetch_public_file("toy", "a.csv", tmp_path / "a.csv")
    (tmp_path / "toy" / "a.csv").write_bytes(CONTENT)
    download.fetch_public_file("toy", "a.csv", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == CONTENT
