"""Keeps the style rules current with the journal."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from re3sum.neural.devices import get_inference_chunk_size
from re3sum.storage.added_drafts import AddedDrafts
from re3sum.storage.archive import ArchiveSnapshot, ArchiveStore
from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.summarizer.style.learning import MIN_EXACT_SUPPORT, Example, learn_rules
from re3sum.summarizer.style.rules import StyleRuleSet

MAX_EXAMPLES = 500  # The newest added pairs. Each costs one decoding, once per model.


class LearntStyle(NamedTuple):
    rule_set: StyleRuleSet
    is_restyled: np.ndarray  # (snapshot rows,) bool: the added pairs whose draft a rule changes


class StyleLearner:
    def __init__(
        self,
        store: ArchiveStore,
        archive: ArchiveSample,
        generate_drafts: Callable[[pa.Table, ArchiveSnapshot], list[str]],
    ) -> None:
        self._store, self._archive, self._generate_drafts = store, archive, generate_drafts
        self._drafts = AddedDrafts(store.work, store.bundle.directory.name)
        self._cached: tuple[ArchiveSnapshot, LearntStyle] | None = None

    def get_style(self, snapshot: ArchiveSnapshot) -> LearntStyle:
        if self._cached is None or self._cached[0] is not snapshot:
            self._cached = snapshot, self._learn_style(snapshot)
        return self._cached[1]

    def _learn_style(self, snapshot: ArchiveSnapshot) -> LearntStyle:
        first_row, is_restyled = len(self._store.base), np.zeros(len(snapshot.archive), bool)
        # One row per text, oldest first: the snapshot has the newest pair first.
        rows = sorted(snapshot.corrections.values())[:MAX_EXAMPLES][::-1]
        if len(rows) < MIN_EXACT_SUPPORT:
            return LearntStyle(StyleRuleSet((), self._archive), is_restyled)
        records = snapshot.archive[first_row:].take(np.array(rows) - first_row)
        drafts = self._drafts.get_drafts(records, partial(self._generate_chunks, snapshot))
        ids, sources, summaries = (records[name].to_pylist() for name in ("id", "source", "summary"))
        examples = list(map(Example, ids, sources, drafts, summaries))
        rule_set = learn_rules(examples, self._archive)
        is_restyled[rows] = [
            rule_set.restyle_summary(example.draft, example.source) != example.draft for example in examples
        ]
        return LearntStyle(rule_set, is_restyled)

    def _generate_chunks(self, snapshot: ArchiveSnapshot, records: pa.Table) -> list[str]:
        size = get_inference_chunk_size()
        chunks = (records[start : start + size] for start in range(0, len(records), size))
        return [draft for chunk in chunks for draft in self._generate_drafts(chunk, snapshot)]
