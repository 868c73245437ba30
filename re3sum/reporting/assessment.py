"""The report's conclusions in words: whether the model is usable, whether templates help, and next steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from re3sum.eval.rouge import score
from re3sum.eval.significance import interval, paired_test
from re3sum.reporting.comparison_tables import MIN_ROW_COUNT, format_interval
from re3sum.settings.schema import Settings

SIGNIFICANCE_LEVEL = 0.05
CLOSE_ROUGE1, PARTIAL_ROUGE1 = 80, 50  # Rules of thumb for one row's ROUGE-1 F1.
MIN_CLOSE_FRACTION, MIN_PARTIAL_FRACTION = 0.7, 0.4
_TOO_FEW_ROWS = "There are too few scored rows to tell."
_RECOMMENDED_ROW_COUNT = 100
_RECOMMENDED_PAIR_COUNT = 1_000
_MAX_NEAR_COPY_FRACTION = 0.1
_CONVERGED_LOSS_RATIO = 0.99  # Of the last epoch's dev loss to the previous epoch's.
_BASELINE_COLUMNS = {
    "lead": "the text's opening",
    "query_extract": "the sentences that match the query",
    "rerank_template": "the top template alone",
}


@dataclass(frozen=True)
class Finding:
    verdict: str
    evidence: str


def assess_quality(outputs: dict[str, list[Any]]) -> Finding:
    """`outputs` has the columns of `outputs.parquet`, and `references`."""
    model_scores = np.array(outputs["rouge1"])  # (row_count,)
    baselines = {
        name: score(outputs[column], outputs["references"]).f1("rouge1")
        for column, name in _BASELINE_COLUMNS.items()
        if column in outputs
    }
    baseline_name = max(baselines, key=lambda name: baselines[name].mean())
    test = paired_test(model_scores, baselines[baseline_name])
    close_fraction, partial_fraction = (
        np.mean(model_scores.round(1) >= threshold) for threshold in (CLOSE_ROUGE1, PARTIAL_ROUGE1)
    )
    if len(model_scores) < MIN_ROW_COUNT:
        return Finding(_TOO_FEW_ROWS, f"A score needs {MIN_ROW_COUNT} rows, not {len(model_scores)}.")
    if test.difference <= 0 or test.p_value >= SIGNIFICANCE_LEVEL:
        verdict = f"No. It is not measurably better than {baseline_name}."
    elif close_fraction >= MIN_CLOSE_FRACTION:
        verdict = "Yes, with a check before publishing: most summaries are close to the reference."
    elif partial_fraction >= MIN_PARTIAL_FRACTION:
        verdict = "As a draft for an editor. Many summaries need changes."
    else:
        verdict = "Only as a suggestion. Most summaries are far from the reference."
    return Finding(
        verdict,
        f"On {len(model_scores):,} rows it scores {model_scores.mean():.1f} ROUGE-1 (95% interval "
        f"{format_interval(interval(model_scores))}). The best simple "
        f"baseline, {baseline_name}, scores {baselines[baseline_name].mean():.1f} (p = {test.p_value:.4f}). "
        f"{close_fraction:.0%} of the summaries are close to their reference ({CLOSE_ROUGE1} or more), and "
        f"{1 - partial_fraction:.0%} are far from it (under {PARTIAL_ROUGE1}).",
    )


def assess_templates(comparison: dict[str, Any], settings: Settings) -> Finding:
    if not settings.rewrite.templates:
        return Finding("This model reads no templates.", "The setting `rewrite.templates` is 0.")
    if comparison["rows"] < MIN_ROW_COUNT:
        return Finding(_TOO_FEW_ROWS, "")
    gain = comparison["gain_over_random"]
    if gain["p_value"] >= SIGNIFICANCE_LEVEL:
        verdict = "Not measurably."
    else:
        verdict = "Yes." if gain["difference"] > 0 else "No, random templates did better."
    return Finding(
        verdict,
        f"Retrieved templates change ROUGE-1 by {gain['difference']:+.1f} against random ones (95% interval "
        f"{gain['interval'][0]:+.1f} to {gain['interval'][1]:+.1f}, p = {gain['p_value']:.4f}). To compare "
        "with no templates at all, train a second work directory with `--set rewrite.templates=0`, and give "
        "both to `pipeline compare --against`.",
    )


def suggest_next_steps(
    comparison: dict[str, Any], settings: Settings, pair_count: int, history: list[dict[str, Any]]
) -> list[str]:
    """`pair_count` is the size of the training set, and `history` has the rewriter's loss for each epoch."""
    steps, row_count = [], comparison["rows"]
    if row_count < MIN_ROW_COUNT:
        steps.append(
            "Score more rows: give a larger test file, or cross-validate with `pipeline run --folds 5`."
        )
    elif row_count < _RECOMMENDED_ROW_COUNT:
        lower, upper = comparison["intervals"]["rewritten"]["rerank"]["rouge1"]
        steps.append(
            f"Score more rows: with {row_count:,}, ROUGE-1 may be anywhere from {lower:.1f} to {upper:.1f}. "
            "Give a larger test file, or cross-validate with `pipeline run --folds 5`."
        )
    if row_count >= MIN_ROW_COUNT and comparison["near_copies"] > _MAX_NEAR_COPY_FRACTION * row_count:
        steps.append(
            f"Read the table “Without near-copies”: {comparison['near_copies']:,} of the {row_count:,} texts "
            "have a near-copy in the archive, which can inflate the scores."
        )
    if pair_count < _RECOMMENDED_PAIR_COUNT and settings.rewrite.model != "prompted":
        steps.append(
            f"Train on more pairs: the archive has {pair_count:,}, and {_RECOMMENDED_PAIR_COUNT:,} or more "
            "are recommended. `pipeline run --preset prompted` needs fewer."
        )
    dev_losses = [epoch["dev"] for epoch in history if epoch.get("dev") is not None]
    if len(dev_losses) > 1 and dev_losses[-1] < _CONVERGED_LOSS_RATIO * min(dev_losses[:-1]):
        steps.append(
            "Train for longer, as the dev loss was still falling: "
            f"`pipeline run --set train.epochs={2 * history[-1]['epoch']}`."
        )
    if settings.rewrite.templates and not settings.retrieval.dense:
        steps.append("Also retrieve by meaning: `pipeline run --set retrieval.dense=true`.")
    if settings.rewrite.model != "pretrained" and comparison["rewritten"]["rerank"]["rouge1"] < CLOSE_ROUGE1:
        steps.append("Try a pretrained rewriter, which is slower: `pipeline run --preset pretrained`.")
    steps.append("In daily use, put corrected summaries into the archive with `pipeline add`.")
    if comparison["split"] == "test":
        steps.append("Compare settings with `--set eval.split=dev`, so that the test score stays unbiased.")
    return steps
