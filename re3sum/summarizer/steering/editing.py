"""Edits that make a summary meet the controls: one span is deleted, or replaced by the prefix or a term."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from unicodedata import east_asian_width

import regex

from re3sum.rewrite.base import ReviewReason
from re3sum.rewrite.constraints.polarity import is_negative
from re3sum.summarizer.controls import Controls
from re3sum.summarizer.steering.boundaries import UNATTESTED_COST, BoundaryModel
from re3sum.text.phrases import compile_phrase, contains_phrase, has_balanced_brackets, split_tokens
from re3sum.text.words import tokenize_text

_MAX_REPLACED_WORDS = 3
_MAX_DELETION_ROUNDS = 4
_BEAM_SIZE = 4  # Partly edited summaries that get a further deletion.
_INSERTION_BEAM_SIZE = 40
_CHUNK = regex.compile(r"\S+")


class Candidate(NamedTuple):
    text: str
    baseline: str  # The text before any deletion. A deletion must add no constraint violation to it.
    cost: float = 0.0  # Of its edits, in nats. See `boundaries`.


def list_unmet_controls(summary: str, controls: Controls) -> list[ReviewReason]:
    conditions: dict[ReviewReason, bool] = {
        "length_exceeded": controls.is_too_long(summary),
        "prefix_missing": not _has_prefix(summary, controls.prefix),
        "required_term_missing": not all(contains_phrase(summary, term) for term in controls.require),
        "forbidden_term_present": _count_forbidden_terms(summary, controls) > 0,
    }
    return [reason for reason, is_unmet in conditions.items() if is_unmet]


def is_label(prefix: str) -> bool:
    """True for a prefix such as "BREAKING:" or "[docs]", which is no part of the sentence."""
    return prefix.endswith((*":]|-–—)：】",))


def split_label(summary: str, prefix: str) -> tuple[str, str]:
    """The summary's own label of the same form as `prefix`, or "", and the remainder."""
    match = regex.match(
        rf"(?:[\[(【][^\])】]{{1,30}}|\S+(?:, \S+)*?){regex.escape(prefix[-1])}\s+(?=\S)", summary
    )
    return (match[0], summary[match.end() :]) if match else ("", summary)


def respell_prefix(summary: str, prefix: str) -> str:
    """`summary` with `prefix` as typed, if it starts with it in another case."""
    match = compile_phrase(prefix).match(summary) if prefix else None
    return prefix + summary[match.end() :] if match else summary


