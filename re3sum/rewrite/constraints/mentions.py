"""Matching the words of a hypothesis to the spans of its source."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from re3sum.rewrite.constraints.base import SourceContext
from re3sum.text.casing import fold_dotted_i
from re3sum.text.spans import Span, find_identifiers
from re3sum.text.words import Word

_MAX_SPANS_PER_KEY = 16


def get_keys(words: Sequence[Word]) -> tuple[str, ...]:
    return tuple([key if (key := word.key).isascii() else fold_dotted_i(key) for word in words])


def find_text_identifiers(context: SourceContext) -> list[Span]:
    return find_identifiers(context.text)


class Mention(NamedTuple):
    """The words `start` to `end` (exclusive) of a hypothesis, which are some or all of a source `span`."""

    start: int
    end: int
    span: Span
    is_whole: bool
    exclusive_words: list[Word]  # Those of its words that the source has only inside spans.


class SpanIndex:
    """Spans of one text that do not overlap."""

    def __init__(self, text: Sequence[Word], spans: Sequence[Span]) -> None:
        self._text_keys = get_keys(text)
        self._spans_by_key: dict[str, dict[tuple[str, ...], Span]] = {}
        outside = list(self._text_keys)
        for span in spans:
            keys = self._text_keys[span.start : span.end]
            outside[span.start : span.end] = [""] * len(keys)
            for word, key in zip(text[span.start : span.end], keys, strict=True):
                if word.size and len(entries := self._spans_by_key.setdefault(key, {})) < _MAX_SPANS_PER_KEY:
                    entries.setdefault(keys, span)
        self._outside_keys = set(outside)

    def find_mentions(self, words: Sequence[Word], skipped: Collection[int] = ()) -> Iterator[Mention]:
        """From left to right, the longest match at each word whose index is not in `skipped`."""
        keys = get_keys(words) if self._spans_by_key else ()
        if skipped:
            keys = tuple("" if index in skipped else key for index, key in enumerate(keys))
        min_start = 0
        for index, key in enumerate(keys):
            if index >= min_start and key in self._spans_by_key:
                matches = (
                    self._match_span(words, keys, index, min_start, span)
                    for span in self._spans_by_key[key].values()
                )
                mention = max(matches, key=lambda match: (_count_words(words, match), match.is_whole))
                min_start = mention.end
                yield mention

    def _match_span(
        self, words: Sequence[Word], keys: tuple[str, ...], index: int, min_start: int, span: Span
    ) -> Mention:
        span_keys = self._text_keys[span.start : span.end]
        start = index - span_keys.index(keys[index])
        end = start + len(span_keys)
        is_whole = start >= min_start and keys[start:end] == span_keys
        if not is_whole:
            remaining, start, end = Counter(span_keys), index, index
            while end < len(keys) and (
                remaining[keys[end]] or (keys[end] in span_keys and not words[end].size)
            ):
                remaining[keys[end]] -= 1
                end += 1
            # Punctuation at either edge belongs to the mention only if it is attached to it.
            while not words[end - 1].size and (not words[end - 1].glued or keys[end - 1] == "."):
                end -= 1
            while start > min_start and words[start].glued and not words[start - 1].size:
                if keys[start - 1] not in span_keys:
                    break
                start -= 1
        exclusive = [
            word
            for word, key in zip(words[start:end], keys[start:end], strict=True)
            if word.size and key not in self._outside_keys
        ]
        return Mention(start, end, span, is_whole, exclusive)


def _count_words(words: Sequence[Word], mention: Mention) -> int:
    return sum(word.size > 0 for word in words[mention.start : mention.end])
