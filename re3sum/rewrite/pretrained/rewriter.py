"""The `Rewriter` for a fine-tuned model.

The model generates subwords, so constraints apply to finished hypotheses. A text for which none passes is
searched again, with the offending subwords banned.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from re3sum.progress import log, track_progress
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Hypothesis
from re3sum.rewrite.constraints.base import Constraint
from re3sum.rewrite.constraints.checker import check_text
from re3sum.rewrite.constraints.faithfulness import is_marker
from re3sum.rewrite.constraints.source_context import SourceContextBuilder
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.pretrained.engines import Engine, SearchOptions, TokenHypothesis, open_engine
from re3sum.rewrite.pretrained.model import TunedModel
from re3sum.rewrite.pretrained.prompts import Prompt
from re3sum.text.spans import format_words

_MAX_SEARCHES = 3
_CHUNK_SIZE = 256
_TOKENS_PER_WORD = 3  # Converts the target statistics, which are in words, to loose token limits.


class PretrainedRewriter:
    def __init__(self, model: TunedModel, engine: Engine) -> None:
        self.model, self.engine = model, engine

    @classmethod
    def load(cls, directory: Path) -> Self:
        model = TunedModel.load(directory)
        return cls(model, open_engine(directory, model.adapter))

    @property
    def template_count(self) -> int:
        return self.model.options.templates

    def generate_hypotheses(self, batch: RetrievalBatch, options: DecodeOptions) -> list[list[Hypothesis]]:
        nbest_lists: list[list[Hypothesis]] = [[] for _ in range(len(batch))]
        rows = np.flatnonzero(batch.corpus.texts.lengths > batch.corpus.query_lengths)
        truncated_count = unknown_count = 0
        for row_indices, prompts in self._iterate_prompts(batch, rows):
            for row, prompt, hypotheses in zip(
                row_indices, prompts, self._search_prompts(prompts, options), strict=True
            ):
                nbest_lists[row] = hypotheses
                truncated_count += prompt.is_truncated
                unknown_count += self.model.adapter.tokenizer.unk_token_id in prompt.ids
        if truncated_count:
            log.warning(
                f"Reduced {truncated_count:,} of {len(batch):,} texts to their most relevant sentences, "
                f"as the model reads {self.model.max_tokens} tokens."
            )
        if unknown_count:
            log.warning(
                f"{unknown_count:,} texts have too many characters that the model lacks, so it skipped some."
            )
        return nbest_lists

    def compute_perplexity(self, batch: RetrievalBatch) -> float:
        """Per word rather than per token, as for the other rewriters."""
        corpus, total_loss = batch.corpus, 0.0
        for row_indices, prompts in self._iterate_prompts(batch, np.arange(len(batch))):
            references = (
                [corpus.words[type_id] for type_id in corpus.references[row]] for row in row_indices
            )
            pairs = [
                (prompt.ids, prompt.encode_target(words))
                for prompt, words in zip(prompts, references, strict=True)
            ]
            total_loss -= sum(self.engine.score_pairs(pairs))
        return float(np.exp(min(total_loss / (len(corpus.references.values) + len(batch)), 700)))

    def build_search_options(self, prompt: Prompt, beam: int) -> SearchOptions:
        statistics = self.model.statistics
        (min_length,), (max_length,) = statistics.compute_length_bounds(np.array([len(prompt.context.text)]))
        max_length = int(min(_TOKENS_PER_WORD * (max_length + 1), self.model.max_summary_tokens))
        return SearchOptions(
            beam,
            int(min(min_length, max_length)),
            max_length,
            _TOKENS_PER_WORD * statistics.no_repeat_ngram_size,
        )

    def _iterate_prompts(
        self, batch: RetrievalBatch, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, list[Prompt]]]:
        builder = SourceContextBuilder(batch, self.template_count)
        for start in track_progress(range(0, len(rows), _CHUNK_SIZE), "pretrained model"):
            row_indices = rows[start : start + _CHUNK_SIZE]
            yield (
                row_indices,
                [self.model.create_prompt(builder.get_context(row)) for row in row_indices.tolist()],
            )

    def _search_prompts(self, prompts: list[Prompt], options: DecodeOptions) -> list[list[Hypothesis]]:
        """For each prompt, the results of the first search with a valid hypothesis, or else of the first."""
        constraints = [self.model.constraint] if options.guard else []
        search_options = [self.build_search_options(prompt, options.beam) for prompt in prompts]
        text_lengths = np.array([len(prompt.context.text) for prompt in prompts])
        pending = np.flatnonzero(~self.model.statistics.mask_short_texts(text_lengths)).tolist()
        nbest_lists: list[list[Hypothesis]] = [[] for _ in prompts]
        for _ in range(_MAX_SEARCHES):
            indices, pending = pending, []
            results = self.engine.search(
                [prompts[index].ids for index in indices], [search_options[index] for index in indices]
            )
            for index, result in zip(indices, results, strict=True):
                prompt, banned_sequences = prompts[index], search_options[index].banned_sequences
                hypotheses = list(self._decode_hypotheses(prompt, result))
                checked = (
                    check_text(constraints, prompt.context, hypothesis.text) for hypothesis in hypotheses
                )
                has_valid = any(not summary.violations for summary in checked)
                if has_valid or not nbest_lists[index]:
                    nbest_lists[index] = hypotheses
                if not has_valid and (
                    sequences := _find_banned_sequences(prompt, result, constraints) - {*banned_sequences}
                ):
                    search_options[index] = search_options[index]._replace(
                        banned_sequences=(*banned_sequences, *sorted(sequences))
                    )
                    pending.append(index)
        return nbest_lists

    def _decode_hypotheses(self, prompt: Prompt, result: Sequence[TokenHypothesis]) -> Iterator[Hypothesis]:
        """Skips those with a broken or invented unknown-word marker, and those unrelated to the text."""
        text_keys, text_stems = (
            {getattr(word, name) for word in prompt.context.text} for name in ("key", "stem")
        )
        for ids, log_prob in result:
            words = prompt.decode_words(ids)
            has_bad_marker = any(is_marker(word) and word.key not in text_keys for word in words)
            words = prompt.restore_spelling(words)
            is_relevant = any(
                word.stem in text_stems or not self.model.statistics.requires_overlap
                for word in words
                if word.size and not is_marker(word)
            )
            if is_relevant and not has_bad_marker and np.isfinite(log_prob):
                yield Hypothesis(format_words(words), log_prob, is_input_truncated=prompt.is_truncated)


def _find_banned_sequences(
    prompt: Prompt, result: Sequence[TokenHypothesis], constraints: Sequence[Constraint]
) -> set[tuple[int, ...]]:
    """Ban each forbidden word's shortest token prefix that is not in the text: a longer ban causes typos."""
    context, text_keys = prompt.context, {word.key for word in prompt.context.text}
    text_ids, sequences = prompt.encode(format_words(context.text)), set()
    for word in {word for ids, _ in result for word in prompt.decode_words(ids)}:
        is_allowed = all(constraint.allows_word(context, word) for constraint in constraints)
        if not is_allowed or (is_marker(word) and word.key not in text_keys):
            ids = prompt.encode(word.spelling)
            prefixes = (tuple(ids[:end]) for end in range(1, len(ids) + 1))
            novel_prefixes = (
                prefix for prefix in prefixes if prefix not in _iterate_ngrams(text_ids, len(prefix))
            )
            sequences.add(next(novel_prefixes, tuple(ids)))
    return sequences - {()}


def _iterate_ngrams(ids: Sequence[int], size: int) -> Iterator[tuple[int, ...]]:
    return zip(*(ids[start:] for start in range(size)), strict=False)
