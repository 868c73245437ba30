"""An identifier in a summary must be one of the source's, whole and in its spelling, or a label."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import regex

from re3sum.rewrite.constraints.archive_style import ArchiveStyle, match_title_case
from re3sum.rewrite.constraints.base import SourceContext, Violation
from re3sum.rewrite.constraints.editing import create_replacement
from re3sum.rewrite.constraints.mentions import Mention, SpanIndex, find_text_identifiers, get_keys
from re3sum.rewrite.constraints.word_classes import WordClasses, is_number
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.spans import Span, SpanKind, find_identifiers, format_words, is_capitalized, is_name_list
from re3sum.text.words import Shape, Word

MIN_LABEL_COUNT = 2
_PATH_SEPARATOR = regex.compile(r"[/\\]")


class IdentifierCheck:
    def __init__(self, context: SourceContext, classes: WordClasses) -> None:
        self._text, self._classes, self._style = context.text, classes, context.get_cached(ArchiveStyle)
        self.spans = context.get_cached(find_text_identifiers)
        self._spellings: dict[str, list[str]] = {}  # By joined keys.
        self._paths: list[str] = []
        for span in self.spans:
            key, spelling = _join_keys(self._text, span), format_words(self._text[span.start : span.end])
            self._spellings.setdefault(key, []).append(spelling)
            if span.kind == SpanKind.FILE_PATH:
                self._paths.append(f"/{_PATH_SEPARATOR.sub('/', spelling)}/")
        atomic_spans = [span for span in self.spans if span.kind != SpanKind.FILE_PATH]
        self._index = SpanIndex(self._text, atomic_spans)

    @cached_property
    def _stem_sequence(self) -> str:
        return _join_stems(self._text)

    def find_violations(self, words: Sequence[Word]) -> Iterator[Violation]:
        settled: set[int] = set()
        unsupported: list[Span] = []
        for span in find_identifiers(words):
            text = format_words(words[span.start : span.end])
            spelling = self._find_spelling(_join_keys(words, span), text, span.kind)
            if spelling is None:
                unsupported.append(span)
                continue
            settled.update(range(span.start, span.end))
            if span.kind != SpanKind.COMPOUND or self._is_package(_join_keys(words, span)):
                spelling = self._style.convert_case(spelling, words)
                if spelling != text:
                    yield create_replacement("spelling", words, span.start, span.end, spelling)
        for mention in self._index.find_mentions(words, settled):
            if self._is_fragment(mention):
                spelling = self._format_span(mention.span, words)
                if spelling != format_words(words[mention.start : mention.end]):
                    yield create_replacement("cut_span", words, mention.start, mention.end, spelling)
        yield from self._check_leading_identifier(words)
        for span in unsupported:
            yield from self._check_unsupported(words, span)

    def _check_leading_identifier(self, words: Sequence[Word]) -> Iterator[Violation]:
        """An uncommon word that starts the source in lower case is a name such as a package's."""
        first = self._text[0] if self._text else None
        if first and first.shape == Shape.LOWER and not self._classes.is_common_word(first.key):
            for index, word in enumerate(words):
                is_recased = word.key == first.key and word.shape == Shape.CAPITALISED
                if is_recased and word.spelling not in self._style.spellings and word not in self._text:
                    yield create_replacement("spelling", words, index, index + 1, first.spelling)

    def _find_spelling(self, key: str, text: str, kind: SpanKind) -> str | None:
        """The source's spelling of an identifier, or `text` for a label. None if it is neither."""
        if spellings := self._spellings.get(key):
            return text if text in spellings else spellings[0]
        components = f"/{_PATH_SEPARATOR.sub('/', key).strip('/')}/"
        for path in self._paths:
            if (offset := path.lower().find(components)) >= 0:
                is_verbatim = text in path or "\\" in text
                return text if is_verbatim else path[offset + 1 : offset + len(components) - 1]
        return (
            text if self._style.is_label(key, 1 if kind == SpanKind.COMPOUND else MIN_LABEL_COUNT) else None
        )

    def _is_package(self, key: str) -> bool:
        """True for a compound that is spelled like code: in backticks, or in lower case at the start."""
        for span in self.spans:
            if _join_keys(self._text, span) == key:
                return self._text[span.start - 1].key == "`" or (
                    span.start == 0 and self._starts_in_lowercase
                )
        return False

    @cached_property
    def _starts_in_lowercase(self) -> bool:
        return self._text[0].shape == Shape.LOWER

    def _is_fragment(self, mention: Mention) -> bool:
        """True if `mention` is part of its span, and not a common word that also occurs in the span."""
        keys = [word.key for word in mention.exclusive_words if word.key not in FUNCTION_WORDS]
        parts = self._text[mention.span.start : mention.span.end]
        if mention.span.kind == SpanKind.COMPOUND and not self._is_package(
            _join_keys(self._text, mention.span)
        ):
            # "Tokyo" is true of "Tokyo-based", and `AmountCheck` handles "three-year".
            is_name = all(
                is_capitalized(word) or word.shape == Shape.NUMBER for word in (parts[0], parts[-1])
            )
            if not is_name:
                is_lowercase = parts[0].shape == Shape.LOWER and not is_number(parts[0])
                is_partial = 1 < len(mention.exclusive_words) < sum(word.size > 0 for word in parts)
                has_hyphen = mention.end - mention.start > len(mention.exclusive_words)
                return is_lowercase and is_partial and (bool(keys) or has_hyphen)
        elif is_name_list(parts):
            return False
        elif keys and (mention.span.start == 0 or len(mention.exclusive_words) > 1):
            return True
        return not all(map(self._classes.is_common_word, keys))

    def _format_span(self, span: Span, words: Sequence[Word]) -> str:
        parts = self._text[span.start : span.end]
        if span.kind == SpanKind.COMPOUND and not self._is_package(_join_keys(self._text, span)):
            parts = match_title_case(parts, words)
        return self._style.convert_case(format_words(parts), words)

    def _check_unsupported(self, words: Sequence[Word], span: Span) -> Iterator[Violation]:
        parts = words[span.start : span.end]
        if len(parts) == 1:
            return  # The check of single words decides, as for a ticker.
        if span.kind == SpanKind.COMPOUND:
            if not any(map(is_number, parts)) and _join_stems(parts) not in self._stem_sequence:
                text = " ".join(word.spelling for word in parts if word.size)
                yield create_replacement("unsupported_span", words, span.start, span.end, text, False)
            return
        if len(parts) == 2 and parts[0].key == "-":  # A dash before an attribution, not a flag.
            return
        components = format_words(parts).split("/")
        prefixes = ("/".join(components[:count]) for count in range(len(components) - 1, 0, -1))
        for prefix in filter(None, prefixes):
            if self._find_spelling(prefix.casefold(), prefix, span.kind):
                yield create_replacement("unsupported_span", words, span.start, span.end, prefix, False)
                return
        yield Violation("unsupported_span", span.start, span.end)


def _join_keys(words: Sequence[Word], span: Span) -> str:
    return "".join(get_keys(words[span.start : span.end]))


def _join_stems(words: Sequence[Word]) -> str:
    return f" {' '.join(word.stem for word in words if word.size)} "
