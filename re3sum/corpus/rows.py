"""The row type that every format's reader yields."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from re3sum.errors import InputError


class PlainTextRow(dict[str, Any]):
    """A row of a file that has no columns. Its keys are field names, so column settings do not apply."""


Row = tuple[str, dict[str, Any]]  # (location for error messages, cells by column)


class InputTable(NamedTuple):
    """Rows with the same columns: one file, one directory or one set of line-aligned files."""

    name: str
    rows: Iterator[Row]
    is_stream: bool = False  # True for a pipe or a terminal.


def convert_items(items: Iterable[Any], name: str) -> Iterator[Row]:
    for number, item in enumerate(items, 1):
        location = f"{name}, row {number}"
        yield location, convert_item(item, location)


def convert_item(item: Any, location: str) -> dict[str, Any]:
    """The cells of a mapping, a string or a (source, summary) pair."""
    if isinstance(item, dict):
        return item
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, str):
        return PlainTextRow(line=item)
    if isinstance(item, tuple | list) and len(item) == 2:
        return PlainTextRow(source=item[0], summary=item[1])
    raise InputError(
        f"{location}: found {type(item).__name__} where a row should be. "
        'Give an object such as {"source": "...", "summary": "..."}.'
    )
