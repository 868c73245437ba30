"""The well-formedness constraint: paired marks, regular spacing, a complete ending and no repetition."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import regex

from re3sum.rewrite.constraints.archive_style import ArchiveStyle
from re3sum.rewrite.constraints.base import SourceContext, Violation
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.constraints.word_classes import is_number
from re3sum.text.function_words import FUNCTION_WORDS, INCOMPLETE_ENDINGS
from re3sum.text.spans import find_identifiers
from re3sum.text.words import BRACKETS, FULL_STOPS, Shape, Word, parse_word

_TYPOGRAPHIC_PAIRS = dict(zip("“«『【（《", "”»』】）》", strict=True))
_SYMMETRIC_MARKS = ('"', "`", "*", "**", "***", "~~")
_LEFT_ATTACHED = frozenset((*",.;:!?%)]}”", "'s", "’s"))
_RIGHT_ATTACHED = frozenset("([{“")
_CONNECTORS = frozenset((*",;:-–—/&、，", "--"))
_SEPARATORS = INCOMPLETE_ENDINGS | {","}  # A word on both sides of one of these is a repetition.
_TAG = regex.compile(r" <  (?:/  )?(?P<name>\w+)  > ")  # In the output of `_join_keys`.
_MAX_LOOP_LENGTH = 3
_MIN_UNSPACED_PHRASE_LENGTH = 5  # In characters.


class WellFormednessConstraint:
    def __init__(self, statistics: TargetStatistics, allows_repetition: bool = False) -> None:
        self._statistics, self._allows_repetition = statistics, allows_repetition

    def allows_word(self, context: SourceContext, word: Word) -> bool:
        return True

    def find_violations(self, context: SourceContext, words: Sequence[Word]) -> list[Violation]:
        check = context.get_cached(self._create_check)
        has_marks = not all(word.size and word.key != "'s" for word in words)
        unpaired = list(check.find_unpaired_marks(words)) if has_marks else []
        return [
            *(() if self._allows_repetition else check.find_repetitions(words)),
            *check.find_markup_tags(words),
            *unpaired,
            *check.find_dangling_words(words),
            *(check.find_spacing_errors(words) if has_marks and not unpaired else ()),
        ]

    def _create_check(self, context: SourceContext) -> "_FormCheck":
        return _FormCheck(context, self._statistics)


class _FormCheck:
    def __init__(self, context: SourceContext, statistics: TargetStatistics) -> None:
        self._text, self._statistics, self._style = context.text, statistics, context.get_cached(ArchiveStyle)

    @cached_property
    def _text_keys(self) -> str:
        return _join_keys(self._text)

    @cached_property
    def _pairs(self) -> dict[str, str]:
        """Opening -> closing mark, without those that the source leaves unpaired, as in `5"` or `*ptr`."""
        pairs = {
            opening: BRACKETS[opening] for opening in self._statistics.paired_brackets
        } | _TYPOGRAPHIC_PAIRS
        characters = "".join(word.spelling for word in self._text if not word.size)
        pairs = {
            key: value for key, value in pairs.items() if characters.count(key) == characters.count(value)
        }
        if characters.count("‘") == characters.count("’") > 0:  # Otherwise ’ is an apostrophe.
            pairs["‘"] = "’"
        for mark in _SYMMETRIC_MARKS:
            uses = [word for word in self._text if word.spelling == mark]
            if len(uses) % 2 == 0 and (any(word.glued for word in uses) or (mark == '"' and not uses)):
                pairs[mark] = mark
        return pairs

    def find_markup_tags(self, words: Sequence[Word]) -> Iterator[Violation]:
        """The tags of the source's HTML elements. A ticker such as <B> has no closing tag."""
        for start in (index for index, word in enumerate(words) if word.key == "<"):
            match = _TAG.match(_join_keys(words[start : start + 4]))
            if match and f" <  /  {match['name']}  > " in self._text_keys:
                yield Violation("unpaired_mark", start, start + len(match[0].split()), is_repair=True)

    def find_unpaired_marks(self, words: Sequence[Word]) -> Iterator[Violation]:
        marks = [
            (index, mark)
            for index, word in enumerate(words)
            if not word.size
            for mark in ([word.spelling] if word.spelling in _SYMMETRIC_MARKS else word.spelling)
        ]
        stack: list[tuple[int, str]] = []
        unpaired: list[int] = []
        for index, mark in marks:
            if stack and self._pairs[stack[-1][1]] == mark:
                opening_index, _ = stack.pop()
                if opening_index == index - 1 and not self._is_in_source(words[opening_index : index + 1]):
                    yield Violation("unpaired_mark", opening_index, index + 1, is_repair=True)
            elif mark in self._pairs:
                stack.append((index, mark))
            elif mark in self._pairs.values() and words[index - 1].key != "-":  # Not the arrow "->".
                unpaired.append(index)
        for index in dict.fromkeys([*unpaired, *(index for index, _ in stack)]):
            word = words[index]
            shorter = "" if word.spelling in _SYMMETRIC_MARKS else word.spelling[1:]
            replacement = [parse_word(shorter)._replace(glued=word.glued)] if shorter else []
            yield Violation("unpaired_mark", index, index + 1, replacement, is_repair=True)

    def find_spacing_errors(self, words: Sequence[Word]) -> Iterator[Violation]:
        open_marks: set[str] = set()
        expected: dict[int, tuple[bool, str]] = {}  # Index -> whether it is glued, and the mark that says so.
        for index, word in enumerate(words):
            next_word = words[index + 1] if index + 1 < len(words) else None
            is_prefix = next_word is not None and next_word.glued and next_word.shape < Shape.UNSPACED
            is_opening = word.key in _RIGHT_ATTACHED
            is_closing = word.key in _LEFT_ATTACHED and not (is_prefix and word.key in ".%:!")  # ".NET"
            if word.key in _SYMMETRIC_MARKS and word.key in self._pairs:
                is_closing, is_opening = word.key in open_marks, word.key not in open_marks
                open_marks ^= {word.key}
                if is_opening and index and words[index - 1].shape < Shape.UNSPACED:
                    expected[index] = False, word.key
            if is_closing and index:
                expected[index] = True, word.key
            if is_opening and next_word:
                expected[index + 1] = True, word.key
            elif is_prefix and next_word and next_word.shape != Shape.NUMBER and word.key in (",", ";", ")"):
                expected[index + 1] = False, word.key
        for index, (is_glued, mark) in expected.items():
            word = words[index]
            if word.glued != is_glued and not self._is_attested_spacing(words[index - 1], word, mark):
                yield Violation("spacing", index, index + 1, [word._replace(glued=is_glued)], is_repair=True)

    def _is_attested_spacing(self, first: Word, second: Word, mark: str) -> bool:
        """True if the source spaces these words so, or most summaries space `mark` so, as French ones do."""
        for left, right in pairwise(self._text):
            if (left.key, right.key, right.glued) == (first.key, second.key, second.glued):
                return True
        if mark in _SYMMETRIC_MARKS:
            return False
        side = int(second.key == mark)
        for texts in (self._style.summary_words, [self._text]):
            votes = [
                pair[1].glued == second.glued
                for text in texts
                for pair in pairwise(text)
                if pair[side].key == mark
            ]
            if votes:
                return 2 * sum(votes) > len(votes)
        return sum(word.key in _LEFT_ATTACHED and not word.glued for word in self._text) > 1

    def find_dangling_words(self, words: Sequence[Word]) -> Iterator[Violation]:
        if len(words) < 2:
            return
        if words[0].key in (",", ";", ":", "'s", "、") and words[1].key != ":":
            yield Violation("dangling_mark", 0, 1, is_repair=True)
        for index, (word, next_word) in enumerate(pairwise(words)):
            is_doubled = word.key in (",", ";") and next_word.key in (",", ";", ":", ".")
            if is_doubled and not self._is_in_source([word, next_word]):
                yield Violation("dangling_mark", index, index + 1, is_repair=True)
        index = len(words) - 1 - (words[-1].key in FULL_STOPS and len(words) > 2)
        word = words[index]
        is_suspect = word.key in _CONNECTORS or word.key in INCOMPLETE_ENDINGS
        if not is_suspect or self._style.ending_counts[word.key] > 1:
            return
        if word.key in _CONNECTORS:
            if not self._is_in_source(words[index - 1 : index + 1]) or word.key != "/":
                yield Violation("dangling_mark", index, index + 1, is_repair=True)
        elif not word.glued and not self._ends_source_phrase(words, index):
            yield Violation("incomplete_ending", index, index + 1)

    def _ends_source_phrase(self, words: Sequence[Word], index: int) -> bool:
        """True for "Series A" or "must log in." in the source."""
        text = [*self._text, parse_word(".")]
        return any(
            (text[position - 1].key, word.key) == (words[index - 1].key, words[index].key)
            and (word.shape != Shape.LOWER or text[position + 1].key in FULL_STOPS + ",")
            for position, word in enumerate(self._text)
        )

    def find_repetitions(self, words: Sequence[Word]) -> Iterator[Violation]:
        keys = [word.key for word in words]
        if len(set(keys)) == len(keys):
            return
        for span in find_identifiers(words):  # The parts of two identifiers may be equal.
            keys[span.start : span.end] = [
                _join_keys(words[span.start : span.end]) + str(offset)
                for offset in range(span.end - span.start)
            ]
        for length in range(1, _MAX_LOOP_LENGTH + 1):
            for start in range(length, len(words) - length + 1):
                loop = words[start - length : start + length]
                is_loop = keys[start - length : start] == keys[start : start + length]
                if is_loop and words[start].shape != Shape.UNSPACED and not self._is_in_source(loop):
                    yield Violation("repeated_phrase", start, start + length, is_repair=True)
        for start in range(2, len(words)):
            is_repeated = (
                keys[start - 1] in _SEPARATORS
                and keys[start - 2] == keys[start]
                and words[start].shape < Shape.NUMBER
            )
            if is_repeated and not self._is_in_source(words[start - 2 : start + 1]):
                yield Violation("repeated_phrase", start - 1, start + 1)
        is_unspaced = any(word.shape == Shape.UNSPACED for word in words)
        length = max(self._statistics.no_repeat_ngram_size, _MIN_UNSPACED_PHRASE_LENGTH * is_unspaced)
        first_starts: dict[tuple[str, ...], int] = {}
        for start in range(len(words) - length + 1):
            phrase = words[start : start + length]
            first_start = first_starts.setdefault(tuple(keys[start : start + length]), start)
            content_count = sum(word.size > 0 and word.key not in FUNCTION_WORDS for word in phrase)
            is_unit = start > 0 and is_number(words[start - 1])  # As in "5 mln dlrs from 4 mln dlrs".
            if first_start + length <= start and content_count > 1 and not is_unit:
                end = start + length
                while (
                    end < len(words)
                    and first_start + end - start < start
                    and keys[end] == keys[first_start + end - start]
                ):
                    end += 1
                if (
                    self._text_keys.count(_join_keys(phrase)) < 2
                    or self._statistics.no_repeat_ngram_size == 2
                ):
                    yield Violation("repeated_phrase", start, end)

    def _is_in_source(self, words: Sequence[Word]) -> bool:
        return _join_keys(words) in self._text_keys


def _join_keys(words: Sequence[Word]) -> str:
    return "".join(f" {word.key} " for word in words)
