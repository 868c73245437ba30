"""Fine-tuning a pretrained model on texts and their templates."""

from pathlib import Path

import numpy as np
from torch import Tensor

from re3sum import distributed
from re3sum.neural.batches import sample_evenly
from re3sum.neural.devices import autocast_training, select_device
from re3sum.neural.options import TrainOptions
from re3sum.neural.training import TrainingTask, choose_batch_size, train_model
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.augmentation import augment_candidates
from re3sum.rewrite.constraints.editing import apply_violations, select_disjoint
from re3sum.rewrite.constraints.faithfulness import WordCheck
from re3sum.rewrite.constraints.fitting import filter_references
from re3sum.rewrite.constraints.source_context import SourceContextBuilder
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.pretrained import model_files
from re3sum.rewrite.pretrained.engines import TUNED_DIRECTORY, Pair, TorchEngine, convert_to_int8
from re3sum.rewrite.pretrained.model import TunedModel
from re3sum.rewrite.pretrained.optimizations import add_adapters, freeze_layers, fuse_activations
from re3sum.rewrite.pretrained.schedule import choose_epoch_count
from re3sum.text.ragged import Ragged, compute_offsets

_MAX_BATCH_SIZE, _MIN_LORA_BATCH_SIZE = 16, 4
_CALIBRATION_ROWS = 16
_BUCKET_WIDTH = 32


def fine_tune(
    batch: RetrievalBatch,
    dev: RetrievalBatch | None,
    options: RewriteOptions,
    training: TrainOptions,
    base_directory: Path,
    directory: Path,
    checkpoint: Path,
    model: TunedModel | None = None,  # Of an earlier fine-tuning, whose weights are in `base_directory`.
) -> None:
    # On a CPU, torch's fused attention trains more slowly than plain matrix products.
    network = model_files.open_model(base_directory, "eager" if select_device().type == "cpu" else None)
    freeze_layers(network, options.frozen)
    fuse_activations(network)
    wrapper = add_adapters(network, options.lora_rank, training.seed) if options.lora_rank else None
    model = model or TunedModel.create_untrained(
        batch.corpus,
        options,
        model_files.open_tokenizer(base_directory),
        model_files.get_max_positions(network),
    )
    engine, dataset = TorchEngine(network, model.adapter), PromptDataset(model, batch, options.pairs)
    batch_size = min(choose_batch_size(len(dataset.rows)), _MAX_BATCH_SIZE)
    resolved = {
        "epochs": training.epochs or choose_epoch_count(len(batch), bool(wrapper)),
        "batch": training.batch or (max(batch_size // 2, _MIN_LORA_BATCH_SIZE) if wrapper else batch_size),
    }
    # In a single epoch no pair is seen twice, so dropout would only slow the learning.
    task = dataset.create_task(engine, dropout=resolved["epochs"] > 1 and not wrapper)
    dev_task = PromptDataset(model, dev).create_task(engine) if dev else None
    training = training.model_copy(update=resolved)
    model.training_results["history"] = train_model(network, task, dev_task, training, checkpoint, "rewriter")
    if not distributed.is_main_process():
        return

    if wrapper:
        wrapper.float().merge_and_unload()
    model_files.save_tuned(network, base_directory, directory / TUNED_DIRECTORY)
    calibration_pairs = dataset.build_pairs(np.arange(len(batch))[:: -(-len(batch) // _CALIBRATION_ROWS)])
    convert_to_int8(directory, engine, model.adapter, calibration_pairs)
    model.save(directory)


def continue_fine_tuning(
    batch: RetrievalBatch, training: TrainOptions, directory: Path, output_directory: Path, checkpoint: Path
) -> None:
    model = TunedModel.load(directory)
    options, base_directory = model.options.model_copy(update={"pairs": 0}), directory / TUNED_DIRECTORY
    fine_tune(batch, None, options, training, base_directory, output_directory, checkpoint, model)


class PromptDataset:
    """Prompts with their references, from which the words that the constraint forbids are removed."""

    def __init__(self, model: TunedModel, batch: RetrievalBatch, max_count: int = 0) -> None:
        self._model, self._batch = model, batch
        self.rows = sample_evenly(len(batch), max_count)
        self._builder = SourceContextBuilder(batch, model.options.templates)
        self._references = filter_references(model.constraint, batch.corpus)
        self._oracle_ranks = batch.compute_true_rouge().argmax(axis=1)

    def create_task(self, engine: TorchEngine, dropout: bool = False) -> TrainingTask:
        def compute_loss(pairs: list[Pair]) -> Tensor:
            engine.model.train(dropout)
            with autocast_training(engine.model.device):  # Also on dev.
                return engine.compute_loss(pairs)

        texts = self.rows
        return TrainingTask(
            self._compute_sort_keys()[texts],
            compute_loss,
            lambda rows, rng: self.build_pairs(texts[rows], rng),
        )

    def _compute_sort_keys(self) -> np.ndarray:
        """(texts,) the prompt's length bucket, plus a fraction for the summary's, to minimise padding."""
        corpus, model = self._batch.corpus, self._model
        token_counts = np.array(list(map(model.count_tokens, corpus.words)))

        def count_tokens(rows: Ragged) -> np.ndarray:
            return np.diff(compute_offsets(token_counts[rows.values])[rows.offsets])

        template_lengths = np.append(count_tokens(corpus.summaries), 0)[
            self._batch.candidates.rows[:, : model.options.templates]
        ]
        prompts = np.minimum(count_tokens(corpus.texts) + template_lengths.sum(axis=1), model.max_tokens)
        buckets, summaries = -(-prompts // _BUCKET_WIDTH), 1 / (count_tokens(self._references) + 2)
        # Alternate buckets are sorted in reverse, since a batch can span two.
        return buckets * _BUCKET_WIDTH + np.where(buckets % 2, summaries, 1 - summaries)

    def build_pairs(self, texts: np.ndarray, rng: np.random.Generator | None = None) -> list[Pair]:
        candidates, is_chosen = self._batch.candidates[texts], self._batch.chosen[texts]
        if rng:
            candidates, is_chosen = augment_candidates(candidates, self._oracle_ranks[texts], rng)
        pairs = []
        for index, row in enumerate(texts.tolist()):
            context = self._builder.build_context(row, candidates.rows[index], is_chosen[index])
            reference = [self._batch.corpus.words[type_id] for type_id in self._references[row]]
            violations = WordCheck(context, self._model.constraint).find_violations(reference)
            # Only an unsupported code in brackets has a repair.
            repairs = select_disjoint([violation for violation in violations if violation.is_repair])
            prompt = self._model.create_prompt(context)
            pairs.append(
                (
                    prompt.ids,
                    prompt.encode_target(apply_violations(reference, repairs) if repairs else reference),
                )
            )
        return pairs
