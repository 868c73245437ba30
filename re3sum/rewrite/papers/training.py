"""Training the papers' networks, alone or jointly with Re3Sum's reranker."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from re3sum.neural.devices import get_device, to_device
from re3sum.neural.options import TrainOptions
from re3sum.neural.training import TrainingTask, train_model
from re3sum.neural.vocabulary import Vocabulary, WordVectors, initialize_embedding
from re3sum.rerank.bilinear import BilinearReranker, BilinearScorer
from re3sum.rerank.bilinear_network import Bilinear, Encoder, initialize_network
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.constraints.fitting import sample_statistics_rows
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.model import PaperModel
from re3sum.rewrite.papers.nema import Nema
from re3sum.rewrite.papers.re3sum import Re3Sum, get_sizes
from re3sum.rewrite.papers.skip_thought import load_pretrained_weights
from re3sum.rewrite.seq2seq.collator import Collator
from re3sum.rewrite.seq2seq.objective import create_truecaser_task

_TRUECASER_EPOCHS = 2
_RERANK_LOSS_WEIGHTS = {"pointwise": 1.0, "listwise": 3.0}  # In the joint loss, against J_G per summary.


def initialize_weights(model: PaperModel, vectors: WordVectors | None, skip_thought: Path | None) -> None:
    if vectors:
        initialize_embedding(model.network.embedding, vectors(model.vocabulary.words))
    if skip_thought and isinstance(model.network, Nema) and model.network.reader:
        load_pretrained_weights(model.network.reader, model.vocabulary, model.options, skip_thought)


def create_joint_reranker(model: PaperModel, loss: str) -> BilinearReranker:
    """An untrained reranker that shares the rewriter's encoder."""
    assert isinstance(model.network, Re3Sum)
    network = Bilinear(model.network.encoder, model.options.hidden, model.options.initialization)
    return BilinearReranker(model.vocabulary, get_sizes(model.options), network, loss)


def create_separate_reranker(
    vocabulary: Vocabulary, options: RewriteOptions, loss: str, vectors: WordVectors | None
) -> BilinearReranker:
    """An untrained reranker with an encoder of its own."""
    encoder = Encoder(len(vocabulary), get_sizes(options), options.input_dropout)
    initialize_network(encoder, options.initialization)
    if vectors:
        initialize_embedding(encoder.embedding, vectors(vocabulary.words))
    network = Bilinear(encoder, options.hidden, options.initialization)
    return BilinearReranker(vocabulary, get_sizes(options), network, loss)


def train_paper_model(
    model: PaperModel,
    reranker: BilinearReranker | None,
    retrieved: RetrievalBatch,
    dev: RetrievalBatch | None,
    options: TrainOptions,
    scratch_directory: Path,
) -> None:
    """A `reranker` from `create_joint_reranker` is trained together with `model`."""
    networks = nn.ModuleList([model.network, *([reranker.network] if reranker else [])])
    task = create_training_task(model, reranker, retrieved)
    dev_task = _create_dev_task(model, reranker, dev) if dev else None
    name = "reranker and rewriter" if reranker else "rewriter"
    checkpoint_path = scratch_directory / "checkpoint"
    model.training_results["history"] = train_model(networks, task, dev_task, options, checkpoint_path, name)
    _train_truecaser(model, retrieved, options.seed, scratch_directory / "truecaser")


def create_training_task(
    model: PaperModel, reranker: BilinearReranker | None, retrieved: RetrievalBatch
) -> TrainingTask:
    """J_G on the template of `rewrite.training_template`, plus the reranker's loss if there is one."""
    network, collator = model.network, model.create_collator(retrieved)
    scorer = BilinearScorer(reranker, retrieved) if reranker else None
    rouge = retrieved.compute_true_rouge() if model.options.templates else np.empty(0)

    def compute_loss(rows: np.ndarray) -> Tensor:
        candidates = retrieved.candidates[rows]
        if model.options.templates:
            candidates = select_training_templates(candidates, rouge[rows], model.options.training_template)
        batch = to_device(collator(rows, candidates), get_device(network))
        encoded = network.encode(batch)
        loss = -network.force_targets(encoded, batch).log_probs.sum() / len(rows)
        if not (reranker and scorer):
            return loss
        rerank_loss = scorer.compute_loss(rows, Re3Sum.get_text_vectors(encoded), rouge[rows])
        return loss + _RERANK_LOSS_WEIGHTS[reranker.loss] * rerank_loss

    return TrainingTask(collator.lengths, compute_loss)


def select_training_templates(candidates: Candidates, rouge: np.ndarray, method: str) -> Candidates:
    """Move each text's training template to the front. `rouge` is (texts, k).

    `tournament` draws two with a probability proportional to 1 / retrieval rank, and keeps the better. That
    resembles a reranker's choice, so the rewriter does not learn to overrate its template.
    """
    ranks = candidates.retrieval_ranks
    if method == "max":
        priorities = np.where(rouge == rouge.max(axis=1, keepdims=True), -ranks, -np.inf)
    else:
        priorities = -torch.empty(ranks.shape).exponential_().numpy() * ranks
        second_priorities = np.sort(np.where(candidates.rows < 0, -np.inf, priorities))[:, -2:][:, :1]
        priorities = np.where(priorities >= second_priorities, rouge, -np.inf)
    selected = np.arange(len(ranks)), np.where(candidates.rows < 0, -np.inf, priorities).argmax(axis=1)
    return candidates.move_to_front(candidates.rows[selected], candidates.scores[selected])


def _create_dev_task(
    model: PaperModel, reranker: BilinearReranker | None, dev: RetrievalBatch
) -> TrainingTask:
    """J_G alone, on the template that the reranker's current weights score highest."""
    network, collator = model.network, model.create_collator(dev)
    scorer = BilinearScorer(reranker, dev) if reranker else None

    def compute_loss(rows: np.ndarray) -> Tensor:
        candidates = dev.candidates[rows].sort_by_scores(scorer.score_rows(rows)) if scorer else None
        batch = to_device(collator(rows, candidates), get_device(network))
        return -network.score_targets(batch).log_probs.sum() / len(rows)

    return TrainingTask(collator.lengths, compute_loss)


def _train_truecaser(model: PaperModel, retrieved: RetrievalBatch, seed: int, checkpoint_path: Path) -> None:
    """The papers have no truecaser. Training it separately leaves their losses and optimizers unchanged."""
    rows = sample_statistics_rows(retrieved.corpus)
    collator = Collator(retrieved, model.vocabulary, model.output_size, model.options.templates)
    create_example = create_truecaser_task(model, retrieved.corpus)
    task = TrainingTask(
        collator.lengths[rows],
        lambda example: model.truecaser.compute_loss(to_device(example, get_device(model.truecaser))),
        lambda indices, _: create_example(collator(rows[indices])),
    )
    options = TrainOptions(epochs=_TRUECASER_EPOCHS, rate=0.02, average=False, seed=seed)
    train_model(model.truecaser, task, None, options, checkpoint_path, "truecaser")
