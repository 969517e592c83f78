"""A map's unit and its unplaced markers, from the file to the genetic map of crosses."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
import writers
from gxeflow.selection.crosses.variances import build_genetic_map
from helpers import load_trial_files, make_small_tables

PHENOTYPES, CALLS = make_small_tables(lines=30, markers=30)
CALLS = 2 * (CALLS.mean() < CALLS)  # crosses need inbred parents
CM = pd.Series(np.tile(np.arange(10) * 12.0, 3), CALLS.columns)
MB = 1 + CM**2 / 20
CHROMOSOMES = pd.Series(np.repeat(["1", "2", "3"], 10), CALLS.columns)


def load_map(directory, columns, chromosomes=CHROMOSOMES):
    table = pd.DataFrame({**columns, "chr": chromosomes}).rename_axis("marker").reset_index()
    return load_trial_files(
        directory, PHENOTYPES, CALLS, map=table.iloc[:, ::-1], qc={"min_maf": 0}
    )


def compute_centimorgans(trial, unit="auto", cm_per_mb=0.2):
    """In the order of `CALLS`, with NaN for a marker that is on no chromosome."""
    linkage = build_genetic_map(trial.markers, unit, cm_per_mb)
    placed = np.concatenate(linkage.chromosomes)
    return pd.Series(100 * linkage.morgans[placed], trial.markers.names[placed]).reindex(CM.index)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Position (Mb)": MB}, 0.2 * MB),
        ({"posMbp": MB}, 0.2 * MB),
        ({"pos_kb": 1e3 * MB}, 0.2 * MB),
        ({"Position (M)": CM / 100}, CM),
        ({"position": MB.map("{} Mb".format)}, 0.2 * MB),
        ({"(C)M": CM, "pos": 1e6 * MB}, CM),
        ({"cM": CM / 20}, CM / 20),
        ({"Position (Mb)": MB, "Position (cM)": CM}, CM),
        ({"Position (cM)": CM, "Position (Mb)": MB, "cM/Mb": MB[::-1].to_numpy()}, CM),
        ({"pos": 1e6 * MB, "cm": CM}, CM),
        ({"bp": 1e6 * MB, "Mb": MB, "cM": 0 * CM}, 0.2 * MB),
        ({"bp": 1e6 + 1e6 * CM, "cM": CM.mask(CM == 24)}, CM),
    ],
)
def test_heading_gives_the_unit(tmp_path, columns, expected):
    np.testing.assert_allclose(compute_centimorgans(load_map(tmp_path, columns)), expected)


def test_map_unit_overrides_the_heading(tmp_path):
    trial = load_map(tmp_path, {"Mb": MB})
    np.testing.assert_allclose(compute_centimorgans(trial, "cM"), MB)
    trial = load_map(tmp_path, {"Mb": MB, "cM": CM})
    np.testing.assert_allclose(compute_centimorgans(trial, "Mb"), 0.2 * MB)


def test_conflicting_position_columns_are_refused(tmp_path):
    with pytest.raises(gxeflow.GxeflowError, match="give different positions"):
        load_map(tmp_path, {"pos_v1": MB, "pos_v2": 700 - MB})


@pytest.mark.parametrize("name", ["calls.bed", "calls.traw"])
@pytest.mark.parametrize(
    ("genetic", "physical"), [(CM, 0 * MB), (CM, 1e6 * MB), (CM / 100, 0 * MB)]
)
def test_plink_genetic_positions_are_used(tmp_path, name, genetic, physical):
    columns = {"CHR": CHROMOSOMES, "SNP": CM.index, "(C)M": genetic, "POS": physical.astype(int)}
    sites, path = pd.DataFrame(columns).assign(COUNTED="G", ALT="A"), tmp_path / name
    if path.suffix == ".bed":
        writers.write_plink(path, CALLS)
        sites.to_csv(path.with_suffix(".bim"), sep="\t", header=False, index=False)
    else:
        sites.join(CALLS.T).to_csv(path, sep="\t", index=False)
    trial = gxeflow.load(phenotypes=PHENOTYPES, markers=path, qc={"min_maf": 0})
    np.testing.assert_allclose(compute_centimorgans(trial), CM)


@pytest.mark.parametrize("label", ["U", "chr00", "UNK", "99", "chrUn_random", "Unmapped", "-"])
def test_placeholder_chromosomes_are_unplaced(tmp_path, label):
    is_unplaced = np.arange(30) % 5 == 1
    trial = load_map(tmp_path, {"position": CM}, CHROMOSOMES.mask(is_unplaced, label))
    np.testing.assert_allclose(compute_centimorgans(trial), CM.mask(is_unplaced))


def test_marker_on_two_chromosomes_is_unplaced(tmp_path):
    table = pd.DataFrame({"marker": CM.index, "chr": CHROMOSOMES, "cM": CM})
    table = pd.concat([table, table[1:2].assign(chr="3")])
    trial = load_trial_files(tmp_path, PHENOTYPES, CALLS, map=table, qc={"min_maf": 0})
    np.testing.assert_allclose(compute_centimorgans(trial), CM.mask(CM.index == "M2"))


@pytest.mark.parametrize(("scale", "placeholder"), [(1, 0), (1, -9), (5e6, 0)])
def test_placeholder_positions_are_unplaced(tmp_path, scale, placeholder):
    is_unplaced = CM.isin([12, 48, 84])
    trial = load_map(tmp_path, {"position": ((CM + 1) * scale).mask(is_unplaced, placeholder)})
    np.testing.assert_allclose(compute_centimorgans(trial), (CM + 1).mask(is_unplaced))


@pytest.mark.parametrize("columns", [{"Mb": 1 + 5 * CM}, {"Mb": MB, "cM": CM}])
def test_unit_reaches_crosses_through_a_saved_model(tmp_path, columns):
    expected = gxeflow.fit(load_map(tmp_path, {"position": CM}), model="gblup").crosses(parents=5)
    gxeflow.fit(load_map(tmp_path, columns), model="gblup").save(tmp_path / "model.npz")
    crosses = gxeflow.load_model(tmp_path / "model.npz").crosses(parents=5, cm_per_mb=0.2)
    assert expected["sd"].notna().any()
    pd.testing.assert_frame_equal(crosses, expected, rtol=1e-4)
