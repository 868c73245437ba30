"""Where a summary may be shortened or may end, judged by its function words and by the precedents."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import regex

from re3sum.rewrite.constraints.polarity import is_negative
from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.text.function_words import FUNCTION_WORDS, INCOMPLETE_ENDINGS
from re3sum.text.phrases import find_tokens, has_balanced_brackets, replace_span, split_tokens
from re3sum.text.words import FULL_STOPS, WIDE_FULL_STOPS, parse_word

# The cost of an edit is in nats: roughly how much less probable it makes the summary.
UNATTESTED_COST = 3.0  # A junction of two words for which there is no evidence.
_COMPOUND_COST = 2.0  # For splitting two common words that are adjacent in the text.
_DANGLING_HYPHEN = regex.compile(r"\w-\s|\s-\p{L}")
_STOPS = frozenset(FULL_STOPS + WIDE_FULL_STOPS)
_ARTICLES = frozenset(("a", "an", "the"))
_OPENING_MARKS = frozenset("([<（")
_CONNECTORS = frozenset(",;:-–—&、，")
_CONJUNCTIONS = frozenset(("and", "or", ",", "&", "、"))
_COMPLEMENT_STARTS = frozenset(("to", "of", "that", "than", ":"))  # The word before often needs the phrase.
_PHRASE_STARTS = (INCOMPLETE_ENDINGS - _ARTICLES - {"its", "their"}) | _CONNECTORS | _OPENING_MARKS
_MIN_ENDING_COUNT = 2
_DOMINANT_ENDING_FRACTION = 0.8
_MAX_TOKENS_FOR_ANY_SPAN = 30  # In a longer summary, only whole phrases and sentences are deleted.
_JAPANESE_PHRASE_BOUNDARY = regex.compile(r"\p{Hiragana}[\p{Han}\p{Katakana}\p{N}\p{Latin}]")


class BoundaryModel:
    """For one text. `non_final_keys` are the words with which the archive's summaries do not end."""

    def __init__(
        self, source: str, precedents: Sequence[str], non_final_keys: Collection[str], archive: ArchiveSample
    ) -> None:
        self._archive = archive
        source_keys, *summaries = (split_tokens(text.casefold()) for text in (source, *precedents))
        self._bigrams = {pair for keys in (source_keys, *summaries) for pair in pairwise(keys)}
        self._bigrams |= {("", keys[0]) for keys in summaries if keys}
        self._compounds = {
            pair
            for pair in pairwise(split_tokens(source.replace("-", " ")))
            if all(word.islower() and word not in FUNCTION_WORDS for word in pair)
        }
        self._ending_counts = Counter(keys[end - 1] for keys in summaries if (end := _find_end(keys)))
        self._phrase_final_keys = {
            key
            for key, next_key in pairwise([*source_keys, "."])
            if next_key in _PHRASE_STARTS or next_key in _STOPS
        }
        self._non_final_keys = {*non_final_keys, *FUNCTION_WORDS, *_CONNECTORS} - {"up", "out", "off"}

    def is_whole_summary(self, summary: str, reference: str) -> bool:
        """For a hypothesis, which a beam search may have ended at any word. `reference` is the best one."""
        keys, reference_keys = split_tokens(summary.casefold()), split_tokens(reference.casefold())
        words, reference_words = (
            [key for key in sequence if key[0].isalnum()] for sequence in (keys, reference_keys)
        )
        if not words or (_DANGLING_HYPHEN.search(summary) and not _DANGLING_HYPHEN.search(reference)):
            return False
        if keys[0] in _PHRASE_STARTS - _OPENING_MARKS - {*reference_keys[:1]}:
            return False
        key = words[-1]
        if key in reference_words[-1:]:
            return True
        if key in self._non_final_keys or self._get_dominant_ending() in reference_words[-1:]:
            return False
        if next_keys := {second for first, second in pairwise(reference_keys) if first == key}:
            return not next_keys.isdisjoint(_PHRASE_STARTS - _COMPLEMENT_STARTS - _OPENING_MARKS)
        return self._is_attested_ending(key) or key in self._phrase_final_keys

    def compute_hypothesis_cost(self, summary: str, reference: str) -> float:
        """The cost of the spans of `reference`, the best hypothesis, that `summary` skips."""
        keys, reference_keys = (split_tokens(text.casefold()) for text in (summary, reference))
        reference_keys, total = reference_keys[: _find_end(reference_keys)], 0.0
        opcodes = SequenceMatcher(None, reference_keys, keys[: _find_end(keys)], autojunk=False).get_opcodes()
        for operation, start, stop, _, _ in opcodes:
            if operation == "delete" and not set(reference_keys[start:stop]) <= set(keys):
                cost = self._get_cost(reference_keys, start, stop)
                total += 2 * UNATTESTED_COST if cost is None else cost
        return total

    def is_attested_junction(self, left_key: str, right_key: str) -> bool:
        """An empty key is the start or the end of the summary."""
        return (left_key, right_key) in self._bigrams if right_key else self._is_attested_ending(left_key)

    def list_deletions(self, summary: str, fixed_length: int = 0) -> Iterator[tuple[str, float]]:
        """Yield `summary` without one span, and the cost. The first `fixed_length` characters stay."""
        tokens = find_tokens(summary)
        keys = [token[0].casefold() for token in tokens]
        end = _find_end(keys)
        is_boundary = [
            index in (0, end) or _is_boundary(*tokens[index - 1 : index + 1]) for index in range(end + 1)
        ]
        for start in range(end):
            if not is_boundary[start] or tokens[start].start() < fixed_length:
                continue
            for stop in range(start + 1, end + (start > 0)):
                cost = self._get_cost(keys[:end], start, stop) if is_boundary[stop] else None
                if cost is None or (cost > UNATTESTED_COST and end > _MAX_TOKENS_FOR_ANY_SPAN):
                    continue
                first_offset, last_offset = tokens[start].start(), tokens[stop - 1].end()
                if (
                    keys[start - 1] in _STOPS and stop == end and start
                ):  # The last sentences, with their stop.
                    last_offset = len(summary)
                if has_balanced_brackets(summary[first_offset:last_offset]):
                    yield replace_span(summary, first_offset, last_offset, "").strip(), cost

    def _get_cost(self, keys: list[str], start: int, stop: int) -> float | None:
        """The cost of deleting `keys[start:stop]`, or None if that leaves an incomplete phrase."""
        left, first, last = keys[start - 1] if start else "", keys[start], keys[stop - 1]
        right = keys[stop] if stop < len(keys) else ""
        is_sentence = (not left or left in _STOPS) and (last in _STOPS or not right)
        is_aside = (
            first in _OPENING_MARKS
            and not last[0].isalnum()
            and _OPENING_MARKS.isdisjoint(keys[start + 1 : stop])
        )
        if is_sentence or is_aside or (stop == start + 1 and first in _ARTICLES and right):
            return 0.0 if left or not is_sentence else 2.0
        if any(key in _STOPS or is_negative(parse_word(key)) for key in keys[start:stop]):
            return None
        is_phrase = (
            bool(left) and first in _PHRASE_STARTS and (not right or right in _PHRASE_STARTS - {"of", "than"})
        )
        phrase_cost = 2.0 if first in _COMPLEMENT_STARTS else 0.5
        if not right:
            if left in self._non_final_keys or not is_phrase:
                return None
            return phrase_cost + 2 * UNATTESTED_COST * (last == self._get_dominant_ending())
        if (not left or left in self._non_final_keys) and right in _PHRASE_STARTS:
            return None
        cost = self._archive.compute_junction_cost(left, keys[stop:])
        if is_phrase:
            return phrase_cost + cost / 2
        cost += (not left) + _COMPOUND_COST * len({(left, first), (last, right)} & self._compounds)
        # A preposition or conjunction would lose its partner, or an abbreviation its expansion.
        is_detached = (
            left in _PHRASE_STARTS or right in _PHRASE_STARTS or first in _PHRASE_STARTS - _CONJUNCTIONS
        )
        return cost + 1 + ((left, right) not in self._bigrams) + UNATTESTED_COST * is_detached

    def _is_attested_ending(self, key: str) -> bool:
        return self._ending_counts[key] >= _MIN_ENDING_COUNT

    def _get_dominant_ending(self) -> str | None:
        """The word with which nearly all precedents end, if there is one."""
        for key, count in self._ending_counts.most_common(1):
            if count >= max(_DOMINANT_ENDING_FRACTION * self._ending_counts.total(), _MIN_ENDING_COUNT):
                return key
        return None


def _find_end(keys: Sequence[str]) -> int:
    """The number of tokens before the final stop."""
    return len(keys) - (bool(keys) and keys[-1] in _STOPS)


def _is_boundary(left: regex.Match[str], right: regex.Match[str]) -> bool:
    """False inside a run without spaces, such as "$5" or "Foo()", unless a phrase starts there."""
    return (
        left.end() < right.start()
        or right[0] in ",;:、，（"
        or left[0] in "、，。）"
        or _JAPANESE_PHRASE_BOUNDARY.match(left[0] + right[0]) is not None
    )
