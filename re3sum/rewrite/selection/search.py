"""Searches a text's ranked hypotheses for one that satisfies the constraints and is not contradicted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy.special import expit

from re3sum.rewrite.constraints.checker import CheckedSummary
from re3sum.rewrite.selection.calibration import Calibration
from re3sum.rewrite.selection.confidence import Features
from re3sum.rewrite.selection.verification import ClaimVerifier, Verdict

_MAX_VERIFICATIONS = 3  # Per n-best list.
# Among many hypotheses, some escape contradiction by chance. So a replacement must be entailed, and its log
# odds of contradiction must be well below the flag threshold.
_MIN_REPLACEMENT_ENTAILMENT, _REPLACEMENT_MARGIN = 0.5, 1.5
_MIN_REPLACEMENT_PROBABILITY = 0.6  # Per word, relative to the top hypothesis. Below it, few are fluent.
_POLARITY_VIOLATIONS = frozenset(("negation", "direction"))


class Candidate(NamedTuple):
    text: str
    features: Features
    verdict: Verdict | None = None


@dataclass
class HypothesisSearch:
    source: str
    verifier: ClaimVerifier | None
    calibration: Calibration
    selected: Candidate | None = None
    has_rejection: bool = False  # A higher-ranked hypothesis contradicted the text.
    is_input_truncated: bool = False
    is_fallback: bool = False
    is_retried: bool = False
    _edited: list[Candidate] = field(default_factory=list)  # With violations, which the checker has deleted.
    _top_probability: float = 0.0
    _has_verdict: bool = False
    _seen_texts: set[str] = field(default_factory=set)

    def search_hypotheses(self, ranked: Iterable[tuple[CheckedSummary, Features]]) -> None:
        """Consumes `ranked` only as far as needed."""
        verification_count = 0
        for (text, violations, repair_count), features in ranked:
            self._top_probability = self._top_probability or features.get("word_probability", 0.0)
            kinds = {violation.kind for violation in violations}
            if "empty" in kinds or (not kinds and text in self._seen_texts):
                continue
            counts = {"violation_count": len(violations), "repair_count": repair_count}
            candidate = Candidate(text, {**features, **counts})
            if kinds & _POLARITY_VIOLATIONS:
                self.has_rejection = True
            elif kinds:
                self._edited.append(candidate)
            else:
                self._seen_texts.add(text)
                self._verify_candidate(candidate)
                verification_count += 1
            if self.selected or verification_count == _MAX_VERIFICATIONS:
                return

    def select_fallback(self, lead: str) -> None:
        """Select the hypothesis that needed the fewest deletions or, failing that, `lead`."""
        if self._edited:
            self._verify_candidate(
                min(self._edited, key=lambda candidate: candidate.features["violation_count"])
            )
        if not self.selected:
            self.selected, self.is_fallback = Candidate(lead, {}), True

    def _verify_candidate(self, candidate: Candidate) -> None:
        is_replacement = self.has_rejection
        probability = candidate.features.get("word_probability", 1.0)
        if is_replacement and probability < _MIN_REPLACEMENT_PROBABILITY * self._top_probability:
            return
        verdict = self.verifier.verify_summary(self.source, candidate.text) if self.verifier else None
        features = {**candidate.features, "is_replacement": is_replacement}
        if verdict:
            entailment, log_odds = verdict
            features |= {"entailment": entailment, "contradiction": expit(log_odds)}
            is_accepted = log_odds <= self.calibration.reject_log_odds
            if is_replacement:
                is_accepted = (
                    log_odds <= self.calibration.flag_log_odds - _REPLACEMENT_MARGIN
                    and entailment >= _MIN_REPLACEMENT_ENTAILMENT
                )
        else:
            is_accepted = not self._has_verdict  # An unverified hypothesis never replaces a verified one.
        self._has_verdict |= verdict is not None
        if is_accepted:
            self.selected = Candidate(candidate.text, features, verdict)
        else:
            self.has_rejection = True
