"""`rewrite`: training the rewriter, and summarising the test rows with it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from re3sum import distributed
from re3sum.neural.devices import get_inference_chunk_size
from re3sum.pipeline.stages.tables import read_texts_and_archive
from re3sum.pipeline.stages.training_data import load_training_batches, open_word_vectors
from re3sum.pipeline.steps import StepContext
from re3sum.progress import log, track_progress
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.base import Prediction, SupportsTemplateOrder
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.registry import load_generator
from re3sum.rewrite.selection.generator import SummaryGenerator
from re3sum.rewrite.seq2seq.training import train_rewriter
from re3sum.storage.tables import read_candidates, write_table

_MIN_PAIR_COUNT = 500


def train_seq2seq(context: StepContext) -> None:
    batch, dev = load_training_batches(context)
    if len(batch) < _MIN_PAIR_COUNT:
        log.warning(
            f"A rewriter trained from scratch on {len(batch):,} pairs often writes garbled text. "
            "Read its summaries, and compare `--preset lora`."
        )
    settings, checkpoint = context.settings, context.scratch / "checkpoint"
    train_rewriter(
        batch,
        dev,
        settings.rewrite,
        settings.train,
        open_word_vectors(context),
        context.directory / "rewriter",
        checkpoint,
    )


def rewrite_split(context: StepContext) -> None:
    texts, archive = read_texts_and_archive(context)
    generator, candidates = open_generator(context), read_candidates(context.inputs["candidates"])
    candidates = select_templates(generator, texts, archive, candidates)
    rank, world_size = distributed.get_rank(), distributed.get_world_size()
    local_rows = slice(len(texts) * rank // world_size, len(texts) * (rank + 1) // world_size)
    shards = distributed.gather_objects(
        list(
            generate_predictions(
                generator, texts[local_rows], archive, candidates[local_rows], context.settings.decode
            )
        )
    )
    if not distributed.is_main_process():
        return
    predictions = [prediction for shard in shards for prediction in shard]
    reasons = [list(prediction.review_reasons) for prediction in predictions]
    table = pa.table(
        {
            "id": texts["id"],
            "summary": pa.array([prediction.text for prediction in predictions], pa.large_string()),
            "confidence": pa.array([prediction.confidence for prediction in predictions], pa.float64()),
            "needs_review": pa.array(list(map(bool, reasons)), pa.bool_()),
            "review_reasons": pa.array(reasons, pa.list_(pa.string())),
        }
    )
    write_table(table, context.directory / "summaries.parquet")


def open_generator(context: StepContext) -> SummaryGenerator:
    inputs = context.inputs
    return load_generator(
        inputs["rewriter"],
        inputs.get("calibration.json"),
        inputs.get("entailment"),
        model_name=context.settings.rewrite.model,
        constraint_names=context.settings.decode.constraints,
        loader=context.loader,
        chat_model_directory=inputs.get("chat-model"),
        response_cache_directory=context.scratch / "responses",
    )


def select_templates(
    generator: SummaryGenerator, texts: pa.Table, archive: pa.Table, reranked: Candidates
) -> Candidates:
    """Return the candidates with those that the rewriter chooses to read first."""
    if not isinstance(generator.rewriter, SupportsTemplateOrder):
        return reranked
    batch = RetrievalBatch.for_inference(texts, archive, reranked)
    return reranked.apply_order(generator.rewriter.order_templates(batch))


def generate_predictions(
    generator: SummaryGenerator,
    texts: pa.Table,
    archive: pa.Table,
    candidates: Candidates,
    options: DecodeOptions,
    chosen: bool = False,
) -> Iterator[Prediction]:
    for start in track_progress(range(0, len(texts), get_inference_chunk_size()), "rewriting"):
        rows = slice(start, start + get_inference_chunk_size())
        batch = RetrievalBatch.for_inference(texts[rows], archive, candidates[rows])
        yield from generator.generate_summaries(replace(batch, chosen=np.full(len(batch), chosen)), options)
