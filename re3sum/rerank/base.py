"""The `Reranker` protocol."""

from typing import Protocol

import numpy as np

from re3sum.retrieval.batch import RetrievalBatch


class Reranker(Protocol):
    def score_candidates(self, retrieved: RetrievalBatch) -> np.ndarray:
        """(texts, k) in 0..1: each candidate's predicted ROUGE."""
