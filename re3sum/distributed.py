"""The process group that torchrun starts for one run. Outside `join_process_group`, the world size is 1."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

_COLLECTIVE_TIMEOUT = timedelta(days=7)  # The other ranks wait while rank 0 indexes a large archive.
_rank, _size = 0, 1


def get_world_size() -> int:
    return _size


def get_rank() -> int:
    return _rank


def is_main_process() -> bool:
    """Only rank 0 plans steps and writes files other than shards."""
    return _rank == 0


@contextmanager
def join_process_group() -> Iterator[None]:
    """Initialise the process group, if torchrun started more than one process."""
    global _rank, _size
    if "TORCHELASTIC_RUN_ID" not in os.environ or int(os.environ["WORLD_SIZE"]) == 1:
        yield
        return
    import torch
    from torch import distributed

    if has_gpu := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_gpu else "gloo", timeout=_COLLECTIVE_TIMEOUT)
    _rank, _size = distributed.get_rank(), distributed.get_world_size()
    try:
        yield
        distributed.destroy_process_group()
    finally:
        _rank, _size = 0, 1


@contextmanager
def run_locally() -> Iterator[None]:
    """Set the world size to 1, for work that only rank 0 runs."""
    global _size
    world_size, _size = _size, 1
    try:
        yield
    finally:
        _size = world_size


def get_local_shard[Item](items: Sequence[Item]) -> Sequence[Item]:
    return items[_rank::_size]


def gather_objects[Item](value: Item) -> list[Item]:
    """Each process's value, by rank. Also a barrier."""
    if _size == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * _size
    distributed.all_gather_object(values, value)
    return values
