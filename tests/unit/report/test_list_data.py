"""What the page's script is given. tests/browser checks what it makes of that."""

import base64
import gzip
import json

import numpy as np
import pytest

import gxeflow
from gxeflow.report import list_data
from programmes import simulate_programme


@pytest.fixture(scope="module")
def programme():
    programme = simulate_programme(0, 2, 24, 2)
    records = programme.records
    records["height"] = np.random.default_rng(0).normal(records["yield"])
    return programme


@pytest.fixture(scope="module")
def result(programme):
    trial = gxeflow.load(
        phenotypes=programme.records,
        markers=programme.markers[:-5],
        pedigree=programme.pedigree,
        traits=["yield", "height"],
    )
    ranking = {"index": {"yield": 2, "height": 1}, "lower_is_better": ["height"]}
    return gxeflow.select_lines(
        trial, ranking=ranking | {"checks": ["Check1"], "entries": {"year": [2016]}}
    )


def decode_data(result):
    return json.loads(
        gzip.decompress(base64.b64decode(list_data.encode_list_data(result, result.trial)))
    )


def read_records(data, trait):
    return {
        (data["lines"][row], trait["environments"][environment]["name"]): value
        for row, environment, value in zip(*trait["records"].values(), strict=True)
    }


def test_the_index_and_the_checks_follow_from_the_traits(result):
    data, index, check_index = decode_data(result), 0, 0
    for trait, weight in zip(data["traits"], [2, -1], strict=True):
        column = next(column for column in trait["columns"] if column["key"] == "genomic")
        index += weight * (np.array(column["values"]) - column["testedMean"]) / trait["sd"]
        check_value = dict(trait["checkValues"])["Check1"]
        check_index += weight * (check_value - column["testedMean"]) / trait["sd"]
    assert data["lines"] == result.selection["line"].tolist()
    np.testing.assert_allclose(index, result.selection["genomic"], atol=1e-8)
    np.testing.assert_allclose(index - check_index, result.selection["vs_Check1"], atol=1e-6)


def test_every_listed_line_has_its_records_and_parents(programme, result):
    data = decode_data(result)
    rows = programme.records[programme.records["line"].isin(data["lines"])]
    expected = {
        (row["line"], f"{row['location']} {row['year']}"): row["yield"]
        for _, row in rows.iterrows()
    }
    assert read_records(data, data["traits"][0]) == pytest.approx(expected, abs=0.006)
    parents = programme.pedigree.set_index("line").loc[data["lines"]]
    assert data["pedigrees"] == (parents["parent1"] + " × " + parents["parent2"]).tolist()


def test_beyond_the_limit_only_the_best_lines_and_the_checks_have_records(result, monkeypatch):
    data = decode_data(result)
    all_records = read_records(data, data["traits"][0])
    monkeypatch.setattr(list_data, "MAX_DETAIL_COUNT", 40)
    trait = decode_data(result)["traits"][0]
    records, lines = read_records(data, trait), data["lines"][: trait["detailedRowCount"]]
    assert len(lines) == 5
    assert len(records) <= 24
    assert {key for key in all_records if key[0] in [*lines, "Check1"]} <= set(records)
