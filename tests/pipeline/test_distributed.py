"""Two processes on loopback, with the environment that torchrun gives them."""

import json
import os
import socket
import subprocess
import sys

import pytest

from re3sum.storage.bundle import Bundle

# Small shards, so that both processes get some; KILLED_RANK is killed in the rewriter's second epoch.
WORKER_SCRIPT = """
import os, signal
from re3sum.neural import training
from re3sum.storage import tables
tables.SHARD_ROWS = 16
run_epoch = training._Trainer.run_epoch
def run_epoch_or_exit(self, steps):
    is_killed = os.environ["KILLED_RANK"] == os.environ["RANK"]
    if is_killed and (self.name, self.progress.epoch) == ("rewriter", 1):
        os.kill(os.getpid(), signal.SIGKILL)
    run_epoch(self, steps)
training._Trainer.run_epoch = run_epoch_or_exit
from re3sum.cli.main import main
main()
"""


def run_two_ranks(work_directory, killed_rank):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {
        "TORCHELASTIC_RUN_ID": "test",
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "KILLED_RANK": killed_rank,
    }
    environment |= {
        "MASTER_PORT": str(port),
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [sys.executable, "-c", WORKER_SCRIPT, "run", "--work", work_directory]
    workers = [
        subprocess.Popen(
            command,
            env=os.environ | environment | {"RANK": rank, "LOCAL_RANK": rank},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        logs = [worker.communicate(timeout=240)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    return [worker.returncode for worker in workers], logs[0]


def read_dev_loss(work_directory):
    metadata = json.loads((Bundle.open(work_directory).get_path("rewriter") / "model.json").read_text())
    return metadata["findings"]["history"][-1]["dev"]


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_match_one_process_and_resume_after_a_kill(dense_work, pipeline, result_of, tmp_path):
    pipeline("run", work=dense_work, settings={"train.epochs": 3, "train.batch": 6})
    expected = result_of(dense_work, "retrieve-train", "candidates"), read_dev_loss(dense_work)
    (dense_work / "cache").rename(tmp_path / "single")
    (dense_work / "cache").mkdir()
    (tmp_path / "single/encoder").rename(dense_work / "cache/encoder")

    exit_codes, _ = run_two_ranks(dense_work, killed_rank="1")
    assert exit_codes[0] != 0 and exit_codes[1] == -9
    exit_codes, log = run_two_ranks(dense_work, killed_rank="")
    assert exit_codes == [0, 0], log
    assert "resuming after 1 epochs" in log and "retrieve-train: cached" in log
    assert result_of(dense_work, "retrieve-train", "candidates") == expected[0]
    assert read_dev_loss(dense_work) == pytest.approx(expected[1], rel=0.1)
    ids = [row["id"] for row in result_of(dense_work, "prepare", "test.parquet")]
    assert [
        row["id"] for row in result_of(dense_work, "rewrite-test", "summaries.parquet") if row["summary"]
    ] == ids
