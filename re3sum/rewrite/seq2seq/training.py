"""Training a rewriter from scratch."""

from pathlib import Path

import torch

from re3sum.neural.options import TrainOptions
from re3sum.neural.training import train_model
from re3sum.neural.vocabulary import WordVectors, initialize_embedding
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.objective import create_rewriter_task


def train_rewriter(
    batch: RetrievalBatch,
    dev: RetrievalBatch | None,
    options: RewriteOptions,
    train_options: TrainOptions,
    vectors: WordVectors | None,
    output_directory: Path,
    checkpoint_path: Path,
) -> None:
    torch.manual_seed(train_options.seed)
    model = Seq2SeqModel.create_untrained(batch.corpus, options)
    if vectors:
        initialize_embedding(model.network.embedding, vectors(model.vocabulary.words))
    task = create_rewriter_task(model, batch)
    dev_task = create_rewriter_task(model, dev) if dev else None
    model.training_results["history"] = train_model(
        model, task, dev_task, train_options, checkpoint_path, "rewriter"
    )
    model.save(output_directory)


def continue_training(
    batch: RetrievalBatch,
    options: TrainOptions,
    directory: Path,
    output_directory: Path,
    checkpoint_path: Path,
) -> None:
    """Train the model in `directory` further. Its vocabulary and constraints stay as they are."""
    model = Seq2SeqModel.load(directory)
    train_model(model, create_rewriter_task(model, batch), None, options, checkpoint_path, "update")
    model.save(output_directory)
