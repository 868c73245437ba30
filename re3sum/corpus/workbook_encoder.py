"""From batches of rows to an xlsx workbook. Strings are stored as text, never as formulas."""

import math
import re
import shutil
from datetime import date, time
from decimal import Decimal
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from re3sum.corpus.cells import escape_formula, format_cell
from re3sum.corpus.encoders import Encoder, Rows, encode_utf8
from re3sum.corpus.workbooks import MAX_SHEET_COLUMNS, MAX_SHEET_ROWS
from re3sum.errors import InputError

MAX_CELL_LENGTH = 32_767  # Excel's limit, in UTF-16 code units.
_MAX_EXACT_INTEGER = 10**15 - 1  # Excel keeps 15 significant digits.
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 10, 60
_WIDTH_SAMPLE_ROWS = 100
# Control characters that XML rejects or normalises, and an underscore that would start such an escape.
_ESCAPED_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")
_NONCHARACTER = re.compile("[\ufffe\uffff]")
_REVIEW_FILL = PatternFill("solid", start_color="FFFFF2CC")
_WRAPPED = Alignment(wrap_text=True, vertical="top")


class WorkbookEncoder(Encoder):
    """Buffers the rows, as the header needs every column. Highlights rows whose `needs_review` is true."""

    def __init__(self, stream: IO[bytes], spool: IO[bytes]) -> None:
        super().__init__(stream, spool)
        self._rows: list[dict[str, Any]] = []
        self._columns: dict[str, str] = {}  # Name -> header cell.

    def write(self, rows: Rows) -> None:
        for row in rows:
            location = f"Row {len(self._rows) + 1:,}, column"
            self._rows.append({name: _convert_value(row[name], f"{location} {name!r}") for name in row})
            self._columns |= {
                name: _convert_value(name, "Header") for name in row if name not in self._columns
            }
        if len(self._rows) >= MAX_SHEET_ROWS or len(self._columns) > MAX_SHEET_COLUMNS:
            raise InputError(
                f"The output exceeds a workbook's limit of {MAX_SHEET_ROWS - 1:,} rows or "
                f"{MAX_SHEET_COLUMNS:,} columns. Write CSV or JSON Lines instead."
            )

    def finish(self) -> None:
        workbook = Workbook(write_only=True)
        sheet = workbook.create_sheet("Summaries")
        for index, name in enumerate(self._columns, 1):
            lengths = [len(format_cell(row.get(name))) for row in self._rows[:_WIDTH_SAMPLE_ROWS]]
            width = min(max(_MIN_COLUMN_WIDTH, len(name) + 2, *lengths), _MAX_COLUMN_WIDTH) + 2
            sheet.column_dimensions[get_column_letter(index)].width = width
        if self._columns:
            sheet.freeze_panes = "A2"
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(self._columns))}{len(self._rows) + 1}"
        header = [_create_cell(sheet, value, False) for value in self._columns.values()]
        for cell in header:
            cell.font = Font(bold=True)
        sheet.append(header)
        for row in self._rows:
            is_highlighted = row.get("needs_review") is True
            sheet.append([_create_cell(sheet, row.get(name), is_highlighted) for name in self._columns])
        workbook.save(self.spool)  # zipfile seeks backwards, which a compressed stream cannot.
        self.spool.seek(0)
        shutil.copyfileobj(self.spool, self.stream)


def _create_cell(sheet: Any, value: Any, is_highlighted: bool) -> Cell:
    cell = WriteOnlyCell(sheet)
    if isinstance(value, str):
        # The `value` setter would detect formulas and error codes, and truncate escapes at the length limit.
        cell._value, cell.data_type = value, "s"  # type: ignore[attr-defined]
        if escape_formula(value) != value:
            cell.quotePrefix = True  # Otherwise, editing the cell would turn it into a formula.
    else:
        cell.value = value
    cell.alignment = _WRAPPED
    if is_highlighted:
        cell.fill = _REVIEW_FILL
    return cell


def _convert_value(value: Any, location: str) -> Any:
    """`value` if a cell can hold it exactly, None if it is missing, and otherwise its escaped text."""
    is_number = isinstance(value, int | float | Decimal)
    if is_number and abs(value) <= _MAX_EXACT_INTEGER and math.isfinite(value):
        return value
    is_naive = isinstance(value, date | time) and getattr(value, "tzinfo", None) is None
    if is_naive and getattr(value, "year", 1900) >= 1900:
        return value
    text = _NONCHARACTER.sub("\ufffd", encode_utf8(format_cell(value)).decode())
    if (length := len(text.encode("utf-16-le")) // 2) > MAX_CELL_LENGTH:
        raise InputError(
            f"{location}: {length:,} characters exceed the limit of {MAX_CELL_LENGTH:,} for an xlsx cell. "
            "Write CSV or JSON Lines instead."
        )
    return _ESCAPED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text) or None
