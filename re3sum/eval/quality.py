"""The statistics that the papers report beside ROUGE. Words are ROUGE's tokens, without stemming."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import regex

from re3sum.text.terms import split_plain_words

_MIN_WORDS = 3

# The papers do not give their list, so COPY compares only among systems that this module has measured.
_FUNCTION_LIST = """a about after against all an and any are as at be been before but by can could did do does
for from had has have he her his i if in into is it its may more no not of off on or our out over s she should
so such t than that the their them then there these they this to under up was we were what when which who will
with would you"""
_FUNCTION_WORDS = frozenset(_FUNCTION_LIST.split())

_CASED_WORD = regex.compile(r"[\p{Lu}\p{Lt}\p{Ll}][\p{Lu}\p{Lt}\p{Ll}\p{M}\p{N}]*")
_SENTENCE_END = regex.compile(r"[.!?:]\W*\s|\n")
_PLACEHOLDER = regex.compile(r"\bUNK\b")  # Lower-cased corpora mark their rare words with it.


def compute_statistics(
    summaries: Sequence[str], sources: Sequence[str], references: Sequence[str]
) -> dict[str, Any]:
    """One summary, source and reference a row. A value that the rows leave undefined is None.

    - `len_dif`, `len_dif_std`: mean and standard deviation of the distance in words from the reference.
    - `less_3`: how many summaries have fewer than 3 words.
    - `copy`: the percentage of all summary words, English function words aside, that are in their source.
    - `new_ne`: names per summary with a word that neither its source nor its reference has. A name is a run
      of words that the sources, inside their sentences, capitalise more often than not. So the summaries'
      own case does not matter, and a name that no source mentions is missed.
    """
    names = _find_name_words(sources)
    length_differences, short_count, copied_count, content_count, new_name_count = [], 0, 0, 0, 0
    for summary, source, reference in zip(summaries, sources, references, strict=True):
        words, source_words, reference_words = (
            split_plain_words(summary),
            set(split_plain_words(source)),
            split_plain_words(reference),
        )
        length_differences.append(abs(len(words) - len(reference_words)))
        short_count += len(words) < _MIN_WORDS
        is_copied = [word in source_words for word in words if word not in _FUNCTION_WORDS]
        copied_count, content_count = copied_count + sum(is_copied), content_count + len(is_copied)
        new_name_count += _count_new_names(words, names, source_words.union(reference_words))
    return {
        "len_dif": float(np.mean(length_differences)) if length_differences else None,
        "len_dif_std": float(np.std(length_differences)) if length_differences else None,
        "less_3": short_count,
        "copy": 100 * copied_count / content_count if content_count else None,
        "new_ne": new_name_count / len(length_differences) if names else None,
    }


def group_by_length(
    source_lengths: Sequence[int] | np.ndarray, values: Sequence[float] | np.ndarray, bins: int = 5
) -> list[dict[str, Any]]:
    """`{"shortest", "longest", "count", "mean"}` for up to `bins` groups of about equal size, shortest first.

    Rows of equal length share a bin, so many ties give fewer or less even bins.
    """
    lengths, scores = np.asarray(source_lengths), np.asarray(values, np.float64)
    if len(lengths) != len(scores):
        raise ValueError(f"There are {len(lengths):,} lengths but {len(scores):,} values.")
    _, inverse, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    midpoints = counts.cumsum() - counts / 2
    row_bins = (midpoints * bins // max(len(lengths), 1))[inverse]
    return [
        {
            "shortest": int(lengths[mask].min()),
            "longest": int(lengths[mask].max()),
            "count": int(mask.sum()),
            "mean": float(scores[mask].mean()),
        }
        for mask in (row_bins == bin_index for bin_index in np.unique(row_bins))
    ]


def _find_name_words(sources: Sequence[str]) -> set[str]:
    """Return lower-cased name words. Sentence-initial words and all-uppercase sentences are ignored."""
    votes: dict[str, int] = {}
    for source in dict.fromkeys(sources):
        for sentence in _SENTENCE_END.split(_PLACEHOLDER.sub("", unicodedata.normalize("NFKC", source))):
            for word in [] if sentence.isupper() else _CASED_WORD.findall(sentence)[1:]:
                votes[word.lower()] = votes.get(word.lower(), 0) + (-1 if word.islower() else 1)
    return {word for word, margin in votes.items() if margin > 0 and len(word) > 1} - _FUNCTION_WORDS


def _count_new_names(words: list[str], names: set[str], known_words: set[str]) -> int:
    runs = groupby(words, names.__contains__)
    return sum(is_name and not known_words.issuperset(run) for is_name, run in runs)
