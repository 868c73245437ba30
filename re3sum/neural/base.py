"""The `TextEncoder` protocol, and the adapter that validates a user's encoder."""

from typing import Protocol

import numpy as np

from re3sum.errors import InputError
from re3sum.text.lexicon import Texts, to_arrow


class TextEncoder(Protocol):
    def encode(self, texts: list[str]) -> np.ndarray:
        """(text_count, dimension). Vectors are compared by cosine similarity."""


class EncoderAdapter:
    """Gives a `TextEncoder` the interface of `SentenceEncoder`: Arrow input, unit vectors and `dim`."""

    def __init__(self, encoder: TextEncoder) -> None:
        self._encoder = encoder
        self.dim = np.shape(encoder.encode(["dimension probe"]))[-1]

    def encode(self, texts: Texts, device: str = "cpu") -> np.ndarray:
        """(text_count, dim) float32. The user's encoder selects its own device."""
        expected_shape = (len(texts), self.dim)
        if not len(texts):
            return np.empty(expected_shape, np.float32)
        vectors = np.asarray(self._encoder.encode(to_arrow(texts).to_pylist()), np.float32)
        if vectors.shape != expected_shape or not np.isfinite(vectors).all():
            raise InputError(
                f"retrieval.encoder: encode returned shape {vectors.shape}. "
                f"It must return finite values of shape {expected_shape}."
            )
        return normalize_vectors(vectors)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
