"""Marking the spans of a summary that its text does not support."""

import re
from itertools import groupby
from typing import Literal

from re3sum.eval.span_errors import find_span_errors
from re3sum.indexes.search_terms import STOP_WORDS
from re3sum.text.words import tokenize_text

SupportMark = Literal["unsupported", "cut", "new_word"]
type MarkedSpans = list[tuple[str, SupportMark | None]]

_UNMARKED_WORDS = STOP_WORDS - {"no", "not"}


def mark_unsupported_spans(summaries: list[str], text: str) -> list[MarkedSpans]:
    """Split each summary into spans that concatenate to it. `text` includes the query."""
    stems = {stem for word in tokenize_text(text) for stem in word.stem.split()}
    character_marks = [_mark_new_words(summary, stems) for summary in summaries]
    for index, kind, span in find_span_errors(summaries, [text] * len(summaries)):
        for match in re.finditer(rf"(?<![a-z0-9]){re.escape(span)}(?![a-z0-9])", summaries[index], re.I):
            character_marks[index][match.start() : match.end()] = [kind] * len(match[0])
    return [
        [
            ("".join(character for character, _ in run), mark)
            for mark, run in groupby(zip(summary, marks, strict=True), lambda item: item[1])
        ]
        for summary, marks in zip(summaries, character_marks, strict=True)
    ]


def _mark_new_words(summary: str, stems: set[str]) -> list[SupportMark | None]:
    """Return one mark per character."""
    marks: list[SupportMark | None] = [None] * len(summary)
    end = 0
    for word in tokenize_text(summary):
        start = summary.index(word.spelling, end)
        end = start + len(word.spelling)
        if word.size and word.key not in _UNMARKED_WORDS and not stems.issuperset(word.stem.split()):
            marks[start:end] = ["new_word"] * (end - start)
    return marks
