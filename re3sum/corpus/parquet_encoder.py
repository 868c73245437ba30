"""From batches of rows to one Parquet file."""

import mmap
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from re3sum.corpus.cells import format_cell
from re3sum.corpus.encoders import Encoder, Rows, encode_utf8


class Parquet(Encoder):
    """Batches are spooled to disk until each column's type is known. Mixed columns become text."""

    def write(self, rows: Rows) -> None:
        columns = dict.fromkeys(column for row in rows for column in row)
        table = pa.table({column: _build_column([row.get(column) for row in rows]) for column in columns})
        with pa.ipc.new_stream(self.spool, table.schema) as ipc_writer:
            ipc_writer.write_table(table)

    def finish(self) -> None:
        self.spool.flush()
        tables = []
        if size := self.spool.tell():
            spooled = pa.BufferReader(mmap.mmap(self.spool.fileno(), 0, access=mmap.ACCESS_READ))
            while spooled.tell() < size:
                tables.append(pa.ipc.open_stream(spooled).read_all())
        names = dict.fromkeys(name for table in tables for name in table.column_names)
        pq.write_table(
            pa.table({name: _concatenate_column(tables, name) for name in names}), self.stream, 65_536
        )


def _build_column(values: list[Any]) -> pa.Array:
    try:
        column = pa.array(values)
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return _build_text_column(values)
    has_empty_struct = "struct<>" in str(column.type)  # Parquet cannot store {}.
    return _build_text_column(values) if has_empty_struct else column


def _build_text_column(values: list[Any]) -> pa.Array:
    return pa.array(
        [None if value is None else encode_utf8(format_cell(value)) for value in values], pa.string()
    )


def _concatenate_column(tables: list[pa.Table], name: str) -> pa.ChunkedArray:
    chunks = [table[name] if name in table.column_names else pa.nulls(len(table)) for table in tables]
    try:
        columns = [pa.table({name: chunk}) for chunk in chunks]
        return pa.concat_tables(columns, promote_options="permissive")[name]
    except pa.ArrowException:
        return pa.chunked_array([_build_text_column(chunk.to_pylist()) for chunk in chunks])
