"""One text's candidates: the rewriter's hypotheses and edits of them, as far as they meet the controls."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from re3sum.rewrite.base import Hypothesis
from re3sum.summarizer.controls import Controls
from re3sum.summarizer.steering.boundaries import BoundaryModel
from re3sum.summarizer.steering.consensus import PseudoReferences, get_terms
from re3sum.summarizer.steering.editing import (
    Candidate,
    SummaryEditor,
    is_label,
    list_unmet_controls,
    respell_prefix,
    split_label,
)
from re3sum.text.terms import extract_terms

COST_WEIGHT = 0.04  # Expected ROUGE-1 F1 per nat of edit cost.
# For each word that a hypothesis adds to the initial summary. A control is no reason to change the facts.
_SOURCE_WORD_COST, _NEW_WORD_COST = 2.0, 5.0
_EDITED_HYPOTHESIS_COUNT = 3
_MAX_EDITED_CANDIDATES = 40


class CandidatePool:
    def __init__(
        self,
        source: str,
        initial_text: str,  # The summary without controls.
        controls: Controls,
        hypotheses: Sequence[Hypothesis],  # These satisfy the constraints.
        steered_texts: Sequence[str],  # Likewise, from a steered search.
        boundaries: BoundaryModel,
        apply_style: Callable[[str], str],
    ) -> None:
        self.source, self.initial_text, self.controls = source, initial_text, controls
        self.references = PseudoReferences(initial_text, hypotheses)
        self.is_initial_valid = not list_unmet_controls(initial_text, controls)
        self._boundaries, self._apply_style = boundaries, apply_style
        texts = [*(hypothesis.text for hypothesis in hypotheses), *steered_texts]
        unedited = [
            Candidate(text, text, self._compute_hypothesis_cost(text))
            for text in dict.fromkeys(respell_prefix(text, controls.prefix) for text in texts)
            if boundaries.is_whole_summary(text, initial_text)
        ]
        # The initial summary is first if it is valid.
        self.candidates = self._select_candidates(unedited, self._edit_candidates(unedited))

    def list_scoring_inputs(self) -> list[str]:
        """One text per candidate, without a label prefix, which the rewriter has never seen."""
        texts, prefix = [candidate.text for candidate in self.candidates], self.controls.prefix
        if not is_label(prefix):
            return texts
        initial_label = split_label(self.initial_text, prefix)[0]
        return [initial_label + text.removeprefix(prefix).lstrip() for text in texts]

    def _compute_hypothesis_cost(self, text: str) -> float:
        cost = self._boundaries.compute_hypothesis_cost(text, self.initial_text)
        if self.is_initial_valid:
            return cost
        expected_text = " ".join((self.initial_text, self.controls.prefix, *self.controls.require))
        return cost + sum(
            _SOURCE_WORD_COST if term in get_terms(self.source) else _NEW_WORD_COST
            for term in get_terms(text) - get_terms(expected_text)
        )

    def _edit_candidates(self, unedited: list[Candidate]) -> list[Candidate]:
        editor = SummaryEditor(self.controls, self._boundaries, self._rank_candidates)
        initial = Candidate(self.initial_text, self.initial_text)
        if self.is_initial_valid:  # As alternatives, in case the hypotheses are too few.
            return [
                candidate
                for candidate in editor.delete_spans([initial])
                if candidate.cost < 1 and self._apply_style(candidate.text) == candidate.text
            ]
        ranked = self._rank_candidates(unedited)
        edited = editor.insert_terms(
            [initial, *ranked[: None if self.controls.prefix else _EDITED_HYPOTHESIS_COUNT]]
        )
        # A deletion in another hypothesis could leave what is a costly deletion of the initial summary.
        is_initial_only = not (self.controls.prefix or self.controls.require)
        pending = (
            [initial]
            if is_initial_only
            else [candidate for candidate in edited if list_unmet_controls(candidate.text, self.controls)]
        )
        return edited + editor.delete_spans(pending)

    def _select_candidates(self, unedited: list[Candidate], edited: list[Candidate]) -> list[Candidate]:
        initial = Candidate(self.initial_text, self.initial_text)
        shortfalls = {
            candidate.text: self._measure_shortfall(candidate.text)
            for candidate in (initial, *unedited, *edited)
        }
        min_shortfall = min(shortfalls.values())
        initials, unedited, edited = (
            [candidate for candidate in group if shortfalls[candidate.text] == min_shortfall]
            for group in ([initial], unedited, edited)
        )
        ranked = self._rank_candidates([*unedited, *self._rank_candidates(edited)[:_MAX_EDITED_CANDIDATES]])
        distinct: dict[tuple[str, ...], Candidate] = {}  # Case and punctuation make no alternative.
        for candidate in (*initials, *ranked):
            distinct.setdefault(tuple(extract_terms(candidate.text)), candidate)
        return list(distinct.values())

    def _measure_shortfall(self, text: str) -> tuple[int, bool, int]:
        """The number of unmet controls, whether the length limit is one, and in that case the length."""
        unmet = list_unmet_controls(text, self.controls)
        is_too_long = "length_exceeded" in unmet
        return len(unmet), is_too_long, len(text) * is_too_long

    def _rank_candidates(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Best first, without the rewriter's scores. Of equal texts, the cheapest remains."""
        cheapest: dict[str, Candidate] = {}
        for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
            cheapest.setdefault(candidate.text, candidate)
        distinct = list(cheapest.values())
        consensus = self.references.compute_overlaps(list(cheapest)) @ self.references.weights
        utilities = consensus - COST_WEIGHT * np.array([candidate.cost for candidate in distinct])
        return [distinct[index] for index in np.argsort(-utilities.round(4), kind="stable")]
