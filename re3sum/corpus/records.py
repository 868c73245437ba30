"""The record schema that all stages share."""

from collections.abc import Callable, Sequence
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# No value is null: an absent text is "". `references` holds every reference, `summary` first.
SCHEMA = pa.schema(
    [
        ("id", pa.large_string()),
        ("source", pa.large_string()),
        ("query", pa.large_string()),
        ("summary", pa.large_string()),
        ("references", pa.list_(pa.large_string())),
    ]
)


def make_records(
    sources: Sequence[str],
    summaries: Sequence[str] | None = None,
    queries: Sequence[str] | None = None,
    ids: Sequence[str] | None = None,
) -> pa.Table:
    """Records from texts that are already clean. Ids default to 1, 2, 3 and so on."""
    empty_texts = [""] * len(sources)
    ids = ids or [str(number) for number in range(1, len(sources) + 1)]
    references = [[summary] if summary else [] for summary in summaries or empty_texts]
    return pa.table(
        [ids, sources, queries or empty_texts, summaries or empty_texts, references], schema=SCHEMA
    )


def drop_references(records: pa.Table) -> pa.Table:
    """Keep only the columns that a new text has, so that a reference cannot leak into a result."""
    return records.select(
        [name for name in ("id", "source", "query", "origin") if name in records.column_names]
    )


def build_search_texts(records: pa.Table) -> pa.ChunkedArray:
    """Return each record's retrieval text: its query, then its source."""
    if not pc.max(pc.binary_length(records["query"])).as_py():  # Avoids copying a large archive twice.
        return records["source"]
    joined = pc.binary_join_element_wise(
        records["query"], records["source"], pa.scalar(" ", pa.large_string())
    )
    return pc.utf8_ltrim_whitespace(joined)


def hash_texts(texts: pa.ChunkedArray, normalise: Callable[[str], str] = str) -> np.ndarray:
    """(texts,) uint64, the same in every process."""
    digests = bytearray()
    for start in range(0, len(texts), 4_096):
        for text in texts[start : start + 4_096].to_pylist():
            digests += blake2b(normalise(text).encode(), digest_size=8).digest()
    return np.frombuffer(digests, "<u8")
