"""The one inference path of the stages, the evaluation and `Summarizer`. It never sees a reference."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.corpus.records import drop_references
from re3sum.errors import InputError
from re3sum.rerank.base import Reranker
from re3sum.retrieval.base import Retriever, RowFilter
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates


def retrieve_candidates(
    retriever: Retriever, records: pa.Table, k: int, exclude: RowFilter | None
) -> Candidates:
    """A record with an empty source gets no candidates."""
    candidates = retriever.retrieve_candidates(drop_references(records), k, exclude)
    candidates.rows[pc.binary_length(records["source"]).to_numpy() == 0] = -1
    return candidates


def score_candidates(reranker: Reranker, batch: RetrievalBatch) -> np.ndarray:
    """(text_count, k) float32 in 0..1."""
    scores, rows = np.asarray(reranker.score_candidates(batch), np.float32), batch.candidates.rows
    if scores.shape != rows.shape or not ((scores >= 0) & (scores <= 1) | (rows < 0)).all():
        raise InputError(
            f"rerank.model: score_candidates must return an array of shape {rows.shape} with values from "
            "0 to 1, which the rewriter reads as predicted ROUGE."
        )
    return scores
