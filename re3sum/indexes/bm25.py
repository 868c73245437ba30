"""Exact BM25 search. As in Lucene, a term scores idf * count / (count + k1 * (1 - b + b * length / mean))."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from re3sum.indexes.bm25_scale import Bm25Scale, Bm25Statistics, compute_idf, validate_bm25_settings
from re3sum.indexes.hits import Hits
from re3sum.indexes.postings import Postings, build_postings
from re3sum.indexes.stem_table import StemTable
from re3sum.indexes.storage import load_array, load_metadata, save_index
from re3sum.indexes.top_k import search_top_k
from re3sum.text.lexicon import Lexicon, Texts
from re3sum.text.ragged import Ragged, compute_offsets


@dataclass(frozen=True, eq=False)
class Bm25Index:
    scale: Bm25Scale
    lexicon: Lexicon = field(repr=False)
    idf: np.ndarray = field(repr=False)  # (terms,) float64
    postings: Postings = field(repr=False)
    stem_table: StemTable = field(repr=False)

    @classmethod
    def build(
        cls, texts: Texts, k1: float = 1.2, b: float = 0.75, like: Bm25Statistics | None = None
    ) -> Self:
        """With `like`, use that index's k1, b, mean length and idf, so that their scores are comparable."""
        validate_bm25_settings(k1, b)
        stem_table, terms, rows = StemTable.tokenize_texts(texts)
        lexicon = Lexicon(stem_table.splitter, terms)
        scale = Bm25Scale(k1, b, len(rows), len(rows.values) / max(len(rows), 1))
        if like is not None:
            mean_length = like.scale.mean_length or scale.mean_length
            scale = Bm25Scale(like.scale.k1, like.scale.b, like.scale.rows + len(rows), mean_length)
        postings = build_postings(
            rows, scale.k1 * (1 - scale.b + scale.b * rows.lengths / (scale.mean_length or 1))
        )
        idf = compute_idf(postings.get_document_frequencies(len(lexicon)), scale.rows)
        if like is not None:
            base_idf = like.get_idf(lexicon.words)
            idf = np.where(base_idf > 0, base_idf, idf)
        return cls(scale, lexicon, idf, postings, stem_table)

    def build_overlay(self, texts: Texts) -> "Bm25Index":
        """Return a second index, with rows from 0, whose scores can be merged with this one's."""
        return Bm25Index.build(texts, like=self)

    def __len__(self) -> int:
        return len(self.postings.damping)

    def get_idf(self, terms: Sequence[str]) -> np.ndarray:
        ids = np.fromiter(map(self.lexicon.fork().get_id, terms), np.int64)
        return np.append(self.idf, 0)[np.minimum(ids, len(self.idf))]

    def search(self, queries: Texts, k: int = 30) -> Hits:
        """A term counts as often as the query repeats it."""
        tokens = self.lexicon.fork().encode(queries)
        tokens = tokens.filter(tokens.values < len(self.idf))
        query_terms, term_counts = np.unique(tokens.row_indices << 32 | tokens.values, return_counts=True)
        terms = Ragged(
            query_terms & 0xFFFFFFFF, compute_offsets(np.bincount(query_terms >> 32, minlength=len(tokens)))
        )
        return search_top_k(self.postings, self.idf, terms, term_counts.astype(np.float64), k)

    def save(self, folder: Path | str) -> None:
        metadata = self.scale._asdict() | {
            "terms": self.lexicon.words,
            "stemmer": self.stem_table.stemmer_version,
        }
        arrays = self.postings._asdict() | {"idf": self.idf, "stems": self.stem_table.serialized}
        save_index(Path(folder), metadata, arrays)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        metadata = load_metadata(folder)
        stem_table = StemTable.load(folder, metadata.pop("stemmer", None))
        lexicon = Lexicon(stem_table.splitter, metadata.pop("terms"))
        postings = Postings(*(load_array(folder, name) for name in Postings._fields))
        return cls(Bm25Scale(**metadata), lexicon, load_array(folder, "idf"), postings, stem_table)
