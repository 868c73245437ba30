"""Locating the header among the first rows of a CSV file, a TSV file or a worksheet."""

from collections.abc import Sequence
from typing import Any

from re3sum.corpus.cells import format_cell
from re3sum.corpus.columns import KnownNames, normalize_column_name, normalize_column_names
from re3sum.errors import InputError

HEADER_SEARCH_ROWS = 30

GridRow = tuple[str, Sequence[Any]]  # (location, cells); an empty line has no cells.


def count_nonempty_cells(cells: Sequence[Any]) -> int:
    return sum(bool(format_cell(cell).strip()) for cell in cells)


def find_header(rows: Sequence[GridRow], scores: Sequence[float], names: KnownNames) -> int:
    """The index of the row with the highest header score, unless that row is data under an earlier header.

    If every score is 0, the index of the first row with several cells, for the error message to list.
    """
    if not any(scores):
        widths = [min(2, count_nonempty_cells(cells)) for _, cells in rows]
        return widths.index(max(widths))
    best = scores.index(max(scores))
    width = count_nonempty_cells(rows[best][1])
    # Titles, export details and group names are narrower than the header, or end with an empty row.
    table_rows = [index for index in range(best) if _is_table_row(rows[index][1], width)]
    for index in table_rows:
        if scores[index] > 1 or names.configured & normalize_column_names(rows[index][1]):
            return index
    last_empty = max((index for index in range(best) if not count_nonempty_cells(rows[index][1])), default=-1)
    adjacent = [index for index in table_rows if index > last_empty]
    if not adjacent or (width == 1 and len(adjacent) == 1):
        return best
    if scores[adjacent[0]] and width > 2:
        return adjacent[0]
    (first_location, first_cells), (best_location, best_cells) = rows[adjacent[0]], rows[best]
    raise InputError(
        f"{first_location}: the header could be this row ({_format_cells(first_cells)}) or "
        f"{best_location.rpartition(', ')[2]} ({_format_cells(best_cells)}). Delete the rows above the "
        "header, or name the columns with --set data.source=COLUMN and --set data.summary=COLUMN."
    )


def _is_table_row(cells: Sequence[Any], width: int) -> bool:
    texts = [text for cell in cells if (text := format_cell(cell).strip())]
    if not texts or texts[0].endswith(":") or texts[0].startswith(("# ", "sep=")):
        return False
    has_index_column = len(cells) > 2 and not format_cell(cells[0])  # pandas leaves its index unnamed.
    return len(set(texts)) + has_index_column >= width


def _format_cells(cells: Sequence[Any]) -> str:
    return ", ".join(repr(format_cell(cell)[:30]) for cell in cells[:8])


def build_column_names(header: dict[int, Any], location: str, names: KnownNames) -> list[str]:
    """A distinct name for each cell of `header`, whose keys are 1-based positions."""
    columns: dict[str, None] = {}
    for position, cell in header.items():
        column = format_cell(cell) or f"column {position}"
        if column in columns and normalize_column_name(column) in names.primary:
            raise InputError(f"{location}: two columns are called {column!r}. Rename one of them.")
        while column in columns:
            column = f"{column} ({position})"
        columns[column] = None
    return list(columns)
