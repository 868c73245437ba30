"""A run's rows with their templates, for display. Removed pairs are excluded."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.errors import InputError
from re3sum.pipeline.results import Results
from re3sum.pipeline.stages.tables import make_run_ids
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.template_types import TEMPLATE_TYPES
from re3sum.retrieval.trec import write_run
from re3sum.storage.archive_rows import mask_superseded_rows
from re3sum.storage.journal import Journal
from re3sum.storage.paths import JOURNAL_FILE
from re3sum.storage.tables import read_candidates, read_table
from re3sum.summarizer.results import Template, build_templates
from re3sum.text.words import tokenize_text

_BATCH_SIZE = 1_000


@dataclass(frozen=True)
class Listing:
    id: str
    source: str
    query: str
    reference: str
    templates: list[Template]


def iterate_listings(
    results: Results, split: str, ids: Sequence[str], limit: int | None
) -> Iterator[Listing]:
    """The rows with these ids, or else the first `limit`."""
    texts = read_table(results.get_directory("prepare") / f"{split}.parquet")
    archive, is_removed = _load_archive(results)
    ranking_step = f"rerank-{split}" if f"rerank-{split}" in results.steps else f"retrieve-{split}"
    candidates = read_candidates(results.get_directory(ranking_step) / "candidates")
    visible = ~is_removed[:-1] if split == "train" else np.ones(len(texts), bool)
    rows = np.flatnonzero(visible)[:limit]
    if ids:
        rows = (
            pc.index_in(pa.array(ids, pa.large_string()), texts["id"].combine_chunks())
            .fill_null(-1)
            .to_numpy()
        )
        for row_id in np.array(ids, object)[~np.append(visible, False)[rows]][:1]:
            raise InputError(
                f"No {split} row has the id {row_id!r}. Check the id, or choose its split with --split."
            )
    for start in range(0, len(rows), _BATCH_SIZE):
        batch_rows = rows[start : start + _BATCH_SIZE]
        candidate_lists = candidates[batch_rows]
        candidate_lists = candidate_lists.drop_masked(is_removed[candidate_lists.rows])
        columns = (texts[name].take(batch_rows).to_pylist() for name in ("id", "source", "query", "summary"))
        yield from map(Listing, *columns, build_templates(candidate_lists, archive))


def write_trec(results: Results, splits: Sequence[str], stage: str, top: int | None, path: Path) -> int:
    """The lists that `stage` made for these splits, as one TREC run. Returns the number of texts."""
    (archive, is_removed), ids, candidate_lists = _load_archive(results), [], []
    for split in splits:
        texts = read_table(results.get_directory("prepare") / f"{split}.parquet")
        visible = np.flatnonzero(~is_removed[:-1]) if split == "train" else np.arange(len(texts))
        ids += make_run_ids(texts, split).take(visible).chunks
        candidate_lists.append(
            read_candidates(results.get_directory(f"{stage}-{split}") / "candidates")[visible]
        )
    candidates = Candidates.concat(candidate_lists)
    candidates = candidates.drop_masked(is_removed[candidates.rows])
    query_ids = pa.chunked_array(ids, pa.large_string())
    rows, scores = candidates.rows[:, :top], candidates.scores[:, :top]
    write_run(path, query_ids, archive["id"], rows, scores, f"re3sum-{stage}")
    return len(candidates)


def read_evaluated_rows(results: Results) -> list[dict[str, Any]]:
    """The rows of the evaluation's `outputs.parquet`. A removed template and its summary are ""."""
    rows = read_table(results.evaluation / "outputs.parquet").to_pylist()
    _, is_removed = _load_archive(results)
    for row in rows:
        for template_type in TEMPLATE_TYPES:
            if is_removed[row[f"{template_type}_row"]]:
                row[f"{template_type}_template"] = row[f"{template_type}_summary"] = ""
    return rows


def mark_shared_spans(summary: str, text: str) -> list[tuple[str, bool]]:
    """Split `summary` into spans, each paired with whether `text` contains its words."""
    stems = {word.stem for word in tokenize_text(text) if word.size}
    spans: list[tuple[str, bool]] = []
    for word in tokenize_text(summary):
        is_shared = word.stem in stems
        if spans and not word.glued:
            spans.append((" ", is_shared and spans[-1][1]))
        spans.append((word.spelling, is_shared))
    return [
        ("".join(text for text, _ in run), is_shared)
        for is_shared, run in groupby(spans, lambda span: span[1])
    ]


def _load_archive(results: Results) -> tuple[pa.Table, np.ndarray]:
    """The archive and a (row_count + 1,) mask of its removed rows, whose last element is for row -1."""
    directory = results.get_directory("prepare")
    archive = read_table(directory / "train.parquet")
    has_ids = json.loads((directory / "train.json").read_text())["has_ids"]
    journal = Journal.read(results.work / JOURNAL_FILE)
    is_removed = mask_superseded_rows(archive, has_ids, journal)
    # An archive that was trained with the journal holds the added pairs themselves.
    for row in np.flatnonzero(is_removed):
        pair = journal.added.get(archive["id"][row].as_py())
        is_removed[row] = pair is None or pair.summary != archive["summary"][row].as_py()
    return archive, np.append(is_removed, False)
