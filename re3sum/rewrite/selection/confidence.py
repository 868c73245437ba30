"""The confidence: a linear estimate of a summary's ROUGE-1 F1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

type Features = Mapping[str, float]  # By the keys of PRIORS. A missing or NaN value counts as its mean.


class _Prior(NamedTuple):
    weight: float
    mean: float
    keeps_sign: bool = True


# The fit shrinks towards these. The last three are set penalties; the others are rounded from a regression
# on the pooled dev rows of three archives: headlines, advisories and commit messages.
PRIORS = {
    "word_probability": _Prior(0.17, 0.71),
    "sequence_probability": _Prior(0.04, 0.29),
    "consensus": _Prior(0.14, 0.87),
    "predicted_rouge": _Prior(0.7, 0.51),
    "log_length": _Prior(0.0, 2.2, keeps_sign=False),
    "template_score": _Prior(0.1, 0.37),
    "template_overlap": _Prior(0.05, 0.45),
    "dense_similarity": _Prior(0.02, 0.69),
    "lexical_similarity": _Prior(0.02, 0.49),
    "entailment": _Prior(0.02, 0.56),
    "contradiction": _Prior(-0.08, 0.15),
    "violation_count": _Prior(-0.1, 0.0),
    "repair_count": _Prior(-0.02, 0.0),
    "is_replacement": _Prior(-0.2, 0.0),
}
_RIDGE_PENALTY = 0.3


@dataclass(frozen=True)
class ConfidenceModel:
    intercept: float = 0.64  # The estimate when every feature is at its mean.
    weights: Features = field(default_factory=lambda: {name: prior.weight for name, prior in PRIORS.items()})
    means: Features = field(default_factory=lambda: {name: prior.mean for name, prior in PRIORS.items()})

    @classmethod
    def fit_weights(cls, rows: Sequence[Features], rouge: np.ndarray) -> Self:
        """Bounded ridge regression on the (rows,) `rouge`: evidence against a summary never raises it."""
        from scipy.optimize import lsq_linear  # A slow import, which inference does not need.

        table = np.ma.masked_invalid([[row.get(name, np.nan) for name in PRIORS] for row in rows])
        prior_weights, prior_means, keeps_sign = np.array(list(PRIORS.values())).T
        means = np.where(table.count(axis=0), table.mean(axis=0).filled(0), prior_means)
        penalty = np.sqrt(_RIDGE_PENALTY) * np.eye(len(PRIORS))
        signs = np.sign(prior_weights) * keeps_sign
        weights = lsq_linear(
            np.vstack([(table - means).filled(0), penalty]),
            np.concatenate([rouge - rouge.mean(), penalty @ prior_weights]),
            bounds=(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)),
        ).x
        return cls(
            float(rouge.mean()), *(dict(zip(PRIORS, x.tolist(), strict=True)) for x in (weights, means))
        )

    def predict_rouge(self, features: Features) -> float:
        terms = [
            weight * (features.get(name, np.nan) - self.means[name]) for name, weight in self.weights.items()
        ]
        return float(np.clip(self.intercept + np.nansum(terms), 0, 1))
