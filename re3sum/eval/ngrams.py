"""Clipped unigram and bigram overlap: the numerators of ROUGE-1 and ROUGE-2."""

import numpy as np

from re3sum.kernels import compile_kernel
from re3sum.text.ragged import Ragged


def count_ngram_overlap(
    candidates: Ragged, references: Ragged, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compare reference i with the candidates `rows[i]`, where -1 is an empty text.

    `rows` is (references, k). Returns the hits (references, k, 2) and candidate lengths (references, k).
    """
    if rows.min(initial=-1) < -1:  # NumPy would count from the end, and the kernel checks no bounds.
        raise IndexError(f"Candidate row {rows.min()} is neither a row nor -1")
    starts = candidates.offsets[rows]
    lengths = np.where(rows < 0, 0, candidates.offsets[rows + 1] - starts)
    if len(candidates.values):
        # Prefetch each candidate's first and last token. Here the cache misses overlap; in the kernel they
        # would be serial, and take several times as long as the counting.
        candidates.values.take(np.stack([starts, starts + lengths - 1], axis=-1), mode="clip")
    return _count_hits(candidates.values, starts, lengths, references.values, references.offsets), lengths


def count_ngrams(lengths: np.ndarray) -> np.ndarray:
    """Map (...) token counts to (..., 2) unigram and bigram counts."""
    return np.stack([lengths, np.maximum(lengths - 1, 0)], axis=-1)


@compile_kernel()
def _count_hits(
    tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray, references: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    hits = np.zeros((starts.shape[0], starts.shape[1], 2), np.int32)
    unknown_id = 0  # Above every reference token; represents all larger ids.
    for token in references:
        unknown_id = max(unknown_id, token + 1)
    # Each distinct word and bigram of the current reference has a slot. Slot 0 is "not in the reference".
    slot_by_token = np.zeros(unknown_id + 1, np.int32)
    max_slots = 2 * len(references) + 1
    reference_counts = np.zeros(max_slots, np.int32)
    candidate_counts = np.zeros(max_slots, np.int32)
    # A linked list from a word through the bigrams that it starts.
    next_slots = np.zeros(max_slots, np.int32)
    second_slots = np.zeros(max_slots, np.int32)  # The slot of a bigram's second word.

    for row in range(len(starts)):
        reference = references[offsets[row] : offsets[row + 1]]
        slot_count, previous = 1, 0
        for token in reference:
            if slot_by_token[token] == 0:
                slot_by_token[token] = slot_count
                slot_count += 1
            word = int(slot_by_token[token])
            reference_counts[word] += 1
            if previous:
                bigram = _find_bigram(next_slots, second_slots, previous, word)
                if bigram == 0:
                    bigram = slot_count
                    slot_count += 1
                    second_slots[bigram], next_slots[bigram], next_slots[previous] = (
                        word,
                        next_slots[previous],
                        bigram,
                    )
                reference_counts[bigram] += 1
            previous = word

        for column in range(starts.shape[1]):
            unigram_hits = bigram_hits = previous = 0
            for index in range(starts[row, column], starts[row, column] + lengths[row, column]):
                word = int(slot_by_token[min(tokens[index], unknown_id)])
                candidate_counts[word] += 1
                unigram_hits += candidate_counts[word] <= reference_counts[word]
                if previous * word:  # One branch instead of two, as each is hard to predict.
                    bigram = _find_bigram(next_slots, second_slots, previous, word)
                    candidate_counts[bigram] += 1
                    bigram_hits += candidate_counts[bigram] <= reference_counts[bigram]
                previous = word
            hits[row, column, 0], hits[row, column, 1] = unigram_hits, bigram_hits
            candidate_counts[:slot_count] = 0

        reference_counts[:slot_count] = 0
        next_slots[:slot_count] = 0
        for token in reference:
            slot_by_token[token] = 0
    return hits


@compile_kernel(inline="always")
def _find_bigram(next_slots: np.ndarray, second_slots: np.ndarray, first_word: int, second_word: int) -> int:
    bigram = next_slots[first_word]
    while bigram and second_slots[bigram] != second_word:
        bigram = next_slots[bigram]
    return bigram
