"""What was wrong with the data reaches every place where a user looks."""

import html

import openpyxl
import pytest

from gxeflow.cli import main
from helpers import make_small_tables, run_snakemake, write_files


@pytest.mark.studies
def test_notes_are_in_the_terminal_the_lists_and_the_report(tmp_path, capsys):
    phenotypes, calls = make_small_tables(lines=60)
    phenotypes["height"] = 10 * phenotypes["yield"][::-1].to_numpy()
    phenotypes.loc[4, "yield"] = 453
    phenotypes = phenotypes.replace({"L9": "<i>9</i>", "L2": "L-2"})
    files = write_files(tmp_path, phenotypes=phenotypes, markers=calls, aliases="a,b\nL-2,L2\n")
    config = {
        "datasets": {"a": files | {"traits": ["yield", "height"]}},
        "models": ["gblup"],
        "schemes": {"cv2": {"folds": 2}},
        "ranking": {"index": {"yield": 1, "height": 1}},
    }
    notes = ["L5 in E1 (yield of 453", "3 of 180 (2%) plots of yield", "<i>9</i>"]
    printed = run_snakemake(tmp_path, config, "lists")
    results = tmp_path / "results"
    destinations = [printed[printed.index("Notes on the data of a") :]]
    for path in "a/yield/ranking.xlsx", "a/ranking.xlsx":
        destinations.append(
            " ".join(r[0].value for r in openpyxl.load_workbook(results / path)["about"])
        )
    model, output = results / "a/yield/model.npz", tmp_path / "new.csv"
    assert main(["predict", str(model), files["markers"], "--output", str(output)]) == 0
    destinations.append(capsys.readouterr().out)
    run_snakemake(tmp_path, config)
    page = (results / "report.html").read_text()
    assert "<i>" not in page
    destinations.append(html.unescape(page[: page.index("<h3>Lines to keep")]))
    assert all(note in destination for destination in destinations for note in notes)
    assert "453" not in (results / "a/height/ranking.json").read_text().partition('"spread"')[0]
