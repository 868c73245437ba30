"""An index on disk: a JSON metadata file, and memory-mapped arrays."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from re3sum.errors import InputError

_METADATA_FILE = "index.json"


def save_index(directory: Path, metadata: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / _METADATA_FILE).unlink(missing_ok=True)  # Written last, so that a partial index never loads.
    for name, array in arrays.items():
        path = directory / f"{name}.npy"
        path.unlink(missing_ok=True)  # A loaded index may have the old file mapped.
        np.save(path, array)
    (directory / _METADATA_FILE).write_text(json.dumps(metadata))


def load_metadata(directory: Path) -> dict[str, Any]:
    with translate_read_errors(directory):
        return json.loads((directory / _METADATA_FILE).read_text())


def load_array(directory: Path, name: str) -> np.ndarray:
    with translate_read_errors(directory):
        return np.asarray(np.load(directory / f"{name}.npy", mmap_mode="r"))


@contextmanager
def translate_read_errors(directory: Path, *library_errors: type[Exception]) -> Iterator[None]:
    """Raise InputError for a missing or corrupt file, which a library may report as `library_errors`."""
    error_types: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, *library_errors)
    try:
        yield
    except error_types as error:
        raise InputError(f"The index in {directory} cannot be read. Build it again. ({error})") from error
