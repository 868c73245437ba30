"""The properties of an archive that decide which rewriter suits it."""

from collections import Counter
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple, Self

import pyarrow as pa

from re3sum.corpus.records import build_search_texts
from re3sum.neural.batches import sample_evenly
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.terms import split_plain_words

_SAMPLE_SIZE = 500
_MIN_FORMULA_FRACTION = 0.2  # A word in this fraction of the summaries is part of the archive's formula.
_MIN_PHRASE_COUNT = 4  # So is a bigram in this many summaries of the sample.
# English prose has 0.25 to 0.45. Dutch and German share some of the words, and stay below.
_MIN_FUNCTION_WORD_FRACTION = 0.15


class ArchiveProfile(NamedTuple):
    pair_count: int
    text_length: float  # The mean, in words.
    summary_length: float  # The median, in words.
    novelty: float  # The mean fraction of a summary's bigrams that neither its text nor the formula supplies.
    is_english: bool

    @classmethod
    def from_archive(cls, archive: pa.Table) -> Self:
        sample = archive.take(sample_evenly(len(archive), _SAMPLE_SIZE))
        texts, summaries = (
            [split_plain_words(text) for text in column.to_pylist()]
            for column in (build_search_texts(sample), sample["summary"])
        )
        counts = Counter(word for words in summaries for word in set(words))
        min_count = max(_MIN_FORMULA_FRACTION * len(summaries), 2)
        formula = {word for word, count in counts.items() if count >= min_count}
        bigram_counts = Counter(bigram for words in summaries for bigram in set(pairwise(words)))
        phrases = {bigram for bigram, count in bigram_counts.items() if count >= _MIN_PHRASE_COUNT}
        word_count = sum(map(len, texts))
        function_word_count = sum(word in FUNCTION_WORDS for words in texts for word in words)
        return cls(
            len(archive),
            word_count / len(texts),
            median(map(len, summaries)),
            fmean(_compute_novelty(*pair, formula, phrases) for pair in zip(texts, summaries, strict=True)),
            function_word_count > _MIN_FUNCTION_WORD_FRACTION * word_count,
        )


def _compute_novelty(
    text: list[str], summary: list[str], formula: set[str], phrases: set[tuple[str, str]]
) -> float:
    known_bigrams, known_words = phrases.union(pairwise(text)), formula.union(text)
    novel_count = sum(
        bigram not in known_bigrams and (formula.isdisjoint(bigram) or not known_words.issuperset(bigram))
        for bigram in pairwise(summary)
    )
    return novel_count / max(len(summary) - 1, 1)
