"""Rows from CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from re3sum.corpus.cells import unescape_formula
from re3sum.corpus.columns import KnownNames
from re3sum.corpus.headers import HEADER_SEARCH_ROWS, build_column_names, count_nonempty_cells, find_header
from re3sum.corpus.rows import Row
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.text.cleaning import MAX_CHARACTERS

DELIMITERS = ",;\t|"
_QUOTED_CELL = re.compile(r'"[^"]*"')
_CODE_FENCE = "```"


class _HeaderCandidate(NamedTuple):
    score: float
    cells: list[str]
    delimiter: str
    line_count: int


def read_delimited(
    lines: Iterator[str], name: str, default_delimiter: str, names: KnownNames
) -> Iterator[Row]:
    """`default_delimiter` is the one that the extension implies; the header may show another."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))
    head = list(islice(lines, 1))
    if not head:
        return
    if not is_header(head[0], names):  # Otherwise a pipe need not block for more lines.
        head += islice(lines, HEADER_SEARCH_ROWS - 1)
    candidates: dict[int, _HeaderCandidate] = {}
    start = 0
    while start < len(head):
        candidates[start] = _parse_candidate(head[start:], default_delimiter, names)
        start += candidates[start].line_count
    rows = [(f"{name}, line {index + 1}", candidate.cells) for index, candidate in candidates.items()]
    start = list(candidates)[find_header(rows, [candidate.score for candidate in candidates.values()], names)]
    if start:
        log.info("%s: the header is on line %d.", name, start + 1)
    lines = chain(head[start:], lines)
    if head[0].startswith(_CODE_FENCE) and start:  # Pasted from Markdown.
        lines = ("\n" if line.strip() == _CODE_FENCE else line for line in lines)
    yield from _read_records(_RecordParser(lines, candidates[start].delimiter, name, start + 1), names)


def is_header(line: str, names: KnownNames) -> bool:
    """Whether `line` has two known column names and is not a sentence."""
    return _parse_candidate([line], "\t", names).score > 1


def _parse_candidate(lines: list[str], default_delimiter: str, names: KnownNames) -> _HeaderCandidate:
    """The first record of `lines`, split at the delimiter that gives the most known names."""
    candidates = []
    for delimiter in dict.fromkeys(default_delimiter + DELIMITERS):
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        try:
            cells, line_count = next(reader), reader.line_num
        except csv.Error:
            cells, line_count = [cell.strip(' "\r\n') for cell in lines[0].split(delimiter)], 1
        is_sentence = (
            bool(cells)
            and f"{delimiter} " in lines[0]
            and (cells[-1].rstrip().endswith((".", "!")) or len(cells[0].split(maxsplit=2)) > 2)
        )
        score = 0 if is_sentence else names.score_header(map(unescape_formula, cells))
        candidates.append(_HeaderCandidate(score, cells, delimiter, line_count))
    return max(
        candidates,
        key=lambda candidate: (
            candidate.score,
            candidate.line_count > 1,
            count_nonempty_cells(candidate.cells[:100]) > 1,
        ),
    )


