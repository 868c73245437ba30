"""An inverted index in blocks of rows, each small enough to be searched within the CPU cache."""

from typing import NamedTuple

import numpy as np

from re3sum.kernels import compile_kernel
from re3sum.text.ragged import Ragged, compute_offsets
from re3sum.threads import map_slices

BLOCK_ROWS = 8192  # Rows. Saved indexes depend on it.
_BLOCKS_PER_TASK = 8


class Postings(NamedTuple):
    """A term that occurs `count` times in a row has the impact `count / (count + damping[row])` there.

    An entry is one term in one block, and a posting is one term in one row. The fields name the saved files.
    """

    tokens: np.ndarray  # (tokens,) int32: the terms of every row, for exact scores
    token_starts: np.ndarray  # (rows + 1,) int64
    damping: np.ndarray  # (rows,) float64
    entry_starts: np.ndarray  # (blocks + 1,) int64
    terms: np.ndarray  # (entries,) int32
    posting_starts: np.ndarray  # (entries + 1,) int64
    places: np.ndarray  # (postings,) uint16: the row within its block
    impacts: np.ndarray  # (postings,) uint8: the impact times 255, rounded up

    def get_document_frequencies(self, vocabulary_size: int) -> np.ndarray:
        """(vocabulary_size,) the number of rows that contain each term."""
        return np.bincount(self.terms, np.diff(self.posting_starts), vocabulary_size)


def build_postings(rows: Ragged, damping: np.ndarray) -> Postings:
    vocabulary_size = int(rows.values.max(initial=0)) + 1

    def invert_slice(row_slice: slice) -> tuple[np.ndarray, ...]:
        return _invert_blocks(
            rows.values,
            rows.offsets[row_slice.start : row_slice.stop + 1],
            damping[row_slice],
            vocabulary_size,
        )

    parts = map_slices(invert_slice, len(rows), BLOCK_ROWS * _BLOCKS_PER_TASK) or [invert_slice(slice(0, 0))]
    entry_counts, terms, posting_counts, local_rows, impacts = map(np.concatenate, zip(*parts, strict=True))
    arrays = (
        rows.values,
        rows.offsets,
        damping,
        compute_offsets(entry_counts),
        terms,
        compute_offsets(posting_counts),
        local_rows,
        impacts,
    )
    # Read-only views, as a loaded index has, so that numba compiles the search once for both.
    return Postings(*(np.broadcast_to(array, array.shape) for array in arrays))


@compile_kernel()
def _invert_blocks(
    tokens: np.ndarray, starts: np.ndarray, damping: np.ndarray, vocabulary_size: int
) -> tuple[np.ndarray, ...]:
    """A counting sort of each block by term."""
    token_count = starts[-1] - starts[0]
    entry_counts = np.zeros((len(damping) + BLOCK_ROWS - 1) // BLOCK_ROWS, np.int32)
    terms, posting_counts = np.empty(token_count, np.int32), np.empty(token_count, np.int32)
    local_rows, impacts = np.empty(token_count, np.uint16), np.empty(token_count, np.uint8)
    last_row = np.full(vocabulary_size, -1, np.int32)
    cursor = np.zeros(vocabulary_size, np.int64)  # First a term's rows in the block, then its next posting.
    counts = np.zeros(vocabulary_size, np.int32)  # Within the current row.
    entry = posting = 0
    for block in range(len(entry_counts)):
        first_entry = entry
        block_rows = range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, len(damping)))
        for row in block_rows:
            for index in range(starts[row], starts[row + 1]):
                term = np.uint32(tokens[index])
                if cursor[term] == 0:
                    terms[entry] = term
                    entry += 1
                cursor[term] += last_row[term] != row
                last_row[term] = row
        entry_counts[block] = entry - first_entry
        for index in range(first_entry, entry):
            posting_counts[index] = cursor[terms[index]]
            cursor[terms[index]] = posting
            posting += posting_counts[index]
        for row in block_rows:
            for index in range(starts[row], starts[row + 1]):
                counts[np.uint32(tokens[index])] += 1
            for index in range(starts[row], starts[row + 1]):
                term = np.uint32(tokens[index])
                if counts[term]:
                    local_rows[cursor[term]] = row % BLOCK_ROWS
                    impacts[cursor[term]] = np.ceil(255 * (counts[term] / (counts[term] + damping[row])))
                    cursor[term] += 1
                    counts[term] = 0
        for index in range(first_entry, entry):
            cursor[terms[index]] = 0
    return entry_counts, terms[:entry], posting_counts[:entry], local_rows[:posting], impacts[:posting]
