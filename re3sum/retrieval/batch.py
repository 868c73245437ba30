"""The input of rerankers and rewriters: texts, each with its ranked candidates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from re3sum.corpus.records import drop_references, make_records
from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.eval.labels import compute_pair_f1
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.retrieval.candidates import Candidates

_LABEL_BATCH_SIZE = 100_000


@dataclass(frozen=True)
class RetrievalBatch:
    texts: pa.Table
    archive: pa.Table  # The table that `candidates.rows` indexes.
    candidates: Candidates
    chosen: np.ndarray  # (texts,) bool: the user or an oracle selected the first candidate
    corpus: TokenizedCorpus
    # By text: the candidates that a user's template replaced. They still show the archive's conventions.
    replaced_precedents: dict[int, list[dict[str, str]]] = field(default_factory=dict)
    # Values that later stages derive from this batch. `replace` starts an empty one.
    cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def for_training(cls, texts: pa.Table, archive: pa.Table, candidates: Candidates) -> Self:
        """Keep the texts' references. For the training rows, pass one table as `texts` and `archive`."""
        if texts is not archive:
            archive, rows = select_used_rows(archive, candidates.rows)
            candidates = replace(candidates, rows=rows)
        return cls(texts, archive, candidates, np.zeros(len(texts), bool), TokenizedCorpus(texts, archive))

    @classmethod
    def for_inference(cls, texts: pa.Table, archive: pa.Table, candidates: Candidates) -> Self:
        """Drop the references, so that none can leak into a result."""
        return cls.for_training(drop_references(texts), archive, candidates)

    @classmethod
    def from_archive_rows(
        cls, archive: pa.Table, corpus: TokenizedCorpus, rows: slice, candidates: Candidates
    ) -> Self:
        """Like `for_inference` for a slice of the archive, given `TokenizedCorpus(archive, archive)`."""
        text_corpus = corpus.select_texts(np.arange(rows.start, rows.stop))
        return cls(
            drop_references(archive[rows]), archive, candidates, np.zeros(len(candidates), bool), text_corpus
        )

    def __len__(self) -> int:
        return len(self.texts)

    def get_precedents(self, max_count: int | None = None) -> list[list[dict[str, str]]]:
        """Each text's first `max_count` candidates, as dicts of `id`, `source`, `query` and `summary`."""
        rows = self.candidates.rows[:, :max_count]
        pairs = iter(
            self.archive.select(["id", "source", "query", "summary"]).take(rows[rows >= 0]).to_pylist()
        )
        return [[next(pairs) for _ in range(count)] for count in (rows >= 0).sum(axis=1)]

    def select_rows(self, rows: np.ndarray) -> "RetrievalBatch":
        """Return these texts alone, without their references."""
        subset = self.for_inference(self.texts.take(rows), self.archive, self.candidates[rows])
        replaced = {
            index: self.replaced_precedents[row]
            for index, row in enumerate(rows.tolist())
            if row in self.replaced_precedents
        }
        return replace(subset, chosen=self.chosen[rows], replaced_precedents=replaced)

    def drop_candidates(self, mask: np.ndarray) -> "RetrievalBatch":
        """Return a copy in which the texts of the (texts,) `mask` have no candidates."""
        candidates = self.candidates.drop_masked(np.broadcast_to(mask[:, None], self.candidates.rows.shape))
        return replace(self, candidates=candidates, chosen=self.chosen & ~mask)

    def apply_user_templates(self, templates: Sequence[str]) -> "RetrievalBatch":
        """Return a copy in which each non-empty template is its text's only candidate."""
        if not any(templates):
            return self
        columns, blanks = ["id", "source", "query", "summary"], [""] * len(templates)
        pairs = make_records(blanks, templates, ids=blanks)
        archive = pa.concat_tables([self.archive.select(columns), pairs.select(columns)])
        has_template = np.array(list(map(bool, templates)))
        rows = np.where(has_template, len(self.archive) + np.arange(len(templates)), -1)
        candidates = self.candidates.move_to_front(rows, np.ones(len(templates)))
        candidates.rows[has_template, 1:] = -1
        replaced = {index: pairs for index, pairs in enumerate(self.get_precedents()) if has_template[index]}
        batch = self.for_inference(self.texts, archive, candidates)
        return replace(batch, chosen=self.chosen | has_template, replaced_precedents=replaced)

    def sort_by_scores(self, scores: np.ndarray) -> "RetrievalBatch":
        return replace(self, candidates=self.candidates.sort_by_scores(scores))

    def compute_true_rouge(self) -> np.ndarray:
        return compute_true_rouge(self.texts, self.archive, self.candidates.rows)


def compute_true_rouge(texts: pa.Table, archive: pa.Table, rows: np.ndarray) -> np.ndarray:
    """(texts, k) in 0..1: the mean of each template's ROUGE-1 and ROUGE-2 F1 against the text's reference."""
    lexicon = create_rouge_lexicon()
    templates, references = lexicon.encode(archive["summary"]), lexicon.encode(texts["summary"])
    rouge = np.empty(rows.shape, np.float32)
    for indices in np.array_split(np.arange(len(rows)), len(rows) // _LABEL_BATCH_SIZE + 1):
        rouge[indices] = compute_pair_f1(templates, references.take(indices), rows[indices]).mean(axis=2)
    return rouge


def select_used_rows(archive: pa.Table, rows: np.ndarray) -> tuple[pa.Table, np.ndarray]:
    """Return the pairs that `rows` refers to, and `rows` remapped to that subset."""
    used_rows, inverse = np.unique(np.append(rows, -1), return_inverse=True)
    return _take_sorted_rows(archive, used_rows[1:]), (inverse[:-1] - 1).reshape(rows.shape).astype(np.int32)


def _take_sorted_rows(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """`Table.take` would first concatenate all chunks, at a cost proportional to the table's size."""
    parts, start = [], 0
    for batch in table.to_batches():
        low, high = np.searchsorted(rows, [start, start + len(batch)])
        if low < high:
            parts.append(batch.take(rows[low:high] - start))
        start += len(batch)
    return pa.Table.from_batches(parts, table.schema).combine_chunks()
