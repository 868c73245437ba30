"""Deciding whether a command may replace its output file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from re3sum.atomic_io import is_read_only
from re3sum.corpus.layout import parse_inputs
from re3sum.corpus.writing import validate_output_path
from re3sum.errors import InputError
from re3sum.storage.digests import digest_file, digest_value
from re3sum.storage.paths import (
    CACHE_DIRECTORY,
    CURRENT_MODEL_FILE,
    JOURNAL_FILE,
    LAST_RUN_FILE,
    MODELS_DIRECTORY,
    PROJECT_FILE,
    REVIEW_FILE,
)
from re3sum.storage.project import PATH_SETTINGS, SPLITS, Project

# Holds an empty receipt file for each output, named by a digest of the command, file name and content.
RECEIPTS = ".re3sum-outputs"

_RESERVED_NAMES = (
    PROJECT_FILE,
    JOURNAL_FILE,
    CURRENT_MODEL_FILE,
    LAST_RUN_FILE,
    REVIEW_FILE,
    ".run.lock",
    ".journal.lock",
)
_RESERVED_PATTERNS = (
    f"{MODELS_DIRECTORY}/{'?' * 16}*",
    f"{CACHE_DIRECTORY}/*",
    "added-vectors/*",
    f"data/*-{'?' * 16}.jsonl",
)


@dataclass(frozen=True)
class OutputFile:
    path: Path | None  # None for standard output.
    command: str
    work: Path | None
    overwrite: bool = False

    def validate_replacement(self, row_count: int | None = None) -> None:
        """Raise InputError unless the file is absent, empty, or this command's unmodified output.

        Call again before a long command commits, as the file may have been edited meanwhile.
        """
        if self.path is None or not self.path.is_file():
            return
        if is_read_only(self.path):
            raise InputError(f"{self.path} is read-only. Choose another name, or make it writable.")
        if self.overwrite or not self.path.stat().st_size:
            return
        if not self.is_unmodified():
            raise InputError(
                f"{self.path} exists and was edited, or was not written by `pipeline {self.command}`"
                f"{f' with {self.work}' if self.work else ''}. Choose another name, or add --overwrite."
            )
        if row_count == 0 and not any(path.with_suffix(".empty").exists() for path in self._list_receipts()):
            raise InputError(
                f"There are no rows to write, so the earlier results in {self.path} were kept. "
                "Check the input, or add --overwrite."
            )

    def is_unmodified(self) -> bool:
        return any(path.exists() for path in self._list_receipts())

    def write_receipt(self, row_count: int | None = None) -> None:
        """Without a receipt the next run needs --overwrite, so failing to write one is not an error."""
        for path in self._list_receipts():
            with suppress(OSError):
                path.parent.mkdir(exist_ok=True)
                path.touch()
                if row_count == 0:
                    path.with_suffix(".empty").touch()
                return

    def _list_receipts(self) -> list[Path]:
        """In the work directory, or beside the output if there is no writable work directory."""
        if self.path is None or not self.path.is_file():
            return []
        target = self.path.resolve()
        name = digest_value([self.command, target.name, digest_file(target)])
        return [directory / RECEIPTS / name for directory in (self.work, target.parent) if directory]


@dataclass
class OutputWrite:
    """One write to an OutputFile. A command that streams rows counts them here."""

    output_file: OutputFile
    row_count: int | None = None

    def validate_commit(self, row_count: int) -> None:
        self.row_count = row_count
        self.output_file.validate_replacement(row_count)


@contextmanager
def protect_output(
    path: Path | None, command: str, work: Path | None, overwrite: bool, inputs: Iterable[Path] = ()
) -> Iterator[OutputWrite]:
    """Raise InputError if `path` must not be replaced. On success, record what `command` wrote there."""
    output_file = OutputFile(None if path == Path("-") else path, command, work, overwrite)
    if output_file.path:
        validate_output_path(output_file.path, inputs)
        for directory in dict.fromkeys([*filter(None, [work]), *output_file.path.resolve().parents]):
            if (directory / PROJECT_FILE).is_file() or (directory / CURRENT_MODEL_FILE).is_file():
                _refuse_work_directory_file(output_file.path, directory)
    output_file.validate_replacement()
    write = OutputWrite(output_file)
    yield write
    output_file.write_receipt(write.row_count)


def _refuse_work_directory_file(output: Path, work: Path) -> None:
    """Raise InputError if `output` belongs to `work` or is one of the files that `work` was trained on."""
    target = output.resolve()
    reserved_paths = [work / name for name in _RESERVED_NAMES]
    if output.is_file():
        reserved_paths += [path for pattern in _RESERVED_PATTERNS for path in work.glob(pattern)]
    if any(target.is_relative_to(path.resolve()) for path in reserved_paths):
        raise InputError(f"{output} is a file of the work directory {work}. Choose another name.")
    if output.is_file():
        project = Project.open(work)
        inputs = [work / str(path) for key in PATH_SETTINGS if (path := project.overrides.get(key))]
        inputs += [path for split in SPLITS for _, path in parse_inputs(project.get_inputs(split))]
        validate_output_path(output, inputs)
