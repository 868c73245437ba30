"""Properties of beam search outputs that need the network's ids: relevance and predicted ROUGE."""

import numpy as np

from re3sum.neural.vocabulary import PAD, RESERVED
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.seq2seq.collator import Batch, gather_outputs

_LENGTH_RATIO = 1.2  # A reference also has words that the input lacks.


def mask_relevant_outputs(
    batch: Batch,
    is_word: np.ndarray,  # (texts, output ids), False for punctuation
    statistics: TargetStatistics,
    outputs: np.ndarray,  # (texts, hypotheses, steps)
) -> np.ndarray:  # (texts, hypotheses)
    """True if an output shares a word with its text.

    Any word suffices for an in-vocabulary text if the archive's summaries often share none with theirs.
    """
    text_ids, is_in_text = batch.text_outputs(), np.zeros(is_word.shape, bool)
    np.put_along_axis(is_in_text, text_ids, True, 1)
    is_text_word = np.take_along_axis(is_word, text_ids, 1)
    is_in_vocabulary = 2 * (is_text_word & (batch.words >= RESERVED)).sum(axis=1) >= is_text_word.sum(axis=1)
    allows_any_word = is_in_vocabulary & (not statistics.requires_overlap)
    is_relevant = gather_outputs(is_word & (is_in_text | allows_any_word[:, None]), outputs).any(axis=2)
    return is_relevant & ~statistics.mask_short_texts((text_ids != PAD).sum(axis=1))[:, None]


def predict_rouge(
    batch: Batch,
    is_word: np.ndarray,  # (texts, output ids), False for punctuation
    outputs: np.ndarray,  # (texts, hypotheses, steps)
    word_probabilities: np.ndarray,  # (texts, words): the encoder's estimate that the reference has the word
) -> np.ndarray:  # (texts, hypotheses)
    """Return the expected ROUGE-1 F1 under `word_probabilities`, averaged over a word's positions."""
    is_input_word = is_word[:, -batch.outputs.shape[1] :]
    probabilities = np.zeros(is_word.shape)
    flat_indices = is_input_word.nonzero()[0] * is_word.shape[1] + batch.outputs[is_input_word]
    unique_indices, groups = np.unique(flat_indices, return_inverse=True)
    totals = np.bincount(groups, word_probabilities[is_input_word])
    probabilities.flat[unique_indices] = totals / np.bincount(groups)
    sorted_ids = np.sort(outputs, axis=2)
    hits = (gather_outputs(probabilities, sorted_ids) * (np.diff(sorted_ids, prepend=PAD) != 0)).sum(axis=2)
    reference_lengths = _LENGTH_RATIO * probabilities.sum(axis=1, keepdims=True) + 1
    return 2 * hits / ((outputs != PAD).sum(axis=2) + reference_lengths)
