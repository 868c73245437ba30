"""A lock around a model that also works in a process forked from the one that loaded it."""

import os
import threading

import torch

_IMPORT_PID = os.getpid()


class ForkSafeLock:
    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}  # By process: a fork may copy a lock that is held.

    def __enter__(self) -> None:
        if os.getpid() != _IMPORT_PID:
            torch.set_num_threads(1)  # OpenMP would deadlock on threads that a fork does not copy.
        self._locks.setdefault(os.getpid(), threading.Lock()).acquire()

    def __exit__(self, *error: object) -> None:
        self._locks[os.getpid()].release()
