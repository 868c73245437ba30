"""The network's input: for each text, one sequence of its query, its source and its top templates.

An *output id* identifies a word that the decoder can emit. Below `Collator.output_size` it is a vocabulary
id. From there on it is `output_size` plus the word's first position in the sequence.
"""

from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from re3sum.neural.vocabulary import END, PAD, UNKNOWN, Vocabulary
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.evidence import EVIDENCE_SIZE, compute_word_evidence, find_first_positions
from re3sum.rewrite.constraints.target_statistics import MAX_SUMMARY_LENGTH, MAX_TEXT_LENGTH
from re3sum.text.casing import fold_dotted_i
from re3sum.text.particles import split_particle
from re3sum.text.ragged import Ragged, compute_offsets
from re3sum.text.words import FULL_STOPS, WIDE_FULL_STOPS, get_bracket_direction

FEATURE_COUNT = EVIDENCE_SIZE + 9


class Part(IntEnum):
    QUERY = 0
    SOURCE = 1
    CHOSEN_TEMPLATE = 2
    FIRST_TEMPLATE = 3
    LATER_TEMPLATE = 4


class Batch(NamedTuple):
    """Arrays, or tensors once on a device. Unmarked fields are (texts, words), padded with 0."""

    types: Any  # Type ids of the batch's `TokenizedCorpus`.
    words: Any  # Vocabulary ids.
    outputs: Any  # Output ids.
    parts: Any
    shapes: Any
    sentences: Any  # Numbered from 0. The query and each template count as one.
    is_sentence: Any  # (texts, sentences)
    features: Any  # (texts, words, FEATURE_COUNT)
    lengths: Any  # (texts,)
    has_user_template: Any  # (texts,): the user supplied the only template
    targets: Any  # (texts, steps): the reference's output ids, then END. UNKNOWN if it cannot be emitted.
    target_types: Any  # (texts, steps); -1 from END on

    def text_outputs(self) -> np.ndarray:
        """(texts, words) the output ids of the query and source, and PAD elsewhere. For a batch of arrays."""
        return np.where(self.parts <= Part.SOURCE, self.outputs, PAD)

    def pad_to_buckets(self) -> "Batch":
        """With more padding, since for bfloat16 a CPU compiles kernels for each new shape."""

        def pad_to_multiple(array: np.ndarray, multiple: int, fill: int = PAD) -> np.ndarray:
            padding = [(0, 0), (0, -array.shape[1] % multiple), (0, 0)][: array.ndim]
            return np.pad(array, padding, constant_values=fill)

        word_fields = ("types", "words", "outputs", "parts", "shapes", "sentences", "features")
        return self._replace(
            **{name: pad_to_multiple(getattr(self, name), 8) for name in word_fields},
            is_sentence=pad_to_multiple(self.is_sentence, 4),
            targets=pad_to_multiple(self.targets, 4),
            target_types=pad_to_multiple(self.target_types, 4, -1),
        )


