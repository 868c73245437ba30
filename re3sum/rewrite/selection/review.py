"""Turns a finished search into a `Prediction`, with its confidence and its reasons for review."""

from scipy.special import expit

from re3sum.rewrite.base import Prediction, ReviewReason
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.selection.confidence import Features
from re3sum.rewrite.selection.search import HypothesisSearch

_FALLBACK_DISCOUNT = 0.5


def build_prediction(
    search: HypothesisSearch, text_features: Features, options: DecodeOptions, max_confidence: float = 1.0
) -> Prediction:
    selected, calibration = search.selected, search.calibration
    if not (selected and selected.text):
        return Prediction("", 0.0, ("low_confidence",))
    # Dev has few rows past these thresholds, so the regression cannot learn them. Each is a discount.
    contradiction_factor = similarity_factor = 1.0
    if selected.verdict and selected.verdict.contradiction_log_odds > calibration.flag_log_odds:
        contradiction_factor = expit(-selected.verdict.contradiction_log_odds) / expit(
            -calibration.flag_log_odds
        )
    for name, minimum in calibration.min_similarities.items():
        if text_features[name] < minimum:
            similarity_factor = min(similarity_factor, (1 + text_features[name] / minimum) / 2)
    discount = contradiction_factor * similarity_factor * (_FALLBACK_DISCOUNT if search.is_fallback else 1)
    rouge = calibration.confidence.predict_rouge({**selected.features, **text_features})
    confidence = round(min(float(rouge * discount), max_confidence), 3)
    threshold = (
        calibration.review_threshold if options.review_threshold == "auto" else options.review_threshold
    )
    conditions: dict[ReviewReason, bool] = {
        "contradicts_text": contradiction_factor < 1,
        "not_entailed": selected.verdict is not None
        and selected.verdict.entailment < calibration.min_entailment,
        "hypothesis_rejected": search.has_rejection,
        "constraint_violation": selected.features.get("violation_count", 0) > 0,
        "extractive_fallback": search.is_fallback,
        "unlike_archive": similarity_factor < 1,
        "text_truncated": search.is_input_truncated and not calibration.is_truncation_usual,
        "low_confidence": confidence < threshold,
    }
    reasons = tuple(reason for reason, is_met in conditions.items() if is_met)
    return Prediction(selected.text, confidence, reasons)
