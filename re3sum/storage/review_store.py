"""Uploads, their rows and the reviewers' decisions."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from re3sum.errors import InputError
from re3sum.rewrite.base import ReviewReason
from re3sum.storage.review_database import open_connection, open_transaction

RowStatus = Literal["pending", "accepted", "alternative", "edited", "empty", "erased"]

_READ_BATCH_SIZE = 1_000
_IS_REVIEWED = "status IN ('accepted', 'alternative', 'edited')"
_IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"


class NotFoundError(InputError):
    """The requested upload or row does not exist."""


class ConflictError(InputError):
    """The request contradicts the stored state."""


class InputRow(NamedTuple):
    id: str
    source: str
    query: str
    prefix: str
    metadata: str  # A JSON object with the columns by which precedents are filtered.
    cells: str  # From `encode_cells`.


@dataclass(frozen=True)
class Suggestion:
    """Stored as JSON, so the field names are part of the format."""

    summary: str
    confidence: float
    review_reasons: list[ReviewReason]
    alternatives: list[dict[str, Any]] = field(default_factory=list)  # With `summary` and `confidence`.
    error: str = ""

    @property
    def priority(self) -> float:
        """Negative if the suggestion needs review. Lower values are reviewed first."""
        return self.confidence - 2 * bool(self.review_reasons or self.error)


@dataclass(frozen=True)
class ReviewRow:
    upload_id: int
    number: int  # From 1, in the order of the file.
    status: RowStatus
    revision: int  # Incremented by each decision.
    suggestion: Suggestion | None
    summary: str  # The reviewer's, or "" before a decision.
    id: str
    source: str
    query: str
    prefix: str
    metadata: str
    cells: str


class ReviewStore:
    """Safe to use from several threads and processes."""

    def __init__(self, work: Path) -> None:
        self._work = work

    def create_upload(self, name: str, format_name: str, controls: str, rows: Iterable[InputRow]) -> int:
        with open_transaction(self._work, create=True) as database:
            upload_id = database.execute(
                "INSERT INTO uploads (name, format, controls) VALUES (?, ?, ?) RETURNING id",
                (name, format_name, controls),
            ).fetchone()["id"]
            database.executemany(
                f"INSERT INTO rows (upload_id, number, status, is_queued, {', '.join(InputRow._fields)}) "
                f"VALUES (?, ?, ?, ?{', ?' * len(InputRow._fields)})",
                (
                    (upload_id, number, "pending" if row.source else "empty", bool(row.source), *row)
                    for number, row in enumerate(rows, 1)
                ),
            )
        return upload_id

    def delete_upload(self, upload_id: int) -> None:
        with open_transaction(self._work) as database:
            _select_upload(database, upload_id)
            database.execute("DELETE FROM rows WHERE upload_id = ?", [upload_id])
            database.execute("DELETE FROM uploads WHERE id = ?", [upload_id])

    def get_upload(self, upload_id: int) -> dict[str, Any]:
        with open_connection(self._work) as database:
            return _select_upload(database, upload_id)

    def list_uploads(self) -> list[dict[str, Any]]:
        with open_connection(self._work) as database:
            return list(map(dict, database.execute("SELECT * FROM uploads ORDER BY id DESC")))

    def count_rows(self, upload_id: int, version: str) -> dict[str, int]:
        """A pending row is stale if its suggestion has another `version` and is not queued."""
        with open_connection(self._work) as database:
            counts = database.execute(
                f"""SELECT count(*) AS rows, sum(is_queued) AS queued, sum(status = 'pending') AS pending,
                sum({_IS_REVIEWED}) AS reviewed, sum(status = 'pending' AND priority < 0) AS needs_review,
                sum(status = 'pending' AND NOT is_queued AND version != ?) AS stale
                FROM rows WHERE upload_id = ?""",
                (version, upload_id),
            ).fetchone()
        return {name: value or 0 for name, value in dict(counts).items()}

    def get_row(self, upload_id: int, number: int) -> ReviewRow:
        with open_connection(self._work) as database:
            return _select_row(database, upload_id, number)

    def list_rows(
        self, upload_id: int, is_reviewed: bool, start: int, row_count: int, excluded: Collection[int] = ()
    ) -> list[ReviewRow]:
        """Pending rows by priority, or reviewed rows by number, without the numbers in `excluded`."""
        condition, order = (_IS_REVIEWED, "") if is_reviewed else ("status = 'pending'", "priority,")
        with open_connection(self._work) as database:
            _select_upload(database, upload_id)
            rows = database.execute(
                f"SELECT * FROM rows WHERE upload_id = ? AND {condition} AND number NOT {_IN_JSON_LIST} "
                f"ORDER BY {order} number LIMIT ? OFFSET ?",
                (upload_id, json.dumps(list(excluded)), row_count, start),
            )
            return list(map(_convert_row, rows))

    def iterate_row_batches(self, upload_id: int) -> Iterator[list[ReviewRow]]:
        """All rows in the order of the file. No lock is held between batches."""
        for start in count(1, _READ_BATCH_SIZE):
            with open_connection(self._work) as database:
                _select_upload(database, upload_id)
                rows = database.execute(
                    "SELECT * FROM rows WHERE upload_id = ? AND number >= ? ORDER BY number LIMIT ?",
                    (upload_id, start, _READ_BATCH_SIZE),
                ).fetchall()
            if not rows:
                return
            yield list(map(_convert_row, rows))

    def list_queued_rows(self, row_count: int) -> list[ReviewRow]:
        """From the upload with the lowest queued number, so a small upload does not wait for a large one."""
        with open_connection(self._work) as database:
            rows = database.execute(
                "SELECT * FROM rows WHERE is_queued ORDER BY number, upload_id LIMIT ?", [row_count]
            ).fetchall()
        return [_convert_row(row) for row in rows if row["upload_id"] == rows[0]["upload_id"]]

    def queue_stale_rows(self, upload_id: int, version: str, excluded: Collection[int]) -> None:
        with open_transaction(self._work) as database:
            database.execute(
                "UPDATE rows SET is_queued = 1 WHERE upload_id = ? AND status = 'pending' AND version != ? "
                f"AND number NOT {_IN_JSON_LIST}",
                (upload_id, version, json.dumps(list(excluded))),
            )

    def save_suggestions(self, rows: list[ReviewRow], suggestions: list[Suggestion], version: str) -> None:
        """A row that was decided, erased or deleted meanwhile is left unchanged. A failed one is stale."""
        with open_transaction(self._work) as database:
            for row, suggestion in zip(rows, suggestions, strict=True):
                encoded = json.dumps(asdict(suggestion), ensure_ascii=False)
                row_version = "" if suggestion.error else version
                database.execute(
                    "UPDATE rows SET suggestion = ?, priority = ?, version = ?, is_queued = 0 "
                    "WHERE upload_id = ? AND number = ? AND status = 'pending'",
                    (encoded, suggestion.priority, row_version, row.upload_id, row.number),
                )

    def save_decision(
        self, upload_id: int, number: int, revision: int, summary: str, add_pair: Callable[[ReviewRow], None]
    ) -> ReviewRow:
        """`add_pair` runs under the write lock and before the commit, so a decided row is in the archive."""
        with open_transaction(self._work) as database:
            row = _select_row(database, upload_id, number)
            if not row.source:
                raise InputError(f"Row {number} has no text, so it cannot have a summary.")
            if row.revision != revision:
                if row.summary == summary:  # The same decision by two reviewers, or a repeated request.
                    return row
                raise ConflictError(
                    f"Another reviewer has changed row {number} to {row.summary!r}, so nothing was saved. "
                    f"To replace that, save again with revision {row.revision}."
                )
            add_pair(row)
            status = _classify_decision(row, summary)
            database.execute(
                "UPDATE rows SET status = ?, summary = ?, revision = revision + 1, is_queued = 0 "
                "WHERE upload_id = ? AND number = ?",
                (status, summary, upload_id, number),
            )
            database.execute(
                "INSERT INTO decisions (upload_id, number, status) VALUES (?, ?, ?) "
                "ON CONFLICT (upload_id, number) DO UPDATE SET status = excluded.status",
                (upload_id, number, status),
            )
            return _select_row(database, upload_id, number)

    def count_decisions(self) -> list[dict[str, Any]]:
        """By local date, oldest first. A row counts once, on the day of its first decision."""
        with open_connection(self._work) as database:
            days = database.execute(
                """SELECT date(decided_at, 'localtime') AS date, sum(status = 'accepted') AS accepted,
                sum(status = 'alternative') AS alternative, sum(status = 'edited') AS edited,
                avg(status = 'accepted') AS rate FROM decisions GROUP BY 1 ORDER BY 1"""
            )
            return list(map(dict, days))


def _classify_decision(row: ReviewRow, summary: str) -> RowStatus:
    if summary == row.summary:
        return row.status
    if row.suggestion is None:
        return "edited"
    if summary == row.suggestion.summary:
        return "accepted"
    is_alternative = any(summary == alternative["summary"] for alternative in row.suggestion.alternatives)
    return "alternative" if is_alternative else "edited"


def _select_upload(database: sqlite3.Connection, upload_id: int) -> dict[str, Any]:
    if (upload := database.execute("SELECT * FROM uploads WHERE id = ?", [upload_id]).fetchone()) is None:
        raise NotFoundError(f"There is no upload {upload_id}. It may have been deleted.")
    return dict(upload)


def _select_row(database: sqlite3.Connection, upload_id: int, number: int) -> ReviewRow:
    _select_upload(database, upload_id)
    row = database.execute("SELECT * FROM rows WHERE upload_id = ? AND number = ?", (upload_id, number))
    if (values := row.fetchone()) is None:
        raise NotFoundError(f"Upload {upload_id} has no row {number}.")
    return _convert_row(values)


def _convert_row(row: sqlite3.Row) -> ReviewRow:
    values = {name: row[name] for name in ReviewRow.__dataclass_fields__}
    values["suggestion"] = Suggestion(**json.loads(row["suggestion"])) if row["suggestion"] else None
    return ReviewRow(**values)
