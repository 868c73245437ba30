"""Tables with notes, as text, Markdown, CSV or LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from re3sum.corpus.cells import escape_formula

# Rows of cells, the header first. The first column has the row labels, and the others are numeric.
Table = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    tables: list[Table]  # All have the same column count, and share column widths.
    notes: list[str]


def format_number(value: float | None, format_spec: str = ".2f") -> str:
    return "-" if value is None else format(value, format_spec)


def _render_text(sheet: Sheet) -> str:
    rows = [
        list(map(replace_control_characters, row))
        for table in sheet.tables
        for row in [*table, [""] * len(table[0])]
    ]
    return "\n".join(
        [align_columns(rows, range(1, len(rows[0]))), *map(replace_control_characters, sheet.notes)]
    ).rstrip()


def _render_markdown(sheet: Sheet) -> str:

    def escape_cell(cell: str) -> str:
        return re.sub(r"[\\|*`<\[]", r"\\\g<0>", replace_control_characters(cell))

    tables = [[list(map(escape_cell, row)) for row in table] for table in sheet.tables]
    texts = [_format_table(table, "pipe", range(1, len(table[0])), "firstrow") for table in tables]
    return "\n\n".join([*texts, "\n".join(sheet.notes)]).rstrip()


def _render_csv(sheet: Sheet) -> str:
    buffer = io.StringIO()
    for table in sheet.tables:
        # A spreadsheet would evaluate a directory name such as `=x` as a formula.
        rows = [[escape_formula(name), *values] for name, *values in table]
        csv.writer(buffer, lineterminator="\n").writerows([*rows, []])
    return buffer.getvalue().rstrip()


def _render_latex(sheet: Sheet) -> str:
    from tabulate import SEPARATING_LINE

    rows: list[Any] = []
    for table in sheet.tables:
        header, *body = (list(map(replace_control_characters, row)) for row in table)
        rows += [SEPARATING_LINE, header, SEPARATING_LINE, *body]
    notes = (f"% {replace_control_characters(note)}" for note in sheet.notes)
    return "\n".join([_format_table(rows[1:], "latex", range(1, len(header))), *notes])


_RENDERERS: dict[str, Callable[[Sheet], str]] = {
    "text": _render_text,
    "markdown": _render_markdown,
    "csv": _render_csv,
    "latex": _render_latex,
}


def render_sheets(sheets: list[Sheet], format_name: str) -> str:
    return "\n\n".join(_RENDERERS[format_name](sheet) for sheet in sheets if sheet.tables)


# Escape sequences in users' text must not reach a terminal.
_CONTROL_CHARACTERS = dict.fromkeys((*range(32), *range(127, 160), 8232, 8233), " ")


def replace_control_characters(text: str) -> str:
    return text.translate(_CONTROL_CHARACTERS)


def align_columns(rows: Sequence[Sequence[str]], right_columns: Sequence[int] = ()) -> str:
    return _format_table(rows, "plain", right_columns)


def _format_table(
    rows: Sequence[Sequence[str]], style: str, right_columns: Sequence[int], headers: str = ""
) -> str:
    from tabulate import tabulate

    alignments = ["right" if index in right_columns else "left" for index in range(len(rows[0]))]
    return tabulate(
        rows, headers or (), style, disable_numparse=True, colalign=alignments, preserve_whitespace=True
    )
