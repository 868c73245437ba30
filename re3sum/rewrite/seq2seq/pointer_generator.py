"""The default network: a pointer-generator with a BiLSTM encoder and word and sentence attention.

The decoder's input is the previous token and the encoder states at that token's positions, not the previous
attention, so all steps train in one call. In search, beams replace the step axis and share one memory.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from re3sum.neural.layers import (
    BiRnn,
    Dropout,
    Linear,
    apply_linear,
    compute_attention,
    compute_masked_mean,
    step_lstm,
)
from re3sum.neural.vocabulary import PAD, drop_words
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq.collator import FEATURE_COUNT, Batch, Part
from re3sum.rewrite.seq2seq.network import (
    DecoderState,
    Network,
    TargetScores,
    average_over_targets,
    shift_targets,
    to_vocabulary_ids,
)
from re3sum.text.words import Shape

_TAG_SIZE = 32  # The projection of a token's features, part and shape.
_FLAG_COUNT = 3  # A position's token was generated; it follows the last token; it follows the last two.
_WORD_DROPOUT = 0.1
_SELECTION_LOSS_WEIGHT = 1.0
_DEV_PROBABILITY_FLOOR = 0.05
_EPSILON = 1e-12


class _Memory(NamedTuple):
    states: Tensor  # (texts, tokens, hidden)
    selection_logits: Tensor  # (texts, tokens): of each token's being in the summary
    word_ids: Tensor  # (texts, tokens) vocabulary ids
    output_ids: Tensor  # (texts, tokens); PAD on padding
    sentence_ids: Tensor  # (texts, tokens)
    sentence_states: Tensor  # (texts, sentences, hidden)
    text_vectors: Tensor  # (texts, hidden)


class _Coverage(NamedTuple):
    """Each is (texts, steps, tokens), and True at the input positions that hold..."""

    any_token: Tensor  # ...a token of the prefix,
    last_token: Tensor  # ...its last token,
    second_last_token: Tensor  # ...or the one before that.


class _DecoderOutput(NamedTuple):
    logits: Tensor  # (texts, steps, output_size)
    attention: Tensor  # (texts, steps, tokens)
    copy_gate: Tensor  # (texts, steps, 1) in 0..1


class PointerGenerator(Network):
    """The attribute names of its modules are keys of the stored weights."""

    def __init__(self, vocabulary_size: int, output_size: int, options: RewriteOptions) -> None:
        super().__init__()
        embedding_size, hidden_size = options.embedding, options.hidden
        self.output_size = output_size
        self.embedding = nn.Embedding(vocabulary_size, embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.tags = Linear(FEATURE_COUNT + len(Part) + len(Shape), _TAG_SIZE)
        self.dropout = Dropout(options.dropout)
        self.encoder = BiRnn(embedding_size + _TAG_SIZE, hidden_size)
        self.direct = Linear(_TAG_SIZE, hidden_size, bias=False)  # A skip connection around the encoder.
        self.select = Linear(hidden_size, 1)  # Content selection.
        self.bridge = Linear(hidden_size, 2 * hidden_size)
        self.recall = Linear(hidden_size, embedding_size)  # Selective read of the previous token's states.
        self.decoder = nn.LSTM(2 * embedding_size, hidden_size, batch_first=True)
        self.context_attention, self.copy_attention = _Attention(hidden_size), _Attention(hidden_size)
        self.combine = Linear(2 * hidden_size, hidden_size)
        self.project = Linear(hidden_size, embedding_size + 2)  # With the copy gate and repetition bias.
        self.bias = nn.Parameter(torch.zeros(output_size))

    def score_targets(self, batch: Batch) -> TargetScores:
        return self._run_teacher_forcing(batch, self._encode_batch(batch))

    def compute_loss(self, batch: Batch) -> Tensor:
        memory = self._encode_batch(batch)
        log_probs = self._run_teacher_forcing(batch, memory).log_probs
        if not self.training:
            # Overconfidence raises the unsmoothed dev loss in epochs in which ROUGE still improves.
            smoothed = _DEV_PROBABILITY_FLOOR + (1 - _DEV_PROBABILITY_FLOOR) * log_probs.exp()
            return average_over_targets(-smoothed.log(), batch)
        # The content selection loss trains the encoder much faster than the decoder's gradient alone.
        token_mask = batch.outputs != PAD
        is_in_target = (batch.outputs[:, :, None] == batch.targets[:, None]).any(dim=2)
        selection_losses = nn.functional.binary_cross_entropy_with_logits(
            memory.selection_logits, is_in_target.float(), reduction="none"
        )
        selection_loss = (selection_losses * token_mask).sum() / token_mask.sum().clamp(min=1)
        return average_over_targets(-log_probs, batch) + _SELECTION_LOSS_WEIGHT * selection_loss

    def start_decoding(self, batch: Batch) -> DecoderState:
        memory = self._encode_batch(batch)
        hidden, cell = (state.transpose(0, 1) for state in self._initialize_decoder(memory))
        empty_mask = torch.zeros_like(memory.output_ids, dtype=torch.bool)[:, None]
        return DecoderState(memory, (hidden, cell, empty_mask, empty_mask))

    def predict_selection(self, batch: Batch, initial_state: DecoderState) -> Tensor:
        return _Memory(*initial_state.encoded).selection_logits.sigmoid()

    def decode_step(self, state: DecoderState, prefixes: Tensor) -> tuple[Tensor, DecoderState]:
        memory, (hidden, cell, covered_mask, previous_mask) = _Memory(*state.encoded), state.recurrent
        last_mask = prefixes[..., -1:] == memory.output_ids[:, None]
        coverage = _Coverage(covered_mask | last_mask, last_mask, previous_mask)
        inputs = self._embed_previous_tokens(memory, prefixes[..., -1], last_mask)
        hidden, cell = step_lstm(self.decoder, inputs, hidden, cell)
        logits, attention, copy_gate = self._compute_outputs(memory, hidden, coverage, prefixes)
        probs = logits.new_empty((*logits.shape[:2], self.output_size + attention.shape[2]))
        torch.addcmul(
            torch.full_like(copy_gate, _EPSILON),
            logits.softmax(dim=2),
            1 - copy_gate,
            out=probs[..., : self.output_size],
        )
        probs[..., self.output_size :].fill_(_EPSILON)
        probs.scatter_add_(2, memory.output_ids[:, None].expand_as(attention), attention * copy_gate)
        return probs.log_(), DecoderState(state.encoded, (hidden, cell, coverage.any_token, last_mask))

    def _encode_batch(self, batch: Batch) -> _Memory:
        word_ids = drop_words(batch.words, _WORD_DROPOUT) if self.training else batch.words
        one_hot = nn.functional.one_hot
        tags = [batch.features, one_hot(batch.parts, len(Part)), one_hot(batch.shapes, len(Shape))]
        tag_vectors = self.tags(torch.cat(tags, dim=-1)).tanh()
        inputs = torch.cat([self.dropout(self.embedding(word_ids)), tag_vectors], dim=-1)
        states = self.dropout(self.encoder(inputs, batch.lengths)) + self.direct(tag_vectors)
        sentence_range = torch.arange(batch.is_sentence.shape[1], device=states.device)
        sentence_masks = (batch.sentences[:, None] == sentence_range[:, None]) & (batch.outputs != PAD)[
            :, None
        ]
        sentence_states = _average_states(sentence_masks, states)
        text_vectors = compute_masked_mean(sentence_states, batch.is_sentence)
        selection_logits = self.select(states)[..., 0].float()
        return _Memory(
            states, selection_logits, word_ids, batch.outputs, batch.sentences, sentence_states, text_vectors
        )

    def _initialize_decoder(self, memory: _Memory) -> tuple[Tensor, Tensor]:
        """The hidden and cell states, each (1, texts, hidden)."""
        hidden, cell = self.bridge(memory.text_vectors).tanh()[None].chunk(2, dim=-1)
        return hidden.contiguous(), cell.contiguous()

    def _embed_previous_tokens(self, memory: _Memory, previous_ids: Tensor, last_mask: Tensor) -> Tensor:
        """`previous_ids` is (texts, steps) output ids, and `last_mask` is `_Coverage.last_token`."""
        word_ids = to_vocabulary_ids(previous_ids, memory.word_ids, self.output_size)
        word_ids = drop_words(word_ids, _WORD_DROPOUT) if self.training else word_ids
        selective_read = self.recall(_average_states(last_mask, memory.states))
        return torch.cat([self.dropout(self.embedding(word_ids)), selective_read], dim=-1)

    def _run_teacher_forcing(self, batch: Batch, memory: _Memory) -> TargetScores:
        targets, previous_ids = batch.targets, shift_targets(batch.targets)
        last_mask = previous_ids[..., None] == memory.output_ids[:, None]
        inputs = self._embed_previous_tokens(memory, previous_ids, last_mask)
        hidden, _ = self.decoder(inputs, self._initialize_decoder(memory))
        previous_mask = nn.functional.pad(last_mask[:, :-1], (0, 0, 1, 0))
        coverage = _Coverage(last_mask.cumsum(1) > 0, last_mask, previous_mask)
        prefixes = previous_ids[:, None].expand(-1, previous_ids.shape[1], -1).tril()
        logits, attention, copy_gate = self._compute_outputs(memory, hidden, coverage, prefixes)
        copy_probs = (attention * (targets[..., None] == memory.output_ids[:, None])).sum(dim=2)
        losses = nn.functional.cross_entropy(
            logits.flatten(0, 1), targets.clamp(max=self.output_size - 1).flatten(), reduction="none"
        )
        vocabulary_probs = (-losses).exp().view_as(targets) * (targets < self.output_size)
        probs = copy_probs * copy_gate[..., 0] + vocabulary_probs * (1 - copy_gate[..., 0])
        return TargetScores((probs + _EPSILON).log(), attention)

    def _compute_outputs(
        self, memory: _Memory, hidden: Tensor, coverage: _Coverage, prefixes: Tensor
    ) -> _DecoderOutput:
        """`hidden` is (texts, steps, hidden), and `prefixes` (texts, steps, length) padded with PAD."""
        follows_last = nn.functional.pad(coverage.last_token[..., :-1], (1, 0))
        follows_second_last = nn.functional.pad(coverage.second_last_token[..., :-1], (1, 0)).roll(1, -1)
        flags = [
            flag.float() for flag in (coverage.any_token, follows_last, follows_last & follows_second_last)
        ]
        context = self.context_attention(memory, hidden, flags) @ memory.states
        features = self.dropout(self.combine(torch.cat([hidden, context], dim=-1)).tanh() + hidden)
        vectors, gate_logits, repetition_bias = self.project(features).tensor_split([-2, -1], dim=-1)
        logits = apply_linear(vectors, self.embedding.weight[: self.output_size], self.bias).float()
        prefixes = prefixes.masked_fill(prefixes >= self.output_size, PAD)
        logits.scatter_add_(2, prefixes, (repetition_bias.float() - 2) * (prefixes != PAD))
        return _DecoderOutput(
            logits, self.copy_attention(memory, features, flags), gate_logits.float().sigmoid()
        )


def _average_states(masks: Tensor, states: Tensor) -> Tensor:
    """(texts, n, tokens) and (texts, tokens, hidden) -> (texts, n, hidden); 0 for an empty mask."""
    return (masks / masks.sum(dim=2, keepdim=True).clamp(min=1)) @ states


class _Attention(nn.Module):
    """Word attention weighted by sentence attention: adding logits multiplies the two distributions."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.words = Linear(hidden_size, hidden_size)
        self.sentences = Linear(hidden_size, hidden_size)
        # The weights of the flags and the selection logit.
        self.flag_projection = Linear(hidden_size, _FLAG_COUNT + 1)
        # A prior for copying the next position.
        self.flag_projection.bias.data = torch.tensor([-2.0, 1.0, 1.0, 0.5])

    def forward(self, memory: _Memory, hidden: Tensor, flags: list[Tensor]) -> Tensor:
        """(texts, steps, hidden) -> (texts, steps, tokens)."""
        word_logits = self.words(hidden) @ memory.states.transpose(1, 2)
        sentence_logits = self.sentences(hidden) @ memory.sentence_states.transpose(1, 2)
        logits = word_logits + sentence_logits.gather(2, memory.sentence_ids[:, None].expand_as(word_logits))
        logits = logits.float() * (2 / hidden.shape[-1] ** 0.5)
        weights = self.flag_projection(hidden).float().split(1, dim=-1)
        for weight, flag in zip(weights, (*flags, memory.selection_logits[:, None]), strict=True):
            logits = logits.addcmul(weight, flag)
        return compute_attention(logits, memory.output_ids[:, None] != PAD)
