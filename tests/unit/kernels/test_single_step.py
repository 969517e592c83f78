"""One list of lines with markers, with only a pedigree, and with neither."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.storage.trial_file import read_trial, write_trial
from oracle import compute_single_step, solve_mixed_model
from programmes import compute_inbred_relationships, simulate_programme

PROGRAMME = simulate_programme(3, year_count=2, new_count=32, location_count=3)
RECORDS, PEDIGREE, TRUTH = PROGRAMME.records, PROGRAMME.pedigree, PROGRAMME.truth
MARKERS = PROGRAMME.markers.iloc[3::2]
UNGENOTYPED = PROGRAMME.markers.index[4::2].tolist()  # besides the three checks
NUGGET = 0.01


def get_finding_codes(table):
    return [finding["code"] for finding in table.attrs["findings"]]


def compute_genomic_relationship(calls):
    calls = calls.loc[:, calls.std() > 0]
    standardised = ((calls - calls.mean()) / calls.std()).to_numpy()
    return standardised @ standardised.T / calls.shape[1]


def centre_matrix(matrix, count):
    """Centre and scale `matrix` on its first `count` lines."""
    centring = np.eye(len(matrix)) - (np.arange(len(matrix)) < count) / count
    centred = centring @ matrix @ centring.T
    return centred / np.diag(centred)[:count].mean()


@pytest.fixture(scope="module")
def trial():
    return gxeflow.load(phenotypes=RECORDS, markers=MARKERS, pedigree=PEDIGREE)


@pytest.mark.parametrize("pedigree_weight", [0, 0.1])
@pytest.mark.parametrize("genotypes", ["markers", "kinship"])
def test_values_and_errors_equal_the_dense_oracle(genotypes, pedigree_weight):
    """The oracle's last 8 lines are the fit's candidates, which have only their parents."""
    names = [*MARKERS.index, *UNGENOTYPED]
    records = RECORDS[RECORDS["line"].isin(names[:-8])]
    genomic = compute_genomic_relationship(MARKERS) + 1
    keys = {genotypes: MARKERS, "qc": {"min_maf": 0}}
    if genotypes == "kinship":
        keys = {genotypes: pd.DataFrame(genomic, MARKERS.index, MARKERS.index)}
    is_candidate = PEDIGREE["line"].isin(names[-8:])
    trial = gxeflow.load(phenotypes=records, pedigree=PEDIGREE[~is_candidate], **keys)
    fit = gxeflow.fit(trial, pedigree_weight=pedigree_weight)
    ranking = fit.rank(PEDIGREE[is_candidate]).set_index("line").loc[names]

    pedigree, count = (
        compute_inbred_relationships(PEDIGREE).loc[names, names].to_numpy(),
        len(names) - 8,
    )
    kernel = (1 - pedigree_weight) * centre_matrix(
        compute_single_step(pedigree, genomic, NUGGET), count
    ) + pedigree_weight * centre_matrix(pedigree, count)
    values = records.pivot(index=["location", "year"], columns="line", values="yield")
    values = values.reindex(columns=names).to_numpy()
    state = fit._saved.fitted.parts[0].state
    genetic, residual = state.scale**2 * np.array(
        [state.covariances.genetic, state.covariances.residual]
    )
    expected = solve_mixed_model(values, np.zeros(values.shape), kernel, genetic, residual)
    actual = ranking.filter(regex="^genomic_").to_numpy().T
    np.testing.assert_allclose(actual[:, :count], expected.values[:, :count], rtol=0, atol=1e-8)
    variances = np.einsum("aibi->i", expected.centred_errors) / len(values) ** 2
    np.testing.assert_allclose(ranking["sd"][:count] ** 2, variances[:count], rtol=0, atol=1e-8)
    # A candidate's expected calls are in single precision, and the blend's term gets the nugget.
    tolerance = 5e-3 if pedigree_weight else 1e-6
    np.testing.assert_allclose(
        actual[:, count:], expected.values[:, count:], rtol=0, atol=tolerance
    )
    np.testing.assert_allclose(ranking["sd"][count:] ** 2, variances[count:], rtol=tolerance)
    assert ranking["relationship_source"].tolist() == [
        "markers" if name in MARKERS.index else "pedigree" for name in names
    ]


def test_comparisons_ignore_the_ungenotyped_lines(trial):
    genotyped_records = RECORDS[RECORDS["line"].isin(MARKERS.index)]
    genotyped_trial = gxeflow.load(phenotypes=genotyped_records, markers=MARKERS, pedigree=PEDIGREE)
    assert genotyped_trial.all_lines is None
    keys = {"models": ["gblup"], "structures": ["gxe"], "schemes": {"cv1": {"repeats": 1}}}
    actual, expected = (gxeflow.cross_validate(t, **keys) for t in (trial, genotyped_trial))
    pd.testing.assert_frame_equal(actual.predictions, expected.predictions)


def test_each_line_has_its_source_and_a_saved_selection_gives_the_same_list(tmp_path):
    records = RECORDS.assign(height=RECORDS["yield"].sample(frac=1, random_state=0).to_numpy())
    trial = gxeflow.load(phenotypes=records, markers=MARKERS, pedigree=PEDIGREE)
    keys = {"checks": ["Check0"], "index": {"yield": 2, "height": 1}}
    ranking = gxeflow.select_lines(trial, ranking=keys).selection.set_index("line")
    expected = pd.Series("pedigree", TRUTH.index).mask(TRUTH.index.isin(MARKERS.index), "markers")
    relationships = compute_inbred_relationships(PEDIGREE).loc[TRUTH.index, TRUTH.index]
    expected[(relationships > 0).sum() == 1] = "none"
    assert expected["Check0"] == "none"
    assert ranking["relationship_source"].to_dict() == expected.to_dict()
    assert (ranking["call_rate"] == (expected == "markers")[ranking.index]).all()
    assert ranking.loc["Check0", ["status", "vs_Check0"]].tolist() == ["check", pytest.approx(0)]
    assert not any("Left" in note and "line" in note for note in trial.notes)

    fit = gxeflow.fit(trial, "yield", "ak", "auto", joint=True)
    fit.save(tmp_path / "model.npz")
    candidates = pd.DataFrame({"line": ["New"], "female": ["L0004"], "male": ["L0005"]})
    pd.testing.assert_frame_equal(
        gxeflow.load_model(tmp_path / "model.npz").rank(candidates), fit.rank(candidates)
    )


def test_a_trial_file_keeps_all_lines(trial, tmp_path):
    write_trial(tmp_path / "trial.npz", trial, {"inputs": {}})
    stored, _ = read_trial(tmp_path / "trial.npz", genotypes=True, all_lines=True)
    pd.testing.assert_frame_equal(gxeflow.fit(stored).rank(), gxeflow.fit(trial).rank())


def test_a_cross_of_ungenotyped_parents_has_their_mean_and_no_sd(trial):
    fit = gxeflow.fit(trial, pedigree_weight=0)
    candidates = pd.DataFrame({"line": ["New"], "pedigree": ["L0004/L0005"]})
    parents = ["L0004", "L0005", "L0007", "L0040", "New"]
    values = fit.rank(candidates).set_index("line")["genomic"]
    crosses = fit.crosses(parents, candidates, count=2)
    expected = (crosses["parent1"].map(values) + crosses["parent2"].map(values)) / 2
    np.testing.assert_allclose(crosses["mean"], expected, atol=1e-5)
    assert values["New"] == pytest.approx(values[["L0004", "L0005"]].mean(), abs=0.03)
    assert "parents_are_ungenotyped" in get_finding_codes(crosses)


def test_only_crosses_of_genotyped_parents_have_an_sd():
    genetic_map = pd.DataFrame(
        {"marker": MARKERS.columns, "chromosome": 1, "cM": np.arange(MARKERS.shape[1]) * 0.5}
    )
    fit = gxeflow.fit(gxeflow.load(phenotypes=RECORDS, markers=MARKERS, map=genetic_map))
    crosses = fit.crosses(["L0004", "L0005", "L0041"], count=1)
    has_markers = crosses[["parent1", "parent2"]].isin(MARKERS.index.tolist()).all(axis=1)
    assert crosses["sd"].notna().tolist() == has_markers.tolist()
    assert has_markers.sum() == 1


def test_an_environment_of_only_ungenotyped_lines_is_in_the_list_but_not_in_comparisons():
    is_dropped = (RECORDS["location"] == "SiteC") & RECORDS["line"].isin(MARKERS.index)
    trial = gxeflow.load(phenotypes=RECORDS[~is_dropped], markers=MARKERS)
    assert len(trial.environments) == 4
    assert gxeflow.fit(trial).rank().filter(regex="^genomic_").shape == (len(TRUTH), 6)
    assert not any(note.startswith("Left out 2 environments") for note in trial.notes)


def test_independent_lines_have_their_own_mean_and_variance():
    """Landraces that are worse and more variable must not distort the genotyped lines' list."""
    rng, programme = np.random.default_rng(0), simulate_programme(0, 1, 100)
    values = pd.Series(rng.normal(-3, 2.5, 100), [f"Landrace{i}" for i in range(100)])
    landraces = pd.concat(
        pd.DataFrame({"line": values.index, "location": location, "year": 2015}).assign(
            **{"yield": mean + values.to_numpy() + rng.normal(0, 1.2, len(values))}
        )
        for location, mean in programme.records.groupby("location")["yield"].mean().items()
    )
    alone, together = (
        gxeflow.fit(gxeflow.load(phenotypes=records, markers=programme.markers))
        for records in (programme.records, pd.concat([programme.records, landraces]))
    )
    assert together.details["independent_variance"][0] >= 4
    before, after = (fit.rank().set_index("line")["genomic"] for fit in (alone, together))
    assert after[before.index].corr(before) > 0.995
    assert after[before.index].std() == pytest.approx(before.std(), rel=0.1)
    difference = after[values.index].mean() - after[before.index].mean()
    assert difference == pytest.approx(values.mean(), abs=0.3)


