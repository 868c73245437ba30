"""Review features that depend on a text and its retrieved candidates, and not on its summary."""

import numpy as np

from re3sum.eval.labels import compute_pair_f1
from re3sum.retrieval.batch import RetrievalBatch


def compute_similarities(batch: RetrievalBatch) -> dict[str, np.ndarray]:
    """(texts,) cosine and stem overlap (F1) of the closest archived source. A missing cosine is NaN."""
    corpus, candidates = batch.corpus, batch.candidates
    archived, texts = (
        rows.filter(corpus.word_sizes[rows.values] > 0).map_values(corpus.stem_ids)
        for rows in (corpus.precedents, corpus.texts)
    )
    cosines = candidates.dense.max(axis=1).astype(float)
    return {
        "dense_similarity": np.where(cosines != 0, cosines, np.nan),
        "lexical_similarity": compute_pair_f1(archived, texts, candidates.rows)[..., 0]
        .max(axis=1)
        .astype(float),
    }
