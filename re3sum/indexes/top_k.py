"""Exact sparse top-k search. A row's score is the sum of weight times impact over the shared terms.

A batch of queries passes over each block of rows together. For each query, 16-bit sums give an upper bound on
every row's score, and only a row whose bound reaches the current k-th best score is scored exactly. A term
that is frequent in both the block and the batch is expanded once into a dense uint8 column, after which one
SIMD instruction adds 32 rows or more. The bounds only prune, so no result depends on the other queries.

Indices are unsigned in the inner loops, where numba would otherwise test each one for a negative value.
"""

import numpy as np

from re3sum.indexes.hits import Hits, create_empty_hits
from re3sum.indexes.postings import BLOCK_ROWS, Postings
from re3sum.kernels import compile_kernel
from re3sum.text.ragged import Ragged
from re3sum.threads import get_thread_count, map_slices

_QUERY_BATCH_SIZE = 1024
_MAX_COLUMNS = 256  # Column 0 is all zeros, and means "none".
_COLUMN_SPEEDUP = 96  # About this many rows of a column are added in the time of one posting.
_LANE_COUNT = 256  # A lane is every 256th row of a block. It is skipped if its maximum bound is too low.
_BOUND_SCALE = 13  # The ratio of a bound to a score. A term that is in 1% of the rows still fits a column.
_MAX_CELL = 63  # So that four columns add up within a byte.
_MAX_BOUND = 65_535  # Sums saturate here, and a row that saturates is always scored.

_kernel = compile_kernel(error_model="numpy")
# These allocate nothing, so they can do without numba's reference counting.
_inline_kernel = compile_kernel(error_model="numpy", forceinline=True, _nrt=False)


