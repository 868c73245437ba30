"""No GPU is needed: the device type alone selects threads or worker processes."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from filelock import FileLock

from re3sum.errors import InputError
from re3sum.neural.prefetching import prefetch_batches

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


@pytest.fixture(autouse=True)
def _use_three_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


@pytest.mark.parametrize(
    ("device", "item_count", "expects_workers"), [("cuda", 30, True), ("cuda", 2, False), ("cpu", 30, False)]
)
def test_workers_prepare_gpu_batches_in_order(device, item_count, expects_workers):
    items, process_ids = zip(
        *prefetch_batches(lambda item: (item, os.getpid()), range(item_count), torch.device(device)),
        strict=True,
    )
    assert list(items) == list(range(item_count))
    assert (set(process_ids) != {os.getpid()}) == expects_workers


def test_a_result_survives_the_reuse_of_its_file():
    def prepare(index):
        return np.full(index * 7_919 % 5_000, index)

    results = list(prefetch_batches(prepare, iter(range(60)), torch.device("cuda")))
    assert [result.tolist() for result in results] == [prepare(index).tolist() for index in range(60)]
    assert all(result.flags.writeable for result in results)  # As `torch.from_numpy` requires.


def test_a_worker_error_is_raised_in_the_parent():
    def prepare(item):
        if item == 5:
            raise InputError("Row 5 is bad.")

    with pytest.raises(InputError, match="Row 5 is bad"):
        list(prefetch_batches(prepare, range(9), torch.device("cuda")))


KILLED_PARENT_SCRIPT = """
import fcntl, os, sys, torch
from re3sum.neural.prefetching import prefetch_batches

with open(sys.argv[1], "w") as file:
    fcntl.flock(file, fcntl.LOCK_EX)
    for item in prefetch_batches(str, range(99), torch.device("cuda")):
        if item == "5":
            os.kill(os.getpid(), 9)
"""


def test_workers_of_a_killed_parent_release_its_lock(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_PARENT_SCRIPT, tmp_path / "lock"]).returncode == -9
    with FileLock(tmp_path / "lock", timeout=30) as lock:
        assert lock.is_locked
