"""Random sequences of runs, edits and kills, with stand-ins for Snakemake and for the steps."""

import os
import random
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from gxeflow import GxeflowError
from gxeflow.config.resolve import resolve_config
from gxeflow.pipeline.job_graph import JobGraph
from gxeflow.pipeline.output_directory import OutputDirectory
from gxeflow.pipeline.plan import Plan
from gxeflow.pipeline.run import ARCHIVE_VARIABLE, Run
from gxeflow.storage.atomic import before_replace, write_atomically
from gxeflow.storage.manifest import Manifest
from helpers import read_directory_state

ROOT = Path("results")


class Killed(BaseException):
    pass


def make_graph(seed, names):
    config = {
        "seed": seed,
        "datasets": {name: {"simulate": {}} for name in names},
        "models": ["gblup"],
        "structures": ["gxe"],
        "schemes": {"cv1": {"repeats": 3}, "cv2": {"folds": 3}},
        "ranking": {"model": "gblup", "structure": "gxe"},
    }
    return JobGraph(Plan(resolve_config(config)))


def execute_jobs(graph, before_write):
    """Run the due jobs as Snakemake would. Each writes its fingerprint as its content."""
    run, state = Run(graph), OutputDirectory(graph)
    due_jobs = [
        job
        for job in graph.jobs
        if state.needs_rerun(job) or not all((ROOT / p).exists() for p in graph.list_outputs(job))
    ]
    try:
        run.acquire_directory(state)
        for job in due_jobs:
            fingerprint, manifest = graph.get_fingerprint(job), Manifest(ROOT)
            paths = [ROOT / path for path in graph.list_outputs(job)]
            for path in paths:
                run.remove_output(path)

            def record_write(path, temporary_path, manifest=manifest, fingerprint=fingerprint):
                before_write()
                manifest.record_write(path, temporary_path, fingerprint)
                before_write(may_edit=False)

            token = before_replace.set(record_write)
            try:
                for path in paths:
                    with write_atomically(path) as temporary_path:
                        temporary_path.write_text(fingerprint)
            finally:
                before_replace.reset(token)
        run.release_directory(succeeded=False)
    finally:
        run._lock.release()


def list_visible_files():
    paths = (path for path in sorted(ROOT.rglob("*")) if path.is_file())
    return [p for p in paths if p.parts[1] not in ("outdated", ".gxeflow") and p.name[0] != "."]


@pytest.mark.parametrize("seed", range(6))
def test_every_foreign_byte_survives_and_every_result_ends_current(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(ARCHIVE_VARIABLE, "")
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    rng, tokens = random.Random(seed), []

    def mutate_random_file():
        if paths := list_visible_files():
            path = rng.choice(paths)
            tokens.append(f"<{len(tokens)}>")
            with rng.choice([path, path.with_name(f"mine{len(tokens)}")]).open("a") as file:
                file.write(tokens[-1])

    def insert_fault(kill_rate, may_edit=True):
        if may_edit and rng.random() < 0.03:
            mutate_random_file()
        if rng.random() < kill_rate:
            raise Killed

    for _ in range(8):
        for _ in range(3):
            mutate_random_file()
        graph = make_graph(rng.randrange(2), rng.choice(["a", "ab", "b"]))
        before = read_directory_state(tmp_path)
        OutputDirectory(graph).verify_ownership()
        assert read_directory_state(tmp_path) == before
        with suppress(Killed):
            execute_jobs(graph, partial(insert_fault, rng.choice([0, 0.02])))
    graph = make_graph(0, "a")
    execute_jobs(graph, lambda may_edit=True: None)
    content = "".join(path.read_text() for path in list_visible_files())
    assert len(tokens) > 15
    assert [token for token in tokens if token not in content] == []
    for job in graph.jobs:
        for path in graph.list_outputs(job):
            assert (ROOT / path).read_text().startswith(graph.get_fingerprint(job))
    # Only a user's content is ever given a dated name.
    assert all("<" in path.read_text() for path in ROOT.rglob("*.edited-*"))


def test_a_run_refuses_a_directory_that_changed_since_it_was_planned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(ARCHIVE_VARIABLE, "")
    graph = make_graph(0, "a")
    state = OutputDirectory(graph)
    state.verify_ownership()
    execute_jobs(make_graph(1, "a"), lambda may_edit=True: None)
    state.verify_ownership = lambda: None
    with pytest.raises(GxeflowError, match="another run"):
        Run(graph).acquire_directory(state)


def test_a_result_that_another_program_holds_stops_the_run_and_is_kept(tmp_path, monkeypatch):
    def deny_move(source, target):
        source.copy(target)  # as `shutil.move` does before it fails to delete
        raise PermissionError(13, "It is in use")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(ARCHIVE_VARIABLE, "unused")
    execute_jobs(make_graph(1, ["a"]), lambda **_: None)
    paths = list_visible_files()
    monkeypatch.setattr("shutil.move", deny_move)
    with pytest.raises(GxeflowError, match=r"cannot replace results.*It is in use\. Close it"):
        execute_jobs(make_graph(2, ["a"]), lambda **_: None)
    assert list_visible_files() == paths
    assert not any(path.is_file() for path in (ROOT / "outdated").rglob("*"))
