"""`gxeflow init FILE…` writes a config that runs, or that holds its open questions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import writers
from gxeflow.cli import main
from helpers import make_small_tables, write_files
from questions import list_answers

PHENOTYPES, CALLS = make_small_tables()
PHENOTYPES = PHENOTYPES.set_axis(["Sorte", "Ort", "Ertrag"], axis=1)
CONFIG = Path("config/config.yaml")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_dataset():
    (dataset,) = yaml.safe_load(CONFIG.read_text())["datasets"].values()
    return dataset


def test_each_file_and_column_gets_its_role_whatever_their_order():
    files = write_files(
        ".",
        a=pd.DataFrame({"snp": CALLS.columns, "chr": 1, "cM": np.arange(60)}),
        b=pd.DataFrame({"site": ["E1", "E2", "E3"], "rain": [3, 1, 2]}),
        c=PHENOTYPES.assign(ndvi=np.random.default_rng(0).random(120)).drop(columns="Ertrag"),
        d=CALLS,
        e=PHENOTYPES.assign(Hoehe=np.random.default_rng(1).normal(90, 5, 120))[
            ["Hoehe", "Ort", "Ertrag", "Sorte"]
        ],
    )
    assert main(["init", *files.values()]) == 0
    assert read_dataset() == {
        "phenotypes": "e.csv",
        "markers": "d.csv",
        "map": "a.csv",
        "covariates": "b.csv",
        "secondary": "c.csv",
        "traits": ["Ertrag", "Hoehe"],
        "columns": {"line": "Sorte", "environment": ["Ort"]},
    }
    assert main(["check", str(CONFIG)]) == 0


def test_a_vcf_and_a_kinship_are_recognised():
    writers.write_vcf(Path("calls.vcf"), CALLS)
    kinship = pd.DataFrame(np.corrcoef(CALLS), CALLS.index, CALLS.index)
    write_files(".", plots=PHENOTYPES, g=kinship)
    for name, key in ("calls.vcf", "markers"), ("g.csv", "kinship"):
        assert main(["init", name, "plots.csv"]) == 0
        assert read_dataset()[key] == name
        CONFIG.unlink()


def test_an_open_question_is_a_comment_and_still_stops_the_run(capsys):
    table = pd.concat(
        [
            PHENOTYPES.assign(N=0),
            PHENOTYPES.assign(
                N=90, Ertrag=lambda t: t["Ertrag"] + np.random.default_rng(0).normal(2, 0.5, 120)
            ),
        ]
    )
    assert main(["init", write_files(".", plots=table)["plots"]]) == 0
    assert "# QUESTION: plots.csv: the column 'N'" in CONFIG.read_text()
    assert main(["check", str(CONFIG)]) == 1
    answer = list_answers(CONFIG.read_text().partition("QUESTION")[2])[0]
    CONFIG.write_text(yaml.safe_dump({"datasets": {"a": read_dataset() | answer}}))
    assert main(["check", str(CONFIG)]) == 0
    assert "environments (6)" in capsys.readouterr().out


def test_several_questions_get_one_answer_that_keeps_them_all():
    table = PHENOTYPES.assign(Ertrag=lambda t: t["Ertrag"] + 50, Hoehe=lambda t: t["Ertrag"] * 2)
    table.loc[:5, ["Ertrag", "Hoehe"]] = -9
    assert main(["init", write_files(".", plots=table)["plots"]]) == 0
    assert CONFIG.read_text().count("QUESTION") == 2
    (answer,) = list_answers(CONFIG.read_text().partition("every first answer")[2])
    assert answer == {"missing": {"Ertrag": [-9], "Hoehe": [-9]}}


def test_no_config_is_replaced(capsys):
    path = write_files(".", plots=PHENOTYPES)["plots"]
    assert [main(["init", path]) for _ in range(3)] == [0, 0, 1]
    assert "config/plots.yaml exists already" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cross_count", "genotyped", "key"),
    [
        (40, "parents", "parents"),
        (40, "", "parents"),
        (40, "lines", "pedigree"),
        (4, "", "pedigree"),
    ],
)
def test_a_table_of_parents_is_of_hybrids_or_a_pedigree(cross_count, genotyped, key, capsys):
    crosses = [(f"D{i % 8}", f"F{i // 8}") for i in np.arange(40) % cross_count]
    table = pd.DataFrame(crosses, CALLS.index.rename("line"), ["female", "male"]).reset_index()
    frames = {"plots": PHENOTYPES, "table": table}
    if genotyped:
        parent_calls = CALLS[:13].set_axis(np.unique(crosses)).rename_axis("line")
        frames["calls"] = CALLS if genotyped == "lines" else parent_calls
    assert main(["init", *write_files(".", **frames).values()]) == 0
    assert read_dataset()[key] == "table.csv"
    assert main(["check", str(CONFIG)]) == 0
    expected = "markers" if genotyped or key == "parents" else "with a pedigree"
    assert expected in capsys.readouterr().out.partition("kept:")[2].splitlines()[0]


def test_a_programmes_years_and_checks_are_named_with_their_keys():
    years = [
        PHENOTYPES.assign(Jahr=year, Ertrag=PHENOTYPES["Ertrag"] + noise)
        for year, noise in zip((2025, 2026), np.random.default_rng(0).random((2, 120)), strict=True)
    ]
    table = pd.concat(years).assign(check=lambda t: np.where(t["Sorte"] == "L1", "yes", "no"))
    assert main(["init", *write_files(".", records=table, calls=CALLS).values()]) == 0
    assert "`entries: {year: [2026]}`" in CONFIG.read_text()
    assert "`checks: [L1]`" in CONFIG.read_text()
