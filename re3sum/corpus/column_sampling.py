"""Reading a table's column names from its first rows."""

from itertools import islice

from re3sum.corpus.rows import InputTable, PlainTextRow

_SAMPLE_ROWS = 100  # A JSON row may omit keys.


def sample_column_names(table: InputTable) -> set[str]:
    """Empty for plain text, and for a pipe, which can be read only once."""
    rows = [] if table.is_stream else islice(table.rows, _SAMPLE_ROWS)
    table_rows = (cells for _, cells in rows if not isinstance(cells, PlainTextRow))
    return {name for cells in table_rows for name in cells if isinstance(name, str)}
