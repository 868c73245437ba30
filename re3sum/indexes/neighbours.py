"""Top-k search by inner product, with results that do not depend on the batch.

A scan or FAISS only proposes rows. Its scores vary in the last bits with the batch size, and it orders ties
arbitrarily, so every row within a margin of the top k is rescored, one pair at a time.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from re3sum.indexes.hits import Hits, create_empty_hits
from re3sum.threads import get_thread_count, map_slices

CHUNK_ROWS = 32_768
_QUERY_BATCH_SIZE = 256
_MAX_PROPOSALS_PER_CALL = 1 << 20
_RESCORE_BATCH_SIZE = 512  # Their vectors stay in the CPU cache.
_FLOAT32_EPSILON = 2.0**-23

# (queries, n) -> (queries, n) approximate scores and rows, best first, padded with row -1.
SearchFunction = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


class Shortlist(NamedTuple):
    """The first `depth` proposals, and every other within `margin` of the last of them."""

    propose: SearchFunction
    depth: int
    margin: float  # For a query of norm 1.


def create_exact_shortlist(propose: SearchFunction, k: int, dim: int, max_norm: float) -> Shortlist:
    """The margin covers rounding alone: two rows, each scored twice, with half an epsilon per dimension."""
    return Shortlist(propose, k, 2 * dim * _FLOAT32_EPSILON * max_norm)


def create_cpu_scan(vectors: np.ndarray) -> SearchFunction:
    """Return a brute-force search on the CPU."""

    def propose(queries: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        chunk_hits = []
        for start, chunk in iterate_chunks(vectors):
            scores, count = queries @ chunk.T, min(n, len(chunk))
            # Partitioning one query at a time keeps the index array in the CPU cache.
            rows = np.stack([np.argpartition(row, -count)[-count:].copy() for row in scores])
            chunk_hits.append((np.take_along_axis(scores, rows, 1), rows + start))
        scores, rows = map(np.hstack, zip(*chunk_hits, strict=True))
        best = np.argsort(-scores, kind="stable")[:, :n]
        return np.take_along_axis(scores, best, 1), np.take_along_axis(rows, best, 1)

    return propose


def iterate_chunks(vectors: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (start index, float32 rows) for consecutive chunks."""
    for start in range(0, len(vectors), CHUNK_ROWS):
        yield start, np.asarray(vectors[start : start + CHUNK_ROWS], np.float32)


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _limit_blas_threads() -> AbstractContextManager[object]:
    """`map_slices` parallelises over queries, so BLAS's own threads would oversubscribe the cores."""
    return _get_blas_controller().limit(limits=1)


def find_best_rows(vectors: np.ndarray, queries: np.ndarray, k: int, shortlist: Shortlist) -> Hits:
    """`vectors` is (rows, dim), and `queries` is (queries, dim) float32."""
    rows, scores = create_empty_hits(len(queries), k)
    if not (rows.size and len(vectors)):
        return rows, scores
    rows[~queries.any(axis=1), : len(vectors)] = np.arange(min(k, len(vectors)))  # Every row ties at 0.

    def search_batch(batch: slice) -> None:
        # A text with thousands of duplicates has all of them on its shortlist, so search it once.
        unique_queries, inverse = _deduplicate_queries(queries[batch])
        batch_indices = np.flatnonzero(unique_queries.any(axis=1))
        unique_rows, unique_scores = create_empty_hits(len(unique_queries), k)
        unique_rows[inverse] = rows[batch]
        for query_indices, candidate_rows in _iterate_shortlists(
            unique_queries, batch_indices, len(vectors), shortlist
        ):
            exact_scores = _compute_inner_products(vectors, candidate_rows, unique_queries, query_indices)
            order = np.lexsort((candidate_rows, -exact_scores, query_indices))
            ranks = np.arange(len(query_indices)) - np.searchsorted(query_indices, query_indices)
            order, ranks = order[ranks < k], ranks[ranks < k]
            unique_rows[query_indices[order], ranks] = candidate_rows[order]
            unique_scores[query_indices[order], ranks] = exact_scores[order]
        rows[batch], scores[batch] = unique_rows[inverse], unique_scores[inverse]

    with _limit_blas_threads():
        map_slices(search_batch, len(queries), min(_QUERY_BATCH_SIZE, -(-len(queries) // get_thread_count())))
    return rows, scores


def _deduplicate_queries(queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unique queries, and each query's index among them."""
    packed = queries.view(f"V{queries[0].nbytes}").ravel()
    _, first_indices, inverse = np.unique(packed, return_index=True, return_inverse=True)
    return queries[first_indices], inverse


def _iterate_shortlists(
    queries: np.ndarray, pending_indices: np.ndarray, row_count: int, shortlist: Shortlist
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield (query index, row) pairs, requesting more proposals until the last is outside the margin."""
    depth = min(shortlist.depth, row_count)
    proposal_count = depth + depth // 4 + 4
    margins = shortlist.margin * np.linalg.norm(queries, axis=1, keepdims=True)
    while len(pending_indices):
        proposal_count, incomplete = min(proposal_count, row_count), []
        batch_size = max(_MAX_PROPOSALS_PER_CALL // proposal_count, 1)
        for batch_indices in np.split(pending_indices, range(batch_size, len(pending_indices), batch_size)):
            approximate_scores, candidate_rows = shortlist.propose(queries[batch_indices], proposal_count)
            is_in_margin = (candidate_rows >= 0) & (
                approximate_scores >= approximate_scores[:, depth - 1 : depth] - margins[batch_indices]
            )
            is_incomplete = is_in_margin[:, -1] & (proposal_count < row_count)
            query_indices, ranks = np.nonzero(is_in_margin & ~is_incomplete[:, None])
            yield batch_indices[query_indices], candidate_rows[query_indices, ranks]
            incomplete.append(batch_indices[is_incomplete])
        pending_indices, proposal_count = np.concatenate(incomplete), 8 * proposal_count


def _compute_inner_products(
    vectors: np.ndarray, rows: np.ndarray, queries: np.ndarray, query_indices: np.ndarray
) -> np.ndarray:
    """(pairs,) float32. Unlike a matrix product, `sum` adds in an order that depends only on `dim`."""
    products = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _RESCORE_BATCH_SIZE):
        batch = slice(start, start + _RESCORE_BATCH_SIZE)
        products[batch] = (vectors[rows[batch]] * queries[query_indices[batch]]).sum(axis=1)
    return products
