"""Copies a Hugging Face model's files, without code or pickles."""

import shutil
from pathlib import Path

from huggingface_hub import snapshot_download

from re3sum.errors import InputError
from re3sum.neural.hub import get_pinned_revision
from re3sum.neural.library_logging import suppress_library_logs

_FILE_PATTERNS = ["*.json", "*.safetensors", "*.model", "*.spm", "*.txt", "*.jinja"]


def copy_model_files(name: str, directory: Path, setting: str) -> None:
    """`name` is a hub name or a directory, and the value of `setting`."""
    try:
        with suppress_library_logs():
            source = name
            if not Path(name).is_dir():
                source = snapshot_download(
                    name,
                    revision=get_pinned_revision(name),
                    allow_patterns=_FILE_PATTERNS,
                    ignore_patterns=["*/*"],
                )
    except Exception as error:  # The hub and its HTTP client have error types of their own.
        raise InputError(
            f"The model {name!r} is not a directory and could not be downloaded. Check its name and the "
            f"connection, or give a directory with --set {setting}=DIR. ({get_first_line(error)})"
        ) from error
    files = [path for pattern in _FILE_PATTERNS for path in Path(source).glob(pattern)]
    if not any(path.suffix == ".safetensors" for path in files):
        raise InputError(
            f"The model {name!r} has no safetensors weights, and other formats can run code when loaded. "
            "Choose another, or convert it and give the directory."
        )
    directory.mkdir(exist_ok=True)
    for path in files:
        shutil.copyfile(path, directory / path.name)


def get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
