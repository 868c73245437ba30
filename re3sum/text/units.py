"""English words for numbers, magnitudes, units, currencies and dates, by key.

Units, currencies and calendar names come from the Unicode CLDR, through Babel.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import regex

from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.terms import stem_word

_UNITS_DIGITS = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
CARDINALS = {
    word: start + step * index
    for words, start, step in ((_UNITS_DIGITS, 1, 1), (_TEENS, 10, 1), (_TENS, 20, 10))
    for index, word in enumerate(words.split())
}
ORDINALS = {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
MAGNITUDES = {"mln": "million", "bln": "billion", "bn": "billion"} | {
    word: word for word in ("hundred", "thousand", "million", "billion", "trillion")
}
# "Millionen", "milliards", "millones" and their cognates, and the Indian magnitudes.
_FOREIGN_MAGNITUDE = regex.compile(r"[mb]il(?:l?[ijy]?[oó]e?n|l?[ijy]ar|h[ãõ])\p{L}{0,3}|(?:crore|lakh)s?")
_VOWELLESS = regex.compile(r"[b-df-hj-np-tv-xz]{2,4}")
_MAX_ABBREVIATION_LENGTH = 3


class _LocaleData(NamedTuple):
    unit_stems: frozenset[str]
    currency_stems: frozenset[str]
    currency_codes: frozenset[str]  # In upper case.
    symbol_names: dict[str, str]  # "$" -> "dollar"
    months: dict[str, str]  # "jan" and "january" -> "january"
    weekdays: frozenset[str]


@cache
def load_locale_data() -> _LocaleData:
    from babel import Locale

    locale = Locale("en")
    currencies = {code: name.split()[-1].lower() for code, name in locale.currencies.items()}
    units = [names["long"].lower() for names in locale.unit_display_names.values() if "long" in names]
    units += [names.get("short", "").lower() for names in locale.unit_display_names.values()]
    # CLDR has only American spellings, and no subunit of a currency.
    units += [unit.replace("meter", "metre").replace("liter", "litre") for unit in units] + ["tonne", "cent"]
    months = locale.months["format"]
    return _LocaleData(
        unit_stems=frozenset(stem_word(unit) for unit in units if unit.isalpha() and len(unit) > 1),
        currency_stems=frozenset(  # Codes that start with X are for metals and units of account.
            stem_word(name) for code, name in currencies.items() if name.isalpha() and code[0] != "X"
        ),
        currency_codes=frozenset(currencies),
        symbol_names={"%": "percent"}
        | {symbol: currencies[code] for code, symbol in locale.currency_symbols.items() if len(symbol) == 1},
        months={
            name.lower(): months["wide"][number].lower()
            for width in ("wide", "abbreviated")
            for number, name in months[width].items()
        }
        | {"sept": "september"},
        weekdays=frozenset(name.lower() for name in locale.days["format"]["wide"].values()),
    )


def is_calendar_word(key: str) -> bool:
    data = load_locale_data()
    return key in data.months or key in data.weekdays


def is_currency_symbol(key: str) -> bool:
    return len(key) == 1 and unicodedata.category(key) == "Sc"


def is_magnitude(key: str) -> bool:
    """True also for a numeral such as 万."""
    if len(key) == 1:
        return key.isalpha() and unicodedata.numeric(key, 0) >= 100
    return key in MAGNITUDES or bool(_FOREIGN_MAGNITUDE.fullmatch(key))


def is_unit_abbreviation(key: str) -> bool:
    """True for a short word without vowels, such as "pct" or "mph"."""
    return bool(_VOWELLESS.fullmatch(key)) and key not in FUNCTION_WORDS


def is_currency_name(key: str) -> bool:
    return stem_word(key) in load_locale_data().currency_stems


def is_unit_name(key: str) -> bool:
    return key not in FUNCTION_WORDS and (
        stem_word(key) in load_locale_data().unit_stems or is_currency_name(key)
    )


def is_same_unit(first: str, second: str) -> bool:
    """True if the two keys name one unit or magnitude, as do "%", "pct" and "percent"."""
    if first == second:
        return True
    short, long = sorted(map(_normalize_unit, (first, second)), key=len)
    if short == long:
        return True
    letters = iter(long)
    is_subsequence = short[0] == long[0] and all(letter in letters for letter in short)
    return len(short) <= _MAX_ABBREVIATION_LENGTH and short.isalpha() and is_subsequence


def _normalize_unit(key: str) -> str:
    name = MAGNITUDES.get(key) or load_locale_data().symbol_names.get(key, key)
    return name.removesuffix("s") or name
