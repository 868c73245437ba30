"""Candidates for the label that starts a summary, as `net/http` starts `net/http: close idle connections`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from re3sum.rewrite.constraints.base import Precedent

FEATURE_COUNT = 14
IN_PATH_FEATURE = 4  # The index of the feature that is 1 for a part of the text's paths.
_LABEL = regex.compile(r"([^\s:]{1,80}(?:, [^\s:]{1,80}){0,3}): +(?=\S)")
_PATH = regex.compile(r"(?<![\w/:.@-])[\w.@-]{1,100}(?:/[\w.@-]{0,100}\w){1,12}")
_MAX_PATHS = 20
_RANK_DECAY = 0.85
_PRIOR_WEIGHT = 0.3  # Smooths a ratio of rank weights.


class _Occurrence(NamedTuple):
    """Consecutive components of a text's paths. The contexts are those in the first path that has them."""

    path_fraction: float
    is_in_first_path: bool
    previous_components: str
    next_component: str  # "" at the end of the path, and "/" before its last component.


def split_leading_label(summary: str) -> tuple[str, str]:
    """Return the label, which is empty if there is none, and the rest of `summary`."""
    match = _LABEL.match(summary)
    return (match[1], summary[match.end() :]) if match else ("", summary)


def compute_label_features(source: str, precedents: Sequence[Precedent]) -> tuple[list[str], np.ndarray]:
    """Return the precedents' labels and the parts of the paths in `source`, with (labels, FEATURE_COUNT)."""
    occurrences = _find_occurrences(source)
    # Rank-weighted counts: of each label, and by a label or its context, of occurrences in a source.
    uses = defaultdict[str, float](float)
    occurrence_uses, occurrence_counts = (defaultdict[object, float](float) for _ in range(2))
    for rank, precedent in enumerate(precedents):
        label, weight = split_leading_label(precedent.summary)[0], _RANK_DECAY**rank
        uses[label] += weight
        others = _find_occurrences(precedent.source)
        for key in _collect_keys(precedent.source):
            occurrence_counts[key] += weight
        for key in _list_keys(label, others[label]) if label in others else ():
            occurrence_uses[key] += weight
    labels = list(dict.fromkeys([*uses, *occurrences]))
    total_weight = sum(uses.values())
    features = np.zeros((len(labels), FEATURE_COUNT))
    for index, label in enumerate(labels):
        share = uses[label] / (total_weight + _PRIOR_WEIGHT)
        features[index, :IN_PATH_FEATURE] = np.log(share + 0.01), share > 0, "," in label, not label
        if occurrence := occurrences.get(label):
            precisions = [
                (occurrence_uses[key] + 0.2 * _PRIOR_WEIGHT) / (occurrence_counts[key] + _PRIOR_WEIGHT)
                for key in _list_keys(label, occurrence)
            ]
            features[index, IN_PATH_FEATURE:] = (
                1,
                occurrence.path_fraction,
                occurrence.path_fraction == 1,
                occurrence.is_in_first_path,
                occurrence.next_component == "/",
                occurrence.next_component == "",
                label.count("/"),
                *np.log(precisions),
            )
    return labels, features


def _list_keys(label: str, occurrence: _Occurrence) -> tuple[object, ...]:
    return label, ("after", occurrence.previous_components), ("before", occurrence.next_component)


@lru_cache(maxsize=1 << 11)
def _collect_keys(source: str) -> frozenset[object]:
    return frozenset(key for item in _find_occurrences(source).items() for key in _list_keys(*item))


@lru_cache(maxsize=1 << 11)
def _find_occurrences(source: str) -> dict[str, _Occurrence]:
    paths = [path.split("/") for path in dict.fromkeys(_PATH.findall(source))][:_MAX_PATHS]
    occurrences: dict[str, _Occurrence] = {}
    for index, parts in enumerate(paths):
        for start in range(len(parts)):
            for end in range(start + 1, len(parts) + 1):
                following = "/" if end == len(parts) - 1 else "".join(parts[end : end + 1])
                label = "/".join(parts[start:end])
                first = occurrences.get(label, _Occurrence(0, not index, "/".join(parts[:start]), following))
                fraction = min(round(first.path_fraction * len(paths) + 1) / len(paths), 1)
                occurrences[label] = first._replace(path_fraction=fraction)
    return occurrences
