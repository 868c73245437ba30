"""The adapter around a user's retriever: it validates the results and enforces the row filter."""

import numpy as np
import pyarrow as pa

from re3sum.errors import InputError
from re3sum.indexes.hits import Hits, create_empty_hits
from re3sum.retrieval.base import IndexingRetriever, RowFilter
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.hybrid import search_allowed_rows


class RetrieverAdapter:
    def __init__(self, retriever: IndexingRetriever, archive: pa.Table) -> None:
        retriever.build_index(archive.select(["id", "source", "query", "summary"]))
        self._retriever, self._archive_row_count = retriever, len(archive)

    def retrieve_candidates(self, records: pa.Table, k: int, exclude: RowFilter | None) -> Candidates:
        """A retriever that ignores `exclude` is asked for more rows, so it cannot leak a reference."""

        def search(record_indices: np.ndarray, depth: int) -> Hits:
            def exclude_in_subset(indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
                assert exclude is not None
                return exclude(record_indices[indices], rows)

            candidates = self._retriever.retrieve_candidates(
                records.take(record_indices),
                min(depth, self._archive_row_count),
                exclude and exclude_in_subset,
            )
            return self._to_padded_hits(candidates, len(record_indices), depth)

        if not len(records):
            return Candidates.from_rows(*create_empty_hits(0, k))
        return Candidates.from_rows(*search_allowed_rows(search, len(records), k, exclude))

    def _to_padded_hits(self, candidates: Candidates, record_count: int, depth: int) -> Hits:
        """(record_count, depth) rows and scores."""
        if (
            not isinstance(candidates, Candidates)
            or len(candidates) != record_count
            or np.shape(candidates.scores) != candidates.rows.shape
            or ((candidates.rows < -1) | (candidates.rows >= self._archive_row_count)).any()
            or not np.isfinite(candidates.scores).all()
        ):
            raise InputError(
                "retrieval.retriever: retrieve_candidates must return Candidates.from_rows(rows, scores), "
                f"both of shape ({record_count}, k), with finite scores and rows from -1 to "
                f"{self._archive_row_count - 1}."
            )
        rows, scores = create_empty_hits(record_count, depth)
        width = min(depth, candidates.rows.shape[1])
        rows[:, :width], scores[:, :width] = candidates.rows[:, :width], candidates.scores[:, :width]
        return rows, scores
