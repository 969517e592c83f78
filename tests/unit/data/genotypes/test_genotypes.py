import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow import GxeflowError
from helpers import assert_same_trial, list_qc_rows, load_trial_files, make_small_tables

PHENOTYPES, CALLS = make_small_tables(lines=20, markers=30)
INBRED = CALLS // 2
KINSHIP = pd.DataFrame(np.cov(CALLS), CALLS.index, CALLS.index)


def get_drop_reasons(trial, kind, action="dropped"):
    return {
        finding.name: finding.reason
        for finding in list_qc_rows(trial.findings)
        if (finding.kind, finding.action) == (kind, action)
    }


@pytest.mark.parametrize("coded", [INBRED, INBRED + 1, 2 * INBRED - 1, INBRED.T.rename_axis("snp")])
def test_codings_and_orientations_give_the_same_calls_and_filters(tmp_path, coded):
    trial = load_trial_files(tmp_path, PHENOTYPES, coded, qc={"min_maf": 0.2})
    assert_same_trial(
        trial, load_trial_files(tmp_path, PHENOTYPES, 2 * INBRED, qc={"min_maf": 0.2})
    )
    assert set(get_drop_reasons(trial, "marker")) == set(
        INBRED.columns[~INBRED.sum().between(4, 16)]
    )


@pytest.mark.parametrize("token", ["NA", "", "./.", "NN", "-", "9", "-9"])
def test_a_missing_call_is_never_a_dosage(tmp_path, token):
    calls = CALLS.astype(str)
    calls.iloc[0, 0] = token
    assert np.flatnonzero(
        np.isnan(load_trial_files(tmp_path, PHENOTYPES, calls).markers.dosages)
    ) == [0]


def test_everything_dropped_is_listed_with_its_reason(tmp_path):
    calls = CALLS.astype(float).assign(flat=2, empty=np.nan, rare=[1] + [0] * 19)
    calls["patchy"] = [0, 1, 2, 1, 0, 1, 2] + [np.nan] * 13
    calls.iloc[19, 3:] = np.nan
    trial = load_trial_files(
        tmp_path,
        PHENOTYPES[PHENOTYPES.line != "L2"],
        calls.drop("L1").assign(rare=0.0 + (calls.index[1:] == "L3")),
    )
    assert get_drop_reasons(trial, "marker") == {
        "flat": "constant",
        "empty": "no calls",
        "rare": "rare allele: frequency 0.0263",
        "patchy": "too many missing calls: 68.4%",
    }
    assert get_drop_reasons(trial, "line", "flagged") == {
        "L1": "not genotyped",
        "L20": "too few calls: 3 of 30",
    }
    assert not {"L1", "L20"} & set(trial.lines)
    assert {"L1", "L2", "L20"} <= set(gxeflow.fit(trial).predict()["line"])


def test_unusual_names_match_and_are_returned_unchanged(tmp_path):
    unusual_names = ["007", "7", "1E5", "NA", "3-12", "A/B", "Ñandú", "=1+1", "<b>", "a,b"]
    names = dict(zip(CALLS.index, unusual_names, strict=False))
    padded_phenotypes = PHENOTYPES.assign(line=PHENOTYPES["line"].replace(names) + " ")
    trial = load_trial_files(tmp_path, padded_phenotypes, CALLS.rename(names))
    assert set(unusual_names) <= set(gxeflow.fit(trial).predict()["line"])
    assert trial.traits["yield"].observed.all()


@pytest.mark.parametrize("spelling", ["X775", "GID775", "0775", "775.0"])
def test_similar_names_are_an_error_with_examples(tmp_path, spelling):
    phenotypes = PHENOTYPES.replace({"L1": "775"})
    with pytest.raises(
        GxeflowError, match=f"phenotypes.csv and .*markers.csv: the lines '775' and '{spelling}'"
    ):
        load_trial_files(tmp_path, phenotypes, CALLS.rename({"L1": spelling}))


def test_a_line_genotyped_twice(tmp_path):
    first, duplicate = CALLS.astype(float), CALLS.astype(float)[:1]
    first.iloc[0, :5] = duplicate.iloc[0, 5:10] = np.nan
    merged = load_trial_files(tmp_path, PHENOTYPES, pd.concat([first, duplicate]))
    assert_same_trial(merged, load_trial_files(tmp_path, PHENOTYPES, CALLS))
    with pytest.raises(GxeflowError, match="line 'L1' appears more than once"):
        load_trial_files(tmp_path, PHENOTYPES, pd.concat([first, 2 - duplicate]))


