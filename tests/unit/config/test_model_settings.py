"""The static type of models' settings against their registry."""

from gxeflow.config.model_settings import ModelSettings, PriorSettings
from gxeflow.config.registry import get_registered_models


def test_the_static_types_have_exactly_the_registered_keys():
    models = get_registered_models()
    keys = {key for entry in models.values() for key in (*entry["settings"], *entry["fixed"])}
    assert ModelSettings.__optional_keys__ == keys
    assert PriorSettings.__optional_keys__ == set(
        models["bayesb"]["settings"]["priors"]["properties"]
    )
