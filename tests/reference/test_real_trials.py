import pytest

import gxeflow

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("source", "size"),
    [("wheat599", (599, 1279, 4)), ("wheat_htp", (776, 3438, 4)), ("barley", (150, 223, 16))],
)
def test_public_trials_have_their_published_size(source, size):
    trial = gxeflow.load(source=source, qc={"min_maf": 0})
    assert (*trial.markers.dosages.shape, len(trial.environments)) == size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "line_count", "environment_count"),
    [("cimmyt_eyt", 3485, 18), ("soy_uniform", 2544, 282), ("illinois_wheat", 5089, 14)],
)
def test_public_programmes_load_without_a_question(source, line_count, environment_count):
    trial = gxeflow.load(source=source)
    assert len(trial.markers.calls) == line_count
    assert len(trial.environments) == environment_count


def test_pine_has_an_outbred_pedigree_that_its_markers_confirm():
    trial = gxeflow.load(source="pine")
    assert len(trial.markers.calls) == 654  # one tree has too few calls
    assert any(
        "2,034 lines" in str(f.values) and "not inbred" in str(f.values) for f in trial.findings
    )
    assert trial.pedigree_conflicts["line"].nunique() <= 3


def test_layers_on_wheat599_are_those_of_an_exhaustive_reml_search():
    trial = gxeflow.load(source="wheat599", qc={"min_maf": 0})
    assert list(gxeflow.fit(trial, model="ak", structure="single").details["layers"]) == [
        3,
        1,
        5,
        3,
    ]
