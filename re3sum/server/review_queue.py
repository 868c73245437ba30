"""The review workflow: generating suggestions in the background, handing out rows and saving decisions."""

import json
import math
import threading
import time
from collections.abc import Collection
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from re3sum.corpus.rows import PlainTextRow
from re3sum.errors import InputError, StorageUnavailableError
from re3sum.progress import log
from re3sum.rewrite.base import ReviewReason
from re3sum.server.reloading import ModelReloader
from re3sum.storage.digests import digest_value
from re3sum.storage.journal_file import get_file_version
from re3sum.storage.paths import CURRENT_MODEL_FILE, JOURNAL_FILE
from re3sum.storage.review_store import NotFoundError, ReviewRow, ReviewStore, Suggestion
from re3sum.summarizer.controls import Controls
from re3sum.summarizer.output_rows import format_alternatives
from re3sum.summarizer.results import Summary, Template

MAX_CHUNK_SIZE = 64
# Bounds on the target duration of a chunk, which is how long it delays another request.
_MIN_CHUNK_SECONDS, _MAX_CHUNK_SECONDS = 0.25, 1.0
_LEASE_SECONDS = 600
_GENERIC_ERROR = "The model failed on this text. The log of `pipeline serve` has the cause."


class _Lease(NamedTuple):
    upload_id: int
    number: int
    expiry: float


class OpenedRow(NamedTuple):
    row: ReviewRow
    templates: list[Template]
    is_open_elsewhere: bool


class ReviewQueue:
    """Only `schedule_generation` and `get_version` may be called outside `executor`'s single thread."""

    def __init__(self, work: Path, model: ModelReloader, executor: Executor) -> None:
        self.store = ReviewStore(work)
        self._work, self._model, self._executor = work, model, executor
        self._leases: dict[str, _Lease] = {}  # By reviewer. Advisory: `revision` prevents lost updates.
        self._scheduled = threading.Lock()  # Held while a chunk waits in `executor`.
        self._chunk_size, self._min_duration = 1, math.inf

    def get_version(self) -> str:
        """Changes with the model and with the journal."""
        return digest_value(
            [get_file_version(self._work / name) for name in (CURRENT_MODEL_FILE, JOURNAL_FILE)]
        )

    def schedule_generation(self) -> None:
        """Each chunk joins the end of the executor's queue, so requests run between chunks."""
        if self._scheduled.acquire(blocking=False):
            with suppress(RuntimeError):  # The executor is shutting down.
                self._executor.submit(self._generate_chunk)

    def queue_stale_rows(self, upload_id: int) -> None:
        """A row that is open keeps the suggestion that its reviewer sees."""
        self.store.queue_stale_rows(upload_id, self.get_version(), self._list_leased_numbers(upload_id))

    def open_row(
        self, upload_id: int, reviewer: str, number: int | None, skipped: Collection[int]
    ) -> OpenedRow | None:
        """Lease row `number`, or else the next pending row, with a suggestion from the current archive."""
        self._leases.pop(reviewer, None)
        leased = self._list_leased_numbers(upload_id)
        if number is not None:
            row = self.store.get_row(upload_id, number)
        elif rows := (
            self.store.list_rows(upload_id, False, 0, 1, {*skipped, *leased})
            or self.store.list_rows(upload_id, False, 0, 1, skipped)
        ):
            row = rows[0]
        else:
            return None
        templates = self._update_suggestions([row], True)[0] if row.status == "pending" else []
        self._leases[reviewer] = _Lease(upload_id, row.number, time.monotonic() + _LEASE_SECONDS)
        return OpenedRow(self.store.get_row(upload_id, row.number), templates, row.number in leased)

    def save_decision(self, upload_id: int, number: int, revision: int, summary: str) -> ReviewRow:
        def add_pair(row: ReviewRow) -> None:
            # Without the row's id, which may be that of another text in the archive.
            pair = PlainTextRow(source=row.source, query=row.query, summary=summary)
            pair["metadata"] = json.loads(row.metadata)
            self._model.get_current().add([pair])

        return self.store.save_decision(upload_id, number, revision, summary, add_pair)

    def _list_leased_numbers(self, upload_id: int) -> set[int]:
        now = time.monotonic()
        self._leases = {reviewer: lease for reviewer, lease in self._leases.items() if lease.expiry > now}
        return {lease.number for lease in self._leases.values() if lease.upload_id == upload_id}

    def _generate_chunk(self) -> None:
        self._scheduled.release()
        try:
            if not (rows := self.store.list_queued_rows(self._chunk_size)):
                return
            start_time = time.monotonic()
            with suppress(NotFoundError):  # The upload was deleted meanwhile.
                self._update_suggestions(rows, False)
        except Exception as error:  # The next request for the upload's progress resumes it.
            log.warning(f"Paused summarising the uploads: {error}")
            return
        self._update_chunk_size(len(rows), max(time.monotonic() - start_time, 1e-3))
        self.schedule_generation()

    def _update_chunk_size(self, row_count: int, duration: float) -> None:
        # The shortest call approximates the fixed cost of a call, which should not dominate a chunk.
        self._min_duration = min(self._min_duration, duration)
        target_duration = min(max(4 * self._min_duration, _MIN_CHUNK_SECONDS), _MAX_CHUNK_SECONDS)
        fitting_size = int(row_count * target_duration / duration)
        self._chunk_size = max(1, min(fitting_size, 2 * self._chunk_size, MAX_CHUNK_SIZE))

    def _update_suggestions(self, rows: list[ReviewRow], with_alternatives: bool) -> list[list[Template]]:
        """For rows of one upload. The templates are not stored, as they are the text of other pairs."""
        controls = Controls.model_validate_json(self.store.get_upload(rows[0].upload_id)["controls"])
        if not with_alternatives:
            controls = controls.model_copy(update={"alternatives": 0})
        version, results = self.get_version(), self._summarize_rows(rows, controls)
        self.store.save_suggestions(rows, list(map(_build_suggestion, results)), version)
        return [result.templates if isinstance(result, Summary) else [] for result in results]

    def _summarize_rows(self, rows: list[ReviewRow], controls: Controls) -> list[Summary | Exception]:
        """A row that fails gets its error, and does not stop the others."""
        try:
            return list(
                self._model.get_current().summarize(
                    [row.source for row in rows],
                    [row.query for row in rows],
                    controls=[controls.replace_prefix(row.prefix or controls.prefix) for row in rows],
                )
            )
        except StorageUnavailableError:
            raise
        except Exception as error:
            if len(rows) == 1:
                log.error(f"Row {rows[0].number} of upload {rows[0].upload_id} failed: {error!r}")
                return [error]
        return [result for row in rows for result in self._summarize_rows([row], controls)]


def _build_suggestion(result: Summary | Exception) -> Suggestion:
    if isinstance(result, Exception):
        # Other errors can name an internal host or quote a prompt.
        message = str(result) if type(result) is InputError else _GENERIC_ERROR
        return Suggestion("", 0, [], error=message)
    # Alternatives are only a convenience here, so their number casts no doubt on the summary.
    reasons: list[ReviewReason] = [
        reason for reason in result.review_reasons if reason != "too_few_alternatives"
    ]
    return Suggestion(result.text, result.confidence, reasons, format_alternatives(result))
