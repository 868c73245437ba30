"""Encodes a text with its templates as a prompt, and converts its summary to token ids and back."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, filterfalse, repeat

from re3sum.rewrite.constraints.base import SourceContext
from re3sum.rewrite.pretrained.tokenizer_adapter import SpareTokenMap, TokenizerAdapter
from re3sum.text.excerpts import extract_excerpts
from re3sum.text.spans import format_words
from re3sum.text.words import UNKNOWN_MARKER, Word, join_words, tokenize_text

_QUERY_FRACTION, _TEMPLATE_FRACTION = 1 / 4, 1 / 3  # Of the tokens, where the text needs the rest.


class Prompt:
    """`summarize: SOURCE question: QUERY like: TEMPLATE like: TEMPLATE`; `follow:` marks a chosen template.

    Upper-case words split into many tokens that differ from the text's. So with `is_uppercase`, summaries are
    encoded in the text's own case, and the output is converted to upper case.
    """

    def __init__(
        self, context: SourceContext, adapter: TokenizerAdapter, is_uppercase: bool, max_tokens: int
    ) -> None:
        self.context, self._adapter = context, adapter
        self._is_uppercase, self._max_tokens = is_uppercase, max_tokens
        self._spare_tokens: SpareTokenMap = {}
        query, source = (format_words(words) for words in (context.query, context.source))
        self._lowercases_source = is_uppercase and source.isupper()
        source = source.lower() if self._lowercases_source else source
        prefix_ids, suffix_ids = adapter.special_token_ids
        task_ids, source_ids = self.encode("summarize:"), self.encode(source)
        query_ids = self.encode(f"question: {query}") if query else []
        labels = chain(["follow" if context.is_template_chosen else "like"], repeat("like"))
        templates = [
            self.encode(f"{label}: {self._format_summary(words)}")
            for label, words in zip(labels, context.templates, strict=False)
        ]

        budget = max_tokens - len(prefix_ids) - len(suffix_ids) - len(task_ids)
        query_ids = query_ids[
            : max(int(_QUERY_FRACTION * budget), budget - len(source_ids) - sum(map(len, templates)))
        ]
        template_ids = _fit_templates(
            templates, max(int(_TEMPLATE_FRACTION * budget), budget - len(source_ids) - len(query_ids))
        )
        budget -= len(query_ids) + len(template_ids)
        self.is_truncated = len(source_ids) > budget
        if self.is_truncated:
            word_budget = max(len(context.source) * budget // len(source_ids), 1)
            source_ids = self.encode(extract_excerpts([source], [query], word_budget)[0])[:budget]
        self.ids = [*prefix_ids, *task_ids, *source_ids, *query_ids, *template_ids, *suffix_ids]

    def encode(self, text: str) -> list[int]:
        return self._adapter.encode(text, self._spare_tokens)

    def encode_target(self, reference: Sequence[Word]) -> list[int]:
        return self._adapter.encode_summary(
            self._format_summary(reference), self._spare_tokens, self._max_tokens
        )

    def decode_words(self, ids: Sequence[int]) -> list[Word]:
        """The model's output, before `restore_spelling`."""
        return tokenize_text(self._adapter.decode(ids, self._spare_tokens))

    def restore_spelling(self, words: Sequence[Word]) -> list[Word]:
        """With the text's own characters and the archive's case."""
        spellings = [self._original_spellings.get(word.spelling, word.spelling) for word in words]
        if self._is_uppercase:
            spellings = [
                spelling if spelling == UNKNOWN_MARKER else spelling.upper() for spelling in spellings
            ]
        return tokenize_text(join_words(spellings, [word.glued for word in words]))

    def _format_summary(self, words: Sequence[Word]) -> str:
        if not self._is_uppercase:
            return format_words(words)
        spellings = [self._spellings.get(word.key) or word.spelling.lower() for word in words]
        return join_words(spellings, [word.glued for word in words])

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """The last occurrence wins, since the first word's capital is uninformative."""
        return {} if self._lowercases_source else {word.key: word.spelling for word in self.context.text}

    @cached_property
    def _original_spellings(self) -> dict[str, str]:
        """The text's words, by their form after NFKC or without the characters that the tokenizer lacks."""
        spellings = dict.fromkeys(word.spelling for word in self.context.text)
        originals = {}
        for spelling in spellings:
            if not spelling.isascii():
                normalized = unicodedata.normalize("NFKC", spelling)
                originals[normalized] = spelling
                remainder = "".join(filterfalse(self._adapter.lacks_character, normalized))
                if len(remainder) > 2:
                    originals[remainder] = spelling
        return {altered: spelling for altered, spelling in originals.items() if altered not in spellings}


def _fit_templates(templates: list[list[int]], budget: int) -> list[int]:
    """As many whole templates as fit, or else the start of the first."""
    ids: list[int] = []
    for template in templates:
        if len(ids) + len(template) > budget:
            return ids or template[:budget]
        ids += template
    return ids
