"""The words that a model has an embedding for."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

PAD, UNKNOWN, END = range(3)  # END also starts a summary.
RESERVED = 3

# Words -> (words, any size) pretrained vectors, all 0 for a word that has none.
type WordVectors = Callable[[list[str]], np.ndarray]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: word_id for word_id, word in enumerate(words, RESERVED)}

    def __len__(self) -> int:
        return RESERVED + len(self.words)

    def get_ids(self, words: Sequence[str]) -> np.ndarray:
        return np.array([self._ids.get(word, UNKNOWN) for word in words], np.int64)


def select_most_frequent(counts: np.ndarray, min_count: int, max_size: int) -> np.ndarray:
    """The indices of the up to `max_size` largest `counts` that are at least `min_count`, largest first."""
    order = np.argsort(-counts, kind="stable")[:max_size]
    return order[counts[order] >= min_count]


def initialize_embedding(embedding: nn.Embedding, vectors: np.ndarray) -> None:
    """Initialise the rows after RESERVED with the principal components of `vectors`, at the current scale."""
    rows = np.flatnonzero(vectors.any(axis=1))
    if len(rows) <= embedding.embedding_dim:
        return  # The covariance matrix would have too low a rank.
    centred = torch.from_numpy(vectors[rows] - vectors[rows].mean(axis=0)).double()
    components = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, : embedding.embedding_dim]
    reduced = (centred @ components).float()
    weight = embedding.weight.data
    weight[rows + RESERVED, : reduced.shape[1]] = reduced * (weight.std() / reduced.std().clamp(min=1e-9))


def drop_words(ids: Tensor, probability: float) -> Tensor:
    """Word dropout: replace `ids` by UNKNOWN with `probability`, to train for out-of-vocabulary words."""
    is_dropped = torch.rand(ids.shape, device=ids.device) < probability
    return ids.masked_fill(is_dropped & (ids >= RESERVED), UNKNOWN)
