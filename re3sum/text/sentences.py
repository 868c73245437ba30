"""Sentence boundaries. Abbreviations and hard-wrapped lines do not end a sentence."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex
import sentencex

# A list item, heading, table row, quotation or speaker label.
_BLOCK_START = regex.compile(r"[-*+•#>|]+\s|\d{1,3}[.)]\s|(?:[\p{L}\d.]{1,20} ){0,2}[\p{L}\d]{1,20}:\s")
_DOTTED_ABBREVIATION = regex.compile(r"(?<!\p{L})(?:\p{L}\.){2,}$")
_MIN_WRAP_WIDTH, _MAX_WRAP_WIDTH = 30, 120
_MIN_LINE_FILL = 0.85  # Of the widest line. Wrapping by hand leaves ragged line ends.


def split_sentences(text: str) -> list[str]:
    """The non-empty sentences of `text`, each on one line."""
    has_case = not text.islower()
    return [sentence for line in _unwrap_lines(text) for sentence in _split_line(line, has_case)]


@lru_cache(maxsize=1 << 12)
def is_abbreviation(word: str) -> bool:
    """True if a full stop after `word`, such as "Inc" or "St", does not end a sentence."""
    return len(sentencex.segment("en", f"See {word}. Name follows")) == 1


def _unwrap_lines(text: str) -> Iterator[str]:
    """The lines of `text`, with each hard-wrapped line joined to its continuation."""
    for paragraph in regex.split(r"\n\s*\n", text):
        lines = [line.strip() for line in paragraph.split("\n") if line.strip()]
        width = max((len(line) for line in lines if len(line) <= _MAX_WRAP_WIDTH), default=0)
        parts = lines[:1]
        for line, next_line in pairwise(lines):
            if not _is_wrapped(line, next_line, width):
                yield " ".join(parts)
                parts = []
            parts.append(next_line)
        if parts:
            yield " ".join(parts)


def _is_wrapped(line: str, next_line: str, width: int) -> bool:
    if _BLOCK_START.match(next_line):
        return False
    if next_line[0].islower() or line.endswith(","):
        return True
    filled_width = len(line) + 1 + len(next_line.split(maxsplit=1)[0])
    return len(line) <= width and filled_width >= max(_MIN_LINE_FILL * width, _MIN_WRAP_WIDTH)


def _split_line(line: str, has_case: bool) -> Iterator[str]:
    segments = sentencex.segment("en", line)
    parts = segments[:1]
    for segment, next_segment in pairwise(segments):
        if _is_boundary(segment, next_segment, has_case):
            yield "".join(parts).strip()
            parts = []
        parts.append(next_segment)
    yield "".join(parts).strip()


def _is_boundary(segment: str, next_segment: str, has_case: bool) -> bool:
    """False for the boundaries that sentencex reports in ".NET", "i.e. X" and "approx. 5"."""
    if not segment.rstrip().endswith("."):
        return True
    if not segment[-1].isspace() or _DOTTED_ABBREVIATION.search(segment.rstrip()[-20:]):
        return False
    return not (has_case and (next_segment[0].islower() or next_segment[0].isdigit()))
