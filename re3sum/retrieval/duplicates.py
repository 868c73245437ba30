"""Detection of archived rows whose source duplicates, or nearly duplicates, a text."""

import numpy as np
import pyarrow as pa

from re3sum.eval.labels import compute_pair_f1
from re3sum.retrieval.base import RowFilter
from re3sum.retrieval.batch import select_used_rows
from re3sum.text.lexicon import Lexicon
from re3sum.text.terms import extract_terms


class DuplicateFilter:
    """Excludes from a training row's candidates itself, rows with the same source and near-duplicates.

    A new text has none of these, so a model that saw them would learn to copy its template.
    """

    def __init__(self, archive: pa.Table, near_copy: float) -> None:
        self._origins = archive["origin"].to_numpy()
        self._sources = Lexicon(extract_terms).encode(archive["source"])
        self._near_copy = near_copy

    def __call__(self, text_indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
        similarity = compute_pair_f1(self._sources, self._sources.take(text_indices), rows)[..., 1]
        return (self._origins[rows] == self._origins[text_indices, None]) | (similarity >= self._near_copy)

    def with_offset(self, offset: int) -> RowFilter:
        """Return the filter for texts that are the archive's rows from `offset` on."""
        return lambda text_indices, rows: self(text_indices + offset, rows)


def mask_near_copies(texts: pa.Table, archive: pa.Table, rows: np.ndarray, near_copy: float) -> np.ndarray:
    """(texts,) True where the archive has the text's source, or a near-copy among the (texts, k) `rows`."""
    has_exact_copy = np.isin(texts["origin"].to_numpy(), archive["origin"].to_numpy())
    similarity = compute_source_similarity(texts, *select_used_rows(archive, rows))
    return has_exact_copy | (similarity >= near_copy).any(axis=1)


def compute_source_similarity(texts: pa.Table, archive: pa.Table, rows: np.ndarray) -> np.ndarray:
    """(texts, k) in 0..1: ROUGE-2 F1 between the sources. A one-word text scores 1 only if identical."""
    lexicon = Lexicon(extract_terms)
    text_terms, archive_terms = lexicon.encode(texts["source"]), lexicon.encode(archive["source"])
    f1 = compute_pair_f1(archive_terms, text_terms, rows)
    return np.where(text_terms.lengths[:, None] == 1, f1[..., 0] == 1, f1[..., 1])
