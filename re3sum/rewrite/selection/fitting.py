"""Fits a `Calibration` on rows that the rewriter was not trained on."""

from dataclasses import replace

import numpy as np

from re3sum.corpus.splitting import mask_truncated_rows
from re3sum.eval.labels import compute_pair_f1
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.neural.batches import sample_evenly
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.selection.calibration import MIN_DEV_ROWS, Calibration
from re3sum.rewrite.selection.confidence import ConfidenceModel
from re3sum.rewrite.selection.generator import SummaryGenerator
from re3sum.rewrite.selection.labels import LabelModel
from re3sum.rewrite.selection.mbr import MbrSelector, NBestFeatures, pad_hypotheses
from re3sum.rewrite.selection.text_features import compute_similarities
from re3sum.rewrite.selection.verification import MIN_ENTAILMENT, ClaimVerifier
from re3sum.threads import map_slices

_MAX_CONFIDENCE_ROWS = 600
_SIMILARITY_QUANTILE, _SIMILARITY_MARGIN = 0.02, 0.8
_FLAG_QUANTILE, _REJECT_QUANTILE = 0.9, 0.96  # Of the references' contradiction scores.
_UNREACHABLE_LOG_ODDS = 100.0
_MAX_UNENTAILED_FRACTION = 0.06  # Of the better half of dev. More means that the house style is figurative.
# Among dev headlines with a confidence from 0.40 to 0.45, about half were false or garbled (model-labelled).
_BASE_REVIEW_THRESHOLD = 0.45
_REVIEW_RATIO_RANGE = 0.75, 0.9  # Bounds on the threshold, relative to the mean ROUGE-1 F1.


def fit_thresholds(
    batch: RetrievalBatch, references: list[str], verifier: ClaimVerifier | None
) -> Calibration:
    """Needs no rewriter, so training rows serve too, as retrieval excludes their own copies."""
    calibration = Calibration(
        min_similarities={
            name: _SIMILARITY_MARGIN * float(np.nanquantile(values, _SIMILARITY_QUANTILE))
            for name, values in compute_similarities(batch).items()
            if np.isfinite(values).any()
        },
        is_truncation_usual=bool(mask_truncated_rows(batch.texts).mean() > 0.5),
    )
    if verifier is None:
        return calibration
    pairs = list(zip(batch.texts["source"].to_pylist(), references, strict=True))
    chunks = map_slices(lambda rows: [verifier.verify_summary(*pair) for pair in pairs[rows]], len(pairs), 8)
    log_odds = [verdict.contradiction_log_odds for chunk in chunks for verdict in chunk if verdict]
    if len(log_odds) < MIN_DEV_ROWS:
        return calibration
    # References are taken as true, so these bound the rate of false alarms in the archive's domain.
    flag_log_odds, reject_log_odds = np.quantile(log_odds, [_FLAG_QUANTILE, _REJECT_QUANTILE]).tolist()
    if flag_log_odds > calibration.reject_log_odds:  # The model is too unreliable here to replace a summary.
        reject_log_odds = _UNREACHABLE_LOG_ODDS
    return replace(
        calibration,
        flag_log_odds=max(flag_log_odds, calibration.flag_log_odds),
        reject_log_odds=max(reject_log_odds, calibration.reject_log_odds),
    )


def fit_selection(
    generator: SummaryGenerator, dev: RetrievalBatch, references: list[str], options: DecodeOptions
) -> Calibration:
    """Return the generator's calibration with the ranking and the confidence fitted to `references`."""
    labels = generator.calibration.labels
    unlabelled = replace(generator, calibration=replace(generator.calibration, labels=LabelModel()))
    nbest_lists = unlabelled.generate_hypotheses(dev, options)
    labels = labels.fit_bonus(dev, nbest_lists, references)
    nbest_lists = labels.replace_labels(dev, nbest_lists)
    features = NBestFeatures.from_hypotheses(dev, nbest_lists, bool(generator.rewriter.template_count))
    selector = MbrSelector.fit_weights(features, _compute_rouge(pad_hypotheses(nbest_lists), references))
    generator = replace(
        generator, calibration=replace(generator.calibration, selector=selector, labels=labels)
    )

    rows = sample_evenly(len(dev), min(len(dev), _MAX_CONFIDENCE_ROWS))
    sample = dev.select_rows(rows)
    searches = generator.search_summaries(sample, options, [nbest_lists[row] for row in rows])
    summaries = np.array([[search.selected.text if search.selected else ""] for search in searches], object)
    rouge = _compute_rouge(summaries, [references[row] for row in rows])[:, 0, 0].astype(float)
    feature_rows = [
        {**(search.selected.features if search.selected else {}), **text_features}
        for search, text_features in zip(searches, generator.compute_text_features(sample), strict=True)
    ]
    entailments = np.array([features.get("entailment", np.nan) for features in feature_rows])
    is_good = (rouge >= np.median(rouge)) & np.isfinite(entailments)
    is_literal = is_good.any() and np.mean(entailments[is_good] < MIN_ENTAILMENT) <= _MAX_UNENTAILED_FRACTION
    return replace(
        generator.calibration,
        confidence=ConfidenceModel.fit_weights(feature_rows, rouge),
        min_entailment=MIN_ENTAILMENT if is_literal else 0.0,
        is_fitted=True,
        review_threshold=round(
            float(np.clip(_BASE_REVIEW_THRESHOLD, *rouge.mean() * np.array(_REVIEW_RATIO_RANGE))), 3
        ),
        is_truncation_usual=bool(np.mean([search.is_input_truncated for search in searches]) > 0.5),
    )


def _compute_rouge(summaries: np.ndarray, references: list[str]) -> np.ndarray:
    """(texts, hypotheses) strings -> (texts, hypotheses, 2) ROUGE-1 and ROUGE-2 F1."""
    lexicon, indices = (
        create_rouge_lexicon(),
        np.arange(summaries.size, dtype=np.int32).reshape(summaries.shape),
    )
    return compute_pair_f1(lexicon.encode(summaries.ravel().tolist()), lexicon.encode(references), indices)
