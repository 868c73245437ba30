"""The papers' decoding: greedy with a beam of 1, and Re3Sum's length penalty with a wider one."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Hypothesis
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.seq2seq.beam_search import MASKED_LOG_PROB
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.constraint_processor import ConstraintProcessor
from re3sum.rewrite.seq2seq.rewriter import Seq2SeqRewriter
from re3sum.text.words import tokenize_text


class PaperRewriter(Seq2SeqRewriter):
    def generate_hypotheses(self, batch: RetrievalBatch, options: DecodeOptions) -> list[list[Hypothesis]]:
        nbest_lists = super().generate_hypotheses(batch, options)
        return [sorted(nbest, key=score_with_length_penalty, reverse=True) for nbest in nbest_lists]

    def _create_processor(
        self, batch: RetrievalBatch, inputs: Batch, row_indices: np.ndarray, options: DecodeOptions
    ) -> ConstraintProcessor:
        processor = super()._create_processor(batch, inputs, row_indices, options)
        return _GreedyProcessor(**vars(processor)) if options.beam == 1 else processor


def score_with_length_penalty(hypothesis: Hypothesis) -> float:
    """Rounded, so that batch-dependent low bits do not break ties."""
    return round((hypothesis.log_probability or 0) / ((5 + len(tokenize_text(hypothesis.text))) / 6), 4)


@dataclass(frozen=True)
class _GreedyProcessor(ConstraintProcessor):
    """Keeps only the argmax, as beam search would otherwise try END at every step."""

    def process_logits(self, log_probs: Tensor, prefixes: Tensor, row_indices: Tensor) -> None:
        super().process_logits(log_probs, prefixes, row_indices)
        max_log_probs, output_ids = log_probs.max(dim=2, keepdim=True)
        log_probs.fill_(MASKED_LOG_PROB).scatter_(2, output_ids, max_log_probs)
