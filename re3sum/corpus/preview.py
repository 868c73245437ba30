"""A description of the chosen columns. Imports no Arrow, because a fully cached run also prints it."""

from collections.abc import Sequence
from contextlib import suppress

from re3sum.corpus.columns import TRAINING
from re3sum.corpus.fields import Fields, read_fields
from re3sum.corpus.formats import open_input_tables
from re3sum.corpus.layout import Layout
from re3sum.errors import InputError
from re3sum.progress import log

_SAMPLE_CHARACTERS = 70


def describe_columns(inputs: Sequence[str], layout: Layout) -> str:
    """The columns that training reads from each table of `inputs`, with the values of one sample row.

    Omits a pipe, which can be read only once, and an invalid input, which `read_pairs` reports.
    """
    lines = []
    was_disabled, log.disabled = log.disabled, True  # `read_pairs` logs the same notices.
    try:
        for table in open_input_tables(inputs, layout):
            with suppress(InputError):
                if not table.is_stream and (fields := next(read_fields([table], layout, TRAINING), None)):
                    lines += _describe_sample(fields)
    finally:
        log.disabled = was_disabled
    return "\n".join(lines)


def _describe_sample(fields: Fields) -> list[str]:
    pairs = zip(fields.texts["source"], fields.texts["summary"], strict=True)
    index = next((index for index, pair in enumerate(pairs) if all(pair)), 0)
    lines = [f"Columns, with the values of {fields.rows[index][0]}:"]
    for field, columns in fields.column_map.items():
        text = fields.texts.get(field, fields.texts["summary"])[index]
        excerpt = text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS] + "..."
        lines.append(f"  {field} from {' and '.join(map(repr, columns))}: {excerpt!r}")
    return lines
