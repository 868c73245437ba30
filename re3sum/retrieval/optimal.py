"""The Optimal oracle: the archive's template with the highest ROUGE against the reference.

With the repeats of an n-gram numbered within each text, ROUGE's clipped overlap is a count of shared terms.
Summaries of one length share F1's denominator, so the best of them is a sparse top-1 search. The best
summaries of all lengths are then compared.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.eval.ngrams import count_ngrams
from re3sum.indexes.postings import build_postings
from re3sum.indexes.top_k import search_top_k
from re3sum.text.ragged import Ragged, compute_offsets

_TOKENS_PER_BATCH = 4_000_000


def find_optimal_rows(summaries: Ragged, references: Ragged) -> np.ndarray:
    """(references,) int32: the summary with the highest mean of ROUGE-1 and ROUGE-2 F1.

    Ties go to the first row, so a reference that overlaps nothing gets row 0. Both sides hold ids from one
    `create_rouge_lexicon`. Scores are integers that float32 holds exactly for texts of up to 2,048 words.
    """
    best_rows, best_scores = np.zeros(len(references), np.int32), np.zeros(len(references))
    ngrams = _encode_ngrams(references)
    ngram_vocabulary = np.unique(ngrams.values)
    numbered = _number_repeats(_map_to_vocabulary(ngram_vocabulary, ngrams))
    term_vocabulary = np.unique(numbered.values)
    queries = _map_to_vocabulary(term_vocabulary, numbered)
    row_indices, is_unigram = queries.row_indices, ngram_vocabulary[numbered.values >> 32] < 1 << 32
    weights = np.ones(len(term_vocabulary))

    for length, rows in _group_rows_by_length(summaries):
        terms = _map_to_vocabulary(
            term_vocabulary,
            _number_repeats(_map_to_vocabulary(ngram_vocabulary, _encode_ngrams(summaries.take(rows)))),
        )
        # The mean F1 is word hits / words + bigram hits / bigrams, each total counted over both texts.
        unigram_counts, bigram_counts = np.maximum(
            count_ngrams(references.lengths) + count_ngrams(length), 1
        ).T
        query_weights = np.where(is_unigram, bigram_counts[row_indices], unigram_counts[row_indices]).astype(
            np.float64
        )
        indices, numerators = search_top_k(
            build_postings(terms, np.zeros(len(rows))), weights, queries, query_weights, k=1
        )
        top_rows, scores = (
            rows[indices[:, 0]],
            numerators[:, 0] / (unigram_counts * bigram_counts).astype(np.float64),
        )
        is_better = (scores > best_scores) | ((scores == best_scores) & (top_rows < best_rows))
        best_rows[is_better], best_scores[is_better] = top_rows[is_better], scores[is_better]
    return best_rows


def _group_rows_by_length(texts: Ragged) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each non-zero length with its rows, in ascending order and in batches that bound the memory."""
    order = texts.lengths.argsort(kind="stable")
    lengths, counts = np.unique(texts.lengths, return_counts=True)
    for length, rows in zip(lengths, np.split(order, counts.cumsum()), strict=False):
        if length:
            batch_size = _TOKENS_PER_BATCH // length + 1
            yield from (
                (length, rows[start : start + batch_size]) for start in range(0, len(rows), batch_size)
            )


def _encode_ngrams(texts: Ragged) -> Ragged:
    """Return unigram ids, and bigrams as `(first_id + 1) << 32 | second_id`, in int64."""
    words = texts.values.astype(np.int64)
    ngrams = np.stack([words, (np.roll(words, 1) + 1) << 32 | words], axis=1)
    is_valid = np.stack([np.ones(len(words), bool), texts.positions > 0], axis=1)
    return Ragged(ngrams.ravel(), 2 * texts.offsets).filter(is_valid.ravel())


def _map_to_vocabulary(vocabulary: np.ndarray, rows: Ragged) -> Ragged:
    """Replace each value by its int32 index in `vocabulary`, and drop values that are not in it."""
    indices = pc.index_in(pa.array(rows.values), pa.array(vocabulary)).fill_null(-1).to_numpy()
    return Ragged(indices, rows.offsets).filter(indices >= 0)


def _number_repeats(rows: Ragged) -> Ragged:
    """Sort each row and encode each value as `value << 32 | earlier_repeat_count`."""
    pairs, repeats = np.unique(rows.row_indices << 32 | rows.values, return_counts=True)
    runs = Ragged(np.repeat(pairs << 32, repeats), compute_offsets(repeats))
    return Ragged(runs.values | runs.positions, rows.offsets)
