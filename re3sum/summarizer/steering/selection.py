"""Selects a summary and its alternatives from a pool, and estimates their confidence."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from re3sum.rewrite.base import Alternative, Prediction, ReviewReason
from re3sum.rewrite.constraints.base import Violation
from re3sum.summarizer.steering.boundaries import UNATTESTED_COST
from re3sum.summarizer.steering.consensus import get_terms
from re3sum.summarizer.steering.editing import is_label, list_unmet_controls
from re3sum.summarizer.steering.pool import COST_WEIGHT, CandidatePool
from re3sum.text.amounts import find_amounts

# Expected ROUGE-1 F1 per nat of the rewriter's log probability. It judges insertions well, but it has never
# had to skip words of a name, so it gives every deletion a low probability.
_INSERTION_LOG_PROB_WEIGHT, _DELETION_LOG_PROB_WEIGHT = 0.02, 0.005
_SHORTENED_NAME_COST = 1.0
_FLUENCY_MARGIN = 6.0  # Alternatives within this many nats of the summary are preferred.
_MAX_CHECKED_CANDIDATES = 6  # That satisfy the constraints.
_MAX_VERIFICATIONS = 3  # If all are contradicted, the best is returned and flagged.


class CandidateSelector:
    def __init__(
        self,
        pool: CandidatePool,
        log_probs: Sequence[float] | None,  # One per candidate, if the rewriter can score.
        find_violations: Callable[[str], list[Violation]],
        is_contradicted: Callable[[str], bool],
    ) -> None:
        self._pool, self._candidates, controls = pool, pool.candidates, pool.controls
        self._find_violations, self._is_contradicted = cache(find_violations), cache(is_contradicted)
        self._overlaps = pool.references.compute_overlaps([candidate.text for candidate in pool.candidates])
        costs = np.array([candidate.cost for candidate in pool.candidates])
        scores = np.zeros(len(costs)) if log_probs is None else np.array(log_probs)
        is_inserting = controls.require or (controls.prefix and not is_label(controls.prefix))
        weight = _INSERTION_LOG_PROB_WEIGHT if is_inserting else _DELETION_LOG_PROB_WEIGHT
        self._utilities = (
            self._overlaps @ pool.references.weights - COST_WEIGHT * costs + weight * scores
        ).round(4)
        self._fluencies = scores - costs

    def select_prediction(self, initial: Prediction) -> Prediction:
        first, reasons = (
            (0, list(initial.review_reasons))
            if self._pool.is_initial_valid
            else self._select_summary(initial)
        )
        selected = self._select_alternatives(first)
        if len(selected) < self._pool.controls.alternatives:
            reasons.append("too_few_alternatives")
        confidences = initial.confidence * self._pool.references.compute_relative_rouge(self._overlaps)
        summary, *alternatives = (
            Alternative(self._candidates[index].text, round(float(confidences[[index, first]].min()), 3))
            for index in selected
        )
        alternatives.sort(key=lambda alternative: -alternative.confidence)
        return Prediction(*summary, tuple(dict.fromkeys(reasons)), tuple(alternatives))

    def _select_summary(self, initial: Prediction) -> tuple[int, list[ReviewReason]]:
        order, utilities = np.argsort(-self._utilities, kind="stable").tolist(), dict[int, float]()
        for index in order:
            if (kinds := self._list_new_violations(index)) <= {"shortened_name"}:
                utilities[index] = self._utilities[index] - COST_WEIGHT * _SHORTENED_NAME_COST * len(kinds)
                if len(utilities) == _MAX_CHECKED_CANDIDATES:
                    break
        ranked = sorted(utilities, key=lambda index: -utilities[index])[:_MAX_VERIFICATIONS] or order[:1]
        index = next(
            (index for index in ranked if not self._is_contradicted(self._candidates[index].text)), ranked[0]
        )
        text, _, cost = self._candidates[index]
        known_terms = get_terms(self._pool.source) | get_terms(initial.text)
        controls = self._pool.controls
        user_terms = (*controls.require, "" if is_label(controls.prefix) else controls.prefix)
        conditions: dict[ReviewReason, bool] = {
            "contradicts_text": self._is_contradicted(text),
            "constraint_violation": not utilities,
            "edited_for_controls": cost >= UNATTESTED_COST
            or bool(self._list_new_violations(index))
            or any(not get_terms(term) <= known_terms for term in user_terms),
        }
        reasons: list[ReviewReason] = [
            reason for reason in initial.review_reasons if reason != "contradicts_text"
        ]
        reasons += [reason for reason, is_met in conditions.items() if is_met]
        return index, reasons + list_unmet_controls(text, controls)

    def _select_alternatives(self, first: int) -> list[int]:
        """Greedily maximises the expected ROUGE of the best selected candidate."""
        selected, remaining = [first], [index for index in range(len(self._candidates)) if index != first]
        is_fluent = self._fluencies >= self._fluencies[first] - _FLUENCY_MARGIN
        tolerated_kinds = self._list_new_violations(first)
        while len(selected) < self._pool.controls.alternatives and remaining:
            best_overlaps = np.maximum(self._overlaps, self._overlaps[selected].max(axis=0))
            coverage = (best_overlaps @ self._pool.references.diversity_weights).round(4)
            index = remaining.pop(int((is_fluent + coverage)[remaining].argmax()))  # Coverage is at most 1.
            if self._list_new_violations(index) <= tolerated_kinds and not self._is_contradicted(
                self._candidates[index].text
            ):
                selected.append(index)
        return selected

    def _list_new_violations(self, index: int) -> set[str]:
        """The kinds that deletions added. The user's own terms may be unsupported by the text."""
        text, baseline, _ = self._candidates[index]
        if text == baseline:
            return set()
        after, before = (
            Counter(map(_get_kind, self._find_violations(summary_text))) for summary_text in (text, baseline)
        )
        return set(after - before)


def _get_kind(violation: Violation) -> str:
    """A length limit may shorten a name, but never an amount."""
    is_name = (
        violation.kind == "cut_span" and violation.replacement and not find_amounts(violation.replacement)
    )
    return "shortened_name" if is_name else violation.kind
