"""Maps under any headings, and kinships in three columns."""

import numpy as np
import pandas as pd
import pytest
import rdata

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.data.genotypes.maps import parse_name_locations
from helpers import list_qc_rows, load_trial_files, make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables(lines=12, markers=30)
KINSHIP = pd.DataFrame(np.cov(CALLS), list(CALLS.index), list(CALLS.index))
PAIRS = KINSHIP.stack().rename_axis(["one", "other"]).rename("value").reset_index()
TRIANGLE = PAIRS[PAIRS["one"] <= PAIRS["other"]]
MAP = pd.DataFrame(
    {"m": CALLS.columns, "c": np.repeat([1, 2, 3], 10), "p": np.tile(np.arange(10) * 250_500, 3)}
)


def load_mapped_markers(directory, table):
    markers = load_trial_files(
        directory, PHENOTYPES, CALLS, **write_files(directory, map=table)
    ).markers
    return markers, MAP.set_index("m").loc[markers.names]


@pytest.mark.parametrize(
    "table",
    [
        MAP.set_axis(["mkr", "chr", "pos"], axis=1),
        MAP.set_axis(["Marqueur", "Groupe", "Lage"], axis=1).iloc[:, ::-1],
        MAP.set_axis(["name", "LG", "Position (bp)"], axis=1).assign(maf=0.3, alleles="A/G"),
        MAP.assign(snp="A/G"),
        MAP.to_csv(),
        MAP.to_csv(index=False, header=False),
        MAP.assign(cm=0)[["c", "m", "cm", "p"]].to_csv(index=False, header=False, sep="\t"),
        MAP.assign(p=MAP["p"].map("{:,}".format)),
        MAP.astype({"p": float}).to_csv(index=False, sep=";", decimal=","),
    ],
    ids=[
        *("mkr", "unknown headings", "more columns", "misleading heading", "row numbers"),
        *("no header", "PLINK", "thousands", "decimal commas"),
    ],
)
def test_a_maps_columns_are_found(tmp_path, table):
    markers, expected = load_mapped_markers(tmp_path, table)
    np.testing.assert_array_equal(markers.chromosomes, expected["c"].astype(str))
    np.testing.assert_array_equal(markers.positions, expected["p"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (MAP.assign(q=range(30)), "Head its columns marker, chromosome and position"),
        (MAP[["m", "p"]], "cannot tell which of the columns"),
        (MAP.assign(m="x" + MAP["m"]), "no marker name matches.*'xM1'"),
    ],
)
def test_an_unclear_map_is_refused(tmp_path, table, message):
    with pytest.raises(GxeflowError, match=message):
        load_mapped_markers(tmp_path, table)


@pytest.mark.parametrize(
    "table",
    [
        PAIRS,
        TRIANGLE.sample(frac=1, random_state=0),
        TRIANGLE.to_csv(),
        TRIANGLE.to_csv(index=False, header=False, sep=" "),
        PAIRS.to_csv(index=False, sep=";", decimal=","),
    ],
    ids=["all pairs", "one triangle", "row numbers", "no header", "decimal commas"],
)
def test_a_kinship_in_three_columns(tmp_path, table):
    trial = load_trial_files(tmp_path, PHENOTYPES, kinship=table)
    np.testing.assert_allclose(trial.kinship, KINSHIP, atol=1e-12)


def test_three_columns_from_r(tmp_path):
    rdata.write_rds(path := tmp_path / "pairs.rds", writers.convert_for_r(PAIRS))
    trial = gxeflow.load(**write_files(tmp_path, phenotypes=PHENOTYPES), kinship=path)
    np.testing.assert_allclose(trial.kinship, KINSHIP, atol=1e-12)


def test_a_list_of_relatives_leaves_the_others_unrelated(tmp_path):
    diagonal_rows = "".join(f"L{i},L{i},1\n" for i in range(1, 13))
    trial = load_trial_files(tmp_path, PHENOTYPES, kinship=f"a,b,r\nL3,L1,0.5\n{diagonal_rows}")
    expected = np.eye(12)
    expected[0, 2] = expected[2, 0] = 0.5
    np.testing.assert_array_equal(trial.kinship, expected)
    assert any(
        "65 absent pairs taken as unrelated" in f.reason for f in list_qc_rows(trial.findings)
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TRIANGLE.drop(1), "1 pairs have no row, such as 'L1' and 'L2'"),
        (TRIANGLE.drop(0), "no row relates 'L1' to itself"),
        (pd.concat([PAIRS, PAIRS[1:2].assign(value=9)]), "'L1' and 'L2' is listed twice"),
        (PAIRS.assign(value=PAIRS["value"].mask(PAIRS.index == 1, 9)), "asymmetric"),
        (PAIRS.assign(value=PAIRS["value"].mask(PAIRS.index == 0, 1e308)), "row 2: .* a number"),
        (PAIRS.assign(value="L1"), "row 2: .* If these are parents"),
    ],
)
def test_errors_in_three_columns(tmp_path, table, message):
    with pytest.raises(GxeflowError, match=message):
        load_trial_files(tmp_path, PHENOTYPES, kinship=table)


@pytest.mark.parametrize(
    ("name_format", "expected_location"),
    [
        ("Gm{:02}_{}", ("Gm01", 40_000)),
        ("S{}A_{}", ("1A", 40_000)),
        ("chr{}:{}", ("1", 40_000)),
        ("AX{}_{}", None),
        ("S{}_{:.1}", None),
    ],
)
def test_names_that_contain_locations_are_a_map(name_format, expected_location):
    names = [name_format.format(1 + i % 3, str(40_000 * (i + 1))) for i in range(60)]
    assert (parse_name_locations(names) or [None])[0] == expected_location
