from collections import Counter
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from re3sum.eval.labels import compute_pair_f1
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.retrieval import optimal
from re3sum.retrieval.optimal import find_optimal_rows
from re3sum.text.ragged import Ragged


def make_random_rows(rng, count, vocabulary_size, max_length):
    return [rng.integers(vocabulary_size, size=rng.integers(max_length + 1)).tolist() for _ in range(count)]


def compute_mean_f1(summary, reference):
    counter_pairs = [(Counter(ngrams(summary)), Counter(ngrams(reference))) for ngrams in (list, pairwise)]
    return sum(Fraction((a & b).total(), max(a.total() + b.total(), 1)) for a, b in counter_pairs)


@pytest.mark.parametrize(("vocabulary_size", "max_length"), [(2, 4), (5, 12), (200, 3), (30, 80)])
def test_equals_exact_fractions_with_ties_by_row(vocabulary_size, max_length, monkeypatch):
    monkeypatch.setattr(optimal, "_TOKENS_PER_BATCH", 50)
    rng = np.random.default_rng(vocabulary_size)
    summaries, references = (make_random_rows(rng, count, vocabulary_size, max_length) for count in (150, 30))
    expected = [
        max(range(150), key=lambda row: compute_mean_f1(summaries[row], reference))
        for reference in references
    ]
    actual = find_optimal_rows(Ragged.from_lists(summaries), Ragged.from_lists(references))
    assert actual.dtype == np.int32
    assert actual.tolist() == expected


def test_no_row_of_a_large_archive_has_a_better_label():
    rng = np.random.default_rng(0)
    summaries = Ragged.from_lists(rng.integers(40, size=(20_000, 6)).tolist())
    references = Ragged.from_lists(make_random_rows(rng, 40, 40, 12))
    labels = compute_pair_f1(summaries, references, np.tile(np.arange(20_000), (40, 1))).mean(axis=2)
    actual = find_optimal_rows(summaries, references)
    np.testing.assert_allclose(labels[np.arange(40), actual], labels.max(axis=1), atol=1e-6)


@pytest.mark.parametrize(
    ("summaries", "references", "expected"),
    [
        (["oil rises", "gold falls"], ["wheat", "", "gold"], [0, 0, 1]),
        (["", ""], ["gold"], [0]),
        (["oil", "gold", "gold"], ["gold"], [1]),
        (["oil", "gold"], [""], [0]),
        (["oil"], [], []),
        (["東京で地震", "大阪で火事"], ["大阪の火事"], [1]),
    ],
)
def test_small_and_empty_inputs(summaries, references, expected):
    lexicon = create_rouge_lexicon()
    assert find_optimal_rows(lexicon.encode(summaries), lexicon.encode(references)).tolist() == expected
