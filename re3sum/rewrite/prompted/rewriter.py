"""The prompted rewriter: one chat request per text, run concurrently and cached."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from re3sum.atomic_io import read_json_or_empty, replace_file
from re3sum.progress import log, track_progress
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Hypothesis
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.prompted.base import ChatBackend, ChatRequest, ChatResponse, Choice, ContextOverflowError
from re3sum.rewrite.prompted.example_selection import order_by_coverage
from re3sum.rewrite.prompted.options import PromptOptions
from re3sum.rewrite.prompted.prompts import Pair, PromptBuilder, is_misplaced_copy
from re3sum.threads import map_with_prefetch

_MIN_SAMPLE_COUNT = 2
_OVERFLOW_FACTOR = 0.6  # Multiplies the token budget when a server rejects a prompt as too long.


class _Outcome(NamedTuple):
    hypotheses: list[Hypothesis]
    response: ChatResponse | None = None  # None unless the model was called.


@dataclass(frozen=True)
class PromptedRewriter:
    template_count: int
    options: PromptOptions
    statistics: TargetStatistics
    get_backend: Callable[[], ChatBackend]  # Lazy, as listing templates needs no server.
    # Holds replies, which can quote the archive. A pipeline step deletes it when it ends.
    cache_directory: Path | None = None

    def order_templates(self, batch: RetrievalBatch) -> np.ndarray:
        return order_by_coverage(batch, self.template_count if self.options.selection == "set" else 1)

    def generate_hypotheses(self, batch: RetrievalBatch, options: DecodeOptions) -> list[list[Hypothesis]]:
        return self._generate(batch, options.beam, is_sampled=False)

    def regenerate_hypotheses(self, batch: RetrievalBatch, options: DecodeOptions) -> list[list[Hypothesis]]:
        """Samples from the same prompt: without its examples the model would lose the archive's style."""
        return self._generate(batch, max(options.beam, _MIN_SAMPLE_COUNT), is_sampled=True)

    def _generate(self, batch: RetrievalBatch, choice_count: int, is_sampled: bool) -> list[list[Hypothesis]]:
        def summarize_text(item: tuple[Pair, Sequence[Pair]]) -> _Outcome:
            return self._summarize_text(*item, choice_count, is_sampled)

        texts = batch.texts.select(["source", "query"]).to_pylist()
        items = zip(texts, batch.get_precedents(self.template_count), strict=True)
        pending = (
            map_with_prefetch(summarize_text, items, concurrency)
            if (concurrency := self.get_backend().concurrency) > 1
            else map(summarize_text, items)
        )
        outcomes = list(track_progress(pending, "prompting", len(texts)))
        if responses := [outcome.response for outcome in outcomes if outcome.response]:
            log.info(
                f"  Prompts: {len(responses):,}. "
                f"Tokens: {sum(response.input_token_count for response in responses):,} input, "
                f"{sum(response.output_token_count for response in responses):,} output."
            )
        return [outcome.hypotheses for outcome in outcomes]

    def _summarize_text(
        self, text: Pair, examples: Sequence[Pair], choice_count: int, is_sampled: bool
    ) -> _Outcome:
        backend = self.get_backend()
        builder = PromptBuilder(self.options, self.statistics, backend.count_tokens, backend.special_tokens)
        token_budget = min(self.options.max_tokens, backend.context_length or self.options.max_tokens)
        while text["source"] and (prompt := builder.build_prompt(text, examples, token_budget)):
            request = ChatRequest(prompt.messages, prompt.max_output_tokens, choice_count, is_sampled)
            try:
                choices, response = self._complete_with_cache(request)
            except ContextOverflowError:
                used_count = backend.count_tokens(prompt.messages) + prompt.max_output_tokens
                token_budget = int(_OVERFLOW_FACTOR * min(token_budget, used_count))
                continue
            hypotheses: dict[str, Hypothesis] = {}
            for choice in choices:
                summary = prompt.extract_summary(choice)
                if summary and not is_misplaced_copy(summary, text, examples):
                    hypothesis = Hypothesis(summary, choice.log_probability, 0.0, prompt.is_input_truncated)
                    hypotheses.setdefault(summary, hypothesis)
            return _Outcome(list(hypotheses.values()), response)
        return _Outcome([])

    def _complete_with_cache(self, request: ChatRequest) -> tuple[list[Choice], ChatResponse | None]:
        """The directory belongs to one cache key, so the model need not be in the file name."""
        name = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        path = self.cache_directory and self.cache_directory / f"{name}.json"
        if path and (stored := read_json_or_empty(path)):
            return [Choice(*fields) for fields in stored["choices"]], None
        response = self.get_backend().complete_chat(request)
        if path:
            replace_file(path, json.dumps({"choices": response.choices}))
        return response.choices, response
