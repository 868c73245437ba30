"""`clean`: garbage collection of unreferenced results."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from re3sum.atomic_io import TEMPORARY_PATTERN, read_json_or_empty
from re3sum.errors import InputError
from re3sum.pipeline.cache import Planner
from re3sum.pipeline.graph import make_graph
from re3sum.pipeline.results import REPETITION_KEYS
from re3sum.pipeline.runner import plan_steps
from re3sum.storage import manifest
from re3sum.storage.added_vectors import find_stale_vector_files
from re3sum.storage.archive_rows import convert_to_records, prepare_records
from re3sum.storage.bundle import read_current_model
from re3sum.storage.data_files import find_unused_data_files
from re3sum.storage.journal import Journal, lock_journal
from re3sum.storage.output_files import OutputFile
from re3sum.storage.paths import (
    ADDED_DRAFTS_FILE,
    ADDED_VECTORS_DIRECTORY,
    CACHE_DIRECTORY,
    JOURNAL_FILE,
    LAST_RUN_FILE,
    MODELS_DIRECTORY,
)
from re3sum.storage.project import Project

# Costly, and free of the archive's text.
_DOWNLOAD_STEPS = ("encoder", "base-model", "chat-model", "entailment-model")


def find_superseded_entries(work: Path, trusted_components: Iterable[str] = ()) -> list[Path]:
    """All but the current model, the last run's results, and what the next run would use or resume."""
    current = read_current_model(work)
    last_run = read_json_or_empty(work / LAST_RUN_FILE)
    runs = [last_run, *(run for key in REPETITION_KEYS for run in last_run.get(key, []))]
    live_directories = {
        work / CACHE_DIRECTORY / step / key for run in runs for step, key in run.get("steps", {}).items()
    }
    project, planned_steps = Project.open(work, trusted_components), set()
    unplanned_steps: set[str] | None = None  # None if unknown.
    with suppress(InputError):  # The training files may have moved.
        for step, plan, _ in plan_steps(project, Planner(work)):
            if plan is not None:
                live_directories |= {
                    plan.directory,
                    *([] if plan.entry else [plan.directory.with_suffix(manifest.PARTIAL_SUFFIX)]),
                }
                planned_steps.add(step.name)
        unplanned_steps = {*make_graph(project).steps, *_DOWNLOAD_STEPS} - planned_steps
    candidates = []
    for parent in (work / CACHE_DIRECTORY).glob("*"):
        entries = [entry.directory for entry in manifest.list_finished_entries(parent)]
        # Until a step can be planned, its newest result may be the one that it needs.
        keep_newest = (
            parent.name not in planned_steps if unplanned_steps is None else parent.name in unplanned_steps
        )
        candidates += entries[keep_newest:] + manifest.list_partial_directories(parent)
    if "model" in current:
        live_directories.add(work / MODELS_DIRECTORY / current["model"])
        candidates += [entry.directory for entry in manifest.list_finished_entries(work / MODELS_DIRECTORY)]
        candidates += manifest.list_partial_directories(work / MODELS_DIRECTORY)
    return [directory for directory in candidates if directory not in live_directories]


def find_stale_files(work: Path) -> list[Path]:
    """Return regenerable files outside the cache that can hold a removed pair's text or vector."""
    project, journal = Project.open(work), Journal.read(work / JOURNAL_FILE)
    paths = find_unused_data_files(project)
    if journal.removed and (work / ADDED_DRAFTS_FILE).exists():
        paths.append(work / ADDED_DRAFTS_FILE)
    if (work / ADDED_VECTORS_DIRECTORY).is_dir():
        added_records = prepare_records(
            convert_to_records(journal.added.values()), project.resolve_settings().data.max_words
        )
        paths += find_stale_vector_files(work, added_records)
    report_path, prepare_key = (
        work / "report.html",
        read_json_or_empty(work / LAST_RUN_FILE).get("steps", {}).get("prepare"),
    )
    prepared_path = work / CACHE_DIRECTORY / "prepare" / str(prepare_key) / "train.parquet"
    if (
        journal.deleted
        and prepared_path.exists()
        and OutputFile(report_path, "report", work).is_unmodified()
        and report_path.stat().st_mtime_ns < prepared_path.stat().st_mtime_ns
    ):
        paths.append(report_path)
    return paths


def compact_journal(work: Path) -> None:
    """Drop the text of removed and replaced pairs. Their hashes stay, so they are never served again."""
    if (path := work / JOURNAL_FILE).exists():
        with lock_journal(path):
            for temporary_path in work.glob(TEMPORARY_PATTERN):  # Left by an interrupted compaction.
                if _is_journal_copy(temporary_path):
                    temporary_path.unlink()
            if (journal := Journal.read(path)).removed or journal.committed_size < path.stat().st_size:
                journal.write_compacted(path)


def _is_journal_copy(path: Path) -> bool:
    """Other temporary files can belong to a command that is still writing its output."""
    with suppress(OSError), path.open("rb") as file:
        return re.match(rb'\{"format": \d+, "remove"', file.read(32)) is not None
    return False
