"""The candidate edits that could explain the difference between a draft and its correction."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from re3sum.summarizer.style.edits import (
    AsideDeletion,
    Boundary,
    CaseConversion,
    Edit,
    Rearrangement,
    Replacement,
)
from re3sum.text.phrases import find_tokens, has_balanced_brackets, split_tokens
from re3sum.text.words import BRACKETS

_MAX_PHRASE_TOKENS = 8
_MAX_SUMMARY_TOKENS = 60  # A longer summary is not rearranged.
_MAX_GAP_TOKENS = 2  # Unchanged tokens between two differences that form one replacement.


class _Tokens:
    def __init__(self, text: str) -> None:
        self.text, self._matches = text, find_tokens(text)
        self.spellings = [match[0] for match in self._matches]
        self.keys = [spelling.casefold() for spelling in self.spellings]

    def get_text(self, start: int, end: int) -> str:
        return self.text[self._matches[start].start() : self._matches[end - 1].end()] if start < end else ""

    def get_padded_text(self, start: int, end: int) -> str:
        """With the white space on both sides."""
        first_offset = self._matches[start - 1].end() if start else 0
        return self.text[first_offset : self._matches[end].start() if end < len(self.keys) else None]

    def is_glued(self, index: int) -> bool:
        return 0 < index < len(self.keys) and not self.get_padded_text(index, index)


@lru_cache(maxsize=1 << 12)
def propose_edits(draft: str, correction: str) -> tuple[Edit, ...]:
    """Narrower edits come first, and win a tie."""
    before, after = _Tokens(draft), _Tokens(correction)
    if draft == correction or not (before.keys and after.keys):
        return ()
    edits: list[Edit] = list(_propose_replacements(before, after))
    if len(before.keys) <= _MAX_SUMMARY_TOKENS:
        edits += [*_propose_insertions(before, after), *_propose_swaps(before, after)]
    if len(set(before.keys) & set(after.keys)) > len(set(before.spellings) & set(after.spellings)):
        edits += [CaseConversion(case) for case in ("upper", "lower", "sentence", "title")]
    edits += [AsideDeletion(key) for key in BRACKETS if key in before.keys and key not in after.keys]
    return tuple(edit for edit in dict.fromkeys(edits) if not _inserts_number(edit))


def _inserts_number(edit: Edit) -> bool:
    """A number is a fact of one text, even if several corrections share it."""
    new_tokens = set(split_tokens(edit.inserted_text)) - set(split_tokens(edit.trigger))
    return any(token[0].isdecimal() for token in new_tokens)


def _list_differences(before: list[str], after: list[str]) -> list[tuple[int, int, int, int]]:
    opcodes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]


def _propose_replacements(before: _Tokens, after: _Tokens) -> Iterator[Replacement]:
    differences = _list_differences(before.spellings, after.spellings)
    spans = differences + [
        (first[0], second[1], first[2], second[3])
        for first, second in pairwise(differences)
        if second[0] - first[1] <= _MAX_GAP_TOKENS
    ]
    # After a change of order, the diff pairs unrelated spans. So also pair the removed with the new tokens.
    removed_runs, new_runs = _find_exclusive_runs(before, after), _find_exclusive_runs(after, before)
    if len(removed_runs) <= 3 and len(new_runs) <= 3:
        new_parts = {
            part for start, end in new_runs for part in ((start, end), (start, start + 1), (end - 1, end))
        }
        for start, end in removed_runs:
            parts = dict.fromkeys([(start, end), (start, end - 1), (start + 1, end), (end - 1, end)])
            spans += [(*part, *new_part) for part in parts for new_part in [(0, 0), *sorted(new_parts)]]
    for start, end, new_start, new_end in spans:
        old_text, new_text = before.get_text(start, end), after.get_text(new_start, new_end)
        is_short = max(end - start, new_end - new_start) <= _MAX_PHRASE_TOKENS
        if old_text and is_short and has_balanced_brackets(old_text) and has_balanced_brackets(new_text):
            is_glued = bool(new_text) and after.is_glued(new_start) and not before.is_glued(start)
            yield Replacement(old_text, new_text, is_glued)


def _find_exclusive_runs(tokens: _Tokens, other: _Tokens) -> list[tuple[int, int]]:
    """The maximal spans of `tokens` whose keys `other` lacks."""
    runs: list[tuple[int, int]] = []
    for index, key in enumerate(tokens.keys):
        if key not in other.keys:
            runs.append((runs.pop()[0] if runs and runs[-1][1] == index else index, index + 1))
    return runs


def _list_boundaries(tokens: _Tokens, index: int) -> list[Boundary]:
    return [
        Boundary("after", tokens.keys[index - 1]),
        Boundary("before", tokens.keys[index]),
        *[Boundary("first_word")] * (index == 1),
        *[Boundary("last_word")] * (index == len(tokens.keys) - 1),
        Boundary("subject"),
    ]


def _get_affixes(before: _Tokens, after: _Tokens) -> tuple[str, str]:
    """The new text at the start and at the end of `after`."""
    runs = [run for run in _find_exclusive_runs(after, before) if run != (0, len(after.keys))]
    lead = next((after.get_padded_text(*run) for run in runs if run[0] == 0), "")
    trail = next((after.get_padded_text(*run) for run in runs if run[1] == len(after.keys)), "")
    is_new_bracket = after.keys[-1] in BRACKETS.values() and after.keys[-1] != before.keys[-1]
    return lead, trail or after.keys[-1] * is_new_bracket


def _propose_insertions(before: _Tokens, after: _Tokens) -> Iterator[Rearrangement]:
    lead, trail = _get_affixes(before, after)
    edits = [Rearrangement(Boundary("none"), lead=lead), Rearrangement(Boundary("none"), trail=trail)]
    edits.append(Rearrangement(Boundary("none"), lead=lead, trail=trail))
    for start, end, new_start, new_end in _list_differences(before.keys, after.keys):
        if start == end and 0 < start < len(before.keys) and new_end - new_start <= _MAX_PHRASE_TOKENS:
            separator = after.get_padded_text(new_start, new_end)
            edits += [
                Rearrangement(boundary, affixes[0], separator, affixes[1])
                for boundary in _list_boundaries(before, start)
                for affixes in (("", ""), (lead, trail))
            ]
    return (edit for edit in edits if edit.inserted_text and has_balanced_brackets(edit.inserted_text))


def _propose_swaps(before: _Tokens, after: _Tokens) -> Iterator[Rearrangement]:
    shared = [index for index, key in enumerate(after.keys) if key in before.keys and key not in BRACKETS]
    if not shared or before.keys[0] not in after.keys or after.keys[shared[0]] == before.keys[0]:
        return
    tail_start, head_position = before.keys.index(after.keys[shared[0]]), after.keys.index(before.keys[0])
    separator_start = max(index for index in shared if index < head_position) + 1
    separator = after.get_padded_text(separator_start, head_position)
    lead, trail = _get_affixes(before, after)
    ending_length = 0
    while ending_length < min(len(before.keys) - tail_start, len(after.keys) - head_position) - 1:
        if before.keys[-1 - ending_length] != after.keys[-1 - ending_length]:
            break
        ending_length += 1
    ending = before.get_text(len(before.keys) - ending_length, len(before.keys))
    boundaries = _list_boundaries(before, tail_start)
    if before.keys[tail_start - 1] not in after.keys:
        boundaries.insert(0, Boundary("at", before.keys[tail_start - 1]))
    for boundary in boundaries:
        for affixes in dict.fromkeys([("", ""), (lead, trail)]):
            edit = Rearrangement(boundary, affixes[0], separator, affixes[1], True, ending)
            if has_balanced_brackets(edit.inserted_text):
                yield edit
