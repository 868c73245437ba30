"""The `Rewriter` for models that are trained from scratch."""

from collections.abc import Sequence

import numpy as np

from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import get_device, run_inference, to_device
from re3sum.neural.vocabulary import PAD, RESERVED
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Explanation, Hypothesis, Steering
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.seq2seq.beam_search import MASKED_LOG_PROB, run_beam_search
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.constraint_compiler import ConstraintCompiler
from re3sum.rewrite.seq2seq.constraint_processor import ConstraintProcessor
from re3sum.rewrite.seq2seq.detokenizer import detokenize_outputs
from re3sum.rewrite.seq2seq.explanation import explain_summaries
from re3sum.rewrite.seq2seq.hypothesis_features import mask_relevant_outputs, predict_rouge
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.steering import PrefixProcessor, score_summaries, steer_processor

_HYPOTHESES_PER_BEAM = 3
_BEAMS_PER_BATCH = {"cpu": 320, "cuda": 10_240}
_INPUT_WORDS_PER_BEAM = 30

type _Processor = ConstraintProcessor | PrefixProcessor


class Seq2SeqRewriter:
    def __init__(self, model: Seq2SeqModel) -> None:
        self.model = model
        self._compiler = ConstraintCompiler(model)
        self._is_vocabulary_word = np.array(
            [False] * RESERVED + [word.size > 0 for word in model.output_words]
        )

    @property
    def template_count(self) -> int:
        return self.model.options.templates

    def generate_hypotheses(self, batch: RetrievalBatch, options: DecodeOptions) -> list[list[Hypothesis]]:
        """Each list is sorted by log probability per word. It is empty for an empty source."""
        return self.generate_steered_hypotheses(batch, options, ())

    def generate_steered_hypotheses(
        self, batch: RetrievalBatch, options: DecodeOptions, steering: Sequence[Steering]
    ) -> list[list[Hypothesis]]:
        model, corpus = self.model, batch.corpus
        collator, device = model.create_collator(batch), get_device(model)
        nbest_lists: list[list[Hypothesis]] = [[] for _ in range(len(batch))]

        def prepare_inputs(row_indices: np.ndarray) -> tuple[Batch, _Processor]:
            inputs = collator(row_indices)
            processor = self._create_processor(batch, inputs, row_indices, options)
            if not steering:
                return inputs, processor
            return inputs, steer_processor(
                processor, [steering[row] for row in row_indices], inputs, model, corpus
            )

        def search_rows(row_indices: np.ndarray, prepared: tuple[Batch, _Processor]) -> None:
            inputs, processor = prepared
            result = run_beam_search(
                model.network,
                to_device(inputs, device),
                processor.to_device(device),
                options.beam,
                _HYPOTHESES_PER_BEAM * options.beam,
            )
            outputs, log_probs, word_probabilities = (tensor.cpu().numpy() for tensor in result)
            is_input_word = (corpus.word_sizes[inputs.types] > 0) & (inputs.outputs != PAD)
            is_word = np.hstack([np.tile(self._is_vocabulary_word, (len(outputs), 1)), is_input_word])
            is_valid = log_probs > MASKED_LOG_PROB / 2
            is_valid &= mask_relevant_outputs(inputs, is_word, model.statistics, outputs)
            local_rows = is_valid.nonzero()[0]
            hypotheses = map(
                Hypothesis,
                detokenize_outputs(model, corpus, inputs, local_rows, outputs[is_valid]),
                log_probs[is_valid].tolist(),
                predict_rouge(inputs, is_word, outputs, word_probabilities)[is_valid].tolist(),
            )
            for row, hypothesis in zip(row_indices[local_rows], hypotheses, strict=True):
                nbest_lists[row].append(hypothesis)

        rows = np.flatnonzero(corpus.texts.lengths > corpus.query_lengths)
        beam_count = _BEAMS_PER_BATCH[device.type]
        index_batches = make_sorted_batches(
            collator.lengths[rows], max(beam_count // options.beam, 1), beam_count * _INPUT_WORDS_PER_BEAM
        )
        run_inference(search_rows, [rows[indices] for indices in index_batches], device, prepare_inputs)
        return nbest_lists

    def compute_perplexity(self, batch: RetrievalBatch) -> float:
        collator, device = self.model.create_collator(batch), get_device(self.model)

        def compute_log_probs(_: np.ndarray, prepared: Batch) -> np.ndarray:
            inputs = to_device(prepared, device)
            return self.model.network.score_targets(inputs).log_probs[inputs.targets != PAD].cpu().numpy()

        index_batches = make_sorted_batches(collator.lengths, 128, 10_000)
        log_probs = run_inference(compute_log_probs, index_batches, device, collator)
        return float(np.exp(-np.concatenate(log_probs).mean(dtype=float)))

    def score_summaries(self, batch: RetrievalBatch, summaries: Sequence[Sequence[str]]) -> list[list[float]]:
        return score_summaries(self.model, batch, summaries)

    def explain_summaries(self, batch: RetrievalBatch, summaries: Sequence[str]) -> list[Explanation | None]:
        return explain_summaries(self.model, batch, summaries)

    def _create_processor(
        self, batch: RetrievalBatch, inputs: Batch, row_indices: np.ndarray, options: DecodeOptions
    ) -> ConstraintProcessor:
        return self._compiler(inputs, batch, row_indices, options.guard)
