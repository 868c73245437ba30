"""The embedded engine against brute force. The contract of both engines is in test_engines.py."""

import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pytest

from re3sum.indexes import Bm25Index
from re3sum.indexes.postings import BLOCK_ROWS


def make_random_texts(seed, count, vocabulary_size, max_length):
    rng = np.random.default_rng(seed)
    words = (vocabulary_size ** rng.random((count, max_length))).astype(int)  # Zipf's law.
    return [" ".join(f"w{word}" for word in row[: rng.integers(max_length + 1)]) for row in words.tolist()]


def assert_equals_brute_force(texts, queries, k, k1=1.2, b=0.75):
    lengths = np.array([len(text.split()) for text in texts])
    damping = k1 * (1 - b + b * lengths / lengths.mean())
    postings = defaultdict(list)
    for row, text in enumerate(texts):
        for word, count in Counter(text.split()).items():
            postings[word].append((row, count))
    postings = {word: np.array(pairs).T for word, pairs in postings.items()}
    for query, rows, scores in zip(queries, *Bm25Index.build(texts, k1, b).search(queries, k), strict=True):
        totals = np.zeros(len(texts))
        for word in filter(postings.__contains__, query.split()):
            term_rows, counts = postings[word]
            idf = np.log(1 + (len(texts) - len(term_rows) + 0.5) / (len(term_rows) + 0.5))
            totals[term_rows] += idf * counts / (counts + damping[term_rows])
        best = np.argsort(-totals.astype(np.float32), kind="stable")[: min(k, np.count_nonzero(totals))]
        assert rows.tolist() == best.tolist() + [-1] * (k - len(best))
        np.testing.assert_allclose(scores, np.append(totals[best], [0] * (k - len(best))), rtol=1e-6)


@pytest.mark.parametrize(
    ("count", "vocabulary_size", "max_length", "k", "k1", "b"),
    [
        (2 * BLOCK_ROWS + 77, 3_000, 25, 30, 1.2, 0.75),
        (BLOCK_ROWS + 1, 6, 4, 30, 1.2, 0.75),  # Mostly ties.
        (BLOCK_ROWS, 500, 10, 1, 0, 0),
        (BLOCK_ROWS + 500, 50_000, 10, 400, 100, 1),
        (200, 2_000, 900, 30, 0.9, 0.4),  # More common terms than there are columns.
    ],
)
def test_equals_brute_force(count, vocabulary_size, max_length, k, k1, b):
    texts, queries = (
        make_random_texts(0, count, vocabulary_size, max_length),
        make_random_texts(1, 60, vocabulary_size, max_length),
    )
    assert_equals_brute_force(texts, queries, k, k1, b)


@pytest.mark.parametrize("term_count", [15, 16, 17, 300, 5_000, 30_000, 70_000])
def test_bounds_do_not_overflow_when_a_row_has_every_term_of_a_long_query(term_count):
    all_terms = " ".join(f"w{word}" for word in range(term_count))
    texts = [*make_random_texts(2, 100, term_count, 20), *[all_terms] * 12 * (term_count < 1_000), all_terms]
    assert_equals_brute_force(texts, [all_terms, all_terms, "w3 " * term_count + "w4"], k=3, k1=0)


def test_terms_that_a_query_repeats_unevenly_count_in_full():
    texts = make_random_texts(3, BLOCK_ROWS + 50, 40, 12)
    queries = [f"w1 w2 {text} " * 2 + f"w1 {text}" * (number % 2) for number, text in enumerate(texts[:40])]
    assert_equals_brute_force(texts, queries, k=5)


def test_a_result_depends_on_neither_batch_nor_threads(monkeypatch):
    index, queries = (
        Bm25Index.build(make_random_texts(3, BLOCK_ROWS + 900, 800, 20)),
        make_random_texts(4, 1_100, 900, 20),
    )
    rows, scores = index.search(queries)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    for batch in slice(5, 6), slice(1_000, 1_100):
        hits = index.search(queries[batch])
        assert np.array_equal(hits[0], rows[batch]) and np.array_equal(hits[1], scores[batch])


def test_queries_and_overlays_do_not_modify_the_lexicon():
    index = Bm25Index.build(["oil rises"])
    index.search(["gold falls"])
    index.build_overlay(["wheat"]).search(["barley"])
    assert index.lexicon.words == ["oil", "rise"]


def test_a_loaded_index_is_mapped_and_needs_no_other_engine(tmp_path):
    Bm25Index.build(["oil rises", "gold falls"]).save(tmp_path)
    assert isinstance(Bm25Index.load(tmp_path).postings.places.base, np.memmap)
    script = """
import sys
from re3sum.indexes import Bm25Index
print(Bm25Index.load(sys.argv[1]).search(["gold"], 1)[0], {"faiss", "jnius", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "[[1]] set()\n"
