"""The path from hypotheses to predictions, with scripted rewriters and NLI. All texts are model-written."""

from dataclasses import replace

import numpy as np
import pytest

from re3sum import Summarizer
from re3sum.corpus.records import make_records
from re3sum.errors import InputError
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.base import Hypothesis
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.selection.calibration import Calibration
from re3sum.rewrite.selection.fitting import fit_selection, fit_thresholds
from re3sum.rewrite.selection.verification import ClaimVerifier, build_claim_pairs

SOURCE = "Households in Quarnwick will pay less council tax under the new budget."
PRECEDENT = SOURCE.replace("less", "more"), "Quarnwick Tax Bills to Climb"
FALSE, TRUE, NEUTRAL, DOUBTFUL = (f"Quarnwick Tax {end}" for end in ("to Climb", "Cut", "Plan", "Boost"))


class ScriptedRewriter:
    template_count = 1

    def __init__(self, with_templates, without_templates=()):
        self.nbest_lists = {True: list(with_templates), False: list(without_templates)}

    def generate_hypotheses(self, batch, options):
        return [self.nbest_lists[row >= 0] for row in batch.candidates.rows[:, 0].tolist()]


class ScriptedClassifier:
    def __init__(self, is_supported=True):
        self.is_supported, self.call_count = is_supported, 0

    def supports_language(self, text):
        return self.is_supported

    def classify_pair(self, premise, hypothesis):
        self.call_count += 1
        scores = {"climb": (0.0, 0.99), "boost": (0.0, 0.7), "plan": (0.1, 0.01)}
        return next((value for word, value in scores.items() if word in hypothesis), (0.9, 0.01))


def build_batch(sources):
    archive = make_records([PRECEDENT[0]], [PRECEDENT[1]])
    return RetrievalBatch.for_inference(
        make_records(sources), archive, Candidates.from_rows(np.zeros((len(sources), 1)))
    )


@pytest.fixture(scope="module")
def summarizer(example_work):
    return Summarizer.load(example_work)


@pytest.fixture
def predict(summarizer):
    def predict_summary(*nbest_lists, source=SOURCE, classifier=None, **options):
        generator = replace(
            summarizer._engine.generator,
            rewriter=ScriptedRewriter(*nbest_lists),
            verifier=ClaimVerifier(classifier or ScriptedClassifier()),
            calibration=Calibration(review_threshold=0),
        )
        return generator.generate_summaries(
            build_batch([source]), DecodeOptions(choice="likeliest", **options)
        )[0]

    return predict_summary


@pytest.mark.parametrize(
    ("nbest_lists", "expected_text", "expected_reasons"),
    [
        ([[TRUE, FALSE]], TRUE, ()),
        ([[NEUTRAL]], NEUTRAL, ()),
        ([[DOUBTFUL, TRUE]], DOUBTFUL, ("contradicts_text",)),
        ([[FALSE, NEUTRAL, TRUE]], TRUE, ("hypothesis_rejected",)),
        ([[FALSE], [TRUE]], TRUE, ("hypothesis_rejected",)),
        ([[FALSE], [NEUTRAL]], SOURCE, ("hypothesis_rejected", "extractive_fallback")),
        ([["Vexenholt Tax Cut", TRUE]], TRUE, ()),
        ([["Quarnwick Tax Cut 47"]], TRUE, ("constraint_violation",)),
        ([[], []], SOURCE, ("extractive_fallback",)),
    ],
)
def test_selection_retry_and_fallback(predict, nbest_lists, expected_text, expected_reasons):
    prediction = predict(*nbest_lists)
    if expected_text == SOURCE:
        assert SOURCE.lower().startswith(prediction.text.lower()) and len(prediction.text.split()) > 3
    else:
        assert prediction.text == expected_text
    assert prediction.review_reasons == expected_reasons
    if expected_reasons:
        assert prediction.confidence < predict([TRUE]).confidence - 0.05


def test_clear_summary_costs_one_model_call(predict):
    classifier = ScriptedClassifier()
    predict([TRUE, NEUTRAL, FALSE], classifier=classifier)
    assert classifier.call_count == 1


def test_verification_is_skipped_if_disabled_or_language_is_unsupported(predict):
    for prediction in (
        predict([FALSE], entailment=False),
        predict([FALSE], classifier=ScriptedClassifier(False)),
    ):
        assert (prediction.text, prediction.review_reasons) == (FALSE, ())


