"""Longest common subsequences (LCS): the numerators of ROUGE-L and ROUGE-Lsum (Lin 2004, section 3).

The dynamic-programming table is never stored. It is computed bit-parallel in strips of 64 reference tokens,
one machine word per column (Hyyrö 2004): a bit is 0 where its reference token extends the LCS.
"""

from typing import NamedTuple

import numpy as np

from re3sum.kernels import compile_kernel

_STRIP_SIZE = 64
_ZERO, _ONE = np.uint64(0), np.uint64(1)


class SplitTexts(NamedTuple):
    """Token ids, divided into sentences, and those into texts."""

    tokens: np.ndarray  # (total,) int32
    sentence_starts: np.ndarray  # (sentences + 1,) into `tokens`
    text_starts: np.ndarray  # (texts + 1,) into `sentence_starts`


@compile_kernel()
def count_lcs_hits(
    texts: SplitTexts, hypotheses: np.ndarray, references: np.ndarray, vocabulary_size: int
) -> np.ndarray:
    """(pairs, 2) hits of ROUGE-L and ROUGE-Lsum, for two (pairs,) arrays of text indices."""
    tokens, sentence_starts, text_starts = texts
    hits = np.zeros((len(hypotheses), 2), np.int32)
    match_masks = np.zeros(vocabulary_size, np.uint64)
    unmatched_counts = np.zeros(vocabulary_size, np.int32)
    for pair in range(len(hypotheses)):
        hypothesis_starts = sentence_starts[
            text_starts[hypotheses[pair]] : text_starts[hypotheses[pair] + 1] + 1
        ]
        reference_starts = sentence_starts[
            text_starts[references[pair]] : text_starts[references[pair] + 1] + 1
        ]
        lcs_length = _compute_lcs_length(
            tokens[hypothesis_starts[0] : hypothesis_starts[-1]],
            tokens[reference_starts[0] : reference_starts[-1]],
            match_masks,
        )
        single_sentences = len(hypothesis_starts) == len(reference_starts) == 2
        hits[pair, 0] = lcs_length
        hits[pair, 1] = (
            lcs_length
            if single_sentences
            else _count_union_hits(tokens, hypothesis_starts, reference_starts, match_masks, unmatched_counts)
        )
    return hits


@compile_kernel()
def _process_strip(
    hypothesis: np.ndarray,
    strip: np.ndarray,  # At most 64 reference tokens.
    match_masks: np.ndarray,  # (vocabulary,) scratch, all 0 before and after.
    carries: np.ndarray,  # (hypothesis,) from the strip above; replaced by those for the strip below.
    columns: np.ndarray,  # (hypothesis,) receives the strip's columns.
) -> np.uint64:
    """Returns the last column."""
    for bit in range(len(strip)):
        match_masks[strip[bit]] |= _ONE << np.uint64(bit)
    column = ~_ZERO
    for position in range(len(hypothesis)):
        matches = column & match_masks[hypothesis[position]]
        partial = column + matches
        total = partial + np.uint64(carries[position])
        carries[position] = (partial < column) | (total < partial)
        columns[position] = column = total | (column - matches)
    for token in strip:
        match_masks[token] = 0
    return column


@compile_kernel()
def _compute_lcs_length(hypothesis: np.ndarray, reference: np.ndarray, match_masks: np.ndarray) -> int:
    carries = np.zeros(len(hypothesis), np.bool_)
    columns = np.empty(len(hypothesis), np.uint64)
    length = 0
    for start in range(0, len(reference), _STRIP_SIZE):
        gains = ~_process_strip(
            hypothesis, reference[start : start + _STRIP_SIZE], match_masks, carries, columns
        )
        while gains:
            gains &= gains - _ONE
            length += 1
    return length


@compile_kernel()
def _mark_lcs(
    hypothesis: np.ndarray, reference: np.ndarray, match_masks: np.ndarray, is_on_lcs: np.ndarray
) -> None:
    """Set the (reference,) `is_on_lcs` along one LCS. Ties resolve as in rouge-score."""
    strip_count = -(-len(reference) // _STRIP_SIZE)
    carries = np.zeros(len(hypothesis), np.bool_)
    columns = np.empty(len(hypothesis), np.uint64)
    # Checkpoints for recomputing each strip while backtracking: one byte per 64 cells of the table.
    strip_carries = np.zeros((strip_count, len(hypothesis)), np.bool_)
    for strip in range(1, strip_count):
        _process_strip(
            hypothesis,
            reference[(strip - 1) * _STRIP_SIZE : strip * _STRIP_SIZE],
            match_masks,
            carries,
            columns,
        )
        for position in range(len(carries)):
            strip_carries[strip, position] = carries[position]

    row, position = len(reference) - 1, len(hypothesis) - 1
    for strip in range(strip_count - 1, -1, -1):
        start = strip * _STRIP_SIZE
        _process_strip(
            hypothesis, reference[start : start + _STRIP_SIZE], match_masks, strip_carries[strip], columns
        )
        while row >= start and position >= 0:
            if reference[row] == hypothesis[position]:
                is_on_lcs[row] = True
                row, position = row - 1, position - 1
            elif columns[position] >> np.uint64(row - start) & _ONE:
                row -= 1
            else:
                position -= 1


@compile_kernel()
def _count_union_hits(
    tokens: np.ndarray,
    hypothesis_starts: np.ndarray,  # (sentences + 1,) offsets into `tokens`
    reference_starts: np.ndarray,  # The same for the reference.
    match_masks: np.ndarray,
    unmatched_counts: np.ndarray,  # (vocabulary,) scratch, all 0 before and after.
) -> int:
    """Count reference tokens on an LCS with any hypothesis sentence, clipped by the hypothesis's counts."""
    for token in tokens[hypothesis_starts[0] : hypothesis_starts[-1]]:
        unmatched_counts[token] += 1
    hits = 0
    for sentence in range(len(reference_starts) - 1):
        reference = tokens[reference_starts[sentence] : reference_starts[sentence + 1]]
        is_on_lcs = np.zeros(len(reference), np.bool_)
        for hypothesis_sentence in range(len(hypothesis_starts) - 1):
            _mark_lcs(
                tokens[hypothesis_starts[hypothesis_sentence] : hypothesis_starts[hypothesis_sentence + 1]],
                reference,
                match_masks,
                is_on_lcs,
            )
        for row in range(len(reference)):
            if is_on_lcs[row] and unmatched_counts[reference[row]]:
                unmatched_counts[reference[row]] -= 1
                hits += 1
    for token in tokens[hypothesis_starts[0] : hypothesis_starts[-1]]:
        unmatched_counts[token] = 0
    return hits
