"""Batching an iterator, with a timeout so that a slow pipe does not wait for a full batch."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

TIMEOUT_SECONDS = 0.05
_END = object()


def batch_with_timeout[Item](items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    """Like `itertools.batched`, but a batch ends early when `items` blocks for TIMEOUT_SECONDS."""
    pending: queue.Queue[Any] = queue.Queue(size)
    cancelled = threading.Event()

    def enqueue_items() -> None:
        try:
            for item in items:
                pending.put(item)
                if cancelled.is_set():
                    return
            pending.put(_END)
        except Exception as error:
            pending.put(error)

    threading.Thread(target=enqueue_items, daemon=True).start()
    batch: list[Item] = []
    try:
        while True:
            # The whole batch shares one deadline, or a slow producer would delay its first item.
            with suppress(queue.Empty):
                item = pending.get()
                deadline = time.monotonic() + TIMEOUT_SECONDS
                while item is not _END and not isinstance(item, Exception):
                    batch.append(item)
                    if len(batch) == size:
                        break
                    item = pending.get(timeout=max(0, deadline - time.monotonic()))
            if batch:
                yield batch
                batch = []
            if isinstance(item, Exception):
                raise item
            if item is _END:
                return
    finally:
        cancelled.set()
        with suppress(queue.Empty):
            pending.get_nowait()  # Unblocks a producer that is waiting on the full queue.