class SummaryEditor:
    """For one text. `rank_candidates` sorts best first, and decides which edits are continued."""

    def __init__(
        self,
        controls: Controls,
        boundaries: BoundaryModel,
        rank_candidates: Callable[[Iterable[Candidate]], list[Candidate]],
    ) -> None:
        self._controls, self._boundaries, self._rank_candidates = controls, boundaries, rank_candidates

    def insert_terms(self, originals: Iterable[Candidate]) -> list[Candidate]:
        """Variants of `originals` with the prefix and the required terms, best first."""
        candidates = [
            edited._replace(cost=original.cost + edited.cost)
            for original in originals
            for edited in self._insert_prefix(original.text)
        ]
        for term in self._controls.require:
            beam = self._rank_candidates(candidates)[:_INSERTION_BEAM_SIZE]
            candidates = [edited for candidate in beam for edited in self._insert_term(candidate, term)]
        return self._rank_candidates(candidates)

    def delete_spans(self, candidates: list[Candidate]) -> list[Candidate]:
        """Variants of the best `candidates` with up to four spans deleted, until they meet the controls."""
        controls, results = self._controls, []
        for _ in range(_MAX_DELETION_ROUNDS):
            edited = [
                Candidate(text, candidate.baseline, candidate.cost + cost)
                for candidate in candidates[:_BEAM_SIZE]
                for text, cost in self._boundaries.list_deletions(candidate.text, len(controls.prefix))
                if self._is_progress(candidate.text, text)
            ]
            results += edited
            candidates = self._rank_candidates(
                candidate for candidate in edited if list_unmet_controls(candidate.text, controls)
            )
        return results

    def _is_progress(self, summary: str, edited: str) -> bool:
        controls = self._controls
        forbidden_count = _count_forbidden_terms(summary, controls)
        return (
            len(split_tokens(edited)) > len(split_tokens(controls.prefix))
            and _has_prefix(edited, controls.prefix)
            and all(contains_phrase(edited, term) for term in controls.require)
            and _count_forbidden_terms(edited, controls) < max(forbidden_count, 1)
        )

    def _insert_prefix(self, summary: str) -> Iterator[Candidate]:
        prefix = self._controls.prefix
        if _has_prefix(summary := respell_prefix(summary, prefix), prefix):
            yield Candidate(summary, summary)
            return
        body = split_label(summary, prefix)[1] if is_label(prefix) else summary
        chunks, prefix_keys = list(_CHUNK.finditer(body)), _list_word_keys(prefix)
        # By the number of leading words that the prefix replaces.
        costs = dict.fromkeys(range(0 if is_label(prefix) else len(prefix_keys) + 2), UNATTESTED_COST + 1)
        costs[0] = 0.0 if is_label(prefix) else UNATTESTED_COST
        for count in range(1, min(len(prefix_keys) + _MAX_REPLACED_WORDS, len(chunks))):
            keys = _list_word_keys(body[: chunks[count].start()])
            if keys and (
                set(keys) <= set(prefix_keys) or (keys[-1:] == prefix_keys[-1:] and not is_label(prefix))
            ):
                costs = {count: 0.0}  # The summary starts with words of the prefix, which are not repeated.
        separator = "" if east_asian_width(prefix[-1]) in ("W", "F") else " "
        for count, cost in costs.items():
            if count < len(chunks) and _is_replaceable(body[: chunks[count].start()]):
                text = prefix + separator + body[chunks[count].start() :]
                yield Candidate(text, text, cost)

    def _insert_term(self, candidate: Candidate, term: str) -> Iterator[Candidate]:
        summary, controls = candidate.text, self._controls
        if contains_phrase(summary, term):
            yield candidate
            return
        term, chunks = _match_case(term, summary), list(_CHUNK.finditer(summary))
        term_keys = split_tokens(term.casefold())
        retained_terms = [other for other in controls.require if contains_phrase(summary, other)]
        for start in range(len(chunks) + 1):
            left = summary[: chunks[start - 1].end()] if start else ""
            for stop in range(start, min(start + _MAX_REPLACED_WORDS, len(chunks)) + 1):
                right = summary[chunks[stop].start() :] if stop < len(chunks) else ""
                text = " ".join(filter(None, (left, term, right)))
                junctions = (
                    ("".join(split_tokens(left.casefold())[-1:]), term_keys[0]),
                    (term_keys[-1], "".join(split_tokens(right.casefold())[:1])),
                )
                cost = sum(
                    UNATTESTED_COST / 2 * (not self._boundaries.is_attested_junction(*j)) for j in junctions
                )
                if (
                    _has_prefix(text, controls.prefix)
                    and _is_replaceable(summary[len(left) : len(summary) - len(right)])
                    and all(contains_phrase(text, other) for other in retained_terms)
                ):
                    yield Candidate(text, text, candidate.cost + cost)


def _has_prefix(summary: str, prefix: str) -> bool:
    return not prefix or (summary.startswith(prefix) and compile_phrase(prefix).match(summary) is not None)


def _count_forbidden_terms(summary: str, controls: Controls) -> int:
    return sum(len(compile_phrase(term).findall(summary)) for term in controls.forbid)


def _list_word_keys(text: str) -> list[str]:
    return [key for key in split_tokens(text.casefold()) if key[0].isalnum()]


def _is_replaceable(span: str) -> bool:
    return has_balanced_brackets(span) and not any(map(is_negative, tokenize_text(span)))


def _match_case(term: str, summary: str) -> str:
    """A term in lower case follows a summary in capitals or in title case. Any other is kept as typed."""
    long_words = [word for word in summary.split()[1:] if len(word) > 3 and word[0].isalpha()]
    if not term.islower() or not long_words or any(word.islower() for word in long_words):
        return term
    if summary.isupper():
        return term.upper()
    return " ".join(
        word if word in ("a", "of", "the", "and", "in") else word.capitalize() for word in term.split()
    )
