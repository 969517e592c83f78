"""Against loopback servers that answer as Dataverse's API guide describes."""

import hashlib
import http.server
import json
import threading
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
import rdata

import gxeflow
from gxeflow import GxeflowError
from helpers import make_small_tables, run_snakemake
from writers import convert_for_r

HANDLE, TOKEN, FILE = "hdl:11529/1", "secret-token", "EYT 2016.RData"
DATA_SET = "/api/datasets/:persistentId"
PUBLISHED = f"{DATA_SET}/versions/:latest-published"


@pytest.fixture
def dataverse(tmp_path, monkeypatch):
    """A server that lists one R file in the authors' layout, and redirects to a second for it."""
    phenotypes, calls = make_small_tables()
    phenotypes.columns = ["GID", "Env", "GY"]
    objects = {"Pheno": convert_for_r(phenotypes), "G": convert_for_r(calls.T.cov().reset_index())}
    rdata.write_rda(tmp_path / "upload", objects)
    content = (tmp_path / "upload").read_bytes()
    checksum = {"type": "MD5", "value": hashlib.md5(content).hexdigest()}
    entry = {"id": 7, "filename": "EYT 2016.tab", "originalFileName": FILE, "checksum": checksum}
    state = SimpleNamespace(fault=None, storage_headers=[], others={})

    def listing():
        """The R file, and the `others`: text by DIRECTORY/NAME."""
        files = [{"label": entry["filename"], "dataFile": entry}]
        for number, (path, text) in enumerate(state.others.items(), start=100):
            directory, _, name = path.rpartition("/")
            data = {"id": number, "filename": name, "md5": hashlib.md5(text.encode()).hexdigest()}
            files.append({"dataFile": data} | ({"directoryLabel": directory} if directory else {}))
        return {"versionState": "RELEASED", "files": files}

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self, status, body=b"", **headers):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            path, query = urlsplit(self.path).path, parse_qs(urlsplit(self.path).query)
            if self.server is storage:
                state.storage_headers.append(str(self.headers))
                length = {"Content-Length": len(content)} if state.fault == "cut" else {}
                self.answer(
                    200, content[:-50] if state.fault in ("cut", "short") else content, **length
                )
            elif path in (DATA_SET, PUBLISHED) and query == {"persistentId": [HANDLE]}:
                draft = {"latestVersion": {"versionState": "DRAFT", "files": []}}
                data = listing() if path == PUBLISHED else draft
                status = 404 if path == PUBLISHED and state.fault == "unpublished" else 200
                self.answer(status, json.dumps({"data": data}).encode())
            elif path.startswith("/api/access/datafile/1"):
                self.answer(200, list(state.others.values())[int(path[-3:]) - 100].encode())
            elif path != "/api/access/datafile/7" or query != {"format": ["original"]}:
                self.answer(404)
            elif self.headers["X-Dataverse-key"] != TOKEN:
                self.answer(401)
            elif state.fault == "guestbook":
                self.answer(
                    400, b'{"status":"ERROR","message":"A Guestbook response is required."}'
                )
            else:
                self.answer(303, Location=f"http://127.0.0.1:{storage.server_port}/signed")

    with ExitStack() as stack:
        main, storage = (
            stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler)) for _ in "ab"
        )
        for server in main, storage:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
        monkeypatch.setenv("DATAVERSE_TOKEN", TOKEN)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        state.keys = {
            "dataverse": {"handle": HANDLE, "server": f"http://127.0.0.1:{main.server_port}"},
            "phenotypes": {"file": FILE, "object": "Pheno"},
            "kinship": {"file": FILE, "object": "G"},
            "traits": ["GY"],
        }
        yield state


def test_the_workflow_downloads_and_keeps_the_token_to_itself(dataverse, tmp_path):
    config = {"datasets": {"eyt": dataverse.keys}, "models": ["gblup"]}
    printed = run_snakemake(tmp_path, config, "results/qc.csv")
    assert "eyt,40,,3" in (tmp_path / "results/datasets.csv").read_text()
    assert len(dataverse.storage_headers) == 1
    assert TOKEN not in printed + dataverse.storage_headers[0]
    assert not any(
        TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("guest", "refused access.*DATAVERSE_TOKEN"),
        ("guestbook", "guestbook signed"),
        ("cut", "cut short"),
        ("short", "incomplete or damaged"),
        ("name", f"no such file. Did you mean '{FILE}'"),
        ("handle", "answered 404"),
        ("unpublished", "data set is published"),
    ],
)
def test_failures_say_what_to_do_and_leave_no_file(
    dataverse, tmp_path, monkeypatch, fault, message
):
    dataverse.fault = fault
    if fault == "guest":
        monkeypatch.delenv("DATAVERSE_TOKEN")
    if fault == "name":
        dataverse.keys["phenotypes"]["file"] = dataverse.keys["kinship"]["file"] = "EYT.RData"
    if fault == "handle":
        dataverse.keys["dataverse"]["handle"] = "hdl:11529/2"
    with pytest.raises(GxeflowError, match=f"(?s){message}.*dataset.xhtml.*save it as"):
        gxeflow.load(**dataverse.keys)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def load_trial(environments):
    return make_small_tables(environments=environments)[0].to_csv(index=False)


def list_in_directories(dataverse, phenotypes):
    dataverse.others["calls/markers.csv"] = make_small_tables()[1].to_csv()
    server = dataverse.keys["dataverse"]
    return {"dataverse": server, "phenotypes": phenotypes, "markers": "markers.csv"}


@pytest.mark.parametrize(
    "names",
    [
        ("2016/plots.csv", "2017/plots.csv"),
        ("plots.csv", "old/plots.csv"),
        ("a/plots.csv", "a_plots.csv"),
        ("北/plots.csv", "南/plots.csv"),
        ("北.csv", "南.csv"),
    ],
)
def test_the_directory_is_part_of_a_name(dataverse, names):
    dataverse.others = {names[0]: load_trial(2), names[1]: load_trial(4)}
    trials = [gxeflow.load(**list_in_directories(dataverse, name)) for name in names]
    assert [len(trial.environments) for trial in trials] == [2, 4]


def test_a_name_in_two_directories_is_not_guessed(dataverse):
    dataverse.others = {"2016/plots.csv": load_trial(2), "2017/plots.csv": load_trial(4)}
    with pytest.raises(GxeflowError, match=r"directory too: '2016/plots.csv', '2017/plots.csv'"):
        gxeflow.load(**list_in_directories(dataverse, "plots.csv"))


def test_the_workflow_keeps_directories_apart(dataverse, tmp_path):
    dataverse.others = {"year {1}/plots.csv": load_trial(2), "year {2}/plots.csv": load_trial(4)}
    datasets = {
        f"y{year}": list_in_directories(dataverse, f"year {{{year}}}/plots.csv") for year in (1, 2)
    }
    run_snakemake(tmp_path, {"datasets": datasets, "models": ["gblup"]}, "results/qc.csv", cores=1)
    sizes = pd.read_csv(tmp_path / "results/datasets.csv", index_col=0)
    assert sizes["environments"].to_dict() == {"y1": 2, "y2": 4}
