"""What a `Summarizer` returns."""

from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.base import Alternative, Explanation, Prediction, ReviewReason
from re3sum.summarizer.controls import Controls


@dataclass(frozen=True)
class Template:
    id: str  # "" for one that the caller supplied.
    summary: str
    score: float  # Predicted ROUGE in 0..1: the mean of ROUGE-1 and ROUGE-2 F1.
    retrieval_rank: int  # From 1; 0 for one that the caller supplied.
    source: str = field(repr=False)
    query: str = field(repr=False)


@dataclass(frozen=True)
class Summary:
    text: str
    templates: list[Template]  # Those that the rewriter read, best first.
    confidence: float  # The ROUGE-1 F1 to expect, in 0..1.
    explanation: Explanation | None = field(default=None, repr=False)
    needs_review: bool = False  # True if there is any reason.
    review_reasons: list[ReviewReason] = field(default_factory=list)
    alternatives: list[Alternative] = field(default_factory=list)  # If requested. The first is `text`.
    style_rules: list[str] = field(default_factory=list)  # The descriptions of those that changed it.

    @classmethod
    def from_prediction(
        cls, prediction: Prediction, templates: list[Template], controls: Controls, style_rules: list[str]
    ) -> Self:
        text, confidence, reasons = prediction.text, prediction.confidence, list(prediction.review_reasons)
        if text and not templates and (controls.where or controls.min_similarity):
            reasons.append("no_precedent")
        alternatives = [Alternative(text, confidence), *prediction.alternatives][
            : controls.alternatives * bool(text)
        ]
        return cls(
            text,
            templates,
            confidence,
            prediction.explanation,
            bool(reasons),
            reasons,
            alternatives,
            style_rules,
        )

    def __str__(self) -> str:
        return self.text


def build_templates(
    candidates: Candidates, archive: pa.Table, max_count: int | None = None
) -> list[list[Template]]:
    rows, scores, ranks = (array[:, :max_count] for array in candidates.arrays[:3])
    is_hit = rows >= 0
    columns = (archive[name].take(rows[is_hit]).to_pylist() for name in ("id", "summary", "source", "query"))
    ids, summaries, sources, queries = columns
    rounded_scores = scores[is_hit].astype(float).round(4).tolist()
    templates = map(Template, ids, summaries, rounded_scores, ranks[is_hit].tolist(), sources, queries)
    return [[next(templates) for _ in range(count)] for count in is_hit.sum(axis=1)]
