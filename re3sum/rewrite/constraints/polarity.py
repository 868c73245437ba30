"""English direction and negation words. A template often has the same event in the opposite direction."""

from collections.abc import Sequence
from itertools import combinations

import regex

from re3sum.text.terms import extract_terms
from re3sum.text.words import Word

_UP = frozenset(extract_terms("rise rose risen raise increase higher climb jump surge soar upgrade hike"))
_DOWN = frozenset(
    extract_terms("fall fell fallen decline decrease lower drop reduce cut plunge slump downgrade")
)
# These show that a text has a direction in it, but have too many other senses to rule out the opposite one.
_AMBIGUOUS_UP = frozenset(
    extract_terms("up ups gain grow grew growth boost lift add expand improve advance rally high")
)
_AMBIGUOUS_DOWN = frozenset(
    extract_terms("down loss lose lost ease slow slip slide trim shrink sink sank dip tumble low")
)

# For `may_reverse`. These lists are wider, because a false positive there only discards one template.
_WORDS_BY_POLARITY = {
    "up": "upward grown leap highest more above boom strong stronger strengthen better",
    "down": "downward slid sunk shrank lowest less fewer below worsen weak weaker weaken worse",
    "ahead": "win won beat victory profit surplus succeed success",
    "behind": "loss lose lost defeat deficit fail failure",
    "yes": "approve accept allow agree confirm pass grant legal guilty convict",
    "no": "reject refuse deny ban block oppose cancel scrap illegal innocent acquit",
    "begin": "open reopen start begin began begun resume launch hire buy bought acquire import",
    "end": "close shut stop end halt suspend fire sack sell sold export",
    "not": "not no never none nor neither without cannot t unable unlikely",  # `t` is the term of "n't".
    "ratio": "double triple treble quadruple halve half twice unchanged flat steady same record",
}
_POLARITY_BY_STEM = (
    dict.fromkeys(_UP | _AMBIGUOUS_UP, "up")
    | dict.fromkeys(_DOWN | _AMBIGUOUS_DOWN, "down")
    | {stem: polarity for polarity, words in _WORDS_BY_POLARITY.items() for stem in extract_terms(words)}
)
_NEGATORS = frozenset(("not", "no", "never", "cannot"))
_NEGATED_SUFFIXES = ("n't", "n’t")
_SKIPPED_AFTER_NEGATOR = frozenset(("a", "an", "the", "any", "be", "been", "to", "have", "yet", "longer"))
_NEGATIVE_STEMS = frozenset(
    extract_terms(
        f"{_WORDS_BY_POLARITY['no']} {_WORDS_BY_POLARITY['not']} fail lack rule doubt dismiss against"
    )
) - {"t"}
_COMPARATIVE_POLARITIES = {"up", "down", "ahead", "behind", "ratio"}
_NUMBER = regex.compile(r"(?:(?<!\w)[-−])?[0-9][0-9,]*+(?:\.[0-9]+)?")


def find_contradicting_stems(text: Sequence[Word]) -> frozenset[str]:
    """The words for one direction, if `text` clearly has only the other."""
    stems = {word.stem for word in text}
    if stems & _UP and stems.isdisjoint(_DOWN | _AMBIGUOUS_DOWN):
        return _DOWN | {"down"}
    if stems & _DOWN and stems.isdisjoint(_UP | _AMBIGUOUS_UP):
        return _UP | {"up"}
    return frozenset()


def find_negated_keys(text: Sequence[Word]) -> set[str]:
    """The words that `text` has only just after a "not", such as "money" in "has no money"."""
    negated, affirmed, follows_negator = set[str](), set[str](), False
    for word in text:
        if not (follows_negator and word.key in _SKIPPED_AFTER_NEGATOR):
            (negated if follows_negator and word.size and word.key != "only" else affirmed).add(word.key)
            follows_negator = word.key in _NEGATORS or word.key.endswith(_NEGATED_SUFFIXES)
    return negated - affirmed


def is_negative(word: Word) -> bool:
    """True for a word that can express a negation of the text."""
    return word.key in _NEGATORS or word.key.endswith(_NEGATED_SUFFIXES) or word.stem in _NEGATIVE_STEMS


def may_reverse(text: str, precedent: str, summary: str) -> bool:
    """True if the texts differ in polarity, or if `summary` compares numbers whose order has changed."""
    polarities = _extract_polarities(text)
    if polarities != _extract_polarities(precedent):
        return True
    inferred = _COMPARATIVE_POLARITIES.intersection(_extract_polarities(summary)).difference(polarities)
    numbers, precedent_numbers = _extract_numbers(text), _extract_numbers(precedent)
    if not inferred or numbers == precedent_numbers:
        return False
    if "ratio" in inferred or len(numbers) != len(precedent_numbers):
        return True
    pairs = combinations(
        [(0.0, 0.0), *zip(numbers, precedent_numbers, strict=True)], 2
    )  # Zero, so that signs count.
    return any((a > b, a < b) != (c > d, c < d) for (a, c), (b, d) in pairs)


def _extract_polarities(text: str) -> list[str]:
    return [_POLARITY_BY_STEM[stem] for stem in extract_terms(text) if stem in _POLARITY_BY_STEM]


def _extract_numbers(text: str) -> list[float]:
    return [float(number.replace(",", "").replace("−", "-")) for number in _NUMBER.findall(text)]
