"""The other columns of a table of pairs, such as a desk or a date, by which precedents can be filtered."""

from typing import Any

import pyarrow as pa

from re3sum.corpus.cells import format_cell
from re3sum.corpus.encoders import encode_utf8
from re3sum.corpus.fields import Fields
from re3sum.corpus.rows import PlainTextRow

METADATA_TYPE = pa.map_(pa.string(), pa.string())  # Column name -> cell text, without empty cells.
MAX_VALUE_LENGTH = 200  # A longer cell is a text rather than a label, and is not kept.
_EXCLUDED_FIELDS = ("id", "source", "summary", "query", "references")
# In a corrected output table, these hold the summary that the correction replaces.
_EXCLUDED_NAMES = ("input_summary", "title", "headline")


def extract_metadata(fields: Fields) -> pa.Array:
    """One map per row. A column that is joined with others into the source is kept."""
    field_columns = [fields.column_map.get(field, ()) for field in _EXCLUDED_FIELDS]
    excluded = {columns[0] for columns in field_columns if len(columns) == 1}
    columns = dict.fromkeys(
        name for _, cells in fields.rows if not isinstance(cells, PlainTextRow) for name in cells
    )
    keys = {
        name: encode_utf8(name)
        for name in columns
        if isinstance(name, str) and name not in excluded and name.lower() not in _EXCLUDED_NAMES
    }
    rows = [
        [
            (keys[name], encode_utf8(text))
            for name, value in cells.items()
            if name in keys and (text := _format_label(value))
        ]
        if not isinstance(cells, PlainTextRow)
        else list(cells.get("metadata", {}).items())
        for _, cells in fields.rows
    ]
    return pa.array(rows, METADATA_TYPE)


def _format_label(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # One missing cell makes pandas convert a column of integers to floats.
    text = format_cell(value).strip()
    return text if len(text) <= MAX_VALUE_LENGTH else ""
