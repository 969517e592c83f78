"""Pedigrees as breeders keep them, against relationships that were worked out on paper."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.config.pedigree import PedigreeFileEntry
from gxeflow.data.pedigrees.reading import TrialLines, read_pedigree
from gxeflow.data.spellings import Aliases
from gxeflow.errors import GxeflowError
from helpers import list_qc_rows, write_files
from pedigrees import make_phenotypes, read_parentage, simulate_pedigree
from questions import get_question, list_answers

# Mrode's example: 3 = 1 × 2, 4 = 1 × unknown, 5 = 4 × 3, 6 = 5 × 2.
MRODE_ROWS = [(5, 4, 3), (3, 1, 2), (6, 5, 2), (4, 1, None)]
MRODE_RELATIONSHIPS = [
    [1, 0.25, 0.625, 0.5625],
    [0.25, 1, 0.625, 0.3125],
    [0.625, 0.625, 1.125, 0.6875],
    [0.5625, 0.3125, 0.6875, 1.125],
]


def read_text(directory, text, lines, aliases=None, **keys):
    (path := directory / "pedigree.csv").write_text(text)
    trial_lines = TrialLines(lines, lines, [], None, aliases or Aliases())
    return read_pedigree(PedigreeFileEntry(str(path), **keys), trial_lines)


def compute_matrix(directory, text, lines, **keys):
    return read_text(directory, text, lines, **keys)[0].compute_relationships(lines, lines)


@pytest.mark.parametrize("prefix", ["", "T"])
@pytest.mark.parametrize(
    ("header", "row", "unknown"),
    [
        ("line,female,male", "{0},{1},{2}", ""),
        ("Sire,Dam,ID", "{1},{2},{0}", "0"),
        ("Genotype;P1;P2;Year", "{0};{1};{2};2020", "NA"),
        ("Sorte\tMutter\tVater", "{0}\t{1}\t{2}", "?"),
        ("name,one,other", "{0},{1},{2}", "Unknown"),
        ("name,female_id,female_name,male_id,male_name", "{0},x{1},{1},x{2},{2}", "-"),
        ("", "{0} {1} {2}", "0"),
    ],
)
def test_tables_give_the_textbook_relationships(tmp_path, header, row, unknown, prefix):
    rows = [row.format(*(f"{prefix}{n}" if n else unknown for n in ids)) for ids in MRODE_ROWS]
    lines = [f"{prefix}{number}" for number in (3, 4, 5, 6)]
    values = compute_matrix(tmp_path, "\n".join([header, *rows]), lines, inbred=False)
    np.testing.assert_allclose(values, MRODE_RELATIONSHIPS)


def test_purdy_strings_give_each_parent_its_contribution(tmp_path):
    strings = ["A/B//C", "A/B//C", "A/B//C/3/D", "A*2/B", "A/2*B", "N/1/A", "A/?", "landrace"]
    text = "\n".join(["name,pedigree", "N/1,", *(f"L{i},{s}" for i, s in enumerate(strings))])
    lines = [f"L{i}" for i in range(len(strings))]
    table, _ = read_text(tmp_path, text, lines)
    contributions = table.compute_relationships(lines, ["A", "B", "C", "D", "N/1"]) / 2
    expected = [[2, 2, 4, 0, 0]] * 2 + [[1, 1, 2, 4, 0], [6, 2, 0, 0, 0], [2, 6, 0, 0, 0]]
    expected += [[4, 0, 0, 0, 4], [4, 0, 0, 0, 0], [0] * 5]
    np.testing.assert_allclose(8 * contributions, expected)
    np.testing.assert_allclose(table.compute_diagonal(lines), 2)
    assert table.compute_relationships(["L0"], ["L1"]) == pytest.approx(2 * (1 + 1 + 4) / 16)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("H,A,B\nL1,H,H\nL2,H,H", 1),  # doubled haploids of an F1 are full sibs
        ("H,A,B\nS,H,H\nL1,S,S\nL2,S,S", 1.5),  # from one F2 plant
        ("F1-7,A,B\nL1,F1-7,C\nL2,F1-7,C", 0.75),
        ("A,,\nB,,\nL1,A/B,C\nL2,C,A/B", 0.75),
        ("L1,L1,L1\nL2,L1,\nL2,C,L1\nL2,,", 1),
    ],
)
def test_selfing_and_f1_parents_of_inbred_lines(tmp_path, rows, expected):
    values = compute_matrix(tmp_path, f"line,female,male\n{rows}", ["L1", "L2"])
    np.testing.assert_allclose(values, [[2, expected], [expected, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("line,female,male\nA,B,X\nB,C,X\nC,A,X", "loop: 'A' → 'C' → 'B' → 'A'"),
        ("line,female,male\nA,A,X\nB,C,X", "loop: 'A' → 'A'"),
        ("line,female,male\nA,B,X\nA,B,Y", "'A' has two parentages: B × X in .*row 2, and B × Y"),
        ("line,pedigree\nA,B/X//Y\nA,B//X/Y", "'A' has two parentages"),
        ("line,site,year\nA,North,2020\nB,South,2021", "none of its columns .* holds parents"),
        ("line,female,male\nQ,B,X\nR,B,Y", "no column has names of the trial's lines"),
    ],
)
def test_contradictions_are_refused_by_name(tmp_path, text, message):
    with pytest.raises(GxeflowError, match=message):
        read_text(tmp_path, text, ["A"])


def test_an_ambiguous_string_is_reported(tmp_path):
    table, findings = read_text(tmp_path, "line,pedigree\nL1,A/B/C\nL2,A/B", ["L1", "L2"])
    assert [f.values["name"] for f in findings if f.severity == "warning"] == ["L1"]
    assert table.compute_relationships(["L1"], ["L2"]) == 0


@pytest.fixture(scope="module")
def programme():
    table, doses = simulate_pedigree(0, family_count=8, family_size=8, marker_count=200)
    return table.drop(columns="cycle"), doses, make_phenotypes(doses)


@pytest.mark.parametrize(
    ("inbred", "ploidy", "keys", "founder_diagonal"),
    [(True, 2, {}, 2), (False, 2, {}, 1), (False, 4, {}, 1), (True, 2, {"inbred": False}, 1)],
)
def test_inbreeding_and_ploidy_follow_the_markers(tmp_path, inbred, ploidy, keys, founder_diagonal):
    table, doses = simulate_pedigree(0, inbred, 6, 6, 1, 200, ploidy)
    parentage = read_parentage(tmp_path, table, doses, [0, ploidy], **keys)
    assert parentage.ploidy == ploidy
    assert parentage.compute_diagonal(["P0"]) == founder_diagonal


def test_a_table_may_lack_most_genotyped_lines(programme):
    table, doses, phenotypes = programme
    trial = gxeflow.load(phenotypes=phenotypes, markers=doses, pedigree=table[-10:])
    assert trial.pedigree is None
    assert any("compared without it" in note for note in trial.notes)


def test_parents_may_be_columns_of_the_phenotypes_or_of_line_info(programme, tmp_path):
    table, _, phenotypes = programme
    expected = gxeflow.load(phenotypes=phenotypes, pedigree=table)
    assert not expected.notes
    merged = phenotypes.merge(table)
    crosses = table.assign(cross=(table.female + "/" + table.male).replace("/", ""), group="early")
    path = write_files(tmp_path, info=crosses[["group", "line", "cross"]])["info"]
    for keys in (
        {"phenotypes": merged, "pedigree": {"parents": ["female", "male"]}},
        {"phenotypes": merged, "pedigree": merged},
        {"phenotypes": phenotypes, "pedigree": path, "line_info": path},
    ):
        np.testing.assert_array_equal(gxeflow.load(**keys).kinship, expected.kinship)


def test_spelling_variants_are_asked_about_and_each_answer_works(programme):
    table, _, phenotypes = programme
    expected = gxeflow.load(phenotypes=phenotypes, pedigree=table).kinship
    parent = table.female.iloc[-1]
    keys = {
        "phenotypes": phenotypes,
        "pedigree": table.replace({"female": {parent: parent.lower()}}),
    }
    automatic, pairs, distinct = list_answers(get_question(**keys))
    for answer in automatic, pairs:
        np.testing.assert_array_equal(gxeflow.load(**keys, **answer).kinship, expected)
    assert not np.array_equal(gxeflow.load(**keys, **distinct).kinship, expected)


def test_a_pedigree_alone_ranks_as_its_matrix_does_as_a_kinship(programme):
    table, _, phenotypes = programme
    trial = gxeflow.load(phenotypes=phenotypes, pedigree=table[:-1])
    absent_line = table.line.iloc[-1]
    assert ("line", absent_line, "flagged", "not in the pedigree") in list_qc_rows(trial.findings)
    matrix = pd.DataFrame(trial.kinship, list(trial.lines), list(trial.lines))
    ranking, *others = (
        gxeflow.fit(other, model="gblup").rank()
        for other in (
            trial,
            gxeflow.load(phenotypes=phenotypes, kinship=matrix),
            gxeflow.load(phenotypes=phenotypes, pedigree=matrix),
        )
    )
    for other in others:
        pd.testing.assert_frame_equal(other[["line", "genomic"]], ranking[["line", "genomic"]])
