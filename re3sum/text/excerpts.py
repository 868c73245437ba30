"""Reduces a long text to its highest-scoring sentences, in their original order."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from re3sum.text.lexicon import Lexicon, to_arrow
from re3sum.text.sentences import split_sentences
from re3sum.text.terms import UNSPACED, extract_terms
from re3sum.text.words import split_words

_WORD = regex.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+", regex.V1)
_CONTEXT_KERNEL = np.exp(-np.abs(np.arange(-12, 13)) / 4)  # An answer extends past the matching sentence.
_CONTEXT_WEIGHT = 2.0
_CENTRALITY_WEIGHT = 0.3  # Relative to the query's relevance.


def fit_sources(records: pa.Table, budget: int) -> tuple[pa.Table, int]:
    """Records whose sources have at most `budget` words and marks, and how many had to be reduced."""
    rows = np.flatnonzero(pc.utf8_length(records["source"]).to_numpy() > budget)
    if len(rows):
        rows = rows[Lexicon(split_words).encode(records["source"].take(rows)).lengths > budget]
    if not len(rows):
        return records, 0
    long_records = records.take(rows)
    reduced = extract_excerpts(long_records["source"].to_pylist(), long_records["query"].to_pylist(), budget)
    is_long = np.zeros(len(records), bool)
    is_long[rows] = True
    sources = pc.replace_with_mask(to_arrow(records["source"]), is_long, to_arrow(reduced))
    return records.set_column(records.column_names.index("source"), "source", sources), len(rows)


def extract_excerpts(sources: list[str], queries: list[str], budget: int) -> list[str]:
    """For each source, the sentences that best match its query, or the most central ones without one."""
    rows_by_source: dict[str, list[int]] = {}
    for row, source in enumerate(sources):
        rows_by_source.setdefault(source, []).append(row)
    excerpts = [""] * len(sources)
    for source, rows in rows_by_source.items():
        document = _Document(source, budget)
        for row in rows:
            excerpts[row] = document.extract_excerpt(queries[row])
    return excerpts


def extract_lead(source: str, word_count: int) -> str:
    """The first `word_count` words. Scripts without spaces count by character."""
    ends = [word.end() for word in islice(_WORD.finditer(source), word_count)]
    return source[: max(ends, default=0)]


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


class _Document:
    def __init__(self, source: str, budget: int) -> None:
        self._budget = budget
        # A piece of `budget` characters always fits, however the text is punctuated.
        piece_pattern = regex.compile(rf"\S.{{0,{budget - 1}}}(?!\S)|\S{{1,{budget}}}")
        sentences = split_sentences(source) or [""]
        length_mask = Lexicon(split_words).encode(sentences).lengths > budget
        self._sentences = [
            part
            for text, is_too_long in zip(sentences, length_mask, strict=True)
            for part in (piece_pattern.findall(text) if is_too_long else [text])
        ]
        self._lengths = Lexicon(split_words).encode(self._sentences).lengths
        self._lexicon = Lexicon(extract_terms)
        tokens = self._lexicon.encode(self._sentences)
        pairs = np.unique(tokens.row_indices << 32 | tokens.values)
        self._row_indices, self._term_ids = pairs >> 32, pairs & 0xFFFFFFFF
        sentence_counts = np.bincount(self._term_ids, minlength=len(self._lexicon))
        self._idf = np.log1p((len(tokens) - sentence_counts + 0.5) / (sentence_counts + 0.5))
        self._centrality = self._score_sentences(self._idf * np.log(np.maximum(sentence_counts, 1)))

    def extract_excerpt(self, query: str) -> str:
        query_terms = self._lexicon.fork().encode([query])
        relevance = self._score_sentences(
            self._idf**2 * np.isin(np.arange(len(self._idf)), query_terms.values)
        )
        if relevance.any():
            radius = len(_CONTEXT_KERNEL) // 2
            context_scores = np.convolve(relevance, _CONTEXT_KERNEL)[radius:-radius]
            length_weights = self._lengths / (self._lengths + 8)
            scores = relevance + _CONTEXT_WEIGHT * length_weights * context_scores / context_scores.max()
            scores += _CENTRALITY_WEIGHT * self._centrality
        else:
            scores = self._centrality.copy()
            scores[0] = np.inf  # The first sentence usually states the topic.
        remaining_budget, selected = self._budget, []
        for index in np.argsort(-scores, kind="stable").tolist():
            if self._lengths[index] <= remaining_budget:
                selected.append(index)
                remaining_budget -= self._lengths[index]
            elif remaining_budget < self._budget // 10:
                break
        return " ".join(self._sentences[index] for index in sorted(selected))

    def _score_sentences(self, weights: np.ndarray) -> np.ndarray:
        """(sentences,) in 0..1, from (terms,) weights."""
        totals = np.bincount(self._row_indices, weights[self._term_ids], len(self._lengths)) / np.sqrt(
            self._lengths + 10
        )
        return totals / (totals.max() or 1)
