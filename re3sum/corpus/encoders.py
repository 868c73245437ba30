"""Encoders that serialise batches of rows in each text format."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import IO, Any

from re3sum.corpus.cells import escape_formula, format_cell, format_json
from re3sum.errors import InputError

Rows = Sequence[dict[str, Any]]


def encode_utf8(text: str) -> bytes:
    # A column that only passes through may hold a lone surrogate; it is written as JSON would escape it.
    return text.encode("utf-8", "backslashreplace")


class Encoder:
    """`spool` is a temporary file, for formats that need every column before their first byte."""

    def __init__(self, stream: IO[bytes], spool: IO[bytes]) -> None:
        self.stream = stream
        self.spool = spool

    def write(self, rows: Rows) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        pass


class PlainLines(Encoder):
    def write(self, rows: Rows) -> None:
        self.stream.write(
            encode_utf8("".join(" ".join(format_cell(row["summary"]).splitlines()) + "\n" for row in rows))
        )


class JsonLines(Encoder):
    def write(self, rows: Rows) -> None:
        self.stream.write(encode_utf8("".join(format_json(row) + "\n" for row in rows)))


class JsonList(Encoder):
    has_rows = False

    def write(self, rows: Rows) -> None:
        for row in rows:
            self.stream.write(encode_utf8((",\n" if self.has_rows else "[\n") + format_json(row)))
            self.has_rows = True

    def finish(self) -> None:
        self.stream.write(b"\n]\n" if self.has_rows else b"[]\n")


class Delimited(Encoder):
    """CSV or TSV. A file is spooled until all columns are known; a stream cannot be."""

    def __init__(self, stream: IO[bytes], spool: IO[bytes], delimiter: str, is_stream: bool) -> None:
        super().__init__(stream, spool)
        self.delimiter = delimiter
        self.is_stream = is_stream
        self.columns: dict[str, None] = {}

    def write(self, rows: Rows) -> None:
        had_header = bool(self.columns)
        new_columns = {column: None for row in rows for column in row if column not in self.columns}
        if new_columns and had_header and self.is_stream:
            raise InputError(
                f"The column {next(iter(new_columns))!r} first appears after the header was printed. "
                "Write to a file, or as JSON Lines."
            )
        self.columns |= new_columns
        cell_rows = [[format_cell(row.get(column)) for column in self.columns] for row in rows]
        if self.is_stream:
            self._write_rows([list(self.columns), *cell_rows] if new_columns else cell_rows)
        else:
            self.spool.write(json.dumps(cell_rows).encode() + b"\n")

    def finish(self) -> None:
        if self.is_stream or not self.columns:
            return
        self.stream.write(encode_utf8("\ufeff"))  # Without a BOM, Excel assumes a legacy encoding.
        self._write_rows([list(self.columns)])
        self.spool.seek(0)
        for batch in self.spool:
            self._write_rows(cells + [""] * (len(self.columns) - len(cells)) for cells in json.loads(batch))

    def _write_rows(self, cell_rows: Iterable[list[str]]) -> None:
        text = io.StringIO()
        # A quoted cell is not split by a spreadsheet whose locale uses semicolons.
        # A fully quoted row with tabs in a cell cannot be mistaken for several unquoted TSV rows.
        minimal_writer = csv.writer(text, delimiter=self.delimiter)
        quoting_writer = csv.writer(text, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        for cells in cell_rows:
            needs_quoting = any(";" in cell or "\t" in cell or cell.startswith(" ") for cell in cells)
            (quoting_writer if needs_quoting else minimal_writer).writerow(map(escape_formula, cells))
        self.stream.write(encode_utf8(text.getvalue()))
