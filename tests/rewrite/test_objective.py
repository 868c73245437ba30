"""Training-time augmentation and padding."""

import numpy as np
import pytest
import torch

from re3sum.corpus.example import generate_example_records
from re3sum.neural.devices import to_device
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.augmentation import augment_candidates
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.objective import create_rewriter_task, create_truecaser_task

TEXT_COUNT, K, ORACLE_RANK = 2_000, 30, 7
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def model_and_batch():
    archive = generate_example_records()["train"][:40]
    candidates = Candidates.from_rows((np.arange(40)[:, None] + np.arange(1, 11)) % 40)
    retrieved = RetrievalBatch.for_training(archive, archive, candidates)
    torch.manual_seed(0)
    return Seq2SeqModel.create_untrained(
        retrieved.corpus, RewriteOptions(embedding=8, hidden=12)
    ).eval(), retrieved


def augment_ranked_lists(use_dropout):
    rows = np.tile(np.arange(K), (TEXT_COUNT, 1))
    candidates = Candidates.from_rows(rows, (1 / (rows + 1)).astype(np.float32))
    return augment_candidates(
        candidates, np.full(TEXT_COUNT, ORACLE_RANK), np.random.default_rng(0), use_dropout
    )


def test_candidate_dropout_gives_all_lengths_and_keeps_order_and_scores():
    candidates, is_chosen = augment_ranked_lists(use_dropout=True)
    rows = candidates.rows[~is_chosen]
    is_valid = rows >= 0
    assert set(is_valid.sum(axis=1)) == set(range(K + 1))
    assert (np.diff(rows)[is_valid[:, 1:]] > 0).all() and (is_valid[:, :-1] >= is_valid[:, 1:]).all()
    assert candidates.scores[~is_chosen][is_valid] == pytest.approx(1 / (rows[is_valid] + 1))


@pytest.mark.parametrize("use_dropout", [False, True])
def test_a_chosen_template_is_the_best_and_is_listed_once(use_dropout):
    candidates, is_chosen = augment_ranked_lists(use_dropout)
    rows = candidates.rows[is_chosen]
    assert is_chosen.any() and (rows[:, 0] == ORACLE_RANK).all() and not (rows[:, 1:] == ORACLE_RANK).any()


def test_templates_vary_in_training_but_not_on_dev(model_and_batch):
    task, text = create_rewriter_task(*model_and_batch), np.array([0])

    def read_input(rng):
        batch, _ = task.prepare(text, rng)
        return tuple(batch.types[0, : batch.lengths[0]])

    assert len({read_input(np.random.default_rng(seed)) for seed in range(30)}) > 5
    assert read_input(None) == read_input(None)


@torch.no_grad()
def test_bucket_padding_does_not_change_the_loss(model_and_batch):
    model, retrieved = model_and_batch
    unpadded, prepare_truecaser_batch = (
        model.create_collator(retrieved)(np.arange(5)),
        create_truecaser_task(model, retrieved.corpus),
    )
    padded = unpadded.pad_to_buckets()
    assert padded.words.shape[1] % 8 == 0 and padded.words.size > unpadded.words.size

    def compute_losses(batch):
        truecaser_batch = to_device(prepare_truecaser_batch(batch), CPU)
        return model.network.compute_loss(to_device(batch, CPU)), model.truecaser.compute_loss(
            truecaser_batch
        )

    torch.testing.assert_close(compute_losses(padded), compute_losses(unpadded))
