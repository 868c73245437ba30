"""Reversible tokenisation for the models: each word keeps its spelling and its spacing."""

import unicodedata
from enum import IntEnum
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import regex

from re3sum.text.terms import UNSPACED, extract_terms

GLUE = "\t"  # Before a token with no space in front of it. No token contains white space.
UNKNOWN_MARKER = "<unk>"  # The key of an unknown-word marker in the input data.
FULL_STOPS = ".!?"
WIDE_FULL_STOPS = "。！？"
BRACKETS = dict(zip("<([{「", ">)]}」", strict=True))

_RUN = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{UNSPACED}]]++"
_TOKEN = regex.compile(
    rf"""<unk>|<UNK>|\[UNK\]
    | [{UNSPACED}]\p{{M}}*
    | (?:[\p{{L}}--[{UNSPACED}]]\.){{2,8}}(?!\p{{L}})                   # U.S.
    | ['’][sS]\b
    | (?:^[-+−](?=\d))? {_RUN} (?: (?: [.&] | [,:/-](?=\d) | ['’](?![sS]\b) ) {_RUN} )*+  # 66.3, AT&T, B-52
    | \#++ (?:[.,]\#++)*+                                               # Masked digits.
    | (?P<mark>\X)(?P=mark)*+""",
    regex.V1 | regex.VERBOSE,
)
_UNSPACED = regex.compile(rf"[{UNSPACED}]", regex.V1)
_CLOSING_BRACKETS = frozenset(BRACKETS.values())
_MARKERS = ("<unk>", "<UNK>", "[UNK]", "UNK")


class Shape(IntEnum):
    LOWER = 0
    UPPER = 1
    CAPITALISED = 2
    MIXED = 3
    NUMBER = 4  # Contains a digit.
    CASELESS = 5
    UNSPACED = 6
    PUNCTUATION = 7


class Word(NamedTuple):
    spelling: str
    glued: bool  # No white space precedes it.
    key: str  # The same for every letter case.
    stem: str  # The key, for punctuation.
    shape: Shape
    size: int  # The number of words that ROUGE counts in it.


def split_words(chunk: str) -> list[str]:
    if chunk.isascii() and chunk.isalnum():
        return [chunk]
    return [GLUE + match[0] if match.start() else match[0] for match in _TOKEN.finditer(chunk)]


@lru_cache(maxsize=1 << 17)
def parse_word(token: str) -> Word:
    spelling = token.removeprefix(GLUE)
    key = UNKNOWN_MARKER if spelling in _MARKERS else unicodedata.normalize("NFKC", spelling).casefold()
    stems = extract_terms(key)
    shape = _classify_shape(spelling) if stems else Shape.PUNCTUATION
    return Word(spelling, token != spelling, key, " ".join(stems) or key, shape, len(stems))


def tokenize_text(text: str) -> list[Word]:
    return list(chain.from_iterable(map(_tokenize_chunk, text.split())))


@lru_cache(maxsize=1 << 16)
def _tokenize_chunk(chunk: str) -> tuple[Word, ...]:
    return tuple(map(parse_word, split_words(chunk)))


def get_bracket_direction(key: str) -> int:
    """1 for an opening bracket, -1 for a closing one, else 0."""
    return (key in BRACKETS) - (key in _CLOSING_BRACKETS)


def join_words(spellings: list[str], glued: list[bool]) -> str:
    return "".join(
        word if is_glued else " " + word for word, is_glued in zip(spellings, glued, strict=True)
    ).strip()


def _classify_shape(spelling: str) -> Shape:
    if any(map(str.isdigit, spelling)):
        return Shape.NUMBER
    if spelling.islower():
        return Shape.LOWER
    if spelling.isupper() and len(spelling) > 1:
        return Shape.UPPER
    if spelling.lower() == spelling:
        return Shape.UNSPACED if _UNSPACED.match(spelling) else Shape.CASELESS
    return Shape.CAPITALISED if spelling == spelling.capitalize() else Shape.MIXED
