"""Validating the texts, queries and templates that a caller passes to `Summarizer`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from re3sum.corpus.columns import SUMMARISING
from re3sum.corpus.fields import read_fields
from re3sum.corpus.formats import open_memory_table
from re3sum.corpus.layout import Layout
from re3sum.errors import InputError
from re3sum.text.cleaning import clean_text

Texts = str | Iterable[str | None]


def is_table(value: object) -> bool:
    """True for a DataFrame or an Arrow table."""
    return hasattr(type(value), "columns")


def read_table_texts(table: Any, layout: Layout) -> tuple[list[str], list[str]]:
    """The source and the query of each row, from the columns that `pipeline summarize` would use."""
    batches = list(read_fields([open_memory_table(table, "texts")], layout, SUMMARISING))
    sources, queries = (
        [text for batch in batches for text in batch.texts[name]] for name in ("source", "query")
    )
    return sources, queries


def parse_texts(values: Texts | None, name: str, count: int | None) -> list[str]:
    """Return `count` clean strings, or any number if it is None. One string is repeated."""
    if isinstance(values, str) or (values is None and count is not None):
        return [clean_text(values or "", name)] * (1 if count is None else count)
    if not isinstance(values, Iterable) or isinstance(values, Mapping | bytes) or is_table(values):
        raise InputError(
            f"`{name}` is a {type(values).__name__}. Give a string, a list of them or one column of a table."
        )
    cells = enumerate(values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else values)
    texts = ["" if _is_missing(cell) else clean_text(cell, f"{name}[{index}]") for index, cell in cells]
    if count is not None and len(texts) != count:
        raise InputError(
            f"There are {count:,} texts but {len(texts):,} {name}. Give one for each text, or one string."
        )
    return texts


def _is_missing(cell: object) -> bool:
    """True for None, NaN and pandas.NA."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell)) or type(cell).__name__ == "NAType"
