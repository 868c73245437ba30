"""The SQLite file that holds uploads and review decisions. Each transaction has its own connection."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from re3sum.corpus.cells import format_json
from re3sum.corpus.encoders import encode_utf8
from re3sum.errors import StorageUnavailableError
from re3sum.storage.migrations import REVIEW_FORMAT, validate_format
from re3sum.storage.paths import REVIEW_FILE

_LOCK_TIMEOUT_SECONDS = 60

# `priority` sorts the queue, lowest first. `version` identifies the model and journal behind `suggestion`.
# `decisions` has no text and outlasts its upload, so upload ids are never reused.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS uploads (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, format TEXT NOT NULL, controls TEXT NOT NULL,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
CREATE TABLE IF NOT EXISTS rows (
    upload_id INTEGER NOT NULL, number INTEGER NOT NULL, status TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0, is_queued INTEGER NOT NULL, priority REAL NOT NULL DEFAULT 2,
    version TEXT NOT NULL DEFAULT '', suggestion TEXT, summary TEXT NOT NULL DEFAULT '',
    id TEXT NOT NULL, source TEXT NOT NULL, query TEXT NOT NULL, prefix TEXT NOT NULL,
    metadata TEXT NOT NULL, cells TEXT NOT NULL, PRIMARY KEY (upload_id, number)
);
CREATE INDEX IF NOT EXISTS review_order ON rows (upload_id, status, priority, number, is_queued, version);
CREATE INDEX IF NOT EXISTS generation_order ON rows (number, upload_id) WHERE is_queued;
CREATE TABLE IF NOT EXISTS decisions (
    upload_id INTEGER NOT NULL, number INTEGER NOT NULL, status TEXT NOT NULL,
    decided_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')), PRIMARY KEY (upload_id, number)
);
PRAGMA user_version = {REVIEW_FORMAT};
COMMIT;
"""

# The cell types of workbooks and Parquet files that JSON lacks.
_CELL_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    cell_type.__name__: TypeAdapter(cell_type) for cell_type in (datetime, date, time, timedelta, Decimal)
}


@contextmanager
def open_connection(work: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Without `create`, a missing file reads as an empty database and stays missing."""
    path = work / REVIEW_FILE
    location = path if create or path.exists() else ":memory:"
    try:
        with closing(
            sqlite3.connect(location, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
        ) as connection:
            connection.row_factory = sqlite3.Row
            stored_format = connection.execute("PRAGMA user_version").fetchone()[0]
            validate_format(stored_format, path, REVIEW_FORMAT)
            if not stored_format:
                connection.executescript(_SCHEMA)
            connection.execute("PRAGMA secure_delete = ON")
            yield connection
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise  # A programming error, not a state of the file.
        raise StorageUnavailableError(
            f"Cannot use {path}: {error}. Check its permissions and the free disk space. "
            "If it is corrupt, restore or delete it: the corrections are stored in the journal."
        ) from None


@contextmanager
def open_transaction(work: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Hold the write lock. The changes are committed on success, and rolled back after an error or a kill."""
    with open_connection(work, create) as connection, connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


def encode_cells(cells: dict[str, Any]) -> str:
    """JSON from which `decode_cells` restores dates, durations and decimals with their types."""
    values, type_names = dict(cells), {}
    for column, value in cells.items():
        base_names = (base.__name__ for base in type(value).__mro__)
        if type_name := next(filter(_CELL_ADAPTERS.__contains__, base_names), None):
            values[column] = _CELL_ADAPTERS[type_name].dump_python(value, mode="json")
            type_names[column] = type_name
    return encode_utf8(format_json({"values": values, "types": type_names})).decode()


def decode_cells(encoded: str) -> dict[str, Any]:
    cells = json.loads(encoded)
    return cells["values"] | {
        column: _CELL_ADAPTERS[type_name].validate_python(cells["values"][column])
        for column, type_name in cells["types"].items()
    }
