import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

from re3sum.eval import labels
from re3sum.eval.labels import compute_pair_f1
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.text.ragged import Ragged


def test_labels_equal_rouge_score_across_slices(monkeypatch):
    monkeypatch.setattr(labels, "_PAIR_BATCH_SIZE", 50)
    rng = np.random.default_rng(0)
    words = ["bank", "Banks", "cut", "cuts", "rate", "oil", "up", "--"]
    references = [" ".join(rng.choice(words[:6], rng.integers(12))) for _ in range(60)]
    archive = [" ".join(rng.choice(words, rng.integers(12))) for _ in range(40)]
    rows = rng.integers(-1, len(archive), (len(references), 7), dtype=np.int32)
    lexicon = create_rouge_lexicon()
    encoded = lexicon.encode(references)  # First, so that the archive has ids past all of these.

    f1 = compute_pair_f1(lexicon.encode(archive), encoded, rows)

    oracle = RougeScorer(["rouge1", "rouge2"], use_stemmer=True)
    expected = [
        [
            [score.fmeasure for score in oracle.score(reference, [*archive, ""][row]).values()]
            for row in candidate_rows
        ]
        for reference, candidate_rows in zip(references, rows, strict=True)
    ]
    assert (rows == -1).any()
    assert f1.dtype == np.float32
    np.testing.assert_allclose(f1, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (2, 3)])
def test_empty_archive_scores_zero(shape):
    f1 = compute_pair_f1(Ragged.from_lists([]), Ragged.from_lists([[1, 2]] * shape[0]), np.full(shape, -1))
    assert f1.shape == (*shape, 2)
    assert not f1.any()


def test_mismatched_or_out_of_range_rows_raise():
    texts = Ragged.from_lists([[1, 2], [3]])
    with pytest.raises(ValueError, match="1 rows of candidates for 2"):
        compute_pair_f1(texts, texts, np.array([[0]]))
    for invalid_row in (2, -2):
        with pytest.raises(IndexError):
            compute_pair_f1(texts, texts, np.array([[0], [invalid_row]]))
