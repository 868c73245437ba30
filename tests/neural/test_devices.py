import threading

import numpy as np
import pytest
import torch

from re3sum.corpus.example import generate_example_records
from re3sum.errors import InputError
from re3sum.neural.devices import run_inference
from re3sum.neural.prefetching import prefetch_batches
from re3sum.neural.vocabulary import Vocabulary
from re3sum.rerank.feature_reranker import FeatureReranker
from re3sum.rerank.network import RerankNetwork
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.objective import create_rewriter_task

CPU = torch.device("cpu")


@pytest.fixture
def four_threads():
    original_count = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(original_count)


def test_threads_run_whole_batches_and_restore_the_thread_count(four_threads):
    barrier = threading.Barrier(2, timeout=30)

    def run_batch(rows, _):
        barrier.wait()
        return rows.tolist(), torch.get_num_threads(), torch.is_inference_mode_enabled()

    assert run_inference(run_batch, [np.arange(2), np.arange(3)], CPU) == [
        ([0, 1], 2, True),
        ([0, 1, 2], 2, True),
    ]
    assert torch.get_num_threads() == 4


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_out_of_memory_halves_the_batch(device):
    def run_with_limit(max_row_count):
        def run_batch(rows, prepared):
            if len(rows) > max_row_count:
                raise torch.OutOfMemoryError
            return prepared

        return run_inference(run_batch, [np.arange(5)], torch.device(device), np.ndarray.tolist)

    assert run_with_limit(2) == [[0, 1], [2], [3, 4]]
    with pytest.raises(InputError, match=r"data\.max_words"):
        run_with_limit(0)


@pytest.mark.parametrize("prepare_releases_gil", [False, True])
def test_gpu_batches_get_their_own_prefetched_inputs(prepare_releases_gil):
    batches = np.arange(10).reshape(5, 2)
    results = run_inference(
        lambda _, inputs: inputs, batches, torch.device("cuda"), np.ndarray.tolist, prepare_releases_gil
    )
    assert results == batches.tolist()


@pytest.mark.parametrize("stage", ["rerank", "rewrite"])
def test_a_training_step_does_not_synchronise_with_the_host(stage, monkeypatch):
    """Tensors on the meta device have no values, so whatever would wait for a GPU fails there."""
    archive = generate_example_records()["train"][:20]
    batch = RetrievalBatch.for_training(
        archive, archive, Candidates.from_rows((np.arange(20)[:, None] + [1, 2]) % 20)
    )
    if stage == "rerank":
        vocabulary = Vocabulary(batch.corpus.stems)
        model = RerankNetwork(len(vocabulary))
        task = FeatureReranker(vocabulary, model).create_task(batch)
    else:
        model = Seq2SeqModel.create_untrained(batch.corpus, RewriteOptions(embedding=8, hidden=8))
        task = create_rewriter_task(model, batch)
    model.to("meta").train()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # So that a process prepares the later batches.
    batches, rng = np.arange(16).reshape(4, 4), np.random.default_rng(0)
    *_, prepared = prefetch_batches(lambda rows: task.prepare(rows, rng), batches, torch.device("meta"))
    task.compute_loss(prepared).backward()
    assert all(weight.grad.is_meta for weight in model.parameters())
