"""The result type of every index."""

import numpy as np

# (queries, k) int32 rows and float32 scores: best first, ties by row, then row -1 with the score 0.
type Hits = tuple[np.ndarray, np.ndarray]


def create_empty_hits(query_count: int, k: int) -> Hits:
    return np.full((query_count, k), -1, np.int32), np.zeros((query_count, k), np.float32)
