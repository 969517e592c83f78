"""Several marker files are merged by line, marker and allele, and absent markers are imputed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.new_lines import compute_new_submatrix, compute_relationship_rows
from gxeflow.kernels.panel import Panel
from helpers import assert_same_trial, write_files
from programmes import simulate_programme
from replicates import COVERAGE_SD

PROGRAMME = simulate_programme(0, year_count=2, new_count=120, location_count=2)
CALLS = PROGRAMME.markers.astype(int).rename_axis("line")
PHENOTYPES = PROGRAMME.records.groupby(["line", "location"], as_index=False)["yield"].mean()
FIRST, SECOND = CALLS[::2], CALLS[1::2]


def load_panels(directory, *panels, **keys):
    paths = write_files(directory, **{f"panel{i}": panel for i, panel in enumerate(panels)})
    return gxeflow.load(phenotypes=PHENOTYPES, markers=list(paths.values()), **keys)


def get_findings(trial, code):
    return [finding.values for finding in trial.findings if finding.code == code]


@pytest.fixture(scope="module")
def full_trial():
    return gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS.reset_index())


@pytest.mark.parametrize(
    "panels",
    [
        (FIRST, SECOND),
        (SECOND.iloc[:, ::-1].rename(columns=str.upper), FIRST),
        (FIRST, SECOND // 2),
        (FIRST // 2 + 1, SECOND - 1),
        (FIRST, 2 - SECOND),
        (CALLS.iloc[:, :200], CALLS.iloc[:, 200:]),
        (CALLS[:150], CALLS[100:]),
    ],
    ids=["batches", "reordered", "0/1", "1/2 and -1/1", "other allele", "chromosomes", "overlap"],
)
def test_split_files_give_the_trial_of_one_file(tmp_path, full_trial, panels):
    trial = load_panels(tmp_path, *panels)
    assert_same_trial(trial, full_trial)


def test_a_pattern_names_the_files(tmp_path, full_trial):
    write_files(tmp_path, batch1=FIRST, batch2=SECOND)
    assert_same_trial(gxeflow.load(phenotypes=PHENOTYPES, markers=tmp_path / "batch*"), full_trial)
    with pytest.raises(GxeflowError, match=r"there is no file .*panel\*"):
        gxeflow.load(phenotypes=PHENOTYPES, markers=tmp_path / "panel*")


def test_named_alleles_are_aligned(tmp_path, full_trial):
    writers.write_vcf(tmp_path / "first.vcf", FIRST)
    writers.write_vcf(path := tmp_path / "second.vcf", 2 - SECOND)
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    for cells in (cells for cells in rows if not cells[0].startswith("#")):
        cells[3:5] = cells[4], cells[3]
    path.write_text("\n".join(map("\t".join, rows)) + "\n")
    trial = gxeflow.load(phenotypes=PHENOTYPES, markers=[path, tmp_path / "first.vcf"])
    assert_same_trial(trial, full_trial)


def test_a_table_takes_alleles_and_map_from_a_smaller_vcf(tmp_path):
    writers.write_vcf(path := tmp_path / "second.vcf", SECOND)
    first_path = write_files(tmp_path, first=2 - FIRST)["first"]
    markers = gxeflow.load(phenotypes=PHENOTYPES, markers=[first_path, path]).markers
    expected = gxeflow.load(phenotypes=PHENOTYPES, markers=path, qc={"min_maf": 0}).markers
    indices = pd.Index(expected.names).get_indexer(markers.names)
    np.testing.assert_array_equal(markers.positions, expected.positions[indices])
    assert markers.alleles.tolist() == [pair[::-1] for pair in expected.alleles[indices].tolist()]


def test_single_flipped_markers_without_alleles_are_found(tmp_path, full_trial):
    names = full_trial.markers.names[::40].tolist()
    trial = load_panels(
        tmp_path, FIRST, SECOND.assign(**{name: 2 - SECOND[name] for name in names})
    )
    assert_same_trial(trial, full_trial)
    assert {row["name"] for row in get_findings(trial, "marker_allele_swap_inferred")} == set(names)


def test_a_line_with_conflicting_calls_is_reported_and_not_mixed(tmp_path, full_trial):
    swapped = CALLS.loc[["L0200"]].set_axis(pd.Index(["L0010"], name="line"))
    trial = load_panels(tmp_path, CALLS[:150], pd.concat([CALLS[140:], swapped]))
    assert_same_trial(trial, full_trial)
    [conflict] = get_findings(trial, "line_differs_between_files")
    assert conflict["name"] == "L0010"
    assert conflict["conflict_count"] == (CALLS.loc["L0010"] != CALLS.loc["L0200"]).sum()
    assert len(get_findings(trial, "line_in_several_files")) == 10


def test_absent_markers_are_imputed_without_a_batch_effect(tmp_path, full_trial):
    is_dense = np.arange(len(CALLS)) % 3 == 0
    trial = load_panels(tmp_path, CALLS[is_dense], CALLS[~is_dense].iloc[:, ::6])
    assert trial.lines == full_trial.lines
    assert len(trial.markers.names) > 0.95 * len(full_trial.markers.names)
    expected = CALLS.loc[list(trial.lines), trial.markers.names]
    is_sparse = np.isin(trial.lines, CALLS.index[~is_dense])
    is_absent = np.outer(is_sparse, ~np.isin(trial.markers.names, CALLS.columns[::6]))
    errors = trial.markers.dosages - expected.to_numpy()
    assert not errors[~is_absent].any()
    assert (
        np.corrcoef(trial.markers.dosages[is_absent], expected.to_numpy()[is_absent])[0, 1] > 0.55
    )

    def compute_batch_contrast(panel):
        matrix, contrast = Kernel(panel, "gk", 1).matrix, is_sparse - is_sparse.mean()
        return (
            contrast @ (matrix - np.diag(np.diag(matrix))) @ contrast / (contrast @ contrast) ** 2
        )

    full_contrast = compute_batch_contrast(Panel.from_trial(full_trial))
    assert abs(compute_batch_contrast(Panel.from_trial(trial)) - full_contrast) < 0.01
    assert compute_batch_contrast(Panel(np.where(is_absent, np.nan, expected))) > 0.1

    fit = gxeflow.fit(trial, model="gk", loci=0)
    fit.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(gxeflow.load_model(tmp_path / "model.npz").rank(), fit.rank())


def test_imputation_scales_describe_the_true_calls(tmp_path):
    trial = load_panels(tmp_path, FIRST, SECOND.iloc[:, ::10])
    is_sparse, markers = np.isin(trial.lines, SECOND.index), trial.markers
    assert (markers.imputation_scales[~is_sparse] == [1, 0]).all()
    true_calls = CALLS.loc[list(trial.lines), markers.names].to_numpy()
    imputed, expected = (
        ((calls - true_calls.mean(axis=0)) / true_calls.std(axis=0))[is_sparse]
        for calls in (markers.dosages, true_calls)
    )
    slope = np.sum(imputed * expected) / np.sum(imputed**2)
    error_sd = np.linalg.norm(expected - slope * imputed) / np.linalg.norm(imputed)
    np.testing.assert_allclose(markers.imputation_scales[is_sparse][0], [slope, error_sd], atol=0.1)


def test_imputed_lines_outside_the_core_have_the_same_relationships(tmp_path):
    trial = load_panels(tmp_path, FIRST, SECOND.iloc[:, ::10])
    expected, core = Panel.from_trial(trial).relationship, np.arange(200)
    panel = Panel.from_trial(replace(trial, traits={}, saved_core=core))
    [(_, lines)] = panel.group_lines(np.arange(200, len(expected)))
    cross, diagonal = compute_relationship_rows(panel, lines)
    np.testing.assert_allclose(cross, expected[200:, :200], atol=1e-5)
    np.testing.assert_allclose(diagonal, expected.diagonal()[200:], atol=1e-5)
    np.testing.assert_allclose(compute_new_submatrix(panel, lines), expected[200:, 200:], atol=1e-5)


def test_a_cross_mean_is_the_mean_of_its_imputed_parents(tmp_path):
    fit = gxeflow.fit(load_panels(tmp_path, FIRST, SECOND.iloc[:, ::10]), model="gblup", loci=0)
    values, crosses = fit.rank().set_index("line")["genomic"], fit.crosses()
    expected = (crosses["parent1"].map(values) + crosses["parent2"].map(values)) / 2
    np.testing.assert_allclose(crosses["mean"], expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("marker_step", [10, 30])
def test_intervals_cover_a_cohort_on_a_sparse_panel(tmp_path, get_replicates, marker_step):
    replicates, frames = get_replicates(15), []
    for seed in replicates.list_seeds(200):
        records, markers, truth, _ = simulate_programme(seed, 3, 64, 2)
        markers = markers.rename_axis("line")
        is_sparse = truth["first_year"] == truth["first_year"].max()
        is_tested = truth["is_check"] | (np.arange(len(truth)) % 4 > 0)
        paths = write_files(
            tmp_path, dense=markers[~is_sparse], sparse=markers[is_sparse].iloc[:, ::marker_step]
        )
        records = records[records["line"].map(is_tested)]
        trial = gxeflow.load(phenotypes=records, markers=list(paths.values()))
        fit = gxeflow.fit(trial, model="ak", structure="auto")
        ranking = fit.rank().set_index("line").loc[truth.index]
        errors = ranking["genomic"] - truth["value"]
        is_covered = (errors - errors.mean()).abs() < 1.96 * ranking["sd"]
        frames.append(is_covered.groupby([is_sparse, is_tested]).mean())
    coverages = pd.concat(frames, axis=1).mean(axis=1)
    print(coverages.round(3))
    margin = replicates.compute_margin(2 * COVERAGE_SD)  # a group is a fraction of a trial
    assert coverages.between(0.92 - margin, 0.98 + margin).all()


def test_qc_applies_within_a_panel(tmp_path):
    sparse = SECOND.iloc[:, ::3].astype(float)
    sparse.iloc[0, 10:] = np.nan
    trial = load_panels(tmp_path, FIRST.assign(m1=FIRST["m1"][:20]), sparse)
    assert [row["name"] for row in get_findings(trial, "line_ranked_without_calls")] == [
        SECOND.index[0]
    ]
    assert [row["name"] for row in get_findings(trial, "marker_has_missing_calls")] == ["m1"]


def test_panels_that_share_too_little_are_reported(tmp_path):
    trial = load_panels(tmp_path, FIRST.iloc[:, :335], SECOND.iloc[:, 265:])
    assert len(get_findings(trial, "panel_shares_few_markers")) == 2
    with pytest.raises(GxeflowError, match=r"panel\d.csv shares only 0 usable markers"):
        load_panels(tmp_path, FIRST, SECOND.add_prefix("x"))


def test_lines_on_both_panels_link_them(tmp_path):
    trial = load_panels(tmp_path, CALLS[:200].iloc[:, ::2], CALLS[50:].iloc[:, 1::2])
    expected = CALLS.loc[list(trial.lines), trial.markers.names].to_numpy()
    is_imputed = np.outer(
        np.isin(trial.lines, CALLS.index[:50]), np.isin(trial.markers.names, CALLS.columns[1::2])
    )
    means = np.broadcast_to(expected.mean(axis=0), expected.shape)
    accuracy, baseline = (
        np.corrcoef(values[is_imputed], expected[is_imputed])[0, 1]
        for values in (trial.markers.dosages, means)
    )
    assert accuracy > baseline + 0.1


@pytest.mark.parametrize("step", [3, 10])
def test_a_line_that_is_genotyped_again_on_the_full_panel_is_recognised(tmp_path, step):
    fit = gxeflow.fit(load_panels(tmp_path, FIRST, SECOND.iloc[:, ::step]))
    pd.testing.assert_frame_equal(
        fit.rank(candidates=SECOND[:5])[["line", "genomic"]], fit.rank()[["line", "genomic"]]
    )
    swapped = SECOND[:1].set_axis(SECOND.index[-1:])
    with pytest.raises(GxeflowError, match="also in the trial, with other calls"):
        fit.rank(candidates=swapped)
