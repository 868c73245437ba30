"""The journal of `add` and `remove`: one line of JSON for each change, on disk before it is acknowledged."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock

from re3sum.atomic_io import replace_file, sync_path
from re3sum.errors import InputError
from re3sum.storage.migrations import FORMAT, validate_format


class Pair(NamedTuple):
    id: str
    source: str
    query: str
    summary: str
    metadata: dict[str, str] | None = None  # Its other columns.


class Removal(NamedTuple):
    """Identifies a removed or replaced pair without storing its text."""

    id: str
    origin: int  # The hash of its source.
    content: str  # The digest of its query and summary.


@dataclass
class Journal:
    added: dict[str, Pair] = field(default_factory=dict)  # Not yet removed, oldest first.
    removed: list[Removal] = field(default_factory=list)  # By `remove`, or replaced by `add`.
    # The subset that `remove` deleted, with earlier versions of the same ids. Training never reads these.
    deleted: set[Removal] = field(default_factory=set)
    restorable: dict[str, Pair] = field(default_factory=dict)  # Added, then deleted. Compaction omits these.
    committed_size: int = 0
    _removals_by_key: dict[str | int, set[Removal]] = field(default_factory=dict)  # By id and by origin.

    @classmethod
    def read(cls, path: Path) -> Self:
        journal = cls()
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        for line_number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    journal._apply_line(json.loads(line), f"{path}, line {line_number}")
            except (ValueError, KeyError, TypeError):
                if not line.endswith(b"\n"):
                    break  # A truncated write, which was never acknowledged.
                raise InputError(
                    f"{path}, line {line_number} is damaged. Restore that line, or delete it."
                ) from None
            journal.committed_size += len(line)
        return journal

    def append_change(self, path: Path, add: list[Pair], remove: list[Removal]) -> None:
        """Write a change to `path` and apply it. Call inside `lock_journal`, on a journal that is current."""
        with path.open("a+b") as file:
            file.truncate(self.committed_size)
            file.seek(max(self.committed_size - 1, 0))
            separator = b"" if file.read(1) in (b"", b"\n") else b"\n"  # An editor may have dropped it.
            byte_count = file.write(separator + _encode_change(add, remove))
            file.flush()
            os.fsync(file.fileno())
        sync_path(path.parent)
        self.committed_size += byte_count
        self._apply_change(add, remove)

    def write_compacted(self, path: Path) -> None:
        """Replace `path` with this state, without the text of removed pairs. Call inside `lock_journal`."""
        replaced = sorted(set(self.removed) - self.deleted)
        changes = [([], sorted(self.deleted)), (list(self.added.values()), replaced)]
        replace_file(path, b"".join(_encode_change(add, remove) for add, remove in changes if add or remove))

    def select_deletions(self) -> "Journal":
        """Return the effect of `remove` alone."""
        return Journal(removed=sorted(self.deleted), deleted=set(self.deleted))

    def find_removals(self, keys: Iterable[str | int]) -> list[Removal]:
        """Return the removals whose id or origin is in `keys`, without scanning the others."""
        return list({removal for key in keys for removal in self._removals_by_key.get(key, ())})

    def _apply_line(self, change: dict[str, Any], location: str) -> None:
        validate_format(change["format"], location)
        self._apply_change(
            [Pair(**fields) for fields in change.get("add", [])],
            [Removal(**fields) for fields in change.get("remove", [])],
        )

    def _apply_change(self, add: list[Pair], remove: list[Removal]) -> None:
        for removal in remove:
            if (removed_pair := self.added.pop(removal.id, None)) and not add:
                self.restorable[removal.id] = removed_pair
            self.removed.append(removal)
            for key in (removal.id, removal.origin):
                self._removals_by_key.setdefault(key, set()).add(removal)
        if not add:  # Removals beside additions are replacements.
            self.deleted.update(self.find_removals(removal.id for removal in remove))
        for pair in add:
            self.restorable.pop(pair.id, None)
            self.added.pop(pair.id, None)
            self.added[pair.id] = pair


@contextmanager
def lock_journal(path: Path) -> Iterator[None]:
    """Serialise changes. A run does not hold this lock, so `add` never waits for training."""
    with FileLock(path.with_name(".journal.lock")):
        yield


def _encode_change(add: list[Pair], remove: list[Removal]) -> bytes:
    change = {
        "format": FORMAT,
        "remove": [removal._asdict() for removal in remove],
        "add": [{key: value for key, value in pair._asdict().items() if value is not None} for pair in add],
    }
    return json.dumps(change, ensure_ascii=False).encode() + b"\n"
