"""A name in a summary keeps the source's spelling, and is whole unless the archive shortens names."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import regex

from re3sum.rewrite.constraints.archive_style import ArchiveStyle, tokenize_summary
from re3sum.rewrite.constraints.base import Precedent, SourceContext, Violation
from re3sum.rewrite.constraints.editing import create_replacement
from re3sum.rewrite.constraints.mentions import Mention, SpanIndex, find_text_identifiers, get_keys
from re3sum.rewrite.constraints.word_classes import WordClasses
from re3sum.text.casing import to_lower, to_upper
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.spans import (
    Span,
    find_identifiers,
    find_names,
    find_unspaced_words,
    format_words,
    is_sentence_start,
)
from re3sum.text.words import Shape, Word, tokenize_text

_MAX_SHORTENED_FRACTION = 0.25  # Of the names that precedents mention. Above it, the archive shortens names.
_MAX_SAMPLED_NAMES = 8
_WORD_IN_CAPITALS = regex.compile(r"(?=.{5})(?:[^AEIOU]*[AEIOU]){2}")  # "LONDON", unlike "MSHTML".


class NameCheck:
    def __init__(self, context: SourceContext, classes: WordClasses) -> None:
        self._context, self._text, self._classes = context, context.text, classes
        self._style = context.get_cached(ArchiveStyle)
        self.spans = find_names(self._text, context.get_cached(find_text_identifiers), classes.is_common_word)
        self._index = SpanIndex(self._text, self.spans)
        self._spellings = {word.spelling for word in self._text}
        self._template_keys = {word.key for template in context.templates for word in template}

    @cached_property
    def _allows_shortening(self) -> bool:
        whole_count = shortened_count = 0
        for precedent in self._context.precedents:
            counts = _count_name_mentions(precedent, self._classes)
            whole_count, shortened_count = whole_count + counts[0], shortened_count + counts[1]
            is_decided = shortened_count > _MAX_SHORTENED_FRACTION * _MAX_SAMPLED_NAMES
            if is_decided or whole_count + shortened_count >= _MAX_SAMPLED_NAMES:
                break
        return shortened_count > _MAX_SHORTENED_FRACTION * (whole_count + shortened_count)

    def find_violations(self, words: Sequence[Word]) -> Iterator[Violation]:
        mentions = list(self._index.find_mentions(words))
        fragments = [mention for mention in mentions if self._is_fragment(mention)]
        for first, second in pairwise(fragments):
            if self._is_splice(words, first, second):
                yield Violation("spliced_name", second.start, second.end)
        for first, second in pairwise(mentions):
            between = self._text[first.span.end : second.span.start]
            is_adjacent = first.end == second.start and first.is_whole and second.is_whole
            if is_adjacent and [word.key for word in between] == [
                "and"
            ]:  # Without it, they read as one name.
                text = f"{self._style.convert_case('and', words)} {words[second.start].spelling}"
                yield create_replacement("spliced_name", words, second.start, second.start + 1, text)
        mentioned_spans = {mention.span for mention in mentions if mention.is_whole}
        for mention in fragments if fragments and not self._allows_shortening else ():
            if mention.span in mentioned_spans:
                yield Violation("repeated_phrase", mention.start, mention.end)
            else:
                mentioned_spans.add(mention.span)
                name = format_words(self._text[mention.span.start : mention.span.end])
                text = self._style.convert_case(name, words)
                yield create_replacement("cut_span", words, mention.start, mention.end, text)
        for mention in mentions:
            yield from self._check_spelling(words, mention)
        yield from self._check_dotted_i(words)
        yield from self._check_unspaced_words(words)

    def _is_fragment(self, mention: Mention) -> bool:
        """True if `mention` is part of its name, and not a common word that also occurs in the name."""
        keys = [word.key for word in mention.exclusive_words if word.key not in FUNCTION_WORDS]
        is_specific = any(
            not self._classes.is_common_word(key) or key not in self._template_keys for key in keys
        )
        return not mention.is_whole and (is_specific or len(keys) > 1)

    def _is_splice(self, words: Sequence[Word], first: Mention, second: Mention) -> bool:
        """True for "Askervane Mills" from "Askervane Foods" and "Halbrisk Mills"."""
        if first.end != second.start or first.span == second.span:
            return False
        is_head = words[first.start].key == self._text[first.span.start].key
        is_tail = words[second.start].key != self._text[second.span.start].key
        is_common = self._classes.is_common_word(words[second.start].key)
        return is_head and is_tail and not (is_common and self._allows_shortening)

    def _check_spelling(self, words: Sequence[Word], mention: Mention) -> Iterator[Violation]:
        name = self._text[mention.span.start : mention.span.end]
        hypothesis_name = words[mention.start : mention.end]
        if mention.is_whole and any(
            a.glued != b.glued for a, b in zip(name[1:], hypothesis_name[1:], strict=True)
        ):
            text = self._style.convert_case(format_words(name), words)
            yield create_replacement("spelling", words, mention.start, mention.end, text)
        source_words = dict(zip(get_keys(name), name, strict=True))
        is_initial = is_sentence_start(self._text, mention.span.start)
        for index, key in enumerate(get_keys(hypothesis_name), mention.start):
            word, source_word = words[index], source_words[key]
            if word.spelling in self._spellings or source_word.shape == Shape.LOWER or not word.size:
                continue
            if len(name) == 1 or not mention.is_whole:
                may_be_common = is_initial and source_word.shape == Shape.CAPITALISED
                if self._classes.is_common_word(key) or (
                    may_be_common and not self._classes.is_known_name(key)
                ):
                    continue
            if source_word.shape == Shape.UPPER and _WORD_IN_CAPITALS.match(source_word.spelling):
                continue
            expected = self._style.convert_case(source_word.spelling, words)
            if expected != word.spelling and word.spelling not in self._style.spellings:
                yield create_replacement("spelling", words, index, index + 1, expected)

    def _check_dotted_i(self, words: Sequence[Word]) -> Iterator[Violation]:
        """Redo the case conversions that `str.upper` and `str.lower` get wrong for Turkish letters."""
        is_turkic = self._style.is_turkic_text
        if not is_turkic and not any("\u0307" in word.spelling for word in words):
            return
        spellings = {key: word.spelling for key, word in zip(get_keys(self._text), self._text, strict=True)}
        for index, (key, word) in enumerate(zip(get_keys(words), words, strict=True)):
            if (spelling := spellings.get(key)) and word.spelling not in self._spellings:
                lower = to_lower(spelling, is_turkic)
                expected = {
                    Shape.LOWER: lower,
                    Shape.UPPER: to_upper(spelling, is_turkic),
                    Shape.CAPITALISED: to_upper(lower[0], is_turkic) + lower[1:],
                }.get(word.shape, word.spelling)
                if expected != word.spelling:
                    yield create_replacement("spelling", words, index, index + 1, expected)

    @cached_property
    def _unspaced_words(self) -> list[str]:
        return [format_words(self._text[span.start : span.end]) for span in find_unspaced_words(self._text)]

    def _check_unspaced_words(self, words: Sequence[Word]) -> Iterator[Violation]:
        """Models write these scripts by character, so they can stop inside a word."""
        for span in find_unspaced_words(words) if self._unspaced_words else ():
            text = format_words(words[span.start : span.end])
            if text in self._unspaced_words or any(text in pair.summary for pair in self._context.precedents):
                continue
            for source_word in self._unspaced_words:
                if source_word in format_words(words).replace("・", ""):
                    continue
                if len(text) > 1 and (source_word.startswith(text) or source_word.endswith(text)):
                    yield create_replacement("cut_span", words, span.start, span.end, source_word)
                    break


@lru_cache(maxsize=1 << 14)
def _count_name_mentions(precedent: Precedent, classes: WordClasses) -> tuple[int, int]:
    """How many of the source's names of several words the summary has whole, and how many shortened."""
    source = tokenize_text(precedent.source)
    index = SpanIndex(source, find_names(source, find_identifiers(source), classes.is_common_word))
    mentioned_keys: dict[Span, set[str]] = {}  # A summary may split a name, as in "TP-Link Multiple Archer".
    summary = tokenize_summary(precedent.summary)
    for mention in index.find_mentions(summary):
        is_specific = not all(classes.is_common_word(word.key) for word in mention.exclusive_words)
        if mention.span.end - mention.span.start > 1 and (mention.is_whole or is_specific):
            mentioned_keys.setdefault(mention.span, set()).update(
                get_keys(summary[mention.start : mention.end])
            )
    whole_count = sum(
        keys.issuperset(get_keys(source[start:end])) for (start, end, _), keys in mentioned_keys.items()
    )
    return whole_count, len(mentioned_keys) - whole_count