def search_top_k(
    postings: Postings, weights: np.ndarray, queries: Ragged, query_weights: np.ndarray, k: int
) -> Hits:
    """Each query has distinct terms, and `query_weights` has one multiplier for each of `queries.values`.

    `weights` is (terms,). Both are positive float64. Integer multiples of a query's minimum are fastest.
    """
    rows, scores = create_empty_hits(len(queries), k)

    def search_batch(query_slice: slice) -> None:
        starts = queries.offsets[query_slice.start : query_slice.stop + 1]
        span = slice(starts[0], starts[-1])
        terms, slots, query_counts = np.unique(queries.values[span], return_inverse=True, return_counts=True)
        # Slots number the terms of this batch from 1. The last element represents all larger terms.
        slot_by_term = np.zeros(terms.max(initial=0) + 2, np.uint32)
        slot_by_term[terms] = np.arange(1, len(terms) + 1)
        batch = (starts - starts[0], (slots + 1).astype(np.uint32), query_weights[span])
        by_slot = np.append(0, query_counts), np.append(0.0, weights[terms])
        _search_blocks(postings, slot_by_term, *by_slot, *batch, rows[query_slice], scores[query_slice])

    if rows.size:
        map_slices(search_batch, len(queries), min(_QUERY_BATCH_SIZE, -(-len(queries) // get_thread_count())))
    return rows, scores


@_kernel
def _search_blocks(
    postings: Postings,
    slot_by_term: np.ndarray,  # (terms,)
    query_counts: np.ndarray,  # (slots,) the number of queries with the term
    weights: np.ndarray,  # (slots,)
    starts: np.ndarray,  # (queries + 1,) into the next two
    slots: np.ndarray,
    query_weights: np.ndarray,
    rows: np.ndarray,  # (queries, k), output
    scores: np.ndarray,  # (queries, k), output
) -> None:
    scales, repeat_counts, factors = _scale_weights(starts, weights[slots], query_weights)
    # The current block.
    spans = np.empty((len(query_counts), 2), np.uint64)  # A slot's postings, unless it has a column.
    column_by_slot = np.empty(len(query_counts), np.uint32)
    columns = np.empty((_MAX_COLUMNS, BLOCK_ROWS), np.uint8)
    columns[0] = 0
    # The current query.
    weight_by_slot = np.zeros(len(query_counts), np.float64)
    query_columns = np.empty(repeat_counts.sum() + 8, np.uint8)  # Its columns, repeated by weight.
    bounds, lane_maxima = np.empty(BLOCK_ROWS, np.uint16), np.empty(_LANE_COUNT, np.uint16)
    local_rows = np.empty(BLOCK_ROWS + 1, np.uint16)
    # The current row.
    counts, shared_slots = np.zeros(len(query_counts), np.int32), np.empty(len(query_counts), np.uint32)

    for block in range(len(postings.entry_starts) - 1):
        row_count = min(BLOCK_ROWS, len(postings.damping) - block * BLOCK_ROWS)
        width = -(-row_count // (2 * _LANE_COUNT)) * 2 * _LANE_COUNT
        _load_block(
            postings, block, width, slot_by_term, query_counts, weights, spans, column_by_slot, columns
        )
        for query in range(len(rows)):
            term_range = range(np.uint64(starts[query]), np.uint64(starts[query + 1]))
            column_count = 0
            for index in term_range:
                for _ in range(repeat_counts[index]):
                    query_columns[column_count] = column_by_slot[slots[index]]
                    column_count += query_columns[column_count] != 0
            _sum_columns(bounds, width, columns, query_columns, column_count)
            for index in term_range:
                weight_by_slot[slots[index]], factor = (
                    weights[slots[index]] * query_weights[index],
                    factors[index],
                )
                for posting in range(spans[slots[index], 0], spans[slots[index], 1]):
                    local_row, increment = (
                        postings.places[posting],
                        _scale_impact(postings.impacts[posting], factor),
                    )
                    bounds[local_row] = min(bounds[local_row] + increment, _MAX_BOUND)

            threshold = min(int(scores[query, -1] * scales[query]) + 1, _MAX_BOUND)
            low, high = threshold, _find_lane_maxima(bounds, width, lane_maxima) + 1
            if rows[query, -1] < 0:  # Score the highest bounds first, to raise the threshold early.
                low = max(threshold, _find_kth_maximum(lane_maxima, rows.shape[1]))
            while high > threshold:
                for index in range(_gather_rows(bounds, row_count, lane_maxima, low, high, local_rows)):
                    if bounds[local_rows[index]] >= threshold:
                        row = block * BLOCK_ROWS + local_rows[index]
                        score = _score_row(postings, row, slot_by_term, weight_by_slot, counts, shared_slots)
                        _insert_hit(rows, scores, query, row, score)
                        threshold = min(max(threshold, int(scores[query, -1] * scales[query])), _MAX_BOUND)
                low, high = threshold, low
            for index in term_range:
                weight_by_slot[slots[index]] = 0


@_kernel
def _scale_weights(
    starts: np.ndarray, weights: np.ndarray, query_weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return each query's scale, and each query term's column repeat count and posting factor."""
    scales = np.zeros(len(starts) - 1, np.float64)
    repeat_counts, factors = np.empty(len(query_weights), np.int64), np.empty(len(query_weights), np.int64)
    for query in range(len(scales)):
        min_weight = np.inf
        for index in range(starts[query], starts[query + 1]):
            min_weight = min(min_weight, query_weights[index])
        scales[query] = _BOUND_SCALE / min_weight
        for index in range(starts[query], starts[query + 1]):
            repeat_counts[index], factors[index] = (
                np.ceil(query_weights[index] / min_weight),
                _compute_factor(weights[index] * query_weights[index] / min_weight),
            )
    return scales, repeat_counts, factors


@_inline_kernel
def _compute_factor(weight: float) -> int:
    return int(weight * _BOUND_SCALE * 256 / 255) + 1


@_inline_kernel
def _scale_impact(impact: int, factor: int) -> int:
    """Return an upper bound on _BOUND_SCALE times the term's score."""
    return (impact * factor + 255) >> 8


@_inline_kernel
def _load_block(
    postings: Postings,
    block: int,
    width: int,
    slot_by_term: np.ndarray,
    query_counts: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    column_by_slot: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Locate the postings of every slot, and expand the frequent ones into dense columns."""
    for slot in range(len(query_counts)):
        spans[slot, 0] = spans[slot, 1] = column_by_slot[slot] = 0
    column = 1
    for entry in range(postings.entry_starts[block], postings.entry_starts[block + 1]):
        slot = slot_by_term[min(postings.terms[entry], len(slot_by_term) - 1)]
        start, stop = postings.posting_starts[entry], postings.posting_starts[entry + 1]
        factor = _compute_factor(weights[slot])
        is_worth_column = (query_counts[slot] - 1) * (stop - start) * _COLUMN_SPEEDUP > query_counts[
            slot
        ] * width
        if is_worth_column and column < _MAX_COLUMNS and factor <= _MAX_CELL:
            for local_row in range(width):
                columns[column, local_row] = 0
            for posting in range(start, stop):
                columns[column, postings.places[posting]] = _scale_impact(postings.impacts[posting], factor)
            column_by_slot[slot] = column
            column += 1
        else:
            spans[slot, 0], spans[slot, 1] = start, stop


@_inline_kernel
def _sum_columns(
    bounds: np.ndarray, width: int, columns: np.ndarray, query_columns: np.ndarray, column_count: int
) -> None:
    """Sum several columns per pass, to read and write `bounds` less often."""
    for index in range(column_count, column_count + 8):
        query_columns[index] = 0
    first, second = _get_column_group(query_columns, 0), _get_column_group(query_columns, 4)
    for local_row in range(width):
        bounds[local_row] = _sum_group(columns, first, local_row) + _sum_group(columns, second, local_row)
    for index in range(8, column_count, 4):
        group = _get_column_group(query_columns, index)
        for local_row in range(width):
            bounds[local_row] += min(
                np.uint16(_sum_group(columns, group, local_row)), np.uint16(~bounds[local_row])
            )


@_inline_kernel
def _get_column_group(query_columns: np.ndarray, index: int) -> tuple[int, ...]:
    return query_columns[index], query_columns[index + 1], query_columns[index + 2], query_columns[index + 3]


@_inline_kernel
def _sum_group(columns: np.ndarray, group: tuple[int, ...], local_row: int) -> np.uint8:
    """The uint8 cast lets the compiler use 8-bit SIMD lanes."""
    a, b, c, d = group
    return np.uint8(
        columns[a, local_row] + columns[b, local_row] + columns[c, local_row] + columns[d, local_row]
    )


@_inline_kernel
def _find_lane_maxima(bounds: np.ndarray, width: int, lane_maxima: np.ndarray) -> int:
    """Fill `lane_maxima` with each lane's highest bound, and return the overall maximum."""
    for lane in range(_LANE_COUNT):
        lane_maxima[lane] = 0
    for start in range(0, width, 2 * _LANE_COUNT):
        for lane in range(_LANE_COUNT):
            pair_maximum = max(bounds[np.uint64(start + lane)], bounds[np.uint64(start + _LANE_COUNT + lane)])
            lane_maxima[lane] = max(lane_maxima[lane], pair_maximum)
    maximum = np.uint16(0)
    for lane in range(_LANE_COUNT):
        maximum = max(maximum, lane_maxima[lane])
    return int(maximum)


@_inline_kernel
def _find_kth_maximum(lane_maxima: np.ndarray, k: int) -> int:
    """Return the k-th largest of `lane_maxima`, by a bitwise binary search."""
    level = 0
    for bit in range(15, -1, -1):
        candidate, count = level | 1 << bit, 0
        for lane in range(_LANE_COUNT):
            count += lane_maxima[lane] >= np.uint16(candidate)
        level = candidate if count >= k else level
    return level


@_inline_kernel
def _gather_rows(
    bounds: np.ndarray, row_count: int, lane_maxima: np.ndarray, low: int, high: int, local_rows: np.ndarray
) -> int:
    """Write the rows whose bound is in range(low, high) to `local_rows`, and return their count."""
    count = 0
    for lane in range(_LANE_COUNT):
        if lane_maxima[lane] >= low:
            for local_row in range(lane, row_count, _LANE_COUNT):
                local_rows[np.uint64(count)] = local_row
                count += np.uint64(bounds[np.uint64(local_row)] - low) < np.uint64(high - low)  # type: ignore[assignment]
    return count


@_inline_kernel
def _score_row(
    postings: Postings,
    row: int,
    slot_by_term: np.ndarray,
    weight_by_slot: np.ndarray,
    counts: np.ndarray,
    shared_slots: np.ndarray,
) -> np.float32:
    """Sum in the row's token order, which is independent of the batch."""
    count = 0
    for index in range(np.uint64(postings.token_starts[row]), np.uint64(postings.token_starts[row + 1])):
        slot = slot_by_term[min(np.uint32(postings.tokens[index]), np.uint32(len(slot_by_term) - 1))]
        shared_slots[np.uint64(count)] = slot
        count += (weight_by_slot[slot] > 0) & (counts[slot] == 0)
        counts[slot] += weight_by_slot[slot] > 0
    total = 0.0
    for index in range(count):
        slot = shared_slots[index]
        total += weight_by_slot[slot] * (counts[slot] / (counts[slot] + postings.damping[row]))
        counts[slot] = 0
    return np.float32(total)


@_inline_kernel
def _insert_hit(rows: np.ndarray, scores: np.ndarray, query: int, row: int, score: float) -> None:
    """Insert the row into the query's sorted list, if it belongs there."""
    rank = k = rows.shape[1]
    while rank and (
        score > scores[query, rank - 1] or (score == scores[query, rank - 1] and row < rows[query, rank - 1])
    ):
        if rank < k:
            rows[query, rank], scores[query, rank] = rows[query, rank - 1], scores[query, rank - 1]
        rank -= 1
    if rank < k:
        rows[query, rank], scores[query, rank] = row, score
