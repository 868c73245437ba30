"""The stored state of a from-scratch rewriter: network, truecaser, vocabulary and fitted constraints."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import nn

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.vocabulary import RESERVED, Vocabulary, select_most_frequent
from re3sum.neural.weights import load_metadata, load_weights, save_model
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.fitting import deserialize_constraints, fit_constraints, serialize_constraints
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq.collator import Collator
from re3sum.rewrite.seq2seq.network import Network
from re3sum.rewrite.seq2seq.pointer_generator import PointerGenerator
from re3sum.rewrite.seq2seq.truecaser import Truecaser
from re3sum.text.words import parse_word


class Seq2SeqModel(nn.Module):
    def __init__(
        self,
        options: RewriteOptions,
        output_spellings: list[str],
        input_only_keys: list[str],
        statistics: TargetStatistics,
        constraint: FaithfulnessConstraint,
    ) -> None:
        """`output_spellings` has the most frequent spelling of each word that the network can generate."""
        super().__init__()
        self.options, self.statistics, self.constraint = options, statistics, constraint
        self.output_words = [parse_word(spelling) for spelling in output_spellings]
        self.vocabulary = Vocabulary([*(word.key for word in self.output_words), *input_only_keys])
        self.output_size = RESERVED + len(output_spellings)
        self.network = self._make_network()
        self.truecaser = Truecaser(self.output_size)
        self.training_results: dict[str, Any] = {}  # The loss history and the fitted selector.

    @classmethod
    def create_untrained(cls, corpus: TokenizedCorpus, options: RewriteOptions) -> Self:
        return cls(options, *build_vocabularies(corpus, options), *fit_constraints(corpus))

    @classmethod
    def load(cls, directory: Path, *subclass_arguments: Any) -> Self:
        metadata = load_metadata(directory)
        options, (statistics, constraint) = (
            RewriteOptions(**metadata["options"]),
            deserialize_constraints(metadata),
        )
        model = cls(
            options, metadata["written"], metadata["read"], statistics, constraint, *subclass_arguments
        )
        model.training_results = metadata["findings"]
        load_weights(directory, model)
        return model

    def save(self, directory: Path) -> None:
        metadata = {
            "options": self.options.model_dump(),
            "findings": self.training_results,
            **serialize_constraints(self.statistics, self.constraint),
            "written": [word.spelling for word in self.output_words],
            "read": self.vocabulary.words[len(self.output_words) :],
        }
        save_model(directory, self, metadata)

    def create_collator(self, batch: RetrievalBatch) -> Collator:
        return Collator(batch, self.vocabulary, self.output_size, self.options.templates)

    def _make_network(self) -> Network:
        return PointerGenerator(len(self.vocabulary), self.output_size, self.options)


def build_vocabularies(
    corpus: TokenizedCorpus, options: RewriteOptions, shared: bool = False
) -> tuple[list[str], list[str]]:
    """The `output_spellings` and `input_only_keys` of a Seq2SeqModel.

    If `shared`, occurrences in texts also count towards the frequency of an output word.
    """
    key_ids, key_count = corpus.key_ids, len(corpus.keys)
    summary_type_counts = np.bincount(corpus.references.values, minlength=len(key_ids))
    text_type_counts = np.bincount(corpus.texts.values, minlength=len(key_ids))
    summary_counts = np.bincount(key_ids, summary_type_counts, key_count)
    total_counts = summary_counts + np.bincount(key_ids, text_type_counts, key_count)
    output_counts = total_counts * (summary_counts > 0) if shared else summary_counts
    output_keys = select_most_frequent(output_counts, options.least_count, options.vocabulary)
    total_counts[output_keys] = 0
    input_keys = select_most_frequent(
        total_counts, options.least_count, options.vocabulary - len(output_keys)
    )
    type_order = np.argsort(summary_type_counts, kind="stable")  # A key's most frequent type comes last.
    spellings = {key_ids[type_id]: corpus.words[type_id].spelling for type_id in type_order}
    return [spellings[key] for key in output_keys], [corpus.keys[key] for key in input_keys]
