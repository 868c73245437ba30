"""Scored rows, best or worst first, each with its template types side by side."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from re3sum.eval.rouge import score
from re3sum.pipeline.results import Results
from re3sum.pipeline.stages.tables import find_scorable_rows
from re3sum.reporting.browsing import mark_shared_spans, read_evaluated_rows
from re3sum.storage.archive_rows import make_removals
from re3sum.storage.journal import Journal
from re3sum.storage.paths import JOURNAL_FILE
from re3sum.storage.tables import read_table

_TEMPLATE_TYPES = ("first", "rerank", "max", "optimal")


class ScoredText(BaseModel):
    text: str = Field(description="The template or the summary.")
    runs: list[tuple[str, bool]] = Field(
        description="`text` in consecutive spans, each with whether the reference has its words."
    )
    rouge1: float = Field(description="Its ROUGE-1 F1 against the references, in 0..100.")


class TemplateChoice(BaseModel):
    kind: str = Field(description="How the template was chosen: `first`, `rerank`, `max` or `optimal`.")
    oracle: bool = Field(description="Whether the choice used the reference.")
    template: ScoredText | None = Field(description="The template, or null if it is missing or was removed.")
    summary: ScoredText | None = Field(description="Its rewriting, or null if the template was removed.")


class Example(BaseModel):
    id: str = Field(description="The row's id.")
    source: str = Field(description="The text, after any reduction to `data.max_words`.")
    query: str = Field(description='The query, or "".')
    reference: str = Field(description="The row's own summary, against which the others are scored.")
    rouge1: float = Field(description="The ROUGE-1 F1 of the model's summary, in 0..100.")
    near_copy: bool = Field(description="Whether the archive has a near-copy of the text.")
    choices: list[TemplateChoice] = Field(description="One for each template type.")


class Examples:
    def __init__(self, results: Results) -> None:
        self.split, self.invented = results.settings.eval.split, results.example
        self._oracles = results.read_comparison()["oracles"]
        texts = read_table(results.get_directory("prepare") / f"{self.split}.parquet")
        texts, rows = texts.take(find_scorable_rows(texts)), read_evaluated_rows(results)
        for row, references in zip(rows, texts["references"].to_pylist(), strict=True):
            row["references"] = references
        # A scored row is itself a removed pair, if it was once added to the archive.
        journal = Journal.read(results.work / JOURNAL_FILE)
        removed = {removal[1:] for removal in journal.removed if removal.id not in journal.added}
        pairs = make_removals(texts, np.arange(len(texts)))
        self._rows = [row for row, pair in zip(rows, pairs, strict=True) if pair[1:] not in removed]
        self._descending_indices = np.argsort([-row["rouge1"] for row in self._rows], kind="stable")

    def __len__(self) -> int:
        return len(self._rows)

    def get_page(self, order: Literal["best", "worst"], start: int, count: int) -> list[Example]:
        indices = self._descending_indices[:: 1 if order == "best" else -1][start : start + count]
        return [self._build_example(self._rows[index]) for index in indices]

    def _build_example(self, row: dict[str, Any]) -> Example:
        texts = [
            row[f"{template_type}_{field}"]
            for template_type in _TEMPLATE_TYPES
            for field in ("template", "summary")
        ]
        rouge = score(texts, [row["references"]] * len(texts)).f1("rouge1").round(1).tolist()
        scored_texts = (
            ScoredText(text=text, runs=mark_shared_spans(text, row["reference"]), rouge1=value)
            if text
            else None
            for text, value in zip(texts, rouge, strict=True)
        )
        choices = [
            TemplateChoice(
                kind=template_type,
                oracle=template_type in self._oracles,
                template=next(scored_texts),
                summary=next(scored_texts),
            )
            for template_type in _TEMPLATE_TYPES
        ]
        fields = {name: row[name] for name in ("id", "source", "query", "reference", "near_copy")}
        return Example(**fields, rouge1=round(row["rouge1"], 1), choices=choices)
