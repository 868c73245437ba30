"""`prepare`: users' files to train, dev and test tables."""

import json
import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.corpus.reading import read_pairs
from re3sum.corpus.splitting import split_records
from re3sum.errors import InputError
from re3sum.pipeline.steps import StepContext
from re3sum.progress import log
from re3sum.storage.archive_rows import convert_to_records, mask_superseded_rows, prepare_records
from re3sum.storage.journal import Journal
from re3sum.storage.paths import METADATA_FILE, RECENT_ROWS_FILE
from re3sum.storage.tables import write_table

_RECENT_FRACTION = 0.1


def prepare_splits(context: StepContext) -> None:
    data, files = context.settings.data, context.files
    pairs = read_pairs(files["train"], data.layout)
    explicit_splits: list[str] = [split for split in ("dev", "test") if split in files]
    if data.folds and explicit_splits:
        raise InputError(
            f"data.folds replaces a {explicit_splits[0]} file. Omit it, also from pipeline.toml, "
            "or run with --set data.folds=0."
        )
    if data.folds:
        from re3sum.corpus.folds import split_fold

        splits = split_fold(pairs.records, data.folds, data.fold, data.seed)
    else:
        splits = split_records(
            pairs.records, pairs.dates, "dev" not in explicit_splits, "test" not in explicit_splits, data.seed
        )
    for split in explicit_splits:
        splits[split] = read_pairs(
            files[split], replace(data.layout, date=""), need_summaries=split == "dev"
        ).records
    splits = {
        split: prepare_records(records, data.max_words, f"{split} texts") for split, records in splits.items()
    }
    journal = context.journal if data.journal else context.journal.select_deletions()
    splits = _apply_journal(splits, pairs.has_ids, journal, data.max_words)
    if context.journal.added and not data.journal:  # With `data.incremental`.
        splits["added"] = prepare_records(convert_to_records(context.journal.added.values()), data.max_words)
    for split, table in splits.items():
        write_table(table, context.directory / f"{split}.parquet")
    # A separate file, so that no training key depends on it. Added pairs keep theirs in the journal.
    file_rows = pc.index_in(splits["train"]["id"], pairs.records["id"])
    write_table(pa.table({"metadata": pairs.metadata.take(file_rows)}), context.directory / METADATA_FILE)
    if pairs.dates is not None:
        np.save(context.directory / RECENT_ROWS_FILE, _find_recent_rows(pairs.dates, file_rows))
    (context.directory / "train.json").write_text(json.dumps({"has_ids": pairs.has_ids}))
    log.info("  " + ", ".join(f"{len(table):,} {split}" for split, table in splits.items()) + " rows")


def _find_recent_rows(dates: np.ndarray, file_rows: pa.ChunkedArray) -> np.ndarray:
    """The rows of the newest tenth. An added pair has a null in `file_rows` and is newest; NaT is oldest."""
    times = np.append(dates.view(np.int64), np.iinfo(np.int64).max)[file_rows.fill_null(-1).to_numpy()]
    return np.sort(np.argsort(times, kind="stable")[-math.ceil(_RECENT_FRACTION * len(times)) :])


def _apply_journal(
    splits: dict[str, pa.Table], has_ids: bool, journal: Journal, max_words: int
) -> dict[str, pa.Table]:
    """Runs after splitting, so that a removal moves no other row. A new split can hold a removed pair out."""
    if not (journal.added or journal.removed):
        return splits
    deletions = journal.select_deletions()
    splits = {
        split: table.filter(~mask_superseded_rows(table, has_ids, journal if split == "train" else deletions))
        for split, table in splits.items()
    }
    if journal.added:
        added_records = prepare_records(convert_to_records(journal.added.values()), max_words)
        splits["train"] = pa.concat_tables([splits["train"], added_records])
    if not len(splits["train"]):
        raise InputError("Every training pair has been removed. Name a file with other pairs with --train.")
    return splits
