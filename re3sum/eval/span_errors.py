"""Unsupported and cut identifiers and amounts in summaries.

This audits `rewrite.constraints`, so it shares no code with it or with `re3sum.text`: it matches regular
expressions against plain strings. An amount is a numeral with its sign, currency symbol, range, magnitude
and unit symbol or abbreviation. Names, dates and spelled-out units are out of scope.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

_NUMERAL = r"(?:\d{1,3}(?:[, \u2009\u202f]\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?"
_AMOUNT = re.compile(
    rf"""(?<![a-z0-9_./-]) (?P<sign>[-−])? (?P<currency>(?:[a-z]{{1,3}}(?=\$))?[$£€¥₹])? (?<![a-z0-9_./])
    (?P<value>{_NUMERAL}) (?P<fraction>(?:-\d+)?/\d+)? (?:[-–][$£€¥₹]?(?P<upper>{_NUMERAL}))? (?:st|nd|rd|th)?
    (?:[ -]?(?P<magnitude>thousand|million|billion|trillion|mln|bln|bn|(?<=\d)[mk])\b)?
    (?(magnitude)(?P<country>(?:[ ](?!dlr|dollar)[a-z.]+){{1,2}}?(?=[ ](?:dlr|dollar)))?)  # "5 mln U.S. dlrs"
    (?:[ -]?(?P<unit>%|°[cf]?|(?:per[ ]?cent|pct|dlrs?|dollars?|cts?|cents?|stg|mph|k[gm]|[kmgt]b)\b))?
    (?![a-z0-9_]|[.,/]\d)""",
    re.VERBOSE,
)
_CHUNK = re.compile(r"(?:(?<![\w.>)])[.@/])?[A-Za-z0-9_]+(?:(?:[-./@]|://|::|/[.@])[A-Za-z0-9_]+)*(?:\+\+)?")
# A separator beside a letter, camel case, or letters followed by a digit.
_IDENTIFIER_FEATURE = re.compile(
    r"_|@|::|\+\+|^\.[A-Za-z]|[A-Za-z]/|/[A-Za-z]|[A-Za-z]{2}\.\w|\.[A-Za-z]{2}|\d\.\d+\.\d|[a-z][A-Z]|[A-Za-z]\d"
)
_FILE_PATH = re.compile(r"/.*|[^./@]+(?:/[^/]+)*/[^/]*\.[a-z]\w*")
_SYNONYMS = {"m": "million", "mln": "million", "bn": "billion", "bln": "billion", "k": "thousand"}
_SYNONYMS |= {"pct": "%", "percent": "%", "per cent": "%", "dlr": "$", "dollar": "$", "ct": "cent"}
_SMALL_NUMBERS = """one|first two|second three|third four|fourth five|fifth six|sixth seven|seventh
eight|eighth nine|ninth ten|tenth eleven|eleventh twelve|twelfth thirteen fourteen fifteen sixteen seventeen
eighteen nineteen twenty"""
_NUMBER_WORDS = {
    word: value for value, words in enumerate(_SMALL_NUMBERS.split(), 1) for word in words.split("|")
} | dict(
    zip(("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), range(30, 100, 10), strict=True)
)
_NUMBER_WORD = re.compile(rf"\b(?:(\w+ty)[ -])?({'|'.join(_NUMBER_WORDS)})\b")


class SpanError(NamedTuple):
    row_index: int
    kind: Literal["unsupported", "cut"]
    text: str


class _Amount(NamedTuple):
    values: tuple[str, ...]
    qualifiers: frozenset[str]
    text: str


def count_span_errors(
    summaries: Sequence[str],
    sources: Sequence[str],
    archive_summaries: Sequence[str] = (),
    archive_sources: Sequence[str] = (),
) -> dict[str, int]:
    """`unsupported_spans`, `cut_spans`, and `span_count`: all identifiers and amounts in `summaries`."""
    errors = find_span_errors(summaries, sources, archive_summaries, archive_sources)
    counts = Counter(error.kind for error in errors)
    span_count = sum(len(_find_amounts(summary)) + len(_find_identifiers(summary)) for summary in summaries)
    return {"unsupported_spans": counts["unsupported"], "cut_spans": counts["cut"], "span_count": span_count}


def find_span_errors(
    summaries: Sequence[str],
    sources: Sequence[str],
    archive_summaries: Sequence[str] = (),
    archive_sources: Sequence[str] = (),
) -> list[SpanError]:
    """Each source includes its query. A label of the archive, such as a ticker, is no error."""
    amount_errors, identifier_errors = list[SpanError](), list[SpanError]()
    for row_index, (summary, source) in enumerate(zip(summaries, sources, strict=True)):
        amount_errors += _check_amounts(row_index, summary, source)
        identifier_errors += _check_identifiers(row_index, summary, source)
    suspects = {error.text.lower() for error in identifier_errors}
    labels = _select_labels(suspects, archive_summaries, archive_sources)
    return sorted(amount_errors + [error for error in identifier_errors if error.text.lower() not in labels])


def _select_labels(identifiers: set[str], summaries: Sequence[str], sources: Sequence[str]) -> set[str]:
    """The `identifiers` that the source lacks in at least a third of the summaries that have them."""
    use_counts, introduction_counts = Counter[str](), Counter[str]()
    for summary, source in zip(summaries, sources, strict=False) if identifiers else ():
        for identifier in identifiers.intersection(_CHUNK.findall(summary.lower())):
            use_counts[identifier] += 1
            introduction_counts[identifier] += identifier not in source.lower()
    return {
        identifier for identifier, count in use_counts.items() if 3 * introduction_counts[identifier] >= count
    }


def _find_identifiers(text: str) -> list[str]:
    return [chunk for chunk in _CHUNK.findall(text) if _IDENTIFIER_FEATURE.search(chunk)]


def _check_identifiers(row_index: int, summary: str, source: str) -> Iterator[SpanError]:
    chunks = {chunk.lower() for chunk in _CHUNK.findall(source)}
    # "x86-based" has the whole of "x86", and a file's path names each of its directories.
    whole = chunks | {part for chunk in chunks if not re.search("[/@]", chunk) for part in chunk.split("-")}
    paths = " ".join(f"/{chunk}/" for chunk in chunks if _FILE_PATH.fullmatch(chunk))
    packages = [
        chunk for chunk in chunks if re.search(r"://|^@|\.\w+/", chunk) and not _FILE_PATH.fullmatch(chunk)
    ]
    package_parts = {part for package in packages for part in re.findall("[^/@:]{3,}", package)}
    for chunk in _CHUNK.findall(summary):
        key = chunk.lower()
        if whole.issuperset(key.split("-")) or key in whole or f"/{key.strip('/')}/" in paths:
            continue
        if _IDENTIFIER_FEATURE.search(chunk) or key in package_parts:
            yield SpanError(row_index, "cut" if key in source.lower() else "unsupported", chunk)


def _replace_number_word(match: re.Match[str]) -> str:
    tens, value = _NUMBER_WORDS.get(match[1], 0), _NUMBER_WORDS[match[2]]
    return str(tens + value) if tens or not match[1] else f"{match[1]} {value}"


def _find_amounts(text: str) -> list[_Amount]:
    amounts = []
    for match in _AMOUNT.finditer(re.sub(r"\b(\d+)([a-z]{3,})\b", r"\1 \2", text.lower())):
        values = [re.sub(r"[^\d.]", "", value) for value in (match["value"], match["upper"]) if value]
        values[0] = ("-" if match["sign"] else "") + values[0] + (match["fraction"] or "")
        words = (
            word.removesuffix("s")
            for word in (match["currency"], match["magnitude"], match["country"], match["unit"])
            if word
        )
        amounts.append(
            _Amount(tuple(values), frozenset(_SYNONYMS.get(word, word) for word in words), match[0])
        )
    return amounts


def _check_amounts(row_index: int, summary: str, source: str) -> Iterator[SpanError]:
    source = re.sub(r"\b(\d\d)(\d\d)/\1(\d\d)\b", r"\1\2/\3", source.lower())  # "1987/1988" as "1987/88".
    source = re.sub(r"(?<=[a-z])-(?=[a-z])", " ", source)
    source_amounts = _find_amounts(_NUMBER_WORD.sub(_replace_number_word, source))
    source_qualifiers = frozenset[str]().union(*(amount.qualifiers for amount in source_amounts))
    for amount in _find_amounts(re.sub(r"\b(\d\d)(\d\d)/\1(\d\d)\b", r"\1\2/\3", summary)):
        same_value = [other.qualifiers for other in source_amounts if other.values == amount.values]
        # A bare number may share the unit of another, as in "to 5 from 6 pct".
        if amount.qualifiers in same_value or (
            frozenset() in same_value and amount.qualifiers <= source_qualifiers
        ):
            continue
        has_more = any(amount.qualifiers < qualifiers for qualifiers in same_value)
        is_substring = not same_value and re.search(rf"(?<!\d){re.escape(amount.values[0])}(?!\d)", source)
        yield SpanError(row_index, "cut" if has_more or is_substring else "unsupported", amount.text)
