"""Pairs as the Python interface and `add` take them: files, or data in memory."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pyarrow as pa

from re3sum.atomic_io import replace_file
from re3sum.corpus.column_sampling import sample_column_names
from re3sum.corpus.columns import FALLBACK_NAMES, KnownNames, normalize_column_name
from re3sum.corpus.formats import open_input_tables, open_memory_table
from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import collect_pairs, convert_pairs
from re3sum.pipeline.auto_preset import run_resolving_preset
from re3sum.pipeline.runner import lock_work_directory
from re3sum.storage.digests import digest_value
from re3sum.storage.generated_ids import MISSING_ID_PREFIX
from re3sum.storage.project import Project
from re3sum.summarizer.reviewed_rows import adapt_layout_to_output, is_summarize_output, select_accepted_rows

_FIELDS = ("id", "source", "summary", "query", "date")


def run_pipeline(
    work: Path,
    splits: Mapping[str, Any],
    preset: str | None,
    settings: Mapping[str, Any],
    added_pairs: str | None,
    trusted_components: Iterable[str],
) -> Project:
    """Data in memory is saved under `work/data`, so that `pipeline run` can resume from it."""
    with lock_work_directory(work):
        project = Project.open(work, trusted_components).apply_changes({}, preset, settings)
        layout = project.resolve_settings().data.layout
        files = {
            split: _get_paths(data) or [_save_split(work, split, data, layout)]
            for split, data in splits.items()
            if data is not None
        }
        run_resolving_preset(project.apply_changes(files, None, {}), None, False, added_pairs)
    return project


def read_added_pairs(
    data: Any, layout: Layout, explicit_fields: Collection[str] = ()
) -> tuple[pa.Table, bool]:
    """Return records with `metadata` and "" for a missing id, and whether decimal ids may be row numbers.

    Except for `explicit_fields`, a column that `layout` names and the data lacks is inferred.
    """
    layout, paths = replace(layout, date=""), _get_paths(data)
    data = list(data) if isinstance(data, Iterator) else data
    first_table = open_input_tables(paths, layout)[0] if paths else open_memory_table(data, "the data")
    if columns := {normalize_column_name(name) for name in sample_column_names(first_table)}:
        layout = adapt_layout_to_output(layout, columns, explicit_fields)
        for field in set(_FIELDS) - set(explicit_fields):
            name = getattr(layout, field)
            if name.lower() != "none" and columns.isdisjoint(
                map(normalize_column_name, [name, *name.split(",")])
            ):
                layout = replace(layout, **{field: ""})
    tables = open_input_tables(paths, layout) if paths else [open_memory_table(data, "the data")]
    tables = [table._replace(rows=select_accepted_rows(table, layout)) for table in tables]
    pairs = collect_pairs(tables, layout, True, MISSING_ID_PREFIX)
    ids = ["" if name.startswith(MISSING_ID_PREFIX) else name for name in pairs.records["id"].to_pylist()]
    records = pairs.records.set_column(0, "id", pa.array(ids, pa.large_string()))
    # Output files of version 0.1.0 have row numbers as ids.
    return records.append_column("metadata", pairs.metadata), is_summarize_output(columns)


def _get_paths(data: Any) -> list[str]:
    """Empty for data in memory."""
    names = data if isinstance(data, list) else [data]
    return list(map(fspath, names)) if all(isinstance(name, str | PathLike) for name in names) else []


def _save_split(work: Path, split: str, data: Any, layout: Layout) -> str:
    split_layout = layout if split == "train" else replace(layout, date="")
    pairs = convert_pairs(data, split_layout, need_summaries=split != "test")
    columns = pairs.records.to_pydict() | (
        {} if pairs.dates is None else {"date": [str(date).replace("NaT", "") for date in pairs.dates]}
    )
    if not pairs.has_ids:
        del columns["id"]
    # Joined columns are saved as one, under the name that the setting gives.
    names = {field: getattr(layout, field) for field in _FIELDS if getattr(layout, field) not in ("", "none")}
    if "summary" not in names and normalize_column_name(names.get("source", "")) == "summary":
        names["summary"] = "title"
        del columns["references"]
    keys = [names.get(field, field) for field in columns]
    # In the saved file, a metadata column with one of these names could be read as a field.
    reserved_names = {
        *KnownNames(Layout()).primary,
        *FALLBACK_NAMES.values(),
        *map(normalize_column_name, keys),
    }
    lines = [
        json.dumps(
            dict(zip(keys, row, strict=True))
            | {name: value for name, value in metadata if normalize_column_name(name) not in reserved_names}
        )
        for metadata, *row in zip(pairs.metadata.to_pylist(), *columns.values(), strict=True)
    ]
    path = work / "data" / f"{split}-{digest_value(lines)}.jsonl"
    path.parent.mkdir(exist_ok=True)
    replace_file(path, ("\n".join(lines) + "\n").encode(layout.encoding))
    return str(path)
