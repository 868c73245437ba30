"""From an uploaded file to review rows, and from review rows to the downloaded file."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import pyarrow as pa

from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import Batch, stream_texts
from re3sum.corpus.streams import open_bytes, split_compression
from re3sum.corpus.writing import FORMATS, open_writer
from re3sum.errors import InputError
from re3sum.server.limits import TooLargeError
from re3sum.storage.generated_ids import MISSING_ID_PREFIX
from re3sum.storage.review_database import decode_cells, encode_cells
from re3sum.storage.review_store import ConflictError, InputRow, ReviewRow, ReviewStore
from re3sum.summarizer.output_rows import OutputRow, build_output_row, build_result_columns, make_output_ids
from re3sum.summarizer.results import Summary

_READ_BATCH_SIZE = 1_000


def read_upload(content: bytes, name: str, layout: Layout, max_rows: int) -> tuple[list[InputRow], str]:
    """Return the rows, and the format in which to download them. `name` gives the extension."""
    rows: list[InputRow] = []
    has_columns = False
    with TemporaryDirectory() as directory:
        inner_path, compression = split_compression(Path(name))
        path = Path(directory, f"upload{inner_path.suffix[:20]}{compression}")
        path.write_bytes(content)
        try:
            for batch in stream_texts([str(path)], layout, _READ_BATCH_SIZE, MISSING_ID_PREFIX):
                rows += _convert_batch(batch)
                has_columns |= any(batch.columns)
                if len(rows) > max_rows:
                    raise TooLargeError(f"{name} exceeds the limit of {max_rows:,} rows. Split it.")
            with open_bytes(path) as (_, format_name):
                pass
        except InputError as error:
            message = str(error).replace(str(path), name).replace("--set data.", "the upload option ")
            raise type(error)(message.replace("data.prefix", "the upload option prefix")) from None
    if not any(row.source for row in rows):
        raise InputError(f"{name} has no texts. Upload a table with a column of texts, or one text a line.")
    if format_name not in FORMATS or format_name == "txt":
        format_name = "tsv" if has_columns else "txt"  # Plain text output would drop the columns.
    return rows, format_name


def write_download(store: ReviewStore, upload_id: int, format_name: str | None) -> tuple[str, bytes]:
    """Return the file's name and content. By default it has the upload's format and compression."""
    upload = store.get_upload(upload_id)
    inner_path, compression = split_compression(Path(upload["name"]))
    format_name, compression = (format_name, "") if format_name else (upload["format"], compression)
    name = f"{inner_path.stem[:50]}-reviewed.{format_name}{compression}"
    with TemporaryDirectory() as directory:
        path = Path(directory, name)
        with open_writer(path, format_name) as writer:
            for rows in store.iterate_row_batches(upload_id):
                writer.write([_build_download_row(row, format_name == "xlsx") for row in rows])
        return name, path.read_bytes()


def _convert_batch(batch: Batch) -> Iterator[InputRow]:
    sources, queries = (batch.records[field].to_pylist() for field in ("source", "query"))
    metadata = (
        json.dumps(dict(items), ensure_ascii=False) for items in cast(pa.Array, batch.metadata).to_pylist()
    )
    cells = map(encode_cells, batch.columns)
    return map(InputRow, make_output_ids(batch), sources, queries, batch.prefixes, metadata, cells)


def _build_download_row(row: ReviewRow, is_workbook: bool) -> OutputRow:
    suggested_summary = None
    if row.status == "pending":
        if (suggestion := row.suggestion) is None:
            raise ConflictError(f"Row {row.number:,} has no suggestion yet. Wait until it is summarised.")
        needs_review, reasons = suggestion.priority < 0, suggestion.review_reasons
        suggested_summary = Summary(
            suggestion.summary, [], suggestion.confidence, None, needs_review, reasons
        )
    results = {"summary": str(suggested_summary or row.summary), "review_status": row.status}
    results |= build_result_columns(suggested_summary, 0, is_workbook)
    del results["templates"]  # They are not stored.
    cells = decode_cells(row.cells) or ({"source": row.source} if row.source else {})
    return build_output_row(row.id, cells, results)
