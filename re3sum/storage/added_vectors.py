"""The vectors of added pairs, cached on disk so that each text is encoded once."""

from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa

from re3sum.atomic_io import replace_file
from re3sum.corpus.records import build_search_texts, hash_texts
from re3sum.storage.digests import digest_value
from re3sum.storage.paths import ADDED_VECTORS_DIRECTORY


class AddedVectors:
    def __init__(
        self, work: Path, encoder_digest: str, encode: Callable[[pa.ChunkedArray], np.ndarray]
    ) -> None:
        self._work, self._subdirectory, self._encode = (
            work,
            Path(ADDED_VECTORS_DIRECTORY, encoder_digest),
            encode,
        )
        self._vectors: dict[int, np.ndarray] = {}  # By the hash of the text.
        self._loaded_paths: set[Path] = set()

    def add_vectors(self, records: pa.Table) -> list[int]:
        """Encode and save the texts that are not in memory. Return the hash of every text."""
        texts = build_search_texts(records)
        hashes = hash_texts(texts).tolist()
        if missing_rows := [row for row, text_hash in enumerate(hashes) if text_hash not in self._vectors]:
            missing_hashes = [hashes[row] for row in missing_rows]
            self._vectors.update(zip(missing_hashes, self._encode(texts.take(missing_rows)), strict=True))
            with suppress(OSError):  # A read-only export still works.
                self._save_vectors(self._work, missing_hashes)
        return hashes

    def get_vectors(self, records: pa.Table) -> np.ndarray:
        """(rows, dimension) float16, for at least one row."""
        for path in set((self._work / self._subdirectory).glob("*.npz")) - self._loaded_paths:
            with suppress(Exception), np.load(path) as saved:  # A corrupt file's texts are encoded again.
                self._vectors.update(zip(saved["hashes"].tolist(), saved["vectors"], strict=True))
            self._loaded_paths.add(path)
        return np.array([self._vectors[text_hash] for text_hash in self.add_vectors(records)], np.float16)

    def export_vectors(self, records: pa.Table, export_directory: Path) -> None:
        self._save_vectors(export_directory, self.add_vectors(records))

    def _save_vectors(self, work: Path, hashes: list[int]) -> None:
        buffer = BytesIO()
        vectors = [self._vectors[text_hash] for text_hash in hashes]
        np.savez(buffer, hashes=np.array(hashes, np.uint64), vectors=vectors)
        path = work / self._subdirectory / f"{digest_value(hashes)}.npz"
        replace_file(path, buffer.getvalue())
        self._loaded_paths.add(path)


def find_stale_vector_files(work: Path, added_records: pa.Table) -> list[Path]:
    """Return the files that are corrupt or contain the vector of a text not in `added_records`."""
    current_hashes = set(hash_texts(build_search_texts(added_records)).tolist())

    def is_current(path: Path) -> bool:
        with suppress(Exception), np.load(path) as saved:
            return current_hashes.issuperset(saved["hashes"].tolist())
        return False

    return [
        path for path in (work / ADDED_VECTORS_DIRECTORY).glob(f"*/{'?' * 16}.npz") if not is_current(path)
    ]
