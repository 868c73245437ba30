"""A Seq2SeqModel with one of the papers' networks."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from re3sum import distributed
from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.encoder_files import ORIGINAL_DIRECTORY
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.fitting import fit_constraints
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.nema import Nema
from re3sum.rewrite.papers.re3sum import Re3Sum
from re3sum.rewrite.papers.sentences import DenseSentenceCache
from re3sum.rewrite.papers.stepwise import StepwiseNetwork
from re3sum.rewrite.seq2seq.collator import Batch, Collator
from re3sum.rewrite.seq2seq.model import Seq2SeqModel, build_vocabularies

if TYPE_CHECKING:
    from re3sum.neural.sentence_encoder import SentenceEncoder

_ENCODER_DIRECTORY = "sentence-encoder"


class PaperModel(Seq2SeqModel):
    network: StepwiseNetwork

    def __init__(
        self,
        options: RewriteOptions,
        output_words: list[str],
        input_keys: list[str],
        statistics: TargetStatistics,
        constraint: FaithfulnessConstraint,
        encoder_directory: Path | None,
    ) -> None:
        """`encoder_directory` holds the sentence encoder, which is read if `options.sentences` is `dense`."""
        self._encoder_directory = encoder_directory
        self._encoder: SentenceEncoder | None = None
        if encoder_directory and options.sentences == "dense":
            from re3sum.neural import sentence_encoder

            self._encoder = sentence_encoder.SentenceEncoder.load(encoder_directory)
        super().__init__(options, output_words, input_keys, statistics, constraint)

    @classmethod
    def create_untrained(
        cls, corpus: TokenizedCorpus, options: RewriteOptions, encoder_directory: Path | None = None
    ) -> Self:
        statistics, constraint = fit_constraints(corpus)
        # The papers' search may end at any token, and needs no token in common with the source.
        statistics = replace(statistics, min_length=1, requires_overlap=False, non_final_keys=[])
        return cls(
            options,
            *build_vocabularies(corpus, options, shared=True),
            statistics,
            constraint,
            encoder_directory,
        )

    @classmethod
    def load(cls, directory: Path, *args: Any) -> Self:
        return super().load(directory, directory / _ENCODER_DIRECTORY)

    def save(self, directory: Path) -> None:
        super().save(directory)
        if self._encoder and self._encoder_directory and distributed.is_main_process():
            gpu_files = shutil.ignore_patterns(ORIGINAL_DIRECTORY)
            shutil.copytree(
                self._encoder_directory, directory / _ENCODER_DIRECTORY, ignore=gpu_files, dirs_exist_ok=True
            )

    def create_collator(self, retrieved: RetrievalBatch) -> Collator:
        if self._encoder is None:
            return super().create_collator(retrieved)
        collator = _SentenceCollator(retrieved, self.vocabulary, self.output_size, self.options.templates)
        collator.sentence_cache = DenseSentenceCache(self._encoder, retrieved.corpus)
        return collator

    def _make_network(self) -> StepwiseNetwork:
        if self.options.model == "re3sum":
            return Re3Sum(len(self.vocabulary), self.output_size, self.options)
        return Nema(
            len(self.vocabulary), self.output_size, self.options, self._encoder.dim if self._encoder else 0
        )


class _SentenceCollator(Collator):
    """Stores sentence vectors in `features`, as the papers' networks use no token features."""

    sentence_cache: DenseSentenceCache

    def __call__(self, *args: Any, **kwargs: Any) -> Batch:
        batch = super().__call__(*args, **kwargs)
        return batch._replace(features=self.sentence_cache.encode_batch(batch))
