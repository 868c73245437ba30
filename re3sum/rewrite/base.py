"""The `Rewriter` protocol and the types that it exchanges. Imports no torch, numba or Arrow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np

    from re3sum.retrieval.batch import RetrievalBatch
    from re3sum.rewrite.options import DecodeOptions

ReviewReason = Literal[
    "contradicts_text",
    "not_entailed",
    "hypothesis_rejected",
    "constraint_violation",
    "extractive_fallback",
    "unlike_archive",
    "text_truncated",
    "low_confidence",
    "length_exceeded",
    "prefix_missing",
    "required_term_missing",
    "forbidden_term_present",
    "edited_for_controls",
    "too_few_alternatives",
    "no_precedent",
]


@dataclass(frozen=True)
class InputWord:
    text: str
    glued: bool  # True if no space precedes it.
    part: Literal["query", "source", "template"]
    sentence: int  # Zero-based. The query and each template count as one sentence.


@dataclass(frozen=True)
class OutputWord:
    text: str
    glued: bool
    origin: Literal["text", "template", "vocabulary"]
    attention: list[float]  # One weight per input word.
    sentence_attention: list[float]


@dataclass(frozen=True)
class Explanation:
    read: list[InputWord]
    written: list[OutputWord]


class Hypothesis(NamedTuple):
    text: str
    log_probability: float | None = None  # Of the whole sequence.
    predicted_rouge: float = 0.0  # The rewriter's own estimate of ROUGE-1 F1, if it has one.
    is_input_truncated: bool = False  # The rewriter read only part of the text.


type NBestLists = Sequence[Sequence[Hypothesis]]


class Alternative(NamedTuple):
    text: str
    confidence: float


class Prediction(NamedTuple):
    text: str
    confidence: float  # The expected ROUGE-1 F1, in 0..1.
    review_reasons: tuple[ReviewReason, ...] = ()
    alternatives: tuple[Alternative, ...] = ()  # Further hypotheses that satisfy the constraints, best first.
    explanation: Explanation | None = None


class Steering(NamedTuple):
    """What a user requires of one summary. A rewriter may ignore any part."""

    prefix: str
    required_terms: tuple[str, ...]
    forbidden_terms: tuple[str, ...]


class Rewriter(Protocol):
    """Generates hypotheses. `SummaryGenerator` constrains, verifies and selects them."""

    @property
    def template_count(self) -> int:
        """The number of top candidates that it reads."""

    def generate_hypotheses(
        self, batch: "RetrievalBatch", options: "DecodeOptions"
    ) -> Sequence[Sequence[Hypothesis | str]]:
        """Return one n-best list per text, best first. A list may be empty."""


@runtime_checkable
class SupportsTemplateOrder(Protocol):
    def order_templates(self, batch: "RetrievalBatch") -> "np.ndarray":
        """Return (texts, k) permutations of the candidates, with those that it is to read first."""


@runtime_checkable
class SupportsRegeneration(Protocol):
    def regenerate_hypotheses(
        self, batch: "RetrievalBatch", options: "DecodeOptions"
    ) -> Sequence[Sequence[Hypothesis]]:
        """Return other hypotheses for texts whose first all failed, instead of a retry without templates."""


@runtime_checkable
class SupportsPerplexity(Protocol):
    def compute_perplexity(self, batch: "RetrievalBatch") -> float:
        """Return the per-word perplexity of the references in `batch`."""


@runtime_checkable
class SupportsSteering(Protocol):
    def generate_steered_hypotheses(
        self, batch: "RetrievalBatch", options: "DecodeOptions", steering: Sequence[Steering]
    ) -> Sequence[Sequence[Hypothesis]]:
        """`generate_hypotheses`, with one `Steering` per text."""


@runtime_checkable
class SupportsScoring(Protocol):
    def score_summaries(
        self, batch: "RetrievalBatch", summaries: Sequence[Sequence[str]]
    ) -> Sequence[Sequence[float]]:
        """Return the log probability of each of each text's summaries."""


@runtime_checkable
class SupportsExplanations(Protocol):
    def explain_summaries(
        self, batch: "RetrievalBatch", summaries: Sequence[str]
    ) -> Sequence[Explanation | None]:
        """Return the attention behind each text's final summary."""
