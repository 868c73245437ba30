"""The base of the papers' networks: a decoder that runs step by step, and unknown-word replacement."""

from abc import abstractmethod
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from re3sum.neural.layers import take_rows
from re3sum.neural.vocabulary import PAD, UNKNOWN
from re3sum.rewrite.seq2seq.collator import Batch, Part
from re3sum.rewrite.seq2seq.network import DecoderState, Network, TargetScores, shift_targets

_EPSILON = 1e-12


class DecoderStep(NamedTuple):
    """Each tensor is (texts, beams, ...)."""

    recurrent: tuple[Tensor, ...]
    features: Tensor  # The input of the output layer.
    attention: Tensor  # Over the tokens of the batch's sequence.


class StepwiseNetwork(Network):
    """Training and search share `advance_decoder`; training has one beam per text.

    The search replaces UNKNOWN with an attended token. Without `copy_loss` that is the most attended source
    token, and training ignores it. With `copy_loss`, both use
    p(w) = p_vocabulary(w) + p_vocabulary(UNKNOWN) * (the attention on the positions of w).
    """

    def __init__(self, output_size: int, copy_loss: bool, copy_template: bool = True) -> None:
        super().__init__()
        self.output_size, self.copy_loss, self.copy_template = output_size, copy_loss, copy_template

    @abstractmethod
    def encode(self, batch: Batch) -> DecoderState: ...

    @abstractmethod
    def project_inputs(self, embeddings: Tensor) -> Tensor:
        """The terms that depend only on the previous token, which training computes for all steps at once."""

    @abstractmethod
    def advance_decoder(self, state: DecoderState, inputs: Tensor) -> DecoderStep:
        """`inputs` is (texts, beams, size), from `project_inputs`."""

    @abstractmethod
    def compute_logits(self, features: Tensor) -> Tensor:
        """(..., size) -> (..., output_size)."""

    def score_targets(self, batch: Batch) -> TargetScores:
        return self.force_targets(self.encode(batch), batch)

    def force_targets(self, state: DecoderState, batch: Batch) -> TargetScores:
        """Teacher forcing from the encoder's `state`. Log probabilities are 0 on padding."""
        target_ids, features, step_attentions = self._to_vocabulary_ids(batch.targets), [], []
        for inputs in self.project_inputs(self.embedding(shift_targets(target_ids))).split(1, dim=1):
            step = self.advance_decoder(state, inputs)
            state = DecoderState(state.encoded, step.recurrent)
            features.append(step.features)
            step_attentions.append(step.attention)
        mask, attention = target_ids != PAD, torch.cat(step_attentions, dim=1)
        logits = self.compute_logits(torch.cat(features, dim=1)[mask]).float()  # (targets, output_size)
        scored_ids = nn.functional.pad(target_ids[mask][:, None], (0, 1), value=UNKNOWN)
        log_probs, unknown_log_probs = logits.log_softmax(dim=1).gather(1, scored_ids).unbind(1)
        if self.copy_loss:
            copy_ids = self._get_copy_ids(batch)[:, None]
            copy_attention = self._restrict_attention(attention, copy_ids)
            copy_weights = (copy_attention * (copy_ids == batch.targets[..., None])).sum(dim=2)
            generated = log_probs.exp() * (batch.targets[mask] < self.output_size)
            log_probs = (generated + unknown_log_probs.exp() * copy_weights[mask] + _EPSILON).log()
        return TargetScores(log_probs.new_zeros(mask.shape).masked_scatter(mask, log_probs), attention)

    def start_decoding(self, batch: Batch) -> DecoderState:
        encoded, recurrent = self.encode(batch)
        return DecoderState((self._get_copy_ids(batch), *encoded), recurrent)

    def decode_step(self, state: DecoderState, prefixes: Tensor) -> tuple[Tensor, DecoderState]:
        copy_ids = state.encoded[0][:, None]  # (texts, 1, tokens) output ids; PAD where none may be copied
        inputs = self.project_inputs(self.embedding(self._to_vocabulary_ids(prefixes[..., -1])))
        recurrent, features, attention = self.advance_decoder(
            DecoderState(state.encoded[1:], state.recurrent), inputs
        )
        probabilities = self.compute_logits(features).float().softmax(dim=-1)
        probabilities = nn.functional.pad(probabilities, (0, copy_ids.shape[2]))
        copy_ids, copy_probabilities = (
            copy_ids.expand_as(attention),
            probabilities[..., UNKNOWN, None].clone(),
        )
        if self.copy_loss:
            copy_probabilities = copy_probabilities * self._restrict_attention(attention, copy_ids)
        else:
            copy_ids = copy_ids.gather(2, attention.masked_fill(copy_ids == PAD, -1).argmax(2, keepdim=True))
        probabilities[..., UNKNOWN] = 0
        probabilities.scatter_add_(2, copy_ids, copy_probabilities)
        return probabilities.add_(_EPSILON).log_(), DecoderState(state.encoded, recurrent)

    def initialize_output_bias(self, bias: Tensor) -> None:
        """With `copy_loss`, start p(UNKNOWN) near 0.5, because the attention's gradient scales with it."""
        if self.copy_loss:
            bias.data[UNKNOWN] = torch.tensor(self.output_size).log()

    def _get_copy_ids(self, batch: Batch) -> Tensor:
        """(texts, tokens) output ids; PAD where none may be copied."""
        if not self.copy_loss:
            return batch.outputs * (batch.parts == Part.SOURCE)
        return batch.outputs if self.copy_template else batch.outputs * (batch.parts <= Part.SOURCE)

    def _restrict_attention(self, attention: Tensor, copy_ids: Tensor) -> Tensor:
        """(texts, steps, tokens), normalised over the positions that may be copied."""
        if self.copy_template:
            return attention
        attention = attention * (copy_ids != PAD)
        return attention / (attention.sum(dim=2, keepdim=True) + _EPSILON)

    def _to_vocabulary_ids(self, output_ids: Tensor) -> Tensor:
        return output_ids.masked_fill(output_ids >= self.output_size, UNKNOWN)


class Span(NamedTuple):
    """One contiguous range of tokens in each text's sequence, which is encoded separately."""

    mask: Tensor  # (texts, tokens)
    starts: Tensor  # (texts, 1)
    lengths: Tensor  # (texts,); may be 0

    @classmethod
    def from_mask(cls, batch: Batch, mask: Tensor) -> Self:
        mask = mask & (batch.outputs != PAD)
        return cls(mask, mask.int().argmax(dim=1, keepdim=True), mask.sum(dim=1))

    def gather_tokens(self, word_ids: Tensor) -> Tensor:
        """(texts, tokens) -> (texts, max span length), left-aligned."""
        positions = self.starts + torch.arange(max(int(self.lengths.max()), 1), device=word_ids.device)
        return word_ids.gather(1, positions.clamp(max=word_ids.shape[1] - 1))

    def scatter_states(self, states: Tensor) -> Tensor:
        """(texts, max span length, size) -> (texts, tokens, size), 0 outside the span."""
        offsets = torch.arange(self.mask.shape[1], device=states.device) - self.starts
        return take_rows(states, offsets.clamp(0, states.shape[1] - 1)) * self.mask[..., None]


def initialize_large(*weights: Tensor) -> None:
    """Additive attention depends on its query only where tanh is nonlinear; torch's scale is too small."""
    for weight in weights:
        nn.init.normal_(weight, std=2 / weight.shape[1] ** 0.5)
