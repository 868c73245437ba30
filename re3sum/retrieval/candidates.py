"""Ranked lists of archived pairs, one list for each text."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Candidates:
    """Every array is (texts, k), best first, padded with row -1. The field names are stored in Parquet."""

    rows: np.ndarray  # int32 rows of the archive
    scores: np.ndarray  # float32: the fused retrieval score, or after reranking the predicted ROUGE
    retrieval_ranks: np.ndarray  # int16, from 1
    bm25: np.ndarray  # float32; 0 where BM25 did not retrieve the row
    dense: np.ndarray  # float32; likewise

    @classmethod
    def from_rows(cls, rows: np.ndarray, scores: np.ndarray | None = None) -> Self:
        """Build lists without BM25 or dense scores."""
        ranks = np.tile(np.arange(1, rows.shape[1] + 1, dtype=np.int16), (len(rows), 1))
        zeros = np.zeros(rows.shape, np.float32)
        return cls(rows.astype(np.int32), zeros if scores is None else scores, ranks, zeros, zeros)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*(part.arrays for part in parts), strict=True)))

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        columns = [table[field.name].combine_chunks() for field in fields(cls)]
        return cls(*(column.flatten().to_numpy().reshape(-1, column.type.list_size) for column in columns))

    @property
    def arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    @property
    def shared_ranks(self) -> np.ndarray:
        """Return retrieval ranks in which rows with equal BM25 and dense scores share a rank."""
        is_tied = (np.diff(self.bm25, prepend=-1) == 0) & (np.diff(self.dense, prepend=-2) == 0)
        is_tied &= (self.bm25 != 0) | (self.dense != 0)
        tie_starts = np.maximum.accumulate(~is_tied * np.arange(self.rows.shape[1]), axis=1)
        return np.take_along_axis(self.retrieval_ranks, tie_starts, 1)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, text_indices: slice | np.ndarray) -> "Candidates":
        return Candidates(*(array[text_indices] for array in self.arrays))

    def apply_order(self, order: np.ndarray) -> "Candidates":
        """`order` holds (texts, k) permutations."""
        return Candidates(*(np.take_along_axis(array, order, 1) for array in self.arrays))

    def sort_by_scores(self, scores: np.ndarray) -> "Candidates":
        """Replace the scores by the (texts, k) `scores` and sort by them, stably."""
        is_valid = self.rows >= 0
        order = np.argsort(np.where(is_valid, -scores, np.inf), axis=1, kind="stable")
        rescored = [self.rows, np.where(is_valid, scores, 0).astype(np.float32), *self.arrays[2:]]
        return Candidates(*(np.take_along_axis(array, order, 1) for array in rescored))

    def drop_masked(self, mask: np.ndarray) -> "Candidates":
        """Remove the candidates where the (texts, k) `mask` is True, and pad the end of each list."""
        order = np.argsort(mask, axis=1, kind="stable")
        arrays = [np.where(mask, -1, self.rows), *(array * ~mask for array in self.arrays[1:])]
        return Candidates(*(np.take_along_axis(array, order, 1) for array in arrays))

    def move_to_front(self, rows: np.ndarray, scores: np.ndarray) -> "Candidates":
        """Move the (texts,) `rows` to rank 1. Row -1 changes nothing; a new row displaces the last."""
        arrays = [array.copy() for array in self.arrays]
        text_indices = np.flatnonzero(rows >= 0)
        matches = self.rows[text_indices] == rows[text_indices, None]
        is_new = ~matches.any(axis=1)
        positions = np.where(is_new, self.rows.shape[1] - 1, matches.argmax(axis=1))
        for array in arrays[2:]:
            array[text_indices[is_new], -1] = 0
        arrays[0][text_indices, positions], arrays[1][text_indices, positions] = (
            rows[text_indices],
            scores[text_indices],
        )
        is_unmoved = np.ones(self.rows.shape, bool)
        is_unmoved[text_indices, positions] = False
        order = np.argsort(is_unmoved, axis=1, kind="stable")
        return Candidates(*(np.take_along_axis(array, order, 1) for array in arrays))

    def to_table(self, ids: pa.ChunkedArray) -> pa.Table:
        lists = [pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1]) for array in self.arrays]
        return pa.table([ids, *lists], ["id", *(field.name for field in fields(self))])
