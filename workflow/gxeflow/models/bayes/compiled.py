"""numba decorators, configured so that concurrent jobs can share cached compiled code."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba

from gxeflow.storage.caches import get_cache_directory
from gxeflow.storage.digest import hash_code

_compile_function = partial(
    numba.njit, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy"
)


def jit_inline[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` for inlining. Only other compiled code should call it."""
    return cast(Function, _compile_function(forceinline=True)(function))


def jit_cached[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function`, cached in a directory named by the digest of its module and imports.

    numba itself invalidates its cache only when the file that defines `function` changes.
    """
    cache_path = get_cache_directory("numba") / hash_code(function.__module__)
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, os.fspath(cache_path)
    try:
        return cast(Function, _compile_function(cache=True)(function))
    finally:
        config.CACHE_DIR = previous
