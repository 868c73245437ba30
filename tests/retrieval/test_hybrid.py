import numpy as np

from re3sum.corpus.records import make_records
from re3sum.indexes import Bm25Index, DenseIndex
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.hybrid import HybridRetriever, StackedIndex

SOURCES = ["oil price rises", "gold price falls", "oil price rises", "the river floods"]
VECTORS = np.array([[1, 0], [0, 1], [1, 0], [0.6, 0.8]], np.float32)


def test_fusion_merges_duplicate_rows_and_keeps_ties_equal():
    retriever = HybridRetriever(Bm25Index.build(SOURCES), DenseIndex.build(VECTORS), lambda _: VECTORS[:1])
    candidates = retriever.retrieve_candidates(make_records(SOURCES[:1]), 5)
    assert candidates.rows.tolist() == [[0, 2, 1, 3, -1]]
    assert candidates.scores[0, 0] == candidates.scores[0, 1] > candidates.scores[0, 2]
    assert candidates.shared_ranks.tolist() == [[1, 1, 3, 4, 5]]
    assert (candidates.bm25[0] > 0).tolist() == [True, True, True, False, False]


def test_search_deepens_until_enough_rows_pass_the_filter():
    retriever = HybridRetriever(Bm25Index.build(["oil"] * 50 + ["oil and gas"] * 2), None)
    candidates = retriever.retrieve_candidates(make_records(["oil"]), 3, lambda _, rows: rows < 50)
    assert candidates.rows.tolist() == [[50, 51, -1]]


def test_newer_rows_win_ties():
    base_index = Bm25Index.build(SOURCES)
    assert StackedIndex(base_index, base_index.build_overlay(SOURCES[:1])).search(["oil"], 3)[0].tolist() == [
        [4, 0, 2]
    ]


def test_move_to_front_and_drop_masked():
    candidates = Candidates.from_rows(np.array([[7, 8, 9]] * 3))
    reordered = candidates.move_to_front(np.array([9, 5, -1]), np.ones(3))
    assert reordered.rows.tolist() == [[9, 7, 8], [5, 7, 8], [7, 8, 9]]
    assert reordered.retrieval_ranks[:, 0].tolist() == [3, 0, 1]
    filtered = candidates.drop_masked(candidates.rows == 7)
    assert (filtered.rows[0].tolist(), filtered.retrieval_ranks[0].tolist()) == ([8, 9, -1], [2, 3, 0])
