"""Normalisation and limit checks for every input text, whether from a file, Python or a request."""

import re
import unicodedata

from re3sum.errors import InputError

MAX_WORDS = 200_000
MAX_CHARACTERS = 4_000_000
MAX_MARKS = 1_000

_SURROGATE = re.compile("[\ud800-\udfff]")
# ANSI colour codes, and NUL padding from fixed-width exports.
_CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;]*m|[\0\x1b]")
_LINE_MARKER = re.compile("<s>|<eos>")


def clean_text(text: object, location: str) -> str:
    """`text` in NFC with plain spaces and line feeds, without outer space or `<s> ... <eos>` markers."""
    if not isinstance(text, str):
        raise InputError(f"{location}: expected a text but found {type(text).__name__}. Give a string.")
    if len(text) > 2 * MAX_WORDS:  # No shorter text can break either limit.
        _validate_length(text, location)
    if "\0" in text or "\x1b" in text:
        text = _CONTROL_SEQUENCE.sub("", text)
    if not text.isascii():
        if surrogate := _SURROGATE.search(text):
            raise InputError(
                f"{location}: the text holds the lone surrogate U+{ord(surrogate[0]):X}. "
                "Remove it, or export the text again as valid Unicode."
            )
        text = text.replace("\ufeff", "").replace("\xa0", " ")
        if len(text) > MAX_MARKS:
            _validate_combining_marks(text, location)
        text = unicodedata.normalize("NFC", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.strip()
    if text.startswith("<s>") and text.endswith("<eos>"):
        text = " ".join(filter(None, map(str.strip, _LINE_MARKER.split(text))))
    return text


def _validate_length(text: str, location: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{location}: the text has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}. "
            "Split it into shorter texts."
        )
    if len(text.split(maxsplit=MAX_WORDS)) > MAX_WORDS:
        raise InputError(
            f"{location}: the text has more than the limit of {MAX_WORDS:,} words. "
            "Split it into shorter texts."
        )


def _validate_combining_marks(text: str, location: str) -> None:
    """Raise InputError if `text` has over MAX_MARKS consecutive combining marks: NFC is quadratic."""
    import regex

    if max(map(len, regex.findall(r"\p{M}+", text)), default=0) > MAX_MARKS:
        raise InputError(
            f"{location}: one letter has over {MAX_MARKS:,} combining marks (accents). Remove them."
        )
