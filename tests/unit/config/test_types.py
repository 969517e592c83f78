"""The config's types: their coercions from Python, their JSON form and their JSON Schema."""

import json

import pandas as pd
import pytest
from jsonschema import Draft202012Validator

from gxeflow import GxeflowError
from gxeflow.config.json_codec import decode_value, encode_value
from gxeflow.config.reader import read_config
from gxeflow.config.resolve import resolve_config, resolve_dataset, resolve_list
from gxeflow.config.schema import generate_json_schema
from gxeflow.config.study import StudyConfig
from helpers import ROOT, write_files

SHIPPED_CONFIGS = sorted((ROOT / "config").glob("*.yaml"))


def test_a_series_is_a_mapping_or_a_list_as_the_key_requires():
    weights, names = pd.Series({"north": 2, "south": 0.5}), pd.Series(["north", "south"])
    keys = {"index": pd.Series({"yield": 2}), "weights": weights, "checks": names}
    keys |= {"limits": {"height": pd.Series({"max": 90})}, "targets": {"a": weights, "b": names}}
    config = resolve_list(keys, "ranking")
    assert (config.index, config.limits) == ({"yield": 2}, {"height": {"max": 90}})
    assert config.weights == config.targets["a"] == {"north": 2, "south": 0.5}
    assert config.checks == config.targets["b"] == ["north", "south"]
    dataset = resolve_dataset({"simulate": {}, "units": weights, "aliases": pd.Series({"a": "b"})})
    assert (dataset.units, dataset.aliases) == (config.weights, ({"a": "b"},))
    with pytest.raises(GxeflowError, match="'weights' is a Series, but it must be environments"):
        resolve_list({"weights": pd.Series([1, 2], ["north", "north"])}, "")


@pytest.mark.parametrize("key", ["markers", "kinship", "traits", "layout"])
def test_a_key_without_a_value_is_not_taken_as_omitted(key):
    with pytest.raises(GxeflowError, match=f"'{key}(.file)?' is (missing|None)"):
        resolve_dataset({"simulate": {}, key: None})


def test_fields_that_gxeflow_sets_are_no_keys():
    with pytest.raises(GxeflowError, match=r"unknown key 'phenotypes\.is_remote'"):
        resolve_dataset({"phenotypes": {"file": "absent.csv", "is_remote": True}})


def test_a_job_decodes_the_config_that_was_encoded(tmp_path):
    files = write_files(tmp_path, phenotypes="a", markers="b", aliases="c", secondary="d")
    dataset = files | {
        "markers": [files["markers"], {"file": files["markers"], "object": ["a", "b"]}],
        "parents": "from_names",
        "aliases": ["auto", files["aliases"], {"L-1": "L1"}],
        "secondary": {"file": files["secondary"], "columns": {"line": ["a", "b"]}},
        "missing": {"yield": [0, "x"]},
        "units": {"E1": 2, "yield": {"E2": 0.1}},
    }
    targets = {"a": ["E1"], "b": {"E1": 2}, "c": {"covariate": "rain", "max": 3}}
    raw_config = {"datasets": {"a": dataset}, "ranking": {"targets": targets}}
    for config in map(resolve_config, [raw_config, *map(read_config, SHIPPED_CONFIGS)]):
        assert decode_value(StudyConfig, json.loads(json.dumps(encode_value(config)))) == config


def test_the_json_schema_accepts_the_shipped_configs_and_no_mistakes():
    validator = Draft202012Validator(generate_json_schema())
    for path in SHIPPED_CONFIGS:
        validator.validate(read_config(path))
    assert validator.is_valid({"datasets": {"a": {"phenotypes": "y.csv", "traits": "yield"}}})
    for keys in {"trait": "yield"}, {"qc": {"min_maf": 5}}, {"ranking": {"top": 0}}:
        assert not validator.is_valid({"datasets": {"a": {"simulate": {}} | keys}})
