"""Rows from JSON and JSON Lines."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from re3sum.corpus.column_values import MAX_LABEL_BYTES, measure_text
from re3sum.corpus.columns import AMBIGUOUS_NAMES, KnownNames, normalize_column_name, normalize_column_names
from re3sum.corpus.rows import Row, convert_item, convert_items
from re3sum.errors import InputError

MAX_NESTING_DEPTH = 100
_WRAPPER_KEYS = ("data", "items", "rows", "records", "results", "articles", "documents", "examples", "texts")


def read_json_lines(lines: Iterable[str], name: str) -> Iterator[Row]:
    for line_number, line in enumerate(lines, 1):
        if not line.isspace():
            location = f"{name}, line {line_number}"
            try:
                item = _parse_json(line.lstrip("\ufeff"), location)  # Concatenated files keep their BOMs.
            except json.JSONDecodeError as error:
                raise _build_error(location, error, "Give each row as one JSON object on one line.") from None
            yield location, convert_item(item, location)


def read_json(text: str, name: str, names: KnownNames) -> Iterator[Row]:
    try:
        document = _parse_json(text, name) if text.strip() else []
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return read_json_lines(io.StringIO(text, newline=""), name)
        location = f"{name}, line {error.lineno}"
        raise _build_error(location, error, "The file should hold a list of objects.") from None
    if isinstance(document, dict):
        document = _unwrap_records(document, name, names)
    return convert_items(document if isinstance(document, list) else [document], name)


def _parse_json(text: str, location: str) -> Any:
    """Raise InputError beyond MAX_NESTING_DEPTH, because the encoders for the output are recursive."""
    try:
        document = json.loads(text)
        is_too_deep = text.count("[") + text.count("{") > MAX_NESTING_DEPTH and _exceeds_depth(document)
    except RecursionError:
        is_too_deep = True
    except json.JSONDecodeError:
        raise
    except ValueError:  # Python limits the digits of an integer.
        raise InputError(f"{location}: a number has too many digits. Write it as a string.") from None
    if is_too_deep:
        raise InputError(
            f"{location}: the JSON nesting exceeds the limit of {MAX_NESTING_DEPTH} levels. Flatten it."
        )
    return document


def _exceeds_depth(document: Any) -> bool:
    containers = [document] if isinstance(document, list | dict) else []
    for _ in range(MAX_NESTING_DEPTH):
        containers = [
            child
            for parent in containers
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
    return bool(containers)


def _unwrap_records(document: dict[str, Any], name: str, names: KnownNames) -> list[Any]:
    """The list in a wrapper such as {"count": 2, "articles": [...]}, or `document` if it is one record."""
    lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict) and key != "templates"
    }
    lengths = {normalize_column_name(key): measure_text(value) for key, value in document.items()}
    has_source = any(
        length > (MAX_LABEL_BYTES if key in AMBIGUOUS_NAMES and key not in names.configured_source else 0)
        for key, length in lengths.items()
        if key in names.source
    )
    pair_keys = [key for key, items in lists.items() if names.has_pair_columns(items[0])]
    if not lists or (has_source and not pair_keys):
        return [document]
    if len(lists) > 1 and not has_source:
        raise InputError(
            f"{name} holds {len(lists)} lists of objects. Save each as a file of its own or, if the file "
            "is one record, enclose it in [ ]."
        )
    key = next(iter(pair_keys or lists))
    if not has_source and (
        pair_keys
        or normalize_column_name(key) in _WRAPPER_KEYS
        or names.configured_source & normalize_column_names(lists[key][0])
        or (max(lengths.values()) <= MAX_LABEL_BYTES and not names.has_pair_columns(document))
    ):
        return lists[key]
    raise InputError(
        f"{name}: the rows could be the top-level object or the items of its {key[:60]!r} list. "
        "Enclose the object in [ ], or save only the list."
    )


def _build_error(location: str, error: json.JSONDecodeError, remedy: str) -> InputError:
    excerpt = error.doc[error.pos : error.pos + 20].partition("\n")[0]
    detail = f"{error.msg}, column {error.colno}" + (f": {excerpt!r}" if excerpt else "")
    return InputError(f"{location}: this is not valid JSON ({detail}). {remedy}")
