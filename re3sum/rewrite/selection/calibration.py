"""What the `calibrate` step fits on dev: the ranking, the confidence and the review thresholds."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from re3sum.rewrite.selection.confidence import PRIORS, ConfidenceModel, Features
from re3sum.rewrite.selection.labels import LabelModel
from re3sum.rewrite.selection.mbr import MbrSelector

MIN_DEV_ROWS = 30
_EMBEDDED_FEATURES = ("word_probability", "consensus", "template_score", "log_length")
_PENALTY_FEATURES = ("violation_count", "is_replacement")


@dataclass(frozen=True)
class Calibration:
    """The field names are stored. The defaults serve a model without enough dev rows."""

    selector: MbrSelector = field(default_factory=MbrSelector)
    confidence: ConfidenceModel = field(default_factory=ConfidenceModel)
    is_fitted: bool = False  # Whether `selector` and `confidence` were fitted on dev.
    review_threshold: float = 0.3
    # A text below either is unlike the archive.
    min_similarities: Features = field(
        default_factory=lambda: {"dense_similarity": 0.3, "lexical_similarity": 0.1}
    )
    # Log odds of contradiction, above which a summary is flagged or replaced.
    flag_log_odds: float = 0.0
    reject_log_odds: float = 2.0
    min_entailment: float = 0.0  # A summary below it is flagged. 0 if good summaries are often not entailed.
    is_truncation_usual: bool = False  # Then truncation is no reason for review.
    labels: LabelModel = field(default_factory=LabelModel)

    @classmethod
    def load(cls, path: Path) -> Self:
        values = json.loads(path.read_bytes())
        return cls(
            MbrSelector(**values.pop("selector")),
            ConfidenceModel(**values.pop("confidence")),
            labels=LabelModel(**values.pop("labels", {})),
            **values,
        )

    @classmethod
    def from_training_results(cls, results: Mapping[str, Any]) -> Self:
        """Version 0.1.0 stored the selector and five confidence weights in the rewriter's own metadata."""
        values = dict(results.get("chooser", {}))
        if values.get("margin") is None:
            return cls()
        intercept, *stored_weights = values.pop("confidence_weights")
        weights = dict(zip(_EMBEDDED_FEATURES, stored_weights, strict=True))
        weights |= {name: PRIORS[name].weight for name in _PENALTY_FEATURES}
        return cls(
            MbrSelector(**values), ConfidenceModel(intercept, weights, dict.fromkeys(weights, 0)), True
        )

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1))
