"""Validates a user's config, and resolves it to the types in `gxeflow.config`.

A `key_path` parameter is the dotted path of a value in the config, for error messages.
"""

from gxeflow.config.resolve.comparison import resolve_comparison, resolve_model, resolve_seed
from gxeflow.config.resolve.dataset import resolve_dataset
from gxeflow.config.resolve.files import resolve_file, resolve_path
from gxeflow.config.resolve.ranking import resolve_list
from gxeflow.config.resolve.study import resolve_config

__all__ = [
    "resolve_comparison",
    "resolve_config",
    "resolve_dataset",
    "resolve_file",
    "resolve_list",
    "resolve_model",
    "resolve_path",
    "resolve_seed",
]
