"""Chooses a summary's leading label by a conditional logit model. It stores weights, and no archive text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax

from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import NBestLists
from re3sum.rewrite.constraints.base import Precedent
from re3sum.rewrite.selection.label_features import (
    FEATURE_COUNT,
    IN_PATH_FEATURE,
    compute_label_features,
    split_leading_label,
)

_MAX_PRECEDENTS = 30
_MIN_LABELLED_FRACTION = 0.5  # Of the archive's summaries.
_KEEP_BONUS = 100.0  # No label is replaced.
_BONUS_VALUES = (1.0, 0.0, 2.0, 4.0, _KEEP_BONUS)  # The first wins a tie.


@dataclass(frozen=True)
class LabelModel:
    """The field names are stored. Without weights, it changes nothing."""

    weights: Sequence[float] = ()
    rewriter_bonus: float = _BONUS_VALUES[0]  # Added to the logit of the label that the rewriter prefers.

    @classmethod
    def fit_weights(cls, batch: RetrievalBatch, references: Sequence[str]) -> Self:
        """`batch` holds training rows, whose candidates exclude their own pairs."""
        from scipy.optimize import minimize  # A slow import, which inference does not need.

        expected_labels = [split_leading_label(reference)[0] for reference in references]
        if np.count_nonzero(expected_labels) <= _MIN_LABELLED_FRACTION * len(references):
            return cls()
        examples = [
            (features, labels.index(expected))
            for (labels, features), expected in zip(_list_candidates(batch), expected_labels, strict=True)
            if expected in labels
        ]

        def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            """With an L2 penalty. Also returns the gradient."""
            loss, gradient = weights @ weights / 2, weights.copy()
            for features, expected_index in examples:
                log_probs = log_softmax(features @ weights)
                loss -= log_probs[expected_index]
                gradient += np.exp(log_probs) @ features - features[expected_index]
            return loss, gradient

        if len(examples) <= _MIN_LABELLED_FRACTION * len(references):  # The labels are free text.
            return cls()
        return cls(minimize(compute_loss, np.zeros(FEATURE_COUNT), jac=True, method="L-BFGS-B").x.tolist())

    def fit_bonus(self, dev: RetrievalBatch, nbest_lists: NBestLists, references: Sequence[str]) -> Self:
        def count_matches(model: LabelModel) -> int:
            return sum(
                split_leading_label(nbest[0].text)[0] == split_leading_label(reference)[0]
                for nbest, reference in zip(model.replace_labels(dev, nbest_lists), references, strict=True)
                if nbest
            )

        return max((replace(self, rewriter_bonus=bonus) for bonus in _BONUS_VALUES), key=count_matches)

    def replace_labels(self, batch: RetrievalBatch, nbest_lists: NBestLists) -> NBestLists:
        """Give all of a text's hypotheses its best label, unless it has a chosen template or no precedent."""
        if not self.weights:
            return nbest_lists
        results, is_eligible = list(nbest_lists), ~batch.chosen & (batch.candidates.rows[:, 0] >= 0)
        for row, (labels, features) in enumerate(_list_candidates(batch)):
            if not (is_eligible[row] and results[row]):
                continue
            own_labels, bodies = zip(*(split_leading_label(item.text) for item in results[row]), strict=True)
            logits = features @ self.weights + self.rewriter_bonus * (np.array(labels) == own_labels[0])
            label, source = labels[logits.argmax()], batch.texts["source"][row].as_py().casefold()
            # The features say nothing about a label that the rewriter copied from prose, such as a name.
            path_parts = np.array(labels)[features[:, IN_PATH_FEATURE] > 0]
            is_copied = (
                own_labels[0] and own_labels[0].casefold() in source and own_labels[0] not in path_parts
            )
            if label and not (
                is_copied or self.rewriter_bonus == _KEEP_BONUS
            ):  # Of hypotheses that differ only in their label, the first remains.
                results[row] = [
                    results[row][bodies.index(body)]._replace(text=f"{label}: {body}")
                    for body in dict.fromkeys(bodies)
                ]
        return results


def _list_candidates(batch: RetrievalBatch) -> list[tuple[list[str], np.ndarray]]:
    precedent_lists = (
        [Precedent(pair["source"], pair["summary"]) for pair in pairs]
        for pairs in batch.get_precedents(_MAX_PRECEDENTS)
    )
    return list(map(compute_label_features, batch.texts["source"].to_pylist(), precedent_lists))