def test_a_large_locus_is_found_and_widens_the_errors_of_ungenotyped_lines():
    programme = simulate_programme(2, 1, 200, 2)
    locus_values = 2 * (programme.markers["m100"] - 1)
    records = programme.records.copy()
    records["yield"] += records["line"].map(locus_values)
    keys = {"markers": programme.markers.iloc[::2], "pedigree": programme.pedigree}
    fit = gxeflow.fit(gxeflow.load(phenotypes=records, **keys), structure="auto")
    assert fit.loci["marker"][0] == "m100"
    ranking = fit.rank().set_index("line")
    errors = ranking["genomic"] - programme.truth["value"] - locus_values
    is_covered = (errors - errors.mean()).abs() < 1.96 * ranking["sd"][errors.index]
    assert is_covered.groupby(ranking["relationship_source"]).mean().min() > 0.85


def test_candidates_must_be_related_to_the_trial(trial):
    fit = gxeflow.fit(trial)
    with pytest.raises(gxeflow.GxeflowError, match="no candidate is related"):
        fit.rank(pd.DataFrame({"line": ["New"], "female": ["X"], "male": ["Y"]}))
    founder = PEDIGREE["parent1"][10]
    row = fit.rank(pd.DataFrame({"line": [founder]})).set_index("line").loc[founder]
    assert row[["status", "relationship_source"]].tolist() == ["candidate", "pedigree"]


def test_calls_of_a_line_that_was_fitted_without_them_are_reported(trial):
    ranking = gxeflow.fit(trial).rank(PROGRAMME.markers.loc[UNGENOTYPED[:30]])
    assert len(ranking) == len(TRUTH)
    assert "candidate_calls_not_used" in get_finding_codes(ranking)