def test_near_duplicates_are_flagged_and_kept(tmp_path):
    calls = CALLS.astype(float)
    calls.loc["L9"] = calls.loc["L2"].where(np.arange(30) > 3)
    trial = load_trial_files(tmp_path, PHENOTYPES, calls)
    flags = {f.name: f.reason for f in list_qc_rows(trial.findings) if f.action == "flagged"}
    assert flags.keys() == {"L9"}
    assert flags["L9"] == "near-duplicate: of L2"
    assert gxeflow.fit(trial).predict().notna().all(axis=None)


def test_no_name_in_common_shows_both_files(tmp_path):
    with pytest.raises(GxeflowError, match=r"no line name matches.*'L1'.*'line-L1'"):
        load_trial_files(tmp_path, PHENOTYPES, CALLS.add_prefix("line-", axis=0))


def test_a_kinship_without_a_header(tmp_path):
    tassel = "##Centered_IBS.SumPk=1.0\n20\n" + KINSHIP.to_csv(sep="\t", header=False)
    np.testing.assert_allclose(
        load_trial_files(tmp_path, PHENOTYPES, kinship=tassel).kinship, KINSHIP, atol=1e-12
    )


def test_too_many_lines_are_refused_with_a_remedy(tmp_path):
    calls = "line,M1,M2\n" + "".join(f"L{i},{i % 3},1\n" for i in range(50_001))
    with pytest.raises(GxeflowError, match=r"50,001 lines, and the limit is 50,000.*`candidates`"):
        load_trial_files(tmp_path, PHENOTYPES, calls)


def test_a_matrix_without_line_names_requires_follow_phenotypes(tmp_path):
    with pytest.raises(GxeflowError, match="no line names"):
        load_trial_files(tmp_path, PHENOTYPES, CALLS.to_csv(index=False))
    markers = {"file": tmp_path / "markers.csv", "follow_phenotypes": True}
    trial = gxeflow.load(phenotypes=tmp_path / "phenotypes.csv", markers=markers)
    assert_same_trial(trial, load_trial_files(tmp_path, PHENOTYPES, CALLS))


def test_columns_that_hold_no_genotypes(tmp_path):
    mapped = CALLS.T.rename_axis("marker").assign(chrom=2 - np.arange(30) // 15, pos=range(30))
    assert load_trial_files(tmp_path, PHENOTYPES, mapped).markers.names[0] == "M16"
    with pytest.raises(GxeflowError, match="'cross' do not fit"):
        load_trial_files(tmp_path, PHENOTYPES, CALLS.assign(cross=range(20)))
    with pytest.raises(GxeflowError, match="row 2, column 'origin': 'MX' is not a number"):
        load_trial_files(tmp_path, PHENOTYPES, CALLS.assign(origin="MX"))
    with pytest.raises(GxeflowError, match="truncated"):
        load_trial_files(tmp_path, PHENOTYPES, CALLS.to_csv()[:-9])


def test_a_kinship_is_matched_by_name_and_may_be_rounded(tmp_path):
    singular = pd.DataFrame(np.cov(CALLS.iloc[:, :8]), CALLS.index, CALLS.index)
    exact, rounded = (
        gxeflow.fit(
            load_trial_files(tmp_path, PHENOTYPES, kinship=k), model="ak", layers=2
        ).predict()
        for k in (singular, singular.round(3).iloc[::-1].sample(frac=1, axis=1, random_state=0))
    )
    np.testing.assert_allclose(exact["predicted"], rounded["predicted"], atol=0.01)


@pytest.mark.parametrize(
    ("kinship", "message"),
    [
        (KINSHIP + np.triu(np.full((20, 20), 0.2), 1), "asymmetric"),
        (KINSHIP - 0.3 * np.eye(20), "indefinite"),
        (KINSHIP.where(np.tri(20, dtype=bool)), "both triangles"),
        (1 - KINSHIP, "not of distances"),
        (CALLS, "a kinship is square"),
    ],
)
def test_invalid_kinships_are_rejected(tmp_path, kinship, message):
    with pytest.raises(GxeflowError, match=message):
        load_trial_files(tmp_path, PHENOTYPES, kinship=kinship)
