"""Inference on prepared records: precedents, corrections, style rules and controls. Not thread-safe."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from re3sum.components import ComponentLoader
from re3sum.errors import InputError
from re3sum.pipeline.inference import retrieve_candidates, score_candidates
from re3sum.rerank.registry import load_reranker
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.base import Prediction, SupportsExplanations, SupportsTemplateOrder
from re3sum.rewrite.registry import load_generator
from re3sum.settings.schema import Settings
from re3sum.storage.archive import ArchiveSnapshot, ArchiveStore
from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.summarizer.controls import Controls
from re3sum.summarizer.corrections import apply_corrections, include_exact_corrections
from re3sum.summarizer.filters import ColumnFilter, drop_dissimilar_candidates
from re3sum.summarizer.results import Summary, Template, build_templates
from re3sum.summarizer.steering.controller import apply_controls
from re3sum.summarizer.style.learner import LearntStyle, StyleLearner
from re3sum.summarizer.style.rules import StyleRuleSet

_POLARITY_VIOLATIONS = ("negation", "direction")


class InferenceEngine:
    def __init__(self, store: ArchiveStore, settings: Settings, loader: ComponentLoader) -> None:
        self._store, self._settings, bundle = store, settings, store.bundle
        reranker_directory = bundle.get_path("reranker")
        self._reranker = reranker_directory and load_reranker(
            reranker_directory, settings.rerank.model, loader
        )
        self.generator = load_generator(
            bundle.directory / "rewriter",
            bundle.get_path("calibration.json"),
            bundle.get_path("entailment") if settings.decode.entailment else None,
            model_name=settings.rewrite.model,
            constraint_names=settings.decode.constraints,
            loader=loader,
            chat_model_directory=bundle.get_path("chat-model"),
        )
        self._archive = ArchiveSample(store.base["summary"])
        self._style_learner = StyleLearner(store, self._archive, self._generate_drafts)
        self._column_filter: ColumnFilter | None = None

    def get_style(self) -> LearntStyle:
        return self._style_learner.get_style(self._store.get_snapshot())

    def list_templates(self, records: pa.Table, controls: Sequence[Controls]) -> list[list[Template]]:
        snapshot = self._store.get_snapshot()
        batch, _ = self._retrieve_batch(records, snapshot, snapshot.is_removed, controls)
        return build_templates(batch.candidates, batch.archive)

    def summarize_records(
        self, records: pa.Table, user_templates: Sequence[str], controls: Sequence[Controls], explain: bool
    ) -> list[Summary]:
        generator, options, snapshot = self.generator, self._settings.decode, self._store.get_snapshot()
        style, sources = self._style_learner.get_style(snapshot), records["source"].to_pylist()
        batch, adapted = self._retrieve_corrected_batch(records, snapshot, style, controls)
        batch = self._order_templates(batch)
        predictions = generator.generate_summaries(batch, options, user_templates, explain)
        drafts = [prediction.text for prediction in predictions]
        batch = batch.apply_user_templates(user_templates)
        # A user's template is more specific than a style rule.
        no_rules = StyleRuleSet((), self._archive)
        rule_sets = [no_rules if template else style.rule_set for template in user_templates]
        descriptions: list[list[str]] = [[] for _ in sources]
        for row, source in enumerate(sources):
            correction = None if user_templates[row] else adapted.get(row)
            # A text's own correction has confidence 1. An analogy from another text is verified.
            if correction and correction.confidence == 1:
                predictions[row] = correction
                continue
            if correction and not generator.is_contradicted(source, correction.text, options):
                predictions[row] = correction
            text, rules = rule_sets[row].apply_rules(predictions[row].text, source)
            if rules and self._is_polarity_kept(batch, row, predictions[row].text, text):
                predictions[row] = predictions[row]._replace(text=text)
                descriptions[row] = [rule.description for rule in rules]
            elif rules:
                rule_sets[row] = no_rules
        style_functions = [
            partial(rule_set.restyle_summary, source=source)
            for rule_set, source in zip(rule_sets, sources, strict=True)
        ]
        predictions = apply_controls(
            generator, batch, options, predictions, controls, style_functions, self._archive
        )
        predictions = self._refresh_explanations(batch, predictions, drafts)
        templates = build_templates(batch.candidates, batch.archive, generator.rewriter.template_count)
        return list(map(Summary.from_prediction, predictions, templates, controls, descriptions))

    def _retrieve_corrected_batch(
        self, records: pa.Table, snapshot: ArchiveSnapshot, style: LearntStyle, controls: Sequence[Controls]
    ) -> tuple[RetrievalBatch, dict[int, Prediction]]:
        """Also returns, by row, the summaries that follow directly from an added pair."""
        batch, is_added = self._retrieve_batch(records, snapshot, snapshot.is_removed, controls)
        if not self.generator.rewriter.template_count:
            return batch, {}
        batch, adapted = apply_corrections(batch, records, is_added, self.generator.constraint)
        if style.is_restyled.any():
            # The rewriter would half imitate a template in the new style, even where no rule applies.
            is_excluded = snapshot.is_removed | style.is_restyled
            batch, is_added = self._retrieve_batch(records, snapshot, is_excluded, controls)
            batch, _ = apply_corrections(batch, records, is_added, self.generator.constraint)
        return batch, adapted

    def _retrieve_batch(
        self,
        records: pa.Table,
        snapshot: ArchiveSnapshot,
        is_excluded: np.ndarray,  # (snapshot rows,)
        controls: Sequence[Controls] | None,  # None retrieves for drafts, without the texts' own corrections.
    ) -> tuple[RetrievalBatch, np.ndarray]:
        """Also returns the mask of added pairs in the batch's archive, with a last entry for row -1."""
        self._validate_retrieval()
        conditions = [control.where for control in controls] if controls else [()] * len(records)
        distinct = {condition: index for index, condition in enumerate(dict.fromkeys(conditions))}
        masks = np.array([is_excluded | ~self._mask_matching_rows(snapshot, where) for where in distinct])
        mask_indices = np.array([distinct[condition] for condition in conditions])
        exclude = (lambda indices, rows: masks[mask_indices[indices, None], rows]) if masks.any() else None
        retriever, k = self._store.get_retriever(snapshot), self._settings.retrieval.candidates
        candidates = retrieve_candidates(retriever, records, k, exclude)
        if controls:
            min_similarities = np.array([control.min_similarity for control in controls])
            candidates = drop_dissimilar_candidates(candidates, records, snapshot.archive, min_similarities)
            candidates = include_exact_corrections(candidates, records, snapshot)
        batch = RetrievalBatch.for_inference(records, snapshot.archive, candidates)
        is_added = np.zeros(len(batch.archive) + 1, bool)
        is_added[batch.candidates.rows] = candidates.rows >= len(self._store.base)
        if self._reranker:
            batch = batch.sort_by_scores(score_candidates(self._reranker, batch))
        return batch, is_added

    def _order_templates(self, batch: RetrievalBatch) -> RetrievalBatch:
        if not isinstance(rewriter := self.generator.rewriter, SupportsTemplateOrder):
            return batch
        return replace(batch, candidates=batch.candidates.apply_order(rewriter.order_templates(batch)))

    def _validate_retrieval(self) -> None:
        for key, name in self._settings.to_flat("retrieval.run_file", "rerank.run_file").items():
            if name and self.generator.rewriter.template_count:
                raise InputError(
                    f"This model was trained on the candidate lists in {name}, which has none for new texts. "
                    f"Score them as a test file, or reset it with `pipeline run --set {key}=`."
                )

    def _mask_matching_rows(self, snapshot: ArchiveSnapshot, conditions: tuple[str, ...]) -> np.ndarray:
        if not conditions:
            return np.ones(len(snapshot.archive), bool)
        if self._column_filter is None or self._column_filter.snapshot is not snapshot:
            self._column_filter = ColumnFilter(self._store.bundle, snapshot)
        return self._column_filter.mask_matching_rows(conditions)

    def _generate_drafts(self, records: pa.Table, snapshot: ArchiveSnapshot) -> list[str]:
        is_excluded = snapshot.is_removed | (np.arange(len(snapshot.archive)) >= len(self._store.base))
        batch, _ = self._retrieve_batch(records, snapshot, is_excluded, None)
        batch = self._order_templates(batch)
        # The model's own settings, as the drafts are cached for all callers.
        options = self._store.bundle.settings.decode.model_copy(update={"entailment": False})
        return [prediction.text for prediction in self.generator.generate_summaries(batch, options)]

    def _is_polarity_kept(self, batch: RetrievalBatch, row: int, draft: str, edited: str) -> bool:
        checker = self.generator.create_checker(batch, self._settings.decode)
        before, after = (
            sum(
                violation.kind in _POLARITY_VIOLATIONS
                for violation in checker.check_summary(row, text).violations
            )
            for text in (draft, edited)
        )
        return after <= before

    def _refresh_explanations(
        self, batch: RetrievalBatch, predictions: list[Prediction], drafts: list[str]
    ) -> list[Prediction]:
        rows = [
            row
            for row, prediction in enumerate(predictions)
            if prediction.explanation and prediction.text != drafts[row]
        ]
        if rows and isinstance(rewriter := self.generator.rewriter, SupportsExplanations):
            texts = [predictions[row].text for row in rows]
            explanations = rewriter.explain_summaries(batch.select_rows(np.array(rows)), texts)
            for row, explanation in zip(rows, explanations, strict=True):
                predictions[row] = predictions[row]._replace(explanation=explanation)
        return predictions
