"""Case conversion that handles the dotted and dotless I of Turkish and Azerbaijani."""

import regex

_TURKIC_WORD = regex.compile(r"(?<!\p{L})\p{Ll}*[ığ]")  # Lower case only: a Turkish name does not count.
_DOT_ABOVE = "\u0307"


def is_turkic(text: str) -> bool:
    """True if `text` has a lower-case word with a letter that is specific to the Turkic alphabets."""
    return not text.isascii() and bool(_TURKIC_WORD.search(text))


def to_upper(text: str, is_turkic_text: bool = False) -> str:
    return (text.replace("i", "İ") if is_turkic_text else text).upper()


def to_lower(text: str, is_turkic_text: bool = False) -> str:
    return (text.replace("I", "ı") if is_turkic_text else text).replace("İ", "i").lower()


def fold_dotted_i(key: str) -> str:
    """`key` with every form of the letter I as "i". `str.casefold` keeps "İZMİR" and "İzmir" apart."""
    return key if key.isascii() else key.replace("i" + _DOT_ABOVE, "i").replace("ı", "i")
