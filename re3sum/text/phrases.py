"""Finding and editing phrases in a string, by character offsets."""

from functools import lru_cache

import regex

from re3sum.text.terms import UNSPACED

WORD_CHARACTER = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{UNSPACED}]]"  # Of a script that separates words by spaces.
_WORD_CHARACTER = regex.compile(WORD_CHARACTER, regex.V1)
_SEPARATOR = regex.compile(r"(?<=\w)-(?=\w)|\s+")
_TOKEN = regex.compile(
    rf"(?:\p{{Lu}}\.){{2,}}|{WORD_CHARACTER}+(?:(?:[-'’./&]|[,:](?=\d)){WORD_CHARACTER}+)*|(?!\s)\X", regex.V1
)
_COUNTED_WORD = regex.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+", regex.V1)


@lru_cache(maxsize=1 << 12)
def compile_phrase(phrase: str) -> regex.Pattern[str]:
    """Matches whole words, in any case and with hyphens or spaces between them."""
    body = r"(?:-|\s+)".join(regex.escape(part) for part in _SEPARATOR.split(phrase))
    left = f"(?<!{WORD_CHARACTER})" if _WORD_CHARACTER.match(phrase[:1]) else ""
    right = f"(?!{WORD_CHARACTER})" if _WORD_CHARACTER.match(phrase[-1:]) else ""
    return regex.compile(left + body + right, regex.V1 | regex.IGNORECASE)


def contains_phrase(text: str, phrase: str) -> bool:
    return compile_phrase(phrase).search(text) is not None


def count_words(text: str) -> int:
    """Runs between white space. Each character of a script without spaces counts as one word."""
    return len(_COUNTED_WORD.findall(text))


def find_tokens(text: str) -> list[regex.Match[str]]:
    """Words and single marks with their offsets. A compound such as Use-After-Free or U.S. is one token."""
    return list(_TOKEN.finditer(text))


def split_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def has_balanced_brackets(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character in "([{<“「") - (character in ")]}>”」")
        if depth < 0:
            return False
    return depth == 0 and text.count('"') % 2 == 0


def replace_span(text: str, start: int, end: int, replacement: str) -> str:
    """`text[start:end]` replaced. A deletion leaves regular spacing, and the initial capital."""
    left, right = text[:start], text[end:]
    if replacement:
        return left + replacement + right
    if not left.strip():
        right = right.lstrip()
        is_lowercase_word = right.partition(" ")[0].isalpha() and right.partition(" ")[0].islower()
        return right[:1].upper() + right[1:] if is_lowercase_word and text[:1].isupper() else right
    if left.endswith(" ") and (not right or right[0] in " \n,;:.!?)]>"):
        return left.rstrip(" ") + right
    return left + (right.lstrip(" ") if left[-1] in "([<\n" else right)
