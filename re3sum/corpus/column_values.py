"""Classifies a column as texts, links, identifiers or class labels from sample values."""

import re
from collections.abc import Sequence
from statistics import median_low
from typing import Any

MAX_LABEL_BYTES = 32  # A publisher's name is shorter, and a sentence is longer.

_URL = re.compile(r"\W{0,2}(?:(?:https?|ftp|s3|file)://|www\.)")  # Also as an item of a JSON list.
_IDENTIFIER = re.compile(r"(?:[A-Za-z#.:]{1,10} )?(?=\S*[0-9])[!-~]{1,64}")  # 1042, INC-1042, Ticket #1042


def measure_text(value: Any) -> int:
    """The length of `value` in UTF-8 bytes, which is comparable across scripts; 0 unless it is text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return sum(measure_text(item) for item in value if isinstance(item, str))
    if not isinstance(value, str):
        return 0
    text = value.strip()[:10_000]
    return 0 if _is_url(text) or _IDENTIFIER.fullmatch(text) else len(text.encode(errors="replace"))


def measure_column(values: Sequence[Any]) -> int:
    """The median `measure_text` of `values`."""
    return median_low(map(measure_text, values)) if values else 0


def has_urls(values: Sequence[Any]) -> bool:
    """Whether over half of `values` are URLs or lists that start with one."""
    items = [value[0] if isinstance(value, list) and value else value for value in values]
    return 2 * sum(isinstance(item, str) and _is_url(item.strip()) for item in items) > len(items)


def has_labels(values: Sequence[Any]) -> bool:
    """Whether `values` are mostly identifiers or URLs, or are a few short labels that repeat."""
    if not values:
        return False
    if 2 * sum(not measure_text(value) for value in values) > len(values):
        return True
    return measure_column(values) <= MAX_LABEL_BYTES // 2 and 4 * len(set(map(str, values))) <= len(values)


def _is_url(text: str) -> bool:
    words = text.split(maxsplit=20)[:20]
    return bool(words) and all(_URL.match(word) for word in words)
