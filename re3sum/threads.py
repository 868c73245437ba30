"""Threads for kernels that release the GIL.

numba's own parallel mode starts a second OpenMP runtime beside torch's and does not survive a fork.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from re3sum.errors import InputError

_PREFETCH_PER_WORKER = 4  # Enough that one slow item leaves no worker idle.


def get_thread_count() -> int:
    """Return OMP_NUM_THREADS, or else this process's share of the available cores."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    process_count = int(os.environ.get("LOCAL_WORLD_SIZE", "1")) if "TORCHELASTIC_RUN_ID" in os.environ else 1
    setting = os.environ.get("OMP_NUM_THREADS", "")
    outer_level = setting.partition(",")[0].strip()  # OpenMP takes one value per nesting level.
    # torchrun sets 1 as a placeholder when it starts several processes.
    if not outer_level or (outer_level == "1" and process_count > 1):
        return max(core_count // process_count, 1)
    if not outer_level.isdecimal() or int(outer_level) < 1:
        raise InputError(f"OMP_NUM_THREADS is {setting!r}. Set it to a positive integer, or unset it.")
    return int(outer_level)


def map_slices[Result](function: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """Apply `function` in parallel to consecutive slices of range(count), each at most `size` long."""
    slices = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if len(slices) <= 1:
        return [function(item_slice) for item_slice in slices]
    return list(map_with_prefetch(function, slices, get_thread_count()))


def map_with_prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[Result]:
    """Like `map`, but a thread pool prefetches the next results."""
    return submit_with_prefetch(ThreadPoolExecutor(thread_count), function, items, thread_count)


def submit_with_prefetch[Item, Result](
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], worker_count: int
) -> Generator[Result]:
    """Like `map_with_prefetch` on the caller's `pool`, which is shut down afterwards."""
    pending = deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _PREFETCH_PER_WORKER * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the whole queue.
