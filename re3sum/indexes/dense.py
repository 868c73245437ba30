"""Nearest-neighbour search by inner product. Scores are exact even when the search is approximate."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from re3sum.errors import InputError
from re3sum.indexes.gpu import can_use_gpu, create_gpu_scan
from re3sum.indexes.hits import Hits
from re3sum.indexes.neighbours import (
    SearchFunction,
    Shortlist,
    create_cpu_scan,
    create_exact_shortlist,
    find_best_rows,
    iterate_chunks,
)
from re3sum.indexes.storage import load_array, load_metadata, save_index, translate_read_errors

if TYPE_CHECKING:
    from re3sum.indexes.ivf import IvfIndex

MAX_EXACT_ROWS = 100_000
_MIN_IVF_ROWS = 256


@dataclass(frozen=True, eq=False)
class DenseIndex:
    vectors: np.ndarray = field(repr=False)  # (rows, dim): float32, or float16 beside `ivf`.
    max_norm: float  # The largest norm, which bounds rounding errors.
    ivf: "IvfIndex | None" = field(repr=False)  # None for exact search.

    @classmethod
    def build(cls, vectors: np.ndarray, approximate: bool | None = None, seed: int = 0) -> Self:
        """`approximate` defaults to more than MAX_EXACT_ROWS rows.

        An approximate index does not copy a float16 array, which may be memory-mapped and must not change.
        """
        if approximate is None:
            approximate = len(vectors) > MAX_EXACT_ROWS
        if not approximate or len(vectors) < _MIN_IVF_ROWS:
            vectors = np.array(vectors, np.float32, order="C")
            return cls(vectors, _compute_max_norm(vectors), None)
        vectors = np.ascontiguousarray(vectors, np.float16)
        return cls(vectors, _compute_max_norm(vectors), _import_ivf_index().build(vectors, seed))

    def __len__(self) -> int:
        return len(self.vectors)

    def search(self, vectors: np.ndarray, k: int = 30) -> Hits:
        """A query's hits do not depend on the other queries, nor on the number of threads."""
        queries = np.ascontiguousarray(vectors, np.float32)
        if queries.shape[1:] != self.vectors.shape[1:]:
            raise InputError(
                f"The index has vectors of {self.vectors.shape[1]} dimensions, but the queries have the "
                f"shape {queries.shape}. Encode both with the same model."
            )
        _compute_max_norm(queries)
        return find_best_rows(self.vectors, queries, k, self._create_shortlist(k))

    def save(self, folder: Path | str) -> None:
        arrays = {"vectors": self.vectors}
        metadata = {"longest": self.max_norm, "shape": self.vectors.shape, "probes": 0}
        if self.ivf:
            arrays["cells"], metadata["probes"] = self.ivf.serialize_index(), self.ivf.probes
        save_index(
            Path(folder), metadata | {"checksum": zlib.crc32(arrays.get("cells", self.vectors).data)}, arrays
        )

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Memory-map the vectors. FAISS cannot map the IVF index, which is an eighth of their size."""
        folder = Path(folder)
        metadata, vectors = load_metadata(folder), load_array(folder, "vectors")
        with translate_read_errors(folder, KeyError, TypeError, RuntimeError):
            # FAISS does not validate its input, and could crash on a corrupt byte.
            checked_array = load_array(folder, "cells") if metadata["probes"] else vectors
            if (
                list(vectors.shape) != metadata["shape"]
                or zlib.crc32(checked_array.data) != metadata["checksum"]
            ):
                raise ValueError("Its files have changed since it was saved.")
            ivf = (
                _import_ivf_index().deserialize_index(checked_array, metadata["probes"])
                if metadata["probes"]
                else None
            )
            return cls(vectors, metadata["longest"], ivf)

    def _create_shortlist(self, k: int) -> Shortlist:
        gpu_scan = self._gpu_scan if can_use_gpu() else None
        if self.ivf and not gpu_scan:
            return self.ivf.create_shortlist(k)
        return create_exact_shortlist(
            gpu_scan or create_cpu_scan(self.vectors), k, self.vectors.shape[1], self.max_norm
        )

    @cached_property
    def _gpu_scan(self) -> SearchFunction | None:
        return create_gpu_scan(self.vectors, len(self) > MAX_EXACT_ROWS)


def _import_ivf_index() -> "type[IvfIndex]":
    """Only an approximate index imports FAISS, whose OpenMP runtime conflicts with torch's on macOS."""
    from re3sum.indexes.ivf import IvfIndex

    return IvfIndex


def _compute_max_norm(vectors: np.ndarray) -> float:
    """Return the largest norm. Raise InputError if a vector is not finite."""
    max_norm = 0.0
    for start, chunk in iterate_chunks(vectors):
        norms = np.linalg.norm(chunk, axis=1)
        for row in start + np.flatnonzero(~np.isfinite(norms))[:1]:
            raise InputError(f"The vector in row {row:,} contains NaN or infinity. Encode its text again.")
        max_norm = max(max_norm, float(norms.max()))
    return max_norm
