"""The input of the training steps."""

import numpy as np
import pyarrow as pa

from re3sum.neural.batches import sample_evenly
from re3sum.neural.vocabulary import WordVectors
from re3sum.pipeline.steps import StepContext
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.storage.tables import read_candidates, read_table

_MAX_DEV_ROWS = 2_000  # Enough for selecting an epoch.


def load_training_batches(
    context: StepContext, max_rows: int | None = None, max_dev_rows: int = _MAX_DEV_ROWS
) -> tuple[RetrievalBatch, RetrievalBatch | None]:
    """Return the training batch, evenly sampled down to `max_rows`, and the dev batch if there is one."""
    archive = read_table(context.inputs["archive"])
    dev = read_table(context.inputs["dev"]) if "dev" in context.inputs else archive[:0]

    def load_split(split: str, texts: pa.Table, max_rows: int | None) -> RetrievalBatch:
        directory = context.inputs.get(f"{split} candidates")
        candidates = (
            read_candidates(directory) if directory else Candidates.from_rows(np.full((len(texts), 1), -1))
        )
        if max_rows and len(texts) > max_rows:
            rows = sample_evenly(len(texts), max_rows)
            texts, candidates = texts.take(rows), candidates[rows]
        return RetrievalBatch.for_training(texts, archive, candidates)

    return load_split("train", archive, max_rows), load_split("dev", dev, max_dev_rows) if len(dev) else None


def open_word_vectors(context: StepContext) -> WordVectors | None:
    if "rewrite.word_vectors" in context.files:
        from re3sum.neural.vector_files import load_word_vectors

        return load_word_vectors(context.files["rewrite.word_vectors"][0])
    if "encoder" in context.inputs:
        from re3sum.neural.sentence_encoder import SentenceEncoder

        return SentenceEncoder.load(context.inputs["encoder"]).encode
    return None
