"""The conventions of an archive, as shown by the pairs that were retrieved for one text.

Nothing here is stored with a model, so it holds for every model and follows added and removed pairs.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

import regex

from re3sum.rewrite.constraints.base import SourceContext
from re3sum.text.casing import is_turkic, to_lower, to_upper
from re3sum.text.spans import format_words
from re3sum.text.units import is_unit_abbreviation
from re3sum.text.words import Shape, Word, tokenize_text

_MIN_STYLE_FRACTION = 0.8  # Of the summaries, for capitals or title case to be the archive's style.
_MIN_LOWERCASE_COUNT = 3
_MIN_LABEL_FRACTION = 1 / 3  # Of the summaries with a label, those whose source lacks it.
# A URL, a scoped package, a path, an entity or `snake_case` means something else in another case.
_CASE_SENSITIVE = regex.compile(r"[_@\\]|://|^&.*;$|\.\w+/|/\w*\.")


@lru_cache(maxsize=1 << 12)
def tokenize_summary(summary: str) -> tuple[Word, ...]:
    return tuple(tokenize_text(summary))


class ArchiveStyle:
    def __init__(self, context: SourceContext) -> None:
        self._context = context
        # A typed template has no source, and shows the archive's style only if nothing else does.
        self._summaries = [summary for source, summary in context.precedents if source] or [
            summary for _, summary in context.precedents
        ]

    @cached_property
    def summary_words(self) -> list[tuple[Word, ...]]:
        return [words for words in map(tokenize_summary, self._summaries) if words]

    @cached_property
    def spellings(self) -> set[str]:
        return {word.spelling for words in self.summary_words for word in words}

    @cached_property
    def ending_counts(self) -> Counter[str]:
        return Counter(words[-1].key for words in self.summary_words)

    @cached_property
    def is_turkic_text(self) -> bool:
        return is_turkic(format_words(self._context.text))

    @cached_property
    def _uppercase_fraction(self) -> float | None:
        return sum(map(str.isupper, self._summaries)) / len(self._summaries) if self._summaries else None

    @cached_property
    def _is_lowercase(self) -> bool:
        """True if the summaries are in lower case even where they copy a capitalised word."""
        if not all(map(str.islower, self._summaries)):
            return False
        copied_keys = {
            word.key
            for precedent in self._context.precedents[:10]
            for word in tokenize_text(precedent.source)[1:]
            if word.shape == Shape.CAPITALISED and word.key in precedent.summary.split()
        }
        return len(copied_keys) >= _MIN_LOWERCASE_COUNT

    def is_uppercase(self, words: Sequence[Word]) -> bool:
        """True if summaries are in capitals. Without precedents, the hypothesis `words` decides."""
        if self._uppercase_fraction is None:
            shapes = [word.shape for word in words if word.shape <= Shape.MIXED]
            return 2 * shapes.count(Shape.UPPER) > len(shapes) > 1
        return self._uppercase_fraction >= _MIN_STYLE_FRACTION

    def convert_case(self, text: str, words: Sequence[Word]) -> str:
        """`text` of the source as the hypothesis `words` should spell it."""
        if _CASE_SENSITIVE.search(text):
            return text
        if self.is_uppercase(words):
            return to_upper(text, self.is_turkic_text)
        return to_lower(text, self.is_turkic_text) if self._is_lowercase else text

    def is_label(self, identifier: str, min_count: int) -> bool:
        """True if `min_count` or more summaries have the lower-case `identifier` and their sources don't."""
        pattern = regex.compile(rf"(?<![\w/.-]){regex.escape(identifier)}(?![\w/-]|\.\w)")
        is_introduced = [
            identifier not in source.lower()
            for source, summary in self._context.precedents
            if source and identifier in summary.lower() and pattern.search(summary.lower())
        ]
        return sum(is_introduced) >= max(min_count, _MIN_LABEL_FRACTION * len(is_introduced))


def match_title_case(inserted: Sequence[Word], words: Sequence[Word]) -> list[Word]:
    """The common words `inserted`, capitalised if the hypothesis `words` is in title case."""
    shapes = [word.shape for word in words[1:] if word.shape <= Shape.MIXED and len(word.key) > 3]
    is_title_case = shapes.count(Shape.CAPITALISED) >= max(_MIN_STYLE_FRACTION * len(shapes), 2)
    return [
        word._replace(spelling=word.spelling.capitalize())
        if is_title_case
        and word.shape == Shape.LOWER
        and len(word.key) > 3
        and not is_unit_abbreviation(word.key)
        else word
        for word in inserted
    ]
