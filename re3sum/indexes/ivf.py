"""The approximate index: an inverted file over k-means cells, product-quantised to 2 bits a dimension."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import faiss
import numpy as np

from re3sum.indexes.hits import Hits
from re3sum.indexes.neighbours import CHUNK_ROWS, Shortlist, create_cpu_scan, find_best_rows
from re3sum.threads import map_slices

_TRAINING_ROWS_PER_CELL = 40
_KMEANS_ITERATIONS = 10
_MIN_PROBES = 16
_TUNING_QUERY_COUNT = 256
_TUNING_K = 30
# Above the target of 0.95, because new texts are further from the archive than its own rows are.
_TUNING_RECALL = 0.98


@dataclass(frozen=True)
class IvfIndex:
    index: faiss.Index
    probes: int  # FAISS's nprobe for k = 30.

    @classmethod
    def build(cls, vectors: np.ndarray, seed: int) -> Self:
        """Read `vectors` in chunks. The result does not depend on the number of threads."""
        rng = np.random.default_rng(seed)
        empty_index = faiss.serialize_index(_train_index(vectors, rng))

        def encode_chunk(rows: slice) -> faiss.Index:
            chunk_index = faiss.deserialize_index(empty_index)
            with limit_faiss_threads():
                chunk_index.add(np.asarray(vectors[rows], np.float32))
            return chunk_index

        index = faiss.deserialize_index(empty_index)
        chunk_indexes = map_slices(encode_chunk, len(vectors), CHUNK_ROWS)
        with limit_faiss_threads():
            while chunk_indexes:
                index.merge_from(chunk_indexes.pop(0), index.ntotal)
        return cls(index, _MIN_PROBES)._tune_probes(
            vectors, _sample_vectors(vectors, _TUNING_QUERY_COUNT, rng)
        )

    @classmethod
    def deserialize_index(cls, serialized: np.ndarray, probes: int) -> Self:
        return cls(faiss.deserialize_index(serialized), probes)

    def serialize_index(self) -> np.ndarray:
        return faiss.serialize_index(self.index)

    def create_shortlist(self, k: int) -> Shortlist:
        cell_count, depth = self.index.nlist, 4 * max(k, _TUNING_K)  # type: ignore[attr-defined]
        probes = max(self.probes * math.sqrt(max(k / _TUNING_K, 1)), depth * cell_count / self.index.ntotal)
        options = faiss.SearchParametersIVF()
        options.nprobe = min(math.ceil(probes), cell_count)

        def propose(queries: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
            # One at a time: in a batch, FAISS would round differently as it chooses the cells.
            with limit_faiss_threads():
                results = [self.index.search(query[None], n, params=options) for query in queries]
            scores, rows = zip(*results, strict=True)
            return np.concatenate(scores), np.concatenate(rows)

        return Shortlist(propose, depth, 0)

    def _tune_probes(self, vectors: np.ndarray, queries: np.ndarray) -> Self:
        """Raise `probes` until `queries`, sampled from the archive, reach _TUNING_RECALL without
        self-matches.
        """
        kth_scores, tuned = compute_kth_scores(vectors, queries, _TUNING_K + 1), self
        while tuned.probes < self.index.nlist:  # type: ignore[attr-defined]
            rows, scores = find_best_rows(vectors, queries, _TUNING_K + 1, tuned.create_shortlist(_TUNING_K))
            if compute_recall((rows[:, 1:], scores[:, 1:]), kth_scores) >= _TUNING_RECALL:
                break
            tuned = replace(tuned, probes=math.ceil(1.25 * tuned.probes))
        return tuned


@contextmanager
def limit_faiss_threads() -> Iterator[None]:
    """A forked child would deadlock on OpenMP's threads, so `map_slices` parallelises instead."""
    previous_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(previous_count)  # torch may share this runtime.


def compute_kth_scores(vectors: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """(queries, 1) the k-th highest inner product."""
    return create_cpu_scan(vectors)(queries, k)[0][:, -1:]


def compute_recall(hits: Hits, kth_scores: np.ndarray) -> float:
    """Return the fraction of hits that reach `kth_scores`, so that any of several tied rows counts."""
    rows, scores = hits
    return float(np.mean((rows >= 0) & (scores >= kth_scores - 1e-6)))


def _train_index(vectors: np.ndarray, rng: np.random.Generator) -> faiss.Index:
    row_count, dim = vectors.shape
    cell_count, subquantizer_count = 2 * math.isqrt(row_count), dim if dim % 2 else dim // 2
    index = faiss.index_factory(
        dim, f"IVF{cell_count},PQ{subquantizer_count}x4fs", faiss.METRIC_INNER_PRODUCT
    )
    for clustering in index.cp, index.pq.cp:  # type: ignore[attr-defined]
        clustering.niter, clustering.seed = _KMEANS_ITERATIONS, int(rng.integers(2**31))
        clustering.min_points_per_centroid = 1  # Below this, FAISS prints warnings.
    with limit_faiss_threads():
        index.train(_sample_vectors(vectors, _TRAINING_ROWS_PER_CELL * cell_count, rng))
    return index


def _sample_vectors(vectors: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    rows = np.sort(rng.choice(len(vectors), min(count, len(vectors)), replace=False))
    return np.asarray(vectors[rows], np.float32)
