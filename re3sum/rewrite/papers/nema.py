"""Query-focused attention with a diversity cell (Nema et al. 2017). Module attribute names are stored.

Kimura, Tagami and Miyamori (2019) add sentence attention between the query's and the document's, and an
adaptive gate on each.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from re3sum.neural.layers import BiRnn, Dropout, compute_attention, get_final_state
from re3sum.rerank.bilinear_network import DropoutEmbedding
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.diversity import create_diversity_cell
from re3sum.rewrite.papers.sentences import SentenceSpans, SkipThoughtEncoder
from re3sum.rewrite.papers.stepwise import DecoderStep, Span, StepwiseNetwork, initialize_large
from re3sum.rewrite.seq2seq.collator import Batch, Part
from re3sum.rewrite.seq2seq.network import DecoderState

_MAX_SAVED_ACTIVATIONS = 1 << 26  # Per attention layer. Above it, the backward pass recomputes them.


class Memory(NamedTuple):
    states: Tensor  # (texts, items, size); 0 on padding
    keys: Tensor  # (texts, 1, items, hidden): U h, the same at every step
    mask: Tensor  # (texts, 1, items); False on padding
    final_state: Tensor  # (texts, 1, size)


class AttentionLayer(nn.Module):
    """A BiGRU encoder, and additive attention over it that is conditioned on the previous layer's context."""

    def __init__(
        self, input_size: int, size: int, condition_size: int, hidden_size: int, gated: bool
    ) -> None:
        super().__init__()
        self.size, self.uses_checkpointing = size, False
        self.encoder = BiRnn(input_size, size, gru=True)
        self.keys = nn.Linear(size, hidden_size)
        self.query_projection = nn.Linear(hidden_size + condition_size, hidden_size, bias=False)
        self.score = nn.Linear(hidden_size, 1, bias=False)
        input_weights = [weight for name, weight in self.encoder.named_parameters() if "weight_ih" in name]
        initialize_large(*input_weights, self.keys.weight, self.query_projection.weight, self.score.weight)
        self.gate = nn.Linear(hidden_size + size, size, bias=False) if gated else None

    def encode_span(self, inputs: Tensor, span: Span) -> Memory:
        """`inputs` is (texts, max span length, input_size). An empty span gives contexts of 0."""
        states = self.encoder(inputs, span.lengths)
        final_state = get_final_state(states, span.lengths) * (span.lengths > 0)[:, None]
        states = span.scatter_states(states)
        return Memory(states, self.keys(states)[:, None], span.mask[:, None], final_state[:, None])

    def forward(
        self, memory: Memory, hidden: Tensor, conditions: list[Tensor], gate_input: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The context (texts, beams, size) and the attention. `gate_input` is the previous token's term."""
        queries = self.query_projection(torch.cat([hidden, *conditions], dim=-1))[:, :, None]
        if self.uses_checkpointing and torch.is_grad_enabled():
            logits = checkpoint(
                self._score_keys, memory.keys, queries, use_reentrant=False, preserve_rng_state=False
            )
        else:
            logits = self._score_keys(memory.keys, queries)
        attention = compute_attention(logits, memory.mask)
        context = attention @ memory.states
        if self.gate is not None:
            gate = (gate_input + self.gate(torch.cat([hidden, context], dim=-1))).sigmoid()
            context = gate * context + (1 - gate) * memory.final_state
        return context, attention

    def _score_keys(self, keys: Tensor, queries: Tensor) -> Tensor:
        return self.score((keys + queries).tanh_())[..., 0]


class Nema(StepwiseNetwork):
    """`encoded` is each layer's Memory; `recurrent` is the decoder's state, then the diversity cell's."""

    def __init__(
        self, vocabulary_size: int, output_size: int, options: RewriteOptions, dense_size: int = 0
    ) -> None:
        """`dense_size` is that of the sentence vectors in `batch.features`, if `sentences` is `dense`."""
        super().__init__(output_size, options.copy_loss)
        embedding_size, hidden_size, gated = options.embedding, options.hidden, options.gates
        size = 2 * hidden_size
        self.embedding = DropoutEmbedding(vocabulary_size, embedding_size, options.input_dropout)
        self.dropout = Dropout(options.dropout)
        self.query = AttentionLayer(embedding_size, size, 0, hidden_size, gated)
        self.reader, self.sentences = None, None
        if options.sentences == "skip-thought":
            self.reader = SkipThoughtEncoder(vocabulary_size, options)
        if options.sentences != "none":
            self.sentences = AttentionLayer(dense_size or size, 2 * size, size, hidden_size, gated)
        condition_size = (self.sentences or self.query).size
        self.document = AttentionLayer(embedding_size, size, condition_size, hidden_size, gated)
        self.attention_layers = [layer for layer in (self.query, self.sentences, self.document) if layer]
        self.diversity = create_diversity_cell(options.diversity, size)

        self.bridge = nn.Linear(size, hidden_size)
        self._input_sizes = [3 * hidden_size, *(layer.size * gated for layer in self.attention_layers)]
        self.previous_word = nn.Linear(embedding_size, sum(self._input_sizes), bias=False)
        self.from_context = nn.Linear(size, 3 * hidden_size)
        self.from_state = nn.Linear(hidden_size, 3 * hidden_size)
        self.combine = nn.Linear(hidden_size + size, hidden_size)
        self.output = nn.Linear(hidden_size, output_size)
        self.initialize_output_bias(self.output.bias)

    def encode(self, batch: Batch) -> DecoderState:
        memories = [self._encode_part(batch, self.query, Part.QUERY)]
        if self.sentences:
            sentences = SentenceSpans.from_batch(batch)
            vectors = self.reader(batch, sentences) if self.reader else batch.features
            memories.append(self.sentences.encode_span(self.dropout(vectors), sentences.span))
        memories.append(self._encode_part(batch, self.document, Part.SOURCE))
        for layer, memory in zip(self.attention_layers, memories, strict=True):
            layer.uses_checkpointing = memory.keys.numel() * batch.targets.shape[1] > _MAX_SAVED_ACTIVATIONS
        final_state = memories[-1].final_state
        encoded = tuple(tensor for memory in memories for tensor in memory)
        return DecoderState(encoded, (self.bridge(final_state), *self.diversity.create_state(final_state)))

    def project_inputs(self, embeddings: Tensor) -> Tensor:
        return self.previous_word(self.dropout(embeddings))

    def advance_decoder(self, state: DecoderState, inputs: Tensor) -> DecoderStep:
        hidden, (word_input, *gate_inputs) = state.recurrent[0], inputs.split(self._input_sizes, dim=-1)
        conditions, field_count = list[Tensor](), len(Memory._fields)
        for index, layer in enumerate(self.attention_layers):
            memory = Memory(*state.encoded[field_count * index : field_count * (index + 1)])
            context, attention = layer(memory, hidden, conditions, gate_inputs[index])
            conditions = [context]
        diversity_state = self.diversity(context, state.recurrent[1:])
        context = diversity_state[0]
        hidden = _step_gru(word_input + self.from_context(context), self.from_state(hidden), hidden)
        return DecoderStep((hidden, *diversity_state), torch.cat([hidden, context], dim=-1), attention)

    def compute_logits(self, features: Tensor) -> Tensor:
        return self.output(self.combine(self.dropout(features)))

    def _encode_part(self, batch: Batch, layer: AttentionLayer, part: Part) -> Memory:
        span = Span.from_mask(batch, batch.parts == part)
        word_ids = span.gather_tokens(batch.words)
        if part == Part.QUERY:  # The query is a prefix of the sequence, so later positions can be cut.
            span = span._replace(mask=span.mask[:, : word_ids.shape[1]])
        return layer.encode_span(self.dropout(self.embedding(word_ids)), span)


def _step_gru(input_terms: Tensor, hidden_terms: Tensor, hidden: Tensor) -> Tensor:
    """torch's GRU cell, from its two linear terms (..., 3 * hidden)."""
    (input_gates, input_update), (hidden_gates, hidden_update) = (
        terms.split(2 * hidden.shape[-1], dim=-1) for terms in (input_terms, hidden_terms)
    )
    reset_gate, update_gate = (input_gates + hidden_gates).sigmoid().chunk(2, dim=-1)
    candidate = (input_update + reset_gate * hidden_update).tanh()
    return candidate + update_gate * (hidden - candidate)
