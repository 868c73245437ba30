"""Rows of unequal length in two flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """(rows,) lengths -> (rows + 1,) int64 starts."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray  # (total, ...)
    offsets: np.ndarray  # (rows + 1,), int64, from 0 to total

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> Self:
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(np.fromiter(chain.from_iterable(rows), np.int32), compute_offsets(lengths))

    @classmethod
    def concat(cls, parts: Sequence["Ragged"]) -> Self:
        """The rows of every part, in order."""
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.values for part in parts]), compute_offsets(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def row_indices(self) -> np.ndarray:
        """(total,) the row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """(total,) the position of each value within its row."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def take(self, rows: np.ndarray, limit: int | None = None) -> "Ragged":
        """The given rows, each truncated to `limit` values. Row -1 gives an empty row."""
        starts = self.offsets[rows]
        lengths = np.where(rows < 0, 0, self.offsets[rows + 1] - starts)
        if limit is not None:
            lengths = np.minimum(lengths, limit)
        offsets = compute_offsets(lengths)
        return Ragged(
            self.values[np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)], offsets
        )

    def filter(self, mask: np.ndarray) -> "Ragged":
        """Only the values where the (total,) mask is True."""
        return Ragged(self.values[mask], compute_offsets(mask)[self.offsets])

    def map_values(self, table: np.ndarray) -> "Ragged":
        """Each value replaced by `table[value]`."""
        return Ragged(table[self.values], self.offsets)

    def to_padded(self, fill: int = 0) -> np.ndarray:
        """(rows, max length, ...), at least one column wide."""
        lengths = self.lengths
        width = int(lengths.max(initial=1))
        padded = np.full((len(self), width, *self.values.shape[1:]), fill, self.values.dtype)
        padded[np.arange(width) < lengths[:, None]] = self.values
        return padded
