"""Wall times on two cores: the demo, the report of 20 traits, and the page of 50,000 lines."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bench_interfaces import write_trial
from measure import ROOT, format_duration, measure_process, measure_workflow
from playwright.sync_api import sync_playwright

sys.path.append(str(ROOT / "tests"))
from browser_pages import open_page
from helpers import make_small_tables, write_files

# Seconds from a change of a weight until the next frame has been drawn.
TIME_WEIGHT_CHANGE = """async (input) => {
  const start = performance.now();
  input.value = 2;
  input.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return (performance.now() - start) / 1000;
}"""


def measure_long_list(directory):
    table, calls = make_small_tables(lines=50_000)
    table, rng = table[table["line"].isin(calls.index[:200])], np.random.default_rng(0)
    table = table.assign(**{name: rng.normal(table["yield"]) for name in ("height", "oil")})
    files = write_files(directory, phenotypes=table, markers=calls[:200], candidates=calls[200:])
    dataset = files | {"traits": ["yield", "height", "oil"]}
    measure_workflow({"datasets": {"nursery": dataset}, "models": ["gblup"]}, directory, cores=2)
    path = directory / "results/report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with open_page(browser, path) as page:
            seconds = page.get_by_label("weight: height").evaluate(TIME_WEIGHT_CHANGE)
    return f"{format_duration(seconds)}; a page of {path.stat().st_size / 1e6:.1f} MB"


def generate_rows():
    with tempfile.TemporaryDirectory() as directory:
        yield (
            "50,000 lines and three traits: a change of weight",
            measure_long_list(Path(directory)),
        )
    with tempfile.TemporaryDirectory() as directory:
        cold = os.environ | {"XDG_CACHE_HOME": directory}
        command = [sys.executable, "-m", "gxeflow", "run", "--cores", 2]
        yield (
            "the demo, with compilation",
            format_duration(measure_process(command, cwd=directory, env=cold)[0]),
        )
    with tempfile.TemporaryDirectory() as directory:
        files = write_trial(Path(directory), {"lines": 300, "environments": 4, "markers": 1500})[0]
        table, rng = pd.read_csv(files["phenotypes"]), np.random.default_rng(0)
        traits = {f"t{i}": rng.normal(table["yield"], 0.5) for i in range(20)}
        table.assign(**traits).to_csv(files["phenotypes"], index=False)
        config = {"datasets": {"trial": files | {"traits": list(traits)}}, "models": ["gblup"]}
        yield (
            "20 traits: lists",
            format_duration(measure_workflow(config, directory, "lists", cores=2)[0]),
        )
        # The lists are made again, with their accuracy.
        targets = "up_to_fits", "results/trial/selection.csv"
        yield (
            "20 traits: cross-validation",
            format_duration(measure_workflow(config, directory, *targets, cores=2)[0]),
        )
        wall_seconds = measure_workflow(config, directory, cores=2)[0]
        size = Path(directory, "results/report.html").stat().st_size / 1e6
        yield (
            "20 traits: tables, figures and page",
            f"{format_duration(wall_seconds)}; a page of {size:.1f} MB",
        )
