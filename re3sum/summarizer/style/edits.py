"""The edits that a style rule can make. An edit that does not match leaves the summary unchanged."""

import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.phrases import compile_phrase, find_tokens, replace_span, split_tokens
from re3sum.text.words import BRACKETS

_CONNECTORS = " ,:;-–—"


@dataclass(frozen=True)
class Replacement:
    """Every occurrence of `before` becomes `after`, which is empty for a deletion."""

    before: str
    after: str
    is_glued: bool = False  # No space precedes `after`, as in "12%".

    @property
    def trigger(self) -> str:
        return self.before

    @property
    def inserted_text(self) -> str:
        return self.after

    def describe_edit(self) -> str:
        return f'replace "{self.before}" with "{self.after}"' if self.after else f'delete "{self.before}"'

    def apply_edit(self, summary: str, source: str, archive: ArchiveSample) -> str:
        if not (matches := list(compile_phrase(self.before).finditer(summary))):
            return summary
        tokens, edited = find_tokens(summary), summary
        starts, ends = {token.start() for token in tokens}, {token.end() for token in tokens}
        is_expansion = len(self.after) > len(self.before)
        expanded = list(compile_phrase(self.after).finditer(summary)) if is_expansion else []
        for match in reversed(matches):
            start, end = match.span()
            if start in starts and end in ends and not any(m.start() <= start < m.end() for m in expanded):
                start = len(summary[:start].rstrip(" ")) if self.is_glued else start
                edited = replace_span(edited, start, end, self._match_case(match[0]))
        return edited if edited.strip(_CONNECTORS) else summary

    def _match_case(self, matched: str) -> str:
        if (
            self.before.casefold() == self.after.casefold()
            or matched[:1].isupper() == self.before[:1].isupper()
        ):
            return self.after
        if matched[:1].isupper():
            return self.after.upper() if matched.isupper() else self.after[:1].upper() + self.after[1:]
        return self.after.lower() if self.after.istitle() else self.after


class Boundary(NamedTuple):
    """Where a summary splits into a head and a tail."""

    # `at` drops the token. `subject` is the end of the names with which the summary starts.
    kind: Literal["none", "at", "before", "after", "first_word", "last_word", "subject"]
    key: str = ""  # The case-folded token of `at`, `before` and `after`.


@dataclass(frozen=True)
class Rearrangement:
    """`lead`, the head, `separator`, the tail and `trail`. Head and tail may be swapped."""

    boundary: Boundary
    lead: str = ""
    separator: str = " "
    trail: str = ""
    is_swapped: bool = False
    fixed_ending: str = ""  # Stays last when the tail moves to the front.

    @property
    def trigger(self) -> str:
        return self.boundary.key

    @property
    def inserted_text(self) -> str:
        return f"{self.lead} {self.separator} {self.trail}".strip()

    def describe_edit(self) -> str:
        kind, key = self.boundary
        if kind == "none":
            return f'write "{self.lead}SUMMARY{self.trail}"'
        first, second = ("TAIL", "HEAD") if self.is_swapped else ("HEAD", "TAIL")
        positions = {"first_word": "after the first word", "last_word": "before the last word"}
        position = f'{kind} "{key}"' if key else positions.get(kind, "after the leading names")
        pattern = f"{self.lead}{first}{self.separator}{second}{self.trail} {self.fixed_ending}".rstrip()
        return f'split {position} and write "{pattern}"'

    def apply_edit(self, summary: str, source: str, archive: ArchiveSample) -> str:
        ending = f" {self.fixed_ending}" * bool(self.fixed_ending)
        has_lead = self.lead.strip() and summary.startswith(self.lead)
        if has_lead or (self.trail.strip() and summary.endswith(self.trail + ending)):
            return summary
        if self.boundary.kind == "none":
            return self.lead + summary + self.trail if summary else summary
        tokens = find_tokens(summary)
        index = self._find_boundary([token[0] for token in tokens], source, archive)
        if not (0 < index < len(tokens) and summary.endswith(ending)):
            return summary
        head = summary[: tokens[index].start()].rstrip()
        tail_start = tokens[index].end() if self.boundary.kind == "at" else tokens[index].start()
        tail = summary[tail_start : len(summary) - len(ending)].strip()
        if self.is_swapped:
            head, tail = tail.lstrip(_CONNECTORS), head.rstrip(_CONNECTORS)
        mark = self.separator.strip()
        if not (head and tail) or (mark and mark in (*split_tokens(head)[-1:], *split_tokens(tail)[:1])):
            return summary
        return self.lead + head + self.separator + tail + self.trail + ending

    def _find_boundary(self, tokens: list[str], source: str, archive: ArchiveSample) -> int:
        """The index of the tail's first token, or 0 if there is no boundary."""
        kind, key = self.boundary
        if key:
            indices = [index for index, token in enumerate(tokens) if token.casefold() == key]
            return 0 if not indices else indices[-1] if kind == "before" else indices[0] + (kind == "after")
        if kind == "subject":
            return _find_subject_end(tokens, source, archive)
        return 1 if kind == "first_word" else len(tokens) - 1


