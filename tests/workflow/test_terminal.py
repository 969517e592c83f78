"""What `gxeflow run` prints."""

import json
import subprocess
import sys

from gxeflow.storage.result_tables import read_table
from helpers import make_small_tables, write_files


def run(directory, *arguments):
    command = [sys.executable, "-m", "gxeflow", "run", *arguments]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    return (done.stdout + done.stderr).splitlines()


def test_help_is_one_screen(tmp_path):
    lines = run(tmp_path, "--help")
    assert len(lines) <= 24
    assert any("--configfile" in line for line in lines)


def test_a_run_ends_with_the_best_lines_and_a_dotted_trait_keeps_its_name(tmp_path):
    table, calls = make_small_tables()
    table = table.rename(columns={"yield": "grain.yield"})
    dataset = write_files(tmp_path, phenotypes=table, markers=calls) | {"traits": ["grain.yield"]}
    (tmp_path / "study.json").write_text(json.dumps({"datasets": {"a": dataset}}))
    lines = run(tmp_path, "lists", "--configfile", "study.json")
    best = read_table(tmp_path / "results/a/grain.yield/ranking.csv")["line"][:5]
    start = lines.index("The best lines of a, for grain.yield, ± one SD:") + 1
    assert [line.split()[1] for line in lines[start : start + 5]] == best.tolist()
    assert len(lines) <= 40
