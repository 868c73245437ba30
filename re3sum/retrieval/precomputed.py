"""The vectors in `retrieval.vectors`: a Parquet file with `source`, `vector` and optionally `query`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from re3sum.corpus.records import make_records
from re3sum.corpus.splitting import hash_sources
from re3sum.errors import InputError
from re3sum.neural.base import normalize_vectors
from re3sum.text.cleaning import clean_text


def look_up_vectors(path: str, records: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Return (record_count, dimension) float16 unit vectors, and a mask of the records that the file has.

    `records` are prepared, so `origin` identifies a source even after it was reduced.
    """
    table, vectors = _read_vector_file(path)
    sources, queries = (
        [
            clean_text(text or "", f"{path}, {name} {row:,}")
            for row, text in enumerate(table[name].to_pylist(), 1)
        ]
        if name in table.column_names
        else None
        for name in ("source", "query")
    )
    origins = hash_sources(make_records(sources or [])).tolist()
    file_rows = {key: row for row, key in enumerate(zip(origins, queries or [""] * len(table), strict=True))}
    record_queries = records["query"].to_pylist() if queries else [""] * len(records)
    keys = zip(records["origin"].to_pylist(), record_queries, strict=True)
    rows = np.array([file_rows.get(key, -1) for key in keys], np.int64)
    return normalize_vectors(vectors[rows]).astype(np.float16), rows >= 0


def _read_vector_file(path: str) -> tuple[pa.Table, np.ndarray]:
    try:
        table = pq.read_table(path)
        column, _ = table["vector"].combine_chunks(), table["source"]
        (dimension,) = pc.unique(pc.list_value_length(column)).to_pylist()
        vectors = np.asarray(pc.list_flatten(column), np.float32).reshape(len(table), dimension)
        if dimension and np.isfinite(vectors).all():
            return table, vectors
    except (pa.ArrowException, KeyError, ValueError, TypeError):
        pass
    raise InputError(
        f"{path} is not a vector file. retrieval.vectors takes Parquet with a text column `source` and a "
        "column `vector` of equally long lists of finite numbers."
    )
