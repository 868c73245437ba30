"""The default retriever: reciprocal-rank fusion of a BM25 search and a dense search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from re3sum.corpus.records import build_search_texts
from re3sum.indexes.hits import Hits, create_empty_hits
from re3sum.retrieval.base import RowFilter
from re3sum.retrieval.candidates import Candidates
from re3sum.text.lexicon import to_arrow

_FUSION_OFFSET = 60  # The usual constant of reciprocal-rank fusion.
_EXTRA_DEPTH = 4  # Enough for most texts to drop their excluded rows without a second search.
_MAX_HITS_PER_SEARCH = 1 << 22


class Index(Protocol):
    def __len__(self) -> int: ...

    def search(self, queries: Any, k: int, /) -> Hits: ...


@dataclass(frozen=True)
class StackedIndex:
    """Two indexes searched as one. The overlay's rows follow the base's rows, and win ties."""

    base: Index
    overlay: Index

    def __len__(self) -> int:
        return len(self.base) + len(self.overlay)

    def search(self, queries: Any, k: int) -> Hits:
        base_rows, base_scores = self.base.search(queries, k)
        overlay_rows, overlay_scores = self.overlay.search(queries, k)
        rows = np.hstack([np.where(overlay_rows < 0, -1, overlay_rows + len(self.base)), base_rows])
        return _select_top_k(rows, np.hstack([overlay_scores, base_scores]), k)


@dataclass(frozen=True)
class HybridRetriever:
    bm25: Index | None
    dense: Index | None = None
    get_vectors: Callable[[pa.Table], np.ndarray] | None = None  # Of records; required with `dense`.

    def retrieve_candidates(self, records: pa.Table, k: int, exclude: RowFilter | None = None) -> Candidates:
        # Twice the depth gives most of the top k a score from both searches.
        depth = k if self.bm25 is None or self.dense is None else 2 * k

        def search_index(index: Index | None, queries: Any) -> Hits:
            if index is None:
                return create_empty_hits(len(records), depth)
            return search_allowed_rows(
                lambda indices, depth: index.search(_take_queries(queries, indices), depth),
                len(records),
                depth,
                exclude,
            )

        vectors = self.get_vectors(records) if self.get_vectors else None
        bm25_hits = search_index(self.bm25, to_arrow(build_search_texts(records)))
        return _fuse_hits(bm25_hits, search_index(self.dense, vectors), k)


def drop_excluded(hits: Hits, exclude: RowFilter, query_indices: np.ndarray, k: int) -> Hits:
    rows, scores = hits
    return _select_top_k(np.where(exclude(query_indices, rows), -1, rows), scores, k)


def search_allowed_rows(
    search: Callable[[np.ndarray, int], Hits], query_count: int, k: int, exclude: RowFilter | None
) -> Hits:
    """Call `search(query_indices, depth)` with a growing depth until each query has `k` allowed rows."""
    pending, depth = np.arange(query_count), k + _EXTRA_DEPTH
    if exclude is None:
        return search(pending, k)
    rows, scores = create_empty_hits(query_count, k)
    while len(pending):
        incomplete = []
        for indices in np.array_split(pending, len(pending) * depth // _MAX_HITS_PER_SEARCH + 1):
            hits = search(indices, depth)
            rows[indices], scores[indices] = drop_excluded(hits, exclude, indices, k)
            incomplete.append(indices[(rows[indices, -1] < 0) & (hits[0][:, -1] >= 0)])
        pending, depth = np.concatenate(incomplete), 4 * depth
    return rows, scores


def _take_queries(queries: pa.Array | np.ndarray, indices: np.ndarray) -> pa.Array | np.ndarray:
    return queries.take(indices) if isinstance(queries, pa.Array) else queries[indices]


def _select_top_k(rows: np.ndarray, scores: np.ndarray, k: int) -> Hits:
    order = np.argsort(np.where(rows < 0, np.inf, -scores), axis=1, kind="stable")[:, :k]
    rows = np.take_along_axis(rows, order, 1)
    return rows, np.where(rows < 0, np.float32(0), np.take_along_axis(scores, order, 1))


def _fuse_hits(bm25: Hits, dense: Hits, k: int) -> Candidates:
    """Equal scores share a rank, so identical texts get equal fused scores."""
    rows = np.hstack([bm25[0], dense[0]])  # (text_count, 2 * depth)
    zeros = np.zeros_like(bm25[1])
    reciprocal_ranks = np.hstack([_compute_reciprocal_ranks(bm25[1]), _compute_reciprocal_ranks(dense[1])])
    values = np.stack([reciprocal_ranks, np.hstack([bm25[1], zeros]), np.hstack([zeros, dense[1]])], axis=-1)

    order = np.argsort(rows, axis=1, kind="stable")
    rows, values = np.take_along_axis(rows, order, 1), np.take_along_axis(values, order[..., None], 1)
    is_duplicate = rows[:, 1:] == rows[:, :-1]
    values[:, :-1] += values[:, 1:] * is_duplicate[..., None]
    rows[:, 1:][is_duplicate] = -1
    values[rows < 0] = 0

    order = np.argsort(-values[..., 0], axis=1, kind="stable")[:, :k]
    rows, values = np.take_along_axis(rows, order, 1), np.take_along_axis(values, order[..., None], 1)
    ranks = Candidates.from_rows(rows).retrieval_ranks
    return Candidates(rows, values[..., 0].copy(), ranks, values[..., 1].copy(), values[..., 2].copy())


def _compute_reciprocal_ranks(scores: np.ndarray) -> np.ndarray:
    starts_rank = np.diff(scores, axis=1, prepend=np.inf) != 0
    ranks = np.maximum.accumulate(starts_rank * np.arange(1, scores.shape[1] + 1), axis=1)
    return (1 / (_FUSION_OFFSET + ranks)).astype(np.float32)
