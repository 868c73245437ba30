"""Minimum Bayes risk ranking of n-best lists, with a utility that is fitted on dev."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from re3sum.corpus.records import build_search_texts
from re3sum.eval.labels import compute_pair_f1
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Hypothesis
from re3sum.text.lexicon import Lexicon
from re3sum.text.words import split_words

_LENGTH_REWARDS = (0.0, 0.5, 1.0, 1.5, 2.0)
_SHARPNESS_VALUES = (0.5, 1.0)
_RIDGE_PENALTY = 0.3
# In log probability per word below the best hypothesis. Those further off gain ROUGE but are less fluent.
_FLUENCY_MARGIN = 0.2
_RANK_LOG_PROB = -1.0  # Per rank, for hypotheses without a log probability.
_MAX_TEMPLATES = 30
_TEMPLATE_SHARPNESS = 15  # Scales the templates' predicted ROUGE into softmax logits.


class NBestFeatures(NamedTuple):
    """Unmarked fields are (texts, hypotheses). A last axis of 2 is ROUGE-1 and ROUGE-2 F1."""

    log_probs: np.ndarray  # -inf pads a short list.
    lengths: np.ndarray  # In words and punctuation marks.
    predicted_rouge: np.ndarray
    pairwise_overlap: np.ndarray  # (texts, hypotheses, hypotheses, 2)
    text_overlap: np.ndarray  # (texts, hypotheses, 2)
    template_overlap: np.ndarray  # (texts, hypotheses, 2), weighted by the candidates' scores

    @classmethod
    def from_hypotheses(
        cls, batch: RetrievalBatch, nbest_lists: Sequence[Sequence[Hypothesis]], uses_templates: bool
    ) -> Self:
        texts, lexicon = pad_hypotheses(nbest_lists), create_rouge_lexicon()
        shape, tokens = texts.shape, lexicon.encode(texts.ravel().tolist())
        indices = np.arange(texts.size, dtype=np.int32).reshape(shape)
        log_probs, predicted_rouge = np.full(shape, -np.inf), np.zeros(shape)
        for row, nbest in enumerate(nbest_lists):
            for rank, (_, log_prob, rouge, _) in enumerate(nbest):
                log_probs[row, rank] = _RANK_LOG_PROB * rank if log_prob is None else log_prob
                predicted_rouge[row, rank] = rouge
        template_overlap = np.zeros((*shape, 2))
        if uses_templates:
            rows, scores = (array[:, :_MAX_TEMPLATES] for array in batch.candidates.arrays[:2])
            weights = softmax(_TEMPLATE_SHARPNESS * np.where(rows < 0, -1e4, scores), axis=1)
            templates = lexicon.encode(batch.archive["summary"])
            overlap = compute_pair_f1(templates, tokens, rows.repeat(shape[1], axis=0))
            template_overlap = np.einsum("tijn,tj->tin", overlap.reshape(*shape, -1, 2), weights)
        return cls(
            log_probs,
            Lexicon(split_words).encode(texts.ravel().tolist()).lengths.reshape(shape),
            predicted_rouge,
            compute_pair_f1(tokens, tokens, indices.repeat(shape[1], axis=0)).reshape(*shape, -1, 2),
            compute_pair_f1(tokens, lexicon.encode(build_search_texts(batch.texts)), indices),
            template_overlap,
        )

    @property
    def mean_log_probs(self) -> np.ndarray:
        """(texts, hypotheses) log probability per word, counting END as a word."""
        return self.log_probs / (self.lengths + 1)


@dataclass(frozen=True)
class MbrSelector:
    """The field names are stored in model files."""

    reward: float = 0.5  # Added to the log probability for each word.
    sharpness: float = 0.5  # The inverse temperature of the posterior.
    merit_weights: Sequence[float] = (0.5, 0.5, *[0] * 7)  # Of the utility features. Default: consensus only.
    margin: float | None = None  # See _FLUENCY_MARGIN.

    @classmethod
    def fit_weights(cls, features: NBestFeatures, rouge: np.ndarray) -> Self:
        """`rouge` is each hypothesis's true ROUGE-1 and ROUGE-2 F1, (texts, hypotheses, 2)."""
        initial, rows = cls(margin=_FLUENCY_MARGIN), np.arange(len(rouge))
        grid = product(_LENGTH_REWARDS, _SHARPNESS_VALUES)
        best = max(
            [initial, *(replace(initial, reward=reward, sharpness=sharpness) for reward, sharpness in grid)],
            key=lambda selector: rouge[rows, selector.rank_hypotheses(features)[:, 0]].sum(),
        )
        # Ridge regression towards the default weights. Each list is centred, and all have equal weight.
        is_present = np.isfinite(features.log_probs)[..., None]
        row_weights = is_present / is_present.sum(axis=1, keepdims=True).clip(1)
        table = np.dstack([best._compute_utility_features(features), rouge.sum(axis=2)])
        table = np.vstack((table - (table * row_weights).sum(axis=1, keepdims=True)) * np.sqrt(row_weights))
        inputs, prior = table[:, :-1], np.array(best.merit_weights)
        gram = inputs.T @ inputs + _RIDGE_PENALTY * np.eye(len(prior))
        weights = prior + np.linalg.solve(gram, inputs.T @ (table[:, -1] - inputs @ prior))
        return replace(best, merit_weights=weights.tolist())

    def rank_hypotheses(self, features: NBestFeatures) -> np.ndarray:
        """(texts, hypotheses) indices by expected ROUGE: first those within `margin`, and padding last."""
        utilities = self._compute_utility_features(features) @ np.array(self.merit_weights)
        # Rounding keeps batch-dependent low bits from breaking ties.
        mean_log_probs = features.mean_log_probs.round(4)
        is_fluent = mean_log_probs >= mean_log_probs.max(axis=1, keepdims=True) - (self.margin or np.inf)
        return np.lexsort((-utilities.round(4), ~is_fluent, np.isinf(mean_log_probs)))

    def compute_consensus(self, features: NBestFeatures) -> np.ndarray:
        """(texts, hypotheses, 2) expected ROUGE against a reference drawn from the n-best posterior."""
        logits = self.sharpness * (features.log_probs + self.reward * features.lengths)
        return np.einsum("tijn,tj->tin", features.pairwise_overlap, softmax(logits.clip(-1e9), axis=1))

    def _compute_utility_features(self, features: NBestFeatures) -> np.ndarray:
        """(texts, hypotheses, 9), scaled to similar variance."""
        return np.dstack(
            [
                self.compute_consensus(features),
                np.nan_to_num(features.mean_log_probs, neginf=0) / 3,
                np.log1p(features.lengths) / 2,
                features.text_overlap,
                features.template_overlap,
                features.predicted_rouge,
            ]
        )


def pad_hypotheses(nbest_lists: Sequence[Sequence[Hypothesis]]) -> np.ndarray:
    """(texts, hypotheses) strings, padded with ""."""
    texts = np.full((len(nbest_lists), max([1, *map(len, nbest_lists)])), "", object)
    for row, nbest in enumerate(nbest_lists):
        texts[row, : len(nbest)] = [hypothesis.text for hypothesis in nbest]
    return texts
