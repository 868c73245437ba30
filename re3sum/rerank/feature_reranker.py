"""Training, saving and applying the default reranker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.cuda_graphs import GRAPH_DEVICE_TYPES
from re3sum.neural.devices import get_device, run_inference, select_device, to_device
from re3sum.neural.options import TrainOptions
from re3sum.neural.training import TrainingTask, choose_epoch_count, train_model
from re3sum.neural.vocabulary import Vocabulary, WordVectors, initialize_embedding, select_most_frequent
from re3sum.neural.weights import load_metadata, load_weights, save_model
from re3sum.rerank.features import RerankBatch, RerankCollator
from re3sum.rerank.network import RerankNetwork
from re3sum.retrieval.batch import RetrievalBatch

MAX_TRAINING_ROWS = 100_000  # The network is small, and has converged by then.
_BATCH_SIZES = {"cpu": 48, "cuda": 1_024}  # In scoring, by device type.
_TOKENS_PER_ROW = 60  # The token budget of a batch, per row of its size.
_MIN_WORD_COUNT = 5
_MAX_VOCABULARY_SIZE = 20_000


@dataclass(frozen=True)
class FeatureReranker:
    vocabulary: Vocabulary
    network: RerankNetwork

    @classmethod
    def load(cls, directory: Path) -> Self:
        vocabulary = Vocabulary(load_metadata(directory)["words"])
        network = RerankNetwork(len(vocabulary))
        load_weights(directory, network)
        return cls(vocabulary, network)

    def score_candidates(self, retrieved: RetrievalBatch) -> np.ndarray:
        collator, device = RerankCollator(retrieved, self.vocabulary), get_device(self.network)
        scores = np.zeros(retrieved.candidates.rows.shape, np.float32)

        def score_batch(rows: np.ndarray, batch: RerankBatch) -> None:
            logits, _ = self.network(to_device(batch, device))
            scores[rows] = logits.sigmoid().cpu().numpy()

        batch_size = _BATCH_SIZES[device.type]
        batches = make_sorted_batches(collator.lengths, batch_size, batch_size * _TOKENS_PER_ROW)
        run_inference(score_batch, batches, device, collator, prepare_releases_gil=True)
        return scores

    def create_task(self, retrieved: RetrievalBatch) -> TrainingTask:
        collator, rouge = RerankCollator(retrieved, self.vocabulary), retrieved.compute_true_rouge()
        has_static_shapes = select_device().type in GRAPH_DEVICE_TYPES  # Elsewhere, padding only costs time.

        def prepare_batch(rows: np.ndarray, _: np.random.Generator | None) -> tuple[RerankBatch, np.ndarray]:
            batch = collator(rows)
            return batch.pad_to_buckets() if has_static_shapes else batch, rouge[rows]

        # On a CPU no two batches have the same shape, and bfloat16 would compile kernels for each.
        @torch.autocast("cpu", enabled=False)
        def compute_loss(inputs: tuple[RerankBatch, np.ndarray]) -> torch.Tensor:
            return self.network.compute_loss(*to_device(inputs, get_device(self.network)))

        return TrainingTask(collator.lengths, compute_loss, prepare_batch, has_static_shapes)


def train_reranker(
    retrieved: RetrievalBatch,
    dev: RetrievalBatch | None,
    epochs: int,
    seed: int,
    vectors: WordVectors | None,
    output_directory: Path,
    checkpoint_path: Path,
) -> None:
    """Few epochs by default: overfitting would give training rows better templates than new texts get."""
    corpus = retrieved.corpus
    stems = corpus.stem_ids[np.concatenate([corpus.texts.values, corpus.references.values])]
    stem_counts = np.bincount(stems, minlength=len(corpus.stems))
    frequent_stems = select_most_frequent(stem_counts, _MIN_WORD_COUNT, _MAX_VOCABULARY_SIZE)
    vocabulary = Vocabulary([corpus.stems[stem] for stem in frequent_stems])
    torch.manual_seed(seed)
    reranker = FeatureReranker(vocabulary, RerankNetwork(len(vocabulary)))
    if vectors:
        word_by_stem = {word.stem: word.key for word in reversed(corpus.words)}
        initialize_embedding(
            reranker.network.embedding, vectors([word_by_stem[stem] for stem in vocabulary.words])
        )
    task, dev_task = reranker.create_task(retrieved), reranker.create_task(dev) if dev else None
    options = TrainOptions(
        epochs=epochs or choose_epoch_count(task.lengths) * 3 // 7, rate=8e-3, average=False, seed=seed
    )
    history = train_model(reranker.network, task, dev_task, options, checkpoint_path, "reranker")
    metadata = {"kind": "default", "words": vocabulary.words, "history": history}
    save_model(output_directory, reranker.network, metadata)