@dataclass(frozen=True)
class CaseConversion:
    case: Literal["upper", "lower", "sentence", "title"]
    trigger: str = ""
    inserted_text: str = ""

    def describe_edit(self) -> str:
        return f"write in {self.case} case"

    def apply_edit(self, summary: str, source: str, archive: ArchiveSample) -> str:
        if self.case in ("upper", "lower"):
            return summary.upper() if self.case == "upper" else summary.lower()
        spellings = {token.casefold(): token for token in reversed(split_tokens(source))}
        for index, token in reversed(list(enumerate(find_tokens(summary)))):
            word = token[0]
            is_plain = word.istitle() or summary.isupper() or word.title() == word.replace("-of-", "-Of-")
            word = spellings.get(word.casefold(), word.lower() if is_plain else word)
            if word.islower() and (index == 0 or (self.case == "title" and len(word) > 3)):
                word = word[0].upper() + word[1:]
            summary = replace_span(summary, *token.span(), word)
        return summary


@dataclass(frozen=True)
class AsideDeletion:
    """Deletes every bracketed span that follows a space, such as an abbreviation or a ticker."""

    trigger: str  # The opening bracket.
    inserted_text: str = ""

    def describe_edit(self) -> str:
        return f'delete "{self.trigger}...{BRACKETS[self.trigger]}"'

    def apply_edit(self, summary: str, source: str, archive: ArchiveSample) -> str:
        opening, closing = map(re.escape, (self.trigger, BRACKETS[self.trigger]))
        return re.sub(f" {opening}[^{opening}{closing}]*{closing}", "", summary)


type Edit = Replacement | Rearrangement | CaseConversion | AsideDeletion


def _find_subject_end(tokens: list[str], source: str, archive: ArchiveSample) -> int:
    """The split that keeps the source's names and early words in the head, and collocations whole."""
    source_tokens, scores = set(split_tokens(source)), []
    for token in tokens:
        positions = archive.relative_positions.get(token.casefold(), [])
        is_name = token in source_tokens and not token.islower()
        # The mean position, smoothed towards a prior by two pseudo-observations.
        scores.append(0.5 - (sum(positions) + 2 * (0.1 if is_name else 0.7)) / (len(positions) + 2))
    keys = [token.casefold() for token in tokens]
    totals = {
        index: total - archive.compute_cohesion(keys[index - 1], keys[index:])
        for index, total in enumerate(accumulate(scores[:-1]), 1)
        if keys[index][0].isalnum()
        and FUNCTION_WORDS.isdisjoint(keys[index - 1 : index + 1])
        and keys[index - 1] not in BRACKETS
    }
    return max(totals, key=totals.__getitem__, default=0)
