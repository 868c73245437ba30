"""Cache entries: each step's result in `cache/<step>/<key>/`, with a manifest of its files."""

import json
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from re3sum.atomic_io import TEMPORARY_PATTERN, read_json_or_empty, replace_file, sync_path
from re3sum.storage.digests import digest_file, digest_value, list_files
from re3sum.storage.paths import SCRATCH_DIRECTORY

MANIFEST_FILE = "manifest.json"
PARTIAL_SUFFIX = ".partial"
_KEY_INPUTS_FILE = f"{SCRATCH_DIRECTORY}/recipe.json"
_ENTRY_NAME_PATTERN = re.compile(r"[0-9a-f]{16}(\.partial)?")


@dataclass(frozen=True)
class Entry:
    directory: Path
    # `recipe` (the key inputs), `finished`, `seconds`, and `files`: name -> [size, mtime_ns, digest]
    manifest: dict[str, Any]

    def list_files(self, path: str) -> dict[str, list[Any]]:
        """Return the metadata of the file `path`, or of the files under the directory `path`."""
        return {
            name: metadata
            for name, metadata in self.manifest["files"].items()
            if f"{name}/".startswith(f"{path}/")
        }

    def compute_digest(self, path: str) -> str:
        return digest_value(
            {name.removeprefix(path): metadata[2] for name, metadata in self.list_files(path).items()}
        )

    def is_intact(self) -> bool:
        """Verify the files. One is hashed again only if its mtime has changed, as it does in a copy."""
        has_new_mtime = False
        for name, metadata in self.manifest["files"].items():
            try:
                stat = (self.directory / name).stat()
                if stat.st_size != metadata[0] or (
                    stat.st_mtime_ns != metadata[1] and digest_file(self.directory / name) != metadata[2]
                ):
                    return False
            except OSError:
                return False
            has_new_mtime |= stat.st_mtime_ns != metadata[1]
            metadata[1] = stat.st_mtime_ns
        if has_new_mtime:
            with suppress(OSError):
                replace_file(self.directory / MANIFEST_FILE, json.dumps(self.manifest))
        return True


def read_entry(directory: Path) -> Entry | None:
    manifest = read_json_or_empty(directory / MANIFEST_FILE)
    if not (manifest.keys() >= {"recipe", "finished", "seconds"} and isinstance(manifest.get("files"), dict)):
        return None
    # An export is untrusted, and must not make a command read or delete files outside it.
    has_external_path = any(
        Path(name).is_absolute() or ".." in Path(name).parts for name in manifest["files"]
    )
    return None if has_external_path else Entry(directory, manifest)


def list_entry_directories(parent: Path) -> list[Path]:
    """Return the complete and partial entries, newest first. Other directories belong to the user."""
    directories = [
        path
        for path in parent.glob("*")
        if _ENTRY_NAME_PATTERN.fullmatch(path.name) and not path.is_symlink()
    ]
    return sorted(filter(Path.is_dir, directories), key=lambda path: -path.stat().st_mtime_ns)


def list_finished_entries(parent: Path) -> list[Entry]:
    return [
        entry
        for directory in list_entry_directories(parent)
        if directory.suffix != PARTIAL_SUFFIX and (entry := read_entry(directory))
    ]


def begin_entry(directory: Path, key_inputs: dict[str, Any], restart: bool) -> Path:
    """Return the partial directory, resuming an interrupted run if it had the same `key_inputs`."""
    partial_directory = directory.with_suffix(PARTIAL_SUFFIX)
    key_inputs_path = partial_directory / _KEY_INPUTS_FILE
    if partial_directory.exists() and (restart or read_json_or_empty(key_inputs_path) != key_inputs):
        shutil.rmtree(partial_directory)
    key_inputs_path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(key_inputs_path, json.dumps(key_inputs))
    return partial_directory


def commit_entry(partial_directory: Path, key_inputs: dict[str, Any], seconds: float) -> Entry:
    files = {}
    for name, path in list_files(partial_directory).items():
        # An interrupted attempt can have left a manifest or a temporary file.
        if not (
            name.startswith((f"{SCRATCH_DIRECTORY}/", MANIFEST_FILE, f".{MANIFEST_FILE}"))
            or path.match(TEMPORARY_PATTERN)
        ):
            sync_path(path)
            files[name] = [path.stat().st_size, path.stat().st_mtime_ns, digest_file(path)]
    manifest = {"recipe": key_inputs, "finished": time.time(), "seconds": round(seconds, 1), "files": files}
    replace_file(partial_directory / MANIFEST_FILE, json.dumps(manifest, indent=1))
    # After this, an interrupted step restarts instead of resuming.
    (partial_directory / _KEY_INPUTS_FILE).unlink()
    shutil.rmtree(partial_directory / SCRATCH_DIRECTORY)
    directory = partial_directory.with_suffix("")
    if not directory.exists():
        partial_directory.replace(directory)
        return Entry(directory, manifest)
    # Move file by file, the manifest last, to preserve users' files in the directory.
    if read_entry(directory):
        delete_entry(directory)
    for name in [*files, MANIFEST_FILE]:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (partial_directory / name).replace(directory / name)
    shutil.rmtree(partial_directory)
    return Entry(directory, manifest)


def list_partial_directories(parent: Path) -> list[Path]:
    directories = (
        directory for directory in list_entry_directories(parent) if directory.suffix == PARTIAL_SUFFIX
    )
    return [
        directory
        for directory in directories
        if (directory / _KEY_INPUTS_FILE).exists() or read_entry(directory)
    ]


def delete_entry(directory: Path) -> int:
    """Delete an entry, except for files that are not in its manifest. Return the number of bytes freed."""
    entry = None if directory.suffix == PARTIAL_SUFFIX else read_entry(directory)
    entry_files = {
        name: path
        for name, path in list_files(directory).items()
        if not entry or name in entry.manifest["files"]
    }
    freed_bytes = 0
    for path in [*entry_files.values(), *([directory / MANIFEST_FILE] if entry else [])]:
        freed_bytes += path.stat().st_size if path.stat().st_nlink == 1 else 0
        path.unlink()
    for path in [*sorted(directory.rglob("*"), reverse=True), directory]:
        with suppress(OSError):
            path.rmdir()
    return freed_bytes
