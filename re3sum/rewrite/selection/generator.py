"""The one path from any rewriter to summaries: generate, constrain, verify, select, retry and fall back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from re3sum.corpus.splitting import mask_truncated_rows
from re3sum.errors import InputError
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import (
    Hypothesis,
    NBestLists,
    Prediction,
    Rewriter,
    SupportsExplanations,
    SupportsRegeneration,
)
from re3sum.rewrite.constraints.base import Constraint
from re3sum.rewrite.constraints.checker import CheckedSummary, SummaryChecker
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.selection.calibration import Calibration
from re3sum.rewrite.selection.confidence import Features
from re3sum.rewrite.selection.mbr import NBestFeatures
from re3sum.rewrite.selection.review import build_prediction
from re3sum.rewrite.selection.search import HypothesisSearch
from re3sum.rewrite.selection.text_features import compute_similarities
from re3sum.rewrite.selection.verification import ClaimVerifier
from re3sum.threads import map_slices

_ROWS_PER_TASK = 8


@dataclass(frozen=True)
class SummaryGenerator:
    rewriter: Rewriter
    constraint: FaithfulnessConstraint
    statistics: TargetStatistics
    calibration: Calibration = field(default_factory=Calibration)
    verifier: ClaimVerifier | None = None
    extra_constraints: Sequence[Constraint] = ()

    def generate_summaries(
        self,
        batch: RetrievalBatch,
        options: DecodeOptions,
        user_templates: Sequence[str] = (),
        explain: bool = False,
    ) -> list[Prediction]:
        """Return one prediction per text. `user_templates` is empty, or has one per text with "" for none."""
        searches = self.search_summaries(batch, options, self.generate_hypotheses(batch, options))
        text_features = self.compute_text_features(batch)
        predictions = [build_prediction(*pair, options) for pair in zip(searches, text_features, strict=True)]
        if any(user_templates):
            batch, rows = (
                batch.apply_user_templates(user_templates),
                np.flatnonzero(list(map(bool, user_templates))),
            )
            steered = batch.select_rows(rows)
            steered_searches = self.search_summaries(
                steered, options, self.generate_hypotheses(steered, options)
            )
            for row, search in zip(rows, steered_searches, strict=True):
                # The rewriter follows a user's template with high probability, which is no evidence for it.
                searches[row], max_confidence = search, predictions[row].confidence
                predictions[row] = build_prediction(search, text_features[row], options, max_confidence)
        if not (explain and isinstance(self.rewriter, SupportsExplanations)):
            return predictions
        batch = hide_templates(batch, options).drop_candidates(
            np.array([search.is_retried and not search.is_fallback for search in searches])
        )
        explanations = self.rewriter.explain_summaries(batch, [prediction.text for prediction in predictions])
        return [one._replace(explanation=other) for one, other in zip(predictions, explanations, strict=True)]

    def generate_hypotheses(self, batch: RetrievalBatch, options: DecodeOptions) -> NBestLists:
        """Call the rewriter, validate and normalise what it returns, and set the leading labels."""
        nbest_lists = list(self.rewriter.generate_hypotheses(hide_templates(batch, options), options))
        if len(nbest_lists) != len(batch) or not all(
            isinstance(nbest, list | tuple)
            and not isinstance(nbest, Hypothesis)
            and all(isinstance(item, str | Hypothesis) for item in nbest)
            for nbest in nbest_lists
        ):
            raise InputError(
                f"{type(self.rewriter).__name__}.generate_hypotheses must return one list of strings or "
                f"Hypothesis objects for each of the {len(batch):,} texts. It returned {nbest_lists!r:.100}."
            )
        hypotheses = [
            [Hypothesis(item) if isinstance(item, str) else item for item in nbest] for nbest in nbest_lists
        ]
        return self.calibration.labels.replace_labels(batch, hypotheses)

    def search_summaries(
        self, batch: RetrievalBatch, options: DecodeOptions, nbest_lists: NBestLists
    ) -> list[HypothesisSearch]:
        """Return a finished search per text. Only one for an empty source has nothing selected."""
        verifier = self.verifier if options.entailment else None
        searches = [
            HypothesisSearch(source, verifier, self.calibration, is_input_truncated=is_truncated)
            for source, is_truncated in zip(
                batch.texts["source"].to_pylist(), mask_truncated_rows(batch.texts).tolist(), strict=True
            )
        ]
        checker = self.create_checker(batch, options)
        self._search_nbest_lists(batch, options, nbest_lists, searches, checker, np.arange(len(batch)))
        is_pending = np.array([bool(search.source) and not search.selected for search in searches], bool)
        rows = np.flatnonzero(is_pending & (hide_templates(batch, options).candidates.rows[:, 0] >= 0))
        if is_pending.any() and isinstance(self.rewriter, SupportsRegeneration):
            retry = batch.select_rows(rows := np.flatnonzero(is_pending))
            nbest_lists = self.rewriter.regenerate_hypotheses(retry, options)
            self._search_nbest_lists(retry, options, nbest_lists, searches, checker, rows)
        elif len(rows) and self.rewriter.template_count:
            retry = batch.select_rows(rows).drop_candidates(np.ones(len(rows), bool))
            self._search_nbest_lists(
                retry, options, self.generate_hypotheses(retry, options), searches, checker, rows
            )
            for row in rows.tolist():
                searches[row].is_retried = searches[row].selected is not None
        for index, search in enumerate(searches):
            if search.source and not search.selected:
                search.select_fallback(checker.extract_lead(index))
        return searches

    def compute_text_features(self, batch: RetrievalBatch) -> list[Features]:
        template_scores = batch.candidates.scores[:, 0] * bool(self.rewriter.template_count)
        return _split_rows(compute_similarities(batch) | {"template_score": template_scores})

    def is_contradicted(self, source: str, summary: str, options: DecodeOptions) -> bool:
        verdict = (
            self.verifier.verify_summary(source, summary) if self.verifier and options.entailment else None
        )
        return verdict is not None and verdict.contradiction_log_odds > self.calibration.flag_log_odds

    def create_checker(self, batch: RetrievalBatch, options: DecodeOptions) -> SummaryChecker:
        template_count = self.rewriter.template_count
        return SummaryChecker(
            self.constraint, self.statistics, batch, template_count, options.guard, self.extra_constraints
        )

    def _search_nbest_lists(
        self,
        batch: RetrievalBatch,
        options: DecodeOptions,
        nbest_lists: NBestLists,
        searches: Sequence[HypothesisSearch],
        checker: SummaryChecker,
        rows: np.ndarray,  # (texts,): the index of each text of `batch` in `searches` and `checker`
    ) -> None:
        features = NBestFeatures.from_hypotheses(batch, nbest_lists, bool(self.rewriter.template_count))
        rankings = self.calibration.selector.rank_hypotheses(features)
        columns = {
            # The bonus for a user's template can make a log probability positive.
            "word_probability": np.exp(features.mean_log_probs.clip(max=0)),
            "sequence_probability": np.exp(features.log_probs.clip(max=0)),
            "consensus": self.calibration.selector.compute_consensus(features)[..., 0],
            "predicted_rouge": np.where(features.predicted_rouge > 0, features.predicted_rouge, np.nan),
            "log_length": np.log1p(features.lengths),
            "template_overlap": features.template_overlap[..., 0],
        }

        def check_hypotheses(index: int) -> Iterator[tuple[CheckedSummary, Features]]:
            nbest = nbest_lists[index]
            for rank in rankings[index, : len(nbest)] if options.choice == "consensus" else range(len(nbest)):
                values = {name: float(column[index, rank]) for name, column in columns.items()}
                if nbest[rank].log_probability is None:
                    del values["word_probability"], values["sequence_probability"]
                yield checker.check_summary(int(rows[index]), nbest[rank].text), values

        def search_rows(indices: slice) -> None:
            for index in range(indices.start, indices.stop):
                if (search := searches[rows[index]]).source:
                    search.is_input_truncated |= any(item.is_input_truncated for item in nbest_lists[index])
                    search.search_hypotheses(check_hypotheses(index))

        # Only the entailment model releases the GIL.
        map_slices(search_rows, len(batch), _ROWS_PER_TASK if self.verifier else len(batch) + 1)


def hide_templates(batch: RetrievalBatch, options: DecodeOptions) -> RetrievalBatch:
    """The batch as the rewriter reads it. A chosen template always remains."""
    return batch if options.templates else batch.drop_candidates(~batch.chosen)


def _split_rows(columns: dict[str, np.ndarray]) -> list[Features]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
