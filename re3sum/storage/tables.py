"""Parquet I/O for record tables and candidate lists."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from re3sum.retrieval.candidates import Candidates
from re3sum.storage.digests import digest_file
from re3sum.storage.manifest import Entry
from re3sum.text.ragged import compute_offsets

SHARD_ROWS = 10_000


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:  # `read_table` would load the dataset machinery first.
        return file.read(columns)


def write_table(table: pa.Table, path: Path) -> None:
    """Equal rows give equal bytes however they were read, so that later steps stay cached."""
    with pq.ParquetWriter(path, table.schema, compression="zstd") as writer:
        for start in range(0, len(table), 10 * SHARD_ROWS):
            writer.write_table(table.slice(start, 10 * SHARD_ROWS).combine_chunks())


def read_candidates(directory: Path) -> Candidates:
    """Filled in shard by shard, as joining them would take twice the memory."""
    paths = sorted(directory.glob("[0-9]" * 5 + ".parquet"))
    edges = compute_offsets(np.array([pq.read_metadata(path).num_rows for path in paths]))
    arrays: list[np.ndarray] = []
    for path, (start, stop) in zip(paths, pairwise(edges), strict=True):
        parts = Candidates.from_table(read_table(path)).arrays
        arrays = arrays or [np.empty((edges[-1], part.shape[1]), part.dtype) for part in parts]
        for array, part in zip(arrays, parts, strict=True):
            array[start:stop] = part
    return Candidates(*arrays)


def reuse_equal_tables(directory: Path, earlier_entries: list[Entry]) -> None:
    """Give each Parquet file in `directory` the bytes of the newest earlier file with the same rows.

    Training keys hash these bytes, which include the pyarrow version, so an upgrade would otherwise retrain.
    """
    for path in directory.glob("*.parquet"):
        for entry in earlier_entries:
            earlier_path = entry.directory / path.name
            if not (entry.list_files(path.name) and entry.is_intact()):
                continue
            if digest_file(earlier_path) == digest_file(path):
                break
            if pq.read_metadata(earlier_path).num_rows == pq.read_metadata(path).num_rows and (
                read_table(earlier_path).equals(read_table(path))
            ):
                shutil.copyfile(earlier_path, path)
                break
