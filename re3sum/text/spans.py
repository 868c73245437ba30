"""Identifiers and names in a sequence of words."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from itertools import accumulate, groupby
from typing import NamedTuple

import regex

from re3sum.text import units
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.sentences import is_abbreviation
from re3sum.text.terms import UNSPACED
from re3sum.text.words import FULL_STOPS, UNKNOWN_MARKER, Shape, Word

_ATOM = rf"[[\p{{L}}\p{{N}}\p{{M}}_\u200c\u200d]--[{UNSPACED}]]++"
_CHAIN = regex.compile(
    rf"""(?P<url>\b[a-zA-Z][a-zA-Z+]{{1,9}}://[^\s<>"`()\[\]{{}}{UNSPACED}]*[\w/=])
    | (?P<entity>&\#?\w{{2,8}};)
    | (?P<prefix>(?<![^\s(\[<"'`*“‘{UNSPACED}]) (?:\.{{1,2}}/|~/|[.@/\\$]|--?)(?=[\p{{L}}_]))?
      {_ATOM} (?: (?: ::|->|:\\|/\.|[-/\\.@&'’] | :(?=\d) | (?<=\.\w{{1,40}}):(?=\w) | \+(?=\w) )
        (?<!['’](?=[sS]\b)) {_ATOM} )*+
      (?P<suffix>\+\+|\#(?!\w))?""",
    regex.V1 | regex.VERBOSE,
)
# Between letters, unlike the full stops of "U.S." and "3.5".
_IDENTIFIER_MARK = regex.compile(r"[/\\@_+]|::|->|\p{L}{2}\.\w|\w\.\p{L}{2}")
_FILE_PATH = regex.compile(r"(?:[.~]*/|\w:\\).*|[\w-]+(?:[/\\][^/\\]+)*[/\\][^/\\]*\.\p{L}\w{0,6}")
_NUMBER_START = regex.compile(r"[\d.,/:-]*\d\p{L}{0,4}(?:$|[-/](?:\p{Ll}|\p{Lu}{2}))")
_PLAIN_ENDINGS = (",", ".", ":", "'s")  # A word and one of these are never an identifier.
_JOINERS = regex.compile("[\u200c\u200d]")
_SEGMENTED_SCRIPT = regex.compile(
    r"(?P<katakana>[\p{Katakana}ー])|(?P<dictionary>[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"
)
_NAME_SHAPES = (Shape.CAPITALISED, Shape.UPPER, Shape.MIXED)
_NAME_PARTICLES = (
    "&",
    "&amp;",
    "de",
    "del",
    "der",
    "van",
    "von",
    "bin",
    "al",
    "la",
    "le",
    "du",
    "da",
    "of",
    "upon",
)
_MAX_CAPITALIZED_FRACTION = 0.9  # Above it, a text is in capitals or title case, and case identifies no name.


class SpanKind(StrEnum):
    IDENTIFIER = "identifier"  # A URL, a package, `snake_case`, `.NET`, or a word that has several tokens.
    FILE_PATH = "file_path"  # Each run of its components names a directory or a file.
    COMPOUND = "compound"  # Words joined by hyphens.
    NAME = "name"


class Span(NamedTuple):
    """The words `start` to `end`, which is exclusive."""

    start: int
    end: int
    kind: SpanKind


def format_words(words: Sequence[Word]) -> str:
    return "".join(word.spelling if word.glued else " " + word.spelling for word in words).lstrip(" ")


def is_identifier_key(key: str) -> bool:
    """True for one token such as `go.mod` or `max_size`."""
    return bool(_IDENTIFIER_MARK.search(key)) and any(map(str.isalpha, key))


def find_identifiers(words: Sequence[Word]) -> list[Span]:
    """The identifiers, file paths and hyphenated compounds in `words`, in order."""
    spans, start = list[Span](), 0
    for end in range(1, len(words) + 1):
        if end == len(words) or not words[end].glued:
            word_count = end - start - (words[end - 1].key in _PLAIN_ENDINGS)
            if word_count > 1 or not words[start].key.isalnum():
                spans += _find_chunk_identifiers(words[start:end], start)
            start = end
    return spans


def _find_chunk_identifiers(chunk: Sequence[Word], offset: int) -> Iterator[Span]:
    """`chunk` has no white space. Its first word is at index `offset`."""
    ends = list(accumulate(len(word.spelling) for word in chunk))
    min_start = 0
    for match in _CHAIN.finditer("".join(word.spelling for word in chunk)):
        start, end = bisect_right(ends, match.start()), bisect_left(ends, match.end()) + 1
        kind = _classify_chain(match, end - start)
        if kind and start >= min_start and chunk[start].key != UNKNOWN_MARKER:
            yield Span(offset + start, offset + end, kind)
            min_start = end


def _classify_chain(match: regex.Match[str], word_count: int) -> SpanKind | None:
    text = match[0]
    if _NUMBER_START.match(text):
        return None
    if _FILE_PATH.fullmatch(text):
        return SpanKind.FILE_PATH
    has_affix = match["entity"] or match["prefix"] or match["suffix"]
    if has_affix or _JOINERS.search(text) or is_identifier_key(text):
        return SpanKind.IDENTIFIER
    return SpanKind.COMPOUND if word_count > 1 else None


def find_names(
    words: Sequence[Word], identifiers: Sequence[Span], is_common_word: Callable[[str], bool]
) -> list[Span]:
    """The runs of capitalised or foreign-script words, in order. A name may contain `identifiers`.

    `is_common_word` takes a key, and decides whether the first word of a sentence is part of a name.
    """
    foreign_runs = _find_foreign_runs(words)
    if foreign_runs and words[foreign_runs[0].start].shape != Shape.UNSPACED:
        return foreign_runs
    return sorted([*foreign_runs, *_find_capitalized_runs(words, identifiers, is_common_word)])


def _find_capitalized_runs(
    words: Sequence[Word], identifiers: Sequence[Span], is_common_word: Callable[[str], bool]
) -> list[Span]:
    cased = [word for word in words if word.shape <= Shape.MIXED and len(word.key) > 3]
    if sum(word.shape != Shape.LOWER for word in cased) > _MAX_CAPITALIZED_FRACTION * max(len(cased), 6):
        return []
    identifier_ends = {start: end for start, end, _ in identifiers if not is_name_list(words[start:end])}
    names: list[Span] = []
    index, link_end = 0, -1  # A part that starts at `link_end` continues the last name.
    while index < len(words):
        end = identifier_ends.get(index, index + 1)
        is_continuation = index == link_end
        if words[index].shape != Shape.LOWER and _is_name_part(
            words, index, end, is_continuation, is_common_word
        ):
            names.append(Span(names.pop().start if is_continuation else index, end, SpanKind.NAME))
            link_end = end
        elif (
            is_continuation
            and index <= names[-1].end + 1
            and _is_name_link(words, names[-1].start, index, end)
        ):
            link_end = end
        index = end
    return names


def _is_name_part(
    words: Sequence[Word], start: int, end: int, is_continuation: bool, is_common_word: Callable[[str], bool]
) -> bool:
    parts = [word for word in words[start:end] if word.size]
    if not parts or parts[0].key == UNKNOWN_MARKER or (is_continuation and words[start].glued):
        return False
    if not (is_capitalized(parts[0]) and (is_capitalized(parts[-1]) or parts[-1].shape == Shape.NUMBER)):
        return False
    key = parts[0].key
    if end - start > 1 or parts[0].shape != Shape.CAPITALISED:
        return True
    if units.is_calendar_word(key) or (key in FUNCTION_WORDS and not (is_continuation and len(key) == 1)):
        return False
    return is_continuation or not (is_sentence_start(words, start) and is_common_word(key))


def is_sentence_start(words: Sequence[Word], index: int) -> bool:
    """True if a capital at `index` may have no other cause. Words do not show where a line starts."""
    previous_index = index - 1
    while previous_index >= 0 and words[previous_index].key[0] in "\"'“‘(<*_`":
        previous_index -= 1
    if previous_index < 0:
        return True
    previous = words[previous_index]
    return previous.key[0] in FULL_STOPS + ":-•#" or (previous.size > 0 and is_identifier_key(previous.key))


def is_name_list(words: Sequence[Word]) -> bool:
    """True for names joined by slashes, as in "Texas/Oklahoma"."""
    return all(word.key == "/" or (word.key.isalpha() and is_capitalized(word)) for word in words)


def is_capitalized(word: Word) -> bool:
    return word.shape in _NAME_SHAPES or (word.shape == Shape.NUMBER and word.spelling[0].isupper())


def _is_name_link(words: Sequence[Word], name_start: int, start: int, end: int) -> bool:
    """True for the "&" in "Marl & Tove" and the "." in "St. Aldric", but not in "by Tove Inc. Sales fell"."""
    if words[start].key != ".":
        return format_words(words[start:end]) in _NAME_PARTICLES
    previous = words[start - 1]
    if len(previous.key) == 1 and previous.size:  # An initial.
        return True
    cannot_end_sentence = name_start == start - 1 or is_sentence_start(words, name_start)
    return cannot_end_sentence and previous.shape == Shape.CAPITALISED and is_abbreviation(previous.spelling)


def _find_foreign_runs(words: Sequence[Word]) -> list[Span]:
    """The runs in the text's minority script: a Thai name in English, or Latin words in Chinese."""
    unspaced_count = sum(word.shape == Shape.UNSPACED for word in words)
    if not unspaced_count:
        return []
    is_unspaced_text = unspaced_count > 2 * sum(word.shape <= Shape.MIXED for word in words)

    def is_foreign(word: Word) -> bool:
        return word.shape <= Shape.MIXED if is_unspaced_text else word.shape == Shape.UNSPACED

    return [
        Span(start, end, SpanKind.NAME) for is_run, start, end in _group_words(words, is_foreign) if is_run
    ]


def find_unspaced_words(words: Sequence[Word]) -> list[Span]:
    """The runs of katakana, and the words of the scripts that need a dictionary, such as Thai."""

    def get_script(word: Word) -> str | None:
        match = _SEGMENTED_SCRIPT.match(word.key) if word.shape == Shape.UNSPACED else None
        return match.lastgroup if match else None

    spans: list[Span] = []
    for script, start, end in _group_words(words, get_script):
        if script == "dictionary":
            spans += _segment_words(words[start:end], start)
        elif script:
            spans.append(Span(start, end, SpanKind.NAME))
    return spans


def _group_words[T](words: Sequence[Word], key: Callable[[Word], T]) -> Iterator[tuple[T, int, int]]:
    """The value, start and end of each run of words with an equal `key`."""
    start = 0
    for value, group in groupby(words, key):
        end = start + len(list(group))
        yield value, start, end
        start = end


def _segment_words(run: Sequence[Word], offset: int) -> Iterator[Span]:
    from icu4py.breakers import WordBreaker

    starts = list(accumulate((len(word.spelling) + (not word.glued) for word in run), initial=0))
    text = "".join(word.spelling if word.glued else " " + word.spelling for word in run)
    position = 0
    for segment in WordBreaker(text, "th"):
        if not segment.isspace():
            start, end = bisect_right(starts, position) - 1, bisect_left(starts, position + len(segment))
            yield Span(offset + start, offset + end, SpanKind.NAME)
        position += len(segment)
