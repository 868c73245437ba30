"""Rows from an xlsx workbook. Sheets are stored sparsely, so that a distant cell costs no memory."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import IO, Any

from re3sum.corpus.columns import KnownNames
from re3sum.corpus.headers import HEADER_SEARCH_ROWS, build_column_names, count_nonempty_cells, find_header
from re3sum.corpus.rows import Row
from re3sum.corpus.streams import validate_expansion
from re3sum.errors import InputError
from re3sum.progress import log

MAX_SHEET_ROWS = 1_048_576  # Excel's own limit.
MAX_SHEET_COLUMNS = 1_000  # Non-empty columns.

# Excel escapes what XML cannot hold: control characters and surrogate pairs; and the escape's underscore.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|D[89AB][0-9A-F]{2}__xD[C-F][0-9A-F]{2})_", re.IGNORECASE)

Sheet = dict[int, dict[int, Any]]  # Row number to column number to value, both from 1; no empty entries.


def read_workbook(file: IO[bytes], name: str, names: KnownNames) -> Iterator[Row]:
    """The rows of the visible sheet whose header has the most known names."""
    sheets = _load_sheets(file, name)
    if not sheets:
        return
    title = _choose_sheet(sheets, name, names)
    sheet, prefix = sheets[title], f"{name}, sheet {title!r}, row"
    positions = _list_positions(sheet.values())
    if len(positions) > MAX_SHEET_COLUMNS:
        raise InputError(
            f"{name}, sheet {title!r}: {len(positions):,} non-empty columns exceed the limit of "
            f"{MAX_SHEET_COLUMNS:,}. Delete the unused columns."
        )
    numbers = range(min(sheet), min(sheet) + HEADER_SEARCH_ROWS)
    head = [(f"{prefix} {number}", list(map(sheet.get(number, {}).get, positions))) for number in numbers]
    start = numbers[find_header(head, [names.score_header(cells) for _, cells in head], names)]
    positions = _list_positions(cells for number, cells in sheet.items() if number >= start)
    header = {position: sheet.get(start, {}).get(position) for position in positions}
    columns = build_column_names(header, f"{prefix} {start}", names)
    for number in range(start + 1, max(sheet) + 1):
        cells = sheet.get(number, {})
        if len(columns) == 1 or count_nonempty_cells(
            list(cells.values())
        ):  # One column keeps its empty texts.
            yield f"{prefix} {number}", dict(zip(columns, map(cells.get, positions), strict=True))


def _list_positions(rows: Iterable[dict[int, Any]]) -> list[int]:
    return sorted({position for cells in rows for position in cells})


def _choose_sheet(sheets: dict[str, Sheet], name: str, names: KnownNames) -> str:
    leading_rows = {
        title: [list(sheet[number].values()) for number in list(sheet)[:HEADER_SEARCH_ROWS]]
        for title, sheet in sheets.items()
    }
    scores = {title: max(map(names.score_header, rows)) for title, rows in leading_rows.items()}
    best = max(scores, key=scores.__getitem__)
    candidates = [
        title
        for title, rows in leading_rows.items()
        if scores[title] == scores[best] or _has_pairs(rows, names)
    ]
    if scores[best] and len(candidates) > 1:
        raise InputError(
            f"{name}: the table could be on sheet {' or '.join(map(repr, candidates))}. "
            "Hide the sheets that should not be read, or save each as a file of its own."
        )
    if skipped := [repr(title) for title in sheets if title != best]:
        log.warning("%s: reading sheet %r and skipping %s.", name, best, ", ".join(skipped))
    return best


def _has_pairs(rows: Sequence[list[Any]], names: KnownNames) -> bool:
    """Whether `rows` have a source and a summary column, by header or by two phrases in half of the rows."""
    if any(map(names.has_pair_columns, rows[:-1])):
        return True
    phrase_counts = [
        sum(isinstance(cell, str) and (len(cell.split()) > 2 or len(cell.encode()) > 24) for cell in cells)
        for cells in rows
    ]
    return 2 * sum(count > 1 for count in phrase_counts) >= len(rows)


def _load_sheets(file: IO[bytes], name: str) -> dict[str, Sheet]:
    """The visible, non-empty sheets by title."""
    from openpyxl import load_workbook

    sheets = {}
    try:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                validate_expansion(member.file_size, member.compress_size, name)
        with (
            warnings.catch_warnings(action="ignore"),  # They concern styles and other unread parts.
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for worksheet in book.worksheets:
                if worksheet.sheet_state == "visible":
                    worksheet.reset_dimensions()  # Some writers understate them.
                    sheets[worksheet.title] = _load_cells(worksheet.iter_rows(values_only=True), name)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no exception class for a corrupt workbook.
        raise InputError(
            f"Cannot read {name} as a workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    return {title: sheet for title, sheet in sheets.items() if sheet}


def _load_cells(rows: Iterable[Sequence[Any]], name: str) -> Sheet:
    sheet = {}
    for number, values in enumerate(rows, 1):
        if number > MAX_SHEET_ROWS:
            raise InputError(f"{name}: a sheet exceeds the limit of {MAX_SHEET_ROWS:,} rows. Save it as CSV.")
        cells = {
            position: _ESCAPE.sub(_decode_escape, value) if isinstance(value, str) else value
            for position, value in enumerate(values, 1)
            if value is not None
        }
        if cells:
            sheet[number] = cells
    return sheet


def _decode_escape(match: re.Match[str]) -> str:
    character = bytes.fromhex(match[1].lower().replace("__x", "")).decode("utf-16-be")
    return "\n" if character == "\v" else character  # Word and PowerPoint paste a line break as VT.
