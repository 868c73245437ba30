"""Token statistics of the archive's summaries, computed on first use from an even sample."""

import math
from collections import Counter, defaultdict
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.phrases import split_tokens

_SAMPLE_SIZE = 5_000
_ATTESTATION_WEIGHT = 10  # One occurrence of a bigram counts as much as this many other neighbours.

type Context = tuple[str, ...]


class ArchiveSample:
    def __init__(self, summaries: pa.ChunkedArray) -> None:
        self._summaries = summaries

    @cached_property
    def _key_lists(self) -> list[list[str]]:
        rows = np.arange(0, len(self._summaries), len(self._summaries) // _SAMPLE_SIZE + 1)
        return [
            split_tokens(summary.casefold()) for summary in self._summaries.take(rows).to_pylist() if summary
        ]

    @cached_property
    def key_sets(self) -> list[frozenset[str]]:
        """The case-folded tokens of each summary."""
        return list(map(frozenset, self._key_lists))

    @cached_property
    def relative_positions(self) -> dict[str, list[float]]:
        """For each case-folded token, where it occurs: 0 at the start of a summary, and 1 at the end."""
        positions = defaultdict(list)
        for keys in self._key_lists:
            for index, key in enumerate(keys):
                positions[key].append(index / max(len(keys) - 1, 1))
        return dict(positions)

    @cached_property
    def _neighbours(self) -> tuple[dict[Context, Counter[str]], dict[Context, Counter[str]]]:
        """The predecessors and the successors of each context. "" is the start or the end of a summary."""
        predecessors: dict[Context, Counter[str]] = defaultdict(Counter)
        successors: dict[Context, Counter[str]] = defaultdict(Counter)
        for keys in self._key_lists:
            for index, (left, right) in enumerate(pairwise(["", *keys, ""])):
                predecessors[_get_context(keys[index:])][left] += 1
                successors[(left,)][right] += 1
        return dict(predecessors), dict(successors)

    def compute_cohesion(self, left_key: str, right_keys: list[str]) -> float:
        """The smoothed share of the occurrences of `right_keys[0]` that follow `left_key`."""
        counts = self._neighbours[0].get(_get_context(right_keys), Counter())
        return counts[left_key] / (counts.total() + 1)

    def compute_junction_cost(self, left_key: str, right_keys: list[str]) -> float:
        """In nats: how unusual it is for the two sides to have a new neighbour, as in Witten-Bell smoothing.

        It is high inside a collocation, as "Escalation" nearly always follows "Privilege".
        """
        predecessors, successors = self._neighbours
        sides = (
            (predecessors.get(_get_context(right_keys)) if right_keys else None, left_key),
            (successors.get((left_key,)) if left_key else None, "".join(right_keys[:1])),
        )
        cost = 0.0
        for counts, neighbour in sides:
            if counts:
                share = (len(counts) + _ATTESTATION_WEIGHT * counts[neighbour]) / (
                    len(counts) + counts.total()
                )
                cost += max(-math.log(share), 0)
        return cost


def _get_context(keys: list[str]) -> Context:
    """The first token, with the second if the first is a function word, which has too many neighbours."""
    return tuple(keys[: 2 if keys[:1] and keys[0] in FUNCTION_WORDS else 1])
