"""The keys of a model file are fixed, and files of released versions give the same lists."""

from dataclasses import fields, is_dataclass, replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.config.ranking import CrossesConfig
from gxeflow.findings import make_finding
from gxeflow.models.trial_fit import FitPart
from gxeflow.selection.model_file import read_model, write_model
from gxeflow.selection.saved_model import StudyValues
from gxeflow.storage.files import read_arrays
from gxeflow.storage.trial_file import read_trial, write_trial
from gxeflow.trial import Pedigree, Trait
from gxeflow.trial.secondary import Secondary
from helpers import ROOT, make_small_tables

FIXTURES = ROOT / "tests/fixtures"

# The keys of format 3. Users' files contain them, so a rename in the code must not edit them.
TRIAL_ARRAY_KEYS = """
    markers/names markers/calls markers/chromosomes markers/positions markers/alleles markers/coding
    markers/genetic_positions markers/map_unit markers/is_letter_coded pedigree/others pedigree/rows
    markers/imputation_scales parents/covariance
    parents/names parents/pools parents/pool_names parents/pairs parents/calls parents/heterosis
    secondary/traits secondary/environments secondary/values ungenotyped_sources
    trait0/means trait0/plots trait0/squares trait0/variances with_kinship0/means
    with_kinship0/plots with_kinship0/squares with_kinship0/variances kinship similarity saved_core
"""
MODEL_ARRAY_KEYS = """
    observed unseen records study_values/lines study_values/traits study_values/values
    study_values/call_digests study_values/is_unchecked
"""
FILE_METADATA_KEYS = """
    kind format version lines environments traits with_kinship fixed_markers findings covariates
    record_labels other_models arrays provenance
"""
MODEL_METADATA_KEYS = """
    trait model structure settings spread ranking known_checks left_out worth accuracy ungenotyped
    crosses index_traits has_secondary_input data_findings prefix parts details accuracy_by_year
"""
JOINT_STATE_KEYS = """
    kernel parameter pedigree route genetic residual means scale covariance values noise correlation
    own own_covariance shared doubts loci/markers loci/effects loci/errors loci/sizes loci/chances
    loci/claims columns/traits columns/places columns/spreads traits/genetic traits/residual
"""


def assert_same_fields(actual, expected, skipped=()):
    """Compare dataclasses field by field, including those nested in them, in dicts or in lists."""
    if is_dataclass(expected):
        for name in {field.name for field in fields(expected)} - set(skipped):
            assert_same_fields(getattr(actual, name), getattr(expected, name), skipped)
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            assert_same_fields(actual[key], value, skipped)
    elif isinstance(expected, list | FitPart):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_fields(actual_item, expected_item, skipped)
    else:
        assert type(actual) is type(expected)
        np.testing.assert_equal(actual, expected)


@pytest.fixture(scope="module")
def complete_model():
    """A hybrid model in which every optional attribute has a value other than its default."""
    model, rng = read_model(FIXTURES / "format2_hybrid.npz"), np.random.default_rng(0)
    environment_count, line_count = shape = model.observed.shape
    finding = make_finding("data_summary", text="A note.", codes=[])
    trial = replace(
        model.genotypes,
        traits={"yield": Trait(*rng.random((4, *shape)))},
        with_kinship={"yield": Trait(*rng.random((4, *shape)))},
        markers=replace(
            model.genotypes.markers,
            genetic_positions=rng.random(len(model.genotypes.markers.names)),
            map_unit="cM",
            is_letter_coded=True,
            imputation_scales=rng.random((line_count, 2)),
        ),
        kinship=np.eye(line_count),
        parents=replace(model.genotypes.parents, covariance=np.eye(1)),
        pedigree=Pedigree(np.array(["P1"]), rng.random((line_count + 2, line_count + 1))),
        secondary=Secondary(np.array(["height"]), np.array(["E1"]), rng.random((1, line_count))),
        ungenotyped_sources=np.array(["none"]),
        similarity=np.eye(environment_count),
        covariates={"rain": [1.0, 2.0]},
        fixed_markers=("M1",),
        findings=(finding,),
    )
    model = replace(
        model,
        genotypes=trial,
        known_checks={"C2": [1.0, 2.0]},
        data_findings=[finding],
        has_secondary_input=True,
        left_out=["E3"],
        accuracy={"new": 0.5},
        unlisted_records={"C1": [3.0, 4.0]},
        records=rng.random((2, *shape)),
        crosses=CrossesConfig(count=3),
        index_traits=["yield", "protein"],
        study_values=StudyValues(
            np.array(["L1"]),
            np.array(["protein"]),
            np.array([[12.0]]),
            np.array([7], np.uint64),
            np.array([[True]]),
        ),
    )
    return replace(model, other_models={"protein": replace(model, trait="protein")})


