"""The report's decisions.csv, as the parents of crosses and as `line_info`."""

import csv

import pandas as pd
import pytest

import gxeflow
from gxeflow.cli.commands import main
from gxeflow.config.resolve import resolve_config
from gxeflow.errors import GxeflowError
from gxeflow.pipeline.job_graph import JobGraph
from gxeflow.pipeline.output_directory import OutputDirectory
from gxeflow.pipeline.plan import Plan
from programmes import simulate_programme

NAMES = {"L0010": "=1+1", "L0011": "007", "L0012": 'é "b", c'}
PROGRAMME = simulate_programme(2, 1, 40, 3)
RECORDS, MARKERS = PROGRAMME.records.replace(NAMES), PROGRAMME.markers.rename(NAMES)
DECISIONS = pd.DataFrame(
    {
        "line": ["'=1+1", "007", 'é "b", c', "L0020"],
        "decision": ["keep", "", "keep", "drop"],
        "parent": ["yes", "yes", "yes", ""],
        "comment": ["'+5 cm; lodges", "", "a; b", "late; short"],
    }
)
PARENTS = set(NAMES.values())


def write_decisions(path, table=DECISIONS):
    table.to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_ALL)
    return path


def get_parents(crosses):
    return set(crosses[["parent1", "parent2"]].stack())


@pytest.fixture(scope="module")
def fit():
    return gxeflow.fit(gxeflow.load(phenotypes=RECORDS, markers=MARKERS), model="gblup")


def test_parents_are_the_marked_lines(fit, tmp_path):
    path = write_decisions(tmp_path / "decisions.csv")
    pd.testing.assert_frame_equal(fit.crosses(path), fit.crosses(list(NAMES.values())))
    assert set(fit.crosses(females=str(path), males=["L0020"])["parent1"]) == PARENTS
    write_decisions(path, DECISIONS[["line"]])
    assert get_parents(fit.crosses(path)) == PARENTS | {"L0020"}


def test_parents_are_read_after_a_spreadsheet_saved_the_file(fit, tmp_path):
    table = DECISIONS.replace({"007": "7", "yes": "Yes"})
    table.to_csv(tmp_path / "a.csv", index=False, sep=";", encoding="cp1252", lineterminator="\r\n")
    table.to_excel(tmp_path / "a.xlsx", index=False)
    for name in "a.csv", "a.xlsx":
        assert get_parents(fit.crosses(tmp_path / name)) == PARENTS


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ({"yes": ""}, "marks no line as a parent"),
        ({"yes": "maybe"}, "row 2: `parent` is 'maybe'"),
        ({"007": "L0O21"}, "decisions.csv has the unknown line 'L0O21'. Did you mean"),
    ],
)
def test_invalid_parent_files_are_refused(fit, tmp_path, replacements, message):
    with pytest.raises(GxeflowError, match="'parents': there is no file"):
        fit.crosses(tmp_path / "decisions.csv")
    with pytest.raises(GxeflowError, match=message):
        fit.crosses(write_decisions(tmp_path / "decisions.csv", DECISIONS.replace(replacements)))


def test_command_reads_the_file_and_does_not_overwrite_it(fit, tmp_path):
    path = write_decisions(tmp_path / "decisions.csv")
    content = path.read_bytes()
    fit.save(tmp_path / "model.npz")
    arguments = ["crosses", str(tmp_path / "model.npz"), "--parents", str(path), "-o"]
    assert main([*arguments, str(tmp_path / "crosses.csv")]) == 0
    assert len(pd.read_csv(tmp_path / "crosses.csv")) == 3
    assert main([*arguments, str(path)]) == 1
    assert path.read_bytes() == content


def test_workflow_tracks_and_protects_the_file(tmp_path):
    def build_graph(path):
        config = {"datasets": {"d": {"simulate": {}}}, "crosses": {"parents": path}}
        return JobGraph(Plan(resolve_config(config | {"output": tmp_path})))

    def get_fingerprints(table):
        graph = build_graph(write_decisions(tmp_path / "decisions.csv", table))
        return {(job.kind, graph.get_fingerprint(job)) for job in graph.jobs}

    changed_kinds = {
        kind for kind, _ in get_fingerprints(DECISIONS) - get_fingerprints(DECISIONS[1:])
    }
    assert changed_kinds == {"rank", "selection", "figures", "report"}
    with pytest.raises(GxeflowError, match="lies where this study writes"):
        OutputDirectory(build_graph(write_decisions(tmp_path / "qc.csv"))).verify_inputs()


def test_line_info_combines_a_table_with_the_decisions(tmp_path):
    table = pd.DataFrame({"line": ["007", "L0020", "new"], "comment": "old", "family": "F1"})
    path = write_decisions(tmp_path / "decisions.csv")
    trial = gxeflow.load(phenotypes=RECORDS, markers=MARKERS, line_info=[table, path])
    assert trial.notes == gxeflow.load(phenotypes=RECORDS, markers=MARKERS).notes
    ranking = gxeflow.fit(trial, model="gblup").rank().set_index("line")
    rows = ranking.loc[["=1+1", "007", "L0020", "L0021"], ["family", "parent", "comment"]]
    assert rows.to_numpy().tolist() == [
        ["", "yes", "+5 cm; lodges"],
        ["F1", "yes", "old"],
        ["F1", "", "late; short"],
        ["", "", ""],
    ]


def test_line_info_accepts_decisions_on_candidates_alone(tmp_path):
    path = write_decisions(tmp_path / "decisions.csv", DECISIONS[3:].assign(line="new"))
    trial = gxeflow.load(phenotypes=RECORDS, markers=MARKERS, line_info=path)
    assert trial.line_table.other_lines.attributes["decision"].tolist() == ["drop"]
