"""Sampling, batching by length, and padding to static shapes."""

import numpy as np

_BATCHES_PER_POOL = 50  # A pool is sorted by length. A larger one would pad less but shuffle less.


def sample_evenly(row_count: int, max_count: int) -> np.ndarray:
    """Up to `max_count` evenly spaced indices in range(row_count); all of them if `max_count` is 0."""
    sample_size = min(max_count or row_count, row_count)
    return np.arange(sample_size) * row_count // sample_size


def make_training_batches(
    lengths: np.ndarray, batch_size: int, max_tokens: int, seed: list[int]
) -> list[np.ndarray]:
    """One shuffled epoch of `make_sorted_batches`."""
    rng, pool_size = np.random.default_rng(seed), batch_size * _BATCHES_PER_POOL
    order = rng.permutation(len(lengths))
    pools = [order[start : start + pool_size] for start in range(0, len(order), pool_size)]
    batches = [
        pool[rows] for pool in pools for rows in make_sorted_batches(lengths[pool], batch_size, max_tokens)
    ]
    return [batches[index] for index in rng.permutation(len(batches))]


def make_sorted_batches(lengths: np.ndarray, batch_size: int, max_tokens: int) -> list[np.ndarray]:
    """Longest first, with at most `batch_size` rows and, unless of one row, `max_tokens` padded tokens."""
    order = np.argsort(-lengths, kind="stable")
    batches, start = [], 0
    while start < len(order):
        row_count = min(batch_size, max(max_tokens // max(int(lengths[order[start]]), 1), 1))
        batches.append(order[start : start + row_count])
        start += row_count
    return batches


def round_up_to_bucket(size: int, buckets_per_doubling: int) -> int:
    """The next of 16, 32, 64 and so on, or with 2 buckets per doubling of 16, 32, 48, 64, 96, 128, 192..."""
    step = max((1 << max(size - 1, 1).bit_length()) // (2 * buckets_per_doubling), 16)
    return -(-max(size, 1) // step) * step


def pad_axis(array: np.ndarray, axis: int, size: int, fill: int = 0) -> np.ndarray:
    """`array` extended to `size` along `axis`."""
    padded = np.full((*array.shape[:axis], size, *array.shape[axis + 1 :]), fill, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
