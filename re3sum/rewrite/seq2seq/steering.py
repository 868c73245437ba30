"""Steering the beam search towards a user's prefix and terms, and scoring summaries that were edited."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import get_device, run_inference, to_device
from re3sum.neural.vocabulary import PAD, RESERVED, UNKNOWN
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Steering
from re3sum.rewrite.seq2seq.beam_search import MASKED_LOG_PROB
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.constraint_processor import ConstraintProcessor
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.text.ragged import Ragged
from re3sum.text.words import tokenize_text


@dataclass(frozen=True)
class PrefixProcessor:
    """Forces each text's prefix, and then defers to `processor`."""

    processor: ConstraintProcessor
    prefix_ids: Any  # (texts, any) output ids, padded with PAD

    @property
    def max_length(self) -> int:
        return max(self.processor.max_length, self.prefix_ids.shape[1])

    def to_device(self, device: torch.device) -> Self:
        return type(self)(self.processor.to_device(device), to_device(self.prefix_ids, device))

    def process_logits(self, log_probs: Tensor, prefixes: Tensor, row_indices: Tensor) -> None:
        self.processor.process_logits(log_probs, prefixes, row_indices)
        if (step := prefixes.shape[-1] - 1) < self.prefix_ids.shape[1]:
            forced_ids = self.prefix_ids[row_indices, step, None, None]  # (rows, 1, 1)
            is_forced_id = torch.arange(log_probs.shape[2], device=log_probs.device) == forced_ids
            forced_log_probs = MASKED_LOG_PROB * ~is_forced_id
            log_probs.copy_(torch.where(forced_ids == PAD, log_probs, forced_log_probs))


def steer_processor(
    processor: ConstraintProcessor,
    steering: Sequence[Steering],  # One per row of `inputs`.
    inputs: Batch,
    model: Seq2SeqModel,
    corpus: TokenizedCorpus,
) -> PrefixProcessor:
    """Ignores a phrase with a word that is neither in the vocabulary nor in the input."""

    def get_output_ids(row: int, phrase: str) -> list[int]:
        length, keys = inputs.lengths[row], [word.key for word in tokenize_text(phrase)]
        input_keys = (corpus.words[type_id].key for type_id in inputs.types[row, :length].tolist())
        copy_ids = dict(zip(input_keys, inputs.outputs[row, :length].tolist(), strict=True))
        ids = [
            vocabulary_id if RESERVED <= vocabulary_id < model.output_size else copy_ids.get(key, UNKNOWN)
            for key, vocabulary_id in zip(keys, model.vocabulary.get_ids(keys).tolist(), strict=True)
        ]
        return [] if UNKNOWN in ids else ids

    is_forbidden, prefix_ids, required_ids = processor.is_forbidden.copy(), [], []
    for row, (prefix, required_terms, forbidden_terms) in enumerate(steering):
        prefix_ids.append(get_output_ids(row, prefix))
        ids = {output_id for term in required_terms for output_id in get_output_ids(row, term)}
        required_ids.append(sorted(ids))
        for term_ids in (get_output_ids(row, term) for term in forbidden_terms):
            if len(term_ids) == 1:
                is_forbidden[row, term_ids] = True
    prefixes, required = (
        Ragged.from_lists(rows).to_padded(PAD).astype(np.int64) for rows in (prefix_ids, required_ids)
    )
    boosted_ids = np.hstack(
        [processor.boosted_ids, required, required]
    )  # Twice the boost of a template word.
    return PrefixProcessor(replace(processor, is_forbidden=is_forbidden, boosted_ids=boosted_ids), prefixes)


def score_summaries(
    model: Seq2SeqModel, batch: RetrievalBatch, summaries: Sequence[Sequence[str]]
) -> list[list[float]]:
    """Teacher-forced log probabilities. A word that the model cannot write contributes 0."""
    counts = list(map(len, summaries))
    repeated = batch.select_rows(np.repeat(np.arange(len(batch)), counts))
    column = pa.array([summary for row in summaries for summary in row], pa.large_string())
    corpus = TokenizedCorpus(repeated.texts.append_column("summary", column), repeated.archive)
    collator, device = model.create_collator(replace(repeated, corpus=corpus)), get_device(model)
    totals = np.zeros(len(column))

    def score_rows(row_indices: np.ndarray, inputs: Batch) -> None:
        log_probs = model.network.score_targets(to_device(inputs, device)).log_probs.float().cpu().numpy()
        totals[row_indices] = np.where(np.isin(inputs.targets, (PAD, UNKNOWN)), 0, log_probs).sum(axis=1)

    run_inference(score_rows, make_sorted_batches(collator.lengths, 128, 10_000), device, collator)
    return [row.round(3).tolist() for row in np.split(totals, np.cumsum(counts)[:-1])]
