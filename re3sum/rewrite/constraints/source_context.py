"""Builds the `SourceContext` of each text in a retrieval batch."""

from functools import lru_cache

import numpy as np

from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.constraints.archive_style import tokenize_summary
from re3sum.rewrite.constraints.base import Precedent, SourceContext
from re3sum.rewrite.constraints.target_statistics import MAX_SUMMARY_LENGTH, MAX_TEXT_LENGTH
from re3sum.text.words import tokenize_text

_MAX_PRECEDENTS = 30
_MAX_CACHED_CONTEXTS = 2_000  # Bounds the memory for the large batches of a GPU.


class SourceContextBuilder:
    """With a `template_count` of 0, nothing from retrieval reaches a context."""

    def __init__(self, batch: RetrievalBatch, template_count: int) -> None:
        self._batch, self._template_count = batch, template_count
        self._get_recent_context = lru_cache(maxsize=64)(self.build_context)
        self._precedent_columns = batch.archive["source"], batch.archive["summary"]

    def get_context(self, row_index: int) -> SourceContext:
        """Cached with the batch, so that decoding and checking analyse a text only once."""
        if row_index >= _MAX_CACHED_CONTEXTS:
            return self._get_recent_context(row_index)
        key = SourceContext, self._template_count, row_index
        if key not in self._batch.cache:
            self._batch.cache[key] = self.build_context(row_index)
        return self._batch.cache[key]

    def build_context(
        self, row_index: int, candidate_rows: np.ndarray | None = None, is_chosen: bool | None = None
    ) -> SourceContext:
        """`candidate_rows` and `is_chosen` replace the batch's values for this row, as in augmentation."""
        batch = self._batch
        rows = batch.candidates.rows[row_index] if candidate_rows is None else candidate_rows
        rows = rows[: _MAX_PRECEDENTS if self._template_count else 0]
        precedents = [self._get_precedent(row) for row in rows.tolist() if row >= 0]
        templates = [
            list(tokenize_summary(precedent.summary)[:MAX_SUMMARY_LENGTH])
            for precedent in precedents[: self._template_count]
        ]
        replaced = batch.replaced_precedents.get(row_index, [])[:_MAX_PRECEDENTS]
        precedents += [Precedent(pair["source"], pair["summary"]) for pair in replaced]
        query, source = (
            tokenize_text(batch.texts[name][row_index].as_py())[:MAX_TEXT_LENGTH]
            for name in ("query", "source")
        )
        is_chosen = bool(batch.chosen[row_index] if is_chosen is None else is_chosen)
        return SourceContext(query, source, templates, is_chosen and bool(templates), precedents)

    def _get_precedent(self, archive_row: int) -> Precedent:
        precedents = self._batch.cache.setdefault(Precedent, {})
        if archive_row not in precedents:
            source, summary = (column[archive_row].as_py() for column in self._precedent_columns)
            precedents[archive_row] = Precedent(source, summary)
        return precedents[archive_row]
