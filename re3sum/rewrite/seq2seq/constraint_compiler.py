"""Compiles the constraints, the target statistics and a user's template into a `ConstraintProcessor`."""

from collections.abc import Sequence

import numpy as np

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.vocabulary import PAD, RESERVED
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.constraints.source_context import SourceContextBuilder
from re3sum.rewrite.seq2seq.collator import Batch, Part
from re3sum.rewrite.seq2seq.constraint_processor import ConstraintProcessor
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.word_guard import WordGuard
from re3sum.text.ragged import Ragged, compute_offsets
from re3sum.text.words import BRACKETS


class ConstraintCompiler:
    def __init__(self, model: Seq2SeqModel) -> None:
        self._model, self._word_guard = model, WordGuard(model.constraint, model.output_words)
        self._non_final_ids, openings = (
            self._get_vocabulary_ids(model.statistics.non_final_keys),
            model.statistics.paired_brackets,
        )
        self._bracket_keys = [list(openings), [BRACKETS[opening] for opening in openings]]
        self._bracket_ids = list(map(self._get_vocabulary_ids, self._bracket_keys))

    def __call__(
        self, inputs: Batch, batch: RetrievalBatch, row_indices: np.ndarray, is_guard_enabled: bool
    ) -> ConstraintProcessor:
        """`inputs` holds the rows `row_indices` of `batch`."""
        statistics, corpus, text_ids = self._model.statistics, batch.corpus, inputs.text_outputs()
        builder, guard = SourceContextBuilder(batch, self._model.options.templates), self._word_guard
        create_mask = guard.mask_forbidden if is_guard_enabled else guard.mask_markers
        masks, negations = [], []
        for index, (row_index, length) in enumerate(zip(row_indices.tolist(), inputs.lengths, strict=True)):
            words = [corpus.words[type_id] for type_id in inputs.types[index, :length].tolist()]
            sequence = builder.get_context(row_index), words, inputs.outputs[index, :length]
            masks.append(create_mask(*sequence, self._model.output_size + inputs.outputs.shape[1]))
            negations.append(guard.find_negation_ids(*sequence) if is_guard_enabled else ([], []))
        negated_ids, negative_ids = map(_pad_lists, zip(*negations, strict=True))
        min_lengths, max_lengths = statistics.compute_length_bounds((text_ids != PAD).sum(axis=1))
        opening_ids, closing_ids = self._find_bracket_ids(inputs, corpus)
        is_user_template = (inputs.parts == Part.CHOSEN_TEMPLATE) & inputs.has_user_template[:, None]
        return ConstraintProcessor(
            is_forbidden=np.stack(masks),
            min_lengths=min_lengths,
            max_lengths=max_lengths,
            text_ids=text_ids,
            no_repeat_ngram_size=statistics.no_repeat_ngram_size,
            non_final_ids=self._non_final_ids,
            negated_ids=negated_ids,
            negative_ids=negative_ids,
            opening_ids=opening_ids,
            closing_ids=closing_ids,
            boosted_ids=_select_distinct(
                inputs.outputs, is_user_template & (corpus.word_sizes[inputs.types] > 0)
            ),
        )

    def _find_bracket_ids(self, inputs: Batch, corpus: TokenizedCorpus) -> list[np.ndarray]:
        """The (texts, any) output ids of opening and of closing brackets. PAD if the text is unbalanced."""
        type_ids, inverse = np.unique(inputs.types, return_inverse=True)
        keys, is_word = [corpus.words[type_id].key for type_id in type_ids.tolist()], inputs.outputs != PAD
        masks = [np.array([key in side for key in keys])[inverse] & is_word for side in self._bracket_keys]
        opening_counts, closing_counts = (
            (mask & (inputs.parts <= Part.SOURCE)).sum(axis=1) for mask in masks
        )
        bracket_ids = (
            np.hstack([np.tile(vocabulary_ids, (len(mask), 1)), _select_distinct(inputs.outputs, mask)])
            for vocabulary_ids, mask in zip(self._bracket_ids, masks, strict=True)
        )
        return [np.where((opening_counts == closing_counts)[:, None], ids, PAD) for ids in bracket_ids]

    def _get_vocabulary_ids(self, keys: list[str]) -> np.ndarray:
        """The output ids of those `keys` that the model can generate without copying."""
        ids = self._model.vocabulary.get_ids(keys)
        return ids[(ids >= RESERVED) & (ids < self._model.output_size)]


def _pad_lists(rows: Sequence[Sequence[int]]) -> np.ndarray:
    return Ragged.from_lists(rows).to_padded(PAD).astype(np.int64)


def _select_distinct(output_ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(texts, words) ids and a mask -> (texts, any), padded with PAD."""
    row_indices, ids = np.divmod(np.unique(mask.nonzero()[0] << 32 | output_ids[mask]), 1 << 32)
    return Ragged(ids, compute_offsets(np.bincount(row_indices, minlength=len(output_ids)))).to_padded(PAD)
