"""Sentence vectors for the rows of a split. A text that any cached result contains is not encoded again."""

from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum import distributed
from re3sum.corpus.records import build_search_texts, hash_texts
from re3sum.corpus.splitting import mask_truncated_rows
from re3sum.errors import InputError
from re3sum.neural.registry import load_encoder
from re3sum.pipeline.steps import StepContext
from re3sum.progress import log
from re3sum.retrieval.precomputed import look_up_vectors
from re3sum.storage.tables import read_table

if TYPE_CHECKING:
    from re3sum.neural.registry import Encoder

_SHARD_ROWS = 1_000
_MAX_CPU_ROWS = 5_000
_COPY_CHUNK_ROWS = 100_000
_PROBE_ROWS = 8
_MIN_PROBE_SIMILARITY = 0.9  # 8-bit weights keep the cosine with the original model above this.


def encode_split(context: StepContext) -> None:
    records = read_table(context.inputs["texts"])
    texts = build_search_texts(records)
    encoder = load_encoder(context.inputs.get("encoder"), context.settings.retrieval.encoder, context.loader)
    hashes = hash_texts(texts)
    if "retrieval.vectors" in context.files:
        vectors, missing_rows = _read_precomputed(context, records, encoder)
    else:
        assert encoder is not None  # `make_graph` requires one of the two.
        # Not a memory map, with which a full disk would crash the process.
        vectors, missing_rows = np.empty((len(texts), encoder.dim), np.float16), np.arange(len(texts))
    for directory in context.siblings:
        missing_rows = _copy_cached_vectors(directory, hashes, vectors, missing_rows)
    if len(missing_rows) < len(texts):
        log.info(f"  encoding {len(missing_rows):,} of {len(texts):,} texts; the others are cached")

    if encoder is not None:
        # Shards are of the missing rows, which depend on what else is cached.
        shard_directory = (
            context.scratch / f"vectors-{blake2b(missing_rows.tobytes(), digest_size=4).hexdigest()}"
        )
        # A `Summarizer` encodes on the CPU, so test rows do too, up to _MAX_CPU_ROWS.
        column, device = texts.combine_chunks(), "cuda" if len(missing_rows) > _MAX_CPU_ROWS else "cpu"
        for rows, path in context.iterate_shards(shard_directory, len(missing_rows), _SHARD_ROWS, ".npy"):
            np.save(path, encoder.encode(column.take(missing_rows[rows]), device).astype(np.float16))
        for index, path in enumerate(
            sorted(shard_directory.iterdir()) if distributed.is_main_process() else []
        ):
            vectors[missing_rows[index * _SHARD_ROWS : (index + 1) * _SHARD_ROWS]] = np.load(path)
    if distributed.is_main_process():
        np.save(context.directory / "vectors.npy", vectors)
        np.save(context.directory / "hashes.npy", hashes)


def _copy_cached_vectors(
    directory: Path, hashes: np.ndarray, vectors: np.ndarray, missing_rows: np.ndarray
) -> np.ndarray:
    """Fill the `missing_rows` of `vectors` that `directory` has, and return the others."""
    cached_hashes = pa.array(np.load(directory / "hashes.npy"))
    cached_rows = pc.index_in(pa.array(hashes[missing_rows]), cached_hashes).fill_null(-1).to_numpy()
    cached_vectors, hits = np.load(directory / "vectors.npy", mmap_mode="r"), np.flatnonzero(cached_rows >= 0)
    for chunk in np.array_split(hits, len(hits) // _COPY_CHUNK_ROWS + 1):
        vectors[missing_rows[chunk]] = cached_vectors[cached_rows[chunk]]
    return missing_rows[cached_rows < 0]


def _read_precomputed(
    context: StepContext, records: pa.Table, encoder: "Encoder | None"
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vectors and the rows that are missing. `encoder`, which fills those, must match the file."""
    path = context.files["retrieval.vectors"][0]
    vectors, is_present = look_up_vectors(path, records)
    missing_rows = np.flatnonzero(~is_present)
    if encoder is None:
        if len(missing_rows):
            raise InputError(
                f"{path} has no vector for {len(missing_rows):,} {context.split} texts (first: id "
                f"{records['id'][missing_rows[0]].as_py()!r}). Add them, or set retrieval.encoder."
            )
        return vectors, missing_rows
    probe_rows = np.flatnonzero(is_present & ~mask_truncated_rows(records))[:_PROBE_ROWS]
    expected = encoder.encode(build_search_texts(records.take(probe_rows)))
    if vectors.shape[1] != encoder.dim or (
        len(probe_rows) and (expected * vectors[probe_rows]).sum(axis=1).mean() < _MIN_PROBE_SIMILARITY
    ):
        raise InputError(
            f"The vectors in {path} differ from the encoder's, so new texts could not be compared with them. "
            "Name their model in retrieval.model or retrieval.encoder, or set retrieval.encoder=none."
        )
    return vectors, missing_rows
