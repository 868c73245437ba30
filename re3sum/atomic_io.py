"""Atomic, durable file writes: a reader sees the old content or the new content, never a part."""

import errno
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

TEMPORARY_PATTERN = ".re3sum-*.partial"


def make_temporary_path(target: Path) -> Path:
    """Return an unused sibling of `target`: a rename is atomic only within one file system."""
    return target.with_name(TEMPORARY_PATTERN.replace("*", secrets.token_hex(6)))


def is_read_only(path: Path) -> bool:
    """The mode is checked too, because `os.access` grants the superuser everything."""
    return path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


@contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Yield a binary file that replaces `path` on success, keeping its mode and any symbolic link to it."""
    target = path.resolve()
    if is_read_only(target):  # A rename would bypass the file's permissions.
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = make_temporary_path(target)
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            # Closing a Zstandard stream closes the underlying file, so the caller gets a second handle.
            with open(file.fileno(), "wb", closefd=False) as handle:
                yield handle
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
    sync_path(target.parent)


@contextmanager
def create_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary directory that becomes `path` on success. `path` must be absent or empty."""
    target = path.resolve()
    temporary_path = make_temporary_path(target)
    try:
        temporary_path.mkdir(parents=True)
        if target.exists():
            shutil.copymode(target, temporary_path)
        yield temporary_path
        if target.exists():
            target.rmdir()  # Windows cannot rename onto a directory, even an empty one.
        temporary_path.rename(target)
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)
    sync_path(target.parent)


def replace_file(path: Path, content: str | bytes) -> None:
    with open_atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def sync_path(path: Path) -> None:
    """Sync a file, or a directory's entries, to disk."""
    if os.name == "posix" and os.access(path, os.R_OK):  # A write-only directory cannot be opened.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_json_or_empty(path: Path) -> dict[str, Any]:
    """Read a JSON object that can be regenerated. A missing or corrupt file reads as empty."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
