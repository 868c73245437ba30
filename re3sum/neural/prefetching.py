"""Prefetching: batches are collated on the host while the device processes earlier ones.

Threads would contend for the GIL with the thread that launches kernels, so a GPU is fed by forked processes.
They return batches through temporary files: a pipe moves 64 KB per read, and /dev/shm may be tiny.
"""

import gc
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import Any

import torch

from re3sum.threads import get_thread_count, map_with_prefetch, submit_with_prefetch

_MAX_WORKER_COUNT = 6
_MIN_ITEM_COUNT = 4  # For fewer items, forking costs more than it saves.
_FILES_PER_WORKER = 8  # More than `submit_with_prefetch` keeps in flight.
_prepare: Callable[[Any], Any]  # Set in each worker.


def prefetch_batches[Item, Result](
    prepare: Callable[[Item], Result], items: Iterable[Item], device: torch.device
) -> Generator[Result]:
    """Like `map`. `prepare` must not use `device`, and its side effects may be lost."""
    remaining_items = iter(items)
    first_items = list(islice(remaining_items, _MAX_WORKER_COUNT + 1))
    worker_count = min(get_thread_count() - 1, len(first_items) - 1)
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if device.type == "cpu" or not can_fork or worker_count < 1 or len(first_items) < _MIN_ITEM_COUNT:
        yield from map_with_prefetch(prepare, chain(first_items, remaining_items), 1)
        return
    yield prepare(first_items[0])  # The workers inherit the numba kernels that this call loads.
    yield from _map_in_workers(prepare, chain(first_items[1:], remaining_items), worker_count)


def _map_in_workers(prepare: Callable[[Any], Any], items: Iterable[Any], worker_count: int) -> Generator[Any]:
    with ExitStack() as stack:
        file_count = _FILES_PER_WORKER * worker_count
        free_descriptors = [stack.enter_context(tempfile.TemporaryFile()).fileno() for _ in range(file_count)]
        pool = ProcessPoolExecutor(
            worker_count, multiprocessing.get_context("fork"), _initialize_worker, (prepare,)
        )
        tasks = ((item, free_descriptors.pop()) for item in items)
        for descriptor in stack.enter_context(
            closing(submit_with_prefetch(pool, _write_result, tasks, worker_count))
        ):
            with mmap.mmap(descriptor, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE) as buffer:
                result = pickle.loads(buffer)
            free_descriptors.append(descriptor)
            yield result


def _initialize_worker(prepare: Callable[[Any], Any]) -> None:
    global _prepare
    _prepare = prepare  # Inherited through the fork, because a closure cannot be pickled.
    gc.freeze()  # Collecting the parent's garbage could call CUDA, which fails after a fork.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """An orphaned worker would hold the work directory's lock and the GPU's memory."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write_result(task: tuple[Any, int]) -> int:
    item, descriptor = task
    with open(descriptor, "wb", closefd=False) as file:
        file.seek(0)  # `pickle.loads` ignores the rest of a longer, earlier result.
        pickle.dump(_prepare(item), file, protocol=5)
    return descriptor
