"""`export`: the current model and its added pairs as one directory, without the removed pairs' text."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum import indexes
from re3sum.atomic_io import create_directory_atomically
from re3sum.corpus.records import build_search_texts
from re3sum.errors import InputError
from re3sum.storage import manifest
from re3sum.storage.archive import ArchiveStore
from re3sum.storage.bundle import set_current_model
from re3sum.storage.digests import digest_value
from re3sum.storage.journal import Journal
from re3sum.storage.paths import JOURNAL_FILE, METADATA_FILE, MODELS_DIRECTORY
from re3sum.storage.redaction import redact_removed_words
from re3sum.storage.tables import read_table, write_table


def export_bundle(store: ArchiveStore, directory: Path, include_columns: bool = False) -> None:
    """The archive's other columns can be private, so they are exported only with `include_columns`."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already exists and is not an empty directory. Name a new one.")
    with create_directory_atomically(directory) as temporary_directory:
        _write_export(store, temporary_directory, include_columns)


def _write_export(store: ArchiveStore, work: Path, include_columns: bool) -> None:
    bundle, snapshot = store.bundle, store.get_snapshot()
    is_removed = snapshot.is_removed[: len(store.base)]
    key_inputs = {
        "model": bundle.directory.name,
        "removed": digest_value(np.flatnonzero(is_removed).tolist()),
    }
    model_directory = manifest.begin_entry(
        work / MODELS_DIRECTORY / digest_value(key_inputs), key_inputs, restart=True
    )
    rebuilt_parts = ("archive.parquet", "bm25", "dense") if is_removed.any() else ()
    for name in bundle.entry.manifest["files"]:
        if name.partition("/")[0] not in (*rebuilt_parts, METADATA_FILE):
            (model_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle.directory / name, model_directory / name)
    if rebuilt_parts:
        _write_redacted_archive(store, is_removed, model_directory)
        redact_removed_words(snapshot.archive, snapshot.is_removed, model_directory)
    if include_columns and (metadata_path := bundle.get_path(METADATA_FILE)):
        rows = pa.array(np.arange(len(is_removed)), mask=is_removed)  # A null index takes a null.
        write_table(read_table(metadata_path).take(rows), model_directory / METADATA_FILE)
    set_current_model(
        work, manifest.commit_entry(model_directory, key_inputs, 0).directory.name, bundle.settings
    )
    if snapshot.added_pairs:
        pairs = [pair if include_columns else pair._replace(metadata=None) for pair in snapshot.added_pairs]
        Journal().append_change(work / JOURNAL_FILE, pairs, [])
        if store.added_vectors:
            store.added_vectors.export_vectors(snapshot.archive[len(store.base) :], work)


def _write_redacted_archive(store: ArchiveStore, is_removed: np.ndarray, model_directory: Path) -> None:
    """Blank removed rows instead of dropping them, so that the others keep their indices and scores."""
    base = store.base
    blanks = [
        pa.scalar({"references": [], "origin": 0}.get(field.name, ""), field.type) for field in base.schema
    ]
    archive = pa.table(
        [pc.if_else(is_removed, blank, column) for blank, column in zip(blanks, base.columns, strict=True)],
        schema=base.schema,
    )
    write_table(archive, model_directory / "archive.parquet")
    if isinstance(index := store.bm25, indexes.Bm25Index):
        replace(indexes.Bm25Index.build(build_search_texts(archive), like=index), scale=index.scale).save(
            model_directory / "bm25"
        )
    elif index is not None:
        type(index).build(build_search_texts(archive), index.scale.k1, index.scale.b).save(
            model_directory / "bm25"
        )
    if store.dense is not None:
        indexes.DenseIndex.build(store.dense.vectors * ~is_removed[:, None]).save(model_directory / "dense")
