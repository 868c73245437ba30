"""Minimum Bayes risk ranking, and the confidence regression."""

import numpy as np
import pytest

from re3sum.corpus.records import make_records
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.base import Hypothesis
from re3sum.rewrite.selection.confidence import ConfidenceModel
from re3sum.rewrite.selection.mbr import MbrSelector, NBestFeatures


def build_features(nbest_lists, template_rows=None):
    texts, archive = make_records(["a b c d"] * len(nbest_lists)), make_records(["", ""], ["a b", "c d"])
    rows = np.full(len(texts), -1) if template_rows is None else template_rows
    batch = RetrievalBatch.for_inference(texts, archive, Candidates.from_rows(rows[:, None]))
    return NBestFeatures.from_hypotheses(
        batch, [[Hypothesis(*item) for item in nbest] for nbest in nbest_lists], True
    )


def test_consensus_outranks_an_outlier_and_padding_is_last():
    nbest = [("a b c", -1.0), ("d e f", -1.1), ("d e g", -1.2), ("d e h", -1.2)]
    rankings = MbrSelector().rank_hypotheses(build_features([nbest, nbest[:1], []]))
    assert rankings[:2].tolist() == [[1, 2, 3, 0], [0, 1, 2, 3]]


def test_margin_demotes_improbable_hypotheses():
    features = build_features([[("a b c", -1.0), *[("d e f", -2.0)] * 4]])
    assert MbrSelector().rank_hypotheses(features)[0, 0] == 1
    assert MbrSelector(margin=0.2).rank_hypotheses(features)[0, 0] == 0


@pytest.mark.parametrize("are_templates_correct", [True, False])
def test_fitted_weights_trust_templates_only_if_dev_does(are_templates_correct):
    template_rows = np.arange(100) % 2
    features = build_features([[("a b", -1.0), ("c d", -1.5)]] * 100, template_rows)
    expected = template_rows * are_templates_correct
    selector = MbrSelector.fit_weights(features, np.eye(2)[expected][..., None].repeat(2, axis=2))
    assert selector.rank_hypotheses(features)[:, 0].tolist() == expected.tolist()


def test_confidence_predicts_held_out_rouge():
    scores = np.linspace(0, 0.5, 400)
    model = ConfidenceModel.fit_weights([{"template_score": score} for score in scores], 0.2 + scores)
    assert model.predict_rouge({"template_score": 0.123}) == pytest.approx(0.323, abs=0.01)
    assert model.predict_rouge({"template_score": np.nan}) == pytest.approx(0.45)


def test_contradiction_never_raises_confidence():
    scores = np.linspace(0, 1, 400)
    model = ConfidenceModel.fit_weights([{"contradiction": score} for score in scores], scores)
    assert model.predict_rouge({"contradiction": 1}) <= model.predict_rouge({"contradiction": 0})
