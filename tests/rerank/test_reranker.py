import numpy as np
import pytest
import torch

from re3sum.corpus.example import generate_example_records
from re3sum.corpus.records import make_records
from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.indexes import Bm25Index
from re3sum.neural.devices import select_device, to_device
from re3sum.rerank.feature_reranker import FeatureReranker
from re3sum.rerank.features import RerankCollator
from re3sum.rerank.matching import match_candidates
from re3sum.retrieval.batch import RetrievalBatch, compute_true_rouge
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.evidence import compute_word_evidence, find_first_positions
from re3sum.retrieval.hybrid import HybridRetriever
from re3sum.storage.bundle import Bundle
from re3sum.text.ragged import Ragged


@pytest.fixture(scope="module")
def reranker(example_work):
    return FeatureReranker.load(Bundle.open(example_work).get_path("reranker"))


def test_scores_predict_rouge_and_beat_the_order_of_retrieval(reranker):
    archive, texts = generate_example_records()["train"], generate_example_records()["test"]
    candidates = HybridRetriever(Bm25Index.build(archive["source"])).retrieve_candidates(texts, 30)
    scores = reranker.score_candidates(RetrievalBatch.for_inference(texts, archive, candidates))
    true_rouge, mask = compute_true_rouge(texts, archive, candidates.rows), candidates.rows >= 0
    assert true_rouge[np.arange(len(texts)), scores.argmax(axis=1)].mean() > true_rouge[:, 0].mean()
    assert np.corrcoef(scores[mask], true_rouge[mask])[0, 1] > 0.8
    assert scores[mask].mean() == pytest.approx(true_rouge[mask].mean(), abs=0.07)


def test_scores_depend_neither_on_the_batch_nor_on_a_reference(reranker):
    archive, texts = generate_example_records()["train"], generate_example_records()["test"]
    candidates = Candidates.from_rows(np.random.default_rng(0).integers(-1, 9, size=(len(texts), 5)))
    batch_scores = reranker.score_candidates(RetrievalBatch.for_training(texts, archive, candidates))
    for row in (0, 17):
        single_scores = reranker.score_candidates(
            RetrievalBatch.for_inference(texts[row : row + 1], archive, candidates[row : row + 1])
        )
        np.testing.assert_allclose(single_scores[0], batch_scores[row], atol=1e-5)


def test_an_empty_text_without_candidates_gets_finite_scores(reranker):
    batch = RetrievalBatch.for_inference(
        make_records([""]), generate_example_records()["train"], Candidates.from_rows(np.full((1, 3), -1))
    )
    assert np.isfinite(reranker.score_candidates(batch)).all()


def test_padding_to_buckets_changes_neither_scores_nor_loss(reranker):
    archive = generate_example_records()["train"][:9]
    candidates = Candidates.from_rows(np.random.default_rng(0).integers(-1, 9, size=(9, 5)))
    retrieved = RetrievalBatch.for_training(archive, archive, candidates)
    batch = RerankCollator(retrieved, reranker.vocabulary)(np.arange(9))
    padded = batch.pad_to_buckets()
    assert len(padded.slot_mask) > len(batch.slot_mask) and len(padded.word_slots) > len(batch.word_slots)
    batch, padded, rouge = to_device((batch, padded, retrieved.compute_true_rouge()), select_device())
    torch.testing.assert_close(reranker.network(padded)[0], reranker.network(batch)[0])
    torch.testing.assert_close(
        reranker.network.compute_loss(padded, rouge), reranker.network.compute_loss(batch, rouge)
    )


def test_matches_are_per_text_and_per_template():
    texts = Ragged.from_lists([[1, 2, 3], [4]])
    templates = Ragged.from_lists([[1, 2, 1], [5, 1, 2], [1, 2], []])
    sources = Ragged.from_lists([[2, 2, 6], [5], [4, 1], []])
    matches = match_candidates(texts, templates, sources, stem_count=7)
    assert [matches.slot_stems[row].tolist() for row in (0, 1)] == [[1, 2, 3, 5], [4, 1, 2]]
    assert matches.template_slots.tolist() == [0, 1, 0, 3, 0, 1, 5, 6]
    assert matches.overlaps.tolist() == [[2, 0], [1, 0]]
    assert matches.word_matches.T.tolist() == [
        [1, 1, 0, 1, 1, 1, 1, 1],  # First occurrence in the template.
        [0, 1, 0, 1, 0, 0, 1, 0],  # In the template's source.
        [0, 1, 0, 0, 0, 1, 0, 0],  # The bigram is in the text.
        [0, 2, 1, 0, 1, 2, 0, 1],  # The bigram's count.
    ]


def test_evidence_counts_each_candidate_once():
    archive = make_records(["oil rose oil", "oil fell", "tin fell"], ["oil up up", "crude down", "tin down"])
    corpus = TokenizedCorpus(make_records(["oil down zinc oil"]), archive)
    evidence = (
        compute_word_evidence(corpus, corpus.texts.map_values(corpus.stem_ids), np.array([[0, 1, 2, -1]]))
        ** 2
    )
    in_summary, in_source, in_both = (3 * evidence[:, column] for column in (0, 2, 4))
    np.testing.assert_allclose(
        [in_summary, in_source, in_both], [[1, 2, 0, 1], [2, 0, 0, 2], [1, 0, 0, 1]], atol=1e-5
    )


def test_first_positions_are_found_per_row():
    queries, sequences = Ragged.from_lists([[7, 8], [7], []]), Ragged.from_lists([[9, 7, 7], [8], [7]])
    assert find_first_positions(queries, sequences).tolist() == [1, -1, -1]
