"""Per-word features from the candidates: how often their summaries keep, add or drop the word."""

import numpy as np

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.kernels import compile_kernel
from re3sum.text.ragged import Ragged

EVIDENCE_SIZE = 10  # Features per word.
_SMOOTHING = 0.03


def compute_word_evidence(corpus: TokenizedCorpus, stems: Ragged, rows: np.ndarray) -> np.ndarray:
    """(words, EVIDENCE_SIZE) in 0..1, for the words `stems[i]` and the ranked candidates `rows[i]`.

    With uniform and with rank-discounted weights: the fraction of candidates with the word in their summary,
    in their source and in both, then P(in summary | in source) and P(in summary | not in source).
    """
    weights = np.stack([np.ones(rows.shape[1]), 1 / np.arange(1.5, rows.shape[1] + 1)], axis=1)
    weights = weights * (rows >= 0)[..., None]  # (texts, k, 2)
    weights = (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)).astype(np.float32)
    summaries, sources = corpus.summaries, corpus.precedents
    fractions = _sum_candidate_weights(
        stems.values.astype(np.int32),
        stems.offsets,
        (summaries.values, summaries.offsets, sources.values, sources.offsets),
        corpus.stem_ids,
        np.ascontiguousarray(rows, np.int32),
        weights,
    )
    in_summary, in_source, in_both = fractions.transpose(1, 0, 2)
    keep_rate = in_both / (in_source + _SMOOTHING)
    add_rate = (in_summary - in_both) / (1 - in_source + _SMOOTHING)
    # The square root spreads out small fractions, which most words have.
    return np.sqrt(np.hstack([in_summary, in_source, in_both, keep_rate, add_rate]).clip(0, 1))


def find_first_positions(stems: Ragged, sequences: Ragged) -> np.ndarray:
    """(words,) the first position of each value of `stems[i]` in `sequences[i]`, or -1."""
    vocabulary_size = int(max(stems.values.max(initial=0), sequences.values.max(initial=0))) + 1
    return _find_first_positions(
        stems.values.astype(np.int32),
        stems.offsets,
        sequences.values.astype(np.int32),
        sequences.offsets,
        vocabulary_size,
    )


@compile_kernel()
def _find_first_positions(
    stems: np.ndarray,
    stem_offsets: np.ndarray,
    sequences: np.ndarray,
    offsets: np.ndarray,
    vocabulary_size: int,
) -> np.ndarray:
    positions = np.empty(len(stems), np.int64)
    position_by_id = np.full(vocabulary_size, -1, np.int32)
    for row in range(len(offsets) - 1):
        for index in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            position_by_id[sequences[index]] = index - offsets[row]
        for index in range(stem_offsets[row], stem_offsets[row + 1]):
            positions[index] = position_by_id[stems[index]]
        for index in range(offsets[row], offsets[row + 1]):
            position_by_id[sequences[index]] = -1
    return positions


@compile_kernel()
def _sum_candidate_weights(
    stems: np.ndarray,
    stem_offsets: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    stem_ids: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """(words, 3, 2): the weights of the candidates with the word in their summary, source and both."""
    summaries, summary_starts, sources, source_starts = pairs
    fractions = np.zeros((len(stems), 3, 2), np.float32)
    slot_by_stem = np.full(len(stem_ids), -1, np.int32)
    last_summary, last_source = np.full(len(stems), -1, np.int32), np.full(len(stems), -1, np.int32)
    for text in range(len(rows)):
        start, end = stem_offsets[text], stem_offsets[text + 1]
        for index in range(start, end):
            slot_by_stem[stems[index]] = index
        for rank in range(rows.shape[1]):
            row = rows[text, rank]
            if row < 0:
                continue
            for index in range(source_starts[row], source_starts[row + 1]):
                slot = slot_by_stem[stem_ids[sources[index]]]
                if slot >= 0 and last_source[slot] != rank:
                    last_source[slot] = rank
                    for weighting in range(2):
                        fractions[slot, 1, weighting] += weights[text, rank, weighting]
            for index in range(summary_starts[row], summary_starts[row + 1]):
                slot = slot_by_stem[stem_ids[summaries[index]]]
                if slot >= 0 and last_summary[slot] != rank:
                    last_summary[slot] = rank
                    for weighting in range(2):
                        fractions[slot, 0, weighting] += weights[text, rank, weighting]
                        fractions[slot, 2, weighting] += weights[text, rank, weighting] * (
                            last_source[slot] == rank
                        )
        for index in range(start, end):
            for field in range(3):
                for weighting in range(2):
                    fractions[index, field, weighting] = fractions[
                        slot_by_stem[stems[index]], field, weighting
                    ]
        for index in range(start, end):
            slot_by_stem[stems[index]] = -1
    return fractions
