"""The stems that an index was built with, so that a PyStemmer upgrade cannot hide its words from queries."""

import json
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import Stemmer

from re3sum.indexes.search_terms import extract_search_terms, split_search_words
from re3sum.indexes.storage import load_array
from re3sum.text.lexicon import Lexicon, Splitter, Texts
from re3sum.text.ragged import Ragged
from re3sum.text.terms import stem_word


@dataclass(frozen=True)
class StemTable:
    stemmer_version: str | None  # None for an index that was saved without a table.
    serialized: np.ndarray  # uint8: a JSON object from word to stem, parsed only under another version.

    @classmethod
    def tokenize_texts(cls, texts: Texts) -> tuple[Self, list[str], Ragged]:
        """Return the table for `texts`, their distinct terms, and one row of term ids per text."""
        stems: dict[str, str] = {}
        lexicon = Lexicon(partial(_split_and_record, stems))
        term_ids = lexicon.encode(texts)
        serialized = np.frombuffer(json.dumps(stems, ensure_ascii=False).encode(), np.uint8)
        return cls(Stemmer.version(), serialized), lexicon.words, term_ids

    @classmethod
    def load(cls, directory: Path, stemmer_version: str | None) -> Self:
        if stemmer_version is None:
            return cls(None, np.frombuffer(b"{}", np.uint8))
        return cls(stemmer_version, load_array(directory, "stems"))

    @cached_property
    def splitter(self) -> Splitter:
        """Splits a query. A word of the indexed texts gets the stem that it had then."""
        if self.stemmer_version == Stemmer.version():
            return extract_search_terms
        return partial(_split_with_table, json.loads(self.serialized.tobytes()))


def _split_and_record(stems: dict[str, str], chunk: str) -> list[str]:
    return [stems.setdefault(word, stem_word(word)) for word in split_search_words(chunk)]


def _split_with_table(stems: dict[str, str], chunk: str) -> list[str]:
    return [stems.get(word) or stem_word(word) for word in split_search_words(chunk)]
