"""Amounts and dates in a sequence of words, each with its sign, range, magnitude and unit."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import regex

from re3sum.text import units
from re3sum.text.words import Shape, Word, parse_word

_DIGITS = r"\d+(?:[.,'’⁄]\d+)*"
# A token that is a number, a fraction, a time or a range, with an optional suffix as in "12m" or "40mph".
_NUMERAL = regex.compile(
    rf"(?P<sign>[-+−])?(?P<digits>{_DIGITS}(?:[-/:]{_DIGITS})*)(?P<suffix>\p{{L}}{{1,4}})?"
)
_THOUSANDS_SEPARATOR = regex.compile(r"(?<=\d)[,'’](?=\d{3}(?!\d))")
_DIGIT_GROUP = regex.compile(r"\d{3}(?:[.,]\d\d?)?")
_YEAR = regex.compile(r"(?:19|20)\d\d")
_YEAR_RANGE = regex.compile(r"(\d\d)(\d\d)[/-](?:\1)?(\d\d)")
_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")
_SIGNS = {"-": "-", "−": "-", "+": ""}
_DASHES = ("-", "–", "—", "~")
_UNIT_SYMBOLS = ("%", "‰", "°", "¢")
_CONJUNCTIONS = ("and", "or", "to", "from", "vs", ",")
_MAX_RANGE_RATIO = 10  # "rose 5 to 120" is a change and a level, not a range.
_PADDING = parse_word("\0")


class Amount(NamedTuple):
    """The words `start` to `end`, which is exclusive."""

    start: int
    end: int
    values: tuple[str, ...]  # Normalised. A range has two.
    qualifiers: tuple[str, ...]  # The keys of its magnitudes, currency and unit, or the month of a date.
    implied_qualifiers: tuple[str, ...] = ()  # "pct" for the 5 in "to 5 from 6 pct".


def parse_values(key: str) -> tuple[str, ...]:
    """The normalised values of a numeral or a number word: "1,200" gives "1200". Empty for other keys."""
    if value := units.CARDINALS.get(key) or units.ORDINALS.get(key):
        return (str(value),)
    match = _NUMERAL.fullmatch(key)
    if not match:
        return ()
    digits = _THOUSANDS_SEPARATOR.sub("", match["digits"])
    if (years := _YEAR_RANGE.fullmatch(digits)) and int(years[3]) == int(years[2]) + 1:
        return years[1] + years[2], years[1] + years[3]
    values = digits.split("-") if digits.count("-") == 1 and "/" not in digits else [digits]
    return (_SIGNS.get(match["sign"], "") + values[0], *values[1:])


def is_plain_numeral(key: str) -> bool:
    """True for "1,200" and "3rd", but not for "12m" or "3D"."""
    match = _NUMERAL.fullmatch(key)
    return match is not None and match["suffix"] in (None, *_ORDINAL_SUFFIXES)


def is_ordinal(key: str) -> bool:
    return key in units.ORDINALS or (key.endswith(_ORDINAL_SUFFIXES) and is_plain_numeral(key))


def find_amounts(words: Sequence[Word], ordinary_keys: Collection[str] | None = None) -> list[Amount]:
    """The amounts and dates in `words`, in order.

    Without `ordinary_keys`, only a lower-case word can be a unit's name. With them, as for a summary in
    capitals or title case, any word can be one unless its key is in `ordinary_keys`.
    """
    parser, amounts = _Parser(words, ordinary_keys), list[Amount]()
    for index, word in enumerate(words):
        min_start = amounts[-1].end if amounts else 0
        is_candidate = index >= min_start and (word.shape == Shape.NUMBER or word.key in units.CARDINALS)
        if is_candidate and (amount := parser.parse_amount(index, min_start)):
            amounts.append(amount)
    return list(_add_implied_qualifiers(words, amounts))


def _add_implied_qualifiers(words: Sequence[Word], amounts: list[Amount]) -> Iterator[Amount]:
    for index, amount in enumerate(amounts):
        implied: list[str] = []
        for other in amounts[max(index - 1, 0) : index + 2]:
            between = words[min(amount.end, other.end) : max(amount.start, other.start)]
            if between and all(word.key in _CONJUNCTIONS for word in between):
                implied += other.qualifiers
        yield amount._replace(implied_qualifiers=tuple(implied)) if implied else amount


class _Parser:
    def __init__(self, words: Sequence[Word], ordinary_keys: Collection[str] | None) -> None:
        self._words, self._ordinary_keys = words, ordinary_keys

    def _get_word(self, index: int) -> Word:
        return self._words[index] if 0 <= index < len(self._words) else _PADDING

    def parse_amount(self, index: int, min_start: int) -> Amount | None:
        """The amount whose first number is the word at `index`."""
        amount = self._parse_number(index)
        if amount is None:
            return None
        amount = self._add_range(self._add_prefixes(amount, min_start))
        if not is_ordinal(self._get_word(index).key):
            amount = self._add_suffixes(amount)
        return amount if amount.qualifiers else self._add_month(amount, min_start)

    def _parse_number(self, index: int) -> Amount | None:
        key, end = self._get_word(index).key, index + 1
        if value := units.CARDINALS.get(key):
            next_index = end + (self._get_word(end).key == "-")
            if value >= 20 and (digit := units.CARDINALS.get(self._get_word(next_index).key, 10)) < 10:
                value, end = value + digit, next_index + 1
            return Amount(index, end, (str(value),), ())
        match = _NUMERAL.fullmatch(key)
        if not match:
            return None
        values = parse_values(key)
        if match["suffix"] not in (None, *_ORDINAL_SUFFIXES):
            return Amount(index, end, values, (match["suffix"],))
        if len(match["digits"]) <= 3 and not self._get_month(index - 1):  # Groups as in "1 200".
            while _DIGIT_GROUP.fullmatch(group := self._get_word(end).key):
                values, end = (values[0] + group,), end + 1
        return Amount(index, end, values, ())

    def _add_prefixes(self, amount: Amount, min_start: int) -> Amount:
        start, end, values, qualifiers, _ = amount

        def get_prefix() -> str:
            return self._get_word(start - 1).key if start > min_start else ""

        def is_detached() -> bool:
            """True if the prefix is attached to the number but not to an earlier word."""
            is_attached = self._get_word(start - 1).glued and self._get_word(start - 2).size
            return self._get_word(start).glued and not is_attached

        if get_prefix() == "." and is_detached() and values[0].isdigit():
            start, values = start - 1, ("0." + values[0], *values[1:])
        for _ in range(2):  # Both "-$5" and "$-5" occur.
            if get_prefix() in _SIGNS and is_detached():
                start, values = start - 1, (_SIGNS[get_prefix()] + values[0], *values[1:])
            elif units.is_currency_symbol(symbol := get_prefix()):
                start, qualifiers = start - 1, (symbol, *qualifiers)
                if self._get_word(start).glued and regex.fullmatch(r"[a-z.]{1,4}", get_prefix()):  # "US$"
                    start, qualifiers = start - 1, (get_prefix(), *qualifiers)
        code = self._get_word(start - 1).spelling
        is_code = code in units.load_locale_data().currency_codes and self._ordinary_keys is None
        if start > min_start and is_code and not self._get_word(start - 2).spelling.isupper():
            start, qualifiers = start - 1, (get_prefix(), *qualifiers)
        return Amount(start, end, values, qualifiers)

    def _add_range(self, amount: Amount) -> Amount:
        separator, before = self._get_word(amount.end), self._get_word(amount.start - 1).key
        is_dash = separator.key in _DASHES and separator.glued
        is_word = (separator.key == "to" and before != "from") or (separator.key, before) == (
            "and",
            "between",
        )
        if len(amount.values) > 1 or not (is_dash or is_word):
            return amount
        has_symbol = self._get_word(amount.end + 1).key in amount.qualifiers
        upper = self._parse_number(amount.end + 1 + has_symbol)
        if upper is None or (is_word and not _is_range(amount.values[0], upper.values[0])):
            return amount
        qualifiers = tuple(dict.fromkeys(amount.qualifiers + upper.qualifiers))
        start = amount.start - (separator.key == "and")  # With "between".
        return Amount(start, upper.end, amount.values + upper.values, qualifiers)

    def _add_suffixes(self, amount: Amount) -> Amount:
        end, qualifiers = amount.end, list(amount.qualifiers)
        while units.is_magnitude(self._get_word(index := self._skip_hyphen(end)).key):
            qualifiers.append(self._get_word(index).key)
            end = index + 1
        is_year = end == amount.start + 1 and _YEAR.fullmatch(amount.values[0])
        has_currency = any(map(units.is_currency_symbol, qualifiers))
        index = self._skip_hyphen(end)
        word, next_word = self._get_word(index), self._get_word(index + 1)
        if word.key in _UNIT_SYMBOLS or (units.is_currency_symbol(word.key) and not next_word.glued):
            length = 2 if word.key == "°" and next_word.glued and next_word.size else 1
            unit = "".join(part.key for part in self._words[index : index + length])
        elif (word.key, next_word.key) == ("per", "cent"):
            unit, length = "percent", 2
        elif has_currency or is_year or (end == amount.end and qualifiers):
            unit, length = "", 0
        elif self._is_unit(word) or (end > amount.end and units.is_currency_name(word.key)):
            is_ratio = next_word.key == "/" and next_word.glued and self._get_word(index + 2).key.isalpha()
            unit, length = word.key, 3 if is_ratio else 1
        elif end > amount.end and (country := self._find_currency_country(index)):
            qualifiers += country
            unit, length = self._get_word(index + len(country)).key, len(country) + 1
        else:
            unit, length = "", 0
        if length:
            end, qualifiers = index + length, [*qualifiers, unit]
        return amount._replace(end=end, qualifiers=tuple(qualifiers))

    def _find_currency_country(self, index: int) -> list[str]:
        """The keys of "Swiss" or "Hong Kong" at `index`, if a currency follows."""
        for end in (index + 1, index + 2):
            if not self._get_word(end - 1).spelling[0].isupper():
                break
            if _is_currency(self._get_word(end).key):
                return [word.key for word in self._words[index:end]]
        return []

    def _skip_hyphen(self, index: int) -> int:
        word = self._get_word(index)
        return index + (word.key == "-" and word.glued)

    def _is_unit(self, word: Word) -> bool:
        if self._ordinary_keys is not None:
            is_possible = word.key not in self._ordinary_keys
        else:
            is_possible = word.shape == Shape.LOWER or (len(word.key) <= 3 and units.is_unit_name(word.key))
        return is_possible and (units.is_unit_abbreviation(word.key) or units.is_unit_name(word.key))

    def _get_month(self, index: int) -> str:
        word = self._get_word(index)
        is_verb = word.spelling in ("may", "march")
        return "" if is_verb else units.load_locale_data().months.get(word.key, "")

    def _add_month(self, amount: Amount, min_start: int) -> Amount:
        """`amount` as a date, if it is a day of the month beside a month's name."""
        if not all(value.isdecimal() and len(value) <= 2 and int(value) <= 31 for value in amount.values):
            return amount
        is_abbreviated = self._get_word(amount.start - 1).key == "." and len(
            self._get_word(amount.start - 2).key
        ) in (3, 4)
        before = amount.start - 1 - is_abbreviated
        if before >= min_start and (month := self._get_month(before)):
            return amount._replace(start=before, qualifiers=(month,))
        if month := self._get_month(amount.end):
            return amount._replace(end=amount.end + 1, qualifiers=(month,))
        return amount


def _is_currency(key: str) -> bool:
    return units.is_currency_name(key) or (
        units.is_unit_abbreviation(key) and units.is_same_unit(key, "dollar")
    )


def _is_range(lower: str, upper: str) -> bool:
    try:
        return float(lower) < float(upper) <= _MAX_RANGE_RATIO * float(lower)
    except ValueError:  # A fraction or a version.
        return False
