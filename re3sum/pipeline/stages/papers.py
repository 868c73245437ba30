"""The training steps of the papers' presets."""

import torch

from re3sum.neural.options import TrainOptions
from re3sum.neural.vocabulary import Vocabulary
from re3sum.pipeline.stages.training_data import load_training_batches, open_word_vectors
from re3sum.pipeline.steps import StepContext
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.model import PaperModel
from re3sum.rewrite.papers.scaling import scale_learning_rate, scale_sizes
from re3sum.rewrite.papers.skip_thought import pretrain_skip_thought
from re3sum.rewrite.papers.training import (
    create_joint_reranker,
    create_separate_reranker,
    initialize_weights,
    train_paper_model,
)
from re3sum.rewrite.seq2seq.model import build_vocabularies
from re3sum.text.words import parse_word


def train_skip_thought(context: StepContext) -> None:
    batch, _ = load_training_batches(context)
    # `rewrite.model` is not among this step's settings.
    options = scale_sizes(context.settings.rewrite.model_copy(update={"model": "nema"}), len(batch))
    directory, checkpoint_path = context.directory / "skip-thought", context.scratch / "checkpoint"
    seed = context.settings.train.seed
    pretrain_skip_thought(batch, options, seed, open_word_vectors(context), directory, checkpoint_path)


def train_reranker(context: StepContext) -> None:
    (batch, dev), rerank_options = load_training_batches(context), context.settings.rerank
    options, train_options = _scale_options(context, len(batch))
    train_options = train_options.model_copy(update={"epochs": rerank_options.epochs or train_options.epochs})
    output_words, input_keys = build_vocabularies(batch.corpus, options, shared=True)
    vocabulary = Vocabulary([*(parse_word(spelling).key for spelling in output_words), *input_keys])
    torch.manual_seed(train_options.seed)
    reranker = create_separate_reranker(vocabulary, options, rerank_options.loss, open_word_vectors(context))
    history = reranker.fit_network(batch, dev, train_options, context.scratch / "checkpoint")
    reranker.save(context.directory / "reranker", history)


def train_rewriter(context: StepContext) -> None:
    """Also trains and saves the reranker if `rerank.model` is `joint`."""
    (batch, dev), rerank_options = load_training_batches(context), context.settings.rerank
    options, train_options = _scale_options(context, len(batch))
    torch.manual_seed(train_options.seed)
    model = PaperModel.create_untrained(batch.corpus, options, context.inputs.get("sentence encoder"))
    initialize_weights(model, open_word_vectors(context), context.inputs.get("skip-thought"))
    reranker = create_joint_reranker(model, rerank_options.loss) if rerank_options.model == "joint" else None
    train_paper_model(model, reranker, batch, dev, train_options, context.scratch)
    model.save(context.directory / "rewriter")
    if reranker:
        reranker.save(context.directory / "reranker", model.training_results["history"])


def _scale_options(context: StepContext, row_count: int) -> tuple[RewriteOptions, TrainOptions]:
    options = context.settings.rewrite
    return scale_sizes(options, row_count), scale_learning_rate(context.settings.train, options, row_count)
