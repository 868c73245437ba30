"""Compilation of numba kernels, with an on-disk cache wherever a directory is writable."""

import getpass
import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit(nogil=True, cache=True, **options)`, but also valid in a read-only installation."""

    def decorate(function: Callable[..., Any]) -> Any:
        compile_cached = numba.njit(nogil=True, cache=True, **options)
        try:
            return compile_cached(function)
        except RuntimeError:  # Neither the package nor the home directory is writable.
            configured_directory = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        try:
            numba.config.CACHE_DIR = str(_create_private_directory())  # type: ignore[attr-defined]
            return compile_cached(function)
        except (OSError, RuntimeError):
            return numba.njit(nogil=True, **options)(function)
        finally:
            numba.config.CACHE_DIR = configured_directory  # type: ignore[attr-defined]

    return decorate


def _create_private_directory() -> Path:
    """Raise PermissionError if another user could write to it: numba unpickles its cache files."""
    is_posix = os.name == "posix"  # On Windows, the temporary directory belongs to one user.
    directory = Path(tempfile.gettempdir(), f"re3sum-numba-{os.getuid() if is_posix else getpass.getuser()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if is_posix and (status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
        raise PermissionError(directory)
    return directory
