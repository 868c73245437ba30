"""Chooses the examples as a set that covers the words which the summary is likely to have."""

import numpy as np
from scipy.special import softmax

from re3sum.corpus.records import build_search_texts
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.retrieval.batch import RetrievalBatch

_POOL_SIZE = 30
_SHARPNESS = 15  # Scales predicted ROUGE into softmax logits.
_SOURCE_WORD_WEIGHT = 0.5  # Added to the probability of a word that the text has.
_DECAY = 0.3  # Multiplies a word's weight for each chosen example that has it.
_RELEVANCE_WEIGHT = 0.5  # Of an example's predicted ROUGE, beside its gain in coverage.


def order_by_coverage(batch: RetrievalBatch, example_count: int) -> np.ndarray:
    """(texts, k) permutations of the candidates: the chosen set first, and the others in their order."""
    lexicon = create_rouge_lexicon()
    summaries, sources = map(lexicon.encode, (batch.archive["summary"], build_search_texts(batch.texts)))
    rows, scores = batch.candidates.rows, batch.candidates.scores
    order = np.tile(np.arange(rows.shape[1]), (len(rows), 1))
    for text_index, candidate_rows in enumerate(rows[:, :_POOL_SIZE]):
        pool = summaries.take(candidate_rows[candidate_rows >= 0])
        if len(pool) <= example_count or not len(pool.values):
            continue
        words, word_indices = np.unique(pool.values, return_inverse=True)
        has_word = np.zeros((len(pool), len(words)), bool)
        has_word[pool.row_indices, word_indices] = True
        chosen = _select_greedily(
            has_word, np.isin(words, sources[text_index]), scores[text_index, : len(pool)], example_count
        )
        order[text_index] = [*chosen, *np.delete(order[text_index], chosen)]
    return order


def _select_greedily(
    has_word: np.ndarray,  # (pool, words)
    is_source_word: np.ndarray,  # (words,)
    scores: np.ndarray,  # (pool,)
    example_count: int,
) -> list[int]:
    """The top candidate stays first, as it can be a correction. Repeated wording gains little."""
    weights = softmax(_SHARPNESS * scores) @ has_word + _SOURCE_WORD_WEIGHT * is_source_word
    weights /= weights.sum()
    chosen = [0]
    while len(chosen) < example_count:
        weights = np.where(has_word[chosen[-1]], _DECAY * weights, weights)
        gains = has_word @ weights + _RELEVANCE_WEIGHT * scores
        gains[chosen] = -np.inf
        chosen.append(int(gains.round(6).argmax()))
    return chosen
