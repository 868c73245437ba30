"""The current model: a self-contained directory under `models/`, named by `current-model.json`."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from re3sum.atomic_io import read_json_or_empty, replace_file
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.settings.schema import Settings
from re3sum.storage import manifest
from re3sum.storage.digests import digest_value
from re3sum.storage.migrations import FORMAT, validate_format
from re3sum.storage.paths import CURRENT_MODEL_FILE, MODELS_DIRECTORY

_MIN_HARDLINK_BYTES = 1 << 25  # Smaller files are copied, which isolates them from cache corruption.


@dataclass(frozen=True)
class Bundle:
    entry: manifest.Entry
    settings: Settings

    @classmethod
    def open(cls, work: Path) -> Self:
        if not (work / CURRENT_MODEL_FILE).exists():
            raise InputError(
                f"{work} holds no model. Train one with `pipeline run --train FILE`, "
                "or name another directory with --work."
            )
        current = read_current_model(work)
        entry = manifest.read_entry(work / MODELS_DIRECTORY / Path(str(current.get("model"))).name)
        if entry is None or "settings" not in current or not entry.is_intact():
            raise InputError(
                f"A file of the model in {work} is missing or corrupt. `pipeline run` restores it; "
                "if this is an export, export it again."
            )
        return cls(entry, Settings.from_flat(current["settings"], str(work / CURRENT_MODEL_FILE)))

    def get_path(self, part: str) -> Path | None:
        return self.entry.directory / part if self.entry.list_files(part) else None

    @property
    def directory(self) -> Path:
        return self.entry.directory


def read_current_model(work: Path) -> dict[str, Any]:
    current = read_json_or_empty(work / CURRENT_MODEL_FILE)
    validate_format(current.get("format", FORMAT), work / CURRENT_MODEL_FILE)
    return current


def publish_bundle(work: Path, parts: Mapping[str, tuple[manifest.Entry, str]], settings: Settings) -> None:
    """`parts` maps each name in the bundle to a cache entry and a path within that entry."""
    key_inputs = {name: source.compute_digest(path) for name, (source, path) in parts.items()}
    directory = work / MODELS_DIRECTORY / digest_value(key_inputs)
    entry = manifest.read_entry(directory)
    if entry is None or not entry.is_intact():
        partial_directory = manifest.begin_entry(directory, key_inputs, restart=True)
        for name, (source, path) in parts.items():
            for file in source.list_files(path):
                _link_or_copy(source.directory / file, partial_directory / (name + file.removeprefix(path)))
        manifest.commit_entry(partial_directory, key_inputs, 0)
    if set_current_model(work, directory.name, settings):
        log.info(f"Published the model in {directory}")


def set_current_model(work: Path, model: str, settings: Settings) -> bool:
    """Return whether the file changed. Paths are reduced to their last component, as models are shared."""
    values: dict[str, Any] = settings.to_flat()
    values |= {key: _strip_directories(value) for key, value in values.items() if isinstance(value, str)}
    current = {"format": FORMAT, "model": model, "settings": values}
    if changed := read_json_or_empty(work / CURRENT_MODEL_FILE) != current:
        replace_file(work / CURRENT_MODEL_FILE, json.dumps(current, indent=1))
    return changed


def _strip_directories(value: str) -> str:
    """Return the last component of an absolute POSIX or Windows path, and any other value unchanged."""
    path = PureWindowsPath(value)  # Accepts both separators.
    return path.name if path.root else value


def _link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.stat().st_size >= _MIN_HARDLINK_BYTES:
        try:
            return target.hardlink_to(source)
        except OSError:
            pass  # Not every file system supports hard links.
    shutil.copyfile(source, target)
    return None
