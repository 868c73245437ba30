"""Searching every file of a directory for text, after decoding it."""

import json

import pyarrow.parquet as pq


def find_files_containing(directory, *needles):
    """Return the relative paths of the files that contain any of the lower-case `needles`."""
    return [
        str(path.relative_to(directory))
        for path in sorted(directory.rglob("*"))
        if path.is_file() and any(map(_decode_file(path).lower().__contains__, needles))
    ]


def _decode_file(path):
    if path.suffix == ".parquet":
        return str(pq.read_table(path).to_pylist())
    if path.suffix == ".json":
        return str(json.loads(path.read_bytes()))
    if path.suffix == ".jsonl":
        return str([json.loads(line) for line in path.read_bytes().splitlines()])
    return path.read_bytes().decode(errors="replace")
