"""Runs the manual's examples as they are written, on files with the names that they use."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import writers
from breeding import simulate_hybrid_trial
from gxeflow.config.resolve import resolve_config
from helpers import ROOT, make_small_tables
from programmes import simulate_programme

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/*.md"))]
LONG = [ROOT / name for name in ("README.md", "docs/plots.md", "docs/running.md")]
BLOCK = re.compile(r"(?:`([\w/]+\.yaml)`[^`]*)?```(sh|yaml|python)\n(.*?)```", re.DOTALL)
ADDITION = re.compile(r"# (?:in|at the end of) (\S+)")
# These set up the environment that the tests already run in; `make test-install` covers them.
SET_UP = ("pip install", "make test")
# The demo without its slow models.
DEMO = {
    "datasets": {"simulated": {"simulate": {"lines": 40, "markers": 60}}},
    "models": ["ak"],
    "schemes": {"cv2": {"folds": 3}},
}


def write_programme(directory):
    """The files of docs/programmes.md."""
    records, markers, truth = simulate_programme(3, 3, 48, 3, retested_fraction=0.25)[:3]
    directory.mkdir()
    for year, rows in records.groupby("year"):
        rows.drop(columns="year").round(2).to_csv(directory / f"yield_{year + 9}.csv", index=False)
    markers.iloc[:, ::3].astype(int).rename_axis("line").to_csv(directory / "calls.csv")
    lines = pd.DataFrame({"check": truth["is_check"].map({True: "yes", False: "no"})})
    lines.rename_axis("line").to_csv(directory / "lines.csv")
    for name in "older.xlsx", "partner.csv":  # docs/phenotypes.md only names these
        (directory / name).touch()


@pytest.fixture
def directory(tmp_path, monkeypatch):
    phenotypes, calls = make_small_tables(lines=60)
    phenotypes["height"] = np.random.default_rng(0).normal(90, 5, len(phenotypes))
    (tmp_path / "data").mkdir()
    phenotypes[phenotypes["line"].isin(calls.index[:45])].to_csv(
        tmp_path / "data/yield.csv", index=False
    )
    plots = phenotypes.loc[phenotypes.index.repeat(2)].sample(frac=1, random_state=0)
    positions = plots.groupby("environment").cumcount()
    plots = plots.assign(row=positions // 10, col=positions % 10)
    plots["yield"] += np.random.default_rng(0).normal(plots["row"] / 10, 0.5)
    plots.to_csv(tmp_path / "data/plots.csv", index=False)
    positions = {"marker": calls.columns, "chromosome": np.arange(60) // 20 + 1}
    pd.DataFrame(positions).assign(position=np.arange(60) % 20 * 5).to_csv(
        tmp_path / "data/map.csv", index=False
    )
    hybrids = simulate_hybrid_trial(0, (10, 8), 50, loci=120)[0]
    hybrids["phenotypes"].to_csv(tmp_path / "data/hybrids.csv", index=False)
    hybrids["markers"].to_csv(tmp_path / "data/parents.csv")
    (tmp_path / "data/weather.csv").write_text("environment,rain\nE1,250\nE2,420\nE3,280\n")
    (tmp_path / "data/pedigree.csv").write_text("line,female,male\nL1,A,B\nL2,A,C\n")
    (tmp_path / "decisions.csv").write_text("line,decision,parent,comment\nL1,,yes,\nL2,,yes,\n")
    calls[:50].to_csv(tmp_path / "data/calls.csv")
    writers.write_vcf(tmp_path / "data/f6.vcf", calls[50:])
    write_programme(tmp_path / "programme")
    (tmp_path / "Snakefile").write_text(
        f"config.update({DEMO})\ninclude: {str(ROOT / 'Snakefile')!r}"
    )
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(command):
    if command.startswith("make run"):  # whole studies, so they are only planned
        config = re.search(r"CONFIG=(\S+)", command)
        command = "gxeflow run --dry-run" + (f" --configfile {ROOT / config[1]}" if config else "")
    done = subprocess.run(["bash", "-ec", command], capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.studies] * (page in LONG)) for page in PAGES],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_examples_run(page, directory):
    names = {}
    for file, language, text in BLOCK.findall(page.read_text()):
        if addition := ADDITION.match(text):
            if Path(addition[1]).is_file():  # test_extending.py makes the additions to the code
                Path(addition[1]).write_text(Path(addition[1]).read_text() + text)
        elif language == "python":
            exec(text, names)
        elif language == "yaml":
            assert resolve_config(DEMO | yaml.safe_load(text)).datasets
            if file:
                Path(file).write_text(text)
        else:
            for command in text.splitlines():
                if not command.startswith(SET_UP):
                    run(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