@pytest.mark.parametrize("name", ["format2_joint", "format2_hybrid"])
def test_a_released_model_gives_its_list_before_and_after_conversion_to_format_3(name, tmp_path):
    released_path, converted_path = FIXTURES / f"{name}.npz", tmp_path / "model.npz"
    gxeflow.load_model(released_path).save(converted_path)
    assert [read_arrays(path)[1]["format"] for path in (released_path, converted_path)] == [2, 3]
    expected = pd.read_csv(FIXTURES / f"{name}.csv")
    for path in released_path, converted_path:
        actual = gxeflow.predict(path, FIXTURES / "candidates.csv")[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-4)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format*.npz")), ids=lambda path: path.stem)
def test_a_released_state_is_saved_again_with_the_same_keys_and_values(path, tmp_path):
    write_model(tmp_path / "model.npz", read_model(path))
    expected, actual = (
        [{key: arrays[name] for key, name in part["arrays"].items()} for part in metadata["parts"]]
        for arrays, metadata in map(read_arrays, (path, tmp_path / "model.npz"))
    )
    np.testing.assert_equal(actual, expected)


def test_format_3_has_exactly_these_keys(complete_model, tmp_path):
    write_model(tmp_path / "model.npz", complete_model)
    arrays, metadata = read_arrays(tmp_path / "model.npz")
    assert (metadata["kind"], metadata["format"]) == ("gxeflow model", 3)
    assert set(metadata) == {*FILE_METADATA_KEYS.split(), *MODEL_METADATA_KEYS.split()}
    assert set(metadata["other_models"][0]) == set(MODEL_METADATA_KEYS.split())
    assert set(metadata["parts"][0]) == {"environments", "arrays"}
    assert metadata["data_findings"] == [
        ["data_summary", "warning", "", {"text": "A note.", "codes": []}]
    ]
    model_keys = MODEL_ARRAY_KEYS.split()
    (released_part,) = read_arrays(FIXTURES / "format2_hybrid.npz")[1]["parts"]
    model_keys += [f"part0/{key}" for key in released_part["arrays"]]
    other_model_keys = [f"model0/{key}" for key in model_keys]
    assert set(arrays) == {"about", *TRIAL_ARRAY_KEYS.split(), *model_keys, *other_model_keys}


def test_a_new_joint_fit_stores_exactly_these_state_keys(tmp_path):
    phenotypes, markers = make_small_tables(lines=20, markers=30, environments=2)
    noise = np.random.default_rng(0).normal(size=len(phenotypes))
    phenotypes["height"] = 20 + phenotypes["yield"] + noise
    trial = gxeflow.load(
        phenotypes=phenotypes, markers=markers, traits=["yield"], secondary=["height"]
    )
    gxeflow.fit(trial, model="ak", structure="auto").save(tmp_path / "model.npz")
    (part,) = read_arrays(tmp_path / "model.npz")[1]["parts"]
    assert set(part["arrays"]) == set(JOINT_STATE_KEYS.split())


def test_every_model_attribute_round_trips(complete_model, tmp_path):
    write_model(tmp_path / "model.npz", complete_model)
    assert_same_fields(read_model(tmp_path / "model.npz"), complete_model, skipped=["panel"])


def test_every_trial_attribute_round_trips(complete_model, tmp_path):
    write_trial(tmp_path / "trial.npz", complete_model.genotypes, {"inputs": {}})
    trial, _ = read_trial(tmp_path / "trial.npz", genotypes=True)
    assert_same_fields(trial, complete_model.genotypes, skipped=["tabulate"])
