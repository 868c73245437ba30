"""Applies added pairs as corrections of the same text or of similar texts."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from re3sum.corpus.records import build_search_texts
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.duplicates import compute_source_similarity
from re3sum.rewrite.base import Prediction
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.polarity import may_reverse
from re3sum.storage.archive import ArchiveSnapshot
from re3sum.storage.archive_rows import compute_text_keys
from re3sum.summarizer.analogy import adapt_summary

_MIN_SIMILARITY = 0.5  # The ROUGE-2 F1 between sources from which an added pair applies to a text.


def include_exact_corrections(
    candidates: Candidates, records: pa.Table, snapshot: ArchiveSnapshot
) -> Candidates:
    """Add a text's own correction, which a search misses if the text has only stop words."""
    if not snapshot.corrections:
        return candidates
    rows = np.array([snapshot.corrections.get(key, -1) for key in compute_text_keys(records)])
    is_missing = (candidates.rows != rows[:, None]).all(axis=1)
    return candidates.move_to_front(np.where(is_missing, rows, -1), candidates.scores[:, 0])


def apply_corrections(
    batch: RetrievalBatch, records: pa.Table, is_added: np.ndarray, guard: FaithfulnessConstraint
) -> tuple[RetrievalBatch, dict[int, Prediction]]:
    """Move the most similar added pair first, and drop similar ones that may have the opposite meaning.

    Also return, by text index, the summaries that are copied or adapted from an added pair.
    """
    retrieved = batch.candidates
    rows = np.where(is_added[retrieved.rows], retrieved.rows, -1)
    if (rows < 0).all():
        return batch, {}
    queries, archived = (
        pa.table({"source": build_search_texts(table)}) for table in (records, batch.archive)
    )
    similarity = compute_source_similarity(queries, archived, rows)
    texts, precedents, summaries = (
        column.to_pylist() for column in (queries["source"], archived["source"], batch.archive["summary"])
    )
    text_keys, archive_keys = compute_text_keys(records), compute_text_keys(batch.archive)
    first_ranks, is_reversed, predictions = np.full(len(rows), -1), np.zeros(rows.shape, bool), {}
    # Of equally close pairs, the newest has the lowest row.
    for text, order in enumerate(np.lexsort((rows, -similarity))):
        exact_ranks = [
            rank
            for rank in order
            if rows[text, rank] >= 0 and archive_keys[rows[text, rank]] == text_keys[text]
        ]
        if exact_ranks:
            first_ranks[text], predictions[text] = (
                exact_ranks[0],
                Prediction(summaries[rows[text, exact_ranks[0]]], 1.0),
            )
            continue
        for rank in order[similarity[text, order] >= _MIN_SIMILARITY]:
            analogy = texts[text], precedents[rows[text, rank]], summaries[rows[text, rank]]
            is_reversed[text, rank] = may_reverse(*analogy)
            if first_ranks[text] < 0 and not is_reversed[text, rank]:
                first_ranks[text] = rank
                if summary := adapt_summary(*analogy, guard):
                    predictions[text] = Prediction(summary, round(float(similarity[text, rank]), 3))
    first_cells = np.arange(len(rows)), first_ranks
    candidates = retrieved.drop_masked(is_reversed).move_to_front(
        np.where(first_ranks < 0, -1, rows[first_cells]), retrieved.scores[first_cells]
    )
    return replace(batch, candidates=candidates, chosen=first_ranks >= 0), predictions
