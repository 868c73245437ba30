"""`rerank`: training the reranker, and ordering each split's candidates with it."""

import numpy as np

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.errors import InputError
from re3sum.pipeline.inference import score_candidates
from re3sum.pipeline.stages.tables import iterate_candidate_shards, make_run_ids, read_texts_and_archive
from re3sum.pipeline.stages.training_data import load_training_batches, open_word_vectors
from re3sum.pipeline.steps import StepContext
from re3sum.rerank.feature_reranker import MAX_TRAINING_ROWS, train_reranker
from re3sum.rerank.registry import load_reranker
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.trec import read_run
from re3sum.storage.tables import SHARD_ROWS, read_table, write_table


def train_feature_reranker(context: StepContext) -> None:
    batch, dev = load_training_batches(context, MAX_TRAINING_ROWS)
    epochs, seed = context.settings.rerank.epochs, context.settings.train.seed
    train_reranker(
        batch,
        dev,
        epochs,
        seed,
        open_word_vectors(context),
        context.directory / "reranker",
        context.scratch / "checkpoint",
    )


def rerank_split(context: StepContext) -> None:
    texts, archive = read_texts_and_archive(context)
    run_file = context.files.get("rerank.run_file", [""])[0]
    reranker = (
        load_reranker(context.inputs["reranker"], context.settings.rerank.model, context.loader)
        if "reranker" in context.inputs and not run_file
        else None
    )
    # The training rows' lists contain each archived pair many times, so tokenise the archive once.
    corpus = TokenizedCorpus(archive, archive) if reranker and texts is archive else None
    for rows, path in iterate_candidate_shards(context, len(texts)):
        shard_path = context.inputs["candidates"] / f"{rows.start // SHARD_ROWS:05}.parquet"
        candidates = Candidates.from_table(read_table(shard_path))
        if run_file:
            k = candidates.rows.shape[1]
            run_rows, scores = read_run(
                run_file, make_run_ids(texts[rows], context.split), archive["id"], 4 * k
            )
            candidates = candidates.sort_by_scores(
                _look_up_run_scores(candidates, run_rows, scores, run_file)
            )
        elif reranker:
            batch = (
                RetrievalBatch.from_archive_rows(archive, corpus, rows, candidates)
                if corpus
                else RetrievalBatch.for_inference(texts[rows], archive, candidates)
            )
            candidates = candidates.sort_by_scores(score_candidates(reranker, batch))
        write_table(candidates.to_table(texts["id"][rows]), path)


def _look_up_run_scores(
    candidates: Candidates, run_rows: np.ndarray, scores: np.ndarray, name: str
) -> np.ndarray:
    """(texts, k); 0 for a candidate that the file omits."""
    if scores.size and not 0 <= scores.min() <= scores.max() <= 1:
        raise InputError(
            f"{name} has scores outside 0 to 1. The rewriter reads them as predicted ROUGE, so scale them."
        )
    return ((candidates.rows[..., None] == run_rows[:, None]) * scores[:, None]).max(axis=2)
