"""Extracts cleaned texts by field from rows with the user's column names."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, chain, islice
from typing import Any

from re3sum.corpus.batching import batch_with_timeout
from re3sum.corpus.cells import SPREADSHEET_ERRORS, format_cell
from re3sum.corpus.columns import (
    SCORING,
    SUMMARISING,
    TRAINING,
    ColumnMap,
    ColumnSamples,
    ReadMode,
    choose_columns,
)
from re3sum.corpus.layout import Layout
from re3sum.corpus.rows import InputTable, PlainTextRow, Row
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.text.cleaning import clean_text

MAX_COLUMNS = 20_000
_SAMPLE_SIZE = 100  # Values per column from which its content is classified.


@dataclass(frozen=True)
class Fields:
    """A batch of rows. Every list has one entry a row, and an absent text is ""."""

    rows: list[Row]
    column_map: ColumnMap
    texts: dict[str, list[str]]  # By field. Each `id` is filled, and each `summary` is the first reference.
    references: list[list[str]]
    has_ids: bool


def read_fields(
    tables: Iterable[InputTable], layout: Layout, mode: ReadMode, size: int = 4_096, id_prefix: str = ""
) -> Iterator[Fields]:
    row_count = 0
    for table in tables:
        samples: dict[str, list[Any]] = {}  # Every column so far, because a JSON row may omit keys.
        column_map: ColumnMap = {}
        first_row: Row | None = None
        has_timeout = table.is_stream and mode == SUMMARISING
        for rows in map(list, (batch_with_timeout if has_timeout else batched)(table.rows, size)):
            first_row = first_row or rows[0]
            _validate_row_shapes(rows, first_row[1])
            if _sample_new_columns(rows, samples) or not column_map:
                column_map = _update_column_map(rows, samples, column_map, layout, mode, table.name)
            yield _extract_fields(rows, column_map, mode, row_count + 1, id_prefix)
            row_count += len(rows)


def _validate_row_shapes(rows: list[Row], first_cells: dict[str, Any]) -> None:
    is_plain_text = isinstance(first_cells, PlainTextRow)
    for location, cells in rows:
        if isinstance(cells, PlainTextRow) != is_plain_text or (
            is_plain_text and cells.keys() != first_cells.keys()
        ):
            raise InputError(
                f"{location}: this row has another shape than those before it. Give all one shape."
            )


def _sample_new_columns(rows: list[Row], samples: dict[str, list[Any]]) -> bool:
    """Add the first non-empty values of each new column to `samples`; return whether there is one."""
    columns = dict.fromkeys(chain.from_iterable(cells for _, cells in rows))
    new_columns = [column for column in columns if isinstance(column, str) and column not in samples]
    if len(samples) + len(new_columns) > MAX_COLUMNS:
        raise InputError(
            f"{rows[-1][0]}: the table exceeds the limit of {MAX_COLUMNS:,} columns. Remove some."
        )
    for column in new_columns:
        values = (cells[column] for _, cells in rows if column in cells)
        samples[column] = list(islice(filter(_has_content, values), _SAMPLE_SIZE))
    return bool(new_columns)


def _has_content(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value.strip()) and value not in SPREADSHEET_ERRORS
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _update_column_map(
    rows: list[Row],
    samples: ColumnSamples,
    previous_map: ColumnMap,
    layout: Layout,
    mode: ReadMode,
    name: str,
) -> ColumnMap:
    if isinstance(rows[0][1], PlainTextRow):
        return _map_plain_text_keys(list(samples), layout, mode, name)
    column_map = choose_columns(samples, layout, mode, name)
    for field, previous_columns in previous_map.items():
        if column_map.get(field, previous_columns) != previous_columns:
            raise InputError(
                f"{name}: the {field} could be {previous_columns[0]!r} or, in later rows, "
                f"{column_map[field][0]!r}. Choose with --set data.{field}=COLUMN."
            )
    for field in mode.optional_settings:
        setting = getattr(layout, field)
        if setting and not previous_map and column_map.get(field) not in (None, tuple(setting.split(","))):
            log.info("%s: taking the %s from %s.", name, field, " and ".join(map(repr, column_map[field])))
    return previous_map | column_map


def _map_plain_text_keys(keys: list[str], layout: Layout, mode: ReadMode, name: str) -> ColumnMap:
    line_field = "summary" if mode == SCORING else "source"
    column_map: ColumnMap = {line_field if key == "line" else key: (key,) for key in keys}
    if mode == TRAINING and not column_map.keys() & {"summary", "references"}:
        raise InputError(
            f"{name} holds texts without summaries. Give a table with both (.jsonl, .json, .csv, .tsv, "
            ".parquet or .xlsx), or line-aligned files as source=FILE and summary=FILE."
        )
    for field in ("date", "template", "prefix"):
        is_configured = getattr(layout, field).lower() not in ("", "none")
        if is_configured and field in mode.fields and field not in mode.optional_settings:
            raise InputError(
                f"{name} has no columns, but data.{field} names one. Use --set data.{field}=none."
            )
    return column_map


def _extract_fields(
    rows: list[Row], column_map: ColumnMap, mode: ReadMode, first_number: int, id_prefix: str
) -> Fields:
    texts = {
        field: _extract_texts(rows, field, column_map.get(field, ()))
        for field in mode.fields
        if field != "references"
    }
    references = [[summary] if summary else [] for summary in texts["summary"]]
    for column in column_map.get("references", ()):
        for row_references, (location, cells) in zip(references, rows, strict=True):
            extra_references = _parse_references(cells.get(column), location)
            if row_references and row_references[0] in extra_references:
                extra_references.remove(row_references[0])
            row_references += extra_references
        texts["summary"] = [row_references[0] if row_references else "" for row_references in references]
    has_ids = any(texts["id"])
    texts["id"] = [
        row_id or f"{id_prefix}{number}" for number, row_id in enumerate(texts["id"], first_number)
    ]
    return Fields(rows, column_map, texts, references, has_ids)


def _extract_texts(rows: list[Row], field: str, columns: tuple[str, ...]) -> list[str]:
    if not columns:
        return [""] * len(rows)
    if len(columns) == 1:
        return [_convert_cell(cells.get(columns[0]), field, location) for location, cells in rows]
    # Cleaned again, because the limits hold for the joined text.
    return [
        clean_text(
            " ".join(filter(None, [_convert_cell(cells.get(column), field, location) for column in columns])),
            location,
        )
        for location, cells in rows
    ]


def _convert_cell(value: Any, field: str, location: str) -> str:
    if isinstance(value, str):
        text = clean_text(value, location)
        return "" if text in SPREADSHEET_ERRORS else text
    value = value.tolist() if hasattr(value, "tolist") else value
    # A source may be a list of sentences. Several summaries could be sentences or alternatives.
    is_text_list = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    if is_text_list and (field == "source" or len(value) < 2):
        return clean_text("\n".join(value), location)
    if isinstance(value, list | tuple | dict | set | bytes):
        alternatives = (
            " Several summaries belong in a column called references." if field == "summary" else ""
        )
        raise InputError(
            f"{location}: the {field} is a {type(value).__name__}, not a text. "
            f"Make it a string, or choose another column with --set data.{field}=COLUMN.{alternatives}"
        )
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # One missing cell makes pandas turn a column of integers into floats.
    return clean_text(format_cell(value), location)


def _parse_references(value: Any, location: str) -> list[str]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):  # A CSV cell holds its list as JSON.
            value = json.loads(value)
    items = value if isinstance(value, list | tuple) else [value]
    return [text for item in items if (text := _convert_cell(item, "summary", location))]
