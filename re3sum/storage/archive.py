"""The current archive: the model's training pairs with the journal applied."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum import indexes
from re3sum.components import ComponentLoader
from re3sum.corpus.records import build_search_texts
from re3sum.corpus.splitting import hash_sources
from re3sum.errors import InputError
from re3sum.neural.registry import Encoder, load_encoder
from re3sum.progress import log
from re3sum.retrieval.adapter import RetrieverAdapter
from re3sum.retrieval.base import Retriever
from re3sum.retrieval.batch import select_used_rows
from re3sum.retrieval.hybrid import HybridRetriever, Index, StackedIndex
from re3sum.storage.added_vectors import AddedVectors
from re3sum.storage.archive_rows import (
    compute_text_keys,
    convert_to_records,
    find_rows_by_id,
    make_removals,
    mask_superseded_rows,
    prepare_records,
)
from re3sum.storage.bundle import Bundle
from re3sum.storage.generated_ids import make_added_id, parse_row_number
from re3sum.storage.journal import Journal, Pair, Removal
from re3sum.storage.journal_file import JournalFile
from re3sum.storage.tables import read_table


@dataclass(frozen=True)
class ArchiveSnapshot:
    """A consistent, immutable view of the archive."""

    archive: pa.Table  # The model's rows, then the added ones.
    is_removed: np.ndarray  # (rows,) bool
    retriever: HybridRetriever
    added_pairs: list[Pair]  # Oldest first.
    journal_version: object
    corrections: dict[tuple[int, str], int]  # The newest added row of each text, by `compute_text_keys`.


class ArchiveStore:
    def __init__(self, work: Path, bundle: Bundle, loader: ComponentLoader) -> None:
        self.work, self.bundle, self._loader = work, bundle, loader
        self._journal_file = JournalFile(work)
        self.base = read_table(bundle.directory / "archive.parquet")
        self._has_ids = json.loads((bundle.directory / "archive.json").read_text())["has_ids"]
        bm25, dense = map(bundle.get_path, ("bm25", "dense"))
        self.bm25 = indexes.get_engine_class(bundle.settings.retrieval.engine).load(bm25) if bm25 else None
        self.dense = indexes.DenseIndex.load(dense) if dense else None
        # A user's encoder is not in the bundle, but the dense index identifies it too.
        encoder_digest = bundle.entry.compute_digest("encoder" if bundle.get_path("encoder") else "dense")
        self.added_vectors = AddedVectors(work, encoder_digest, self._encode) if dense else None
        self._snapshot: ArchiveSnapshot | None = None
        self._user_retriever: tuple[ArchiveSnapshot, Retriever] | None = None

    @cached_property
    def _encoder(self) -> Encoder:
        encoder = load_encoder(
            self.bundle.get_path("encoder"), self.bundle.settings.retrieval.encoder, self._loader
        )
        if encoder is None:
            raise InputError(
                "This model has precomputed vectors and no encoder for new texts. Score them as a test file, "
                "or run again with retrieval.encoder set to the encoder of retrieval.vectors."
            )
        return encoder

    def get_snapshot(self) -> ArchiveSnapshot:
        """Return the current snapshot, which includes other processes' changes."""
        journal = self._journal_file.read_journal()
        if self._snapshot is None or self._snapshot.journal_version != self._journal_file.version:
            self._snapshot = self._build_snapshot(journal, self._journal_file.version)
        return self._snapshot

    def get_retriever(self, snapshot: ArchiveSnapshot) -> Retriever:
        """A user's retriever indexes the archive again after each change."""
        name = self.bundle.settings.retrieval.retriever
        if name == "default":
            return snapshot.retriever
        if self._user_retriever is None or self._user_retriever[0] is not snapshot:
            component = self._loader.create_component("retrieval.retriever", name)
            self._user_retriever = snapshot, RetrieverAdapter(component, snapshot.archive)
        return self._user_retriever[1]

    def add(self, records: pa.Table, has_row_numbers: bool = False) -> list[str]:
        """Add pairs and return their ids.

        A missing id is derived from the text, so a new correction replaces the previous one.
        `has_row_numbers` means that decimal ids may be row numbers even if the archive has its own ids.
        """
        prepared = prepare_records(records, self.bundle.settings.data.max_words, "added texts")
        self._journal_file.validate_directory()
        if self.added_vectors:
            self.added_vectors.add_vectors(prepared)
        with self._journal_file.lock_journal() as journal:
            ids = self._assign_ids(journal, records, prepared["origin"].to_pylist(), has_row_numbers)
            pairs = [
                Pair(
                    pair_id,
                    row["source"],
                    row["query"],
                    row["summary"],
                    dict(row.get("metadata", ())) or None,
                )
                for pair_id, row in zip(ids, records.to_pylist(), strict=True)
            ]
            replaced = list(self._find_current_pairs(journal, ids).values())
            self._journal_file.append_change(pairs, replaced)
        origins = dict(zip(ids, prepared["origin"].to_pylist(), strict=True))
        if duplicate_count := len(ids) - len(origins):
            log.warning(
                f"{duplicate_count:,} pairs repeat a text and have no id, so the last one of each was kept."
            )
        if replaced:
            conflicting_ids = [removal.id for removal in replaced if removal.origin != origins[removal.id]]
            detail = (
                f", and {len(conflicting_ids):,} of those had another text (first: {conflicting_ids[0]!r})"
                if conflicting_ids
                else ""
            )
            log.warning(f"{len(replaced):,} of the pairs replaced one with the same id{detail}.")
        if not self.bundle.settings.rewrite.templates:
            log.warning(
                "This model reads no templates, so added pairs take effect only with data.journal=true."
            )
        return ids

    def remove(self, ids: list[str]) -> None:
        with self._journal_file.lock_journal() as journal:
            removals = self._find_current_pairs(journal, ids)
            if unknown_ids := sorted(set(ids) - removals.keys()):
                raise InputError(
                    f"The archive in {self.work} has no pair with the id "
                    f"{', '.join(map(repr, unknown_ids[:5]))}, so nothing was removed. "
                    "`pipeline templates` shows ids."
                )
            self._journal_file.append_change([], list(removals.values()))

    def _encode(self, texts: pa.ChunkedArray) -> np.ndarray:
        """Round to float16 like the cached vectors, so that results equal the pipeline's."""
        return self._encoder.encode(texts).astype(np.float16)

    def _assign_ids(
        self, journal: Journal, records: pa.Table, origins: list[int], has_row_numbers: bool
    ) -> list[str]:
        """Return the archive id of each record. A row number identifies a pair only if the texts match."""
        input_ids = records["id"].to_pylist()
        row_numbers = [parse_row_number(input_id) for input_id in input_ids]
        current = self._find_current_pairs(journal, [*input_ids, *filter(None, row_numbers)])

        def has_same_text(pair_id: str | None, origin: int) -> bool:
            return pair_id in current and current[pair_id].origin == origin

        ambiguous_ids = {
            input_id
            for input_id, origin in zip(input_ids, origins, strict=True)
            if (has_row_numbers or not self._has_ids)
            and input_id.isdecimal()
            and not has_same_text(input_id, origin)
        }
        if ambiguous_ids.isdisjoint(current) and not len(find_rows_by_id(self.base, ambiguous_ids)):
            ambiguous_ids.clear()
        else:
            log.warning(
                f"{len(ambiguous_ids):,} ids are row numbers, which also identify other texts. "
                "Those pairs got new ids and replaced nothing."
            )
        ids = []
        texts = zip(records["source"].to_pylist(), records["query"].to_pylist(), strict=True)
        for input_id, row_number, origin, text in zip(input_ids, row_numbers, origins, texts, strict=True):
            if row_number and input_id not in current:
                ids.append(row_number if has_same_text(row_number, origin) else make_added_id(*text))
            else:
                ids.append(input_id if input_id and input_id not in ambiguous_ids else make_added_id(*text))
        return ids

    def _find_current_pairs(self, journal: Journal, ids: list[str]) -> dict[str, Removal]:
        """Return the Removal of each id in the archive, in time independent of the journal's length.

        A row number that is also an added pair's id means that pair.
        """
        added = [journal.added[pair_id] for pair_id in dict.fromkeys(ids) if pair_id in journal.added]
        added_records = convert_to_records(added)
        added_records = added_records.append_column("origin", pa.array(hash_sources(added_records)))
        removals = make_removals(added_records, np.arange(len(added))) if added else []
        base_ids = {pair_id for pair_id in ids if pair_id not in journal.added}
        if len(rows := find_rows_by_id(self.base, base_ids)):
            # Whether a removal applies to these rows depends on whether it matches the row with its own id.
            origins = [removal.origin for removal in make_removals(self.base, rows)]
            related_ids = base_ids | {removal.id for removal in journal.find_removals(origins)}
            related_rows = select_used_rows(self.base, find_rows_by_id(self.base, related_ids))[0]
            is_removed = self._mask_removed_rows(
                related_rows, Journal(removed=journal.find_removals(related_ids))
            )
            current = make_removals(related_rows, np.flatnonzero(~is_removed))
            removals += [removal for removal in current if removal.id in base_ids]
        return {removal.id: removal for removal in removals}

    def _mask_removed_rows(self, rows: pa.Table, journal: Journal) -> np.ndarray:
        """(rows,) bool. An export blanks the rows that were removed."""
        is_blank = pc.binary_length(rows["summary"]).to_numpy() == 0
        return mask_superseded_rows(rows, self._has_ids, journal) | is_blank

    def _build_snapshot(self, journal: Journal, journal_version: object) -> ArchiveSnapshot:
        is_removed = self._mask_removed_rows(self.base, journal)
        bm25: Index | None = self.bm25
        dense: Index | None = self.dense
        get_vectors = None if dense is None else lambda records: self._encode(build_search_texts(records))
        if not journal.added:
            return ArchiveSnapshot(
                self.base, is_removed, HybridRetriever(bm25, dense, get_vectors), [], journal_version, {}
            )
        # Newest first, since ties favour the lower row index.
        added = prepare_records(
            convert_to_records(reversed(journal.added.values())), self.bundle.settings.data.max_words
        )
        if self.bm25 is not None:
            bm25 = StackedIndex(self.bm25, self.bm25.build_overlay(build_search_texts(added)))
        if self.dense is not None and self.added_vectors:
            vectors = self.added_vectors.get_vectors(added)
            dense = StackedIndex(self.dense, indexes.DenseIndex.build(vectors, approximate=False))
        archive = pa.concat_tables([self.base, added.cast(self.base.schema)])
        corrections = {
            key: row for row, key in reversed(list(enumerate(compute_text_keys(added), len(self.base))))
        }
        is_removed = np.pad(is_removed, (0, len(added)))
        return ArchiveSnapshot(
            archive,
            is_removed,
            HybridRetriever(bm25, dense, get_vectors),
            list(journal.added.values()),
            journal_version,
            corrections,
        )
