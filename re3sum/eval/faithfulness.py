"""Error counts of summaries, and how well the review flag and the confidence single out the poor ones."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from re3sum.eval.significance import interval

_WITHHELD_FRACTIONS = (0.1, 0.2, 0.5)
_WORST_FRACTION = 0.1


def compute_faithfulness_metrics(outputs: pa.Table) -> dict[str, Any] | None:
    """From the rows of `outputs.parquet`. Shares are percentages. None if it has no review columns."""
    if "needs_review" not in outputs.column_names or outputs["needs_review"].null_count:
        return None
    rouge, confidence, is_flagged = (
        outputs[name].to_numpy() for name in ("rouge1", "confidence", "needs_review")
    )
    is_judged = outputs["is_contradicted"].is_valid().to_numpy()
    is_contradicted = outputs["is_contradicted"].fill_null(False).to_numpy()
    # Rows that tie with the cut-off count as worst, unless no row is better.
    is_worst = (rouge <= np.quantile(rouge, _WORST_FRACTION, method="lower")) & (rouge < rouge.max())

    def describe_rows(mask: np.ndarray) -> dict[str, Any]:
        return {
            "share": 100 * float(mask.mean()),
            "rows": int(mask.sum()),
            "rouge1": _compute_mean(rouge[mask]),
            "interval": interval(rouge[mask]) if mask.sum() > 1 else None,
            "worst_tenth_share": _compute_mean(100 * mask[is_worst]),
            "unsupported_spans": int(outputs["unsupported_spans"].to_numpy()[mask].sum()),
            "cut_spans": int(outputs["cut_spans"].to_numpy()[mask].sum()),
            "judged_rows": int((mask & is_judged).sum()),
            "contradiction_rate": _compute_mean(100 * is_contradicted[mask & is_judged]),
        }

    ranks = np.argsort(np.argsort(confidence, kind="stable"))
    reasons = Counter(reason for row in outputs["review_reasons"].to_pylist() for reason in row)
    return {
        "all": describe_rows(np.ones(len(outputs), bool)),
        "unflagged": describe_rows(~is_flagged),
        "flagged": describe_rows(is_flagged),
        "most_confident": [
            describe_rows(ranks >= round(share * len(ranks))) for share in _WITHHELD_FRACTIONS
        ],
        "review_reasons": dict(reasons.most_common()),
    }


def _compute_mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
