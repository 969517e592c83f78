"""Whole studies from raw files to report, crosses from a saved model, and start-up times."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bench_kernels import DATASET, draw_cv2_masks, standardise_markers
from measure import (
    ROOT,
    format_comparison,
    format_duration,
    measure_fit_job,
    measure_process,
    measure_workflow,
    run_r,
)

import gxeflow

sys.path.append(str(ROOT / "tests"))
from fields import ERROR_SD, simulate_fields, simulate_soil

STUDY = {
    "datasets": {"wheat": DATASET},
    "models": ["gblup", "gk", "ak"],
    "structures": ["single", "gxe"],
    "schemes": {"cv2": {"folds": 5, "repeats": 10}},
}


def write_plot_study(directory):
    """Write 246 lines × 10 environments × 2 replicates with three traits; return their config."""
    fields = simulate_fields("row-column", 0, lines=246, environments=10)
    plots, markers, rng = fields.plots, fields.markers, np.random.default_rng(0)
    dosages = (markers - markers.mean()).loc[plots["line"]].to_numpy()
    environments = pd.factorize(plots["environment"])[0]
    for trait in "height", "protein":
        effects = rng.normal(size=markers.shape[1]) + 0.7 * rng.normal(size=(10, markers.shape[1]))
        genetic = (dosages * effects[environments]).sum(axis=1)
        soil = [simulate_soil(p["row"], p["col"], rng) for _, p in plots.groupby(environments)]
        errors = np.concatenate(soil) * 0.7 + ERROR_SD * rng.normal(size=len(plots))
        plots[trait] = (20 + 0.6 * genetic / genetic.std() + errors).round(3)
        plots.loc[rng.random(len(plots)) < 0.02, trait] = np.nan
    chromosomes, positions = np.divmod(np.arange(markers.shape[1]), 50)
    linkage_map = {"marker": markers.columns, "chromosome": chromosomes + 1, "cM": 3 * positions}
    plots.to_csv(Path(directory, "plots.csv"), index=False)
    markers.to_csv(Path(directory, "markers.csv"))
    pd.DataFrame(linkage_map).to_csv(Path(directory, "map.csv"), index=False)
    files = {"phenotypes": "plots.csv", "markers": "markers.csv", "map": "map.csv"}
    return {
        "datasets": {"trial": files | {"traits": ["yield", "height", "protein"]}},
        "ranking": {
            "index": {"yield": 3, "height": 1, "protein": 1},
            "lower_is_better": ["height"],
        },
        "crosses": True,
    }


def save_dense_marker_model(path):
    """Save the default fit of 220 lines × 10 environments × 63,000 unmapped markers, from plots."""
    trial = gxeflow.load(simulate={"lines": 220, "markers": 63_000, "environments": 10})
    rng = np.random.default_rng(0)
    plots = pd.concat([trial.records[["line", "environment", "observed"]]] * 2)
    plots["yield"] = plots.pop("observed") + rng.normal(0, 0.6, len(plots))
    markers = pd.DataFrame(trial.markers.dosages, trial.lines, trial.markers.names)
    trial = gxeflow.load(phenotypes=plots[rng.random(len(plots)) > 0.03], markers=markers)
    gxeflow.fit(trial, model="ak", structure="auto").save(path)


def measure_default_studies():
    with tempfile.TemporaryDirectory() as directory:
        cpu = measure_workflow(write_plot_study(directory), directory)[1]
    task = "default study of plots: 246 lines × 10 environments, three traits, index and crosses"
    yield f"{task}, CPU time", format_duration(cpu)
    with tempfile.TemporaryDirectory() as directory:
        cpu = measure_workflow({"datasets": {"wheat": {"source": "illinois_wheat"}}}, directory)[1]
    yield "default study of `illinois_wheat`, CPU time", format_duration(cpu)
    with tempfile.TemporaryDirectory() as directory:
        save_dense_marker_model(Path(directory, "model.npz"))
        command = [sys.executable, "-m", "gxeflow", "crosses", "model.npz", "-o", "crosses.csv"]
        cpu = measure_process(command, cwd=directory)[1]
    yield "`gxeflow crosses` for 220 lines and 63,000 markers, CPU time", format_duration(cpu)


def generate_rows():
    yield from measure_default_studies()
    trial, wall_seconds_by_cores = gxeflow.load(**DATASET), {}
    y = np.where(draw_cv2_masks(trial)[0], np.nan, trial.traits["yield"].means).T
    peer = run_r("rkhs", x=standardise_markers(trial), y=y)["seconds"][0]
    for cores in 1, 2:
        with tempfile.TemporaryDirectory() as directory:
            wall_seconds_by_cores[cores], cpu, _ = measure_workflow(STUDY, directory, cores=cores)
            if cores == 1:
                yield format_comparison(
                    "Crossa's kernel study, CPU time", cpu, "2.5 BGLR RKHS fits", 2.5 * peer
                )
                wall_seconds, _, peak_mb = measure_fit_job(directory, "wheat", "ak", kernel="ak")
                yield "one `ak` job of it", f"{format_duration(wall_seconds)}, {peak_mb:.0f} MB"
    yield format_comparison(
        "the same study on two cores", wall_seconds_by_cores[2], "on one", wall_seconds_by_cores[1]
    )
    command = [sys.executable, "-m", "gxeflow"]
    with tempfile.TemporaryDirectory() as directory:
        dry_run_command = [
            *command,
            "run",
            "--dry-run",
            "--configfile",
            ROOT / "config" / "crossa2019.yaml",
        ]
        yield (
            "dry run of `crossa2019.yaml`",
            format_duration(measure_process(dry_run_command, cwd=directory)[0]),
        )
    yield (
        "`gxeflow --help`",
        format_duration(np.median([measure_process([*command, "--help"])[0] for _ in range(5)])),
    )
