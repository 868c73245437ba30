"""The statistics that make the BM25 scores of two indexes comparable, on either engine."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from re3sum.errors import InputError


class Bm25Scale(NamedTuple):
    k1: float
    b: float
    rows: int  # The document count in idf.
    mean_length: float  # In terms; 0 when there are none.


class Bm25Statistics(Protocol):
    @property
    def scale(self) -> Bm25Scale: ...

    def get_idf(self, terms: Sequence[str]) -> np.ndarray:
        """(terms,) with 0 for a term that no row has."""


def compute_idf(document_frequencies: np.ndarray, row_count: int) -> np.ndarray:
    """The result is positive even for a term that is in every row."""
    return np.log1p((row_count - document_frequencies + 0.5) / (document_frequencies + 0.5))


def validate_bm25_settings(k1: float, b: float) -> None:
    if not (0 <= k1 < math.inf and 0 <= b <= 1):
        raise InputError(f"BM25 got k1={k1} and b={b}. Give a k1 of 0 or more and a b from 0 to 1.")
