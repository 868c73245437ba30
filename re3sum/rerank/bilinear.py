"""Re3Sum's reranker (Cao et al. 2018): s(r, x) = sigmoid(h_r W h_x + b) over one BiLSTM encoder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import get_device, run_inference, to_device
from re3sum.neural.options import TrainOptions
from re3sum.neural.training import TrainingTask, train_model
from re3sum.neural.vocabulary import Vocabulary
from re3sum.neural.weights import load_metadata, load_weights, save_model
from re3sum.rerank.bilinear_network import Bilinear, Encoder, Sizes
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.text.ragged import Ragged

KIND = "bilinear"
_SAMPLE_SIZE = 6  # Candidates per text and training step. Encoding all 30 would cost ten times the text.
_MAX_TEXT_LENGTH, _MAX_TEMPLATE_LENGTH = 20_000, 100
_TARGET_TEMPERATURE = 0.1  # Of the softmax that turns true ROUGE into the listwise target.
_LOGIT_SCALE = 2.0  # Logits calibrated to ROUGE are too flat for the softmax of a ranking loss.
_CONTRASTIVE_WEIGHT = 0.5


@dataclass(frozen=True)
class BilinearReranker:
    vocabulary: Vocabulary
    sizes: Sizes
    network: Bilinear
    loss: str = "pointwise"  # The setting `rerank.loss`. It only affects training, and is not stored.

    @classmethod
    def load(cls, directory: Path) -> Self:
        metadata = load_metadata(directory)
        vocabulary, sizes = Vocabulary(metadata["words"]), Sizes(*metadata["sizes"])
        reranker = cls(vocabulary, sizes, Bilinear(Encoder(len(vocabulary), sizes), sizes.hidden))
        load_weights(directory, reranker.network)
        return reranker

    def save(self, directory: Path, history: list[dict[str, Any]]) -> None:
        metadata = {"kind": KIND, "words": self.vocabulary.words, "sizes": self.sizes, "history": history}
        save_model(directory, self.network, metadata)

    def score_candidates(self, batch: RetrievalBatch) -> np.ndarray:
        scorer, scores = BilinearScorer(self, batch), np.zeros(batch.candidates.rows.shape, np.float32)
        row_batches = make_sorted_batches(batch.corpus.texts.lengths, 2_048, 200_000)
        for rows, row_scores in run_inference(
            lambda rows, _: (rows, scorer.score_rows(rows)), row_batches, get_device(self.network)
        ):
            scores[rows] = row_scores
        return scores

    def create_task(self, batch: RetrievalBatch) -> TrainingTask:
        scorer, rouge = BilinearScorer(self, batch), batch.compute_true_rouge()
        return TrainingTask(
            batch.corpus.texts.lengths,
            lambda rows: scorer.compute_loss(rows, scorer.encode_texts(rows), rouge[rows]),
        )

    def fit_network(
        self, batch: RetrievalBatch, dev: RetrievalBatch | None, options: TrainOptions, checkpoint_path: Path
    ) -> list[dict[str, float | None]]:
        """Train without a rewriter, as in the paper's PIPELINE, and return each epoch's losses."""
        task, dev_task = self.create_task(batch), self.create_task(dev) if dev else None
        return train_model(self.network, task, dev_task, options, checkpoint_path, "reranker")


class BilinearScorer:
    """Applies a reranker to one RetrievalBatch. `rows` are indices of that batch's texts."""

    def __init__(self, reranker: BilinearReranker, batch: RetrievalBatch) -> None:
        self._network, self._is_listwise = reranker.network, reranker.loss == "listwise"
        self._corpus, self._candidate_rows = batch.corpus, batch.candidates.rows
        self._word_ids = reranker.vocabulary.get_ids(batch.corpus.keys)[batch.corpus.key_ids]

    def encode_texts(self, rows: np.ndarray) -> Tensor:
        """(texts, hidden): h_x."""
        return self._encode_sequences(self._corpus.texts.take(rows, _MAX_TEXT_LENGTH))

    @torch.no_grad()
    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        """(texts, k) in 0..1."""
        logits = self._compute_logits(self.encode_texts(rows), self._candidate_rows[rows])
        return logits.sigmoid().cpu().numpy()

    def compute_loss(self, rows: np.ndarray, text_vectors: Tensor, rouge: np.ndarray) -> Tensor:
        """The loss of `rerank.loss`, given h_x and the candidates' true ROUGE (texts, k)."""
        candidate_rows, device = self._candidate_rows[rows], text_vectors.device
        if self._network.training:
            sample = _sample_candidates(candidate_rows, _SAMPLE_SIZE)
            candidate_rows, rouge = (np.take_along_axis(grid, sample, 1) for grid in (candidate_rows, rouge))
        mask, targets = to_device(candidate_rows >= 0, device), to_device(rouge, device).float()
        logits = self._compute_logits(text_vectors, candidate_rows)
        losses = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        loss = (losses * mask).sum() / mask.sum().clamp(min=1)  # The paper's J_R, which calibrates scores.
        if not self._is_listwise:
            return loss
        contrastive_loss = self._compute_contrastive_loss(rows, text_vectors)
        return loss + _compute_listwise_loss(logits, targets, mask) + _CONTRASTIVE_WEIGHT * contrastive_loss

    def _compute_contrastive_loss(self, rows: np.ndarray, text_vectors: Tensor) -> Tensor:
        """Each text must score its own reference above the references of the other `rows`."""
        references = self._encode_sequences(self._corpus.references.take(rows, _MAX_TEMPLATE_LENGTH))
        logits = _LOGIT_SCALE * self._network(text_vectors, references[None])
        return nn.functional.cross_entropy(logits, torch.arange(len(rows), device=logits.device))

    def _compute_logits(self, text_vectors: Tensor, candidate_rows: np.ndarray) -> Tensor:
        unique_rows, inverse = np.unique(candidate_rows, return_inverse=True)
        templates = self._encode_sequences(self._corpus.summaries.take(unique_rows, _MAX_TEMPLATE_LENGTH))
        indices = to_device(inverse.reshape(candidate_rows.shape), text_vectors.device)
        return self._network(text_vectors, nn.functional.embedding(indices, templates))

    def _encode_sequences(self, type_ids: Ragged) -> Tensor:
        return self._network.encode_sequences(type_ids.map_values(self._word_ids))


def _sample_candidates(candidate_rows: np.ndarray, sample_size: int) -> np.ndarray:
    """(texts, up to sample_size) random column indices of (texts, k) `candidate_rows`, padding last."""
    sort_keys = torch.rand(candidate_rows.shape).numpy() + (candidate_rows < 0)
    return np.argsort(sort_keys, axis=1)[:, :sample_size]


def _compute_listwise_loss(logits: Tensor, rouge: Tensor, mask: Tensor) -> Tensor:
    """ListNet's cross-entropy between two softmaxes over each text's candidates. All are (texts, k)."""
    targets = (rouge / _TARGET_TEMPERATURE).masked_fill(~mask, -1e4).softmax(dim=1)
    log_probs = (_LOGIT_SCALE * logits).masked_fill(~mask, -1e4).log_softmax(dim=1)
    return -(targets * log_probs * mask).sum(dim=1).mean()
