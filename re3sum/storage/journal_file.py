"""The journal of a loaded model, kept current while other processes change it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from re3sum.errors import StorageUnavailableError
from re3sum.storage.journal import Journal, Pair, Removal, lock_journal
from re3sum.storage.paths import CURRENT_MODEL_FILE, JOURNAL_FILE

type FileVersion = tuple[int, int, int] | None


def get_file_version(path: Path) -> FileVersion:
    """Return (inode, size, modification time), or None if `path` does not exist."""
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


class JournalFile:
    """Parses the file only after another process has changed it, so appending takes constant time."""

    def __init__(self, work: Path) -> None:
        self._work, self._path = work, work / JOURNAL_FILE
        self._directory_inode = work.stat().st_ino
        self._journal, self._has_existed = Journal(), self._path.exists()
        self.version: FileVersion = None

    def read_journal(self) -> Journal:
        """Return the current journal, which `append_change` mutates."""
        version = get_file_version(self._path)
        journal = self._journal if version == self.version else Journal.read(self._path)
        self.validate_directory()  # After reading: a journal that was moved meanwhile reads as empty.
        self._journal, self.version = journal, version
        self._has_existed |= version is not None
        return journal

    @contextmanager
    def lock_journal(self) -> Iterator[Journal]:
        self.validate_directory()  # Taking the lock would recreate a missing directory.
        with lock_journal(self._path):
            yield self.read_journal()

    def append_change(self, add: list[Pair], remove: list[Removal]) -> None:
        """Call inside `lock_journal`."""
        self._journal.append_change(self._path, add, remove)
        self.version, self._has_existed = get_file_version(self._path), True

    def validate_directory(self) -> None:
        """Raise an error if the journal is unreachable: without it, removed pairs would be served."""
        if (
            not (self._work / CURRENT_MODEL_FILE).exists()
            or self._work.stat().st_ino != self._directory_inode
        ):
            raise StorageUnavailableError(
                f"The work directory {self._work} was moved, replaced or deleted after its model was loaded. "
                "Move it back, or restart with its new path."
            )
        if self._has_existed and not self._path.exists():
            raise StorageUnavailableError(
                f"{self._path} was moved or deleted after the model was loaded. It records the added and "
                "removed pairs: restore it."
            )
