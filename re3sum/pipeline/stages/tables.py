"""Reading and writing the tables that pass between steps."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.pipeline.steps import StepContext
from re3sum.storage.tables import SHARD_ROWS, read_table


def iterate_candidate_shards(context: StepContext, row_count: int) -> Iterator[tuple[slice, Path]]:
    return context.iterate_shards(context.directory / "candidates", row_count, SHARD_ROWS, ".parquet")


def read_texts_and_archive(context: StepContext) -> tuple[pa.Table, pa.Table]:
    archive = read_table(context.inputs["archive"])
    return archive if context.split == "train" else read_table(context.inputs["texts"]), archive


def find_scorable_rows(texts: pa.Table) -> np.ndarray:
    """The rows that have a reference."""
    return np.flatnonzero(pc.binary_length(texts["summary"]).to_numpy())


def make_run_ids(texts: pa.Table, split: str) -> pa.ChunkedArray:
    """Return the TREC query ids, such as `test/17`. Two splits may use the same row ids."""
    string_type = pa.large_string()
    return pc.binary_join_element_wise(
        pa.scalar(split, string_type), texts["id"], pa.scalar("/", string_type)
    )
