"""The readers that every command uses: training pairs, texts to summarise and summaries to score."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.corpus.columns import SCORING, SUMMARISING, TESTING, TRAINING
from re3sum.corpus.fields import Fields, read_fields
from re3sum.corpus.formats import open_file_table, open_input_tables, open_memory_table
from re3sum.corpus.layout import Layout
from re3sum.corpus.metadata import METADATA_TYPE, extract_metadata
from re3sum.corpus.records import SCHEMA
from re3sum.corpus.rows import InputTable, PlainTextRow
from re3sum.errors import InputError
from re3sum.progress import log

_MAX_LOGGED_LOCATIONS = 3


@dataclass(frozen=True)
class Pairs:
    records: pa.Table  # SCHEMA
    dates: np.ndarray | None  # (rows,) datetime64, NaT where the cell is empty; None without a date column
    skipped: int  # The number of rows omitted because the source or summary is empty.
    has_ids: bool  # False when every id is a row number.
    metadata: pa.ChunkedArray  # (rows,) METADATA_TYPE


@dataclass(frozen=True)
class Batch:
    records: pa.Table  # SCHEMA; `summary` is what the input already had.
    templates: list[str]
    columns: list[dict[str, Any]]  # Each row as it was read; empty for plain text, which has no columns.
    summary_column: str | None
    prefixes: list[str]
    metadata: pa.Array | None = None  # (rows,) METADATA_TYPE


@dataclass(frozen=True)
class Summaries:
    ids: list[str] | None
    texts: list[list[str]]  # At least one a row: [""] for an empty row.


def read_pairs(
    inputs: Sequence[str], layout: Layout, *, need_summaries: bool = True, id_prefix: str = ""
) -> Pairs:
    """Read all rows of `inputs`. With `need_summaries`, incomplete pairs are reported and omitted."""
    return collect_pairs(open_input_tables(inputs, layout), layout, need_summaries, id_prefix)


def convert_pairs(data: Any, layout: Layout, *, need_summaries: bool = True, id_prefix: str = "") -> Pairs:
    """`read_pairs` for a DataFrame, a list of dicts or a list of (source, summary) tuples."""
    return collect_pairs([open_memory_table(data, "the data")], layout, need_summaries, id_prefix)


def stream_texts(inputs: Sequence[str], layout: Layout, size: int, id_prefix: str = "") -> Iterator[Batch]:
    """Every row in order, at most `size` at a time, and fewer when a pipe blocks."""
    for fields in read_fields(
        open_input_tables(inputs, layout), layout, SUMMARISING, size, id_prefix=id_prefix
    ):
        is_plain_text = isinstance(fields.rows[0][1], PlainTextRow)
        summary = () if is_plain_text else fields.column_map.get("summary", ())
        yield Batch(
            records=_build_records(fields),
            templates=fields.texts["template"],
            columns=[{} if is_plain_text else cells for _, cells in fields.rows],
            summary_column=summary[0] if len(summary) == 1 else None,
            prefixes=fields.texts["prefix"],
            metadata=extract_metadata(fields),
        )


def read_summaries(path: Path | str, layout: Layout) -> Summaries:
    # No Arrow array is built here, because building one imports pandas.
    ids: list[str] = []
    locations: list[str] = []
    texts: list[list[str]] = []
    has_ids = False
    for fields in read_fields([open_file_table(Path(path), layout)], layout, SCORING):
        ids += fields.texts["id"]
        locations += [location for location, _ in fields.rows]
        texts += [references or [""] for references in fields.references]
        has_ids |= fields.has_ids
    if has_ids:
        _validate_unique_ids(ids, locations)
    return Summaries(ids if has_ids else None, texts)


def _build_records(fields: Fields) -> pa.Table:
    return pa.table({**fields.texts, "references": fields.references}, schema=SCHEMA)


def collect_pairs(tables: list[InputTable], layout: Layout, need_summaries: bool, id_prefix: str) -> Pairs:
    batches, locations, dates, metadata = [SCHEMA.empty_table()], [], [], []
    has_ids = has_dates = False
    for fields in read_fields(tables, layout, TRAINING if need_summaries else TESTING, id_prefix=id_prefix):
        batches.append(_build_records(fields))
        locations.append(pa.array([location for location, _ in fields.rows], pa.string()))
        dates.append(pa.array(fields.texts["date"], pa.string()))
        metadata.append(extract_metadata(fields))
        has_ids |= fields.has_ids
        has_dates |= "date" in fields.column_map
    records = pa.concat_tables(batches)
    records = records.append_column("location", pa.chunked_array(locations, pa.string()))
    records = records.append_column("date", pa.chunked_array(dates, pa.string()))
    records = records.append_column("metadata", pa.chunked_array(metadata, METADATA_TYPE))

    row_count = len(records)
    if need_summaries:
        records = _drop_incomplete_pairs(records, ", ".join(table.name for table in tables))
    if has_ids and len(pc.unique(records["id"])) < len(records):
        _validate_unique_ids(records["id"].to_pylist(), records["location"].to_pylist())
    parsed_dates = None
    if has_dates:
        from re3sum.corpus.dates import parse_dates

        parsed_dates = parse_dates(records["date"], lambda row: records["location"][row].as_py())
    return Pairs(
        records.select(SCHEMA.names), parsed_dates, row_count - len(records), has_ids, records["metadata"]
    )


def _drop_incomplete_pairs(records: pa.Table, name: str) -> pa.Table:
    is_incomplete = pc.or_(pc.equal(records["source"], ""), pc.equal(records["summary"], ""))
    locations = records["location"].filter(is_incomplete)
    if len(locations) == len(records):
        raise InputError(
            f"{name}: no row has both a text and a summary ({len(records):,} read). Give at least one pair, "
            "or choose other columns with --set data.source=COLUMN and --set data.summary=COLUMN."
        )
    if not len(locations):
        return records
    log.warning(
        "Left out %s of %s rows for an empty text or summary: %s%s",
        f"{len(locations):,}",
        f"{len(records):,}",
        "; ".join(locations[:_MAX_LOGGED_LOCATIONS].to_pylist()),
        "; ..." if len(locations) > _MAX_LOGGED_LOCATIONS else ".",
    )
    return records.filter(pc.invert(is_incomplete))


def _validate_unique_ids(ids: Iterable[str], locations: Iterable[str]) -> None:
    first_locations: dict[str, str] = {}
    for row_id, location in zip(ids, locations, strict=True):
        if row_id in first_locations:
            raise InputError(
                f"{location}: the id {row_id[:60]!r} is already used ({first_locations[row_id]}). "
                "Give each row its own id, or number the rows with --set data.id=none."
            )
        first_locations[row_id] = location
