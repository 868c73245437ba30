"""The reranker's training labels: the ROUGE of each candidate template against the reference."""

import numpy as np

from re3sum.eval.ngrams import count_ngram_overlap, count_ngrams
from re3sum.text.ragged import Ragged
from re3sum.threads import map_slices

_PAIR_BATCH_SIZE = 16_384  # Few enough that their tokens stay in the CPU cache.


def compute_pair_f1(candidates: Ragged, references: Ragged, rows: np.ndarray) -> np.ndarray:
    """(n, k, 2) float32 ROUGE-1 and ROUGE-2 F1 in 0..1, of candidate `rows[i, j]` against reference i.

    `rows` is (n, k), and -1 scores 0. Both sides hold ids from one `create_rouge_lexicon`.
    """
    if len(rows) != len(references):
        raise ValueError(f"{len(rows):,} rows of candidates for {len(references):,} references")
    f1 = np.empty((*rows.shape, 2), np.float32)

    def score_batch(batch: slice) -> None:
        targets = references.take(np.arange(batch.start, batch.stop))
        hits, lengths = count_ngram_overlap(candidates, targets, rows[batch])
        total = count_ngrams(lengths) + count_ngrams(targets.lengths)[:, None]
        f1[batch] = 2 * hits / np.maximum(total, 1)

    map_slices(score_batch, len(rows), _PAIR_BATCH_SIZE // max(rows.shape[1], 1) + 1)
    return f1
