"""Expected ROUGE-1 against the rewriter's hypotheses, which stand in for the unknown reference."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import softmax

from re3sum.rewrite.base import Hypothesis
from re3sum.text.terms import extract_terms

_INITIAL_WEIGHT = 0.5  # Of the summary without controls, in `weights`.
_SHARPNESS, _DIVERSITY_SHARPNESS = 0.5, 0.4  # Inverse temperatures of the hypotheses' posterior.
_RANK_LOG_PROB = -0.5  # For a hypothesis without a log probability.
_ROUGE_SLOPE = 0.5  # The relative loss of true ROUGE per relative loss of consensus.


class PseudoReferences:
    """`initial_text` and `hypotheses`. `diversity_weights` are flatter than `weights`."""

    def __init__(self, initial_text: str, hypotheses: Sequence[Hypothesis]) -> None:
        term_sets = [get_terms(initial_text), *(get_terms(hypothesis.text) for hypothesis in hypotheses)]
        self._indices = {term: index for index, term in enumerate(sorted(frozenset().union(*term_sets)))}
        self._matrix, self._lengths = self._encode_terms(term_sets)
        log_probs = np.array(
            [
                _RANK_LOG_PROB * rank if hypothesis.log_probability is None else hypothesis.log_probability
                for rank, hypothesis in enumerate(hypotheses)
            ]
        )
        self.weights, self.diversity_weights = (
            np.append(weight, (1 - weight) * softmax(sharpness * log_probs)) if hypotheses else np.ones(1)
            for weight, sharpness in ((_INITIAL_WEIGHT, _SHARPNESS), (0.0, _DIVERSITY_SHARPNESS))
        )
        self._initial_consensus = self.compute_overlaps([initial_text])[0] @ self.weights

    def compute_relative_rouge(self, overlaps: np.ndarray) -> np.ndarray:
        """(texts,) expected ROUGE-1 F1 as a share of that of `initial_text`, at most 1."""
        ratios = (overlaps @ self.weights / max(self._initial_consensus, 1e-9)).clip(max=1)
        return ratios**_ROUGE_SLOPE

    def compute_overlaps(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, references) F1 of the sets of stems."""
        matrix, lengths = self._encode_terms(list(map(get_terms, texts)))
        return 2 * (matrix @ self._matrix.T) / (lengths[:, None] + self._lengths).clip(1)

    def _encode_terms(self, term_sets: Sequence[frozenset[str]]) -> tuple[np.ndarray, np.ndarray]:
        matrix = np.zeros((len(term_sets), len(self._indices)))
        for row, terms in enumerate(term_sets):
            matrix[row, [self._indices[term] for term in terms if term in self._indices]] = 1
        return matrix, np.array(list(map(len, term_sets)))


@lru_cache(maxsize=1 << 14)
def get_terms(text: str) -> frozenset[str]:
    return frozenset(extract_terms(text))
