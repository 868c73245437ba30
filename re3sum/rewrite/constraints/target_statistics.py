"""Statistics of the archive's summaries: lengths, repetitions and overlap with the texts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.retrieval.evidence import find_first_positions
from re3sum.text.ragged import Ragged
from re3sum.text.words import BRACKETS

# In words and marks. Sources are already within `data.max_words`; MAX_TEXT_LENGTH also bounds a query.
MAX_SUMMARY_LENGTH, MAX_TEXT_LENGTH = 400, 20_000
_MAX_RARE_FRACTION = 0.1  # A pattern in fewer of the archive's summaries is forbidden.
_LENGTH_MARGIN = 2
_MIN_EXPECTED_ENDINGS = 8
_METADATA_KEYS = {  # Field -> its key in `model.json`.
    "min_length": "shortest",
    "median_length": "typical",
    "max_length": "longest",
    "max_length_ratio": "stretch",
    "min_text_length": "shortest_text",
    "no_repeat_ngram_size": "unrepeated",
    "requires_overlap": "grounded",
    "non_final_keys": "unfinished",
    "paired_brackets": "paired",
}


@dataclass(frozen=True)
class TargetStatistics:
    """Lengths are in words and marks."""

    min_length: int
    median_length: int
    max_length: int
    max_length_ratio: float  # Of a summary to its text.
    min_text_length: int
    no_repeat_ngram_size: int
    requires_overlap: bool  # Summaries share a word with their texts.
    non_final_keys: list[str]  # Frequent words that almost never end a summary, such as "in".
    paired_brackets: str = ""  # The opening brackets that summaries close.

    @classmethod
    def from_corpus(cls, corpus: TokenizedCorpus, rows: np.ndarray) -> Self:
        texts, summaries = corpus.texts.take(rows), corpus.references.take(rows, MAX_SUMMARY_LENGTH)
        min_length, median_length, max_length = np.quantile(summaries.lengths, [0.02, 0.5, 0.995]).round()
        stems = summaries.filter(corpus.word_sizes[summaries.values] > 0).map_values(corpus.stem_ids)
        is_copied = find_first_positions(stems, texts.map_values(corpus.stem_ids)) >= 0
        keys = summaries.map_values(corpus.key_ids)
        ending_counts = np.bincount(keys.values[keys.offsets[1:] - 1], minlength=len(corpus.keys))
        # The ending counts if every word were equally likely to end a summary.
        expected_counts = np.bincount(keys.values, minlength=len(corpus.keys)) * len(keys) / len(keys.values)
        is_non_final = (expected_counts >= _MIN_EXPECTED_ENDINGS) & (
            ending_counts <= _MAX_RARE_FRACTION * expected_counts
        )
        rare_sizes = (
            size for size in (2, 3) if _compute_repetition_fraction(keys, size) < _MAX_RARE_FRACTION
        )
        return cls(
            min_length=max(int(min_length), 1),
            median_length=max(int(median_length), 1),
            max_length=int(max_length) + _LENGTH_MARGIN,
            max_length_ratio=float(np.quantile(summaries.lengths / np.maximum(texts.lengths, 1), 0.995)),
            min_text_length=int(np.quantile(texts.lengths, 0.002)),
            no_repeat_ngram_size=next(rare_sizes, 4),
            requires_overlap=len(np.unique(stems.row_indices[is_copied]))
            > (1 - _MAX_RARE_FRACTION) * len(rows),
            non_final_keys=[corpus.keys[key_id] for key_id in np.flatnonzero(is_non_final)],
            paired_brackets="".join(opening for opening in BRACKETS if _is_paired(opening, keys, corpus)),
        )

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        return cls(**{name: metadata[key] for name, key in _METADATA_KEYS.items() if key in metadata})

    def to_metadata(self) -> dict[str, Any]:
        return {key: getattr(self, name) for name, key in _METADATA_KEYS.items()}

    def compute_length_bounds(self, text_lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The minimum and maximum length of each text's summary."""
        max_lengths = np.maximum(np.ceil(self.max_length_ratio * text_lengths), text_lengths + _LENGTH_MARGIN)
        # A short text may support fewer words than any summary of the archive has.
        min_lengths = np.minimum(self.min_length, text_lengths // 3).clip(1)
        return min_lengths, np.minimum(max_lengths, self.max_length).astype(np.int64)

    def mask_short_texts(self, text_lengths: np.ndarray) -> np.ndarray:
        """True for a text shorter than the archive's texts and summaries, which is its own summary."""
        return text_lengths < min(self.min_length, self.min_text_length)


def _is_paired(opening: str, summary_keys: Ragged, corpus: TokenizedCorpus) -> bool:
    """False where the brackets serve as arrows or list numbers."""
    opening_counts, closing_counts = (
        summary_keys.filter((np.array(corpus.keys, object) == mark)[summary_keys.values]).lengths
        for mark in (opening, BRACKETS[opening])
    )
    unbalanced_count = np.count_nonzero(opening_counts != closing_counts)
    return bool(unbalanced_count <= _MAX_RARE_FRACTION * np.count_nonzero(opening_counts + closing_counts))


def _compute_repetition_fraction(summaries: Ragged, size: int) -> float:
    """The fraction of summaries that repeat an n-gram of this `size`."""
    ngrams = np.column_stack(
        [summaries.row_indices, *(np.roll(summaries.values, shift) for shift in range(size))]
    )
    distinct, counts = np.unique(ngrams[summaries.positions >= size - 1], axis=0, return_counts=True)
    return len(np.unique(distinct[counts > 1, 0])) / len(summaries)
