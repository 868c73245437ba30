"""Steps that continue a rewriter's training, on recent or on added pairs. The earlier steps stay cached."""

import numpy as np
import pyarrow as pa

from re3sum.neural.batches import sample_evenly
from re3sum.pipeline.steps import StepContext
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.storage.archive_rows import find_rows_by_id
from re3sum.storage.tables import read_candidates, read_table

_MIN_REPLAY_ROWS = 100  # Archived pairs are replayed beside the added ones, against forgetting.
_EPOCH_COUNTS = {"default": 4, "pretrained": 1}
_RATE_FACTOR = 0.3
_BATCH_SIZE = 8


def train_on_recent_rows(context: StepContext) -> None:
    archive, rows = read_table(context.inputs["archive"]), np.load(context.inputs["recent rows"])
    candidates = read_candidates(context.inputs["train candidates"])[rows]
    _continue_training(context, RetrievalBatch.for_training(archive.take(rows), archive, candidates), 1)


def train_on_added_pairs(context: StepContext) -> None:
    archive, added = read_table(context.inputs["archive"]), read_table(context.inputs["texts"])
    is_replaced = np.isin(archive["origin"].to_numpy(), added["origin"].to_numpy())
    is_replaced[find_rows_by_id(archive, added["id"].to_pylist())] = True
    rows = np.flatnonzero(~is_replaced)
    rows = rows[sample_evenly(len(rows), max(len(added), _MIN_REPLAY_ROWS))] if len(rows) else rows
    candidates = [
        read_candidates(context.inputs["candidates"]),
        read_candidates(context.inputs["train candidates"])[rows],
    ]
    texts = pa.concat_tables([added, archive.take(rows)])
    batch = RetrievalBatch.for_training(texts, archive, Candidates.concat(candidates))
    # At the full rate, the noise of an update on a few pairs would change unrelated summaries.
    _continue_training(context, batch, min(len(added) / _MIN_REPLAY_ROWS, 1))


def _continue_training(context: StepContext, batch: RetrievalBatch, rate_scale: float) -> None:
    """No epoch is selected on dev, which may have an older style."""
    settings = context.settings
    training = settings.train.model_copy(
        update={
            "epochs": _EPOCH_COUNTS[settings.rewrite.model],
            "rate": rate_scale * _RATE_FACTOR * settings.train.rate,
            "batch": _BATCH_SIZE,
        }
    )
    paths = context.inputs["rewriter"], context.directory / "rewriter", context.scratch / "checkpoint"
    if settings.rewrite.model == "pretrained":
        from re3sum.rewrite.pretrained.training import continue_fine_tuning

        continue_fine_tuning(batch, training, *paths)
    else:
        from re3sum.rewrite.seq2seq.training import continue_training

        continue_training(batch, training, *paths)
