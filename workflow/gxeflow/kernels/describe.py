"""Statistics of the lines and markers that passed quality control."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import squareform

from gxeflow.kernels import equations
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Array, Trial
from gxeflow.trial.calls import compute_call_sums, iterate_marker_blocks

COMPONENT_COUNT = 3
MAX_HEATMAP_LINES = 300


def describe_genotypes(trial: Trial, panel: Panel) -> dict[str, pd.DataFrame]:
    """Return the `lines`, `components`, `kinship` and `markers` tables that the genotypes allow."""
    if panel.unrelated:
        return {"lines": pd.DataFrame({"line": trial.lines})}
    kernel = Kernel(panel, "gblup").matrix
    start_vector = np.cos(np.arange(len(kernel), dtype=kernel.dtype))
    eigenvalues, eigenvectors = eigsh(kernel, COMPONENT_COUNT, v0=start_vector)
    eigenvalues, eigenvectors = np.maximum(eigenvalues[::-1], 0), eigenvectors[:, ::-1]
    scores = _project_lines(trial, panel, eigenvectors * np.sqrt(eigenvalues))
    component_names = [f"pc{i + 1}" for i in range(COMPONENT_COUNT)]
    tables = {
        "lines": pd.DataFrame(
            {"line": trial.lines, **dict(zip(component_names, scores.T, strict=True))}
        ),
        "components": pd.DataFrame(
            {"component": component_names, "share": eigenvalues / len(kernel)}
        ),
        "kinship": _cluster_kinship(np.array(trial.lines)[panel.core], kernel),
    }
    if markers := trial.markers:
        called_counts, dosage_sums, _, heterozygous_counts = compute_call_sums(markers.calls)
        line_tallies = compute_call_sums(markers.calls, by_line=True)
        frequency = dosage_sums / (2 * called_counts)
        tables["markers"] = pd.DataFrame(
            {
                "marker": markers.names,
                "chromosome": markers.chromosomes,
                "position": markers.positions,
                "alleles": markers.alleles,
                "missing": 1 - called_counts / len(trial.lines),
                "maf": np.minimum(frequency, 1 - frequency),
                "heterozygosity": heterozygous_counts / called_counts,
            }
        )
        tables["lines"]["missing"] = 1 - line_tallies[0] / len(markers.names)
        tables["lines"]["heterozygosity"] = line_tallies[3] / line_tallies[0]
    return tables


def _project_lines(trial: Trial, panel: Panel, core_scores: Array) -> Array:
    """Return (lines, COMPONENT_COUNT) principal component scores for all lines of `trial`.

    `core_scores` are those of the panel's lines. Other lines are projected onto the same components
    from their marker calls.
    """
    scores = np.zeros((len(trial.lines), COMPONENT_COUNT))
    if trial.markers and len(panel.core) < len(scores):
        for block in iterate_marker_blocks(trial.markers.calls):
            x = equations.standardise_calls(trial.markers.calls[:, block], panel.moments[:, block])
            scores += x @ (x[panel.core].T @ core_scores)
        scores -= scores[panel.core].mean(axis=0)
        scores *= (core_scores**2).sum(axis=0) / (
            (scores[panel.core] * core_scores).sum(axis=0) + 1e-300
        )
    scores[panel.core] = core_scores
    return scores


def _cluster_kinship(lines: Any, kernel: Array) -> pd.DataFrame:
    """Tabulate `kernel` for up to MAX_HEATMAP_LINES evenly spaced `lines`, in Ward leaf order."""
    rows = np.unique(np.linspace(0, len(lines) - 1, MAX_HEATMAP_LINES).round().astype(int))
    submatrix = kernel[np.ix_(rows, rows)].astype(float)
    distances = np.sqrt(
        equations.compute_squared_distances(submatrix, np.diag(submatrix), np.diag(submatrix))
    )
    order = leaves_list(linkage(squareform(distances, checks=False), "ward"))
    table = pd.DataFrame(submatrix[np.ix_(order, order)].round(3), columns=np.arange(len(rows)) + 1)
    table.insert(0, "line", np.array(lines)[rows[order]])
    return table