class _RecordParser:
    """A `csv.reader` that re-reads a record literally where its quotation marks or delimiters are text."""

    def __init__(self, lines: Iterator[str], delimiter: str, name: str, line_number: int) -> None:
        self.delimiter = delimiter
        self.width = self.named_width = 0  # The header's cell count, with and without trailing empty cells.
        self.record_lines: list[str] = []
        self._lines, self._name, self._line_number = lines, name, line_number
        self._pushback: deque[str] = deque()
        self._has_quoted_cells = False

    def __iter__(self) -> Iterator[tuple[str, list[str]]]:
        """(location, cells) for each record."""
        reader = self._create_reader()
        while True:
            location = f"{self._name}, line {self._line_number}"
            try:
                cells = next(reader)
                is_literal = self._is_literal(cells)
            except StopIteration:
                return
            except csv.Error as error:
                # Spreadsheets quote TSV cells but corpora do not: there, a quotation mark is text.
                is_literal = self.delimiter == "\t" or self.width == len(self.record_lines) == 1
                if not is_literal or ("end of data" in str(error) and self.delimiter != "\t"):
                    raise InputError(
                        f"{location}: a cell is badly quoted or too long ({error}). Close each quoted cell, "
                        "double the quotation marks inside it, and keep it under "
                        f"{MAX_CHARACTERS:,} characters."
                    ) from None
            if is_literal:
                line = self.record_lines[0].rstrip("\r\n")
                cells = [line] if self.width == 1 and self.delimiter != "\t" else line.split("\t")
                self._pushback.extendleft(reversed(self.record_lines[1:]))
                del self.record_lines[1:]
                reader = self._create_reader()
            yield location, [unescape_formula(cell) for cell in cells]
            self._line_number += len(self.record_lines)
            self.record_lines.clear()

    def _create_reader(self) -> Iterator[list[str]]:
        lines = iter(self._read_line, "")
        return csv.reader(lines, delimiter=self.delimiter, strict=True, skipinitialspace=True)

    def _read_line(self) -> str:
        line = self._pushback.popleft() if self._pushback else next(self._lines, "")
        if line:
            self.record_lines.append(line)
        return line

    def _is_literal(self, cells: list[str]) -> bool:
        lines = self.record_lines
        if self.delimiter != "\t":  # With one column, an unquoted comma is text.
            return self.width == len(lines) == 1 and any(cells[1:]) and not lines[0].startswith('"')
        if self.width < 2 or (len(lines) == 1 and len(cells) >= self.named_width):
            return False
        # Two stray quotation marks enclose complete rows. A quoted cell's lines have other tab counts,
        # except in indented text and in files that are known to quote their cells.
        text = "".join(lines).rstrip("\r\n")
        is_quoted = len(cells) >= self.named_width and (
            self._has_quoted_cells
            or any(line.startswith("\t") for line in lines[1:] if line.strip())
            or text == "\t".join('"' + cell.replace('"', '""') + '"' for cell in cells)
        )
        if not is_quoted and '"' in text and all(map(self._is_complete_row, filter(str.strip, lines))):
            return True
        self._has_quoted_cells |= len(lines) > 1
        return False

    def _is_complete_row(self, line: str) -> bool:
        return line.count("\t") + 1 >= self.named_width and line.rstrip().count("\t") < self.width


def _read_records(parser: _RecordParser, names: KnownNames) -> Iterator[Row]:
    records = iter(parser)
    location, header = next(records, ("", []))
    columns = build_column_names(dict(enumerate(header, 1)), location, names)
    parser.width = width = len(columns)
    named_width = max((position for position, cell in enumerate(header, 1) if cell), default=width)
    parser.named_width = named_width
    has_spaced_header = _has_spaced_delimiter(parser)
    has_optional_last_cell = False
    previous_width = width
    empty_locations: list[str] = []
    for location, cells in records:
        if not any(map(str.strip, cells)):
            if width > 1:
                continue
            if not cells:  # With one column, an empty line is an empty text, unless it ends the file.
                empty_locations.append(location)
                continue
        if len(cells) > width:
            # An unquoted delimiter in a row whose last cell is empty also leaves an extra empty cell.
            may_be_shifted = has_optional_last_cell or (
                _has_spaced_delimiter(parser) and not has_spaced_header
            )
            is_valid = not any(map(str.strip, cells[width:])) and (
                len(cells) == previous_width or not may_be_shifted
            )
        else:
            is_valid = len(cells) >= named_width
            has_optional_last_cell |= is_valid and not cells[named_width - 1]
        if not is_valid:
            raise InputError(
                f"{location}: the header has {width} cells but this row has {len(cells)}. Give every row "
                "one cell a column, and put quotation marks around a cell with a delimiter or a line break."
            )
        previous_width = len(cells)
        yield from ((empty_location, {columns[0]: ""}) for empty_location in empty_locations)
        empty_locations.clear()
        yield location, dict(zip_longest(columns, cells[:width], fillvalue=""))


def _has_spaced_delimiter(parser: _RecordParser) -> bool:
    """Whether the current record has an unquoted delimiter before a space, as a sentence does."""
    return f"{parser.delimiter} " in _QUOTED_CELL.sub("_", "".join(parser.record_lines).rstrip())
