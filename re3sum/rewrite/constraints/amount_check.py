"""An amount or a date in a summary must be one of the source's, with the same sign, range and units."""

from collections.abc import Collection, Iterator, Sequence

import regex

from re3sum.rewrite.constraints.archive_style import ArchiveStyle, match_title_case
from re3sum.rewrite.constraints.base import SourceContext, Violation
from re3sum.rewrite.constraints.editing import create_replacement
from re3sum.text import units
from re3sum.text.amounts import Amount, find_amounts, is_ordinal, parse_values
from re3sum.text.spans import SpanKind, find_identifiers, format_words, is_capitalized
from re3sum.text.words import Word

_MIN_OMISSION_COUNT = 2


class AmountCheck:
    def __init__(self, context: SourceContext) -> None:
        self._text, self._style = context.text, context.get_cached(ArchiveStyle)
        self._precedents = context.precedents
        self._amounts = _find_standalone_amounts(self._text)
        inside = {index for amount in self._amounts for index in range(amount.start, amount.end)}
        self._outside_keys = {word.key for index, word in enumerate(self._text) if index not in inside}
        self._ordinary_keys = self._outside_keys.difference(self._text[index].key for index in inside)
        self._amounts_by_value: dict[str, list[Amount]] = {}
        for amount in self._amounts:
            for value in _collect_values(self._text, amount):
                self._amounts_by_value.setdefault(value, []).append(amount)

    def find_violations(self, words: Sequence[Word]) -> Iterator[Violation]:
        inside: set[int] = set()
        for amount in _find_standalone_amounts(words, self._ordinary_keys):
            inside.update(range(amount.start, amount.end))
            if violation := self._check_amount(words, amount):
                yield violation
        for index, word in enumerate(words):
            if index not in inside and word.key not in self._outside_keys:
                yield from self._check_detached_word(words, index)

    def _check_amount(self, words: Sequence[Word], amount: Amount) -> Violation | None:
        values = sorted(_collect_values(words, amount))
        candidates = [other for value in values for other in self._amounts_by_value.get(value, ())]
        previous_key = words[amount.start - 1].key if amount.start else ""
        if any(
            other.qualifiers[:1] == (previous_key,) == (self._text[other.start].key,) for other in candidates
        ):
            # A currency code. In a summary in capitals, only the source tells it from a word.
            amount = amount._replace(start=amount.start - 1, qualifiers=(previous_key, *amount.qualifiers))
        if not candidates or any(_is_equivalent(amount, other) for other in candidates):
            return None  # Without candidates, the check of single words decides.
        if not amount.qualifiers and is_ordinal(words[amount.start].key):
            return None
        closest = max(
            candidates, key=lambda other: (other.values == amount.values, _count_shared(amount, other))
        )
        missing = _subtract_units(closest.qualifiers, amount.qualifiers)
        added = _subtract_units(amount.qualifiers, closest.qualifiers)
        if amount.values == closest.values and not added and all(map(self._is_optional_unit, missing)):
            return None
        # "Two firms" from "two years" is a wrong number, which "two years firms" would not repair.
        is_repair = not any(map(_is_spelled_out, missing + added)) or _count_shared(amount, closest) > 0
        is_repair &= not any(key in units.load_locale_data().months for key in (*missing, *amount.qualifiers))
        text = self._format_amount(closest, words)
        return create_replacement("cut_span", words, amount.start, amount.end, text, is_repair)

    def _is_optional_unit(self, key: str) -> bool:
        """True for a spelled-out unit that the precedents omit, as they may the "years" of an age."""
        if not _is_spelled_out(key) or key in units.load_locale_data().months:
            return False
        pattern = regex.compile(rf"(?<![\d.,])(\d+)[ -]{regex.escape(key)}\b")
        is_omitted = [
            key[:-1] not in summary.casefold()
            for source, summary in self._precedents
            for number in pattern.findall(source)
            if number in regex.findall(r"\d+", summary)
        ]
        return sum(is_omitted) >= max(_MIN_OMISSION_COUNT, len(is_omitted) / 2)

    def _check_detached_word(self, words: Sequence[Word], index: int) -> Iterator[Violation]:
        """A symbol or magnitude without a number, or the "US" of "US$12m"."""
        word = words[index]
        if word.key == "%" or units.is_currency_symbol(word.key) or word.key in units.MAGNITUDES:
            if not any("#" in other.key for other in words[max(index - 2, 0) : index + 2]):  # Masked digits.
                yield Violation("cut_span", index, index + 1)
        elif is_capitalized(word):
            for amount in self._amounts:
                if self._text[amount.start].key == word.key and any(
                    map(units.is_currency_symbol, amount.qualifiers)
                ):
                    yield create_replacement(
                        "cut_span", words, index, index + 1, self._format_amount(amount, words)
                    )
                    return

    def _format_amount(self, amount: Amount, words: Sequence[Word]) -> str:
        parts = match_title_case(self._text[amount.start : amount.end], words)
        return self._style.convert_case(format_words(parts), words)


def _find_standalone_amounts(
    words: Sequence[Word], ordinary_keys: Collection[str] | None = None
) -> list[Amount]:
    """The amounts that do not start inside an identifier."""
    amounts = find_amounts(words, ordinary_keys)
    spans = [span for span in find_identifiers(words) if span.kind != SpanKind.COMPOUND] if amounts else []
    inside = {index for span in spans for index in range(span.start, span.end)}
    return [amount for amount in amounts if amount.start not in inside]


def _collect_values(words: Sequence[Word], amount: Amount) -> set[str]:
    """The amount's values and the keys of its numbers, such as 200 for "1 200"."""
    parts = (word.key for word in words[amount.start : amount.end] if parse_values(word.key))
    return {*amount.values, *parts}


def _subtract_units(keys: Sequence[str], others: Sequence[str]) -> list[str]:
    return [key for key in keys if not any(units.is_same_unit(key, other) for other in others)]


def _count_shared(amount: Amount, other: Amount) -> int:
    return len(amount.qualifiers) - len(_subtract_units(amount.qualifiers, other.qualifiers))


def _is_spelled_out(key: str) -> bool:
    """True for a unit that is a word of its own, such as "years", unless it is a currency or "percent"."""
    is_numeric = units.is_magnitude(key) or units.is_currency_name(key) or key == "percent"
    return key.isalpha() and len(key) > 3 and not is_numeric and not units.is_unit_abbreviation(key)


def _is_equivalent(amount: Amount, source: Amount) -> bool:
    if amount.values != source.values or _subtract_units(source.qualifiers, amount.qualifiers):
        return False
    added = _subtract_units(amount.qualifiers, source.qualifiers + source.implied_qualifiers)
    # "55-year-old" for "aged 55" adds a word, and "July 4" for a bare 4 adds a fact.
    months = units.load_locale_data().months
    return not added or (
        not source.qualifiers and all(_is_spelled_out(key) and key not in months for key in added)
    )
