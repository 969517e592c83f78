"""The static types of a user's keys name the same keys as the classes that validate them."""

import pytest

from gxeflow.api.keys import CrossesInput, ListInput, RankingInput
from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry
from gxeflow.config.parsing import list_config_keys
from gxeflow.config.ranking import CrossesConfig, ListConfig, RankingKeys
from gxeflow.findings.keys import Answer, DatasetInput, FileInput


@pytest.mark.parametrize(
    ("input_type", "section"),
    [(ListInput, ListConfig), (RankingInput, RankingKeys), (CrossesInput, CrossesConfig)],
)
def test_the_api_types_have_every_config_key(input_type, section):
    assert input_type.__optional_keys__ == set(list_config_keys(section))


@pytest.mark.parametrize(
    ("input_type", "section"),
    [(Answer, DatasetConfig), (DatasetInput, DatasetConfig), (FileInput, FileEntry)],
)
def test_the_dataset_types_have_only_config_keys(input_type, section):
    assert input_type.__optional_keys__ <= set(list_config_keys(section))
