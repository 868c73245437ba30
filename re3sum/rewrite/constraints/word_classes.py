"""Which words of an archive are common words, names and aliases, and which words a text supports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import regex

from re3sum.text import units
from re3sum.text.amounts import find_amounts, is_ordinal, is_plain_numeral, parse_values
from re3sum.text.casing import fold_dotted_i
from re3sum.text.particles import split_particle
from re3sum.text.spans import is_capitalized, is_identifier_key
from re3sum.text.words import FULL_STOPS, UNKNOWN_MARKER, Shape, Word

_MIN_ABBREVIATION_LENGTH, _MAX_ABBREVIATION_LENGTH = 3, 8
_DEMONYM = regex.compile(r"(\p{L}{4,}?)(?:ese|ian|i|(?<=a)n)")  # "Japanese", "Iranian", "Korean"
_SKIPPED_IN_INITIALS = ("of", "and", "for", "the", "&", "-")


@dataclass(frozen=True, eq=False)
class WordClasses:
    """Lists of keys. The field names are stored in `model.json`."""

    free: list[str]  # Common words and house style.
    names: list[str]
    aliases: dict[str, list[str]]  # A name -> what summaries put beside it or in its place.
    # Lower-case words that summaries only ever copy from their text, such as a package's name.
    copied: list[str] = field(default_factory=list)

    @cached_property
    def _free_keys(self) -> frozenset[str]:
        return frozenset(map(fold_dotted_i, self.free))

    @cached_property
    def _name_keys(self) -> frozenset[str]:
        return frozenset(map(fold_dotted_i, self.names))

    @cached_property
    def _unrestricted_keys(self) -> frozenset[str]:
        keys = self._free_keys.difference(map(fold_dotted_i, self.copied))
        return frozenset(key for key in keys if key.isalpha() or not is_identifier_key(key))

    def is_common_word(self, key: str) -> bool:
        return fold_dotted_i(key) in self._free_keys

    def is_known_name(self, key: str) -> bool:
        return fold_dotted_i(key) in self._name_keys

    def needs_support(self, word: Word) -> bool:
        if word.shape == Shape.PUNCTUATION:
            return "#" in word.key  # Masked digits.
        if word.shape == Shape.MIXED and "'" not in word.key:  # camelCase is an identifier or a name.
            return True
        return fold_dotted_i(word.key) not in self._unrestricted_keys and word.key[0] not in "'’"

    def is_fact(self, word: Word) -> bool:
        """True for a number, identifier or known name. `needs_support` also holds for an unknown word."""
        is_name = self.is_known_name(word.key) or word.key == UNKNOWN_MARKER
        return is_name or is_number(word) or (word.size > 0 and is_identifier_key(word.key))

    def collect_supported_forms(self, text: Sequence[Word]) -> set[str]:
        """The forms that `text` supports, for `is_supported`."""
        previous_keys = [".", *(word.key for word in text)]
        word_forms = (
            _get_word_forms(self, word, previous_key in FULL_STOPS)
            for word, previous_key in zip(text, previous_keys, strict=False)
        )
        return set(_iterate_initials(text)).union(
            *word_forms, *(amount.values for amount in find_amounts(text))
        )


@lru_cache(maxsize=1 << 15)
def _get_word_forms(classes: WordClasses, word: Word, starts_sentence: bool) -> tuple[str, ...]:
    key, is_common = word.key, classes.is_common_word(word.key)
    forms = {*_get_exact_forms(word), *map(fold_dotted_i, classes.aliases.get(key, ()))}
    is_name = is_capitalized(word) and (classes.is_known_name(key) or not (is_common or starts_sentence))
    if not is_name and word.shape != Shape.NUMBER:  # "Adams" is not "Adam".
        forms.add(word.stem)
    if units.is_calendar_word(key):
        forms.update(get_abbreviations(key))
    elif is_common or word.shape == Shape.CASELESS:  # Not for a name: "Nigeria" is not "Niger".
        forms.update(prefix for prefix in get_abbreviations(key) if not classes.is_known_name(prefix))
    elif key.endswith("an") and classes.is_known_name(key[:-1]):  # "Nigerian"
        forms.add(key[:-1])
    elif match := _DEMONYM.fullmatch(key):
        forms.add(match[1])
    return tuple(forms)


def is_number(word: Word) -> bool:
    """True also for a magnitude, and for an identifier that contains a digit."""
    is_number_word = word.key in units.CARDINALS or word.key in units.ORDINALS
    return word.shape == Shape.NUMBER or is_number_word or word.key in units.MAGNITUDES


def is_supported(word: Word, forms: set[str]) -> bool:
    return fold_dotted_i(word.key) in forms or forms.issuperset(get_required_forms(word))


@lru_cache(maxsize=1 << 16)
def get_required_forms(word: Word) -> tuple[str, ...]:
    """A text supports `word` if it supports the word's key, or else all of these forms."""
    if word.key in units.MAGNITUDES:
        return (units.MAGNITUDES[word.key],)
    if is_ordinal(word.key):  # "Four cents" does not support "4th".
        return tuple(value + "th" for value in parse_values(word.key))
    base, particle = split_particle(word.key)
    if particle:
        return (base,)
    if word.shape == Shape.NUMBER:
        return parse_values(word.key) if is_plain_numeral(word.key) else (word.key,)
    return parse_values(word.key) or (word.key.replace(".", "") if "." in word.key else word.stem,)


def _get_exact_forms(word: Word) -> set[str]:
    """The values of cardinals come from `find_amounts`, because "fifty five" does not support 50."""
    forms = {fold_dotted_i(word.key), units.MAGNITUDES.get(word.key, word.key)}
    if is_ordinal(word.key):
        forms.update(parse_values(word.key), get_required_forms(word))
    elif word.shape != Shape.NUMBER and not is_identifier_key(word.key):
        forms.add(word.key.replace(".", ""))  # "U.S." supports "US".
    forms.add(split_particle(word.key)[0])
    parts = word.key.replace("’", "'").split("'")  # "Ankara'da", "l'Europe"
    forms.update(part for part in parts if len(part) > 3)
    return forms


@lru_cache(maxsize=1 << 16)
def get_abbreviations(key: str) -> frozenset[str]:
    lengths = range(_MIN_ABBREVIATION_LENGTH, min(len(key), _MAX_ABBREVIATION_LENGTH) + 1)
    prefixes = (key[:length] for length in lengths)
    return frozenset(
        prefix for prefix in prefixes if not parse_values(prefix) and prefix not in units.MAGNITUDES
    )


def _iterate_initials(text: Sequence[Word]) -> Iterator[str]:
    initials = ""
    for word in text:
        if is_capitalized(word):
            initials = (initials + word.key[0])[-_MAX_ABBREVIATION_LENGTH:]
            yield from (initials[start:] for start in range(len(initials) - 1))
        elif word.key not in _SKIPPED_IN_INITIALS:
            initials = ""
