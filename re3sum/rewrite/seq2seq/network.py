"""The interface of a rewriter's network to training and beam search. See `collator` for output ids."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from re3sum.neural.vocabulary import END, PAD
from re3sum.rewrite.seq2seq.collator import Batch


class DecoderState(NamedTuple):
    encoded: tuple[Tensor, ...]  # Each (texts, ...): the encoder's output.
    recurrent: tuple[Tensor, ...]  # Each (texts, beams, ...)

    def reorder_beams(self, parents: Tensor) -> "DecoderState":
        """`parents` is (texts, beams): the previous beam that each new beam extends."""
        rows = torch.arange(len(parents), device=parents.device)[:, None]
        return DecoderState(self.encoded, tuple(tensor[rows, parents] for tensor in self.recurrent))

    def select_rows(self, rows: Tensor) -> "DecoderState":
        return DecoderState(
            tuple(tensor[rows] for tensor in self.encoded), tuple(tensor[rows] for tensor in self.recurrent)
        )


class TargetScores(NamedTuple):
    """The result of teacher forcing on `batch.targets`."""

    log_probs: Tensor  # (texts, steps) of each target; undefined on padding
    attention: Tensor  # (texts, steps, tokens)


class Network(nn.Module, ABC):
    embedding: nn.Embedding

    @abstractmethod
    def score_targets(self, batch: Batch) -> TargetScores: ...

    @abstractmethod
    def start_decoding(self, batch: Batch) -> DecoderState:
        """With one beam for each text."""

    @abstractmethod
    def decode_step(self, state: DecoderState, prefixes: Tensor) -> tuple[Tensor, DecoderState]:
        """Log probabilities (texts, beams, output ids), after (texts, beams, steps) `prefixes` from END."""

    def predict_selection(self, batch: Batch, initial_state: DecoderState) -> Tensor:
        """(texts, tokens) the probability that the summary contains each input token; 0 if not modelled."""
        return torch.zeros_like(batch.outputs, dtype=torch.float32)

    def compute_loss(self, batch: Batch) -> Tensor:
        """The mean negative log probability of a target token."""
        return average_over_targets(-self.score_targets(batch).log_probs, batch)


def average_over_targets(values: Tensor, batch: Batch) -> Tensor:
    is_target = batch.targets != PAD
    return values.masked_fill(~is_target, 0).sum() / is_target.sum()


def shift_targets(targets: Tensor) -> Tensor:
    """(texts, steps): the token before each target."""
    return nn.functional.pad(targets[:, :-1], (1, 0), value=END)


def to_vocabulary_ids(outputs: Tensor, word_ids: Tensor, output_size: int) -> Tensor:
    """(texts, n) output ids as vocabulary ids, given the input's (texts, tokens) `word_ids`."""
    return torch.where(
        outputs < output_size, outputs, word_ids.gather(1, (outputs - output_size).clamp(min=0))
    )
