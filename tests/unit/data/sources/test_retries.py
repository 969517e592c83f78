"""Downloads from a loopback server that is unavailable for its first requests."""

import hashlib
import http.server
import json
import threading
from types import SimpleNamespace

import pytest

from gxeflow import GxeflowError
from gxeflow.config.origin import RemoteFile
from gxeflow.data.sources import download, retries

CONTENT = b"some trial"
DATA_FILE = {"id": 1, "filename": "a.csv", "md5": hashlib.md5(CONTENT).hexdigest()}
LISTING = json.dumps({"data": {"files": [{"dataFile": DATA_FILE}]}}).encode()


@pytest.fixture(params=["registry", "dataverse"])
def server(request, monkeypatch):
    state = SimpleNamespace(failure_count=0, request_count=0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.request_count += 1
            self.send_response(503 if state.request_count <= state.failure_count else 200)
            self.end_headers()
            self.wfile.write(LISTING if "/api/datasets/" in self.path else CONTENT)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{http_server.server_port}/"
        entry = {"address": address, "files": {"a.csv": hashlib.sha256(CONTENT).hexdigest()}}
        monkeypatch.setattr(download, "get_public_datasets", lambda: {"toy": entry})
        monkeypatch.setattr(retries.RETRY_POLICY, "backoff_factor", 0)
        monkeypatch.delenv("GXEFLOW_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        origins = {
            "registry": {"source": "toy"},
            "dataverse": {"server": address, "handle": "h"},
        }
        state.origin = RemoteFile("a.csv", **origins[request.param])
        yield state
        http_server.shutdown()


def test_transient_503_is_retried(server, tmp_path):
    server.failure_count, path = 2, tmp_path / "a.csv"
    download.obtain_file(server.origin, path, path)
    assert path.read_bytes() == CONTENT


def test_persistent_503_is_named(server, tmp_path):
    server.failure_count, path = 99, tmp_path / "a.csv"
    with pytest.raises(GxeflowError, match=r"answered 503 .* unavailable") as error:
        download.obtain_file(server.origin, path, path)
    assert "`handle`" not in str(error.value)
    assert server.request_count == 5
    assert not list(tmp_path.iterdir())
