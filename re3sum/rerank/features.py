"""The reranker's input features. Each distinct stem of a text and its templates has one *slot*."""

from typing import Any, NamedTuple

import numpy as np

from re3sum.neural.batches import pad_axis, round_up_to_bucket
from re3sum.neural.vocabulary import Vocabulary
from re3sum.rerank.matching import match_candidates
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.evidence import EVIDENCE_SIZE, compute_word_evidence, find_first_positions
from re3sum.text.ragged import Ragged

SLOT_FEATURES = EVIDENCE_SIZE + 5
WORD_FEATURES = 4
PAIR_FEATURES = 12
_MAX_TEXT_LENGTH = 600
_MAX_TEMPLATE_LENGTH = 200


class RerankBatch(NamedTuple):
    """Arrays, or tensors once on a device. A text is its query, then its source.

    The last slot is all 0, which keeps every slot array non-empty.
    """

    slot_word_ids: Any  # (slots,) vocabulary ids
    slot_features: Any  # (slots, SLOT_FEATURES)
    slot_rows: Any  # (slots,) the index of the text
    slot_token_counts: Any  # (slots,) the tokens that ROUGE counts in the word
    slot_labels: Any  # (slots,) 1 where the reference has the word; all 0 without references
    slot_mask: Any  # (slots,) False on padding
    text_slots: Any  # (texts, tokens), padded with slot 0
    text_shapes: Any  # (texts, tokens)
    text_lengths: Any  # (texts,)
    word_slots: Any  # (template words,) the words of all templates, concatenated, without punctuation
    word_features: Any  # (template words, WORD_FEATURES): see `Matches.word_matches`
    word_pairs: Any  # (template words,) text * k + candidate; texts * k on padding
    pair_features: Any  # (texts, k, PAIR_FEATURES)
    candidate_mask: Any  # (texts, k) False on padding

    def pad_to_buckets(self) -> "RerankBatch":
        """The same batch of arrays in one of a few shapes, for CUDA graphs."""
        padded = {}
        for name, array in self._asdict().items():
            if name.startswith(("slot_", "word_")):
                fill = self.candidate_mask.size if name == "word_pairs" else 0
                padded[name] = pad_axis(array, 0, round_up_to_bucket(len(array), 1), fill)
            elif name in ("text_slots", "text_shapes"):
                padded[name] = pad_axis(array, 1, round_up_to_bucket(array.shape[1], 2))
        return self._replace(**padded)


class RerankCollator:
    """Nearly all of a call runs without the GIL."""

    def __init__(self, batch: RetrievalBatch, vocabulary: Vocabulary) -> None:
        self._candidates, self._corpus = batch.candidates, batch.corpus
        self._word_ids = vocabulary.get_ids(batch.corpus.stems)  # (stems,)
        self._token_counts = np.zeros(len(self._word_ids), np.float32)  # (stems,)
        self._token_counts[batch.corpus.stem_ids] = batch.corpus.word_sizes
        self.lengths = np.minimum(batch.corpus.texts.lengths, _MAX_TEXT_LENGTH)

    def __call__(self, rows: np.ndarray) -> RerankBatch:
        corpus, candidates = self._corpus, self._candidates[rows]
        text_types = corpus.texts.take(rows, _MAX_TEXT_LENGTH)
        texts, archive_rows = text_types.map_values(corpus.stem_ids), candidates.rows.ravel()
        templates = corpus.summaries.take(archive_rows, _MAX_TEMPLATE_LENGTH).map_values(corpus.stem_ids)
        templates = templates.filter(self._token_counts[templates.values] > 0)
        sources = corpus.precedents.take(archive_rows, _MAX_TEXT_LENGTH).map_values(corpus.stem_ids)
        slots, text_slots, word_slots, word_features, overlaps = match_candidates(
            texts, templates, sources, len(self._word_ids)
        )
        word_features[:, 3] = np.log1p(word_features[:, 3]) / 2

        slot_rows, token_counts = slots.row_indices, self._token_counts[slots.values]
        text_positions = find_first_positions(slots, texts)
        is_in_text = text_positions >= 0
        slot_features = np.zeros((len(slot_rows) + 1, SLOT_FEATURES), np.float32)
        slot_features[:-1, :EVIDENCE_SIZE] = compute_word_evidence(corpus, slots, candidates.rows)
        columns = [
            is_in_text,
            is_in_text * np.exp(-np.maximum(text_positions, 0) / 10),
            is_in_text & (text_positions < corpus.query_lengths[rows][slot_rows]),
            np.log1p(np.bincount(text_slots, minlength=len(slot_rows))),
            token_counts > 0,
        ]
        for index, column in enumerate(columns, EVIDENCE_SIZE):
            slot_features[:-1, index] = column
        is_in_reference = (
            find_first_positions(slots, corpus.references.take(rows).map_values(corpus.stem_ids)) >= 0
        )
        source_lengths = sources.lengths.reshape(overlaps.shape)
        return RerankBatch(
            slot_word_ids=pad_axis(self._word_ids[slots.values], 0, len(slot_features)),
            slot_features=slot_features,
            slot_rows=np.append(slot_rows, len(rows) - 1),
            slot_token_counts=pad_axis(token_counts, 0, len(slot_features)),
            slot_labels=pad_axis(is_in_reference.astype(np.float32), 0, len(slot_features)),
            slot_mask=np.ones(len(slot_features), bool),
            text_slots=Ragged(text_slots, texts.offsets).to_padded(),
            text_shapes=text_types.map_values(corpus.shape_ids).to_padded(),
            text_lengths=texts.lengths,
            word_slots=word_slots,
            word_features=word_features,
            word_pairs=templates.row_indices,
            pair_features=_compute_pair_features(candidates, overlaps, source_lengths, texts.lengths),
            candidate_mask=candidates.rows >= 0,
        )


def _compute_pair_features(
    candidates: Candidates, overlaps: np.ndarray, source_lengths: np.ndarray, text_lengths: np.ndarray
) -> np.ndarray:
    """`overlaps` and `source_lengths` are (texts, k), and `text_lengths` is (texts,)."""
    bm25, dense = candidates.bm25, candidates.dense
    smoothed_lengths = text_lengths[:, None] + np.ones_like(overlaps)
    columns = [
        bm25 > 0,
        bm25 / np.maximum(bm25.max(axis=1, keepdims=True), 1e-6),
        np.log1p(bm25) / 2,
        bm25 / smoothed_lengths,
        dense != 0,
        dense,
        np.where(dense != 0, dense - dense.max(axis=1, keepdims=True), 0) * 3,
        1 / np.maximum(candidates.shared_ranks, 1),
        overlaps / (source_lengths + 1),
        overlaps / smoothed_lengths,
        np.log(smoothed_lengths) / 3,
        np.log((source_lengths + 1) / smoothed_lengths),
    ]
    return np.stack(columns, axis=-1, dtype=np.float32)
