"""Graph replay and data parallelism must not change what a model learns. Both use a GPU if there is one."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from re3sum import distributed
from re3sum.corpus.example import generate_example_records
from re3sum.neural import gradients
from re3sum.neural.cuda_graphs import GraphCache
from re3sum.neural.devices import get_device, to_device
from re3sum.neural.options import TrainOptions
from re3sum.neural.training import TrainingTask, train_model
from re3sum.neural.vocabulary import Vocabulary
from re3sum.rerank.feature_reranker import FeatureReranker
from re3sum.rerank.network import RerankNetwork
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.objective import create_rewriter_task


@pytest.fixture
def captured_inputs(monkeypatch):
    """Records each capture. Without a GPU, a replay calls the function on the captured input buffers."""
    captures, capture_graph = [], GraphCache._capture_graph

    def record_capture(cache, tensors):
        captures.append(tensors)
        return (
            capture_graph(cache, tensors) if torch.cuda.is_available() else partial(cache._function, tensors)
        )

    monkeypatch.setattr(GraphCache, "_capture_graph", record_capture)
    monkeypatch.setattr(gradients, "GRAPH_DEVICE_TYPES", ("cpu", "cuda"))
    monkeypatch.setattr("re3sum.rerank.feature_reranker.GRAPH_DEVICE_TYPES", ("cpu", "cuda"))
    return captures


def build_model_and_task(stage):
    archive = generate_example_records()["train"][:24]
    retrieved = RetrievalBatch.for_training(
        archive, archive, Candidates.from_rows((np.arange(24)[:, None] + [1, 2]) % 24)
    )
    torch.manual_seed(0)
    if stage == "rerank":
        vocabulary = Vocabulary(retrieved.corpus.stems)
        network = RerankNetwork(len(vocabulary))
        return network, FeatureReranker(vocabulary, network).create_task(retrieved)
    model = Seq2SeqModel.create_untrained(retrieved.corpus, RewriteOptions(embedding=8, hidden=16))
    return model, create_rewriter_task(model, retrieved)


@pytest.mark.parametrize("stage", ["rerank", "rewrite"])
def test_graph_replay_matches_eager_training(stage, captured_inputs, tmp_path, caplog):
    options, losses = TrainOptions(epochs=4, batch=12, optimiser="sgd", rate=0.5), {}
    for uses_graphs in (False, True):
        model, task = build_model_and_task(stage)
        assert task.has_static_shapes
        task = replace(task, has_static_shapes=uses_graphs)
        history = train_model(model, task, None, options, tmp_path / str(uses_graphs), stage)
        losses[uses_graphs] = [epoch["train"] for epoch in history]
    assert 0 < len(captured_inputs) <= 3  # Of 8 steps.
    assert "without CUDA graphs" not in caplog.text
    assert losses[True] == pytest.approx(losses[False], rel=2e-3)
    assert losses[True][-1] < 0.97 * losses[True][0]


def train_regression(checkpoint_path, max_row_count=4, has_static_shapes=False):
    """The last batch has 1 of the 9 rows, so the second of two processes gets none of it."""
    torch.manual_seed(0)
    model, inputs, targets = nn.Linear(3, 1), torch.randn(9, 3).numpy(), torch.randn(9, 1).numpy()

    @torch.autocast("cpu", enabled=False)
    @torch.autocast("cuda", enabled=False)
    def compute_loss(batch):
        batch_inputs, batch_targets = to_device(batch, get_device(model))
        if len(batch_inputs) > max_row_count:
            raise torch.OutOfMemoryError
        return nn.functional.mse_loss(model(batch_inputs), batch_targets)

    task = TrainingTask(
        np.ones(9), compute_loss, lambda rows, _: (inputs[rows], targets[rows]), has_static_shapes
    )
    options = TrainOptions(epochs=3, batch=4, optimiser="sgd", rate=0.1, clip=100)
    history = train_model(model, task, None, options, checkpoint_path, "model")
    return [*model.weight.flatten().tolist(), *(epoch["train"] for epoch in history)]


def test_out_of_memory_with_graphs_falls_back_to_eager_micro_batches(captured_inputs, tmp_path):
    expected = train_regression(tmp_path / "eager")
    assert train_regression(tmp_path / "graphs", 1, True) == pytest.approx(expected, abs=1e-5)
    assert not captured_inputs


def test_a_failed_capture_falls_back_to_eager_steps(captured_inputs, tmp_path, monkeypatch, caplog):
    def fail_capture(cache, tensors):
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(GraphCache, "_capture_graph", fail_capture)
    expected = train_regression(tmp_path / "eager")
    assert train_regression(tmp_path / "graphs", has_static_shapes=True) == pytest.approx(expected, abs=1e-5)
    assert caplog.text.count("without CUDA graphs") == 1


def train_as_rank(rank, directory):
    torch.distributed.init_process_group("gloo", (directory / "store").as_uri(), rank=rank, world_size=2)
    distributed._rank, distributed._size = rank, 2
    result = train_regression(directory / "shared", max_row_count=1 if rank else 4, has_static_shapes=True)
    torch.distributed.destroy_process_group()
    return result


def test_two_processes_match_one_despite_an_empty_shard_and_out_of_memory(tmp_path, monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        first, second = pool.map(train_as_rank, range(2), [tmp_path] * 2, timeout=240)
    assert first == second == pytest.approx(train_regression(tmp_path / "single"), abs=1e-5)
