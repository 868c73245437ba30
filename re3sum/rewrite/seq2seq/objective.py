"""The loss that a rewriter is trained on."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.devices import get_device, to_device
from re3sum.neural.training import TrainingTask
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.augmentation import augment_candidates
from re3sum.rewrite.constraints.fitting import filter_references
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.truecaser import TargetForms, TruecaserBatch, build_truecaser_inputs


def create_rewriter_task(model: Seq2SeqModel, retrieved: RetrievalBatch) -> TrainingTask:
    collator = model.create_collator(retrieved)
    collator.references = filter_references(model.constraint, retrieved.corpus)
    build_truecaser_batch = create_truecaser_task(model, retrieved.corpus)
    oracle_ranks = retrieved.compute_true_rouge().argmax(axis=1) if model.options.templates else None

    def prepare_batch(
        rows: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[Batch, TruecaserBatch | None]:
        if rng is None:
            return collator(rows), None  # The dev loss excludes the truecaser.
        candidates, is_chosen = None, None
        if oracle_ranks is not None:
            candidates, is_chosen = augment_candidates(
                retrieved.candidates[rows], oracle_ranks[rows], rng, use_dropout=True
            )
        batch = collator(rows, candidates, is_chosen).pad_to_buckets()
        return batch, build_truecaser_batch(batch)

    def compute_loss(inputs: tuple[Batch, TruecaserBatch | None]) -> Tensor:
        batch, truecaser_batch = to_device(inputs, get_device(model))
        loss = model.network.compute_loss(batch)
        return loss + model.truecaser.compute_loss(truecaser_batch) if truecaser_batch else loss

    return TrainingTask(collator.lengths, compute_loss, prepare_batch, has_static_shapes=True)


def create_truecaser_task(model: Seq2SeqModel, corpus: TokenizedCorpus) -> Callable[[Batch], TruecaserBatch]:
    target_forms = TargetForms(corpus, model.output_words)

    def build_truecaser_batch(batch: Batch) -> TruecaserBatch:
        inputs, input_types = build_truecaser_inputs(batch, batch.targets, model.output_size, corpus)
        form_masks = target_forms(batch.target_types, input_types)
        return TruecaserBatch(inputs, form_masks, corpus.is_glued[batch.target_types])

    return build_truecaser_batch
