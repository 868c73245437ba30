"""The paper's template types other than Rerank, each as a ranked list."""

import numpy as np
import pyarrow as pa

from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.retrieval.batch import compute_true_rouge
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.optimal import find_optimal_rows

TEMPLATE_TYPES = ("random", "first", "rerank", "max", "optimal")


def select_random(text_count: int, archive_size: int, k: int, seed: int) -> Candidates:
    return Candidates.from_rows(np.random.default_rng(seed).integers(archive_size, size=(text_count, k)))


def select_first(reranked: Candidates) -> Candidates:
    """Restore the retrieval order."""
    order = np.argsort(np.where(reranked.rows < 0, np.inf, reranked.retrieval_ranks), axis=1, kind="stable")
    return reranked.apply_order(order)


def select_max_oracle(texts: pa.Table, archive: pa.Table, reranked: Candidates) -> Candidates:
    """Put the candidate with the highest true ROUGE first. Ties favour the better retrieval rank."""
    retrieved = select_first(reranked)
    best = compute_true_rouge(texts, archive, retrieved.rows).argmax(axis=1)
    return reranked.move_to_front(
        retrieved.rows[np.arange(len(texts)), best], retrieved.scores[np.arange(len(texts)), best]
    )


def select_optimal_oracle(texts: pa.Table, archive: pa.Table, reranked: Candidates) -> Candidates:
    """Put the archive's summary with the highest true ROUGE first."""
    lexicon = create_rouge_lexicon()
    rows = find_optimal_rows(lexicon.encode(archive["summary"]), lexicon.encode(texts["summary"]))
    return reranked.move_to_front(rows, reranked.scores[:, 0])
