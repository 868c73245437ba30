"""The `Retriever` protocol."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import pyarrow as pa

from re3sum.retrieval.candidates import Candidates

# (n,) indices into the records and (n, depth) archive rows -> (n, depth), True for a row to exclude.
type RowFilter = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Retriever(Protocol):
    def retrieve_candidates(self, records: pa.Table, k: int, exclude: RowFilter | None) -> Candidates:
        """Up to `k` archive rows for each record, best first. Records have `id`, `source` and `query`."""


class IndexingRetriever(Retriever, Protocol):
    """What `retrieval.retriever` names."""

    def build_index(self, archive: pa.Table) -> None:
        """Called before retrieval, and again after the archive changes. Also has the `summary` column."""