def test_unentailed_summary_is_flagged_only_if_dev_summaries_are_literal(summarizer):
    generator = replace(summarizer._engine.generator, verifier=ClaimVerifier(ScriptedClassifier()))
    neutral_generator, batch = (
        replace(generator, rewriter=ScriptedRewriter([NEUTRAL])),
        build_batch([SOURCE] * 30),
    )
    for dev_summary, is_flag_expected in (TRUE, True), (NEUTRAL, False):
        dev_generator = replace(generator, rewriter=ScriptedRewriter([dev_summary]))
        calibration = fit_selection(dev_generator, batch, [dev_summary] * 30, DecodeOptions())
        prediction = replace(neutral_generator, calibration=calibration).generate_summaries(
            batch, DecodeOptions()
        )[0]
        assert ("not_entailed" in prediction.review_reasons) == is_flag_expected


@pytest.mark.parametrize(("correct_count", "expected"), [(40, 0.75), (22, 0.45), (8, 0.18)])
def test_automatic_review_threshold_follows_dev_rouge(summarizer, correct_count, expected):
    generator = replace(summarizer._engine.generator, rewriter=ScriptedRewriter([TRUE]))
    references = [TRUE] * correct_count + ["Unrelated"] * (40 - correct_count)
    calibration = fit_selection(generator, build_batch([SOURCE] * 40), references, DecodeOptions())
    assert calibration.review_threshold == expected


def test_review_threshold_controls_low_confidence(predict):
    assert predict([TRUE], review_threshold=1).review_reasons == ("low_confidence",)


def test_empty_source_gives_a_flagged_empty_summary(predict):
    assert predict([TRUE], source="")[:3] == ("", 0, ("low_confidence",))


@pytest.mark.parametrize("result", [[], [TRUE], [[None]], [Hypothesis(TRUE)]])
def test_malformed_rewriter_result_is_reported(summarizer, result):
    rewriter = ScriptedRewriter([])
    rewriter.generate_hypotheses = lambda batch, options: result
    with pytest.raises(InputError, match=r"ScriptedRewriter\.generate_hypotheses must return one list"):
        replace(summarizer._engine.generator, rewriter=rewriter).generate_summaries(
            build_batch([SOURCE]), DecodeOptions()
        )


def test_false_alarms_on_references_raise_the_thresholds():
    batch, verifier = build_batch([SOURCE] * 40), ClaimVerifier(ScriptedClassifier())
    log_odds = verifier.verify_summary(SOURCE, FALSE).contradiction_log_odds
    assert fit_thresholds(batch, [TRUE] * 40, verifier).reject_log_odds < log_odds
    calibration = fit_thresholds(batch, [TRUE] * 30 + [FALSE] * 10, verifier)
    assert calibration.flag_log_odds >= log_odds and calibration.reject_log_odds > 3 * log_odds


def test_dropped_negation_raises_the_contradiction_score():
    verify_summary = ClaimVerifier(ScriptedClassifier()).verify_summary
    negated_source = SOURCE.replace("will", "will not")
    dropped, kept = (verify_summary(negated_source, summary) for summary in (TRUE, f"No {TRUE}"))
    assert dropped.contradiction_log_odds > kept.contradiction_log_odds
    assert kept == verify_summary(SOURCE, TRUE)


def test_premise_of_a_long_text_has_the_relevant_sentences_and_the_claim_loses_house_style():
    filler = "The weather stayed dry for most of the week. " * 20
    source = f"{filler}McAvity Works bought a mill. That report was denied. {filler}"
    ((premise, claim),) = build_claim_pairs(ScriptedClassifier(), source, "MCAVITY <MCW> BUYS MILL")
    assert claim == "McAvity buys mill"
    assert "McAvity Works bought a mill. That report was denied." in premise and len(premise.split()) <= 70


def test_user_template_never_raises_confidence(summarizer):
    text = "A retired teacher in Quarnwick has won a national prize for her first novel."
    (plain,) = summarizer.summarize(text)
    assert "unlike_archive" in plain.review_reasons and plain.needs_review
    for steered in summarizer.summarize(
        [text] * 2, templates=[plain.text, "Top Marks for Quarnwick Teacher"]
    ):
        assert steered.confidence <= plain.confidence and "unlike_archive" in steered.review_reasons


def test_only_a_truncated_text_is_flagged_as_truncated(summarizer):
    text = "Households in Quarnwick will pay 3.5% more council tax under the new budget."
    whole, truncated = summarizer.summarize([text, text + " A further notice is expected next week." * 60])
    assert (whole.needs_review, whole.review_reasons) == (False, [])
    assert "text_truncated" in truncated.review_reasons


def test_decode_templates_hides_retrieved_templates_but_not_a_users(summarizer):
    rewriter, options = ScriptedRewriter([TRUE], [NEUTRAL]), DecodeOptions(templates=False)
    generator = replace(summarizer._engine.generator, rewriter=rewriter)
    predictions = generator.generate_summaries(build_batch([SOURCE] * 2), options, ["", "Tax Cut"])
    assert [prediction.text for prediction in predictions] == [NEUTRAL, TRUE]
