"""The default reranker: sigmoid(bilinear term + an MLP over match features).

Its strongest features come from predicting, for every word, whether the summary contains it. The sum of
those probabilities over a template's words gives the template's expected ROUGE.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from re3sum.neural.layers import BiRnn, Dropout, Linear, compute_masked_mean
from re3sum.neural.vocabulary import drop_words
from re3sum.rerank.features import PAIR_FEATURES, SLOT_FEATURES, WORD_FEATURES, RerankBatch
from re3sum.text.words import Shape

_EMBEDDING_SIZE = 64
_CONTEXT_SIZE = 128
_WORD_OUTPUT_SIZE = 8
_WORD_DROPOUT = 0.1
_LISTWISE_INVERSE_TEMPERATURE = 15  # Of the softmax over ROUGE in the listwise term.
_LISTWISE_WEIGHT = 0.05


def _build_mlp(input_size: int, hidden_size: int, output_size: int) -> nn.Module:
    return nn.Sequential(
        Linear(input_size, hidden_size), nn.ReLU(inplace=True), Linear(hidden_size, output_size)
    )


def _sum_segments(values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    return values.new_zeros((segment_count, *values.shape[1:])).index_add(0, segment_ids, values)


class RerankNetwork(nn.Module):
    """Attribute names are keys of the stored weights."""

    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, _EMBEDDING_SIZE)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.shapes = nn.Embedding(len(Shape), 8)
        self.dropout = Dropout(0.3)
        self.reader = BiRnn(_EMBEDDING_SIZE + SLOT_FEATURES + 8, _CONTEXT_SIZE)
        self.context = Linear(_CONTEXT_SIZE, _EMBEDDING_SIZE)
        self.topic = Linear(_CONTEXT_SIZE, _EMBEDDING_SIZE)
        self.presence = _build_mlp(3 * _EMBEDDING_SIZE + SLOT_FEATURES, _EMBEDDING_SIZE, 1)
        self.template_word = _build_mlp(WORD_FEATURES + 4, 24, _WORD_OUTPUT_SIZE)
        self.bilinear = Linear(_CONTEXT_SIZE, _EMBEDDING_SIZE, bias=False)
        nn.init.zeros_(self.bilinear.weight)
        self.match = _build_mlp(PAIR_FEATURES + _WORD_OUTPUT_SIZE + 5, _EMBEDDING_SIZE, 1)

    def forward(self, batch: RerankBatch) -> tuple[Tensor, Tensor]:
        """Logits of each candidate's ROUGE (texts, k), and of each word's being in the summary (slots,)."""
        word_ids = drop_words(batch.slot_word_ids, _WORD_DROPOUT) if self.training else batch.slot_word_ids
        embeddings = self.embedding(word_ids)
        text_vectors, presence_logits = self._encode_texts(batch, embeddings)
        presence = presence_logits.float().sigmoid()
        text_count, k = batch.candidate_mask.shape

        # The bilinear term is linear in a template's mean embedding, so it is computed once per slot.
        projected_texts = self.bilinear(text_vectors).index_select(0, batch.slot_rows)
        by_slot = [
            presence,
            batch.slot_token_counts,
            batch.slot_features[:, -5],
            (embeddings * projected_texts).sum(1),
        ]
        probability, token_counts, is_in_text, affinity = (
            values.index_select(0, batch.word_slots) for values in by_slot
        )
        is_first_occurrence, is_bigram_end = batch.word_features[:, 0], batch.word_features[:, 3] > 0
        previous_probability = probability.roll(1) * is_bigram_end
        bigram_probability = probability * previous_probability
        word_inputs = torch.stack([probability, previous_probability, bigram_probability, is_in_text], dim=1)
        word_outputs = self.template_word(torch.cat([batch.word_features, word_inputs], dim=1)).float()
        word_hits = token_counts * probability * is_first_occurrence
        word_terms = torch.stack(
            [torch.ones_like(affinity), affinity, token_counts, word_hits, bigram_probability], 1
        )
        sums = _sum_segments(
            torch.cat([word_terms, word_outputs], dim=1), batch.word_pairs, text_count * k + 1
        )
        word_count, affinity_sum, length, hits, other_sums = (
            sums[:-1].view(text_count, k, -1).tensor_split([1, 2, 3, 4], dim=-1)
        )
        summary_length = _sum_segments(presence * batch.slot_token_counts, batch.slot_rows, text_count)
        summary_length = summary_length[:, None, None].expand_as(hits)
        total_length = length + summary_length + 1
        f1 = 2 * hits / total_length
        features = [
            batch.pair_features,
            4 * f1,
            4 * other_sums / total_length,
            hits / (length + 1),
            length.log1p(),
            summary_length.log1p(),
        ]
        bilinear_term = affinity_sum / word_count.clamp(min=1) / _EMBEDDING_SIZE**0.5
        logits = (f1 + 0.01).log() + bilinear_term + self.match(torch.cat(features, dim=-1))
        return logits[..., 0].float(), presence_logits.float()

    def compute_loss(self, batch: RerankBatch, rouge: Tensor) -> Tensor:
        """`rouge` is (texts, k). The pointwise term calibrates the scores; the listwise term orders them."""
        (logits, presence_logits), mask = self(batch), batch.candidate_mask
        pointwise_losses = binary_cross_entropy_with_logits(logits, rouge, reduction="none")
        presence_losses = binary_cross_entropy_with_logits(
            presence_logits, batch.slot_labels, reduction="none"
        )
        target_logits, predicted_logits = (
            (_LISTWISE_INVERSE_TEMPERATURE * scores).masked_fill(~mask, -1e4)
            for scores in (rouge, logsigmoid(logits).exp())
        )
        listwise_losses = -target_logits.softmax(dim=1) * predicted_logits.log_softmax(dim=1) * mask
        return (
            (pointwise_losses * mask).sum() / mask.sum().clamp(min=1)
            + 3 * (presence_losses * batch.slot_mask).sum() / batch.slot_mask.sum()
            + _LISTWISE_WEIGHT * listwise_losses.sum(dim=1).mean()
        )

    def _encode_texts(self, batch: RerankBatch, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The text vectors (texts, _CONTEXT_SIZE) and the presence logits (slots,)."""
        slots, slot_count = batch.text_slots, len(embeddings)
        token_mask = torch.arange(slots.shape[1], device=slots.device) < batch.text_lengths[:, None]
        embedded = self.dropout(nn.functional.embedding(slots, embeddings))
        inputs = torch.cat([embedded, batch.slot_features[slots], self.shapes(batch.text_shapes)], dim=-1)
        states = self.dropout(self.reader(inputs, batch.text_lengths))
        text_vectors = compute_masked_mean(states, token_mask)
        contexts = (self.context(states) * token_mask[..., None]).flatten(0, 1).float()
        occurrence_counts = _sum_segments(token_mask.flatten().float(), slots.flatten(), slot_count)
        mean_contexts = (
            _sum_segments(contexts, slots.flatten(), slot_count) / occurrence_counts.clamp(min=1)[:, None]
        )
        topic_matches = embeddings * self.topic(text_vectors).index_select(0, batch.slot_rows)
        inputs = torch.cat([embeddings, mean_contexts, topic_matches, batch.slot_features], dim=1)
        return text_vectors, self.presence(inputs)[:, 0] - 3
