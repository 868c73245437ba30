"""Prepared rows, and how the journal's changes apply to them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.corpus.records import build_search_texts, make_records
from re3sum.corpus.splitting import hash_sources
from re3sum.progress import log
from re3sum.retrieval.batch import select_used_rows
from re3sum.storage.digests import digest_value
from re3sum.storage.journal import Journal, Pair, Removal
from re3sum.text.excerpts import fit_sources


def prepare_records(records: pa.Table, max_words: int, name: str = "") -> pa.Table:
    """Reduce sources to `max_words` and add `origin`, the hash of each full source.

    `name` enables a warning.
    """
    excerpts, reduced_count = fit_sources(records, max_words)
    if reduced_count and name:
        log.warning(
            f"Reduced {reduced_count:,} of {len(records):,} {name} to their most relevant sentences, "
            f"as data.max_words is {max_words}."
        )
    return excerpts.append_column("origin", pa.array(hash_sources(records)))


def convert_to_records(pairs: Iterable[Pair]) -> pa.Table:
    ids, sources, queries, summaries, _ = [list(column) for column in zip(*pairs, strict=True)] or [[]] * 5
    return make_records(sources, summaries, queries, ids)


def compute_text_keys(records: pa.Table) -> list[tuple[int, str]]:
    """Return keys that are equal for texts that differ only in case and spacing, even after reduction."""
    texts = (" ".join(text.casefold().split()) for text in build_search_texts(records).to_pylist())
    return list(zip(records["origin"].to_pylist(), texts, strict=True))


def make_removals(table: pa.Table, rows: np.ndarray) -> list[Removal]:
    """`rows` must be sorted."""
    pairs = select_used_rows(table.select(["id", "origin", "query", "summary"]), rows)[0].to_pylist()
    return [Removal(row["id"], row["origin"], digest_value([row["query"], row["summary"]])) for row in pairs]


def find_rows_by_id(table: pa.Table, ids: Iterable[str]) -> np.ndarray:
    return np.flatnonzero(pc.is_in(table["id"], pa.array(list(ids), pa.large_string())).to_numpy())


def mask_superseded_rows(archive: pa.Table, has_ids: bool, journal: Journal) -> np.ndarray:
    """(rows,) True for the prepared rows that the journal has removed or replaced.

    The journal outlives the archive's files, so an id alone never removes a pair: ids can be reassigned.
    """
    is_removed = np.zeros(len(archive), bool)
    if not (journal.added or journal.removed):
        return is_removed
    # An archive trained with data.journal contains the added pairs, even if it has no ids of its own.
    rows = find_rows_by_id(archive, journal.added)
    for row, pair in zip(rows, make_removals(archive, rows), strict=True):
        added = journal.added[pair.id]
        has_stable_id = has_ids or not pair.id.isdecimal()
        is_removed[row] = has_stable_id or pair.content == digest_value([added.query, added.summary])

    matched_ids = set()
    if has_ids:
        fingerprints = {
            (removal.id, fingerprint)
            for removal in journal.removed
            for fingerprint in (removal.origin, removal.content)
        }
        rows = find_rows_by_id(archive, {removal.id for removal in journal.removed})
        for row, pair in zip(rows, make_removals(archive, rows), strict=True):
            if not fingerprints.isdisjoint([(pair.id, pair.origin), (pair.id, pair.content)]):
                is_removed[row] = True
                matched_ids.add(pair.id)
    # Row numbers shift when a file is edited.
    positional_removals = (removal for removal in journal.removed if not has_ids or removal.id.isdecimal())
    contents = {removal[1:] for removal in positional_removals if removal.id not in matched_ids}
    origins = np.array([origin for origin, _ in contents], np.uint64)
    rows = np.flatnonzero(np.isin(archive["origin"].to_numpy(), origins))
    is_removed[rows] |= np.array([pair[1:] in contents for pair in make_removals(archive, rows)], bool)
    return is_removed
