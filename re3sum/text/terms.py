"""Terms: the lower-case stems by which texts are matched."""

import threading
import unicodedata

import regex
import Stemmer

# Scripts written without spaces count by character. For use inside a regex.V1 character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_WORD = regex.compile(
    rf"[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+", regex.V1
)
_thread_state = threading.local()  # A Stemmer must not be shared between threads.


def split_plain_words(chunk: str) -> list[str]:
    """Lower-case runs of letters and digits, in any script."""
    if chunk.isascii() and chunk.isalnum():
        return [chunk.lower()]
    return _WORD.findall(unicodedata.normalize("NFKC", chunk).lower())


def stem_word(word: str) -> str:
    if not hasattr(_thread_state, "stemmer"):
        _thread_state.stemmer = Stemmer.Stemmer("english", 0)
    return _thread_state.stemmer.stemWord(word)


def extract_terms(chunk: str) -> list[str]:
    return [stem_word(word) for word in split_plain_words(chunk)]
