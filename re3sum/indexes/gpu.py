"""Exact search on a GPU: with faiss-gpu where that is installed, and otherwise with torch."""

import multiprocessing
import os
import sys
import threading
from importlib.metadata import distributions

import numpy as np

from re3sum.indexes.neighbours import SearchFunction, create_cpu_scan, iterate_chunks
from re3sum.progress import log

_MAX_K = 2048  # FAISS's limit on a GPU.
_ROWS_PER_SHARD = 1 << 19
_MAIN_PROCESS_ID = os.getpid()


def can_use_gpu() -> bool:
    """Never in a worker process: CUDA does not survive a fork, and each worker would need its own copy."""
    return os.getpid() == _MAIN_PROCESS_ID and multiprocessing.parent_process() is None


def create_gpu_scan(vectors: np.ndarray, is_large: bool) -> SearchFunction | None:
    """None without a GPU that can hold `vectors`.

    Unless `is_large`, torch is used only once CUDA is initialised, which costs more than a CPU scan.
    """
    try:
        if faiss_gpu_count := _count_faiss_gpus():
            search = _create_faiss_search(vectors, int(os.environ.get("LOCAL_RANK", "0")) % faiss_gpu_count)
        elif (is_large or _is_cuda_initialized()) and (device := _select_torch_gpu()):
            search = _create_torch_search(vectors, device)
        else:
            return None
    except RuntimeError as error:
        log.warning(
            "Dense search runs on the CPU, because the index could not be copied to the GPU. (%s)", error
        )
        return None
    lock = threading.Lock()  # A GPU index serves one thread at a time.

    def propose_rows(queries: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        if n > _MAX_K:
            return create_cpu_scan(vectors)(queries, n)
        with lock:
            return search(queries, n)

    return propose_rows


def _count_faiss_gpus() -> int:
    if not any(distributions(name="faiss-gpu")):
        return 0
    import faiss

    return faiss.get_num_gpus()


def _create_faiss_search(vectors: np.ndarray, gpu_index: int) -> SearchFunction:
    import faiss

    index = faiss.index_cpu_to_gpus_list(faiss.IndexFlatIP(vectors.shape[1]), gpus=[gpu_index])
    for _, chunk in iterate_chunks(vectors):
        index.add(chunk)
    return index.search


def _is_cuda_initialized() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


def _select_torch_gpu() -> str | None:
    import torch

    # The current device is thread-local, so a bare "cuda" would mean GPU 0 in the search threads.
    return f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else None


def _create_torch_search(vectors: np.ndarray, device: str) -> SearchFunction:
    import torch

    offsets = range(0, len(vectors), _ROWS_PER_SHARD)
    shards = [torch.tensor(vectors[offset : offset + _ROWS_PER_SHARD], device=device) for offset in offsets]

    def search_shards(queries: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        query_tensor = torch.tensor(queries, device=device)
        hits = [(query_tensor @ shard.float().T).topk(min(n, len(shard)), sorted=False) for shard in shards]
        rows = torch.hstack([hit.indices + offset for hit, offset in zip(hits, offsets, strict=True)])
        scores, order = torch.hstack([hit.values for hit in hits]).topk(n)
        return scores.cpu().numpy(), rows.gather(1, order).cpu().numpy()

    return search_shards
