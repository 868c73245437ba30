"""Content digests of values, of users' files and of the package's own code."""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from re3sum.atomic_io import read_json_or_empty, replace_file
from re3sum.errors import InputError

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_DIGEST_LENGTH = 16
_MIN_CACHED_BYTES = 1 << 24  # Smaller files are hashed every time.
_MIN_CACHED_AGE_NS = 3_000_000_000  # A newer file could change again within the timestamp resolution.


def digest_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGEST_LENGTH]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]


def list_files(directory: Path) -> dict[str, Path]:
    """Return all files under `directory` by relative name, sorted."""
    return {
        path.relative_to(directory).as_posix(): path
        for path in sorted(directory.rglob("*"))
        if path.is_file()
    }


def digest_code(relative_paths: Iterable[str]) -> str:
    """Digest files and directories of the package."""
    return digest_value([_digest_package_path(relative_path) for relative_path in relative_paths])


@cache
def _digest_package_path(relative_path: str) -> str:
    path = _PACKAGE_DIRECTORY / relative_path
    return digest_value(
        [digest_file(file) for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    )


class InputDigests:
    """Caches the digests of large files while their inode, size and timestamps are unchanged."""

    def __init__(self, cache_path: Path) -> None:
        self._cache_path, self._cache = cache_path, read_json_or_empty(cache_path)

    def digest_path(self, path: Path) -> str:
        """Include the extension, which determines how the bytes are parsed."""
        try:
            if path.is_dir():
                return digest_value(
                    {name: self._digest_file_cached(file) for name, file in list_files(path).items()}
                )
            return digest_value([path.suffixes, self._digest_file_cached(path)])
        except OSError as error:
            raise InputError(
                f"Cannot read {path}: {error.strerror}. Check the path, or name another file."
            ) from None

    def _digest_file_cached(self, path: Path) -> str:
        stat = path.stat()
        signature = [stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        if (cached := self._cache.get(str(path))) and cached[:-1] == signature:
            return cached[-1]
        digest = digest_file(path)
        if stat.st_size > _MIN_CACHED_BYTES and time.time_ns() - stat.st_ctime_ns > _MIN_CACHED_AGE_NS:
            self._cache[str(path)] = [*signature, digest]
            with suppress(OSError):  # The cache is optional.
                replace_file(self._cache_path, json.dumps(self._cache))
        return digest
