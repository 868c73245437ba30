"""The metadata of a fine-tuned rewriter."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.weights import METADATA_FILE, load_metadata
from re3sum.progress import log
from re3sum.rewrite.constraints.base import SourceContext
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint, OpenVocabularyConstraint
from re3sum.rewrite.constraints.fitting import (
    deserialize_constraints,
    fit_constraints,
    sample_statistics_rows,
    serialize_constraints,
)
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.pretrained import model_files
from re3sum.rewrite.pretrained.engines import TUNED_DIRECTORY
from re3sum.rewrite.pretrained.prompts import Prompt
from re3sum.rewrite.pretrained.tokenizer_adapter import TokenizerAdapter
from re3sum.text.spans import format_words
from re3sum.text.words import Shape, Word

_MIN_UPPERCASE_FRACTION = 0.9  # Of summaries, for the output to be upper-cased.
_MAX_UNKNOWN_FRACTION = 0.1  # Of summary characters; above it, the tokenizer is for another language.
_SAMPLE_SIZE = 2_000
# Field -> its key in `model.json`.
_METADATA_KEYS = {
    "is_uppercase": "shouts",
    "max_tokens": "most_tokens",
    "max_summary_tokens": "longest_summary",
    "training_results": "findings",
}


@dataclass(frozen=True)
class TunedModel:
    options: RewriteOptions
    adapter: TokenizerAdapter
    statistics: TargetStatistics
    constraint: FaithfulnessConstraint
    is_uppercase: bool
    max_tokens: int  # Of a prompt or a summary.
    max_summary_tokens: int
    training_results: dict[str, Any] = field(default_factory=dict)  # The training history.

    @classmethod
    def create_untrained(
        cls, corpus: TokenizedCorpus, options: RewriteOptions, tokenizer: Any, max_positions: int | None
    ) -> Self:
        rows = sample_statistics_rows(corpus)
        sample = rows[:: len(rows) // _SAMPLE_SIZE + 1]
        summaries = [_format_reference(corpus, row) for row in sample]
        is_uppercase = bool(np.mean([summary.isupper() for summary in summaries]) >= _MIN_UPPERCASE_FRACTION)
        summaries = [summary.lower() for summary in summaries] if is_uppercase else summaries

        # Up to three copies of each word show which tokens are used, and which characters are frequent.
        counts = np.bincount(
            np.concatenate([corpus.texts.take(rows).values, corpus.references.take(rows).values])
        )
        words = (
            corpus.words[type_id].spelling
            for type_id in np.repeat(np.arange(len(counts)), counts.clip(max=3))
        )
        adapter = TokenizerAdapter.fit(
            tokenizer, (f"{word} {word.lower()}" if word.isupper() else word for word in words)
        )
        characters = "".join(summaries)
        if sum(character in adapter.archive_map for character in characters) > _MAX_UNKNOWN_FRACTION * len(
            characters
        ):
            log.warning(
                "The base model does not know the script of these summaries. Choose one for their language "
                "with --set rewrite.base_model=NAME, or use the default preset."
            )
        max_tokens = min(options.max_tokens, max_positions or options.max_tokens)
        lengths = [len(adapter.encode_summary(summary, {}, max_tokens)) for summary in summaries]
        max_summary_tokens = min(round(1.2 * np.quantile(lengths, 0.995)), max_tokens - 1)
        statistics, fitted = fit_constraints(corpus)
        constraint = _adapt_constraint(fitted, options)
        return cls(options, adapter, statistics, constraint, is_uppercase, max_tokens, max_summary_tokens)

    @classmethod
    def load(cls, directory: Path) -> Self:
        metadata = load_metadata(directory)
        tokenizer, id_maps = model_files.open_tokenizer(directory / TUNED_DIRECTORY), metadata["alphabet"]
        options, (statistics, stored) = (
            RewriteOptions(**metadata["options"]),
            deserialize_constraints(metadata),
        )
        return cls(
            options,
            TokenizerAdapter(tokenizer, id_maps["lent"], id_maps["spares"]),
            statistics,
            _adapt_constraint(stored, options),
            **{name: metadata[key] for name, key in _METADATA_KEYS.items()},
        )

    def save(self, directory: Path) -> None:
        metadata = {key: getattr(self, name) for name, key in _METADATA_KEYS.items()} | {
            "options": self.options.model_dump(exclude={"base_model"}),
            "alphabet": {"lent": self.adapter.archive_map, "spares": self.adapter.spare_ids},
            **serialize_constraints(self.statistics, self.constraint),
        }
        (directory / METADATA_FILE).write_text(json.dumps(metadata))

    def create_prompt(self, context: SourceContext) -> Prompt:
        return Prompt(context, self.adapter, self.is_uppercase, self.max_tokens)

    def count_tokens(self, word: Word) -> int:
        """Estimate the number of tokens of `word` in a prompt or a summary."""
        spelling = word.spelling.lower() if self.is_uppercase and word.shape == Shape.UPPER else word.spelling
        return max(len(self.adapter.encode(("the" if word.glued else "the ") + spelling, {})) - 1, 1)


def _adapt_constraint(constraint: FaithfulnessConstraint, options: RewriteOptions) -> FaithfulnessConstraint:
    """Adapters are for small archives, which lack most common words."""
    return OpenVocabularyConstraint(**asdict(constraint)) if options.lora_rank else constraint


def _format_reference(corpus: TokenizedCorpus, row: int) -> str:
    return format_words([corpus.words[type_id] for type_id in corpus.references[row]])