def gather_outputs(table: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(texts, output ids) and (texts, n_best, steps) output ids -> (texts, n_best, steps)."""
    return np.take_along_axis(table[:, None], outputs, 2)


class Collator:
    def __init__(
        self, batch: RetrievalBatch, vocabulary: Vocabulary, output_size: int, templates: int
    ) -> None:
        self.batch, self.output_size, self.templates = batch, output_size, templates
        corpus = self.corpus = batch.corpus
        self.references = corpus.references  # The source of `targets`.
        self._vocabulary_ids = vocabulary.get_ids(corpus.keys)[corpus.key_ids]  # (types,)
        keys = [word.key for word in corpus.words]
        self._is_full_stop = np.array([key in FULL_STOPS or key in WIDE_FULL_STOPS for key in keys])
        self._bracket_directions = np.array(list(map(get_bracket_direction, keys)))
        rows = batch.candidates.rows[:, :templates]
        template_lengths = np.append(np.minimum(corpus.summaries.lengths, MAX_SUMMARY_LENGTH), 0)[rows].sum(
            axis=1
        )
        self.lengths = np.minimum(corpus.texts.lengths, MAX_TEXT_LENGTH) + template_lengths

    def __call__(
        self, texts: np.ndarray, candidates: Candidates | None = None, chosen: np.ndarray | None = None
    ) -> Batch:
        """`candidates` and `chosen` are for these texts alone, and default to the batch's own."""
        corpus = self.corpus
        candidates = self.batch.candidates[texts] if candidates is None else candidates
        chosen = self.batch.chosen[texts] if chosen is None else chosen
        template_rows = candidates.rows[:, : self.templates]  # (texts, templates)
        text = corpus.texts.take(texts, MAX_TEXT_LENGTH)
        # A *segment* is a text or one template. Each sequence is 1 + templates segments in a row.
        all_segments = Ragged.concat([text, corpus.summaries.take(template_rows.ravel(), MAX_SUMMARY_LENGTH)])
        layout = np.column_stack(
            [np.arange(len(texts)), len(texts) + np.arange(template_rows.size).reshape(template_rows.shape)]
        )
        segments = all_segments.take(layout.ravel())
        sequences = Ragged(segments.values, segments.offsets[:: layout.shape[1]])
        row_indices, segment_indices = np.divmod(segments.row_indices, layout.shape[1])
        types, positions = segments.values, segments.positions

        query_lengths = corpus.query_lengths[texts][row_indices]
        parts = np.select(
            [
                (segment_indices == 0) & (positions < query_lengths),
                segment_indices == 0,
                (segment_indices == 1) & chosen[row_indices],
                segment_indices == 1,
            ],
            [Part.QUERY, Part.SOURCE, Part.CHOSEN_TEMPLATE, Part.FIRST_TEMPLATE],
            Part.LATER_TEMPLATE,
        )
        is_segment_start = (positions == 0) | ((segment_indices == 0) & (positions == query_lengths))
        sentences = np.cumsum(
            is_segment_start | (np.roll(self._is_full_stop[types], 1) & (parts == Part.SOURCE))
        )

        stems = sequences.map_values(corpus.stem_ids)
        text_stems = text.map_values(corpus.stem_ids)
        is_query = text.positions < corpus.query_lengths[texts][text.row_indices]
        precedents = corpus.precedents.take(
            np.pad(template_rows, [(0, 0), (1, 0)], constant_values=-1).ravel()
        )
        scores = np.pad(candidates.scores[:, : self.templates], [(0, 0), (1, 0)])
        features = [
            compute_word_evidence(
                corpus, stems, candidates.rows if self.templates else candidates.rows[:, :0]
            ),
            find_first_positions(stems, text_stems.filter(is_query)) >= 0,
            find_first_positions(stems, text_stems.filter(~is_query)) >= 0,
            find_first_positions(segments.map_values(corpus.stem_ids), precedents.map_values(corpus.stem_ids))
            >= 0,
            find_first_positions(stems, stems) < sequences.positions,
            np.where(parts == Part.CHOSEN_TEMPLATE, 0, 3 * scores[row_indices, segment_indices]),
            corpus.is_glued[types],
            is_segment_start,
            np.roll(is_segment_start, -1),
            np.exp(-positions / 20),
        ]

        def pad_rows(values: np.ndarray) -> np.ndarray:
            return Ragged(values, sequences.offsets).to_padded()

        targets, target_types = self._build_targets(
            self.references.take(texts, MAX_SUMMARY_LENGTH), sequences
        )
        sentence_indices = pad_rows(sentences - sentences[sequences.offsets[row_indices]])
        return Batch(
            types=pad_rows(types.astype(np.int64)),
            words=pad_rows(self._vocabulary_ids[types]),
            outputs=pad_rows(self._get_output_ids(sequences, sequences)),
            parts=pad_rows(parts),
            shapes=pad_rows(corpus.shape_ids[types]),
            sentences=sentence_indices,
            is_sentence=np.arange(sentence_indices.max() + 1) <= sentence_indices.max(axis=1, keepdims=True),
            features=pad_rows(np.column_stack(features).astype(np.float32)),
            lengths=sequences.lengths,
            has_user_template=chosen & (candidates.rows[:, 1:] < 0).all(axis=1),
            targets=targets,
            target_types=target_types,
        )

    def _get_output_ids(self, words: Ragged, sequences: Ragged) -> np.ndarray:
        ids, keys = self._vocabulary_ids[words.values], self.corpus.key_ids
        positions = find_first_positions(words.map_values(keys), sequences.map_values(keys))
        copy_ids = np.where(positions >= 0, self.output_size + positions, UNKNOWN)
        return np.where((ids != UNKNOWN) & (ids < self.output_size), ids, copy_ids)

    @cached_property
    def _base_ids(self) -> np.ndarray:
        """(types,) equal for words that differ only in case, in a Korean particle or in a Turkish I."""
        ids: dict[str, int] = {}
        bases = (fold_dotted_i(split_particle(key)[0]) for key in self.corpus.keys)
        return np.array([ids.setdefault(base, len(ids)) for base in bases], np.int32)[self.corpus.key_ids]

    def _get_target_ids(self, references: Ragged, sequences: Ragged) -> np.ndarray:
        """Output ids. A word that cannot be generated or copied takes that of an input word with its base."""
        ids = self._get_output_ids(references, sequences)
        if (ids == UNKNOWN).any():
            positions = find_first_positions(
                references.map_values(self._base_ids), sequences.map_values(self._base_ids)
            )
            mask = (ids == UNKNOWN) & (positions >= 0)
            if mask.any():
                indices = sequences.offsets[references.row_indices[mask]] + positions[mask]
                ids[mask] = self._get_output_ids(sequences, sequences)[indices]
        return ids

    def _build_targets(self, references: Ragged, sequences: Ragged) -> tuple[np.ndarray, np.ndarray]:
        ids, directions = (
            self._get_target_ids(references, sequences),
            self._bracket_directions[references.values],
        )
        # A bracketed word that cannot be emitted, such as a ticker, is removed with its brackets. Otherwise
        # the model would learn to open brackets that it cannot fill.
        is_bracketed = (ids == UNKNOWN) & (np.roll(directions, 1) > 0) & (np.roll(directions, -1) < 0)
        mask = ~(is_bracketed | np.roll(is_bracketed, 1) | np.roll(is_bracketed, -1))
        target_ids = Ragged(ids, references.offsets).filter(mask)
        targets = np.pad(target_ids.to_padded(PAD), [(0, 0), (0, 1)], constant_values=PAD)
        targets[np.arange(len(target_ids)), target_ids.lengths] = END
        types = Ragged(references.values[mask].astype(np.int64), compute_offsets(target_ids.lengths))
        return targets, np.pad(types.to_padded(-1), [(0, 0), (0, 1)], constant_values=-1)
