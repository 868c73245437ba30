"""The faithfulness constraint: a number, identifier or name is written only whole, and only if supported."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from re3sum.rewrite.constraints.amount_check import AmountCheck
from re3sum.rewrite.constraints.archive_style import ArchiveStyle
from re3sum.rewrite.constraints.base import SourceContext, Violation
from re3sum.rewrite.constraints.identifier_check import MIN_LABEL_COUNT, IdentifierCheck
from re3sum.rewrite.constraints.name_check import NameCheck
from re3sum.rewrite.constraints.particle_check import ParticleCheck
from re3sum.rewrite.constraints.polarity import find_contradicting_stems, find_negated_keys, is_negative
from re3sum.rewrite.constraints.word_classes import WordClasses, get_abbreviations, is_number, is_supported
from re3sum.text.spans import (
    Span,
    SpanKind,
    find_identifiers,
    format_words,
    is_capitalized,
    is_identifier_key,
)
from re3sum.text.terms import split_plain_words
from re3sum.text.words import UNKNOWN_MARKER, Shape, Word, get_bracket_direction, parse_word


class FaithfulnessConstraint(WordClasses):
    def allows_word(self, context: SourceContext, word: Word) -> bool:
        return context.get_cached(WordCheck, self).allows_word(word)

    def find_violations(self, context: SourceContext, words: Sequence[Word]) -> list[Violation]:
        return [
            *context.get_cached(AmountCheck).find_violations(words),
            *context.get_cached(IdentifierCheck, self).find_violations(words),
            *context.get_cached(WordCheck, self).find_violations(words),
            *context.get_cached(NameCheck, self).find_violations(words),
            *context.get_cached(ParticleCheck).find_violations(words),
        ]


class OpenVocabularyConstraint(FaithfulnessConstraint):
    """A small archive lacks most common words, and a language model writes those in lower case."""

    def needs_support(self, word: Word) -> bool:
        # Without known names the archive is uncased, and a word's shape says nothing.
        is_common = bool(self.names) and word.shape == Shape.LOWER and word.key not in self.copied
        return super().needs_support(word) and (self.is_fact(word) or not is_common)


def is_marker(word: Word) -> bool:
    """True for an unknown-word marker, or for its letters without the brackets."""
    return word.stem == parse_word(UNKNOWN_MARKER).stem


def _is_in_identifier(words: Sequence[Word], index: int) -> bool:
    return words[index].shape == Shape.MIXED or any(
        span.start <= index < span.end for span in find_identifiers(words)
    )


class WordCheck:
    """The words that one text allows."""

    def __init__(self, context: SourceContext, classes: WordClasses) -> None:
        self._context, self._classes = context, classes
        self._text_keys = {word.key for word in context.text}
        self.supported_forms = classes.collect_supported_forms(context.text)
        self.supported_forms.update(self._find_attested_abbreviations())
        self.contradicting_stems = find_contradicting_stems(context.text)
        self.negated_keys = find_negated_keys(context.source)

    def allows_word(self, word: Word, may_be_in_label: bool = True) -> bool:
        if word.key in self._text_keys:
            return True
        if is_marker(word) or word.stem in self.contradicting_stems:
            return False
        if self._is_free_or_supported(word) or word.key in self._template_keys:
            return True
        return may_be_in_label and word.key in self._label_keys

    def find_violations(self, words: Sequence[Word]) -> Iterator[Violation]:
        for index, word in enumerate(words):
            if word.key in self.negated_keys and not any(map(is_negative, words[: index + 1])):
                yield Violation("negation", index, index + 1)
            elif self.allows_word(word, may_be_in_label=False) or (
                self.allows_word(word) and _is_in_identifier(words, index)
            ):
                continue
            elif word.stem in self.contradicting_stems:
                yield Violation("direction", index, index + 1)
            elif 0 < index < len(words) - 1 and get_bracket_direction(
                words[index - 1].key
            ) > 0 > get_bracket_direction(words[index + 1].key):
                yield Violation("unsupported_word", index - 1, index + 2, is_repair=True)  # A wrong code.
            else:
                yield Violation("unsupported_word", index, index + 1)

    def _find_attested_abbreviations(self) -> Iterator[str]:
        """The prefixes of the text's names that a precedent uses as abbreviations: "Fed" for "Federal"."""
        names = {
            abbreviation: word.key
            for word in self._context.text
            if len(word.key) > 3 and self._classes.needs_support(word)
            for abbreviation in get_abbreviations(word.key) - self.supported_forms
        }
        for source, summary in self._context.precedents if names else ():
            for key in names.keys() & summary.casefold().replace("'s ", " ").split():
                if names[key] in source.casefold() and key not in split_plain_words(source):
                    del names[key]
                    yield key

    def _is_free_or_supported(self, word: Word) -> bool:
        return not self._classes.needs_support(word) or is_supported(word, self.supported_forms)

    @cached_property
    def _template_keys(self) -> set[str]:
        """The unsupported words that a template allows: codes, and the wording of a user's choice."""
        keys = set[str]()
        for template_index, template in enumerate(self._context.templates):
            is_chosen = self._context.is_template_chosen and template_index == 0
            for index, word in enumerate(template):
                if (
                    self._is_free_or_supported(word)
                    or is_number(word)
                    or self._classes.is_known_name(word.key)
                ):
                    continue
                is_wording = is_chosen and word.shape == Shape.LOWER and not is_identifier_key(word.key)
                if is_wording or self._is_code(template, index):
                    keys.add(word.key)
        return keys

    @cached_property
    def _label_keys(self) -> set[str]:
        """The words of the templates' labels. They are allowed only inside an identifier."""
        keys, style = set[str](), self._context.get_cached(ArchiveStyle)
        for template in self._context.templates:
            camel_case_spans = [
                Span(index, index + 1, SpanKind.IDENTIFIER)
                for index, word in enumerate(template)
                if word.shape == Shape.MIXED
            ]
            for span in (*find_identifiers(template), *camel_case_spans):
                parts = template[span.start : span.end]
                is_code = span.start > 0 and get_bracket_direction(template[span.start - 1].key) > 0
                if is_code or span.kind == SpanKind.COMPOUND or all(map(self._is_free_or_supported, parts)):
                    continue
                if style.is_label(format_words(parts).lower(), MIN_LABEL_COUNT):
                    keys.update(word.key for word in parts)
        return keys

    def _is_code(self, template: Sequence[Word], index: int) -> bool:
        """True if the word at `index` is in brackets after a name of the text with the same initial."""
        if not index or get_bracket_direction(template[index - 1].key) <= 0:
            return False
        name_keys = {word.key for word in self._context.text if is_capitalized(word)}
        preceding_keys = [word.key for word in reversed(template[:index]) if word.size]
        name = list(takewhile(name_keys.__contains__, preceding_keys))
        return len(name) >= min(len(preceding_keys), 2) and any(
            key[0] == template[index].key[0] for key in name
        )
