"""The cache directory for downloads and compiled code."""

from pathlib import Path

from platformdirs import user_cache_path


def get_cache_directory(name: str) -> Path:
    return user_cache_path("gxeflow") / name
